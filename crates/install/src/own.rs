//! Our namespace, and the objects that admitctl and the functions write for themselves.
//!
//! Users' policies must not stop these writes, or a policy could block the deploy that repairs it.
//! So each native policy and webhook entry that could match one gets a match condition. That goes
//! by the object's exact name and by who writes it, since anyone can copy a name or a label.

use admission::unstructured::items;
use admission_background::report::{NAME_PREFIX, ReportApi};
use admission_background::{LEASE_NAME, RECORD_PREFIX};
use admission_compiler::install::rbac::{GROUP as RBAC, READERS};
use admission_compiler::webhooks;
use anyhow::Result;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::conditions;
use crate::objects;

/// The namespace of our ConfigMaps and, by default, of the claims' Leases.
pub const NAMESPACE: &str = "lambda-admission";
/// The match condition that exempts them.
pub(crate) const CONDITION: &str = "not-lambda-admissions-own";
/// The name of the ConfigMap whose dry runs show that a native policy is in force.
pub(crate) const MARKER: &str = "lambda-admission-marker";
/// The name of the object whose dry runs show that a webhook is reached.
pub(crate) const PROBE: &str = "lambda-admission-probe";

/// The bundles, the parameters of the markers, and the list of the disabled policies.
const CONFIG_MAPS: [&str; 5] = [
    "lambda-admission-disabled",
    "lambda-admission-mutations",
    "lambda-admission-mutations-marker",
    "lambda-admission-policies",
    "lambda-admission-policies-marker",
];
const CLUSTER_ROLES: [&str; 4] = [
    "lambda-admission-background",
    "lambda-admission-mutations",
    "lambda-admission-policies",
    "lambda-admission-reader",
];
const ROLES: [&str; 6] = [
    "lambda-admission-background",
    "lambda-admission-claims",
    "lambda-admission-etcd-reader",
    "lambda-admission-mutations",
    "lambda-admission-policies",
    "lambda-admission-records",
];
/// The group, the resource, the namespace if it must be ours, and the names.
const STORED: [(&str, &str, Option<&str>, &[&str]); 6] = [
    ("", "configmaps", Some(NAMESPACE), &CONFIG_MAPS),
    ("", "namespaces", None, &[NAMESPACE]),
    (RBAC, "clusterrolebindings", None, &CLUSTER_ROLES),
    (RBAC, "clusterroles", None, &CLUSTER_ROLES),
    (RBAC, "rolebindings", None, &ROLES),
    (RBAC, "roles", None, &ROLES),
];
/// The resources that hold policy-background's records.
const RECORDS: [&str; 2] = ["configmaps", "secrets"];
const LEASES: (&str, &str) = ("coordination.k8s.io", "leases");
/// Whoever may do this can switch the policies off anyway.
const IS_ADMINISTRATOR: &str = "['validatingadmissionpolicies', 'validatingwebhookconfigurations']\
    .exists(it, authorizer.group('admissionregistration.k8s.io').resource(it).check('update').allowed())";

/// Whether a stored object is one of ours, as far as its name tells. It is for audits.
pub fn is_stored_by_us(group: &str, resource: &str, namespace: Option<&str>, name: &str) -> bool {
    let is_claim = (group, resource) == LEASES && namespace == Some(NAMESPACE);
    let mut of_resource = STORED.iter().filter(|it| (it.0, it.1) == (group, resource));
    let is_stored = of_resource.any(|&(_, _, place, names)| {
        (place.is_none() || place == namespace) && names.contains(&name)
    });
    let is_record = group.is_empty()
        && RECORDS.contains(&resource)
        && namespace == Some(NAMESPACE)
        && name.starts_with(RECORD_PREFIX);
    is_claim || is_record || is_stored
}

