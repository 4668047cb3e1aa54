//! What the compiler asks about a rule.

use admission::Origin;
use admission_image::ImageNeeds;
use admission_policy::{Compile, Document, NativeTarget, Rule};
use serde_json::{Map, Value, json};

use crate::matching::{KindSelector, NODES_GROUP, NOT_REACHED_BY_WILDCARDS};
use crate::program::{Action, Program};

impl Compile for Program {
    fn lower(&self, rule: &Rule, target: &NativeTarget<'_>) -> Result<Vec<Value>, String> {
        crate::lower::lower(self, rule, target)
    }

    fn documents(&self, _: &Rule, sources: &[Document]) -> Map<String, Value> {
        let entry = |it: &Document| {
            let name = [it.namespace(), it.name()].join("/");
            let key = format!("{} {}", it.kind(), name.trim_start_matches('/'));
            (key, it.value().clone())
        };
        let is_own = |it: &&Document| self.sources.iter().any(|own| *own == it.identity());
        sources.iter().filter(is_own).map(entry).collect()
    }

    fn validations(&self) -> Vec<&Origin> {
        let body = self.variants[0].body.get();
        let validates = body.is_ok_and(|it| matches!(it.action, Action::Validate(_)));
        Vec::from_iter(validates.then_some(&self.origin))
    }

    fn kinds(&self) -> Vec<&str> {
        let filters = self.variants.iter().flat_map(|it| it.matches.filters());
        Vec::from_iter(filters.flat_map(|it| &it.kinds).map(|it| it.kind.as_str()))
    }

    fn image_needs(&self) -> ImageNeeds {
        self.image_needs.clone()
    }

    fn match_condition(&self, rule: &Rule) -> Option<String> {
        let mut resources = rule
            .matches
            .resource_rules
            .iter()
            .flat_map(|it| &it.resources);
        if !resources.any(|it| it.starts_with('*')) {
            return None;
        }
        let filters = self.variants.iter().flat_map(|it| it.matches.filters());
        let mut tests = Vec::from_iter(filters.flat_map(|it| &it.kinds).map(kind_test));
        tests.sort();
        tests.dedup();
        Some(tests.join(" || "))
    }
}

/// True for at least the requests that `kind` selects. JSON's strings and lists are CEL's too.
fn kind_test(kind: &KindSelector) -> String {
    if kind.has_wildcard_kind() {
        let (resources, group) = (json!(NOT_REACHED_BY_WILDCARDS), json!(NODES_GROUP));
        format!(
            "!(request.resource.resource in {resources}) && \
             !({group} in request.userInfo.?groups.orValue([]))"
        )
    } else if kind.subresource.is_empty() {
        format!("request.kind.kind == {}", json!(kind.kind))
    } else {
        let (plurals, kind) = (json!(kind.plurals), json!(kind.kind));
        format!("request.kind.kind == {kind} || request.resource.resource in {plurals}")
    }
}
