//! A snapshot with Leases, that records what it is asked and fails on request.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;

use crate::claims::{Claims, LeaseAccess};
use crate::cluster::{Budget, Cluster, Error, Node, NodeName, Pod};
use crate::denial::Denial;
use crate::{Snapshot, create};

#[derive(Default)]
pub(super) struct Fake {
    snapshot: Snapshot,
    pub(super) failing: RefCell<Vec<&'static str>>,
    pub(super) asked: RefCell<Vec<&'static str>>,
    pub(super) leases: RefCell<BTreeMap<String, Lease>>,
    pub(super) seconds: Cell<i64>,
    pub(super) dry_run: Cell<bool>,
    version: Cell<u64>,
}

impl Fake {
    pub(super) fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            ..Self::default()
        }
    }

    pub(super) fn failing(self, lookups: &[&'static str]) -> Self {
        self.failing.replace(lookups.to_vec());
        self
    }

    pub(super) async fn create(&self, node: &str) -> Result<(), Denial> {
        create::check(self, NodeName::new(node).unwrap()).await
    }

    /// A CREATE of the object `holder`, with the setting `claims`.
    pub(super) async fn claim(&self, holder: &str, node: &str) -> Result<(), Denial> {
        let now = Timestamp::UNIX_EPOCH + SignedDuration::from_secs(self.seconds.get());
        let access = if self.dry_run.get() {
            LeaseAccess::Read
        } else {
            LeaseAccess::Write
        };
        let claims = Claims::new(holder, now, access);
        create::check_with_claims(self, NodeName::new(node).unwrap(), claims).await
    }

    /// Each held Lease, as `name=holder`.
    pub(super) fn held(&self) -> Vec<String> {
        let holder = |lease: &Lease| lease.spec.clone()?.holder_identity;
        (self.leases.borrow().iter())
            .filter_map(|(name, lease)| Some(format!("{name}={}", holder(lease)?)))
            .collect()
    }

    /// Lets other requests take a step, as a round trip would.
    async fn ask(&self, lookup: &'static str) -> Result<(), Error> {
        self.asked.borrow_mut().push(lookup);
        tokio::task::yield_now().await;
        if self.failing.borrow().contains(&lookup) {
            return Err(Error::TimedOut(lookup));
        }
        Ok(())
    }
}

impl Cluster for Fake {
    async fn node(&self, name: NodeName<'_>) -> Result<Option<Node>, Error> {
        self.ask("node").await?;
        self.snapshot.node(name).await
    }

    async fn in_maintenance(&self, nodes: &[&str]) -> Result<Vec<String>, Error> {
        self.ask("maintenances").await?;
        self.snapshot.in_maintenance(nodes).await
    }

    async fn is_openshift(&self) -> Result<bool, Error> {
        self.ask("discovery").await?;
        self.snapshot.is_openshift().await
    }

    async fn etcd_budgets(&self) -> Result<Vec<Budget>, Error> {
        self.ask("budgets").await?;
        self.snapshot.etcd_budgets().await
    }

    async fn etcd_pods(&self, on: Option<NodeName<'_>>) -> Result<Vec<Pod>, Error> {
        self.ask("pods").await?;
        self.snapshot.etcd_pods(on).await
    }

    async fn lease(&self, name: &str) -> Result<Option<Lease>, Error> {
        self.ask("lease").await?;
        Ok(self.leases.borrow().get(name).cloned())
    }

    async fn swap_lease(&self, lease: &Lease) -> Result<Option<Lease>, Error> {
        self.ask("swap").await?;
        let name = lease.metadata.name.clone().unwrap();
        let mut leases = self.leases.borrow_mut();
        let stored = leases
            .get(&name)
            .and_then(|it| it.metadata.resource_version.clone());
        if stored != lease.metadata.resource_version {
            return Ok(None);
        }
        self.version.set(self.version.get() + 1);
        let mut lease = lease.clone();
        lease.metadata.resource_version = Some(self.version.get().to_string());
        leases.insert(name, lease.clone());
        Ok(Some(lease))
    }
}
