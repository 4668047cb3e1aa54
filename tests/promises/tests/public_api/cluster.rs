//! `admission-cluster`

use std::fmt::{Debug, Display};
use std::path::Path;
use std::time::Instant;

use admission_cluster::{ApiServer, Collection, Connection, Error, connect, read_secret};
use serde_json::Value;

const LEASES: Collection<'static> = Collection {
    group: "coordination.k8s.io",
    version: "v1",
    resource: "leases",
    namespace: Some("default"),
};

fn yields<T>(_: impl Future<Output = Result<T, Error>> + Send) {}

fn lookups(server: &ApiServer, lease: &Value, deadline: Instant) {
    let _: fn() -> ApiServer = ApiServer::from_env;
    let _: fn(Option<&Path>, Option<&str>) -> ApiServer = ApiServer::from_kubeconfig;
    yields::<Option<Value>>(server.get(LEASES, "name", deadline));
    yields::<Option<Value>>(server.get_metadata(LEASES, "name", deadline));
    yields::<Vec<Value>>(server.list(LEASES, Some(String::new()), Value::is_object, deadline));
    yields::<Option<Value>>(server.create(LEASES, lease, deadline));
    yields::<Option<Value>>(server.replace(LEASES, "name", lease, deadline));
    yields::<bool>(server.serves("v1", "Node", deadline));
    implements!(ApiServer: Send + Sync);
    implements!(Collection<'_>: Copy + Debug + Display);
}

async fn access(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<String, Error> {
    let connection: Connection = connect(kubeconfig, context).await?;
    let _: kube::Client = connection.client;
    let _: [String; 2] = [connection.context, connection.server];
    implements!(Connection: Clone);
    read_secret("arn").await
}

fn errors() {
    let _: [fn(String) -> Error; 4] = [
        Error::Config,
        Error::Connect,
        Error::Forbidden,
        Error::NotServed,
    ];
    let _ = [
        Error::Aws {
            action: "sts:AssumeRole",
            cause: String::new(),
        },
        Error::Disconnected,
        Error::TimedOut("a node"),
        Error::Unauthorized,
        Error::Status(http::StatusCode::CONFLICT),
        Error::TooLarge,
        Error::Unreadable,
    ];
    implements!(Error: Clone + Eq + std::error::Error + Send + Sync);
}
