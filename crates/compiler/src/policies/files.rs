//! Which of the documents behind `--policies` are loaded.

use std::path::PathBuf;

use admission_manifest::{Source, kyverno_tests, sources};
use admission_policy::{Diagnostic, Document};
use serde_json::{Value, json};

use super::documents::read_what_can_be;
use super::fixtures::{self, LeftOut};
use super::load::misspelt_among;
use super::unrendered;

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
    /// Leaves out what belongs to tests and what Secrets hold, and gives an error for what kubectl
    /// would refuse.
    pub fn read(paths: &[PathBuf]) -> (Self, Vec<Diagnostic>) {
        let mut files = Vec::from_iter(sources(paths).into_iter().map(File::read));
        let mut hidden_tests = kyverno_tests(paths);
        hidden_tests
            .retain(|it| it.is_kyverno_test() && files.iter().all(|file| file.source.0 != it.0));
        let hidden_tests = Vec::from_iter(hidden_tests.into_iter().map(File::read));
        let (left_out, mut warnings) = fixtures::leave_out(&mut files, &hidden_tests, paths);
        warnings.extend(unrendered::warnings(&files));

        // What a broken test names is not known, so its files cannot be told from the real ones.
        let mut errors = Vec::from_iter(hidden_tests.into_iter().flat_map(|it| it.errors));
        let mut documents = Vec::new();
        for file in files {
            errors.extend(file.errors);
            documents.extend(file.documents);
        }
        for secret in documents.iter_mut().filter(|it| is_secret(it)) {
            let problem = "admitctl neither reads nor deploys a Secret: apply it yourself";
            warnings.push(secret.diagnostic("kind", problem));
            *secret = without_values(secret);
        }
        errors.extend(misspelt_among(&documents));
        let files = Self {
            documents,
            left_out,
            warnings,
        };
        (files, errors)
    }
}

fn is_secret(document: &Document) -> bool {
    document.kind().trim().eq_ignore_ascii_case("Secret")
        && !document.group_and_version().0.contains('.')
}

/// Only what a `paramRef` could select it by, so that such a reference can be refused.
fn without_values(secret: &Document) -> Document {
    let (whole, origin) = (secret.value(), secret.origin("kind"));
    let metadata = ["name", "namespace", "labels"].map(|key| (key, whole["metadata"][key].clone()));
    let value = json!({
        "apiVersion": whole["apiVersion"],
        "kind": whole["kind"],
        "metadata": Value::from_iter(metadata),
    });
    Document::new(origin.file, value, move |_| origin.line)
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
