//! Reads and compiles the policies. What cannot be honoured is refused, so nothing is half applied.

mod autogen;
mod bindings;
mod exceptions;
mod expressions;
mod formats;
mod kinds;
pub mod lookups;
mod matching;
mod misspellings;
mod mutations;
mod parameters;
mod policies;
mod reads;
pub mod schemas;

use std::fmt::Display;

use admission_manifest::apiserver::without_nulls;
use admission_policy::{
    Diagnostic, Document, Language, Loaded, Parameter, Phase, Policy, PolicySet, Purpose, Rule,
};

use self::kinds::Kind;
use self::misspellings::InputSchemas;
use crate::Cel;
use crate::inputs::Input;
use crate::program::{NAME, Program};

impl Language for Cel {
    fn kinds(&self) -> Vec<admission_policy::Kind> {
        kinds::all()
    }

    fn load(
        &self,
        documents: &[Document],
        purpose: Purpose,
        phase: Phase,
    ) -> Result<Loaded, Vec<Diagnostic>> {
        let mut loader = Loader {
            purpose,
            phase,
            sources: Vec::new(),
            parameters: Vec::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
        };
        let kinds = documents
            .iter()
            .filter_map(|it| Some((loader.accept(Kind::of(it, phase))?, it)));
        let documents = Documents(kinds.collect());
        let policies = documents.of(&[Kind::KubernetesPolicy, Kind::KyvernoPolicy]);
        loader.check_names(&policies, |it| (it.kind(), it.name()));
        loader.check_names(&documents.of(&[Kind::Binding]), |it| ("", it.name()));
        loader.check_names(&documents.of(&[Kind::Exception]), |it| {
            (it.namespace(), it.name())
        });
        loader.check_bindings_have_policies(&documents);

        let schemas = InputSchemas::new(&documents.of(&[Kind::Other]));
        let mut policies = Vec::from_iter(policies.iter().filter_map(|it| {
            let policy = loader.policy(it, &documents)?;
            loader.check_fields(it, &policy, &schemas);
            Some(policy)
        }));
        let schemas = loader.schemas(&policies, &documents);
        for document in documents.of(&[Kind::Exception]) {
            loader.add_exception(document, &documents, &mut policies);
        }
        if !loader.errors.is_empty() {
            return Err(loader.errors);
        }
        Ok(Loaded {
            set: PolicySet {
                policies: policies.into_iter().map(finished).collect(),
                parameters: loader.parameters,
                schemas,
                ..PolicySet::default()
            },
            sources: loader.sources,
            warnings: loader.warnings,
        })
    }
}

/// The policy, now that its program has its exceptions.
fn finished((mut rule, program): (Rule, Program)) -> Policy {
    rule.needs.lookups = program
        .expressions()
        .flat_map(lookups::rbac)
        .flatten()
        .collect();
    rule.needs.function = (program.expressions())
        .any(|it| it.externals().next().is_some() || it.unknown_to(u32::MAX, false).is_some());
    rule.needs.namespace = lookups::reads(&program, Input::NamespaceObject);
    Policy {
        name: rule.name.clone(),
        origin: program.origin.clone(),
        rules: vec![Rule {
            program: admission_policy::Program::new(NAME, program),
            ..rule
        }],
    }
}

struct Documents<'a>(Vec<(Kind, &'a Document)>);

impl<'a> Documents<'a> {
    fn of(&self, kinds: &[Kind]) -> Vec<&'a Document> {
        let found = self.0.iter().filter(|(kind, _)| kinds.contains(kind));
        found.map(|(_, document)| *document).collect()
    }

    fn has(&self, kind: Kind, name: &str) -> bool {
        self.0
            .iter()
            .any(|(its, document)| *its == kind && document.name() == name)
    }
}

/// It goes on after an error, so that one run shows them all.
struct Loader {
    purpose: Purpose,
    phase: Phase,
    sources: Vec<Document>,
    parameters: Vec<Parameter>,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Loader {
    fn refuse(&mut self, document: &Document, path: &str, problem: impl Display) {
        self.errors.push(document.diagnostic(path, problem));
    }

    fn warn(&mut self, document: &Document, path: &str, problem: impl Display) {
        self.warnings.push(document.diagnostic(path, problem));
    }

    fn accept<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// The `spec` of a document that the set is made from.
    fn spec<Spec: serde::de::DeserializeOwned>(&mut self, document: &Document) -> Option<Spec> {
        self.sources.push(document.clone());
        let manifest = serde_path_to_error::deserialize(without_nulls(document.value()))
            .map_err(|error| document.diagnostic(&error.path().to_string(), error.inner()));
        self.accept(manifest)
            .map(|it: formats::Manifest<Spec>| it.spec)
    }

    fn check_names(&mut self, documents: &[&Document], key: fn(&Document) -> (&str, &str)) {
        for (place, document) in documents.iter().enumerate() {
            if !admission::is_subdomain(document.name()) {
                let problem = "a name is required, of lower-case letters, digits, '-' and '.'";
                self.refuse(document, "metadata.name", problem);
            } else if let Some(first) = documents[..place]
                .iter()
                .find(|it| key(it) == key(document))
            {
                self.refuse_duplicate(document, first);
            }
        }
    }

    fn refuse_duplicate(&mut self, document: &Document, first: &Document) {
        let problem = format!(
            "duplicate name: {} has it too. Rename or remove one",
            first.origin("metadata.name")
        );
        self.refuse(document, "metadata.name", problem);
    }
}
