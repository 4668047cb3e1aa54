//! The formats of Kyverno's test files. Their keys are read in any letter case, as Go reads them.

use std::fmt;
use std::path::PathBuf;

use admission_policy::{Labels, Phase, Policy};
use admission_policy_load::Document;
use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The keys under these are the user's own, and keep their case.
const VERBATIM: [&str; 4] = ["globalvalues", "labels", "namespaces", "values"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Test {
    pub policies: Vec<PathBuf>,
    pub resources: Vec<PathBuf>,
    pub exceptions: Vec<PathBuf>,
    pub paramresources: Vec<PathBuf>,
    pub context: Option<PathBuf>,
    pub variables: Option<PathBuf>,
    pub userinfo: Option<PathBuf>,
    pub results: Vec<Expectation>,
}

#[derive(Deserialize)]
pub struct Expectation {
    policy: String,
    #[serde(default)]
    kind: String,
    #[serde(default)]
    resources: Vec<String>,
    resource: Option<String>,
    #[serde(alias = "status")]
    pub result: Verdict,
    patchedresources: Option<PathBuf>,
    patchedresource: Option<PathBuf>,
    #[serde(default, alias = "ismutatingadmissionpolicy")]
    ismutatingpolicy: bool,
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
#[serde(default)]
pub struct Values {
    pub globalvalues: Map<String, Value>,
    pub namespaces: Vec<Value>,
    pub namespaceselector: Vec<LabelledNamespace>,
    pub policies: Vec<PolicyValues>,
}

#[derive(Deserialize)]
pub struct LabelledNamespace {
    pub name: String,
    #[serde(default)]
    pub labels: Labels,
}

#[derive(Deserialize)]
pub struct PolicyValues {
    pub name: String,
    #[serde(default)]
    pub resources: Vec<ResourceValues>,
}

#[derive(Deserialize)]
pub struct ResourceValues {
    pub name: String,
    #[serde(default)]
    pub values: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UserFile {
    pub userinfo: UserInfo,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    pub username: String,
    pub groups: Vec<String>,
}

impl Expectation {
    pub fn policy(&self) -> &str {
        last_segment(&self.policy)
    }

    /// A mutating and a validating policy may have one name.
    pub fn is_of(&self, policy: &Policy) -> bool {
        let is_for_a_mutation = self.ismutatingpolicy || self.patched().is_some();
        policy.name == self.policy() && (policy.phase() == Phase::Mutate || !is_for_a_mutation)
    }

    pub fn patched(&self) -> Option<&PathBuf> {
        self.patchedresources
            .as_ref()
            .or(self.patchedresource.as_ref())
    }

    pub fn kind(&self) -> &str {
        last_segment(&self.kind)
    }

    /// Each is `name` or `namespace/name`. An empty one stands for every object of the kind.
    pub fn names(&self) -> Vec<String> {
        let names = Vec::from_iter(self.resources.iter().chain(&self.resource).cloned());
        if names.is_empty() {
            vec![String::new()]
        } else {
            names
        }
    }
}

fn last_segment(text: &str) -> &str {
    text.rsplit_once('/').map_or(text, |(_, last)| last)
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub fn loosely<T: DeserializeOwned>(document: &Document) -> Result<T> {
    serde_json::from_value(folded(document.value()))
        .with_context(|| format!("cannot use {}", document.origin("")))
}

fn folded(value: &Value) -> Value {
    let fold = |(key, value): (&String, &Value)| {
        let key = key.to_lowercase();
        let value = if VERBATIM.contains(&key.as_str()) {
            value.clone()
        } else {
            folded(value)
        };
        (key, value)
    };
    match value {
        Value::Array(items) => items.iter().map(folded).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(fold)
            .collect(),
        scalar => scalar.clone(),
    }
}
