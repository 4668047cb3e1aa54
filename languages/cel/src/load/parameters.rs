//! Finds a binding's parameter objects among the files, or else says where to look them up.

use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_policy::{Document, Labels, Parameter, Parameters, Purpose, Reference};
use serde::Deserialize;

use super::Loader;
use super::formats::{NotFoundAction, ParamKind, ParamRef};

const PATH: &str = "spec.paramRef";

impl Loader<'_> {
    pub fn parameters(&mut self, kind: &ParamKind, reference: &ParamRef) -> Parameters {
        if reference.name.is_empty() == reference.selector.is_none() {
            self.refuse(PATH, "give either a name or a selector");
        }
        if let Some(selector) = &reference.selector {
            self.check_selector("spec.paramRef.selector", selector);
        }
        let mut found = self.documents.of(super::Kind::Other);
        let definition = found.iter().copied().find(|it| defines(it, kind));
        found.retain(|it| is_named(it, kind, reference));
        let kinds = Kinds::built_in([]);
        let built_in = kinds.find(&kind.api_version, &kind.kind);
        let is_namespaced = match definition {
            Some(definition) => definition.text("/spec/scope") == "Namespaced",
            None => {
                built_in.is_some_and(|it| it.is_namespaced)
                    || !reference.namespace.is_empty()
                    || found.iter().any(|it| !it.namespace().is_empty())
            }
        };
        let namespace_of = |document: &Document| match document.namespace() {
            _ if !is_namespaced => String::new(),
            "" => "default".to_owned(),
            namespace => namespace.to_owned(),
        };
        let is_per_namespace = is_namespaced && reference.namespace.is_empty();
        found.retain(|it| is_per_namespace || namespace_of(it) == reference.namespace);
        found.sort_by_key(|it| (namespace_of(it), it.name()));

        let what = &kind.kind;
        let are_secrets = (kind.api_version.as_str(), what.as_str()) == ("v1", "Secret");
        if let Some(secret) = found
            .first()
            .filter(|_| are_secrets && self.purpose == Purpose::Enforce)
        {
            let problem = format!(
                "a Secret may not be among the policy files if it is a parameter, since those are \
                 copied into bundles and ConfigMaps: take out the one at {}, and apply it with kubectl",
                secret.origin("kind")
            );
            self.refuse(PATH, problem);
        }
        if !is_namespaced && !reference.namespace.is_empty() {
            let problem = format!("a {what} is cluster-scoped: remove the namespace");
            self.refuse("spec.paramRef.namespace", problem);
        } else if self.purpose == Purpose::Enforce && is_per_namespace && !found.is_empty() {
            let problem = format!(
                "it has no namespace, so each request takes the {what} of its own, from the policy \
                 files alone. In any other namespace parameterNotFoundAction decides"
            );
            self.warn(PATH, problem);
        }
        for pair in found.windows(2) {
            if namespace_of(pair[0]) == namespace_of(pair[1]) && pair[0].name() == pair[1].name() {
                self.output.refuse_duplicate(pair[1], pair[0]);
            }
        }
        self.output.sources.extend(definition.cloned());
        let plural = definition.map(|it| it.text("/spec/names/plural").to_owned());
        let resource = plural.or(built_in.map(|it| it.resource.clone()));
        if resource.is_none() && found.is_empty() {
            let problem = format!(
                "no {what} is among the policy files, nor its CRD, so its plural and its scope are guesses: add the CRD"
            );
            self.warn(PATH, problem);
        }
        let in_cluster = found.is_empty().then(|| Reference {
            api_version: kind.api_version.clone(),
            resource: resource.unwrap_or_else(|| Kind::guess(&kind.api_version, what).resource),
            namespace: reference.namespace.clone(),
            name: reference.name.clone(),
            selector: reference.selector.clone(),
        });
        let keep = |it: &&Document| self.keep(it, namespace_of(it), definition);
        Parameters {
            in_cluster,
            selected: found.iter().map(keep).collect(),
            is_per_namespace,
            is_by_label: reference.selector.is_some(),
            is_required: reference.parameter_not_found_action == NotFoundAction::Deny,
        }
    }

    /// Adds the object to the set, as the API server would store it, and gives its place there.
    fn keep(
        &mut self,
        source: &Document,
        namespace: String,
        definition: Option<&Document>,
    ) -> usize {
        let mut object = source.value().clone();
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("namespace");
            if !namespace.is_empty() {
                metadata.insert("namespace".into(), namespace.as_str().into());
            }
        }
        let mut versions = definition
            .iter()
            .flat_map(|it| Definition::all_in(it.value()));
        if let Some(version) = versions.find(|it| it.kind.version == source.group_and_version().1) {
            version.fill_in_defaults(&mut object);
        }
        let object = serde_json::value::to_raw_value(&object).expect("a Value is always JSON");
        let kept = &mut self.output.parameters;
        let known = kept.iter().position(|it| it.object.get() == object.get());
        known.unwrap_or_else(|| {
            self.output.sources.push(source.clone());
            kept.push(Parameter { namespace, object });
            kept.len() - 1
        })
    }
}

fn defines(document: &Document, kind: &ParamKind) -> bool {
    let group = kind.api_version.split_once('/').map(|(group, _)| group);
    document.kind() == "CustomResourceDefinition"
        && document.text("/spec/names/kind") == kind.kind
        && Some(document.text("/spec/group")) == group
}

fn is_named(document: &Document, kind: &ParamKind, reference: &ParamRef) -> bool {
    let labels =
        || Labels::deserialize(&document.value()["metadata"]["labels"]).unwrap_or_default();
    document.kind() == kind.kind
        && document.text("/apiVersion") == kind.api_version
        && match &reference.selector {
            Some(selector) => selector.selects(&labels()),
            None => document.name() == reference.name,
        }
}
