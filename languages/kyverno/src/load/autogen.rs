//! Autogen: rewrites a rule for Pods into rules for their controllers, as Kyverno does.
//!
//! It works on the rule's text. So `request.object.metadata` becomes the template's wherever it is
//! spelt that way, and `request.object."metadata"` stays the controller's own.

use admission::unstructured::text;
use admission_policy::Document;
use serde_json::{Value, json};

use super::formats::{self, is_blank};
use crate::program::Autogen;

const ANNOTATION: &str = "pod-policies.kyverno.io/autogen-controllers";
const CRON_JOB: &str = "CronJob";
const CONTROLLERS: [&str; 7] = [
    CRON_JOB,
    "DaemonSet",
    "Deployment",
    "Job",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
];

/// The kinds that a policy's rules are rewritten for. One rule can turn autogen off for all.
pub(super) fn controllers<'r>(
    policy: &Document,
    rules: impl Iterator<Item = &'r formats::Rule> + Clone,
) -> Vec<&'static str> {
    let resources = rules
        .clone()
        .flat_map(|it| it.matches.resources().chain(it.exclude.resources()));
    let is_only_for_pods = |it: &formats::Resources| {
        !it.name.is_empty()
            || !it.names.is_empty()
            || it.selector.is_some()
            || it.annotations.is_some()
            || it.kinds.len() > 1 && names_pod(&it.kinds)
    };
    let has_fixed_paths = |it: &formats::Rule| {
        !is_blank(&it.generate)
            || !it.mutate.patches_json6902.is_empty()
            || it
                .mutate
                .foreach
                .iter()
                .any(|it| !it.patches_json6902.is_empty())
    };
    let mut kinds = resources.clone().flat_map(|it| &it.kinds);
    let is_needed = kinds.any(|it| it == "Pod" || CONTROLLERS.contains(&it.as_str()));
    if !is_needed || resources.clone().any(is_only_for_pods) || rules.clone().any(has_fixed_paths) {
        return Vec::new();
    }
    let is_chosen =
        |kind: &&str| match policy.value()["metadata"]["annotations"][ANNOTATION].as_str() {
            None | Some("all") => true,
            Some(chosen) => chosen.split(',').any(|it| it == *kind),
        };
    CONTROLLERS.into_iter().filter(is_chosen).collect()
}

/// The kinds in its annotation that no rule is made for.
pub(super) fn unknown_controllers(policy: &Document) -> impl Iterator<Item = &str> {
    let chosen = text(&policy.value()["metadata"]["annotations"][ANNOTATION]).split(',');
    chosen.filter(|it| !["", "all", "none", "Pod"].contains(it) && !CONTROLLERS.contains(it))
}

/// The rules that are made of `rule`, which was read from `written`.
pub(super) fn generate(
    rule: &formats::Rule,
    written: &Value,
    controllers: &[&str],
) -> Vec<(Autogen, Value)> {
    let kinds = |it: &formats::MatchResources| {
        Vec::from_iter(it.resources().flat_map(|it| it.kinds.clone()))
    };
    let (matched, excluded) = (kinds(&rule.matches), kinds(&rule.exclude));
    if is_generated(rule) || !names_pod(&matched) || !excluded.is_empty() && !names_pod(&excluded) {
        return Vec::new();
    }
    // Its paths are a Pod's. Kyverno overlooks one in a nested `foreach`, and erases the template.
    if has_json_patch(&rule.mutate.foreach) {
        return Vec::new();
    }
    let (cron_job, others) = controllers.iter().partition(|it| **it == CRON_JOB);
    let variants: [(_, Vec<&str>); 2] =
        [(Autogen::Controllers, others), (Autogen::CronJob, cron_job)];
    let wanted = variants.into_iter().filter(|(_, kinds)| !kinds.is_empty());
    wanted
        .map(|(autogen, kinds)| (autogen, rewrite(written.clone(), autogen, &kinds)))
        .collect()
}

/// Older releases of Kyverno stored what they generated in the policy itself.
pub(super) fn is_generated(rule: &formats::Rule) -> bool {
    rule.name.starts_with(Autogen::Controllers.prefix())
}

fn has_json_patch(loops: &[formats::ForEachMutation]) -> bool {
    (loops.iter()).any(|it| !it.patches_json6902.is_empty() || has_json_patch(&it.foreach))
}

