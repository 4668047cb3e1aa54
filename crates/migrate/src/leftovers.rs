//! The engines' objects that nothing enforces once the engine is gone.

use admission::RuleName;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use admission_install::cluster::Cluster;
use admission_install::doctor::{Check, Topic};
use admission_install::status;
use anyhow::Result;

use crate::object::{Object, fetch_all};

const TOPIC: Topic = Topic("leftovers");

/// A warning for each policy and exception in the cluster that is not among the policy files. With
/// no files, it is one for each policy that is not deployed.
pub async fn leftovers(cluster: &Cluster, settings: &SettingsFile) -> Vec<Check> {
    let warning = |object: &Object| {
        let text = format!(
            "{object} is in the cluster and not among your policies, so nothing here enforces it"
        );
        TOPIC.warn(
            text,
            "add it to the policy files and deploy them, or delete it",
        )
    };
    match find(cluster, settings).await {
        Ok(objects) => objects.iter().map(warning).collect(),
        Err(error) => vec![TOPIC.warn(
            format!("not checked: {error:#}"),
            "run this as someone who may list Kyverno's and Gatekeeper's objects",
        )],
    }
}

async fn find(cluster: &Cluster, settings: &SettingsFile) -> Result<Vec<Object>> {
    let (mut objects, policies) = (fetch_all(cluster).await?, settings.policies());
    if !policies.is_empty() {
        let documents = || Phase::ALL.into_iter().flat_map(|it| policies.documents(it));
        objects.retain(|it| {
            (it.has_rules() || it.is_exception())
                && !documents().any(|file| it.is_described_by(file))
        });
    } else if !objects.is_empty() {
        let rows = status::read(cluster, &Phase::ALL.map(webhooks::for_policies)).await?;
        let deployed = Vec::from_iter(
            rows.iter()
                .filter_map(|it| it.policy.as_deref().map(RuleName::from)),
        );
        // A rule's name has its policy's kind only where two policies have one name.
        let is_of = |rule: &RuleName, it: &Object| {
            it.has_rule(rule) || rule.kind().is_empty() && rule.name() == it.name()
        };
        objects.retain(|it| it.has_rules() && !deployed.iter().any(|rule| is_of(rule, it)));
    }
    Ok(objects)
}
