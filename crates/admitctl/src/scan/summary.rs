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
        for rule in BTreeSet::from_iter(entry.denials().map(|it| &it.rule)) {
            let key = (printable(namespace).into_owned(), rule.clone());
            *self.objects.entry(key).or_default() += 1;
        }
        self.violators.add(entry);
    }

    pub fn print(&self) {
        if self.objects.is_empty() {
            return;
        }
        let (mut left, mut middle) = ("NAMESPACE".len(), "RULE".len());
        for (namespace, rule) in self.objects.keys() {
            (left, middle) = (left.max(namespace.len()), middle.max(rule.len()));
        }
        note("");
        note(format!(
            "{:left$}  {:middle$}  OBJECTS",
            "NAMESPACE", "RULE"
        ));
        for ((namespace, rule), objects) in &self.objects {
            note(format!("{namespace:left$}  {rule:middle$}  {objects:>7}"));
        }
        note("");
    }
}
