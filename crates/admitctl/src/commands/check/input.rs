//! Reads the files, a little ahead of whoever evaluates them: that takes about as long.

use std::panic::resume_unwind;
use std::sync::{Arc, mpsc};
use std::{iter, mem, thread};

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
        let file = |source: Source| File {
            name: match source.is_stdin() {
                true => stdin_name.into(),
                false => source.to_string().into(),
            },
            source,
            kept: None,
        };
        Self(sources.into_iter().map(file).collect())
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
            let copy = match &text {
                Ok(it) if it.contains("Namespace") || it.contains("CustomResourceDefinition") => {
                    it.clone()
                }
                _ => String::new(),
            };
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
            let (mut batch, mut values) = (Vec::new(), 0);
            let mut hand_over = |found: Found| {
                values += found.size();
                batch.push(found);
                if values < VALUES_PER_BATCH {
                    return Ok(());
                }
                values = 0;
                sender.send(mem::take(&mut batch))
            };
            for file in self.0 {
                file.read(&sorter, &mut hand_over)?;
            }
            sender.send(batch)
        });
        // A parser that died must not look like the end of the files.
        let ending = iter::once_with(|| parser.join().unwrap_or_else(|it| resume_unwind(it)));
        let found = batches.into_iter().flatten();
        found.chain(ending.filter_map(|_| None))
    }
}

impl File {
    /// Stops when `emit` fails.
    fn read<E>(
        self,
        sorter: &Sorter,
        mut emit: impl FnMut(Found) -> Result<(), E>,
    ) -> Result<(), E> {
        let problem = |line, message| Found::Problem(Problem::new(Some(&self.name), line, message));
        let text = match self.kept.unwrap_or_else(|| self.source.read()) {
            Ok(text) => text,
            Err(error) => return emit(problem(None, error.root_cause().to_string())),
        };
        parse(text, Dialect::Kubectl).try_for_each(|document| match document {
            Ok(node) => unlisted(node)
                .try_for_each(|(node, types)| emit(sorter.sort(&self.name, node, &types))),
            Err(error) => emit(problem(Some(error.line), error.message)),
        })
    }
}

fn is_namespace(node: &Node) -> bool {
    (node.text_at(&["apiVersion"]), node.text_at(&["kind"])) == (Some("v1"), Some("Namespace"))
        && node.size() <= MOST_VALUES
}
