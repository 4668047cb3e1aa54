//! A rule: which operations on which resources.

use serde::{Deserialize, Serialize};

use super::attributes::{Attributes, Resource};

const ANY: &str = "*";

/// An entry of `resourceRules` or `excludeResourceRules`, as Kubernetes writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceRule {
    /// The API groups. The core group is `""`.
    pub api_groups: Vec<String>,
    /// The versions.
    pub api_versions: Vec<String>,
    /// The resources, each with a subresource or without: `pods`, `pods/exec`, `*/scale`.
    pub resources: Vec<String>,
    /// `CREATE`, `UPDATE`, `DELETE`, `CONNECT` or `*`.
    pub operations: Vec<String>,
    /// Whether it is for namespaced objects, for the others, or for both.
    pub scope: Scope,
    /// The objects' names. With none, it is for every name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
}

/// Where the objects of a rule live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Scope {
    /// Anywhere.
    #[default]
    #[serde(rename = "*")]
    Any,
    /// Outside any namespace, as a Namespace does itself.
    Cluster,
    /// In a namespace.
    Namespaced,
}

impl ResourceRule {
    /// Whether it is for this resource, with any subresource.
    pub fn is_for(&self, group: &str, resource: &str) -> bool {
        let mut resources = self.resources.iter().map(|entry| split(entry).0);
        lists(&self.api_groups, group) && resources.any(|it| covers(it, resource))
    }

    /// Whether it matches a request for `resource`, in whichever version.
    pub(crate) fn matches_but_for_version(
        &self,
        request: &Attributes<'_>,
        resource: &Resource<'_>,
    ) -> bool {
        let is_resource = |entry: &String| {
            let (name, subresource) = split(entry);
            covers(name, &resource.name) && covers(subresource, &request.subresource)
        };
        let is_in_scope = match self.scope {
            Scope::Any => true,
            Scope::Cluster => !request.is_namespaced(),
            Scope::Namespaced => request.is_namespaced(),
        };
        lists(&self.api_groups, &resource.group)
            && self.resources.iter().any(is_resource)
            && lists(&self.operations, request.operation.name())
            && is_in_scope
            && (self.resource_names.is_empty()
                || self.resource_names.iter().any(|name| *name == request.name))
    }

    pub(crate) fn matches(&self, request: &Attributes<'_>, resource: &Resource<'_>) -> bool {
        self.matches_but_for_version(request, resource)
            && lists(&self.api_versions, &resource.version)
    }

    /// This rule, for only the requests that `other` may match too, in any version and by any name.
    pub fn narrowed_to(&self, other: &Self) -> Option<Self> {
        let scope = match (self.scope, other.scope) {
            (Scope::Any, scope) | (scope, Scope::Any) => scope,
            (ours, theirs) => (ours == theirs).then_some(ours)?,
        };
        let word = |ours: &str, theirs: &str| narrower(ours, theirs).map(str::to_owned);
        Some(Self {
            api_groups: common(&self.api_groups, &other.api_groups, word)?,
            api_versions: self.api_versions.clone(),
            resources: common(&self.resources, &other.resources, common_resource)?,
            operations: common(&self.operations, &other.operations, word)?,
            scope,
            resource_names: self.resource_names.clone(),
        })
    }

    /// As a webhook configuration takes it: with no names, and no entry that another covers.
    pub fn for_a_webhook(&self) -> Self {
        let covers_resource = |wide: &str, narrow: &str| {
            let (wide, narrow) = (split(wide), split(narrow));
            covers(wide.0, narrow.0) && covers(wide.1, narrow.1)
        };
        Self {
            api_groups: widest(&self.api_groups, covers),
            api_versions: widest(&self.api_versions, covers),
            resources: widest(&self.resources, covers_resource),
            operations: widest(&self.operations, covers),
            scope: self.scope,
            resource_names: Vec::new(),
        }
    }

    /// As a match condition, which converts between no versions.
    pub fn expression(&self) -> String {
        const IS_NAMESPACED: &str = "(request.?namespace.orValue('') != '' && !(request.resource.group == '' && request.resource.resource == 'namespaces'))";
        // JSON's lists of strings are CEL's too, so users' text stays text.
        let among = |field: &str, words: &[&str]| match words.contains(&ANY) {
            true => "true".to_owned(),
            false => format!("request.{field} in {}", serde_json::json!(words)),
        };
        let listed = |field, words: &[String]| {
            among(field, &Vec::from_iter(words.iter().map(String::as_str)))
        };
        let resources =
            self.resources
                .iter()
                .map(|entry| split(entry))
                .map(|(name, subresource)| {
                    format!(
                        "{} && {}",
                        among("resource.resource", &[name]),
                        among("?subResource.orValue('')", &[subresource])
                    )
                });
        let tests = [
            listed("resource.group", &self.api_groups),
            listed("resource.version", &self.api_versions),
            listed("operation", &self.operations),
            format!("({})", Vec::from_iter(resources).join(" || ")),
            match self.scope {
                Scope::Any => "true".to_owned(),
                Scope::Cluster => format!("!{IS_NAMESPACED}"),
                Scope::Namespaced => IS_NAMESPACED.to_owned(),
            },
        ];
        let names = (!self.resource_names.is_empty()).then(|| {
            format!(
                "request.?name.orValue('') in {}",
                serde_json::json!(self.resource_names)
            )
        });
        let tests = tests.into_iter().chain(names).filter(|it| it != "true");
        Vec::from_iter(tests).join(" && ")
    }
}

/// The resource and the subresource of an entry such as `pods/exec`.
pub fn split(entry: &str) -> (&str, &str) {
    entry.split_once('/').unwrap_or((entry, ""))
}

/// Whether one of `patterns` [covers] `word`.
pub fn lists(patterns: &[String], word: &str) -> bool {
    patterns.iter().any(|pattern| covers(pattern, word))
}

/// Whether an entry of a rule, which may be `*`, is for `word`.
pub fn covers(pattern: &str, word: &str) -> bool {
    pattern == ANY || pattern == word
}

fn narrower<'a>(one: &'a str, other: &'a str) -> Option<&'a str> {
    if covers(one, other) {
        return Some(other);
    }
    covers(other, one).then_some(one)
}

fn common_resource(one: &str, other: &str) -> Option<String> {
    let (one, other) = (split(one), split(other));
    let name = narrower(one.0, other.0)?;
    Some(match narrower(one.1, other.1)? {
        "" => name.to_owned(),
        subresource => format!("{name}/{subresource}"),
    })
}

fn common(
    ours: &[String],
    theirs: &[String],
    of_both: impl Fn(&str, &str) -> Option<String>,
) -> Option<Vec<String>> {
    let pairs = (ours.iter()).flat_map(|one| theirs.iter().map(move |other| (one, other)));
    let found: Vec<_> = pairs
        .filter_map(|(one, other)| of_both(one, other))
        .collect();
    (!found.is_empty()).then_some(found)
}

fn widest(entries: &[String], covers: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let is_covered = |entry: &String| entries.iter().any(|by| by != entry && covers(by, entry));
    let mut kept: Vec<_> = entries
        .iter()
        .filter(|it| !is_covered(it))
        .cloned()
        .collect();
    kept.sort();
    kept.dedup();
    kept
}
