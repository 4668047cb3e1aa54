//! Reads and compiles users' policies. What cannot be honoured is refused here, so nothing is ever
//! half applied.
//!
//! This crate is internal to lambda-admission: its items may change in any release.

mod autogen;
mod bindings;
mod document;
mod exceptions;
mod expressions;
mod files;
mod formats;
mod kinds;
mod lookups;
mod matching;
mod misspellings;
mod mutations;
mod parameters;
mod policies;
mod reads;
mod shapes;

use std::collections::BTreeSet;
use std::fmt::Display;

use admission_policy::{Parameter, Phase, PolicySet};
use sha2::{Digest, Sha256};

pub use self::document::{Diagnostic, Diagnostics, Document};
pub use self::files::read;
use self::kinds::Kind;
pub use self::lookups::{is_for_secrets, reads, shares_its_route};
use self::misspellings::Schemas;
pub use self::shapes::without_schema;

/// What the policies are loaded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To judge writes, or to tell how writes would be judged.
    Enforce,
    /// The same, for those that are deployed, which an earlier release may have accepted.
    Stored,
    /// For their own tests, which bring their Namespaces and need no bindings.
    Test,
}

/// Policies that can all be honoured.
#[derive(Clone, Default)]
pub struct Loaded {
    /// The policies.
    pub set: PolicySet,
    /// The documents that they were made from, in an order that does not depend on the files.
    pub sources: Vec<Document>,
    /// What is probably a mistake.
    pub warnings: Vec<Diagnostic>,
}

/// Makes policies of the documents, for each of [`Phase::ALL`], or gives every reason why it cannot.
pub fn load(documents: &[Document], purpose: Purpose) -> Result<[Loaded; 2], Diagnostics> {
    match Phase::ALL.map(|phase| load_phase(documents, purpose, phase)) {
        [Ok(mutating), Ok(validating)] => Ok([mutating, validating]),
        results => {
            let refusals =
                BTreeSet::from_iter(results.into_iter().filter_map(Result::err).flatten());
            Err(Diagnostics(Vec::from_iter(refusals)))
        }
    }
}

/// What a route's id is made of.
pub fn digest(key: &str) -> String {
    hex::encode(&Sha256::digest(key)[..6])
}

fn load_phase(
    documents: &[Document],
    purpose: Purpose,
    phase: Phase,
) -> Result<Loaded, Vec<Diagnostic>> {
    let mut loader = Loader {
        purpose,
        phase,
        sources: Vec::new(),
        parameters: Vec::new(),
        refusals: Vec::new(),
        warnings: Vec::new(),
    };
    let mut documents = Vec::from_iter(documents.iter().flat_map(Document::flattened));
    documents.sort_by(|a, b| a.identity().cmp(&b.identity()));
    let kinds = documents
        .iter()
        .filter_map(|it| Some((loader.accept(Kind::of(it, phase))?, it)));
    let documents = Documents(kinds.collect());
    let policies = documents.of(&[Kind::KubernetesPolicy, Kind::KyvernoPolicy]);
    loader.check_names(&policies, |it| ("", it.name()));
    loader.check_names(&documents.of(&[Kind::Binding]), |it| ("", it.name()));
    loader.check_names(&documents.of(&[Kind::Exception]), |it| {
        (it.namespace(), it.name())
    });
    loader.check_bindings_have_policies(&documents);

    let schemas = Schemas::new(&documents.of(&[Kind::Other]));
    let policies = policies.iter().filter_map(|it| {
        let policy = loader.policy(it, &documents)?;
        loader.check_fields(it, &policy, &schemas);
        Some(policy)
    });
    let mut set = PolicySet {
        policies: policies.collect(),
        ..PolicySet::default()
    };
    set.shapes = loader.shapes(&set.policies, &documents);
    for document in documents.of(&[Kind::Exception]) {
        loader.add_exception(document, &documents, &mut set.policies);
    }
    let Loader {
        mut sources,
        parameters,
        refusals,
        mut warnings,
        ..
    } = loader;
    warnings.sort();
    warnings.dedup();
    if !refusals.is_empty() {
        return Err(refusals);
    }
    sources.sort_by(|a, b| a.identity().cmp(&b.identity()));
    sources.dedup_by(|a, b| a.identity() == b.identity());
    set.parameters = parameters;
    set.policies.iter_mut().for_each(lookups::note_needs);
    // A mutator's routes depend on the modes, which the settings have.
    if phase == Phase::Validate {
        set.assign_routes(digest, shares_its_route);
    }
    Ok(Loaded {
        set,
        sources,
        warnings,
    })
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

/// It goes on after a refusal, so that one run shows them all.
struct Loader {
    purpose: Purpose,
    phase: Phase,
    sources: Vec<Document>,
    parameters: Vec<Parameter>,
    refusals: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Loader {
    fn refuse(&mut self, document: &Document, path: &str, problem: impl Display) {
        self.refusals.push(document.diagnostic(path, problem));
    }

    fn warn(&mut self, document: &Document, path: &str, problem: impl Display) {
        self.warnings.push(document.diagnostic(path, problem));
    }

    fn accept<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|refusal| self.refusals.push(refusal)).ok()
    }

    /// The `spec` of a document that the set is made from.
    fn spec<Spec: serde::de::DeserializeOwned>(&mut self, document: &Document) -> Option<Spec> {
        self.sources.push(document.clone());
        self.accept(document.read::<formats::Manifest<Spec>>())
            .map(|manifest| manifest.spec)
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
