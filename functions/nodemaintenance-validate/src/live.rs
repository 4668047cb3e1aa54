//! The rules' questions, as requests to a real API server.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use admission_cluster::{ApiServer, Collection};
use k8s_openapi::api::coordination::v1::Lease;

use crate::Settings;
use crate::cluster::{Budget, Cluster, ETCD_NAMESPACE, Error, Maintenance, Node, NodeName, Pod};

/// Reads end this much early, so that a denial for a read that hung still releases its claims.
const TIME_TO_RELEASE: Duration = Duration::from_millis(500);

const NODES: Collection = v1("", "nodes", None);
const ETCD_BUDGETS: Collection = v1("policy", "poddisruptionbudgets", Some(ETCD_NAMESPACE));
const ETCD_PODS: Collection = v1("", "pods", Some(ETCD_NAMESPACE));
const MAINTENANCES: Collection = Collection {
    version: "v1beta1",
    ..v1("nodemaintenance.medik8s.io", "nodemaintenances", None)
};

const fn v1<'a>(group: &'a str, resource: &'a str, namespace: Option<&'a str>) -> Collection<'a> {
    Collection {
        group,
        version: "v1",
        resource,
        namespace,
    }
}

/// What lasts from one review to the next.
pub(crate) struct Live {
    api: ApiServer,
    is_openshift: OnceLock<bool>,
}

impl Live {
    pub(crate) fn new(api: ApiServer) -> Self {
        Self {
            api,
            is_openshift: OnceLock::new(),
        }
    }

    pub(crate) fn for_review<'a>(
        &'a self,
        settings: &'a Settings,
        deadline: Instant,
    ) -> Lookups<'a> {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let held_back = if settings.claims {
            TIME_TO_RELEASE.min(time_left / 4)
        } else {
            Duration::ZERO
        };
        Lookups {
            api: &self.api,
            is_openshift: &self.is_openshift,
            leases: v1(
                "coordination.k8s.io",
                "leases",
                Some(&settings.claims_namespace),
            ),
            deadline: deadline - held_back,
            write_deadline: deadline,
        }
    }
}

pub(crate) struct Lookups<'a> {
    api: &'a ApiServer,
    is_openshift: &'a OnceLock<bool>,
    leases: Collection<'a>,
    deadline: Instant,
    write_deadline: Instant,
}

impl Cluster for Lookups<'_> {
    async fn node(&self, name: NodeName<'_>) -> Result<Option<Node>, Error> {
        self.api
            .get_metadata(NODES, name.as_str(), self.deadline)
            .await
    }

    async fn in_maintenance(&self, nodes: &[&str]) -> Result<Vec<String>, Error> {
        // The operator's CRD has no selectable fields, so the server cannot filter.
        let is_wanted = |it: &Maintenance| nodes.contains(&it.spec.node_name.as_str());
        let found = self.api.list(MAINTENANCES, None, is_wanted, self.deadline);
        Ok(found
            .await?
            .into_iter()
            .map(|it| it.spec.node_name)
            .collect())
    }

    async fn is_openshift(&self) -> Result<bool, Error> {
        if let Some(&known) = self.is_openshift.get() {
            return Ok(known);
        }
        let served = self
            .api
            .serves("config.openshift.io/v1", "ClusterVersion", self.deadline);
        let served = served.await?;
        Ok(*self.is_openshift.get_or_init(|| served))
    }

    async fn etcd_budgets(&self) -> Result<Vec<Budget>, Error> {
        self.api
            .list(ETCD_BUDGETS, None, |_| true, self.deadline)
            .await
    }

    async fn etcd_pods(&self, on: Option<NodeName<'_>>) -> Result<Vec<Pod>, Error> {
        let selector = on.map(|node| format!("spec.nodeName={node}"));
        self.api
            .list(ETCD_PODS, selector, |_| true, self.deadline)
            .await
    }

    async fn lease(&self, name: &str) -> Result<Option<Lease>, Error> {
        self.api.get(self.leases, name, self.deadline).await
    }

    async fn swap_lease(&self, lease: &Lease) -> Result<Option<Lease>, Error> {
        let (api, leases, deadline) = (self.api, self.leases, self.write_deadline);
        match (&lease.metadata.name, &lease.metadata.resource_version) {
            (Some(name), Some(_)) => api.replace(leases, name, lease, deadline).await,
            _ => api.create(leases, lease, deadline).await,
        }
    }
}
