//! What only a mutating policy has.

use admission_policy::{Match, Phase};

use super::Loader;
use super::expressions::Names;
use super::formats::{self, PatchType};
use crate::program::{Format, Mutation};

/// A deletion has no object to change.
const OPERATIONS: [&str; 3] = ["CREATE", "UPDATE", "CONNECT"];

impl Loader<'_> {
    pub fn mutations(&mut self, spec: &formats::Policy, names: Names<'_>) -> Vec<Mutation> {
        if self.phase != Phase::Validate && spec.mutations.is_empty() {
            self.refuse("spec.mutations", "a mutation is required");
        }
        let written = spec.mutations.iter().enumerate();
        let compiled = written.filter_map(|(index, it)| self.mutation(index, it, names));
        compiled.collect()
    }

    fn mutation(
        &mut self,
        index: usize,
        written: &formats::Mutation,
        names: Names<'_>,
    ) -> Option<Mutation> {
        let path = format!("spec.mutations[{index}]");
        let is_patch = written.patch_type == PatchType::JsonPatch;
        let (patch, configuration) = (&written.json_patch, &written.apply_configuration);
        let (key, bodies) = match is_patch {
            true => ("jsonPatch", (patch, configuration)),
            false => ("applyConfiguration", (configuration, patch)),
        };
        let (Some(body), None) = bodies else {
            self.refuse(&path, format!("its patchType takes {key}, and only that"));
            return None;
        };
        let path = format!("{path}.{key}.expression");
        Some(Mutation {
            origin: self.document.origin(&path),
            expression: self.compile(&path, &body.expression, names)?,
            is_patch,
        })
    }

    /// So that no function is called for one, and no outage blocks one.
    pub fn spare_deletions(&mut self, format: Format, constraints: &mut Match) {
        for (index, rule) in constraints.resource_rules.iter_mut().enumerate() {
            let written = std::mem::take(&mut rule.operations);
            let names = |operation: &str| written.iter().any(|it| it == operation);
            let kept = OPERATIONS.into_iter().filter(|it| names(it) || names("*"));
            rule.operations = kept.map(str::to_owned).collect();
            if names("DELETE") && (format == Format::Kubernetes || rule.operations.is_empty()) {
                let path = format!("spec.matchConstraints.resourceRules[{index}].operations");
                self.refuse(&path, "a DELETE cannot be mutated: remove it");
            }
        }
    }
}
