//! A cluster's objects at one moment, for evaluating a captured review without the cluster.

use k8s_openapi::api::coordination::v1::Lease;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Budget, Cluster, ETCD_NAMESPACE, Error, Maintenance, Node, NodeName, Pod};

/// The objects that the rules read. The default is an empty cluster.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    nodes: Vec<Node>,
    maintenances: Vec<Maintenance>,
    etcd_budgets: Vec<Budget>,
    etcd_pods: Vec<Pod>,
    is_openshift: bool,
}

impl Snapshot {
    /// Reads a `v1` List, as `kubectl get -o json` prints it, and skips what no rule reads.
    /// A ClusterVersion, or its CRD, makes the cluster OpenShift.
    pub fn from_json(list: &str) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Value>,
        }

        let mut snapshot = Self::default();
        for item in serde_json::from_str::<List>(list)?.items {
            let metadata = &item["metadata"];
            let is_etcd = metadata["namespace"] == ETCD_NAMESPACE;
            match item["kind"].as_str().unwrap_or_default() {
                "Node" => snapshot.nodes.push(Node::deserialize(&item)?),
                "NodeMaintenance" => snapshot.maintenances.push(Maintenance::deserialize(&item)?),
                "PodDisruptionBudget" if is_etcd => {
                    snapshot.etcd_budgets.push(Budget::deserialize(&item)?);
                }
                "Pod" if is_etcd => snapshot.etcd_pods.push(Pod::deserialize(&item)?),
                "ClusterVersion" => snapshot.is_openshift = true,
                "CustomResourceDefinition" => {
                    snapshot.is_openshift |=
                        metadata["name"] == "clusterversions.config.openshift.io";
                }
                _ => {}
            }
        }
        Ok(snapshot)
    }
}

impl Cluster for Snapshot {
    async fn node(&self, name: NodeName<'_>) -> Result<Option<Node>, Error> {
        let found = self
            .nodes
            .iter()
            .find(|it| it.metadata.name == name.as_str());
        Ok(found.cloned())
    }

    async fn in_maintenance(&self, nodes: &[&str]) -> Result<Vec<String>, Error> {
        let all = self.maintenances.iter().map(|it| &it.spec.node_name);
        Ok(all
            .filter(|node| nodes.contains(&node.as_str()))
            .cloned()
            .collect())
    }

    async fn is_openshift(&self) -> Result<bool, Error> {
        Ok(self.is_openshift)
    }

    async fn etcd_budgets(&self) -> Result<Vec<Budget>, Error> {
        Ok(self.etcd_budgets.clone())
    }

    async fn etcd_pods(&self, on: Option<NodeName<'_>>) -> Result<Vec<Pod>, Error> {
        let is_wanted = |pod: &&Pod| on.is_none_or(|node| pod.spec.node_name == node.as_str());
        Ok(self.etcd_pods.iter().filter(is_wanted).cloned().collect())
    }

    /// Nothing races in a snapshot: every claim is free, and none is kept.
    async fn lease(&self, _: &str) -> Result<Option<Lease>, Error> {
        Ok(None)
    }

    async fn swap_lease(&self, lease: &Lease) -> Result<Option<Lease>, Error> {
        Ok(Some(lease.clone()))
    }
}
