//! The formats of Kyverno's test files. Their keys are read in any letter case, as Go reads them,
//! and an unknown one is an error.
//!
//! A field that starts with `_` is allowed and has no effect: it is a label, or it is for a kind of
//! policy or a function that is refused when the policies are loaded.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use admission::RuleName;
use admission_policy::{Document, Labels, Phase};
use anyhow::{Result, anyhow};
use serde::de::{self, DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::global_context::Mock;

/// The keys under these are the user's own, and keep their case.
const VERBATIM: [&str; 11] = [
    "extra",
    "foreachvalues",
    "globalcontextentries.data",
    "globalcontextentries.resources",
    "globalvalues",
    "labels",
    "namespaces",
    "policies.resources.values",
    "policies.rules.values",
    "spec.resources",
    "metadata",
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Test {
    pub policies: Vec<PathBuf>,
    pub resources: Vec<PathBuf>,
    pub targetresources: Vec<PathBuf>,
    pub exceptions: Vec<PathBuf>,
    pub paramresources: Vec<PathBuf>,
    pub clusterresources: Vec<PathBuf>,
    pub globalcontextentries: Vec<Mock>,
    pub context: Option<PathBuf>,
    pub variables: Option<PathBuf>,
    pub values: Option<Values>,
    pub userinfo: Option<PathBuf>,
    pub results: Vec<Expectation>,
    #[serde(rename = "name")]
    _name: IgnoredAny,
    #[serde(rename = "apicallresponses")]
    _http_responses: IgnoredAny,
    #[serde(rename = "checks", alias = "jsonpayload")]
    #[serde(
        alias = "jsonpayloads",
        alias = "httppayloads",
        alias = "envoypayloads"
    )]
    _unsupported: Unsupported,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    policy: String,
    #[serde(default)]
    pub rule: String,
    #[serde(default)]
    kind: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    resources: Vec<String>,
    resource: Option<String>,
    #[serde(default)]
    resourcespecs: Vec<Selection>,
    pub operation: Option<Operation>,
    #[serde(alias = "status")]
    pub result: Verdict,
    #[serde(alias = "patchedresource")]
    pub patchedresources: Option<PathBuf>,
    pub generatedresource: Option<PathBuf>,
    pub clonesourceresource: Option<PathBuf>,
    #[serde(default)]
    ismutatingpolicy: bool,
    #[serde(default)]
    ismutatingadmissionpolicy: bool,
    #[serde(default)]
    isvalidatingpolicy: bool,
    #[serde(default)]
    isvalidatingadmissionpolicy: bool,
    #[serde(default)]
    isdeletingpolicy: bool,
    #[serde(default)]
    isgeneratingpolicy: bool,
    #[serde(default, rename = "isimagevalidatingpolicy")]
    _is_for_images: IgnoredAny,
    /// A missing object always fails.
    #[serde(default, rename = "failonmissingresources")]
    _fails_on_missing: IgnoredAny,
}

