//! The entries of `kinds`, and the resources that a webhook must be registered for to see them.

use admission::KindParts;
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_policy::{Document, NEVER_SENT_GROUP};
use wildmatch::WildMatch;

use crate::matching::KindSelector;

/// Kubernetes' own kinds, and those of the CRDs among the policy files.
pub(super) struct KnownKinds<'a>(Vec<(Kind, Option<&'a Document>)>);

impl<'a> KnownKinds<'a> {
    pub fn new(documents: &'a [Document]) -> Self {
        let mut known = Vec::from_iter(Kinds::built_in([]).iter().map(|it| (it.clone(), None)));
        for document in documents {
            let definitions = Definition::all_in(document.value());
            known.extend(definitions.into_iter().map(|it| (it.kind, Some(document))));
        }
        Self(known)
    }

    /// The kinds that `selector` is known to name, each with its CRD.
    pub fn named_by(&self, selector: &KindSelector) -> Vec<&(Kind, Option<&'a Document>)> {
        let is_named = |(kind, _): &&(Kind, _)| {
            kind.name == selector.kind && selector.group.as_ref().is_none_or(|it| *it == kind.group)
        };
        self.0.iter().filter(is_named).collect()
    }

    /// The kind of an object, with its CRD. With no `api_version`, any of that name will do.
    pub fn find(&self, api_version: &str, name: &str) -> Option<&(Kind, Option<&'a Document>)> {
        let is_it = |(kind, _): &&(Kind, _)| {
            kind.name == name && (api_version.is_empty() || kind.api_version() == api_version)
        };
        self.0.iter().find(is_it)
    }

    /// What to tell the author of a kind that is probably a mistake.
    pub fn advice_on(&self, selector: &KindSelector) -> Option<String> {
        if !self.named_by(selector).is_empty() || selector.has_wildcard_kind() {
            return None;
        }
        match (self.meant_by(selector), selector.group.as_deref()) {
            (Some(meant), _) => Some(format!("did you mean {meant}?")),
            (None, Some("core")) => Some(format!("write v1/{}", selector.kind)),
            (None, group) => Kinds::built_in([])
                .knows_all_of(&format!("{}/v1", group?))
                .then(|| "check its spelling".to_owned()),
        }
    }

    /// `Pod` for `pods`, and `Pod/exec` for `PodExecOptions`, which Kyverno took until 1.10.
    fn meant_by(&self, selector: &KindSelector) -> Option<String> {
        let written = selector.kind.to_lowercase();
        if let Some(subresource) =
            (written.strip_prefix("pod")).and_then(|it| it.strip_suffix("options"))
        {
            return Some(format!("Pod/{subresource}"));
        }
        let is_meant = |kind: &&Kind| {
            (kind.resource == written || kind.name.eq_ignore_ascii_case(&written))
                && selector.group.as_ref().is_none_or(|it| *it == kind.group)
        };
        let mut kinds = self.0.iter().map(|(kind, _)| kind);
        kinds.find(is_meant).map(|it| it.name.clone())
    }

    /// Whether it names only what the API server sends to no webhook.
    pub fn is_never_sent(&self, selector: &KindSelector) -> bool {
        let known = self.named_by(selector);
        selector.group.as_deref() == Some(NEVER_SENT_GROUP)
            || !known.is_empty() && known.iter().all(|(it, _)| it.group == NEVER_SENT_GROUP)
    }

    /// The resources of a match rule that misses none of its requests. An unknown plural is `*`.
    pub fn resources(&self, selector: &KindSelector) -> Vec<String> {
        let mut plurals = Vec::from_iter(
            self.named_by(selector)
                .iter()
                .map(|(it, _)| it.resource.as_str()),
        );
        if plurals.is_empty() {
            plurals.push("*");
        }
        plurals.dedup();
        let covers_pods = WildMatch::new(&selector.kind).matches("Pod")
            && ["", "*"].contains(&literal_or_any(selector.group.as_deref()));
        let with_subresources = |plural: &str| match (plural, selector.subresource.as_str()) {
            (_, "") if covers_pods => {
                vec![plural.to_owned(), "pods/ephemeralcontainers".to_owned()]
            }
            (_, "") => vec![plural.to_owned()],
            (_, subresource) => vec![format!("{plural}/{}", literal_or_any(Some(subresource)))],
        };
        plurals.into_iter().flat_map(with_subresources).collect()
    }

    /// Reads an entry of `kinds`.
    pub fn parse(&self, written: &str) -> Option<KindSelector> {
        let KindParts {
            group,
            version,
            kind,
            subresource,
        } = KindParts::parse(written)?;
        // Any other kind with no group is matched in every group, as Knative's Service is.
        let group = if (group, kind) == ("*", "Pod") {
            ""
        } else {
            group
        };
        let unless_any = |it: &str| (it != "*").then(|| it.to_owned());
        let mut selector = KindSelector {
            kind: kind.to_owned(),
            group: unless_any(group),
            version: unless_any(version),
            subresource: subresource.to_owned(),
            plurals: Vec::new(),
        };
        if !subresource.is_empty() {
            selector.plurals = self.plurals(&selector);
        }
        Some(selector)
    }

    fn plurals(&self, selector: &KindSelector) -> Vec<String> {
        let mut plurals = Vec::from_iter(
            self.named_by(selector)
                .iter()
                .map(|(it, _)| it.resource.clone()),
        );
        if plurals.is_empty() {
            plurals.extend(["", "s", "es"].map(|ending| selector.kind.to_lowercase() + ending));
            plurals.push(Kind::guess("", &selector.kind).resource);
        }
        plurals.sort();
        plurals.dedup();
        plurals
    }
}

/// A part of a kind, as a match rule takes it. That has no wildcard but a whole `*`.
pub(super) fn literal_or_any(part: Option<&str>) -> &str {
    part.filter(|it| !it.contains(['*', '?'])).unwrap_or("*")
}
