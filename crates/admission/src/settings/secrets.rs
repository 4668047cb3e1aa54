//! The `allowSecrets` setting.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::RbacRule;
use crate::names::{is_dns_label, is_subdomain};

const ANY: &str = "*";

/// The Secrets that policies may use.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[schemars(with = "Option<Vec<String>>")]
pub struct AllowedSecrets(Option<Vec<Entry>>);

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
struct Entry {
    namespace: String,
    name: String,
}

impl AllowedSecrets {
    /// No Secret at all, which is the default.
    pub const NONE: &Self = &Self(None);

    /// The namespace and the name of each entry. Either may be `*`.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.0.iter().flatten()).map(|it| (it.namespace.as_str(), it.name.as_str()))
    }

    /// Whether it allows none.
    pub fn is_empty(&self) -> bool {
        self.entries().next().is_none()
    }

    /// Whether it allows this Secret. An empty namespace or name stands for all of them.
    pub fn allows(&self, namespace: &str, name: &str) -> bool {
        self.entries()
            .any(|it| [ANY, namespace].contains(&it.0) && [ANY, name].contains(&it.1))
    }

    /// As much of `rule` as this allows. A rule for another resource is left as it is.
    pub fn narrow(&self, rule: RbacRule) -> Vec<RbacRule> {
        if !rule.is_for_secrets() {
            return vec![rule];
        }
        let literal = |part: &str| if part == ANY { "" } else { part }.to_owned();
        // RBAC cannot cut a list down to some names.
        let entries = self
            .entries()
            .filter(|(_, name)| rule.verb != "list" || *name == ANY);
        Vec::from_iter(entries.map(|(namespace, name)| RbacRule {
            namespace: literal(namespace),
            name: literal(name),
            ..rule.clone()
        }))
    }
}

impl TryFrom<String> for Entry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_valid = |(namespace, name): &(&str, &str)| {
            (*namespace == ANY || is_dns_label(namespace)) && (*name == ANY || is_subdomain(name))
        };
        let (namespace, name) = text.split_once('/').filter(is_valid).ok_or_else(|| {
            format!("{text:?} is not NAMESPACE/NAME, where each part is a whole name or `*`")
        })?;
        let [namespace, name] = [namespace, name].map(str::to_owned);
        Ok(Self { namespace, name })
    }
}

impl From<Entry> for String {
    fn from(entry: Entry) -> Self {
        format!("{}/{}", entry.namespace, entry.name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn allowed() -> AllowedSecrets {
        from_value(json!(["shop/token", "ci/*", "*/pull"])).unwrap()
    }

    #[test]
    fn allows_only_what_is_listed() {
        for (namespace, name, expected) in [
            ("shop", "token", true),
            ("shop", "other", false),
            ("shop", "*", false),
            ("shop", "", false),
            ("other", "token", false),
            ("other", "pull", true),
            ("ci", "", true),
            ("", "", false),
        ] {
            assert_eq!(
                allowed().allows(namespace, name),
                expected,
                "{namespace}/{name}"
            );
        }
    }

    #[test]
    fn a_list_is_granted_only_where_every_name_is() {
        let granted = |verb| {
            let rules = allowed().narrow(RbacRule::new(verb, "v1", "secrets"));
            Vec::from_iter(rules.iter().map(ToString::to_string))
        };
        assert_eq!(
            granted("get"),
            [
                "get secrets/token -n shop",
                "get secrets -n ci",
                "get secrets/pull"
            ]
        );
        assert_eq!(granted("list"), ["list secrets -n ci"]);
    }

    #[test]
    fn rejects_what_rbac_cannot_express() {
        for text in ["token", "shop/tok*", "/token", "a/b/c", "Shop/token"] {
            assert!(
                from_value::<AllowedSecrets>(json!([text])).is_err(),
                "{text}"
            );
        }
    }
}
