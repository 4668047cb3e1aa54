//! NodeMaintenances that are duplicates, or whose node is gone.
//!
//! These cannot go through the webhook: judged as new, each would be a duplicate of itself.

use std::collections::HashMap;

use admission_catalog::webhooks::Hook;
use admission_registration::cluster::{Cluster, cause, is_object_name};
use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use serde_json::Value;

use crate::report::{Entry, Flaw};

#[derive(Default)]
pub struct Maintenances {
    first_for_node: HashMap<String, String>,
}

impl Maintenances {
    pub async fn judge(
        &mut self,
        cluster: &Cluster,
        hook: &Hook,
        object: &Value,
        entry: &mut Entry,
    ) -> Result<()> {
        let node = object["spec"]["nodeName"].as_str().unwrap_or_default();
        let finding = |rule: &str, message, fix| Flaw {
            webhook: Some(hook.function()),
            rule: rule.to_owned(),
            denies: true,
            line: None,
            field: "spec.nodeName".to_owned(),
            message,
            fix,
        };
        let nodes = Api::<Node>::all(cluster.client.clone());
        entry.allowed = Some(true);
        if entry.exemption.is_some() {
            // It still makes a duplicate of the next one.
            let first = self.first_for_node.entry(node.to_owned());
            first.or_insert_with(|| entry.name.clone());
        } else if !is_object_name(node)
            || nodes.get_metadata_opt(node).await.map_err(cause)?.is_none()
        {
            let message = format!("invalid nodeName, no node with name {node} found");
            entry.deny(finding(
                "node-exists",
                message,
                "delete it: its node is gone".to_owned(),
            ));
        } else if let Some(first) = self.first_for_node.get(node) {
            let message =
                format!("invalid nodeName, a NodeMaintenance for node {node} already exists");
            entry.deny(finding(
                "one-per-node",
                message,
                format!("delete it, or the NodeMaintenance {first}"),
            ));
        } else {
            self.first_for_node
                .insert(node.to_owned(), entry.name.clone());
        }
        Ok(())
    }
}
