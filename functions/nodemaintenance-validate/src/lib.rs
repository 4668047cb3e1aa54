//! The `nodemaintenance-validate` webhook: a NodeMaintenance must name a node that exists, that has
//! none yet, and that etcd can spare.
//!
//! The main type is [`NodeMaintenanceValidate`]. `create` has the rules, `denial` their messages, and
//! `cluster` the lookups that they make.
//!
//! Invariants:
//!
//! - A lookup that a rule needs and that fails is a denial, which asks the user to try again.
//! - Only a valid node name reaches a URL or a selector.
//! - A dry run writes no Lease.

mod claims;
mod cluster;
mod create;
mod denial;
mod hook;
mod live;
mod quorum;
mod settings;
mod snapshot;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use admission::{
    Context, Evaluation, Field, Guard, Operation, Request, Role, Unreadable, Webhook, WebhookSpec,
};
use admission_cluster::ApiServer;
use jiff::Timestamp;

use crate::claims::{Claims, LeaseAccess};
use crate::cluster::{Cluster, NodeName};
use crate::denial::Denial;
pub use crate::hook::HOOK;
use crate::live::Live;
pub use crate::settings::Settings;
pub use crate::snapshot::Snapshot;

/// The `nodemaintenance-validate` webhook. No constructor does any I/O.
pub struct NodeMaintenanceValidate {
    settings: Settings,
    backend: Backend,
}

enum Backend {
    Live(Box<Live>),
    Snapshot(Snapshot),
}

impl Webhook for NodeMaintenanceValidate {
    const SPEC: WebhookSpec = WebhookSpec {
        function: "nodemaintenance-validate",
        name: "vnodemaintenance.kb.io",
        path: "/validate-nodemaintenance-medik8s-io-v1beta1-nodemaintenance",
        role: Role::Validate,
        group: "nodemaintenance.medik8s.io",
        version: "v1beta1",
        kind: "NodeMaintenance",
        resource: "nodemaintenances",
        scale: false,
        namespaced: false,
        timeout_seconds: 15,
        guard: Guard::Everything,
    };

    type Settings = Settings;

    fn has_side_effects(&self) -> bool {
        self.settings.claims
    }

    async fn evaluate(&self, request: &Request<'_>, context: &Context) -> Evaluation {
        if request.operation() == Some(Operation::Update) {
            return evaluate_update(request, context);
        }
        let node = match node_name(&request.object()) {
            Ok(node) => node,
            Err(unreadable) => return unreadable.into(),
        };
        let verdict = match &self.backend {
            Backend::Snapshot(cluster) => {
                self.check_create(cluster, &node, request, context.now)
                    .await
            }
            Backend::Live(live) => {
                let cluster = live.for_review(&self.settings, context.deadline);
                self.check_create(&cluster, &node, request, context.now)
                    .await
            }
        };
        let Err(denial) = verdict else {
            return Evaluation::default();
        };
        match denial.fix_once_stored().filter(|_| request.host.is_audit) {
            Some(fix) => denial.violation(&node).fix(fix).into(),
            None => denial.violation(&node).into(),
        }
    }
}

impl NodeMaintenanceValidate {
    /// Asks the cluster of `KUBECONFIG`, `KUBECONFIG_SECRET_ARN` or `EKS_CLUSTER_NAME`.
    pub fn from_env(settings: Settings) -> Self {
        Self::live(settings, ApiServer::from_env())
    }

    /// Asks no cluster, and never has to wait.
    pub fn from_snapshot(settings: Settings, snapshot: Snapshot) -> Self {
        let backend = Backend::Snapshot(snapshot);
        Self { settings, backend }
    }

    fn live(settings: Settings, api: ApiServer) -> Self {
        let backend = Backend::Live(Box::new(Live::new(api)));
        Self { settings, backend }
    }

    async fn check_create(
        &self,
        cluster: &impl Cluster,
        node: &str,
        request: &Request<'_>,
        now: Timestamp,
    ) -> Result<(), Denial> {
        let node = NodeName::new(node).ok_or(Denial::NoSuchNode)?;
        if !self.settings.claims {
            return create::check(cluster, node).await;
        }
        // The API server has applied `generateName` by now. Other callers may not have.
        let name = request.name();
        let holder = if name.is_empty() {
            request.uid()
        } else {
            &name
        };
        let access = match (request.is_dry_run(), request.host.entry_id) {
            (false, _) => LeaseAccess::Write,
            (true, Some(_)) => LeaseAccess::Read,
            (true, None) => LeaseAccess::Skip,
        };
        let claims = Claims::new(holder, now, access);
        Box::pin(create::check_with_claims(cluster, node, claims)).await
    }
}

/// The one rule for an UPDATE, which makes no lookup.
fn evaluate_update(request: &Request<'_>, context: &Context) -> Evaluation {
    let mut evaluation = context.inspect(request, |object, evaluation| {
        evaluation.read(node_name(object));
    });
    // A name that cannot be read in the stored object may be under repair.
    if let Some(Ok(old)) = request.old_object().as_ref().map(node_name)
        && let Ok(new) = node_name(&request.object())
        && new != old
    {
        evaluation.violate(Denial::NodeChanged.violation(&new));
    }
    evaluation
}

fn node_name<'a>(object: &Field<'a>) -> Result<Cow<'a, str>, Unreadable> {
    Ok(object
        .get("spec")
        .get("nodeName")
        .string()?
        .unwrap_or_default())
}
