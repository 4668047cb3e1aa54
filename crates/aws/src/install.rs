//! Installs or updates functions: all that comes before the cluster can feel it.

use admission_install::deploy::{Ending, PolicyPlan};
use admission_install::objects;
use anyhow::{Result, ensure};

use crate::options::DeployOptions;
use crate::plan::Plan;
use crate::target::DeployTarget;
use crate::{account, build, candidate, rollout, sam};

/// Works out what a deploy will do, and refuses one that cannot succeed. It changes nothing.
pub async fn plan(
    target: &DeployTarget,
    options: &DeployOptions<'_>,
    policies: &[PolicyPlan<'_>],
) -> Result<Plan> {
    let plan = Plan::new(target, options, policies).await?;
    account::ensure_able(target, &plan.parameters).await?;
    Ok(plan)
}

/// Builds the functions, tries them out in a candidate stack, and then rolls them out.
pub async fn run(target: &DeployTarget, plan: &Plan) -> Result<Ending> {
    let builds = sam::temporary_folder()?;
    let template = build::template(target, plan, builds.path()).await?;
    ensure_unchanged(target, plan).await?;

    target.cluster.announce(&format!("deploy {target} for"));
    prepare_cluster(target, plan).await?;
    if let Err(failure) = candidate::try_out(target, plan, &template).await {
        log::error!("{failure:#}");
        log::info!(
            "The cluster never called the new version. The code, settings and webhook configurations are as they were"
        );
        return Ok(Ending::Undone);
    }
    ensure_unchanged(target, plan).await?;
    if plan.previous.is_none()
        && (target.settled_stack().await?).is_some_and(|it| it.failed_to_create())
    {
        log::info!("Deleting what is left of a stack that could not be created");
        sam::delete(target).await?;
    }
    rollout::run(target, plan, &template).await
}

/// Builds and probes take minutes, and to write back a path secret that has been rotated since is
/// an outage.
async fn ensure_unchanged(target: &DeployTarget, plan: &Plan) -> Result<()> {
    ensure!(
        target.deployment().await? == plan.previous,
        "{target} was changed during the build or the probe, and nothing has been deployed: run this again"
    );
    Ok(())
}

/// The RBAC goes first, so that new settings are never live without the permissions that they need.
async fn prepare_cluster(target: &DeployTarget, plan: &Plan) -> Result<()> {
    for crd in &plan.crds {
        objects::apply(&target.cluster, crd).await?;
        log::warn!(
            "installed the CRD {}, but no controller: its objects are checked and stored, \
             and nothing acts on them",
            objects::name_of(crd)
        );
    }
    for (object, _) in &plan.rbac {
        objects::apply(&target.cluster, object).await?;
    }
    Ok(())
}
