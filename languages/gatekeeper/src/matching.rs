//! Which objects a constraint or a mutator is for:
//! <https://open-policy-agent.github.io/gatekeeper/website/docs/howto#the-match-field>.

use admission_policy::{Input, Labels, Lookup, Scope, Selector, Target, Trigger, labels_in};
use admission_value::{Error, ErrorKind, Result, Value};
use serde::{Deserialize, Serialize};

use crate::review::{Review, Source, metadata};

/// The operations that Gatekeeper's chart sends, and the only ones on which a mutator runs.
pub const WRITES: [&str; 2] = ["CREATE", "UPDATE"];

/// A `spec.match`. The default matches everything.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Criteria {
    pub kinds: Vec<Kinds>,
    pub scope: Scope,
    pub namespaces: Vec<Glob>,
    pub excluded_namespaces: Vec<Glob>,
    pub name: Glob,
    pub source: Source,
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub label_selector: Selector,
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub namespace_selector: Selector,
}

/// An empty list means all, as `*` does.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kinds {
    pub api_groups: Vec<String>,
    pub kinds: Vec<String>,
}

/// An item of `applyTo`, which has no wildcards.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ApplyTo {
    pub groups: Vec<String>,
    pub versions: Vec<String>,
    pub kinds: Vec<String>,
    /// With none, it is for every operation.
    pub operations: Vec<String>,
}

/// A name that may begin or end with `*`.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Glob(pub String);

/// The namespaces that the Config leaves out.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exclusions {
    pub on_writes: Vec<Glob>,
    pub in_audits: Vec<Glob>,
}

impl Criteria {
    /// Labels and names are those of the object or of the old one, so that no update escapes.
    pub fn matches<'a>(&self, review: &Review<'a>, input: &Input<'_, 'a>) -> Result<bool> {
        let [group, _, kind] = review.kind();
        let is_in_scope = match self.scope {
            Scope::Any => true,
            Scope::Cluster => review.namespace().is_empty(),
            Scope::Namespaced => !review.namespace().is_empty(),
        };
        let is_in_a_chosen_namespace = namespace_of(review).is_none_or(|namespace| {
            (self.namespaces.is_empty() || any_matches(&self.namespaces, namespace))
                && !any_matches(&self.excluded_namespaces, namespace)
        });
        let mut objects = [&review.object, &review.old_object].into_iter();
        Ok(self.has_kind(group, kind)
            && self.has_source(review.source)
            && is_in_scope
            && is_in_a_chosen_namespace
            && objects.any(|it| matches!(it, Value::Map(_)) && self.selects(it))
            && self.selects_namespace(review, input)?)
    }

    pub fn has_kind(&self, group: &str, kind: &str) -> bool {
        let has =
            |list: &[String], wanted| list.is_empty() || admission_policy::lists(list, wanted);
        let mut kinds = self.kinds.iter();
        self.kinds.is_empty() || kinds.any(|it| has(&it.api_groups, group) && has(&it.kinds, kind))
    }

    pub fn has_source(&self, source: Source) -> bool {
        [Source::All, source].contains(&self.source)
    }

    fn selects(&self, object: &Value<'_>) -> bool {
        let Glob(name) = &self.name;
        let has_the_name = name.is_empty()
            || self.name.matches(metadata(object, "name"))
            || name.ends_with('*') && self.name.matches(metadata(object, "generateName"));
        let selector = &self.label_selector;
        has_the_name && (selector.is_empty() || selector.selects(&labels_of(object)))
    }

    fn selects_namespace<'a>(&self, review: &Review<'a>, input: &Input<'_, 'a>) -> Result<bool> {
        let selector = &self.namespace_selector;
        Ok(match (review.namespace(), input.context.namespace_labels) {
            _ if selector.is_empty() => true,
            _ if review.is_of_a_namespace() => selector.selects(&labels_of(&review.object)),
            ("", _) => true,
            (_, Some(labels)) => selector.selects(labels),
            (name, None) => match input.finder.one(&namespace_lookup(name))? {
                Value::Null => {
                    let message = "it selects by the labels of the Namespace, which are not known";
                    return Err(Error::new(ErrorKind::Unknown, message));
                }
                namespace => selector.selects(&labels_of(&namespace)),
            },
        })
    }
}

pub fn namespace_lookup(name: &str) -> Lookup {
    Lookup::new("v1", "namespaces", "", Target::Name(name.to_owned()))
}

/// What lists of namespaces are compared with. A Namespace counts as being in itself.
fn namespace_of<'r>(review: &'r Review<'_>) -> Option<&'r str> {
    match review.is_of_a_namespace() {
        true => Some(metadata(&review.object, "name")),
        false => Some(review.namespace()).filter(|it| !it.is_empty()),
    }
}

fn labels_of(object: &Value<'_>) -> Labels {
    let labels = object.member("metadata").and_then(|it| it.member("labels"));
    labels.and_then(labels_in).unwrap_or_default()
}

impl ApplyTo {
    pub fn has(&self, [group, version, kind]: [&str; 3]) -> bool {
        let has = |list: &[String], wanted| list.iter().any(|it| it == wanted);
        has(&self.groups, group) && has(&self.versions, version) && has(&self.kinds, kind)
    }

    /// A generated object has no operation, so only a mutator for all of them applies to it.
    pub fn matches(&self, review: &Review<'_>) -> bool {
        let is_for = |operation: &str| {
            self.operations.is_empty() || admission_policy::lists(&self.operations, operation)
        };
        self.has(review.kind())
            && match review.source {
                Source::Generated => WRITES.into_iter().all(is_for),
                _ => is_for(review.operation()),
            }
    }
}

impl Glob {
    /// Whether it begins with `*`, the text without the stars, and whether it ends with `*`.
    pub fn parts(&self) -> (bool, &str, bool) {
        let Self(glob) = self;
        (
            glob.starts_with('*'),
            glob.trim_matches('*'),
            glob.ends_with('*'),
        )
    }

    pub fn matches(&self, name: &str) -> bool {
        match self.parts() {
            (true, text, true) => name.contains(text),
            (true, text, false) => name.ends_with(text),
            (false, text, true) => name.starts_with(text),
            (false, text, false) => name == text,
        }
    }
}

pub fn any_matches(globs: &[Glob], name: &str) -> bool {
    globs.iter().any(|glob| glob.matches(name))
}

impl Exclusions {
    pub fn leave_out(&self, review: &Review<'_>, trigger: Trigger) -> bool {
        let globs = match trigger {
            Trigger::Audit => &self.in_audits,
            _ => &self.on_writes,
        };
        namespace_of(review).is_some_and(|namespace| any_matches(globs, namespace))
    }
}
