//! The rules for a CREATE. The first that fails is the answer:
//!
//! 1. The node exists.
//! 2. It has no NodeMaintenance yet.
//! 3. If it is part of OpenShift's control plane, etcd can spare it.

use futures_util::future::join;

use crate::claims::{Claims, Subject};
use crate::cluster::{Cluster, Error, Node, NodeName};
use crate::denial::{Denial, Step};
use crate::quorum;

/// Only reads, so two requests at once can both pass.
pub(crate) async fn check(cluster: &impl Cluster, name: NodeName<'_>) -> Result<(), Denial> {
    let names = [name.as_str()];
    let (node, in_maintenance) = join(cluster.node(name), cluster.in_maintenance(&names)).await;
    let node = exists(node)?;
    is_first(name, in_maintenance)?;
    if !runs_etcd(cluster, &node).await? {
        return Ok(());
    }

    let (budgets, pods) = join(cluster.etcd_budgets(), cluster.etcd_pods(Some(name))).await;
    let budgets = budgets.map_err(Step::Quorum.failed())?;
    let can_spare = match pods {
        Ok(pods) => quorum::can_spare(name, &budgets, &pods, &[]),
        Err(error) => {
            quorum::budget_decides(&budgets).ok_or(Denial::Failed(Step::Quorum, error))?
        }
    };
    can_spare.then_some(()).ok_or(Denial::Quorum)
}

/// The same rules, one request at a time: what is read after the claims are taken cannot be
/// overtaken by another CREATE.
pub(crate) async fn check_with_claims(
    cluster: &impl Cluster,
    name: NodeName<'_>,
    mut claims: Claims<'_>,
) -> Result<(), Denial> {
    let verdict = claim_and_check(cluster, name, &mut claims).await;
    if verdict.is_err() {
        claims.release(cluster).await;
    }
    verdict
}

async fn claim_and_check(
    cluster: &impl Cluster,
    name: NodeName<'_>,
    claims: &mut Claims<'_>,
) -> Result<(), Denial> {
    let node = exists(cluster.node(name).await)?;
    let taken = claims.take(cluster, Subject::Node(&node)).await;
    if taken == Ok(false) {
        // A claim outlasts its create. If that was stored, trying again will not help.
        is_first(name, cluster.in_maintenance(&[name.as_str()]).await)?;
    }
    is_ours(taken, Step::Duplicates)?;

    // The pods come before the budget. An eviction lowers the budget first, and deletes the pod
    // second, so in this order a drain that is under way shows in at least one of them.
    let pods = async {
        if !runs_etcd(cluster, &node).await? {
            return Ok(None);
        }
        is_ours(
            claims.take(cluster, Subject::ControlPlane).await,
            Step::Quorum,
        )?;
        let pods = cluster.etcd_pods(None).await;
        pods.map(Some).map_err(Step::Quorum.failed())
    };
    let pods = match pods.await {
        Ok(Some(pods)) => pods,
        done => {
            // A duplicate outranks whatever stood in the way of the quorum rule.
            is_first(name, cluster.in_maintenance(&[name.as_str()]).await)?;
            return done.map(drop);
        }
    };

    let mut nodes = vec![name.as_str()];
    nodes.extend(pods.iter().map(|pod| pod.spec.node_name.as_str()));
    let (in_maintenance, budgets) =
        join(cluster.in_maintenance(&nodes), cluster.etcd_budgets()).await;
    let draining = is_first(name, in_maintenance)?;
    let budgets = budgets.map_err(Step::Quorum.failed())?;
    let can_spare = quorum::can_spare(name, &budgets, &pods, &draining);
    can_spare.then_some(()).ok_or(Denial::Quorum)
}

fn exists(node: Result<Option<Node>, Error>) -> Result<Node, Denial> {
    node.map_err(Step::Node.failed())?.ok_or(Denial::NoSuchNode)
}

/// Passes on the other nodes that are in maintenance.
fn is_first(name: NodeName<'_>, found: Result<Vec<String>, Error>) -> Result<Vec<String>, Denial> {
    let nodes = found.map_err(Step::Duplicates.failed())?;
    if nodes.iter().any(|node| node == name.as_str()) {
        return Err(Denial::Duplicate);
    }
    Ok(nodes)
}

fn is_ours(taken: Result<bool, Error>, step: Step) -> Result<(), Denial> {
    let is_taken = taken.map_err(step.failed())?;
    is_taken.then_some(()).ok_or(Denial::Claimed(step))
}

/// A worker never waits for discovery.
async fn runs_etcd(cluster: &impl Cluster, node: &Node) -> Result<bool, Denial> {
    Ok(node.is_control_plane()
        && cluster
            .is_openshift()
            .await
            .map_err(Step::Quorum.failed())?)
}
