//! The schemas that ApplyConfigurations are merged by. A custom kind's comes from its CRD.

use std::collections::BTreeSet;

use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_patch::{Schemas, schemas_of_crd};
use admission_policy::{Document, ResourceRule, Rule, covers, split};

use super::Output;
use crate::program::Program;

impl Output {
    /// Those of the CRDs among `documents` whose kinds the policies merge into.
    pub(super) fn schemas(&mut self, documents: Vec<&Document>) -> Schemas {
        let mut crds = documents;
        crds.retain(|crd| self.merging_rules.iter().any(|rule| is_for(rule, crd)));
        for pair in crds.windows(2) {
            if pair[0].name() == pair[1].name() && pair[0].value() != pair[1].value() {
                self.refuse_duplicate(pair[1], pair[0]);
            }
        }
        self.sources.extend(crds.iter().copied().cloned());
        let schemas = crds.iter().flat_map(|crd| schemas_of_crd(crd.value()));
        schemas.collect()
    }
}

/// The resources that a policy merges into with no schema, given the `sources` of its set.
pub fn without_schema(rule: &Rule, program: &Program, sources: &[Document]) -> BTreeSet<String> {
    let (built_in, mut unknown) = (Kinds::built_in([]), BTreeSet::new());
    for rule in merging_rules(rule, program) {
        for group in &rule.api_groups {
            for (resource, _) in rule.resources.iter().map(|it| split(it)) {
                let is_defined = |crd: &Document| defined_by(crd) == Some((group, resource));
                let is_covered =
                    |it: &Kind| covers(group, &it.group) && covers(resource, &it.resource);
                let is_built_in =
                    (group != "*" || resource != "*") && built_in.iter().any(is_covered);
                if !is_built_in && !sources.iter().any(is_defined) {
                    let name = format!("{resource}.{group}");
                    unknown.insert(name.trim_end_matches('.').to_owned());
                }
            }
        }
    }
    unknown
}

/// The rule's match rules, if it has an ApplyConfiguration.
pub fn merging_rules(rule: &Rule, program: &Program) -> Vec<ResourceRule> {
    match program.mutations.iter().any(|it| !it.is_patch) {
        true => rule.all_match_rules(),
        false => Vec::new(),
    }
}

fn is_for(rule: &ResourceRule, crd: &Document) -> bool {
    defined_by(crd).is_some_and(|(group, resource)| {
        let mut resources = rule.resources.iter().map(|it| split(it).0);
        rule.api_groups.iter().any(|it| covers(it, group))
            && resources.any(|it| covers(it, resource))
    })
}

pub fn defined_by(crd: &Document) -> Option<(&str, &str)> {
    (crd.kind() == "CustomResourceDefinition")
        .then(|| (crd.text("/spec/group"), crd.text("/spec/names/plural")))
}
