//! Disables the rules of a native policy in a way that `kubectl apply` of its manifests does not undo.
//!
//! A false match condition stops them all. The API server looks for a policy's parameter before it
//! reads the conditions, so a policy that has one gets `failurePolicy: Ignore` too. A variable stops
//! only some of the rules that share a policy. Kubernetes merges both lists by name.

use std::collections::BTreeSet;

use admission::unstructured::{items, text};
use admission_compiler::install::DISABLED_RULES_VARIABLE;
use anyhow::Result;
use serde_json::{Value, json};

use super::{edit, exempt_own_objects, phase_of, rules_in};
use crate::cluster::Cluster;
use crate::conditions::{self, DISABLED};

/// Says `Ignore` on a policy with a parameter that is to keep that `failurePolicy` once enabled.
const FAILURE_POLICY_ANNOTATION: &str = "lambda-admission/failure-policy";

/// How version 0.1.0 disabled a policy. It still serves one that has no room for a condition.
fn exclusion_of_everything() -> Value {
    json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"], "scope": "*"})
}

fn has_exclusion(policy: &Value) -> bool {
    let rules = policy["spec"]["matchConstraints"]["excludeResourceRules"].as_array();
    rules.is_some_and(|it| it.contains(&exclusion_of_everything()))
}

fn set_exclusion(policy: &mut Value, is_wanted: bool) {
    if has_exclusion(policy) != is_wanted {
        let rules = &mut policy["spec"]["matchConstraints"]["excludeResourceRules"];
        let others = rules.as_array().into_iter().flatten();
        let others = others
            .filter(|it| **it != exclusion_of_everything())
            .cloned();
        *rules = others
            .chain(is_wanted.then(exclusion_of_everything))
            .collect();
    }
}

fn has_condition(policy: &Value) -> bool {
    conditions::expression(&policy["spec"], DISABLED).is_some()
}

/// Whether `disable`, of any version, has stopped all of this native policy.
pub fn is_disabled(policy: &Value) -> bool {
    has_condition(policy) || has_exclusion(policy)
}

/// Those of its rules that check nothing.
pub fn disabled_rules(policy: &Value) -> BTreeSet<String> {
    let rules = rules_in(policy);
    if is_disabled(policy) {
        return rules;
    }
    // A policy with one rule does not read the variable, which `kubectl apply` may have left in it.
    let mut variables = items(&policy["spec"]["variables"]).iter();
    let variable = variables.find(|it| it["name"] == DISABLED_RULES_VARIABLE && rules.len() > 1);
    let listed = variable.and_then(|it| serde_json::from_str(text(&it["expression"])).ok());
    &rules & &listed.unwrap_or_default()
}

/// Edits a native policy so that those of its rules that are among `names` check nothing, and the
/// others are as they were written.
pub fn set_disabled_rules(policy: &mut Value, names: &BTreeSet<String>) {
    let rules = rules_in(policy);
    let disabled = &rules & names;
    set_disabled(policy, disabled == rules);

    let present = items(&policy["spec"]["variables"]);
    let mut variables = present.to_vec();
    variables.retain(|it| it["name"] != DISABLED_RULES_VARIABLE);
    if !disabled.is_empty() && disabled != rules {
        let list = json!(disabled).to_string();
        variables.push(json!({"name": DISABLED_RULES_VARIABLE, "expression": list}));
    }
    if variables != present {
        policy["spec"]["variables"] = variables.into();
    }
}

fn set_disabled(policy: &mut Value, disabled: bool) {
    let had_condition = has_condition(policy);
    conditions::set(&mut policy["spec"], DISABLED, disabled.then_some("false"));
    set_exclusion(policy, disabled && !has_condition(policy));
    if !policy["spec"]["paramKind"].is_object() {
        return;
    }
    if has_condition(policy) {
        if !had_condition {
            record_failure_policy(policy);
        }
        policy["spec"]["failurePolicy"] = "Ignore".into();
    } else if had_condition {
        let recorded = policy["metadata"]["annotations"][FAILURE_POLICY_ANNOTATION].as_str();
        policy["spec"]["failurePolicy"] = recorded.unwrap_or("Fail").to_owned().into();
    }
}

