//! The user's policies, on their way from files or from a bundle.

mod documents;
mod files;
mod fixtures;
mod load;
mod unrendered;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use admission_manifest::apiserver::custom::Definition;
use admission_patch::schemas_of_crd;
use admission_policy::{Diagnostics, Document, Loaded, Phase, PolicySet, Purpose, Role, Rule};
use anyhow::{Context, Result};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

pub use self::documents::read;
use self::files::PolicyFiles;
pub use self::fixtures::LeftOut;
pub use self::load::{load, misspelt_among};
use self::load::{load_past_errors, role_of};

/// The default has none.
#[derive(Clone, Default)]
pub struct Policies {
    loaded: Arc<[Loaded; 3]>,
    /// It is empty for policies from a bundle.
    files: Arc<PolicyFiles>,
}

impl Policies {
    /// Loads the files and folders behind `--policies`, and logs their warnings. If that adds to
    /// `problems`, the policies are only good for finding more of them.
    pub(crate) fn read(paths: &[PathBuf], problems: &mut Vec<String>) -> Self {
        let (files, mut errors) = PolicyFiles::read(paths);
        let (loaded, refused) = load_past_errors(&files.documents, Purpose::Enforce);
        // A warning of the files' may explain the errors, such as those of a chart that was not
        // rendered. One of the policies' may only follow from them.
        let warnings = loaded.iter().flat_map(|it| &it.warnings);
        let warnings = warnings.filter(|_| refused.is_empty());
        for warning in BTreeSet::from_iter(warnings.chain(&files.warnings)) {
            log::warn!("{warning}");
        }
        errors.extend(refused);
        let is_empty = |it: &Loaded| it.set.policies.is_empty() && it.sources.is_empty();
        if !errors.is_empty() {
            let errors = Diagnostics(errors);
            problems.push(format!("the policies cannot be loaded:\n{errors}"));
        } else if !paths.is_empty() && loaded.iter().all(is_empty) {
            // A wrong folder must not look like one whose policies all pass.
            let named = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
            let named = named.join(", ");
            problems.push(format!("found no validating or mutating policy in {named}"));
        }
        Self {
            loaded: loaded.into(),
            files: files.into(),
        }
    }

    /// Compiles a bundle's [`Self::sources`] again.
    pub fn from_sources(sources: &RawValue) -> Result<Self> {
        let values: Vec<Value> =
            serde_json::from_str(sources.get()).context("its sources are no list")?;
        Self::from_values(values, "the bundle")
    }

    pub(crate) fn from_values(values: Vec<Value>, origin: &str) -> Result<Self> {
        let documents = Vec::from_iter(
            values
                .into_iter()
                .map(|it| Document::new(origin, it, |_| 0)),
        );
        Ok(Self {
            loaded: load(&documents, Purpose::Stored)?.into(),
            files: Arc::default(),
        })
    }

    /// The names of the CRDs that mutations merge by and the files lack. They may have wildcards.
    pub fn missing_crds(&self) -> BTreeSet<String> {
        let (rules, sources) = (
            self.set(Phase::Mutate).rules(),
            self.documents(Phase::Mutate),
        );
        let merging = rules.filter(|it| it.program.loaded().merges_beyond_metadata());
        merging
            .flat_map(|it| it.program.loaded().resources_without_schema(it, sources))
            .collect()
    }

    /// With the schemas of a cluster's CRDs. They go into a bundle, but are not among its sources.
    pub fn with_crds(&self, crds: &[Value]) -> Self {
        let mut policies = self.clone();
        let loaded = &mut Arc::make_mut(&mut policies.loaded)[Phase::Mutate as usize];
        for (kind, schema) in crds.iter().flat_map(schemas_of_crd) {
            loaded.set.schemas.entry(kind).or_insert(schema);
        }
        policies
    }

    /// The policies of one phase, with their own actions.
    pub fn set(&self, phase: Phase) -> &PolicySet {
        &self.loaded[phase as usize].set
    }

    /// The documents that the policies of one phase were made from.
    pub fn documents(&self, phase: Phase) -> &[Document] {
        &self.loaded[phase as usize].sources
    }

    /// The exceptions and the parameters, which change what the policies let through.
    pub fn exceptions_and_parameters(&self, phase: Phase) -> impl Iterator<Item = &Document> {
        self.documents(phase).iter().filter(|it| match role_of(it) {
            Some(role) => role == Role::Exception,
            None => it.kind() != "CustomResourceDefinition",
        })
    }

    /// The CRDs among the policy files, whether or not a policy needs them.
    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        (self.files.documents.iter()).flat_map(|it| Definition::all_in(it.value()))
    }

    /// The files that were not loaded, because they are only for tests.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.files.left_out
    }

    /// The documents that make one rule what it is, by kind and name.
    pub fn documents_of(&self, rule: &Rule) -> Value {
        let sources = self.documents(rule.phase);
        rule.program.loaded().documents(rule, sources).into()
    }

    /// These, but for `phase`, whose policies are `other`'s.
    pub fn with_phase_of(&self, other: &Self, phase: Phase) -> Self {
        let of = |it: Phase| if it == phase { other } else { self }.loaded[it as usize].clone();
        Self {
            loaded: Phase::ALL.map(of).into(),
            files: self.files.clone(),
        }
    }

    /// Whether there is a policy of this phase.
    pub fn has(&self, phase: Phase) -> bool {
        !self.set(phase).policies.is_empty()
    }

    /// Whether there is no policy at all.
    pub fn is_empty(&self) -> bool {
        !Phase::ALL.into_iter().any(|it| self.has(it))
    }

    pub(crate) fn sources(&self, phase: Phase) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(&Vec::from_iter(
            self.documents(phase).iter().map(Document::value),
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bundle_still_opens_with_what_is_now_refused() {
        let object = |kind: &str, spec: Value| {
            let version = "admissionregistration.k8s.io/v1";
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": "p"}, "spec": spec})
        };
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
        let policy = json!({
            "matchConstraints": {"resourceRules": [rule]},
            "paramKind": {"apiVersion": "v1", "kind": "Secret"},
            "matchConditions": [{"name": "c", "expression": "namespaceObject != null"}],
            "validations": [{"expression": "has(params.data)"}],
        });
        let binding = json!({
            "policyName": "p",
            "paramRef": {"name": "keys", "namespace": "default"},
            "validationActions": ["Deny"],
        });
        let sources = json!([
            object("ValidatingAdmissionPolicy", policy),
            object("ValidatingAdmissionPolicyBinding", binding),
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}},
        ]);
        let policies = Policies::from_sources(&to_raw_value(&sources).unwrap()).unwrap();
        let parameters = policies.exceptions_and_parameters(Phase::Validate);
        assert_eq!(Vec::from_iter(parameters.map(Document::kind)), ["Secret"]);
    }
}
