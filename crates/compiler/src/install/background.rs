//! The RBAC of the function that runs background rules. It is the only one that writes for policies,
//! so it has a group of its own.

use std::collections::{BTreeMap, BTreeSet};

use admission::{AllowedSecrets, RbacRule};
use admission_background::{HINTS_NAME, LEASE_NAME, NAMESPACE, STATE_NAME, record_names};
use admission_policy::{Phase, Rule};
use anyhow::Result;
use serde_json::{Value, json};

use super::rbac;
use super::webhook::PRODUCT_LABEL;
use crate::settings::SettingsFile;

/// The name of the Role, in our namespace, by which the function keeps its records.
pub const RECORDS_ROLE: &str = "lambda-admission-records";

/// The roles for what is `needed`, for generating Roles and for the records, each followed by its binding.
pub(super) fn roles(settings: &SettingsFile, needed: &BTreeSet<RbacRule>) -> Vec<Value> {
    let rules = Vec::from_iter(settings.policies_in_effect(Phase::Background).rules()).into_iter();
    let mut roles = rbac::for_lookups(Phase::Background, needed);
    for role in &mut roles {
        let namespace = role["metadata"]["namespace"].as_str().unwrap_or_default();
        let own = rules.clone().filter(|it| it.name.namespace() == namespace);
        let for_roles = own
            .flat_map(|it| &it.background)
            .flat_map(|it| &it.role_rules);
        // A Role cannot have those for URLs.
        let for_roles =
            for_roles.filter(|it| namespace.is_empty() || it.non_resource_urls.is_empty());
        let for_roles = BTreeSet::from_iter(for_roles);
        if let Some(granted) = role.get_mut("rules").and_then(Value::as_array_mut) {
            granted.extend(for_roles.into_iter().map(|it| json!(it)));
        }
    }
    roles.extend(for_records(rules));
    roles
}

/// What the function reads and writes, apart from its records and from what its Roles grant.
pub(super) fn all_permissions(settings: &SettingsFile) -> Result<BTreeSet<RbacRule>> {
    let (rules, secrets) = (
        settings.policies_in_effect(Phase::Background).rules(),
        settings.allowed_secrets(),
    );
    let mut needed = BTreeSet::from_iter(rules.flat_map(|it| permissions(it, secrets)));
    // For the off switch.
    needed.insert(RbacRule::new(
        "list",
        admission_policy::VERSION,
        "validatingwebhookconfigurations",
    ));
    let mut exemptions = settings.document()["exemptions"]
        .as_array()
        .into_iter()
        .flatten();
    if exemptions.any(|it| it.get("namespaceSelector").is_some()) {
        needed.insert(RbacRule::new("get", "v1", "namespaces"));
    }
    if settings.reports() {
        needed.extend(super::reports::permissions(settings.scanned(), secrets)?);
    }
    Ok(needed)
}

/// The Namespace of the records.
pub fn namespace() -> Value {
    let metadata = json!({"name": NAMESPACE, "labels": Value::from_iter([PRODUCT_LABEL])});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}

/// What one rule reads and writes, with Secrets cut down to those that the settings allow.
///
/// A namespaced policy writes by a Role in its namespace. Its reads stay cluster-wide, since a sweep
/// lists each resource once for all rules, and a tenant who deletes that Role must stop no other's.
pub fn permissions(rule: &Rule, secrets: &AllowedSecrets) -> BTreeSet<RbacRule> {
    let writes = rule.background.iter().flat_map(|it| it.writes.clone());
    let writes = writes
        .filter(|it| it.verb != "get")
        .flat_map(|it| secrets.narrow(it));
    let mut all = BTreeSet::from_iter(rule.rbac().flat_map(|it| secrets.narrow(it)));
    all.extend(writes.filter_map(|it| within(rule.name.namespace(), it)));
    // A sweep lists the Secrets of one name by a field selector, which RBAC takes for that name.
    let triggers = rule
        .trigger_rbac("get")
        .into_iter()
        .flat_map(|it| secrets.narrow(it));
    all.extend(triggers.map(|it| RbacRule {
        verb: "list".to_owned(),
        ..it
    }));
    all
}

/// As much of `rule` as is for `namespace`. An empty one stands for all.
fn within(namespace: &str, mut rule: RbacRule) -> Option<RbacRule> {
    if rule.namespace.is_empty() {
        namespace.clone_into(&mut rule.namespace);
    }
    (namespace.is_empty() || rule.namespace == namespace).then_some(rule)
}

/// What a rule may write, as a sentence for the plan.
pub(super) fn describe_writes(rule: &Rule) -> Option<String> {
    let background = rule.background.as_ref()?;
    let mut verbs = BTreeMap::<&str, BTreeSet<&str>>::new();
    for it in background.writes.iter().filter(|it| it.verb != "get") {
        verbs.entry(&it.resource).or_default().insert(&it.verb);
    }
    let writes = verbs
        .into_iter()
        .map(|(resource, verbs)| format!("{} {resource}", Vec::from_iter(verbs).join(",")));
    let for_roles = background.role_rules.iter().map(|it| {
        let parts = [
            &it.verbs,
            &it.resources,
            &it.non_resource_urls,
            &it.resource_names,
        ];
        Vec::from_iter(
            parts
                .iter()
                .filter(|it| !it.is_empty())
                .map(|it| it.join(",")),
        )
        .join(" ")
    });
    Some(format!(
        "It may {}",
        Vec::from_iter(writes.chain(for_roles)).join("; ")
    ))
}

/// By name, since the namespace also holds the bundles, and the list of what is disabled.
fn for_records<'r>(rules: impl Iterator<Item = &'r Rule>) -> [Value; 2] {
    let of_all_rules = BTreeSet::from([STATE_NAME, HINTS_NAME].map(str::to_owned));
    let mut names = BTreeMap::from([("configmaps", of_all_rules)]);
    names.insert("leases", [LEASE_NAME.to_owned()].into());
    let with_triggers =
        rules.filter(|it| it.background.as_ref().is_some_and(|it| !it.is_cleanup()));
    for trigger in with_triggers.flat_map(|it| it.trigger_rbac("list")) {
        let holder = if trigger.is_for_secrets() {
            "secrets"
        } else {
            "configmaps"
        };
        names
            .entry(holder)
            .or_default()
            .extend(record_names(&trigger.resource));
    }
    let rule = |(resource, names)| {
        let verbs = ["create", "get", "patch", "update"];
        let group = if resource == "leases" {
            "coordination.k8s.io"
        } else {
            ""
        };
        json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs})
    };
    rbac::bound_role(
        NAMESPACE,
        RECORDS_ROLE,
        Phase::Background,
        names.into_iter().map(rule).collect(),
    )
}
