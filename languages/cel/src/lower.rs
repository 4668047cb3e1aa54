//! What the compiler asks about a policy: above all, its native form.

pub mod constants;
pub mod cost;
mod footprint;
mod needs;
mod objects;
mod spelling;
mod validations;
mod variants;

use std::collections::BTreeSet;

use admission::Origin;
use admission_cel_expressions::Expression;
use admission_image::ImageNeeds;
use admission_policy::{Compile, Document, Footprint, NativeTarget, Phase, Rule, Server};
use serde_json::{Map, Value};

use crate::inputs::Input;
use crate::load::namespaced::namespace_of;
use crate::load::schemas;
use crate::program::Program;

/// The native objects that run `program` as `rule`, with `name_suffix` after the rule's name.
pub fn objects(
    rule: &Rule,
    program: &Program,
    name_suffix: &str,
    target: &NativeTarget<'_>,
) -> Result<Vec<Value>, String> {
    match needs::function(rule, program, target) {
        Some(reason) => Err(reason),
        None => Ok(objects::of(rule, program, name_suffix, target)),
    }
}

impl Compile for Program {
    fn lower(&self, rule: &Rule, target: &NativeTarget<'_>) -> Result<Vec<Value>, String> {
        objects(rule, self, "", target)
    }

    fn documents(&self, rule: &Rule, sources: &[Document]) -> Map<String, Value> {
        let (own_kind, name) = (rule.name.kind(), rule.name.name());
        let is_own = |it: &Document| {
            (it.kind(), namespace_of(it), it.name()) == (own_kind, &self.namespace, name)
        };
        let own = sources.iter().find(|it| is_own(it));
        let param_kind = own.map_or(&Value::Null, |it| &it.value()["spec"]["paramKind"]["kind"]);
        let belongs = |it: &&Document| {
            let spec = &it.value()["spec"];
            match it.kind() {
                "PolicyException" => (rule.exceptions.iter())
                    .any(|its| its.name.rsplit('/').next() == Some(it.name())),
                "CustomResourceDefinition" => {
                    spec["names"]["kind"] == *param_kind || rule.phase == Phase::Mutate
                }
                kind if kind == rule.phase.binding_kind() => spec["policyName"] == name,
                admission_global_context::KIND => self
                    .global_references
                    .iter()
                    .any(|its| its.entry == it.name()),
                kind if kind == own_kind => is_own(it),
                kind => param_kind == kind,
            }
        };
        let entry = |it: &Document| {
            let name = [it.namespace(), it.name()].join("/");
            let key = format!("{} {}", it.kind(), name.trim_start_matches('/'));
            (key, it.value().clone())
        };
        sources.iter().filter(belongs).map(entry).collect()
    }

    fn validations(&self) -> Vec<&Origin> {
        self.validations.iter().map(|it| &it.origin).collect()
    }

    fn needs_api_server(&self, rule: &Rule) -> Option<&'static str> {
        needs::api_server(rule, self)
    }

    fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    fn entry_conditions(&self, rule: &Rule, server: &Server) -> Vec<String> {
        let beyond_a_webhook =
            [Input::Params, Input::NamespaceObject, Input::Exceptions].map(|it| it as usize);
        let can_be_sent = |it: &&Expression| {
            it.is_surely_a_well_typed_condition()
                && it.unknown_to(server.minor, false).is_none()
                && !it.inputs().any(|input| beyond_a_webhook.contains(&input))
                && cost::conditions_fit_a_webhook(rule, self)
        };
        let sent = self.conditions.iter().filter(can_be_sent);
        sent.map(|it| spelling::for_a_webhook(it, self)).collect()
    }

    fn footprint(&self, rule: &Rule) -> Footprint {
        footprint::of(rule, self)
    }

    fn image_needs(&self) -> ImageNeeds {
        self.image_needs.clone()
    }

    fn resources_without_schema(&self, rule: &Rule, sources: &[Document]) -> BTreeSet<String> {
        schemas::without_schema(rule, self, sources)
    }

    fn merges_beyond_metadata(&self) -> bool {
        let merges = self.mutations.iter().filter(|it| !it.is_patch);
        let mut paths = merges.flat_map(|it| it.expression.paths_made());
        paths.any(|path| path.first() != Some(&"metadata"))
    }
}
