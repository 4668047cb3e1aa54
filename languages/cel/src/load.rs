//! Reads and compiles the policies. What cannot be honoured is refused, so nothing is half applied.

mod autogen;
mod background;
mod bindings;
mod exceptions;
mod expressions;
mod formats;
mod global_context;
mod images;
mod kinds;
pub mod lookups;
mod matching;
mod misspellings;
mod mutations;
pub mod namespaced;
mod parameters;
mod policies;
pub mod reads;
pub mod schemas;
mod writes;

use std::fmt::Display;

use admission_manifest::apiserver::without_nulls;
use admission_manifest::deserialize;
use admission_policy::{
    Diagnostic, Document, Exception, Language, Loaded, Parameter, Phase, PolicySet, Purpose,
    ResourceRule,
};
use serde::de::DeserializeOwned;

use self::kinds::Kind;
use self::misspellings::InputSchemas;
use self::namespaced::namespace_of;
use crate::Cel;
use crate::program::ExceptionConditions;

impl Language for Cel {
    fn kinds(&self) -> Vec<admission_policy::Kind> {
        kinds::all()
    }

    fn load(
        &self,
        documents: &[Document],
        purpose: Purpose,
        phase: Phase,
    ) -> (Loaded, Vec<Diagnostic>) {
        if phase == Phase::Background && !documents.iter().any(kinds::runs_in_the_background) {
            return Default::default();
        }
        let mut output = Output::default();
        let kinds = documents.iter().filter_map(|it| {
            let kind = Kind::of(it, phase).map_err(|error| output.errors.push(error));
            Some((kind.ok()?, it))
        });
        let mut documents = Documents(kinds.collect());
        // A policy takes in its exceptions, so those come first.
        documents
            .0
            .sort_by_key(|(kind, _)| *kind != Kind::Exception);
        let input_schemas = InputSchemas::new(&documents.of(Kind::Other));

        let mut policies = Vec::new();
        for &(kind, document) in &documents.0 {
            let mut loader = Loader {
                purpose,
                phase,
                documents: &documents,
                document,
                output: &mut output,
            };
            match kind {
                Kind::Policy(format) => policies.extend(loader.policy(format, &input_schemas)),
                Kind::ImagePolicy => policies.extend(loader.image_policy(&input_schemas)),
                Kind::Background => policies.extend(loader.background_policy()),
                Kind::Binding => loader.check_binding_has_a_policy(),
                Kind::Exception => loader.exception(),
                Kind::Other => continue,
            }
            loader.check_name(kind);
        }
        let schemas = output.schemas(documents.of(Kind::Other));
        let loaded = Loaded {
            set: PolicySet {
                policies,
                parameters: output.parameters,
                schemas,
                ..PolicySet::default()
            },
            sources: output.sources,
            warnings: output.warnings,
        };
        (loaded, output.errors)
    }
}

struct Documents<'a>(Vec<(Kind, &'a Document)>);

impl<'a> Documents<'a> {
    fn of(&self, kind: Kind) -> Vec<&'a Document> {
        let found = self.0.iter().filter(|(its, _)| *its == kind);
        found.map(|(_, document)| *document).collect()
    }

    fn has_policy(&self, kind: &str, name: &str) -> bool {
        self.0
            .iter()
            .any(|(_, it)| it.kind() == kind && it.name() == name)
    }
}

/// What the documents have given so far, besides their policies.
#[derive(Default)]
struct Output {
    sources: Vec<Document>,
    parameters: Vec<Parameter>,
    /// Each with a policy that it is for.
    exceptions: Vec<(formats::PolicyRef, Exception, ExceptionConditions)>,
    /// The match rules of the policies that have an ApplyConfiguration.
    merging_rules: Vec<ResourceRule>,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Output {
    fn refuse_duplicate(&mut self, document: &Document, first: &Document) {
        let first = first.origin("metadata.name");
        let problem = format!("duplicate name: {first} has it too. Rename or remove one");
        self.errors
            .push(document.diagnostic("metadata.name", problem));
    }
}

/// Loads one document. It goes on after an error, so that one run shows them all.
struct Loader<'a> {
    purpose: Purpose,
    phase: Phase,
    documents: &'a Documents<'a>,
    document: &'a Document,
    output: &'a mut Output,
}

impl Loader<'_> {
    fn refuse(&mut self, path: &str, problem: impl Display) {
        let error = self.document.diagnostic(path, problem);
        self.output.errors.push(error);
    }

    fn warn(&mut self, path: &str, problem: impl Display) {
        let warning = self.document.diagnostic(path, problem);
        self.output.warnings.push(warning);
    }

    /// The document's `spec`. The document becomes one of the set's sources.
    fn spec<Spec: DeserializeOwned>(&mut self) -> Option<Spec> {
        self.output.sources.push(self.document.clone());
        let value = without_nulls(self.document.value());
        deserialize(value, "", |path, problem| self.refuse(path, problem))
            .map(|manifest: formats::Manifest<Spec>| manifest.spec)
    }

    fn check_name(&mut self, kind: Kind) {
        let document = self.document;
        let is_namesake = |(its, other): &&(Kind, &Document)| {
            *its == kind
                && other.kind() == document.kind()
                && other.name() == document.name()
                && namespace_of(other) == namespace_of(document)
                && (kind != Kind::Exception || other.namespace() == document.namespace())
        };
        if !admission::is_subdomain(document.name()) {
            let problem = "a name is required, of lower-case letters, digits, '-' and '.'";
            self.refuse("metadata.name", problem);
        } else if let Some((_, first)) = self.documents.0.iter().find(is_namesake)
            && !std::ptr::eq(*first, document)
        {
            self.output.refuse_duplicate(document, first);
        }
    }
}
