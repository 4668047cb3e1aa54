//! Reads Gatekeeper's kinds. What cannot be honoured is refused, so nothing is half applied.

mod cel;
mod config;
mod constraints;
mod expansions;
mod inventory;
mod locations;
mod matching;
mod mutators;
mod parameters;
pub mod resources;
mod templates;

use std::collections::BTreeMap;
use std::fmt::Display;

use admission::RuleName;
use admission_manifest::apiserver::without_nulls;
use admission_manifest::deserialize;
use admission_policy::{
    Diagnostic, Document, Kind, Language, Loaded, Phase, Policy, Purpose, Role, Rule, covers,
};
use serde::de::{DeserializeOwned, IgnoredAny};

use self::config::Config;
use self::resources::Resources;
use crate::Gatekeeper;

const TEMPLATES: &str = "templates.gatekeeper.sh";
const CONSTRAINTS: &str = "constraints.gatekeeper.sh";
const MUTATIONS: &str = "mutations.gatekeeper.sh";
const EXPANSION: &str = "expansion.gatekeeper.sh";
const CONFIG: &str = "config.gatekeeper.sh";
const SYNCSET: &str = "syncset.gatekeeper.sh";

const KINDS: [(&str, &str, Role); 9] = [
    (TEMPLATES, "ConstraintTemplate", Role::Policy),
    (CONSTRAINTS, "*", Role::Binding),
    (MUTATIONS, "Assign", Role::Policy),
    (MUTATIONS, "AssignImage", Role::Policy),
    (MUTATIONS, "AssignMetadata", Role::Policy),
    (MUTATIONS, "ModifySet", Role::Policy),
    (EXPANSION, "ExpansionTemplate", Role::Binding),
    (CONFIG, "Config", Role::Exception),
    (SYNCSET, "SyncSet", Role::Binding),
];

/// The fields that a format does not have.
type Unknown = BTreeMap<String, IgnoredAny>;

impl Language for Gatekeeper {
    fn kinds(&self) -> Vec<Kind> {
        Vec::from(KINDS.map(|(group, name, role)| Kind { group, name, role }))
    }

    fn load(
        &self,
        documents: &[Document],
        purpose: Purpose,
        phase: Phase,
    ) -> (Loaded, Vec<Diagnostic>) {
        let own = Vec::from_iter(documents.iter().filter(|it| is_own(it)));
        if own.is_empty() || ![Phase::Mutate, Phase::Validate].contains(&phase) {
            return Default::default();
        }
        let mut loader = Loader {
            purpose,
            own,
            resources: Resources::new(documents, purpose),
            config: Config::default(),
            loaded: Loaded::default(),
            errors: Vec::new(),
        };
        loader.config = loader.read_config();
        match phase {
            Phase::Mutate => loader.add_mutators(),
            _ => loader.add_constraints(),
        }
        let Loader {
            mut loaded,
            resources,
            errors,
            ..
        } = loader;
        // The Config, say, is no reason to deploy a function.
        let group = if phase == Phase::Mutate {
            MUTATIONS
        } else {
            TEMPLATES
        };
        if !loaded
            .sources
            .iter()
            .any(|it| it.group_and_version().0 == group)
        {
            loaded.sources.clear();
        }
        loaded
            .sources
            .extend(resources.used_definitions(documents).cloned());
        (loaded, errors)
    }
}

fn is_own(document: &Document) -> bool {
    let (group, kind) = (document.group_and_version().0, document.kind());
    KINDS.iter().any(|it| it.0 == group && covers(it.1, kind))
}

/// It goes on after an error, so that one run shows them all.
struct Loader<'d> {
    purpose: Purpose,
    own: Vec<&'d Document>,
    resources: Resources,
    config: Config,
    loaded: Loaded,
    errors: Vec<Diagnostic>,
}

impl<'d> Loader<'d> {
    /// The documents of one API group, which become sources. Two with one name are refused.
    fn documents_of(&mut self, group: &str) -> Vec<&'d Document> {
        let mut found = self.own.clone();
        found.retain(|it| it.group_and_version().0 == group);
        let mut seen = BTreeMap::new();
        found.retain(|document| {
            let problem = match seen.insert((document.kind(), document.name()), *document) {
                Some(first) => {
                    let first = first.origin("metadata.name");
                    format!("duplicate name: {first} has it too. Rename or remove one")
                }
                // gator takes capitals, and Gatekeeper's library has a name with one.
                None if admission::is_subdomain(&document.name().to_lowercase()) => return true,
                None => "a name is required, of letters, digits, '-' and '.'".to_owned(),
            };
            self.refuse(document, "metadata.name", problem);
            false
        });
        self.loaded.sources.extend(found.iter().copied().cloned());
        found
    }

    fn refuse(&mut self, document: &Document, path: &str, problem: impl Display) {
        self.errors.push(document.diagnostic(path, problem));
    }

    fn warn(&mut self, document: &Document, path: &str, problem: impl Display) {
        self.loaded
            .warnings
            .push(document.diagnostic(path, problem));
    }

    fn accept<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// The value at `path`, such as `spec.match`. If there is none, it is read from an empty map.
    fn read<T: DeserializeOwned>(&mut self, document: &Document, path: &str) -> Option<T> {
        let pointer = format!("/{}", path.replace(['.', '['], "/").replace(']', ""));
        let value = document
            .value()
            .pointer(&pointer)
            .filter(|it| !it.is_null());
        let value = value.map_or(serde_json::json!({}), without_nulls);
        deserialize(value, path, |path, problem| {
            self.refuse(document, path, problem)
        })
    }

    /// The API server drops such fields, so Gatekeeper has run the document without them.
    fn warn_of_unknown<'k>(
        &mut self,
        document: &Document,
        path: &str,
        keys: impl IntoIterator<Item = &'k String>,
    ) {
        for key in keys {
            let problem = "unknown field, which has no effect, here as in Gatekeeper";
            self.warn(document, &format!("{path}.{key}"), problem);
        }
    }

    fn add_policy(&mut self, document: &Document, rule: Rule) {
        self.loaded.set.policies.push(Policy {
            name: rule.name.clone(),
            origin: document.origin("metadata.name"),
            rules: vec![rule],
        });
    }
}

fn name_of(document: &Document) -> RuleName {
    RuleName::of_policy(document.kind(), "", document.name())
}
