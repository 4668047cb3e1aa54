//! Which policies each webhook entry runs. `admitctl disable --policy` reads it from an annotation.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

/// An object's annotations hold 256 KiB in all, and client-side apply keeps a copy of each.
const LONGEST_INDEX: usize = 40_000;

/// The policies of one entry, as in [`admission::WebhookEntry::policies`].
type Policies = BTreeMap<String, BTreeMap<String, String>>;

/// Which policies each entry runs, and for which requests, by the entry's name.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct PolicyIndex(pub BTreeMap<String, Policies>);

impl PolicyIndex {
    /// The annotation that holds it.
    pub const ANNOTATION: &str = "lambda-admission/policies";

    /// An index that is too long keeps only the names. That costs calls, and changes no verdict.
    pub fn new(entries: impl IntoIterator<Item = (String, Policies)>) -> Self {
        let mut index = Self(entries.into_iter().collect());
        if json!(index).to_string().len() > LONGEST_INDEX {
            for policies in index.0.values_mut() {
                *policies = Self::matching_everything(policies.values().flat_map(BTreeMap::keys));
            }
        }
        index
    }

    /// What an entry has if nothing is known of its policies but their names.
    pub fn matching_everything<'a>(names: impl IntoIterator<Item = &'a String>) -> Policies {
        let names = names.into_iter().map(|name| (name.clone(), String::new()));
        [("true".to_owned(), names.collect())].into()
    }

    /// Whether any entry runs `rule`.
    pub fn has(&self, rule: &str) -> bool {
        let mut groups = self.0.values().flat_map(BTreeMap::values);
        groups.any(|it| it.contains_key(rule))
    }

    /// The rules that any entry runs.
    pub fn rules(&self) -> BTreeSet<String> {
        let groups = self.0.values().flat_map(BTreeMap::values);
        groups.flat_map(BTreeMap::keys).cloned().collect()
    }
}
