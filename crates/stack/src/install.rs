//! Installs or updates functions: all that comes before the cluster can feel it.

use admission_registration::objects;
use anyhow::{Result, ensure};
use kube::ResourceExt;
use serde_json::Value;

use crate::plan::Plan;
use crate::rollout::Rollout;
use crate::sam::Sam;
use crate::site::Site;
use crate::stack::Stack;
use crate::{Ending, Order, account};

/// Changes nothing.
pub async fn plan(site: &Site, order: &Order) -> Result<Plan> {
    let mut previous = site.settled_stack().await?;
    previous.take_if(|stack| stack.failed_to_create());
    if let Some(stack) = &previous {
        site.ensure_working(stack)?;
    }
    let plan = Plan::new(site, order, previous).await?;
    account::ensure_able(site, &plan.parameters).await?;
    Ok(plan)
}

pub async fn run(site: &Site, sam: &Sam<'_>, order: &Order, plan: &Plan) -> Result<Ending> {
    let before = deployed_template(site, plan.previous.as_ref()).await?;
    let template = sam.build(plan, before.as_ref()).await?;
    // A build takes minutes. Writing back a path secret that has been rotated since is an outage.
    let mut now = site.settled_stack().await?;
    let must_delete_first = now.take_if(|stack| stack.failed_to_create()).is_some();
    ensure!(
        now == plan.previous && deployed_template(site, now.as_ref()).await? == before,
        "{site} was changed during the build, and nothing has been deployed: run this again"
    );

    site.cluster.announce(&format!("deploy {site} for"));
    prepare_cluster(site, plan).await?;
    if must_delete_first {
        log::info!("Deleting what is left of a stack that could not be created");
        sam.delete().await?;
    }

    Rollout::new(site, sam, plan, !order.no_register)
        .run(&template, before.as_ref())
        .await
}

async fn deployed_template(site: &Site, stack: Option<&Stack>) -> Result<Option<Value>> {
    match stack {
        Some(_) => site.cloudformation.template().await.map(Some),
        None => Ok(None),
    }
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
    for object in &plan.rbac {
        objects::apply(&site.cluster, object).await?;
    }
    Ok(())
}
