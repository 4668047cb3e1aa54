//! May the function's group read what it needs? The shipped RBAC says what that is.

use admission::Need;
use admission::unstructured::{items, text};
use admission_compiler::install::rbac::{self, READERS, grants};
use admission_compiler::webhooks::{self, Hook};
use admission_manifest as input;
use anyhow::{Context, Result};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::api::{Api, PostParams};
use serde_json::{Value, json};

use super::check::{Check, Topic};
use crate::cluster::{Cluster, cause};
use crate::configuration::Configuration;

const TOPIC: Topic = Topic("RBAC");

/// `lookups_work`: the function has just read the cluster, perhaps as someone else.
pub async fn examine(
    cluster: &Cluster,
    hook: &Hook,
    configuration: &Configuration,
    lookups_work: bool,
) -> Result<Vec<Check>> {
    let openshift = cluster.is_openshift().await?;
    let has_side_effects = configuration.webhook()["sideEffects"] == "NoneOnDryRun";
    let mut checks = Vec::new();
    for grant in grants(hook).filter(|grant| grant.need.is_met(openshift, has_side_effects)) {
        let roles = input::documents(grant.manifests)?;
        let fix = format!("kubectl apply -f infra/rbac/{}", grant.file);
        let check = granted(cluster, READERS, &roles, grant.file, &fix).await?;
        // A setting may have moved it, which a webhook configuration does not tell. The dry run fails if
        // the function cannot read there, but it never tries to write.
        let may_be_elsewhere = grant.namespace_setting.is_some() && check.text.contains("get ");
        checks
            .push(check.excused_if(may_be_elsewhere || grant.need == Need::Always && lookups_work));
    }
    let lookups = configuration.lookups()?;
    if let Some(phase) = webhooks::phase_of(hook).filter(|_| !lookups.is_empty()) {
        let roles = rbac::for_lookups(phase, &lookups);
        checks.push(
            granted(
                cluster,
                rbac::group_of(phase),
                &roles,
                rbac::name(phase),
                super::check::REGISTER,
            )
            .await?,
        );
    }
    Ok(checks)
}

async fn granted(
    cluster: &Cluster,
    group: &str,
    roles: &[Value],
    name: &str,
    fix: &str,
) -> Result<Check> {
    let reviews = Api::<SubjectAccessReview>::all(cluster.client.clone());
    let mut missing = Vec::new();
    for attributes in roles.iter().flat_map(attributes_of) {
        let review =
            json!({"metadata": {}, "spec": {"groups": [group], "resourceAttributes": attributes}});
        let review =
            serde_json::from_value(review).context("cannot build a SubjectAccessReview")?;
        match reviews.create(&PostParams::default(), &review).await {
            Ok(answer) if answer.status.as_ref().is_some_and(|status| status.allowed) => {}
            Ok(_) => missing.push(
                ["verb", "resource"]
                    .map(|key| text(&attributes[key]))
                    .join(" "),
            ),
            Err(error) => {
                let fix = "run this as someone who may create SubjectAccessReviews";
                return Ok(TOPIC.warn(format!("not checked: {}", cause(error)), fix));
            }
        }
    }
    Ok(match missing.is_empty() {
        true => TOPIC.ok(format!("{group} has the permissions of {name}")),
        false => TOPIC.fail(format!("{group} may not {}", missing.join(", ")), fix),
    })
}

/// Each verb on each resource that a Role or ClusterRole grants.
fn attributes_of(role: &Value) -> Vec<Value> {
    let namespace = &role["metadata"]["namespace"];
    let mut rbac = Vec::new();
    for rule in items(&role["rules"]) {
        for resource in items(&rule["resources"]) {
            rbac.extend(items(&rule["verbs"]).iter().map(|verb| {
                json!({
                    "group": rule["apiGroups"][0],
                    "resource": resource,
                    "verb": verb,
                    "namespace": namespace,
                    "name": rule["resourceNames"][0],
                })
            }));
        }
    }
    rbac
}
