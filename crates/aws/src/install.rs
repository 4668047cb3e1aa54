//! Installs or updates functions: all that comes before the cluster can feel it.

use admission_install::objects;
use anyhow::{Result, ensure};
use kube::ResourceExt;

use crate::candidate::Candidates;
use crate::plan::Plan;
use crate::rollout::Rollout;
use crate::sam::Sam;
use crate::site::Site;
use crate::{DeployOptions, Ending, account, build};

/// Changes nothing.
pub async fn plan(site: &Site, order: &DeployOptions) -> Result<Plan> {
    let mut previous = site.settled_stack().await?;
    previous.take_if(|stack| stack.failed_to_create());
    if let Some(stack) = &previous {
        site.ensure_working(stack)?;
    }
    let plan = Plan::new(site, order, previous).await?;
    account::ensure_able(site, &plan.parameters).await?;
    Ok(plan)
}

pub async fn run(site: &Site, sam: &Sam<'_>, order: &DeployOptions, plan: &Plan) -> Result<Ending> {
    let template = build::template(sam, plan).await?;
    let must_delete_first = ensure_unchanged(site, plan).await?;

    site.cluster.announce(&format!("deploy {site} for"));
    prepare_cluster(site, plan).await?;
    if let Err(failure) = Candidates::of(site).try_out(sam, plan, &template).await {
        log::error!("{failure:#}");
        log::info!(
            "The cluster never called the new version. The code, settings and registrations are as they were"
        );
        return Ok(Ending::Undone);
    }
    ensure_unchanged(site, plan).await?;
    if must_delete_first {
        log::info!("Deleting what is left of a stack that could not be created");
        sam.delete().await?;
    }

    Rollout::new(site, sam, plan, !order.no_register)
        .run(&template, plan.previous_template.as_ref())
        .await
}

/// Builds and probes take minutes, and to write back a path secret that has been rotated since is
/// an outage. Says whether a stack that could not be created is in the way.
async fn ensure_unchanged(site: &Site, plan: &Plan) -> Result<bool> {
    let mut now = site.settled_stack().await?;
    let has_failed = now.take_if(|stack| stack.failed_to_create()).is_some();
    ensure!(
        now == plan.previous && site.template_of(now.as_ref()).await? == plan.previous_template,
        "{site} was changed during the build or the probe, and nothing has been deployed: run this again"
    );
    Ok(has_failed)
}

/// The RBAC goes first, so that new settings are never live without the rights that they need.
async fn prepare_cluster(site: &Site, plan: &Plan) -> Result<()> {
    for crd in &plan.crds {
        objects::apply(&site.cluster, crd).await?;
        log::warn!(
            "installed the CRD {}, but no controller: its objects are checked and stored, \
             and nothing acts on them",
            crd.name_any()
        );
    }
    for (object, _) in &plan.rbac {
        objects::apply(&site.cluster, object).await?;
    }
    Ok(())
}
