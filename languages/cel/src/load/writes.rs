//! What a background policy may write, as its expressions show it.

use admission::RbacRule;
use admission_cel_expressions::{Outline, outline_calls};
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_policy::{Background, Match, Source};
use serde_json::{Value as Json, json};

use super::Documents;
use crate::inputs::Input;
use crate::lookups::External;
use crate::program::{Program, Work};

/// In an outline, the key of an object that a lookup finds, and of the trigger. No kind has these.
const LOOKUP: &str = "$lookup";
const TRIGGER: &str = "$trigger";
const UNKNOWN_KIND: &str = "the policy's RBAC is made from the kinds that it writes, so each \
    object must have a literal apiVersion and kind, or come from resource.Get or resource.List";

/// The arguments of each `generator.Apply`.
struct Applied {
    /// That of a namespaced policy.
    namespace: Json,
    calls: Vec<(Json, Json)>,
}

impl Outline for Applied {
    fn input(&mut self, input: usize) -> Json {
        let is_the_trigger = [Input::Object, Input::OldObject]
            .iter()
            .any(|it| *it as usize == input);
        if is_the_trigger {
            json!({TRIGGER: true})
        } else {
            Json::Null
        }
    }

    fn call(&mut self, function: usize, arguments: &[Json]) -> Json {
        let mut arguments = arguments.to_vec();
        let function = External::in_general(function, &mut arguments, self.namespace.clone());
        let found = |verb| json!({LOOKUP: {"verb": verb, "arguments": arguments}});
        match (External::numbered(function), &arguments[..]) {
            (Some(External::Get), _) => found("get"),
            (Some(External::List), _) => json!({"items": [found("list")]}),
            (Some(External::Apply), [namespace @ .., objects]) => {
                self.calls.push((namespace.into(), objects.clone()));
                Json::Null
            }
            _ => Json::Null,
        }
    }
}

/// Gives `background` the RBAC for all that `program` writes. Returns why it cannot.
pub(super) fn allow(
    background: &mut Background,
    program: &Program,
    matches: &Match,
    documents: &Documents<'_>,
) -> Vec<String> {
    let mut applied = Applied {
        namespace: program.namespace.clone().into(),
        calls: Vec::new(),
    };
    let results = match &program.work {
        Some(Work::Generate(expressions)) => {
            outline_calls(expressions, &program.variables, &mut applied);
            let mut objects = Vec::new();
            for (namespace, outline) in &applied.calls {
                let namespaces = choices(namespace).into_iter().filter_map(Json::as_str);
                background
                    .named_namespaces
                    .extend(namespaces.map(str::to_owned));
                objects.extend(choices(outline));
            }
            let kinds = kinds_among(documents);
            Vec::from_iter(
                objects
                    .into_iter()
                    .map(|it| allow_object(background, it, matches, &kinds)),
            )
        }
        Some(Work::Mutate(Some(targets))) => {
            background.name_namespaces_of(&targets.matches);
            let allow = |(version, resource): (String, &str)| {
                background.allow_writes(&version, resource, &Json::Null)
            };
            let mut results = Vec::from_iter(targets.resources().map(allow));
            if let Some(expression) = targets.expression.as_ref().filter(|_| results.is_empty()) {
                let (outline, kinds) = (
                    outline_calls([expression], &program.variables, &mut applied),
                    kinds_among(documents),
                );
                results.extend(
                    choices(&outline)
                        .into_iter()
                        .map(|it| allow_object(background, it, matches, &kinds)),
                );
                background.sources.clear();
            }
            results
        }
        _ => vec![background.allow_writes_to_all(&matches.resource_rules)],
    };
    results.into_iter().filter_map(Result::err).collect()
}

fn allow_object(
    background: &mut Background,
    object: &Json,
    matches: &Match,
    kinds: &Kinds,
) -> Result<(), String> {
    if !object[TRIGGER].is_null() {
        return background.allow_writes_to_all(&matches.resource_rules);
    }
    let lookup = &object[LOOKUP];
    let argument = |index: usize| lookup["arguments"][index].as_str();
    if let (Some(verb), Some(version), Some(resource)) =
        (lookup["verb"].as_str(), argument(0), argument(1))
    {
        background
            .sources
            .extend(argument(2).map(|namespace| Source {
                rbac_rule: RbacRule::new(verb, version, resource),
                namespace: namespace.to_owned(),
                name: argument(3).map(str::to_owned),
            }));
        return background.allow_writes(version, resource, &Json::Null);
    }
    let (version, kind) =
        (object["apiVersion"].as_str().zip(object["kind"].as_str())).ok_or(UNKNOWN_KIND)?;
    let kind = kinds
        .find(version, kind)
        .cloned()
        .unwrap_or_else(|| Kind::guess(version, kind));
    background.allow_writes(version, &kind.resource, object)
}

/// Each value that an outline may stand for, with a List's items in its place.
fn choices(outline: &Json) -> Vec<&Json> {
    match outline {
        Json::Array(items) => items.iter().flat_map(choices).collect(),
        _ if outline["items"].is_array() && outline["metadata"].is_null() => {
            choices(&outline["items"])
        }
        _ => vec![outline],
    }
}

/// Kubernetes' own kinds, and those of the CRDs among the policy files.
pub(super) fn kinds_among(documents: &Documents<'_>) -> Kinds {
    let mut kinds = Kinds::built_in([]);
    let definitions = documents
        .0
        .iter()
        .flat_map(|(_, it)| Definition::all_in(it.value()));
    definitions.for_each(|it| kinds.learn(it.kind));
    kinds
}
