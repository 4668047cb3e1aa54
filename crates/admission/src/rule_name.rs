//! How a rule is known: in the settings, on the command line and in the cluster.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::names::is_subdomain;

/// Leaves room in an object's name for a hash, and for the suffixes of a policy's variants.
const LONGEST_STEM: usize = 180;

/// The name of a built-in rule, of a policy, or of one of a policy's rules.
///
/// It is written `POLICY` or `POLICY/RULE`. `POLICY` is the policy's name, or where another policy
/// has that name too, `KIND:NAME` or `KIND:NAMESPACE:NAME`.
///
/// ```
/// use admission::RuleName;
///
/// let mut name = RuleName::of_policy("Policy", "shop", "labels").with_rule("team");
/// assert_eq!(name, "labels/team");
/// assert!(name.is_selected_by("labels") && name.is_selected_by("Policy:shop:*/team"));
///
/// name.qualify();
/// assert_eq!(name, "Policy:shop:labels/team");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct RuleName(Arc<Parts>);

/// In the order that policies are sorted by.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Parts {
    name: String,
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_qualified: bool,
    #[serde(skip)]
    prefix: &'static str,
}

impl RuleName {
    /// A policy's. The namespace is empty for a cluster-scoped one.
    pub fn of_policy(kind: &str, namespace: &str, name: &str) -> Self {
        Self(Arc::new(Parts {
            name: name.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            ..Parts::default()
        }))
    }

    /// That of one of this policy's rules.
    #[must_use]
    pub fn with_rule(&self, rule: &str) -> Self {
        let mut name = self.clone();
        Arc::make_mut(&mut name.0).rule = Some(rule.to_owned());
        name
    }

    /// The same rule, whose [reported name](Self::rule) begins with a prefix such as `autogen-`.
    #[must_use]
    pub fn with_prefix(&self, prefix: &'static str) -> Self {
        let mut name = self.clone();
        if !prefix.is_empty() {
            Arc::make_mut(&mut name.0).prefix = prefix;
        }
        name
    }

    /// Whether the two differ at most in their [prefix](Self::with_prefix).
    pub fn is_same_rule(&self, other: &Self) -> bool {
        let [one, other] =
            [&self.0, &other.0].map(|it| (&it.name, &it.kind, &it.namespace, &it.rule));
        one == other
    }

    /// Has it written with its kind and its namespace from now on.
    pub fn qualify(&mut self) {
        Arc::make_mut(&mut self.0).is_qualified = true;
    }

    /// The name of the policy, or of the built-in rule.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The policy's kind.
    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    /// The policy's namespace, or nothing.
    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// The rule's name in reports. In a language that names no rules, it is the policy's.
    pub fn rule(&self) -> String {
        format!("{}{}", self.0.prefix, self.written_rule())
    }

    /// Whether it names one of a policy's rules, and not the policy alone.
    pub fn has_rule(&self) -> bool {
        self.0.rule.is_some()
    }

    /// `POLICY`, without the rule.
    pub fn policy(&self) -> String {
        let Parts { namespace, .. } = &*self.0;
        match self.0.is_qualified {
            true => self.policy_in_parts(if namespace.is_empty() { 2 } else { 3 }),
            false => self.policy_in_parts(1),
        }
    }

    /// Whether `glob` names it. That may be written in any of the forms, with `*` and `?`.
    pub fn is_selected_by(&self, glob: &str) -> bool {
        let (policy, rule) = glob.split_once('/').unwrap_or((glob, "*"));
        WildMatch::new(policy).matches(&self.policy_in_parts(policy.split(':').count()))
            && WildMatch::new(rule).matches(self.written_rule())
    }

