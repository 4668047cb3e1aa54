//! Takes functions away, once nothing calls them. CRDs stay: deleting one deletes its objects.

use admission_compiler::webhooks;
use admission_install::configuration::Configuration;
use admission_install::objects;
use anyhow::{Result, ensure};

use crate::candidate::Candidates;
use crate::parameters::{BUNDLED, CLUSTER_ID};
use crate::sam::Sam;
use crate::site::Site;
use crate::{DeployOptions, Ending, parameters, register};

pub async fn run(site: &Site, sam: &Sam<'_>, order: &DeployOptions) -> Result<Ending> {
    let Some(stack) = site.settled_stack().await? else {
        return remove_leftovers(site, order).await;
    };
    site.ensure_same_cluster(stack.parameter(CLUSTER_ID))?;

    let mut remaining = stack.parameters.clone();
    let (mut callers, mut rbac) = (Vec::new(), Vec::new());
    for hook in order.hooks() {
        remaining.insert(parameters::enabled(hook), "false".into());
        // A bundle goes with its function's code.
        if let Some(settings) = remaining
            .get_mut(&parameters::settings(hook))
            .filter(|it| *it == BUNDLED)
        {
            "{}".clone_into(settings);
        }
        let registered = Configuration::fetch_all(&site.cluster, hook).await?;
        // A stack that is half deleted has no outputs, and so no address to compare.
        let is_ours =
            |one: &Configuration| stack.is_called_by(hook, one) || stack.is_half_deleted();
        if let Some(other) = registered.iter().find(|one| !is_ours(one)) {
            ensure!(
                !registered.iter().any(is_ours),
                "{} is registered twice, for this stack and as {}: delete the former by hand",
                hook.function(),
                other.name()
            );
            log::info!(
                "{} points elsewhere, so it stays, with its RBAC",
                other.name()
            );
            continue;
        }
        if !registered.is_empty() {
            ensure!(
                !order.no_register,
                "{} is still registered: remove it from Git first",
                hook.function()
            );
            callers.push(hook);
        }
        rbac.extend(objects::granted_rbac(&site.cluster, hook).await?);
    }
    let (kept, removed): (Vec<_>, Vec<_>) = stack
        .installed()
        .into_iter()
        .partition(|hook| remaining[&parameters::enabled(hook)] == "true");

    for hook in &callers {
        site.show(format_args!("unregister {}", hook.function()))?;
    }
    for object in &rbac {
        site.show(format_args!("delete {}", objects::describe(object)))?;
    }
    if kept.is_empty() {
        site.show(format_args!("delete {site}, with its logs and secrets"))?;
    } else {
        site.ensure_working(&stack)?;
        for hook in &removed {
            site.show(format_args!("delete the function {}", hook.function()))?;
        }
    }
    if order.dry_run {
        return Ok(Ending::Done);
    }

    site.cluster
        .announce(&format!("remove webhooks of {site} from"));
    register::unregister(site, &callers).await?;
    // Before the stack goes, for a run that finds no stack does nothing.
    for object in &rbac {
        objects::delete(&site.cluster, object).await?;
    }
    let candidates = Candidates::of(site);
    candidates.tidy_up().await;
    candidates
        .release_lookup_role(&stack.parameters, &remaining)
        .await?;
    if kept.is_empty() {
        sam.delete().await?;
    } else if !removed.is_empty() {
        sam.deploy(&site.cloudformation.template().await?, &remaining)
            .await?;
    }
    log::info!("Removed. CRDs, namespaces and their objects stay");
    Ok(Ending::Done)
}

/// A first deploy that fails early leaves its RBAC, and perhaps a change set.
async fn remove_leftovers(site: &Site, order: &DeployOptions) -> Result<Ending> {
    let mut registered = Vec::new();
    for hook in webhooks::ALL {
        registered.extend(Configuration::fetch_all(&site.cluster, hook).await?);
    }
    let names: Vec<_> = registered.iter().map(Configuration::name).collect();
    ensure!(
        names.is_empty(),
        "{site} does not exist, so nothing was removed, and {} still has {}. \
         Check --stack-name and --region. If the stack is gone, run `admitctl disable`, \
         and delete those with kubectl",
        site.cluster,
        names.join(", ")
    );

    let stack = site.cloudformation.describe().await?;
    if stack.is_some_and(|stack| stack.is_only_planned()) {
        site.show(format_args!(
            "delete {site}, which holds only a change set that was never run"
        ))?;
        if !order.dry_run {
            site.cloudformation.discard().await?;
        }
    } else {
        log::info!("There is no stack to remove: {site} does not exist");
    }
    for hook in order.hooks() {
        let rbac = objects::granted_rbac(&site.cluster, hook).await?;
        if !rbac.is_empty() && !order.dry_run {
            site.cluster.announce("delete unused RBAC from");
        }
        for object in rbac {
            site.show(format_args!("delete {}", objects::describe(&object)))?;
            if !order.dry_run {
                objects::delete(&site.cluster, &object).await?;
            }
        }
    }
    Ok(Ending::Done)
}
