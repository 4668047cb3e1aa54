//! Picks the objects that a webhook is for out of people's files.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::{iter, panic, thread};

use admission_catalog::webhooks::Hook;
use admission_manifest as input;
use admission_manifest::{Dialect, Node, Source};
use serde_json::Value;

use crate::report::{Entry, Problem};

/// Documents are handed over in batches, so that the two threads seldom wake each other.
const BATCH: usize = 32;
const BATCHES_AHEAD: usize = 4;

pub enum Found {
    Manifest(Manifest),
    /// With a warning, where the author may have expected it to be checked.
    Skipped(Option<Problem>),
    Problem(Problem),
}

pub struct Manifest {
    /// The first of the webhooks for its kind.
    pub hook: &'static Hook,
    pub node: Node,
    pub namespace: Option<String>,
    file: Arc<str>,
}

/// Kind, namespace and name.
pub type Key = (&'static str, Option<String>, Option<String>);

impl Manifest {
    pub fn name(&self) -> Option<&str> {
        metadata(&self.node, "name")
    }

    pub fn key(&self) -> Key {
        (
            self.hook.registration.kind,
            self.namespace.clone(),
            self.name().map(str::to_owned),
        )
    }

    pub fn object(&self) -> Value {
        let mut object = self.node.to_value();
        // The items of a list from the API have neither.
        object["apiVersion"] = self.hook.api_version().into();
        object["kind"] = self.hook.registration.kind.into();
        object
    }

    pub fn entry(&self) -> Entry {
        Entry {
            file: Some(self.file.to_string()),
            line: Some(self.node.line),
            api_version: self.hook.api_version(),
            kind: self.hook.registration.kind.to_owned(),
            namespace: self.namespace.clone(),
            name: self
                .name()
                .or_else(|| metadata(&self.node, "generateName"))
                .unwrap_or_default()
                .to_owned(),
            ..Entry::default()
        }
    }
}

fn metadata<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get("metadata")?
        .get(key)?
        .as_str()
        .filter(|text| !text.is_empty())
}

/// Parses on a thread of its own, a little ahead of the caller: judging takes about as long.
pub fn find(
    paths: &[PathBuf],
    hooks: &[&'static Hook],
    namespace: &str,
) -> impl Iterator<Item = Found> + use<> {
    let (paths, hooks, namespace) = (paths.to_vec(), hooks.to_vec(), namespace.to_owned());
    let (sender, batches) = mpsc::sync_channel::<Vec<Found>>(BATCHES_AHEAD);
    let parser = thread::spawn(move || {
        let mut found = read(&paths, &hooks, &namespace).peekable();
        while found.peek().is_some() && sender.send(found.by_ref().take(BATCH).collect()).is_ok() {}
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

fn read<'a>(
    paths: &[PathBuf],
    hooks: &'a [&'static Hook],
    namespace: &'a str,
) -> impl Iterator<Item = Found> + use<'a> {
    input::sources(paths)
        .into_iter()
        .flat_map(move |source| -> Box<dyn Iterator<Item = Found>> {
            let (file, text) = match source {
                Ok(source) => (source.to_string(), source.read()),
                Err(error) => (
                    Source(error.path().map(Into::into).unwrap_or_default()).to_string(),
                    Err(error.into()),
                ),
            };
            let sorter = Sorter {
                file: file.into(),
                hooks,
                namespace,
            };
            match text {
                Ok(text) => Box::new(input::parse(text, Dialect::Kubectl).flat_map(
                    move |document| match document {
                        Ok(node) => sorter.sort(node, None),
                        Err(error) => vec![Found::Problem(
                            sorter.remark(Some(error.line), error.message),
                        )],
                    },
                )),
                Err(error) => Box::new(iter::once(Found::Problem(
                    sorter.remark(None, error.root_cause().to_string()),
                ))),
            }
        })
}

struct Sorter<'a> {
    file: Arc<str>,
    hooks: &'a [&'static Hook],
    namespace: &'a str,
}