/// The CEL for all requests but ours, unless these `rules` match none of ours anyway.
fn exemption(rules: &Value) -> Option<String> {
    let is = |group: &str, resource: &str| {
        could_match(rules, group, resource).then(|| {
            format!(
                "request.resource.group == '{group}' && request.resource.resource == '{resource}'"
            )
        })
    };
    let named = |names: &[&str]| format!("request.?name.orValue('') in {}", json!(names));
    let in_ours = format!("request.?namespace.orValue('') == '{NAMESPACE}'");
    let mut by_admitctl = Vec::new();
    for (group, resource, namespace, names) in STORED {
        let only = match namespace {
            Some(_) => format!(" && {in_ours}"),
            // admitctl never deletes it, and a policy may well guard against that.
            None if resource == "namespaces" => " && request.operation != 'DELETE'".to_owned(),
            None => String::new(),
        };
        by_admitctl.extend(is(group, resource).map(|it| format!("{it}{only} && {}", named(names))));
    }
    let mut probed = webhooks::ALL.iter().map(|hook| &hook.probe.spec);
    if probed.any(|it| could_match(rules, it.group, it.resource)) {
        by_admitctl.push(format!("request.dryRun && {}", named(&[MARKER, PROBE])));
    }
    let by_admitctl = (!by_admitctl.is_empty())
        .then(|| format!("({}) && {IS_ADMINISTRATOR}", by_admitctl.join(" || ")));
    let by_functions = is(LEASES.0, LEASES.1).map(|it| {
        format!("{it} && {in_ours} && '{READERS}' in request.userInfo.?groups.orValue([])")
    });
    let mut ours = Vec::from_iter(by_admitctl.into_iter().chain(by_functions));
    // The worker may be the chart's service account, so what it writes is known by name alone. No
    // tenant writes in our namespace, and nothing acts on a report.
    let begins = |prefix: &str| format!("request.?name.orValue('').startsWith('{prefix}')");
    let records = RECORDS.iter().filter_map(|it| is("", it));
    ours.extend(records.map(|it| format!("{it} && {in_ours} && {}", begins(RECORD_PREFIX))));
    ours.extend(
        is(LEASES.0, LEASES.1).map(|it| format!("{it} && {in_ours} && {}", named(&[LEASE_NAME]))),
    );
    for api in ReportApi::ALL {
        if api
            .resources()
            .iter()
            .any(|it| could_match(rules, &it.group, &it.plural))
        {
            ours.push(format!(
                "request.resource.group == '{}' && {}",
                api.group,
                begins(NAME_PREFIX)
            ));
        }
    }
    (!ours.is_empty()).then(|| format!("!({})", ours.join(" || ")))
}

fn could_match(rules: &Value, group: &str, resource: &str) -> bool {
    let lists = |entries: &Value, word: &str| {
        let mut entries = items(entries).iter().filter_map(Value::as_str);
        entries.any(|it| ["*", word].contains(&it.trim_end_matches("/*")))
    };
    let mut rules = items(rules).iter();
    rules.any(|rule| lists(&rule["apiGroups"], group) && lists(&rule["resources"], resource))
}

/// Adds the match condition to a webhook entry or a policy's `spec` that has these `rules`.
pub(crate) fn exempt_from(holder: &mut Value, rules: &Value) {
    conditions::set(holder, CONDITION, exemption(rules).as_deref());
}

fn namespace() -> Value {
    let labels = json!({"app.kubernetes.io/name": "lambda-admission"});
    let metadata = json!({"name": NAMESPACE, "labels": labels});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}

/// Whether [`NAMESPACE`] exists.
pub async fn has_namespace(cluster: &Cluster) -> Result<bool> {
    Ok(objects::get(cluster, &namespace()).await?.is_some())
}

/// Creates [`NAMESPACE`], unless it exists.
pub async fn create_namespace(cluster: &Cluster) -> Result<()> {
    if !has_namespace(cluster).await? {
        objects::apply(cluster, &namespace()).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use admission_compiler::install::rbac;
    use admission_compiler::webhooks::Phase;

    use super::*;

    #[test]
    fn only_rules_that_could_match_our_objects_get_a_condition() {
        let has_one = |group: &str, resource: &str| {
            exemption(&json!([{"apiGroups": [group], "resources": [resource]}])).is_some()
        };
        assert!(has_one("", "configmaps") && has_one("*", "*/*") && has_one("apps", "deployments"));
        assert!(!has_one("", "pods") && !has_one("apps", "configmaps"));
        assert!(!has_one("", "namespaces/status"));
    }

    #[test]
    fn every_object_that_we_ship_is_known_as_ours() {
        let grants = webhooks::ALL.iter().flat_map(rbac::grants);
        let shipped = grants.flat_map(|it| admission_manifest::documents(it.manifests).unwrap());
        let roles = |phase| ["", "shop"].map(|it| rbac::role_in(it, phase, &Default::default()));
        let for_lookups = Phase::ALL.map(|phase| roles(phase).concat());
        for object in shipped.chain(for_lookups.concat()).filter(Value::is_object) {
            let group = object["apiVersion"].as_str().unwrap().split_once('/');
            let resource = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
            let name = object["metadata"]["name"].as_str().unwrap();
            assert!(
                is_stored_by_us(group.unwrap_or_default().0, &resource, None, name),
                "{object}"
            );
        }
    }
}
