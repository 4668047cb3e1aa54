//! Grants a function what its policies look up, and no more.

use std::collections::BTreeSet;

use admission::RbacRule;
use admission_compiler::install::rbac::{for_lookups, name};
use admission_compiler::webhooks::Phase;
use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::Api;

use crate::cluster::{Cluster, cause};
use crate::objects;

/// What [`grant`] last gave. RBAC knows no versions, so these have none.
pub async fn granted(cluster: &Cluster, phase: Phase) -> Result<BTreeSet<RbacRule>> {
    let role = Api::<ClusterRole>::all(cluster.client.clone())
        .get_opt(name(phase))
        .await
        .map_err(cause);
    let rules = role
        .with_context(|| format!("cannot read the ClusterRole {}", name(phase)))?
        .and_then(|it| it.rules);
    let rbac_rule = |it: PolicyRule| {
        Some(RbacRule::new(
            it.verbs.first()?,
            &format!("{}/", it.api_groups?.first()?),
            it.resources?.first()?,
        ))
    };
    Ok(rules.into_iter().flatten().filter_map(rbac_rule).collect())
}

/// Grants exactly these lookups. With none, the role is deleted.
pub async fn grant(cluster: &Cluster, phase: Phase, lookups: &BTreeSet<RbacRule>) -> Result<()> {
    for object in for_lookups(phase, lookups) {
        let object = serde_json::from_value(object)?;
        if !lookups.is_empty() {
            objects::apply(cluster, &object).await?;
        } else if objects::exists(cluster, &object).await? {
            objects::delete(cluster, &object).await?;
        }
    }
    Ok(())
}
