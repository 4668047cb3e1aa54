//! Reads the documents behind `--policies`.

use std::path::PathBuf;

use admission::Origin;
use admission_manifest::{Dialect, Source, parse, sources};
use admission_policy::{Diagnostic, Diagnostics, Document};

/// The documents in these files and folders. A file that cannot be read is refused, since it may
/// hold a policy.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>, Diagnostics> {
    match read_what_can_be(paths) {
        (documents, errors) if errors.is_empty() => Ok(documents),
        (_, errors) => Err(Diagnostics(errors)),
    }
}

/// The documents that can be read, and why the others cannot.
pub(super) fn read_what_can_be(paths: &[PathBuf]) -> (Vec<Document>, Vec<Diagnostic>) {
    let (mut documents, mut errors) = (Vec::new(), Vec::new());
    for source in sources(paths) {
        let mut refuse = |source: &Source, line, cause: &str| {
            let origin = Origin {
                file: source.to_string(),
                line,
            };
            errors.push(Diagnostic {
                origin,
                message: format!("cannot be read: {cause}"),
            });
        };
        let text = source
            .read()
            .inspect_err(|error| refuse(&source, 0, &format!("{error:#}")));
        for node in parse(text.unwrap_or_default(), Dialect::Kubectl) {
            match node {
                Ok(node) => {
                    let value = node.to_value();
                    documents.push(Document::new(source.to_string(), value, move |path| {
                        node.line_of(path)
                    }));
                }
                Err(error) => refuse(&source, error.line, &error.message),
            }
        }
    }
    (documents, errors)
}
