//! For a webhook that reads the cluster: the objects that have been met so far, as a cluster.
//!
//! An audit cannot let it look in the real one, where each object would be a duplicate of itself.
//! And `check` must show it the objects earlier in the input, which are not there yet.

use std::collections::HashMap;

use admission::Referent;
use serde_json::{Value, json};

/// The first object about each referent.
#[derive(Default)]
pub struct Duplicates(HashMap<(&'static str, String), Value>);

/// The name of what `object` is about.
pub fn referent_of<'a>(object: &'a Value, referent: &Referent) -> &'a str {
    object["spec"][referent.spec_field]
        .as_str()
        .unwrap_or_default()
}

impl Duplicates {
    /// Notes an object, under the one that it is about.
    pub fn add(&mut self, object: &Value, referent: &Referent) {
        let name = referent_of(object, referent);
        let first = || {
            json!({
                "kind": object["kind"],
                "metadata": {"name": object["metadata"]["name"].as_str().unwrap_or_default()},
                "spec": {referent.spec_field: name},
            })
        };
        self.0
            .entry((referent.kind, name.to_owned()))
            .or_insert_with(first);
    }

    /// Applying an object twice makes no duplicate of it, unless its name is generated.
    pub fn of(&self, object: &Value, referent: &Referent) -> Option<&Value> {
        let first = self
            .0
            .get(&(referent.kind, referent_of(object, referent).to_owned()));
        first.filter(|first| first["metadata"]["name"] != object["metadata"]["name"])
    }

    /// A [`Lookups::Snapshot`](crate::webhooks::Lookups::Snapshot) of the referent and the duplicate.
    pub fn snapshot(&self, object: &Value, referent: &Referent) -> String {
        let named =
            json!({"kind": referent.kind, "metadata": {"name": referent_of(object, referent)}});
        json!({"items": Vec::from_iter([&named].into_iter().chain(self.of(object, referent)))})
            .to_string()
    }
}
