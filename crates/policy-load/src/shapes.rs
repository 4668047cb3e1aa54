//! The schemas that ApplyConfigurations are merged by. A custom kind's comes from its CRD.

use std::collections::BTreeSet;

use admission_manifest::apiserver::kinds::Kinds;
use admission_patch::{Shapes, shapes_of_crd};
use admission_policy::{Policy, Rule, covers, split};

use crate::kinds::Kind;
use crate::{Document, Documents, Loaded, Loader};

impl Loader {
    pub(crate) fn shapes(&mut self, policies: &[Policy], documents: &Documents<'_>) -> Shapes {
        let rules = Vec::from_iter(policies.iter().flat_map(merging_rules));
        let mut crds = documents.of(&[Kind::Other]);
        crds.retain(|crd| rules.iter().any(|rule| is_for(rule, crd)));
        for pair in crds
            .windows(2)
            .filter(|pair| pair[0].name() == pair[1].name() && pair[0].value != pair[1].value)
        {
            self.refuse_duplicate(pair[1], pair[0]);
        }
        self.sources.extend(crds.iter().copied().cloned());
        crds.iter()
            .flat_map(|crd| shapes_of_crd(&crd.value))
            .collect()
    }
}

impl Loaded {
    /// The resources whose CRDs a cluster should be asked for, as `plural.group`. Either part may be `*`.
    pub fn missing_crds(&self) -> BTreeSet<String> {
        let policies = self.set.policies.iter();
        let merging = policies.filter(|it| merges_beyond_metadata(it));
        merging
            .flat_map(|it| without_schema(it, &self.sources))
            .collect()
    }

    /// Adds the schemas of a cluster's CRD. Those from the policy files are kept.
    pub fn add_crd(&mut self, crd: &serde_json::Value) {
        for (kind, shape) in shapes_of_crd(crd) {
            self.set.shapes.entry(kind).or_insert(shape);
        }
    }
}

/// Every kind's `metadata` has the same schema.
fn merges_beyond_metadata(policy: &Policy) -> bool {
    let merges = policy.mutations.iter().filter(|it| !it.is_patch);
    let mut paths = merges.flat_map(|it| it.expression.paths_made());
    paths.any(|path| path.first() != Some(&"metadata"))
}

/// The resources that `policy` merges into with no schema, given the `sources` of its set.
pub fn without_schema(policy: &Policy, sources: &[Document]) -> BTreeSet<String> {
    let (built_in, mut unknown) = (Kinds::built_in([]), BTreeSet::new());
    for rule in merging_rules(policy) {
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

fn merging_rules(policy: &Policy) -> Vec<Rule> {
    let merges = policy.mutations.iter().any(|it| !it.is_patch);
    policy
        .bindings
        .iter()
        .filter(|_| merges)
        .flat_map(|it| policy.reach(it))
        .collect()
}

fn is_for(rule: &Rule, crd: &Document) -> bool {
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
