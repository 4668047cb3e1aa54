//! May the function's group read what it needs? The shipped RBAC says what that is.

use admission_manifest as input;
use anyhow::{Context, Result};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::api::{Api, PostParams};
use serde_json::{Value, json};

use super::Check;
use crate::cluster::{Cluster, cause};
use crate::configuration::Configuration;

const TOPIC: &str = "RBAC";
const GROUP: &str = "lambda-admission:readers";
const READER: (&str, &str) = (
    "reader.yaml",
    include_str!("../../../../infra/rbac/reader.yaml"),
);
const ETCD: (&str, &str) = (
    "openshift-etcd.yaml",
    include_str!("../../../../infra/rbac/openshift-etcd.yaml"),
);
const CLAIMS: (&str, &str) = (
    "claims.yaml",
    include_str!("../../../../infra/rbac/claims.yaml"),
);

/// `lookups_work`: the function has just read the cluster, perhaps as someone else.
pub async fn examine(
    cluster: &Cluster,
    configuration: &Configuration,
    lookups_work: bool,
) -> Result<Vec<Check>> {
    let mut checks = vec![granted(cluster, READER).await?.excused_if(lookups_work)];
    if cluster.is_openshift().await? {
        checks.push(granted(cluster, ETCD).await?);
    }
    if configuration.webhook()["sideEffects"] == "NoneOnDryRun" {
        // `claimsNamespace` may have moved the Leases, which a registration does not tell. The dry
        // run fails if the function cannot read them, but it never tries to write one.
        let check = granted(cluster, CLAIMS).await?;
        let may_be_elsewhere = check.text.contains("get leases");
        checks.push(check.excused_if(may_be_elsewhere));
    }
    Ok(checks)
}

async fn granted(cluster: &Cluster, (file, manifests): (&str, &str)) -> Result<Check> {
    let reviews = Api::<SubjectAccessReview>::all(cluster.client.clone());
    let mut missing = Vec::new();
    for attributes in input::documents(manifests)?.iter().flat_map(rights) {
        let review =
            json!({"metadata": {}, "spec": {"groups": [GROUP], "resourceAttributes": attributes}});
        let review =
            serde_json::from_value(review).context("cannot build a SubjectAccessReview")?;
        match reviews.create(&PostParams::default(), &review).await {
            Ok(answer) if answer.status.as_ref().is_some_and(|status| status.allowed) => {}
            Ok(_) => missing.push(
                ["verb", "resource"]
                    .map(|key| attributes[key].as_str().unwrap_or_default())
                    .join(" "),
            ),
            Err(error) => {
                return Ok(Check::warn(
                    TOPIC,
                    format!("not checked: {}", cause(error)),
                    "run this as someone who may create SubjectAccessReviews",
                ));
            }
        }
    }
    Ok(if missing.is_empty() {
        Check::ok(TOPIC, format!("{GROUP} has the rights of {file}"))
    } else {
        Check::fail(
            TOPIC,
            format!("{GROUP} may not {}", missing.join(", ")),
            format!("kubectl apply -f infra/rbac/{file}"),
        )
    })
}

/// Each verb on each resource that a Role or ClusterRole grants.
fn rights(role: &Value) -> Vec<Value> {
    fn items(list: &Value) -> &[Value] {
        list.as_array().map_or(&[], Vec::as_slice)
    }
    let namespace = &role["metadata"]["namespace"];
    let mut rights = Vec::new();
    for rule in items(&role["rules"]) {
        for resource in items(&rule["resources"]) {
            rights.extend(items(&rule["verbs"]).iter().map(|verb| {
                json!({
                    "group": rule["apiGroups"][0],
                    "resource": resource,
                    "verb": verb,
                    "namespace": namespace,
                })
            }));
        }
    }
    rights
}
