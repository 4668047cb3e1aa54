//! Short-lived Leases that let one CREATE at a time through, per node and per control plane.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta, OwnerReference};

use crate::cluster::{Cluster, Error, Node};

/// The API server gives up on a create 34 s after it began, so by then the object is stored or
/// never will be. The rest is room for clocks that disagree.
const LIFE_SECONDS: i32 = 40;
/// A lost swap is followed by a read, which nearly always shows the winner's live claim.
const MAX_SWAPS: usize = 3;

/// What a claim is for.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Node(&'a Node),
    ControlPlane,
}

/// What a review does with the Leases.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LeaseAccess {
    Write,
    /// The API server's dry run gets the verdict that the write would.
    Read,
    /// `admitctl check` asks about a later write, and its user need not have the function's RBAC.
    Skip,
}

/// One review's claims.
pub(crate) struct Claims<'a> {
    holder: &'a str,
    now: Timestamp,
    access: LeaseAccess,
    /// For each claim taken, the write that undoes it.
    undo: Vec<Lease>,
}

impl<'a> Claims<'a> {
    /// `holder` is the object's name, so that a retry of the same request passes.
    pub(crate) fn new(holder: &'a str, now: Timestamp, access: LeaseAccess) -> Self {
        Self {
            holder,
            now,
            access,
            undo: Vec::new(),
        }
    }

    /// Returns false if someone else's claim is live.
    pub(crate) async fn take(
        &mut self,
        cluster: &impl Cluster,
        subject: Subject<'_>,
    ) -> Result<bool, Error> {
        if self.access == LeaseAccess::Skip {
            return Ok(true);
        }
        let name = subject.lease_name();
        for _ in 0..MAX_SWAPS {
            let found = cluster.lease(&name).await?;
            let mut lease = found.unwrap_or_else(|| subject.new_lease());
            let live = lease.spec.take().filter(|spec| self.is_live(spec));
            if live
                .as_ref()
                .is_some_and(|spec| spec.holder_identity.as_deref() != Some(self.holder))
            {
                return Ok(false);
            }
            if self.access == LeaseAccess::Read {
                return Ok(true);
            }
            lease.spec = Some(LeaseSpec {
                holder_identity: Some(self.holder.to_owned()),
                lease_duration_seconds: Some(LIFE_SECONDS),
                renew_time: Some(MicroTime(self.now)),
                ..LeaseSpec::default()
            });
            if let Some(stored) = cluster.swap_lease(&lease).await? {
                // An earlier try under this name may be on its way into etcd. If this one is
                // denied, that one's claim must stand.
                self.undo.push(Lease {
                    spec: live,
                    ..stored
                });
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A claim that cannot be released lapses by itself, and one that has changed is no longer
    /// this review's.
    pub(crate) async fn release(self, cluster: &impl Cluster) {
        for lease in self.undo.iter().rev() {
            let _ = cluster.swap_lease(lease).await;
        }
    }

    fn is_live(&self, spec: &LeaseSpec) -> bool {
        let is_held = spec
            .holder_identity
            .as_ref()
            .is_some_and(|it| !it.is_empty());
        let life = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(0).into());
        let renewed = spec.renew_time.as_ref();
        is_held && renewed.is_some_and(|MicroTime(at)| self.now.duration_since(*at) < life)
    }
}

impl Subject<'_> {
    /// By uid, since a node's name may leave no room for a prefix, and since the Lease of a
    /// deleted node of the same name is about to be collected.
    fn lease_name(self) -> String {
        match self {
            Self::Node(node) => format!("node-{}", node.metadata.uid),
            Self::ControlPlane => "control-plane".to_owned(),
        }
    }

    fn new_lease(self) -> Lease {
        let owner_references = match self {
            Self::Node(node) => Some(vec![OwnerReference {
                api_version: "v1".to_owned(),
                kind: "Node".to_owned(),
                name: node.metadata.name.clone(),
                uid: node.metadata.uid.clone(),
                ..OwnerReference::default()
            }]),
            Self::ControlPlane => None,
        };
        let label = ("app.kubernetes.io/name".into(), "lambda-admission".into());
        let metadata = ObjectMeta {
            name: Some(self.lease_name()),
            labels: Some([label].into()),
            owner_references,
            ..ObjectMeta::default()
        };
        Lease {
            metadata,
            spec: None,
        }
    }
}