fn record_failure_policy(policy: &mut Value) {
    if policy["spec"]["failurePolicy"] == "Ignore" {
        policy["metadata"]["annotations"][FAILURE_POLICY_ANNOTATION] = "Ignore".into();
    } else {
        forget_failure_policy(policy);
    }
}

pub(super) fn forget_failure_policy(object: &mut Value) {
    let annotations = object.pointer_mut("/metadata/annotations");
    if let Some(annotations) = annotations.and_then(Value::as_object_mut) {
        annotations.remove(FAILURE_POLICY_ANNOTATION);
    }
}

/// An object as `manifests` prints it. A policy with a parameter leaves `failurePolicy: Fail` to
/// the API server's default, so that applying it does not take back what `disable` has set.
pub fn for_kubectl_apply(mut object: Value) -> Value {
    exempt_own_objects(&mut object);
    if phase_of(&object).is_some() && object["spec"]["paramKind"].is_object() {
        record_failure_policy(&mut object);
        if let Some(spec) = object["spec"].as_object_mut() {
            spec.retain(|key, value| key != "failurePolicy" || value != "Fail");
        }
    }
    object
}

/// Disables or enables `rules` in a stored policy. Says whether any was not so already.
pub async fn switch(
    cluster: &Cluster,
    policy: &Value,
    rules: &BTreeSet<String>,
    disabled: bool,
) -> Result<bool> {
    let change = |policy: &mut Value| {
        let names = match disabled {
            true => &disabled_rules(policy) | rules,
            false => &disabled_rules(policy) - rules,
        };
        set_disabled_rules(policy, &names);
    };
    let mut switched = policy.clone();
    change(&mut switched);
    if switched != *policy {
        edit(cluster, policy, change).await?;
    }
    Ok(disabled_rules(policy) != disabled_rules(&switched))
}

#[cfg(test)]
mod tests {
    use admission_compiler::difference::essence;
    use admission_compiler::install::POLICY_ANNOTATION;

    use super::*;

    #[test]
    fn enabling_restores_a_policy_of_any_shape() {
        for failure_policy in ["Fail", "Ignore"] {
            for (param_kind, count) in [
                (json!(null), 0),
                (json!({"kind": "K"}), 1),
                (json!({"kind": "K"}), 64),
            ] {
                let conditions = Value::from_iter((0..count).map(|n| json!({"name": n})));
                let spec = json!({"failurePolicy": failure_policy, "paramKind": param_kind, "matchConditions": conditions});
                let mut policy = json!({"spec": spec});
                set_disabled(&mut policy, true);
                set_disabled(&mut policy, true);
                assert!(is_disabled(&policy) && conditions::of(&policy["spec"]).count() <= 64);
                set_disabled(&mut policy, false);
                assert_eq!(essence(&policy["spec"]), essence(&spec));
            }
        }
    }

    #[test]
    fn each_rule_of_a_shared_policy_is_disabled_by_itself() {
        let annotations = json!({POLICY_ANNOTATION: r#"["p/a","p/\"b\""]"#});
        let spec = json!({"variables": [{"name": "own", "expression": "1"}]});
        let mut policy = json!({"metadata": {"annotations": annotations}, "spec": spec});
        for names in [&["p/a"][..], &["p/a", "p/\"b\""], &["p/\"b\""], &[]] {
            let names = BTreeSet::from_iter(names.iter().map(ToString::to_string));
            set_disabled_rules(&mut policy, &names);
            assert_eq!(disabled_rules(&policy), names);
            assert_eq!(is_disabled(&policy), names.len() == 2);
        }
        assert_eq!(essence(&policy["spec"]), spec);
    }
}
