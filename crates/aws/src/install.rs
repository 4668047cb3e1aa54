//! Installs or updates functions: all that comes before the cluster can feel it.

use admission_install::objects;
use anyhow::{Result, ensure};
use kube::ResourceExt;

use crate::candidate::Candidates;
use crate::plan::Plan;
use crate::rollout::Rollout;
use crate::sam::Sam;
use crate::target::DeployTarget;
use crate::{DeployOptions, Ending, account, build};

/// Works out what a deploy will do, and refuses one that cannot succeed. It changes nothing.
pub async fn plan(target: &DeployTarget, options: &DeployOptions) -> Result<Plan> {
    let mut previous = target.settled_stack().await?;
    previous.take_if(|stack| stack.failed_to_create());
    if let Some(stack) = &previous {
        target.ensure_working(stack)?;
    }
    let plan = Plan::new(target, options, previous).await?;
    account::ensure_able(target, &plan.parameters).await?;
    Ok(plan)
}

/// Builds the functions, tries them out in a candidate stack, and then rolls them out.
pub async fn run(
    target: &DeployTarget,
    sam: &Sam<'_>,
    options: &DeployOptions,
    plan: &Plan,
) -> Result<Ending> {
    let template = build::template(sam, plan).await?;
    let must_delete_first = ensure_unchanged(target, plan).await?;

    target.cluster.announce(&format!("deploy {target} for"));
    prepare_cluster(target, plan).await?;
    if let Err(failure) = Candidates::of(target).try_out(sam, plan, &template).await {
        log::error!("{failure:#}");
        log::info!(
            "The cluster never called the new version. The code, settings and webhook configurations are as they were"
        );
        return Ok(Ending::Undone);
    }
    ensure_unchanged(target, plan).await?;
    if must_delete_first {
        log::info!("Deleting what is left of a stack that could not be created");
        sam.delete().await?;
    }

    Rollout::new(target, sam, plan, !options.no_register)
        .run(&template)
        .await
}

/// Builds and probes take minutes, and to write back a path secret that has been rotated since is
/// an outage. Says whether a stack that could not be created is in the way.
async fn ensure_unchanged(target: &DeployTarget, plan: &Plan) -> Result<bool> {
    let mut now = target.settled_stack().await?;
    let has_failed = now.take_if(|stack| stack.failed_to_create()).is_some();
    ensure!(
        now == plan.previous && target.template_of(now.as_ref()).await? == plan.previous_template,
        "{target} was changed during the build or the probe, and nothing has been deployed: run this again"
    );
    Ok(has_failed)
}

/// The RBAC goes first, so that new settings are never live without the permissions that they need.
async fn prepare_cluster(target: &DeployTarget, plan: &Plan) -> Result<()> {
    for crd in &plan.crds {
        objects::apply(&target.cluster, crd).await?;
        log::warn!(
            "installed the CRD {}, but no controller: its objects are checked and stored, \
             and nothing acts on them",
            crd.name_any()
        );
    }
    for (object, _) in &plan.rbac {
        objects::apply(&target.cluster, object).await?;
    }
    Ok(())
}
