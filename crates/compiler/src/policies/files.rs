//! Which of the documents behind `--policies` are loaded.

use std::path::PathBuf;

use admission_manifest::{Source, kyverno_tests, sources};
use admission_policy::{Diagnostic, Document};

use super::documents::read_what_can_be;
use super::fixtures::{self, LeftOut};
use super::load::misspelt_among;

/// What `--policies` names.
#[derive(Clone, Default)]
pub struct PolicyFiles {
    /// The documents to load, with each List's items in its place.
    pub documents: Vec<Document>,
    /// The files that are only for tests.
    pub left_out: Vec<LeftOut>,
    /// What is probably a mistake.
    pub warnings: Vec<Diagnostic>,
}

/// One file's documents, or why it cannot be read.
pub(super) struct File {
    pub source: Source,
    pub documents: Vec<Document>,
    pub errors: Vec<Diagnostic>,
}

impl PolicyFiles {
    /// Leaves out what belongs to tests, and gives an error for each Secret and for what kubectl
    /// would refuse.
    pub fn read(paths: &[PathBuf]) -> (Self, Vec<Diagnostic>) {
        let mut files = Vec::from_iter(sources(paths).into_iter().map(File::read));
        let mut hidden_tests = kyverno_tests(paths);
        hidden_tests
            .retain(|it| it.is_kyverno_test() && files.iter().all(|file| file.source.0 != it.0));
        let hidden_tests = Vec::from_iter(hidden_tests.into_iter().map(File::read));
        let (left_out, warnings) = fixtures::leave_out(&mut files, &hidden_tests, paths);

        // What a broken test names is not known, so its files cannot be told from the real ones.
        let mut errors = Vec::from_iter(hidden_tests.into_iter().flat_map(|it| it.errors));
        let mut documents = Vec::new();
        for file in files {
            errors.extend(file.errors);
            documents.extend(file.documents);
        }
        documents.retain(|it| refuse_secret(it).map(|error| errors.push(error)).is_none());
        errors.extend(misspelt_among(&documents));
        let files = Self {
            documents,
            left_out,
            warnings,
        };
        (files, errors)
    }
}

/// A parameter from the files is copied into bundles and ConfigMaps, which keep nothing secret.
fn refuse_secret(document: &Document) -> Option<Diagnostic> {
    let is_secret = document.kind().trim().eq_ignore_ascii_case("Secret")
        && !document.group_and_version().0.contains('.');
    let problem = "a Secret may not be among the policy files, which are copied into bundles and \
                   ConfigMaps: apply it with kubectl, and a paramRef finds it in the cluster";
    is_secret.then(|| document.diagnostic("kind", problem))
}

impl File {
    fn read(source: Source) -> Self {
        let (documents, errors) = read_what_can_be(std::slice::from_ref(&source.0));
        Self {
            source,
            documents: documents.iter().flat_map(Document::flattened).collect(),
            errors,
        }
    }
}