/// Some of a test's objects. What is empty selects any.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub namespace: String,
    /// `name` or `namespace/name`.
    pub name: String,
    pub subresource: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Skip,
    Pass,
    #[serde(alias = "warn")]
    Fail,
    Error,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Values {
    pub globalvalues: Map<String, Value>,
    pub namespaces: Vec<Value>,
    pub namespaceselector: Vec<LabelledNamespace>,
    pub policies: Vec<PolicyValues>,
    pub subresources: Vec<Subresource>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LabelledNamespace {
    pub name: String,
    #[serde(default)]
    pub labels: Labels,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyValues {
    pub name: String,
    #[serde(default)]
    pub resources: Vec<ResourceValues>,
    #[serde(default)]
    pub rules: Vec<RuleValues>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleValues {
    pub name: String,
    pub values: Map<String, Value>,
    pub foreachvalues: BTreeMap<String, Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResourceValues {
    pub name: String,
    #[serde(default)]
    pub values: Map<String, Value>,
}

/// Says that the objects of a kind, such as Eviction, are sent to a subresource.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subresource {
    pub subresource: ApiResource,
    pub parentresource: ApiResource,
}

/// An entry of the API server's discovery, of which the rest is not needed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiResource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub name: String,
}

/// A Context, or a ClusterResource.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterFile {
    pub spec: ClusterContents,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterContents {
    pub resources: Vec<Value>,
    pub crds: Vec<PathBuf>,
    #[serde(rename = "images")]
    _images: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserFile {
    pub userinfo: UserInfo,
    pub roles: Vec<String>,
    pub clusterroles: Vec<String>,
    #[serde(rename = "synchronize")]
    _synchronize: IgnoredAny,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserInfo {
    #[serde(skip_serializing_if = "String::is_empty")]
    username: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    groups: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    extra: Map<String, Value>,
}

/// A key of Kyverno's that asks for something to be checked, which must not pass unchecked.
#[derive(Default)]
struct Unsupported;

impl<'de> Deserialize<'de> for Unsupported {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom(
            "it is not supported: leave this test to `kyverno test`",
        ))
    }
}

impl Expectation {
    pub fn policy(&self) -> &str {
        last_segment(&self.policy)
    }

    /// Whether it is about this rule, under the name that it has or that autogen gives it.
    pub fn is_of(&self, name: &RuleName, phase: Phase) -> bool {
        let namespace = self.policy.rsplit_once('/').map(|it| it.0);
        if name.name() != self.policy()
            || namespace.is_some_and(|it| !["", it].contains(&name.namespace()))
        {
            return false;
        }
        if name.has_rule() && !self.rule.is_empty() {
            return without_autogen(&self.rule) == without_autogen(&name.rule());
        }
        // A mutating and a validating policy may have one name.
        let is_for_a_mutation = self.ismutatingpolicy
            || self.ismutatingadmissionpolicy
            || self.patchedresources.is_some();
        let is_for_a_validation = self.isvalidatingpolicy || self.isvalidatingadmissionpolicy;
        let is_for_the_background =
            self.isdeletingpolicy || self.isgeneratingpolicy || self.generatedresource.is_some();
        match phase {
            Phase::Mutate => is_for_a_mutation || !(is_for_a_validation || is_for_the_background),
            Phase::Validate => !(is_for_a_mutation || is_for_the_background),
            Phase::Background => !is_for_a_validation,
        }
    }

    /// With no names, it is for every object of its kind.
    pub fn selections(&self) -> Vec<Selection> {
        let named = |name: &str| Selection {
            kind: last_segment(&self.kind).to_owned(),
            namespace: self.namespace.clone(),
            name: name.to_owned(),
            ..Selection::default()
        };
        let names = self.resources.iter().chain(&self.resource);
        let mut all = Vec::from_iter(names.map(|it| named(it)));
        all.extend(self.resourcespecs.iter().cloned());
        if all.is_empty() { vec![named("")] } else { all }
    }
}

fn without_autogen(rule: &str) -> &str {
    let mut prefixes = ["autogen-cronjob-", "autogen-"].into_iter();
    prefixes
        .find_map(|it| rule.strip_prefix(it))
        .unwrap_or(rule)
}

fn last_segment(text: &str) -> &str {
    text.rsplit_once('/').map_or(text, |(_, last)| last)
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Reads one of Kyverno's test files. An error has the line, and the key as it is written.
pub fn parse<T: DeserializeOwned>(document: &Document) -> Result<T> {
    let mut value = folded("", document.value());
    if let Value::Object(fields) = &mut value {
        fields.retain(|key, _| !["apiversion", "kind", "metadata"].contains(&key.as_str()));
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = as_written(document.value(), error.path());
        anyhow!("{}: {path}: {}", document.origin(&path), error.inner())
    })
}

/// With its keys in lower case. `path` has the keys above it, and no indexes.
fn folded(path: &str, value: &Value) -> Value {
    let fold = |(key, value): (&String, &Value)| {
        let key = key.to_lowercase();
        let value = folded(&format!("{path}.{key}"), value);
        (key, value)
    };
    match value {
        _ if VERBATIM.iter().any(|it| path.ends_with(&format!(".{it}"))) => value.clone(),
        Value::Array(items) => items.iter().map(|it| folded(path, it)).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(fold)
            .collect(),
        scalar => scalar.clone(),
    }
}

/// Spells a path through [`folded`] with the keys that `value` itself has.
fn as_written(mut value: &Value, path: &serde_path_to_error::Path) -> String {
    let mut written = String::new();
    for segment in path {
        if let Segment::Seq { index } = *segment {
            written += &format!("[{index}]");
            value = &value[index];
        } else {
            let folded = segment.to_string();
            let mut keys = value.as_object().into_iter().flat_map(Map::keys);
            let key = keys
                .find(|it| it.to_lowercase() == folded)
                .unwrap_or(&folded);
            written += &format!(".{key}");
            value = &value[key];
        }
    }
    written.trim_start_matches('.').to_owned()
}
