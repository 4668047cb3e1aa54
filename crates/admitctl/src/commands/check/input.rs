//! Reads the files, a little ahead of whoever evaluates them: that takes about as long.

use std::sync::{Arc, mpsc};
use std::{iter, panic, thread};

use admission::KnownObjects;
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::{Dialect, Node, Source, parse};
use anyhow::Result;

use super::objects::{Found, MOST_VALUES, Sorter, unlisted};
use crate::namespaces::Namespaces;
use crate::report::Problem;

/// Documents are handed over in batches, so that the two threads seldom wake each other.
const VALUES_PER_BATCH: usize = 2000;
const BATCHES_AHEAD: usize = 2;

/// More than fit in the largest request that the API server takes.
const MOST_CRD_VALUES: usize = 500_000;

pub struct Input(Vec<File>);

struct File {
    name: Arc<str>,
    source: Source,
    /// What has been read of a pipe, which cannot be read twice.
    kept: Option<Result<String>>,
}

impl Input {
    pub fn new(sources: Vec<Source>, stdin_name: &str) -> Self {
        let name_of = |source: &Source| {
            if source.is_stdin() {
                stdin_name.into()
            } else {
                source.to_string().into()
            }
        };
        Self(
            sources
                .into_iter()
                .map(|source| File {
                    name: name_of(&source),
                    source,
                    kept: None,
                })
                .collect(),
        )
    }

    /// Looks for CRDs and Namespaces first, so that the order of the files does not matter.
    pub fn learn(
        &mut self,
        definitions: &mut Vec<Definition>,
        namespaces: &mut Namespaces,
        known: &mut KnownObjects,
    ) {
        for File { source, kept, .. } in &mut self.0 {
            let text = source.read();
            let may_teach = |text: &&String| {
                text.contains("Namespace") || text.contains("CustomResourceDefinition")
            };
            let copy = text
                .as_ref()
                .ok()
                .filter(may_teach)
                .cloned()
                .unwrap_or_default();
            *kept = Some(text).filter(|_| source.is_stdin() || !source.0.is_file());
            for (node, _) in parse(copy, Dialect::Kubectl).flatten().flat_map(unlisted) {
                if node.text_at(&["kind"]) == Some("CustomResourceDefinition")
                    && node.size() <= MOST_CRD_VALUES
                {
                    definitions.extend(Definition::all_in(&node.to_value()));
                }
                if is_namespace(&node) {
                    let namespace = node.to_value();
                    namespaces.learn(&namespace);
                    known.insert("", "namespaces", &namespace);
                }
            }
        }
    }

    pub fn objects(self, sorter: Sorter) -> impl Iterator<Item = Found> {
        let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
        let parser = thread::spawn(move || {
            let mut found = self
                .0
                .into_iter()
                .flat_map(|file| file.objects(&sorter))
                .peekable();
            while found.peek().is_some() {
                let (mut batch, mut values) = (Vec::new(), 0);
                while let Some(one) = found.next_if(|_| values < VALUES_PER_BATCH) {
                    values += one.size();
                    batch.push(one);
                }
                if sender.send(batch).is_err() {
                    break;
                }
            }
        });
        // A parser that died must not look like the end of the files.
        let ending = iter::once_with(|| {
            parser
                .join()
                .unwrap_or_else(|cause| panic::resume_unwind(cause))
        });
        batches
            .into_iter()
            .flatten()
            .chain(ending.filter_map(|()| None))
    }
}

impl File {
    fn objects(self, sorter: &Sorter) -> Box<dyn Iterator<Item = Found> + '_> {
        let Self { name, source, kept } = self;
        let problem = |name: &str, line, message| -> Box<dyn Iterator<Item = Found>> {
            Box::new(iter::once(Found::Problem(Problem {
                file: Some(name.to_owned()),
                line,
                message,
            })))
        };
        match kept.unwrap_or_else(|| source.read()) {
            Err(error) => problem(&name, None, error.root_cause().to_string()),
            Ok(text) => {
                Box::new(
                    parse(text, Dialect::Kubectl).flat_map(move |document| match document {
                        Err(error) => problem(&name, Some(error.line), error.message),
                        Ok(node) => {
                            let name = name.clone();
                            Box::new(
                                unlisted(node)
                                    .map(move |(node, types)| sorter.sort(&name, node, &types)),
                            ) as Box<dyn Iterator<Item = Found>>
                        }
                    }),
                )
            }
        }
    }
}

fn is_namespace(node: &Node) -> bool {
    (node.text_at(&["apiVersion"]), node.text_at(&["kind"])) == (Some("v1"), Some("Namespace"))
        && node.size() <= MOST_VALUES
}
