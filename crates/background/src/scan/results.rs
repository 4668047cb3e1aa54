//! One result for each rule that matches an object.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use admission::{Decision, Outcome, ResultKind, RuleName, shorten};

use super::workloads::Findings;

/// A report holds one for each rule, and etcd holds a report for each object.
const LONGEST_MESSAGE: usize = 1000;

/// The worst result of each rule for one object, by the rule's name.
#[derive(Clone, Debug, Default)]
pub struct Results(BTreeMap<String, (RuleName, ResultKind, String)>);

impl Results {
    /// Those of the function that validates. A rule that fails in several ways has every message.
    pub fn of(decision: &Decision) -> Self {
        let mut results = Self::default();
        for result in &decision.results {
            let message = match &result.outcome {
                Outcome::Fail(violation) | Outcome::Existing(violation) => &violation.message,
                Outcome::NotChecked(why) => why,
                Outcome::Excepted { exception, .. } => &format!("PolicyException {exception}"),
                Outcome::Exempt => decision.exemption.as_deref().unwrap_or_default(),
                Outcome::Pass | Outcome::Patch => "",
            };
            let new = || (result.rule.clone(), result.kind(), String::new());
            let known = results.0.entry(result.rule.to_string()).or_insert_with(new);
            if result.kind() > known.1 {
                *known = new();
            }
            if result.kind() == known.1 && !known.2.contains(message) {
                let separator = if known.2.is_empty() { "" } else { "; " };
                known.2 = shorten(&format!("{}{separator}{message}", known.2), LONGEST_MESSAGE)
                    .into_owned();
            }
        }
        results
    }

    /// Each rule, with its result and its message.
    pub fn iter(&self) -> impl Iterator<Item = (&RuleName, ResultKind, &str)> {
        self.0
            .values()
            .map(|(rule, kind, message)| (rule, *kind, message.as_str()))
    }

    /// Whether no rule matched.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Findings for Results {
    fn merge(&mut self, dependent: Self) {
        for (name, result) in dependent.0 {
            match self.0.entry(name) {
                Entry::Occupied(known) if known.get().1 >= result.1 => {}
                entry => _ = entry.insert_entry(result),
            }
        }
    }

    fn matter_for_a_future_pod(&self) -> bool {
        !self.is_empty()
    }
}
