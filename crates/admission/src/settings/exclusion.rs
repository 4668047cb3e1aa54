//! The `excludeResources` setting, which is Kyverno's `resourceFilters`.
//!
//! An entry is about the object of the request alone. It never covers what that object owns, so
//! excluding ReplicaSets leaves their Pods to the policies.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::globs::{Globs, matching, not_blank};
use crate::cel::joined;
use crate::{KindParts, Request, quote};

const ANY: &str = "*";

/// The objects that match `kinds`, `namespaces` and `names`, as far as those are given. All take
/// the wildcards `*` and `?`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExcludedResource {
    /// Each as `KIND` or `GROUP/VERSION/KIND`, which may be followed by `/SUBRESOURCE`.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    kinds: Option<Vec<KindPattern>>,
    /// The object's namespace, or the name of a Namespace.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    namespaces: Option<Globs>,
    /// The object's own name.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    names: Option<Globs>,
}

/// A version may be written, but does not count: a stored object is served in all of them.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
struct KindPattern {
    text: String,
    group: String,
    kind: String,
    subresource: String,
}

/// An entry as the settings may have it. This is for their JSON Schema.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
pub(super) enum Written {
    Keys(ExcludedResource),
    /// One of Kyverno's filters, as `[KIND,NAMESPACE,NAME]`.
    Filter(String),
}

/// The keys of one of Kyverno's filters, which is written `[KIND,NAMESPACE,NAME]`.
pub(super) fn keys_of(filter: &str) -> Result<Value, String> {
    let parts = filter.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    match *Vec::from_iter(parts.unwrap_or_default().split(',')) {
        [kind, namespace, name] => {
            Ok(json!({"kinds": [kind], "namespaces": [namespace], "names": [name]}))
        }
        _ => Err(format!("{} is not [KIND,NAMESPACE,NAME]", quote(filter))),
    }
}

impl ExcludedResource {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if self.kinds.as_ref().is_some_and(Vec::is_empty) {
            return Err("kinds: the list is empty; fill it or leave the key out");
        }
        if self.kinds.is_none() && self.namespaces.is_none() && self.names.is_none() {
            return Err("give kinds, namespaces or names");
        }
        Ok(())
    }

    pub(crate) fn matches(&self, request: &Request<'_>) -> bool {
        let allows = |globs: &Option<Globs>, text: &str| {
            narrowing(globs).is_none_or(|globs| globs.matches(text))
        };
        allows(&self.namespaces, &request.namespace())
            && allows(&self.names, &request.name())
            && (self.kinds.as_ref()).is_none_or(|kinds| kinds.iter().any(|it| it.matches(request)))
    }

    /// The CEL that is true where [`Self::matches`] is.
    fn expression(&self) -> String {
        let test = |field, globs| matching(field, &Vec::from_iter(narrowing(globs)?.patterns()));
        let kinds = self.kinds.as_ref().map(|kinds| {
            joined(
                &Vec::from_iter(kinds.iter().map(KindPattern::expression)),
                "||",
            )
        });
        let tests = [
            kinds,
            test("request.?namespace.orValue('')", &self.namespaces),
            test("request.?name.orValue('')", &self.names),
        ];
        joined(&Vec::from_iter(tests.into_iter().flatten()), "&&")
    }
}

/// The CEL for the requests that any of `entries` matches, if there are any entries.
pub(crate) fn any_of(entries: &[ExcludedResource]) -> Option<String> {
    let each = Vec::from_iter(entries.iter().map(ExcludedResource::expression));
    (!each.is_empty()).then(|| joined(&each, "||"))
}

/// As in Kyverno, `*` also matches an object that has no namespace, or no name yet.
fn narrowing(globs: &Option<Globs>) -> Option<&Globs> {
    globs.as_ref().filter(|it| !it.has_lone_star())
}

impl KindPattern {
    fn matches(&self, request: &Request<'_>) -> bool {
        let matches = |glob: &str, text: &str| match glob {
            ANY => true,
            _ if glob.contains(['*', '?']) => {
                !text.is_empty() && WildMatch::new(glob).matches(text)
            }
            _ => glob == text,
        };
        let resource = |key| {
            let member = request.member("resource").and_then(|it| it.member(key));
            member.and_then(|it| it.string()).unwrap_or_default()
        };
        let subresource = request.subresource();
        matches(&self.subresource, &subresource)
            && matches(&self.group, &resource("group"))
            && match subresource.is_empty() {
                true => matches(&self.kind, &request.kind()),
                false => (self.plurals().iter()).any(|it| matches(it, &resource("resource"))),
            }
    }

    fn expression(&self) -> String {
        let test = |field, globs: &[String]| matching(field, globs).filter(|_| globs != [ANY]);
        let one = |field, glob: &String| test(field, std::slice::from_ref(glob));
        let subresource = "request.?subResource.orValue('')";
        let kind = one("request.kind.kind", &self.kind).map(|of_the_object| {
            let of_the_parent = test("request.resource.resource", &self.plurals());
            match of_the_parent.filter(|_| !self.subresource.is_empty()) {
                Some(parent) => format!("{subresource} == '' ? ({of_the_object}) : ({parent})"),
                None => of_the_object,
            }
        });
        let tests = [
            kind,
            one("request.resource.group", &self.group),
            one(subresource, &self.subresource),
        ];
        joined(&Vec::from_iter(tests.into_iter().flatten()), "&&")
    }

    /// A request for a subresource has a kind of its own, such as `Scale`, and names its parent
    /// only as a resource.
    fn plurals(&self) -> Vec<String> {
        let kind = self.kind.to_lowercase();
        let with_ies = kind.strip_suffix('y').map(|stem| format!("{stem}ies"));
        let plurals = [format!("{kind}s"), format!("{kind}es"), kind];
        plurals.into_iter().chain(with_ies).collect()
    }
}

impl FromStr for KindPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some(KindParts {
            group,
            kind,
            subresource,
            ..
        }) = KindParts::parse(text)
        else {
            return Err(format!(
                "{} names no kind: write one as Pod, Pod/binding or apps/v1/ReplicaSet",
                quote(text)
            ));
        };
        let [text, group, kind, subresource] = [text, group, kind, subresource].map(str::to_owned);
        Ok(Self {
            text,
            group,
            kind,
            subresource,
        })
    }
}

impl TryFrom<String> for KindPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<KindPattern> for String {
    fn from(pattern: KindPattern) -> Self {
        pattern.text
    }
}
