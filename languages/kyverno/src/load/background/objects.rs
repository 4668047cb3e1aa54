//! The objects that a rule generates, clones or patches, and the RBAC for each.

use std::collections::BTreeSet;

use admission::RbacRule;
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::{Purpose, Source};
use serde_json::{Value, json};

use super::formats;
use crate::load::formats::{MatchResources, Rule};
use crate::load::parser::Parser;
use crate::program::background::{Content, Generation, ObjectKind, Objects, TARGET, Target, Work};
use crate::template::{Part, Text};

impl Parser<'_> {
    pub(super) fn generation(&mut self, path: &str, written: &formats::Generation) -> Option<Work> {
        let is_an_entry = !written.list.is_empty()
            || !written.context.is_empty()
            || written.preconditions.is_some();
        self.require(
            !is_an_entry,
            path,
            "list, context and preconditions belong in an entry of foreach",
        )?;
        if written.foreach.is_empty() {
            return self
                .one_generation(path, written)
                .map(|it| Work::Generate(it.into()));
        }
        let is_alone = written.data.is_null()
            && written.clone.name.is_empty()
            && written.clone_list.kinds.is_empty();
        self.require(
            is_alone,
            path,
            "give only one of data, clone, cloneList and foreach",
        )?;
        let loops = self.each(
            &format!("{path}.foreach"),
            &written.foreach,
            |parser, path, it| {
                parser.require(
                    it.foreach.is_empty(),
                    path,
                    "a generate's foreach cannot be nested",
                )?;
                parser.for_each(
                    path,
                    &it.list,
                    &it.context,
                    it.preconditions.as_ref(),
                    |parser| parser.one_generation(path, it),
                )
            },
        );
        loops.map(Work::GenerateForEach)
    }

    fn one_generation(&mut self, path: &str, written: &formats::Generation) -> Option<Generation> {
        let (clone, list) = (&written.clone, &written.clone_list);
        let forms = [
            !written.data.is_null(),
            !clone.name.is_empty(),
            !list.kinds.is_empty(),
        ];
        let is_one = forms.iter().filter(|it| **it).count() <= 1;
        self.require(is_one, path, "give only one of data, clone and cloneList")?;
        let namespace = self.namespace_text(&format!("{path}.namespace"), &written.namespace)?;
        self.background
            .as_mut()?
            .named_namespaces
            .extend(namespace.as_literal().map(str::to_owned));
        if !list.kinds.is_empty() {
            let path = format!("{path}.cloneList");
            let sources = self.each(
                &format!("{path}.kinds"),
                &list.kinds,
                |parser, kind_path, it| {
                    let (api_version, kind) = it.rsplit_once('/').unwrap_or(("", it));
                    let kind = parser.written_kind(kind_path, api_version, kind, &Value::Null)?;
                    parser.sources_of_clones(&path, kind, [&list.namespace, ""], &list.selector)
                },
            );
            let content = Content::CloneList(sources?);
            return Some(Generation { namespace, content });
        }
        self.require(
            !written.name.is_empty(),
            &format!("{path}.name"),
            "a name is required",
        )?;
        let name = self.text(&format!("{path}.name"), &written.name)?;
        let literal = without_variables(&written.data);
        let kind = self.written_kind(
            &format!("{path}.kind"),
            &written.api_version,
            &written.kind,
            &literal,
        )?;
        let content = match clone.name.is_empty() {
            true => {
                let data = self.template(&format!("{path}.data"), &written.data)?;
                Content::Data { kind, name, data }
            }
            false => {
                let source = self.sources_of_clones(
                    &format!("{path}.clone"),
                    kind,
                    [&clone.namespace, &clone.name],
                    &Value::Null,
                )?;
                let problem = "give the namespace and the name of one object, or use cloneList";
                self.require(!source.is_listed, &format!("{path}.clone"), problem)?;
                Content::Clone { name, source }
            }
        };
        Some(Generation { namespace, content })
    }

    fn sources_of_clones(
        &mut self,
        path: &str,
        kind: ObjectKind,
        place: [&str; 2],
        selector: &Value,
    ) -> Option<Objects> {
        let objects = self.objects(path, kind, place, selector)?;
        if let Some(namespace) = objects
            .namespace
            .as_literal()
            .filter(|_| !objects.is_in_many_namespaces)
        {
            let source = Source {
                rbac_rule: lookup_of(&objects),
                namespace: namespace.to_owned(),
                name: objects
                    .name
                    .as_literal()
                    .filter(|_| !objects.is_listed)
                    .map(str::to_owned),
            };
            self.background.as_mut()?.sources.insert(source);
        }
        Some(objects)
    }

    pub(super) fn mutation_of_targets(&mut self, path: &str, rule: &Rule) -> Option<Work> {
        let (written, trigger) = (&rule.mutate, self.only_kind_in(&rule.matches));
        let targets_path = format!("{path}.targets");
        let targets: Vec<formats::Target> = self.read(&targets_path, &written.targets)?;
        let outer = self.names.len();
        let mut of_targets = Vec::new();
        let targets = self.each(&targets_path, &targets, |parser, path, it| {
            parser.names.truncate(outer);
            let [api_version, kind] =
                [("apiVersion", &it.api_version), ("kind", &it.kind)].map(|(key, text)| {
                    let is_the_triggers =
                        text.replace(' ', "") == format!("{{{{request.object.{key}}}}}");
                    trigger[key]
                        .as_str()
                        .filter(|_| is_the_triggers)
                        .unwrap_or(text)
                });
            let kind =
                parser.written_kind(&format!("{path}.kind"), api_version, kind, &Value::Null)?;
            let objects = parser.objects(path, kind, [&it.namespace, &it.name], &it.selector)?;
            let named = if objects.kind.kind == "Namespace" {
                &objects.name
            } else {
                &objects.namespace
            };
            parser
                .background
                .as_mut()?
                .named_namespaces
                .extend(named.as_literal().map(str::to_owned));
            parser.names.push(TARGET.to_owned());
            let context = parser.context(&format!("{path}.context"), &it.context);
            let preconditions = parser
                .optional_conditions(&format!("{path}.preconditions"), it.preconditions.as_ref());
            of_targets.extend(parser.names.split_off(outer));
            Some(Target {
                objects,
                context: context?,
                preconditions: preconditions?,
            })
        })?;
        self.names.extend(of_targets);
        Some(Work::Mutate(targets, self.mutation(path, written)?))
    }

    /// The `apiVersion` and the `kind` of every trigger, or null if they may differ or are unknown.
    fn only_kind_in(&self, matches: &MatchResources) -> Value {
        let kinds = &self.loader.kinds;
        let written = BTreeSet::from_iter(matches.resources().flat_map(|it| &it.kinds));
        let only = written.first().filter(|_| written.len() == 1);
        let selector = only.and_then(|it| kinds.parse(it));
        match selector.map(|it| kinds.named_by(&it)).as_deref() {
            Some([(kind, _)]) => json!({"apiVersion": kind.api_version(), "kind": kind.name}),
            _ => Value::Null,
        }
    }

    fn objects(
        &mut self,
        path: &str,
        kind: ObjectKind,
        [namespace, name]: [&str; 2],
        selector: &Value,
    ) -> Option<Objects> {
        let namespace = self.namespace_text(&format!("{path}.namespace"), namespace)?;
        let name = self.text(&format!("{path}.name"), name)?;
        let is_in_many_namespaces = kind.is_namespaced && is_open(&namespace);
        let objects = Objects {
            is_listed: is_in_many_namespaces || is_open(&name) || !selector.is_null(),
            selector: self.template(&format!("{path}.selector"), selector)?,
            is_in_many_namespaces,
            kind,
            namespace,
            name,
        };
        self.needs.lookups.insert(lookup_of(&objects));
        Some(objects)
    }

    /// In a Policy, one that is left out is the policy's own.
    fn namespace_text(&mut self, path: &str, written: &str) -> Option<Text> {
        let text = self.text(
            path,
            if written.is_empty() {
                self.namespace
            } else {
                written
            },
        )?;
        let is_own =
            self.namespace.is_empty() || text.as_literal().is_none_or(|it| it == self.namespace);
        self.require(
            is_own,
            path,
            "a Policy reads and writes only in its own namespace: write a ClusterPolicy",
        )?;
        Some(text)
    }

    /// A kind that the rule writes. `literal` is the object, as far as the rule spells it out.
    fn written_kind(
        &mut self,
        path: &str,
        api_version: &str,
        name: &str,
        literal: &Value,
    ) -> Option<ObjectKind> {
        let is_plain = name.starts_with(|it: char| it.is_ascii_uppercase())
            && name.chars().all(|it| it.is_ascii_alphanumeric())
            && !api_version.contains(['{', '*']);
        let problem = "the rule's RBAC is made from the kinds that it writes: spell out an apiVersion \
                       and a kind, with no variable, wildcard or subresource";
        self.require(is_plain, path, problem)?;
        let known = self.loader.kinds.find(api_version, name);
        self.sources
            .extend(known.and_then(|(_, definition)| definition.cloned()));
        let kind = match known {
            Some((kind, _)) => kind.clone(),
            None if api_version.is_empty() => {
                return self.refuse(path, format!("give the apiVersion of {name}"));
            }
            None => Kind::guess(api_version, name),
        };
        let problem = format!(
            "a Policy writes only in its own namespace, and a {name} is in none: write a ClusterPolicy"
        );
        self.require(
            kind.is_namespaced || self.namespace.is_empty(),
            path,
            problem,
        )?;
        let api_version = kind.api_version();
        if let Err(problem) =
            self.background
                .as_mut()?
                .allow_writes(&api_version, &kind.resource, literal)
            && self.loader.purpose != Purpose::Test
        {
            return self.refuse(path, problem);
        }
        Some(ObjectKind {
            api_version,
            kind: kind.name,
            resource: kind.resource,
            is_namespaced: kind.is_namespaced,
        })
    }
}

fn lookup_of(objects: &Objects) -> RbacRule {
    let verb = if objects.is_listed { "list" } else { "get" };
    RbacRule::new(verb, &objects.kind.api_version, &objects.kind.resource)
}

/// Whether it is left out, or is written with a wildcard.
fn is_open(text: &Text) -> bool {
    let has_wildcard = |part: &Part| matches!(part, Part::Literal(it) if it.contains(['*', '?']));
    text.parts.is_empty() || text.parts.iter().any(has_wildcard)
}

/// With null in place of each string that has a variable or a reference.
fn without_variables(written: &Value) -> Value {
    match written {
        Value::String(text) if text.contains("{{") || text.contains("$(") => Value::Null,
        Value::Array(items) => items.iter().map(without_variables).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, it)| (key.clone(), without_variables(it)))
            .collect(),
        other => other.clone(),
    }
}
