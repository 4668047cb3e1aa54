//! All that the rules may ask of a cluster, and all that they read of its objects.

use std::collections::BTreeMap;
use std::fmt;

pub(crate) use admission_cluster::Error;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

pub(crate) const ETCD_NAMESPACE: &str = "openshift-etcd";

pub(crate) trait Cluster {
    async fn node(&self, name: NodeName<'_>) -> Result<Option<Node>, Error>;

    /// Those of these nodes that have a NodeMaintenance, be it a terminating one.
    async fn in_maintenance(&self, nodes: &[&str]) -> Result<Vec<String>, Error>;

    async fn is_openshift(&self) -> Result<bool, Error>;

    async fn etcd_budgets(&self) -> Result<Vec<Budget>, Error>;

    /// The pods in etcd's namespace: those on one node, or all.
    async fn etcd_pods(&self, on: Option<NodeName<'_>>) -> Result<Vec<Pod>, Error>;

    async fn lease(&self, name: &str) -> Result<Option<Lease>, Error>;

    /// Compare and swap: creates the Lease, or replaces the `resourceVersion` that it carries.
    /// Returns it as stored, or `None` if someone else wrote first.
    async fn swap_lease(&self, lease: &Lease) -> Result<Option<Lease>, Error>;
}

/// A name that a Node can have. Nothing else reaches a URL or a selector.
#[derive(Clone, Copy)]
pub(crate) struct NodeName<'a>(&'a str);

impl<'a> NodeName<'a> {
    /// Kubernetes' DNS subdomain, which does not limit the length of each label.
    pub(crate) fn new(name: &'a str) -> Option<Self> {
        admission::is_subdomain(name).then_some(Self(name))
    }

    pub(crate) fn as_str(self) -> &'a str {
        self.0
    }
}

impl fmt::Display for NodeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Node {
    pub(crate) metadata: Metadata,
}

impl Node {
    pub(crate) fn is_control_plane(&self) -> bool {
        [
            "node-role.kubernetes.io/master",
            "node-role.kubernetes.io/control-plane",
        ]
        .iter()
        .any(|key| self.metadata.labels.contains_key(*key))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Placement {
    pub(crate) node_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Maintenance {
    pub(crate) spec: Placement,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Budget {
    pub(crate) spec: BudgetSpec,
    pub(crate) status: BudgetStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct BudgetSpec {
    pub(crate) selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BudgetStatus {
    pub(crate) disruptions_allowed: i64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pod {
    pub(crate) metadata: Metadata,
    pub(crate) spec: Placement,
    status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl Pod {
    /// The status of the Ready condition: `True`, `False` or `Unknown`.
    pub(crate) fn ready(&self) -> Option<&str> {
        let ready = self
            .status
            .conditions
            .iter()
            .find(|it| it.r#type == "Ready");
        ready.map(|condition| condition.status.as_str())
    }
}
