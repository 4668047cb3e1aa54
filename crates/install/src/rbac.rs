//! The RBAC for what policies look up, and for no more.

use std::collections::BTreeSet;

use admission::RbacRule;
use admission_policy::Phase;
use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::Api;
use serde_json::{Value, json};

use crate::cluster::{Cluster, cause};
use crate::objects;

pub(crate) const READERS: &str = "lambda-admission:readers";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Each phase has its own, so that one can be deployed without the other.
pub fn name(phase: Phase) -> &'static str {
    match phase {
        Phase::Mutate => "lambda-admission-mutations",
        Phase::Validate => "lambda-admission-policies",
    }
}

/// A ClusterRole and its binding.
pub fn objects(phase: Phase, rbac: &BTreeSet<RbacRule>) -> [Value; 2] {
    let mut rules = Vec::new();
    for it in rbac {
        let rule = json!({"apiGroups": [it.group], "resources": [it.resource], "verbs": [it.verb]});
        rules.extend((!rules.contains(&rule)).then_some(rule));
    }
    let (version, metadata) = (
        format!("{RBAC}/v1"),
        json!({"name": name(phase), "labels": {"app.kubernetes.io/name": "lambda-admission"}}),
    );
    [
        json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": version,
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name(phase)},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": READERS}],
        }),
    ]
}

/// What [`grant`] last gave. RBAC knows no versions, so these have none.
pub async fn granted(cluster: &Cluster, phase: Phase) -> Result<BTreeSet<RbacRule>> {
    let role = Api::<ClusterRole>::all(cluster.client.clone())
        .get_opt(name(phase))
        .await
        .map_err(cause);
    let rules = role
        .with_context(|| format!("cannot read the ClusterRole {}", name(phase)))?
        .and_then(|it| it.rules);
    let rbac_rule = |it: k8s_openapi::api::rbac::v1::PolicyRule| {
        Some(RbacRule::new(
            it.verbs.first()?,
            &format!("{}/", it.api_groups?.first()?),
            it.resources?.first()?,
        ))
    };
    Ok(rules.into_iter().flatten().filter_map(rbac_rule).collect())
}

/// Exactly these. With none, the role goes.
pub async fn grant(cluster: &Cluster, phase: Phase, rbac: &BTreeSet<RbacRule>) -> Result<()> {
    for object in objects(phase, rbac) {
        let object = serde_json::from_value(object)?;
        if !rbac.is_empty() {
            objects::apply(cluster, &object).await?;
        } else if objects::exists(cluster, &object).await? {
            objects::delete(cluster, &object).await?;
        }
    }
    Ok(())
}
