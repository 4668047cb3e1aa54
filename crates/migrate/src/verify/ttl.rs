//! The label `cleanup.kyverno.io/ttl`. Kyverno honours it with no policy, and here it takes one.

use std::collections::BTreeSet;

use admission_background::is_reserved;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Phase;
use admission_install::cluster::Cluster;
use admission_install::doctor::{Check, Topic};
use admission_manifest::apiserver::kinds::Kind;
use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::stored::Evaluator;
use crate::engines::Engines;
use crate::listing::Pages;
use crate::object::Object;

const TOPIC: Topic = Topic("cleanup");
const LABEL: &str = "cleanup.kyverno.io/ttl";
/// The policy that is printed. `KINDS` stands for the kinds that have the label.
const POLICY: &str = include_str!("ttl.yaml");
const POLICY_NAME: &str = "cleanup-ttl-label";
const LISTS_AT_ONCE: usize = 8;

/// The checks, and a cleanup policy if some object has the label and none of ours is for it.
pub async fn check(
    cluster: &Cluster,
    engines: &Engines,
    settings: &SettingsFile,
) -> Result<(Vec<Check>, Option<String>)> {
    let list = async |kind| {
        (
            kind,
            Pages::new(cluster, kind)
                .labelled(LABEL)
                .filter(|_| true)
                .await,
        )
    };
    let lists: Vec<(&Kind, _)> = stream::iter(&engines.kinds)
        .map(list)
        .buffered(LISTS_AT_ONCE)
        .collect()
        .await;
    let policy_for = |kind: &Kind| {
        let mut rules = settings.policies().set(Phase::Background).rules();
        rules.find(|it| it.name.name() == POLICY_NAME && it.may_match(&kind.group, &kind.resource))
    };
    let evaluator = Evaluator::new(cluster, engines, settings, Phase::Background)?;

    let (mut checks, mut kinds, mut needs_policy) = (Vec::new(), BTreeSet::new(), false);
    let mut unread = engines.discovery_failures.clone();
    for (kind, objects) in lists {
        for object in objects
            .map_err(|error| unread.push(format!("{error:#}")))
            .into_iter()
            .flatten()
        {
            kinds.insert(format!("{}/{}", kind.api_version(), kind.name));
            let (object, rule) = (Object(object), policy_for(kind));
            needs_policy |= rule.is_none();
            let fix = match rule {
                None => "add the cleanup policy below to the files, or remove the label",
                Some(rule)
                    if is_out_of_reach(&object, engines, settings)
                        || evaluator.is_exempt(kind, &object.0, &rule.name)? =>
                {
                    "the cleanup policy does not reach it: delete it, or remove the label"
                }
                Some(_) => continue,
            };
            let text = format!("{object} has the label {LABEL}, which nothing here acts on");
            checks.push(TOPIC.fail(text, fix));
        }
    }
    let fix = format!("look for the label {LABEL} there yourself");
    checks.extend(
        unread
            .into_iter()
            .map(|it| TOPIC.warn(format!("not checked: {it}"), &fix)),
    );
    if checks.is_empty() && engines.kyverno.is_some() {
        checks.push(TOPIC.ok(format!(
            "no object depends on Kyverno for its label {LABEL}"
        )));
    }
    Ok((
        checks,
        needs_policy.then(|| POLICY.replace("KINDS", &json!(kinds).to_string())),
    ))
}

/// Whether it is a reserved namespace or in one, or is a Secret that the settings do not allow.
fn is_out_of_reach(object: &Object, engines: &Engines, settings: &SettingsFile) -> bool {
    let (namespace, name) = (object.namespace(), object.name());
    is_reserved(
        if object.kind() == "Namespace" {
            name
        } else {
            namespace
        },
        engines.is_openshift,
    ) || object.kind() == "Secret" && !settings.allowed_secrets().allows(namespace, name)
}