fn names_pod(kinds: &[impl AsRef<str>]) -> bool {
    kinds.iter().any(|it| without_group(it.as_ref()) == "Pod")
}

fn without_group(kind: &str) -> &str {
    kind.rsplit_once('/').map_or(kind, |(_, name)| name)
}

fn rewrite(mut rule: Value, autogen: Autogen, kinds: &[&str]) -> Value {
    let template: &[&str] = match autogen {
        Autogen::CronJob => &["spec", "jobTemplate", "spec", "template"],
        _ => &["spec", "template"],
    };
    // Another group's kind of the same name may keep its template elsewhere.
    let in_its_group = |kind: &&str| match *kind {
        "ReplicationController" => format!("/*/{kind}"),
        "Job" | CRON_JOB => format!("batch/*/{kind}"),
        _ => format!("apps/*/{kind}"),
    };
    let kinds = Vec::from_iter(kinds.iter().map(in_its_group));
    for key in ["match", "exclude"] {
        if let Some(filters) = rule.get_mut(key) {
            replace_kinds(filters, autogen, &kinds);
        }
    }
    if let Some(Value::Array(filters)) = rule.pointer_mut("/match/any") {
        filters.retain_mut(|it| narrow_to(&kinds, it));
    }
    if let Some(mutation) = rule.get_mut("mutate") {
        move_patches(mutation, template);
    }
    if let Some(pattern) = rule.pointer_mut("/validate/pattern") {
        nest(pattern, template);
    }
    let any_pattern = rule
        .pointer_mut("/validate/anyPattern")
        .and_then(Value::as_array_mut);
    any_pattern
        .into_iter()
        .flatten()
        .for_each(|it| nest(it, template));

    let prefix = if rule["validate"]["cel"].is_null() {
        "request."
    } else {
        ""
    };
    let mut text = rule.to_string();
    for field in ["spec", "metadata"] {
        for object in ["object", "oldObject"] {
            let moved = format!("{prefix}{object}.{}.{field}", template.join("."));
            text = text.replace(&format!("{prefix}{object}.{field}"), &moved);
        }
    }
    serde_json::from_str(&text).unwrap_or(rule)
}

fn replace_kinds(filters: &mut Value, autogen: Autogen, kinds: &[String]) {
    if let Some(flat) = filters
        .pointer_mut("/resources/kinds")
        .filter(|it| !is_blank(it))
    {
        *flat = json!(kinds);
    }
    for key in ["any", "all"] {
        for filter in filters
            .get_mut(key)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            let written = filter["resources"]["kinds"]
                .as_array()
                .into_iter()
                .flatten();
            let written = Vec::from_iter(written.filter_map(Value::as_str));
            if names_pod(&written) || autogen == Autogen::CronJob {
                filter["resources"]["kinds"] = json!(kinds);
            }
        }
    }
}

/// Leaves only `controllers` among a filter's kinds, and says whether any are left.
///
/// Kyverno generates rules for the kind of each request, and for a controller alone. So a filter for
/// Services, beside the one for Pods, does not hold Services to the paths of a template.
fn narrow_to(controllers: &[String], filter: &mut Value) -> bool {
    let written = filter["resources"]["kinds"]
        .as_array()
        .into_iter()
        .flatten();
    let mut kinds = Vec::from_iter(written.filter_map(Value::as_str));
    if kinds.is_empty() || kinds.contains(&"*") {
        kinds = Vec::from_iter(controllers.iter().map(String::as_str));
    }
    kinds.retain(|kind| (controllers.iter()).any(|it| without_group(it) == without_group(kind)));
    let (are_any_left, kinds) = (!kinds.is_empty(), json!(kinds));
    filter["resources"]["kinds"] = kinds;
    are_any_left
}

fn move_patches(mutation: &mut Value, template: &[&str]) {
    if let Some(patch) = mutation.get_mut("patchStrategicMerge") {
        nest(patch, template);
    }
    for each in mutation
        .get_mut("foreach")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        // Kyverno loses it here, and the order shows in the patched lists.
        each.as_object_mut().map(|it| it.remove("order"));
        move_patches(each, template);
    }
}

fn nest(value: &mut Value, path: &[&str]) {
    *value = path
        .iter()
        .rfold(value.take(), |inner, key| json!({ *key: inner }));
}
