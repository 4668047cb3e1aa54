//! The schemas that ApplyConfigurations are merged by. A custom kind's comes from its CRD.

use std::collections::BTreeSet;

use admission_manifest::apiserver::kinds::Kinds;
use admission_patch::{Schemas, schemas_of_crd};
use admission_policy::{Document, ResourceRule, Rule, covers, split};

use super::kinds::Kind;
use super::{Documents, Loader};
use crate::program::Program;

impl Loader {
    pub(crate) fn schemas(
        &mut self,
        policies: &[(Rule, Program)],
        documents: &Documents<'_>,
    ) -> Schemas {
        let rules = Vec::from_iter(
            policies
                .iter()
                .flat_map(|(rule, program)| merging_rules(rule, program)),
        );
        let mut crds = documents.of(&[Kind::Other]);
        crds.retain(|crd| rules.iter().any(|rule| is_for(rule, crd)));
        for pair in crds
            .windows(2)
            .filter(|pair| pair[0].name() == pair[1].name() && pair[0].value() != pair[1].value())
        {
            self.refuse_duplicate(pair[1], pair[0]);
        }
        self.sources.extend(crds.iter().copied().cloned());
        crds.iter()
            .flat_map(|crd| schemas_of_crd(crd.value()))
            .collect()
    }
}

/// The resources that a policy merges into with no schema, given the `sources` of its set.
pub fn without_schema(rule: &Rule, program: &Program, sources: &[Document]) -> BTreeSet<String> {
    let (built_in, mut unknown) = (Kinds::built_in([]), BTreeSet::new());
    for rule in merging_rules(rule, program) {
        for (group, entry) in rule
            .api_groups
            .iter()
            .flat_map(|group| rule.resources.iter().map(move |it| (group, it)))
        {
            let (resource, _) = split(entry);
            let is_defined = |crd: &Document| defined_by(crd) == Some((group, resource));
            let is_built_in = (group != "*" || resource != "*")
                && built_in
                    .iter()
                    .any(|it| covers(group, &it.group) && covers(resource, &it.resource));
            if !is_built_in && !sources.iter().any(is_defined) {
                unknown.insert(
                    format!("{resource}.{group}")
                        .trim_end_matches('.')
                        .to_owned(),
                );
            }
        }
    }
    unknown
}

fn merging_rules(rule: &Rule, program: &Program) -> Vec<ResourceRule> {
    let merges = program.mutations.iter().any(|it| !it.is_patch);
    if merges {
        rule.all_match_rules()
    } else {
        Vec::new()
    }
}

fn is_for(rule: &ResourceRule, crd: &Document) -> bool {
    defined_by(crd).is_some_and(|(group, resource)| {
        let mut resources = rule.resources.iter().map(|it| split(it).0);
        rule.api_groups.iter().any(|it| covers(it, group))
            && resources.any(|it| covers(it, resource))
    })
}

pub(crate) fn defined_by(crd: &Document) -> Option<(&str, &str)> {
    (crd.kind() == "CustomResourceDefinition")
        .then(|| (crd.text("/spec/group"), crd.text("/spec/names/plural")))
}