    /// The name that stands for it where Kubernetes takes only a DNS name: in its native objects,
    /// and in a URL. It ends in a hash unless the policy's and the rule's names are enough.
    pub fn object_name(&self) -> String {
        let names = [Some(&self.0.name), self.0.rule.as_ref()];
        let plain = Vec::from_iter(names.into_iter().flatten().map(String::as_str)).join(".");
        let fits = self.0.rule.is_none() || plain.len() <= LONGEST_STEM;
        if !self.0.is_qualified && fits && is_subdomain(&plain) {
            return plain;
        }
        let lower = plain.to_ascii_lowercase();
        let words = lower.split(|it: char| !it.is_ascii_alphanumeric());
        let mut stem = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-");
        stem.truncate(LONGEST_STEM);
        format!("{stem}-{:08x}", fnv_1a(&self.to_string()))
    }

    fn written_rule(&self) -> &str {
        self.0.rule.as_ref().unwrap_or(&self.0.name)
    }

    fn policy_in_parts(&self, count: usize) -> String {
        let (kind, namespace, name) = (self.kind(), self.namespace(), self.name());
        match count {
            1 => name.to_owned(),
            2 => format!("{kind}:{name}"),
            _ => format!("{kind}:{namespace}:{name}"),
        }
    }
}

/// Objects in clusters are named by it, so it must be the same in every release.
fn fnv_1a(text: &str) -> u32 {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    text.bytes().fold(0x811c_9dc5, step)
}

impl fmt::Display for RuleName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.rule {
            Some(rule) => write!(formatter, "{}/{rule}", self.policy()),
            None => formatter.write_str(&self.policy()),
        }
    }
}

/// Reads what [`Display`](fmt::Display) writes.
impl From<&str> for RuleName {
    fn from(text: &str) -> Self {
        let (policy, rule) = text.split_once('/').unzip();
        let mut parts = policy.unwrap_or(text).split(':').map(str::to_owned);
        let (name, kind) = (parts.next_back(), parts.next());
        Self(Arc::new(Parts {
            name: name.unwrap_or_default(),
            is_qualified: kind.is_some(),
            kind: kind.unwrap_or_default(),
            namespace: parts.next().unwrap_or_default(),
            rule: rule.map(str::to_owned),
            prefix: "",
        }))
    }
}

impl PartialEq<&str> for RuleName {
    fn eq(&self, text: &&str) -> bool {
        self.to_string().as_str() == *text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_back_as_it_was_written() {
        for text in ["a", "a/b", "K:a", "K:n:a", "K:n:a/rule: with/odd text"] {
            assert_eq!(RuleName::from(text), text);
        }
    }

    #[test]
    fn a_glob_selects_by_the_parts_that_it_has() {
        let name = RuleName::of_policy("Policy", "shop", "labels").with_rule("team-prod");
        let name = name.with_prefix("autogen-");
        for glob in [
            "labels",
            "*",
            "*/team-*",
            "Policy:labels",
            "Policy:shop:labels/team-prod",
        ] {
            assert!(name.is_selected_by(glob), "{glob}");
        }
        for glob in [
            "*-prod",
            "team-prod",
            "labels/x",
            "ClusterPolicy:labels",
            "Policy:bank:*",
        ] {
            assert!(!name.is_selected_by(glob), "{glob}");
        }
        assert_eq!(name.rule(), "autogen-team-prod");
    }

    #[test]
    fn an_objects_name_is_a_dns_name_that_tells_rules_apart() {
        let object_name = |text: &str| RuleName::from(text).object_name();
        assert_eq!(object_name("labels"), "labels");
        assert_eq!(object_name("labels/team"), "labels.team");
        assert_eq!(fnv_1a("foobar"), 0xbf9c_f968);

        let long = format!("a/{}", "b".repeat(300));
        let odd = [
            "K:a",
            "K:n:a",
            "K:m:a",
            "a/Team",
            "a/team!",
            "a/チーム",
            &long,
        ];
        let names = std::collections::BTreeSet::from(odd.map(object_name));
        assert_eq!(names.len(), odd.len());
        assert!(names.iter().all(|it| is_subdomain(it)), "{names:?}");
    }
}
