//! What is known while one rule is parsed. The modules beside this one each add a part of the rule.

use std::collections::BTreeSet;
use std::fmt::Display;

use admission_image::ImageNeeds;
use admission_policy::{Background, Document, Needs};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Loader, Output};

pub(super) struct Parser<'p> {
    pub loader: &'p Loader<'p>,
    pub output: &'p mut Output,
    /// The one that diagnostics point into.
    pub document: &'p Document,
    /// The rule's written name. It is empty in a document that has no rules.
    pub rule: &'p str,
    /// The policy's namespace, which is empty for a ClusterPolicy.
    pub namespace: &'p str,
    /// The variables that are defined here, beside the built-in ones.
    pub names: Vec<String>,
    /// Within a context entry, the names of the entries after it.
    pub later_entries: Vec<String>,
    /// How many `foreach`es this is within.
    pub depth: usize,
    pub needs: Needs,
    pub image_needs: ImageNeeds,
    /// Whether the members of an attestation's predicate are variables here, whatever their names.
    pub has_predicate: bool,
    pub reads_roles: bool,
    /// The leading fields of what its expressions read, such as `request.oldObject.spec`.
    pub paths_read: BTreeSet<Vec<String>>,
    /// What a background rule has been found to need so far.
    pub background: Option<Background>,
    /// The documents that the rule has taken something from.
    pub sources: Vec<Document>,
}

impl<'p> Parser<'p> {
    pub fn new(loader: &'p Loader<'p>, document: &'p Document, output: &'p mut Output) -> Self {
        Self {
            loader,
            output,
            document,
            rule: "",
            namespace: "",
            names: Vec::new(),
            later_entries: Vec::new(),
            depth: 0,
            needs: Needs::default(),
            image_needs: ImageNeeds::default(),
            has_predicate: false,
            reads_roles: false,
            paths_read: BTreeSet::new(),
            background: None,
            sources: vec![document.clone()],
        }
    }

    /// Gives `None`, for the part that could not be parsed.
    pub fn refuse<T>(&mut self, path: &str, problem: impl Display) -> Option<T> {
        let error = self.document.diagnostic(path, self.in_rule(problem));
        self.output.errors.push(error);
        None
    }

    /// Refuses the rule unless `holds`.
    pub fn require(&mut self, holds: bool, path: &str, problem: impl Display) -> Option<()> {
        holds.then_some(()).or_else(|| self.refuse(path, problem))
    }

    pub fn warn(&mut self, path: &str, problem: impl Display) {
        let warning = self.document.diagnostic(path, self.in_rule(problem));
        self.output.warnings.push(warning);
    }

    fn in_rule(&self, problem: impl Display) -> String {
        match self.rule {
            "" => problem.to_string(),
            rule => format!("rule {rule:?}: {problem}"),
        }
    }

    pub fn read<T: DeserializeOwned>(&mut self, path: &str, value: &Value) -> Option<T> {
        let errors = self.output.errors.len();
        let report = |path: &str, problem: &str| {
            self.refuse::<()>(path, problem);
        };
        // Without a misspelt key, a rule would seem to have other mistakes too.
        admission_manifest::deserialize(value.clone(), path, report)
            .filter(|_| self.output.errors.len() == errors)
    }

    /// Parses every item, even after one has been refused.
    pub fn each<W, T>(
        &mut self,
        path: &str,
        written: &[W],
        mut parse: impl FnMut(&mut Self, &str, &W) -> Option<T>,
    ) -> Option<Vec<T>> {
        let items = written.iter().enumerate();
        let parsed =
            Vec::from_iter(items.map(|(index, it)| parse(self, &format!("{path}[{index}]"), it)));
        parsed.into_iter().collect()
    }

    /// Parses a part of the rule that is written in another document.
    pub fn within<T>(&mut self, document: &'p Document, parse: impl FnOnce(&mut Self) -> T) -> T {
        self.sources.push(document.clone());
        let own = (self.document, self.rule);
        (self.document, self.rule) = (document, "");
        let parsed = parse(self);
        (self.document, self.rule) = own;
        parsed
    }

    /// The variables of a `foreach` that is within `depth` others.
    pub fn element_names(depth: usize) -> impl Iterator<Item = String> {
        let names = ["element", "elementIndex"].into_iter();
        names.flat_map(move |name| [name.to_owned(), format!("{name}{depth}")])
    }

    /// Parses what is inside a `foreach`, where its element and its context are defined.
    pub fn with_element<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, depth) = (self.names.len(), self.depth);
        self.names.extend(Self::element_names(depth));
        self.depth += 1;
        let parsed = parse(self);
        self.depth = depth;
        self.names.truncate(outer);
        parsed
    }
}
