//! An [`ApiServer`] wired to a scripted cluster, a scripted STS and a controlled clock.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::server::{Server, Step, reply};
use crate::clock::Clock;
use crate::session::Opener;
use crate::source::Source;
use crate::{ApiServer, Collection, Error};

pub(super) const MINUTE: Duration = Duration::from_secs(60);
pub(super) const NODES: Collection = Collection {
    group: "",
    version: "v1",
    resource: "nodes",
    namespace: None,
};

pub(super) struct Rig {
    pub(super) api: ApiServer,
    pub(super) cluster: Server,
    pub(super) sts: Server,
    pub(super) now: Arc<Mutex<SystemTime>>,
    pub(super) file: NamedTempFile,
}

impl Rig {
    /// Inside Lambda, with the kubeconfig that `aws eks update-kubeconfig --role-arn` writes.
    pub(super) async fn new() -> Self {
        Self::start(true).await
    }

    pub(super) async fn outside_lambda() -> Self {
        Self::start(false).await
    }

    async fn start(in_lambda: bool) -> Self {
        let start: jiff::Timestamp = "2026-01-02T03:00:00Z".parse().unwrap();
        let now = Arc::new(Mutex::new(SystemTime::from(start)));
        let shared = Arc::clone(&now);
        let clock = Clock::new(move || *shared.lock().unwrap());
        let sts_clock = clock.clone();
        let file = NamedTempFile::new().unwrap();
        let source = Source::Files {
            paths: vec![file.path().into()],
            context: None,
        };
        let rig = Self {
            api: ApiServer::new(Opener {
                source,
                in_lambda,
                clock,
            }),
            cluster: Server::start(|_| reply(200, json!({"metadata": {"name": "n"}}))).await,
            sts: Server::start(move |n| assumed(n, sts_clock.now() + 60 * MINUTE)).await,
            now,
            file,
        };
        rig.use_aws(
            "--region us-west-2 eks get-token --cluster-name demo --output json \
                     --role arn:aws:iam::123456789012:role/reader",
        );
        rig
    }

    pub(super) fn use_aws(&self, args: &str) {
        self.use_user(&json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": "/absent/aws",
            "args": args.split_whitespace().collect::<Vec<_>>(),
            "env": [
                {"name": "AWS_ENDPOINT_URL", "value": self.sts.url},
                {"name": "AWS_ACCESS_KEY_ID", "value": "OWNKEY"},
                {"name": "AWS_SECRET_ACCESS_KEY", "value": "own-secret"},
            ],
        }}));
    }

    pub(super) fn use_user(&self, user: &Value) {
        self.write(self.kubeconfig(user));
    }

    pub(super) fn kubeconfig(&self, user: &Value) -> Value {
        json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": self.cluster.url}}],
            "users": [{"name": "u", "user": user}],
        })
    }

    pub(super) fn write(&self, kubeconfig: impl ToString) {
        fs::write(&self.file, kubeconfig.to_string()).unwrap();
    }

    /// Only the wall clock moves, as when Lambda freezes the process.
    pub(super) fn freeze(&self, time: Duration) {
        *self.now.lock().unwrap() += time;
    }

    pub(super) async fn look_up(&self) -> Result<Option<Value>, Error> {
        self.api.get_metadata(NODES, "n", in_time(MINUTE)).await
    }

    pub(super) async fn succeeds(&self) {
        assert!(self.look_up().await.unwrap().is_some());
    }

    pub(super) async fn failure(&self) -> String {
        self.look_up().await.unwrap_err().to_string()
    }

    pub(super) fn last_authorization(&self) -> String {
        let last = self.cluster.seen().pop().unwrap();
        last.headers["authorization"].to_str().unwrap().to_owned()
    }

    /// The access key and the time of day in the last token that the cluster saw.
    pub(super) fn last_signed(&self) -> String {
        let token = self.last_authorization().replace("Bearer k8s-aws-v1.", "");
        let url = String::from_utf8(URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
        let after = |name| url.split_once(name).unwrap().1;
        let key = after("X-Amz-Credential=").split('%').next().unwrap();
        let date = after("X-Amz-Date=");
        format!("{key} at {}:{}", &date[9..11], &date[11..13])
    }
}

pub(super) fn in_time(time: Duration) -> Instant {
    Instant::now() + time
}

pub(super) fn assumed(number: usize, expiry: SystemTime) -> Step {
    let expiry = jiff::Timestamp::try_from(expiry).unwrap();
    let body = format!(
        "<AssumeRoleResponse><AssumeRoleResult><Credentials>\
         <AccessKeyId>ROLE{number}</AccessKeyId><SecretAccessKey>role-secret</SecretAccessKey>\
         <SessionToken>session</SessionToken><Expiration>{expiry}</Expiration>\
         </Credentials></AssumeRoleResult></AssumeRoleResponse>"
    );
    reply(200, body)
}

pub(super) fn sts_error(status: u16, code: &str) -> Step {
    let body = format!(
        "<ErrorResponse><Error><Code>{code}</Code><Message>OWNKEY</Message></Error></ErrorResponse>"
    );
    reply(status, body)
}