impl Sorter<'_> {
    /// `implied` is the apiVersion and kind that the enclosing list gives its items.
    fn sort(&self, node: Node, implied: Option<(&str, &str)>) -> Vec<Found> {
        let text = |key| node.get(key).and_then(Node::as_str).unwrap_or_default();
        let (version, kind) = match (text("apiVersion"), text("kind"), implied) {
            ("", "", Some(implied)) => implied,
            (version, kind, _) => (version, kind),
        };
        if let (Some(item_kind), Some(items)) = (
            kind.strip_suffix("List"),
            node.get("items").and_then(Node::items),
        ) {
            return items
                .iter()
                .flat_map(|item| self.sort(item.clone(), Some((version, item_kind))))
                .collect();
        }
        let is_its_hook =
            |hook: &&&Hook| hook.registration.kind == kind && hook.api_version() == version;
        vec![match self.hooks.iter().find(is_its_hook) {
            Some(hook) => self.manifest(hook, node),
            None => self.stranger(&node, version, kind),
        }]
    }

    /// No webhook is for it. If that may be a typo, it must not pass in silence.
    fn stranger(&self, node: &Node, version: &str, kind: &str) -> Found {
        let problem = |message: &str| Found::Problem(self.remark(Some(node.line), message));
        let warning = |message: &str| Found::Skipped(Some(self.remark(Some(node.line), message)));
        let items = node.items().unwrap_or_default();
        if items.iter().any(|item| item.get("apiVersion").is_some()) {
            return problem("kubectl takes no bare array of objects: make it the items of a List");
        }
        if kind.is_empty() && self.hooks.iter().any(|hook| hook.api_version() == version) {
            return problem(&format!("this {version} object has no kind"));
        }
        if kind.is_empty() {
            return warning("skipped a document that has no kind");
        }
        if !version.is_empty()
            && !kind
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        {
            return problem(&format!(
                "{} is not the name of a kind",
                admission::quote(kind)
            ));
        }
        let is_namesake = |hook: &&&Hook| hook.registration.kind.eq_ignore_ascii_case(kind);
        match self.hooks.iter().find(is_namesake) {
            Some(_) if version.is_empty() => problem(&format!("this {kind} has no apiVersion")),
            Some(hook) if is_meant_for(hook, version) => warning(&format!(
                "skipped {kind} {}: {version} {kind} is removed or unknown. Use {} {}",
                metadata(node, "name").unwrap_or_default(),
                hook.api_version(),
                hook.registration.kind,
            )),
            _ => Found::Skipped(None),
        }
    }

    fn manifest(&self, hook: &'static Hook, node: Node) -> Found {
        // `name: 1` and `namespace: no` are not text in YAML, and kubectl refuses them.
        for key in ["name", "namespace"] {
            if let Some(field) = node.get("metadata").and_then(|metadata| metadata.get(key))
                && !matches!(field.to_value(), Value::String(_) | Value::Null)
            {
                let message = format!("metadata.{key} must be text: put it in quotes");
                return Found::Problem(self.remark(Some(field.line), message));
            }
        }
        if metadata(&node, "name")
            .or_else(|| metadata(&node, "generateName"))
            .is_none()
        {
            let message = format!("this {} has no metadata.name", hook.registration.kind);
            return Found::Problem(self.remark(Some(node.line), message));
        }
        let namespace = metadata(&node, "namespace").unwrap_or(self.namespace);
        let namespace = hook.registration.namespaced.then(|| namespace.to_owned());
        Found::Manifest(Manifest {
            hook,
            node,
            namespace,
            file: self.file.clone(),
        })
    }

    fn remark(&self, line: Option<usize>, message: impl Into<String>) -> Problem {
        Problem {
            file: Some(self.file.to_string()),
            line,
            message: message.into(),
        }
    }
}

/// Only `Deployment` is so common a word that others' CRDs, whose groups have a dot, use it too.
fn is_meant_for(hook: &Hook, api_version: &str) -> bool {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    hook.is_for_custom_resource() || !group.contains('.')
}
