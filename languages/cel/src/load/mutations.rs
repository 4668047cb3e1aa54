//! What only a mutating policy has.

use admission_policy::{Document, Match, Phase};

use super::Loader;
use super::expressions::Names;
use super::formats::{self, PatchType};
use crate::program::{Format, Mutation};

/// A deletion has no object to change.
const OPERATIONS: [&str; 3] = ["CREATE", "UPDATE", "CONNECT"];

impl Loader {
    pub(crate) fn mutations(
        &mut self,
        document: &Document,
        spec: &formats::Policy,
        names: Names<'_>,
    ) -> Vec<Mutation> {
        if self.phase == Phase::Mutate && spec.mutations.is_empty() {
            self.refuse(document, "spec.mutations", "a mutation is required");
        }
        let of_others = [
            (
                "spec.evaluation.mutateExisting.enabled",
                spec.evaluation.mutate_existing.enabled == Some(true),
            ),
            (
                "spec.targetMatchConstraints",
                spec.target_match_constraints.is_some(),
            ),
            (
                "spec.targetMatchConditions",
                spec.target_match_conditions.is_some(),
            ),
        ];
        if let Some((path, _)) = of_others.iter().find(|(_, is_set)| *is_set) {
            let problem = "it is not supported, since only the object of a write is mutated: leave this policy to Kyverno";
            self.refuse(document, path, problem);
        }
        let written = spec.mutations.iter().enumerate();
        written
            .filter_map(|(index, it)| {
                self.mutation(document, &format!("spec.mutations[{index}]"), it, names)
            })
            .collect()
    }

    fn mutation(
        &mut self,
        document: &Document,
        path: &str,
        written: &formats::Mutation,
        names: Names<'_>,
    ) -> Option<Mutation> {
        let is_patch = written.patch_type == PatchType::JsonPatch;
        let (key, bodies) = match is_patch {
            true => (
                "jsonPatch",
                (&written.json_patch, &written.apply_configuration),
            ),
            false => (
                "applyConfiguration",
                (&written.apply_configuration, &written.json_patch),
            ),
        };
        let (Some(body), None) = bodies else {
            self.refuse(
                document,
                path,
                format!("its patchType takes {key}, and only that"),
            );
            return None;
        };
        let path = format!("{path}.{key}.expression");
        Some(Mutation {
            origin: document.origin(&path),
            expression: self.compile(document, &path, &body.expression, names)?,
            is_patch,
        })
    }

    /// So that no function is called for one, and no outage blocks one.
    pub(crate) fn spare_deletions(
        &mut self,
        document: &Document,
        format: Format,
        constraints: &mut Match,
    ) {
        for (index, rule) in constraints.resource_rules.iter_mut().enumerate() {
            let written = std::mem::take(&mut rule.operations);
            let names = |operation: &str| written.iter().any(|it| it == operation);
            rule.operations.extend(
                OPERATIONS
                    .into_iter()
                    .filter(|it| names(it) || names("*"))
                    .map(str::to_owned),
            );
            if names("DELETE") && (format == Format::Kubernetes || rule.operations.is_empty()) {
                let path = format!("spec.matchConstraints.resourceRules[{index}].operations");
                self.refuse(document, &path, "a DELETE cannot be mutated: remove it");
            }
        }
    }
}
