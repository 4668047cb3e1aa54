//! Disables a native policy in a way that `kubectl apply` of its manifests does not undo.
//!
//! A false match condition stops it. The API server looks for a policy's parameter before it reads
//! the conditions, so a policy that has one gets `failurePolicy: Ignore` too.

use anyhow::Result;
use serde_json::{Value, json};

use super::{edit, exempt_own_objects, phase_of};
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

/// Whether `disable`, of any version, has stopped this native policy.
pub fn is_disabled(policy: &Value) -> bool {
    has_condition(policy) || has_exclusion(policy)
}

/// Edits a native policy so that it checks nothing, or so that it is as it was.
pub fn set_disabled(policy: &mut Value, disabled: bool) {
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

/// Says whether it was not so already.
pub async fn switch(cluster: &Cluster, policy: &Value, disabled: bool) -> Result<bool> {
    let mut switched = policy.clone();
    set_disabled(&mut switched, disabled);
    if switched != *policy {
        edit(cluster, policy, |live| set_disabled(live, disabled)).await?;
    }
    Ok(is_disabled(policy) != disabled)
}

#[cfg(test)]
mod tests {
    use admission_compiler::difference::essence;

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
}
