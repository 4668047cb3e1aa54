//! Which Secrets a policy needs. Its rules say that it needs some, and its text says which.

use std::collections::BTreeSet;

use admission::unstructured::{items, texts};
use admission::{is_dns_label, is_subdomain};
use admission_policy::Rule;
use serde_json::Value;

use crate::engines::Engines;
use crate::json::{descendants, text_at};
use crate::object::Object;

pub const ANY: &str = "*";
/// Where an image rule finds a pull Secret that it names with no namespace.
const PULL_SECRETS_NAMESPACE: &str = "kyverno";

/// A namespace and a name. Either is `*` where the policy does not spell it out.
pub type Secret = [String; 2];

/// Those that the rules of `policy` read, clone or generate.
pub fn needed_by(policy: &Object, engines: &Engines) -> BTreeSet<Secret> {
    let uses_secrets = |rule: &Rule| {
        let writes = rule.background.iter().flat_map(|it| &it.writes);
        rule.needs
            .lookups
            .iter()
            .chain(writes)
            .any(|it| it.is_for_secrets())
    };
    if !engines.rules_of(policy).any(uses_secrets) {
        return BTreeSet::new();
    }
    let mut named = named_in(policy.spec(), PULL_SECRETS_NAMESPACE);
    let is_triggered_by_secrets =
        |rule: &Rule| rule.background.is_some() && rule.may_match("", "secrets");
    if named.is_empty() || engines.rules_of(policy).any(is_triggered_by_secrets) {
        named.extend(triggers_in(policy.spec()));
    }
    // A namespaced policy reaches nothing outside its namespace.
    let confined = |[namespace, name]: Secret| match policy.namespace() {
        own if namespace == ANY && !own.is_empty() => [own.to_owned(), name],
        _ => [namespace, name],
    };
    named.into_iter().map(confined).collect()
}

/// Says so if `policy` would look for a pull Secret in another namespace than Kyverno does.
pub fn misplaced(policy: &Object, engines: &Engines) -> Option<String> {
    let theirs = &engines.kyverno.as_ref()?.namespace;
    (named_in(policy.spec(), theirs) != named_in(policy.spec(), PULL_SECRETS_NAMESPACE)).then(|| {
        format!("{policy} names a pull Secret in Kyverno's namespace, {theirs}: copy it to the namespace {PULL_SECRETS_NAMESPACE}, where it is looked for here")
    })
}

fn named_in(spec: &Value, pull_secrets_namespace: &str) -> BTreeSet<Secret> {
    let at = |part: &Value| secret(text_at(part, "/namespace"), text_at(part, "/name"));
    let mut named = BTreeSet::new();
    for part in descendants(spec) {
        // What a rule generates or changes, and what it clones that from.
        if part["kind"] == "Secret" {
            named.extend(
                [part, &part["clone"]]
                    .into_iter()
                    .filter(|it| it["name"].is_string() || it["namespace"].is_string())
                    .map(at),
            );
        }
        if texts(&part["cloneList"]["kinds"]).any(is_the_kind) {
            named.extend(
                [part, &part["cloneList"]].map(|it| secret(text_at(it, "/namespace"), ANY)),
            );
        }
        // An attestor's key, and a registry's credentials.
        if part["secret"]["namespace"].is_string() {
            named.insert(at(&part["secret"]));
        }
        for reference in ["imageRegistryCredentials", "credentials"]
            .iter()
            .flat_map(|key| texts(&part[key]["secrets"]))
        {
            let (namespace, name) = reference
                .split_once('/')
                .unwrap_or((pull_secrets_namespace, reference));
            named.insert(secret(namespace, name));
        }
        named.extend(part.as_str().into_iter().flat_map(named_in_text));
    }
    named
}

/// Those in a `urlPath`, in a key's `k8s://` reference, and in CEL's calls of `resource`.
fn named_in_text(text: &str) -> Vec<Secret> {
    let path = text.split('?').next().unwrap_or_default();
    match *Vec::from_iter(path.trim().split('/')) {
        ["", "api", "v1", "secrets"] => return vec![secret(ANY, ANY)],
        ["", "api", "v1", "namespaces", namespace, "secrets"] => {
            return vec![secret(namespace, ANY)];
        }
        ["", "api", "v1", "namespaces", namespace, "secrets", name]
        | ["k8s:", "", namespace, name] => {
            return vec![secret(namespace, name)];
        }
        _ => {}
    }
    let of_call = |call: &str| {
        let arguments = call.split_once('(')?.1.split([',', ')']).map(str::trim);
        let mut literals =
            arguments.map(|it| it.strip_prefix(['"', '\''])?.strip_suffix(['"', '\'']));
        literals.nth(1)?.filter(|it| *it == "secrets")?;
        let [namespace, name] =
            [literals.next(), literals.next()].map(|it| it.flatten().unwrap_or(ANY));
        Some(secret(namespace, name))
    };
    text.split("resource.")
        .skip(1)
        .filter_map(of_call)
        .collect()
}

/// The Secrets that a classic rule matches. If the text does not show which, it is all of them.
fn triggers_in(spec: &Value) -> Vec<Secret> {
    let matches = items(&spec["rules"])
        .iter()
        .chain([spec])
        .flat_map(|it| descendants(&it["match"]));
    let mut triggers = Vec::new();
    for resources in matches.filter(|it| texts(&it["kinds"]).any(is_the_kind)) {
        let or_any = |list: Vec<_>| if list.is_empty() { vec![ANY] } else { list };
        let names = or_any(
            texts(&resources["names"])
                .chain(resources["name"].as_str())
                .collect(),
        );
        for namespace in or_any(texts(&resources["namespaces"]).collect()) {
            triggers.extend(names.iter().map(|name| secret(namespace, name)));
        }
    }
    triggers.extend(triggers.is_empty().then(|| secret(ANY, ANY)));
    triggers
}

fn is_the_kind(kind: &str) -> bool {
    kind.rsplit('/').next() == Some("Secret")
}

fn secret(namespace: &str, name: &str) -> Secret {
    let parts = [
        (namespace, is_dns_label(namespace)),
        (name, is_subdomain(name)),
    ];
    parts.map(|(part, is_spelt_out)| if is_spelt_out { part } else { ANY }.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_each_way_to_name_a_secret() {
        let clone = json!({"kind": "Secret", "name": "pull", "namespace": "{{ request.object.metadata.name }}", "clone": {"namespace": "ops", "name": "pull"}});
        for (part, expected) in [
            (json!({"generate": clone}), "*/pull ops/pull"),
            (
                json!({"namespace": "a", "cloneList": {"namespace": "b", "kinds": ["v1/Secret"]}}),
                "a/* b/*",
            ),
            (
                json!({"urlPath": "/api/v1/namespaces/ops/secrets/{{ name }}"}),
                "ops/*",
            ),
            (
                json!({"keys": {"publicKeys": "k8s://ops/cosign"}}),
                "ops/cosign",
            ),
            (
                json!({"keys": {"secret": {"name": "cosign", "namespace": "ops"}}}),
                "ops/cosign",
            ),
            (
                json!({"imageRegistryCredentials": {"secrets": ["pull"]}}),
                "kyverno/pull",
            ),
            (
                json!({"expression": "resource.Get('v1', 'secrets', 'ops', object.metadata.name)"}),
                "ops/*",
            ),
            (
                json!({"expression": "resource.Get('v1', 'configmaps', 'ops', 'a')"}),
                "",
            ),
        ] {
            let found = Vec::from_iter(named_in(&part, "kyverno").iter().map(|it| it.join("/")));
            assert_eq!(found.join(" "), expected, "{part}");
        }
    }
}
