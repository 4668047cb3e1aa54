//! Violators by namespace and rule.

use std::collections::{BTreeMap, BTreeSet};

use super::suggest::Violators;
use crate::report::Entry;
use crate::terminal::{note, printable};

#[derive(Default)]
pub struct Summary {
    objects: BTreeMap<(String, String), usize>,
    pub violators: Violators,
}

impl Summary {
    pub fn add(&mut self, entry: &Entry) {
        let namespace = entry.namespace.as_deref().unwrap_or("(cluster)");
        let denials = || entry.findings.iter().filter(|finding| finding.denies);
        for rule in denials()
            .map(|finding| &finding.rule)
            .collect::<BTreeSet<_>>()
        {
            *self
                .objects
                .entry((namespace.to_owned(), rule.clone()))
                .or_default() += 1;
        }
        self.violators.add(entry);
    }

    pub fn print(&self) {
        if self.objects.is_empty() {
            return;
        }
        let heading = ("NAMESPACE".to_owned(), "RULE".to_owned());
        let labels = || self.objects.keys().chain([&heading]);
        let left = labels()
            .map(|(namespace, _)| namespace.len())
            .max()
            .unwrap_or_default();
        let middle = labels()
            .map(|(_, rule)| rule.len())
            .max()
            .unwrap_or_default();
        note("");
        note(format_args!(
            "{:left$}  {:middle$}  OBJECTS",
            heading.0, heading.1
        ));
        for ((namespace, rule), objects) in &self.objects {
            note(format_args!(
                "{:left$}  {rule:middle$}  {objects:>7}",
                printable(namespace)
            ));
        }
        note("");
    }
}
