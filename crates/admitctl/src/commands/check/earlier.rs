//! The NodeMaintenances that the input has already created by the time a later one is applied.

use std::collections::HashMap;

use anyhow::Result;
use nodemaintenance_validate::Snapshot;
use serde_json::{Value, json};

/// The name of the first one for each node. It is null with `generateName`.
#[derive(Default)]
pub struct Earlier(HashMap<String, Value>);

impl Earlier {
    pub fn add(&mut self, maintenance: &Value) {
        if let Some(node) = maintenance["spec"]["nodeName"].as_str() {
            let name = &maintenance["metadata"]["name"];
            self.0
                .entry(node.to_owned())
                .or_insert_with(|| name.clone());
        }
    }

    /// If another one has taken its node, a cluster in which the webhook sees just that.
    pub fn rival_of(&self, maintenance: &Value) -> Result<Option<Snapshot>> {
        let node = maintenance["spec"]["nodeName"].as_str().unwrap_or_default();
        let is_another = |name: &Value| name.is_null() || *name != maintenance["metadata"]["name"];
        if !self.0.get(node).is_some_and(is_another) {
            return Ok(None);
        }
        let list = json!({"items": [
            {"kind": "Node", "metadata": {"name": node}},
            {"kind": "NodeMaintenance", "metadata": {}, "spec": {"nodeName": node}},
        ]});
        Ok(Some(Snapshot::from_json(&list.to_string())?))
    }
}
