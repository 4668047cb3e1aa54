//! Objects that stand in for a cluster, or for what is about to be in one.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// What lookups find before they ask a cluster.
#[derive(Debug, Default)]
pub struct KnownObjects {
    /// By group and resource, and then by namespace and name.
    objects: BTreeMap<[String; 2], BTreeMap<[String; 2], Box<RawValue>>>,
    /// Whether there are no others, so that no cluster is asked.
    pub is_complete: bool,
}

impl KnownObjects {
    /// It replaces one of the same name.
    pub fn insert(&mut self, group: &str, resource: &str, object: &Value) {
        let name = ["namespace", "name"].map(|key| {
            object["metadata"][key]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        });
        let json = to_raw_value(object).expect("a Value is always JSON");
        self.objects
            .entry([group, resource].map(str::to_owned))
            .or_default()
            .insert(name, json);
    }

    /// Those of one resource, by namespace and name.
    pub fn of(&self, group: &str, resource: &str) -> Option<&BTreeMap<[String; 2], Box<RawValue>>> {
        self.objects.get(&[group, resource].map(str::to_owned))
    }
}
