//! Takes functions away, once nothing calls them. CRDs stay: deleting one deletes its objects.

use admission_compiler::webhooks::{self, Hook};
use admission_install::configuration::Configuration;
use admission_install::{objects, rbac};
use anyhow::{Result, ensure};

use crate::options::DeployOptions;
use crate::parameters::{BUNDLED, CLUSTER_ID};
use crate::target::DeployTarget;
use crate::{candidate, parameters, register, sam};

/// Unregisters and deletes these functions, and deletes the stack if none is left.
pub async fn run(
    target: &DeployTarget,
    hooks: &[&'static Hook],
    options: &DeployOptions<'_>,
) -> Result<()> {
    let Some(stack) = target.settled_stack().await? else {
        return remove_leftovers(target, hooks, options.dry_run).await;
    };
    target.ensure_same_cluster(stack.parameter(CLUSTER_ID))?;

    let mut remaining = stack.parameters.clone();
    let (mut callers, mut rbac) = (Vec::new(), Vec::new());
    for &hook in hooks {
        remaining.insert(parameters::enabled(hook), "false".into());
        // A bundle goes with its function's code.
        if stack.parameter(&parameters::settings(hook)) == BUNDLED {
            remaining.insert(parameters::settings(hook), "{}".into());
        }
        let registered = Configuration::fetch_all(&target.cluster, hook).await?;
        // A stack that is half deleted has no outputs, and so no address to compare.
        let is_ours =
            |one: &Configuration| stack.is_called_by(hook, one) || stack.is_half_deleted();
        if let Some(other) = registered.iter().find(|one| !is_ours(one)) {
            let (function, other) = (hook.function(), other.name());
            ensure!(
                !registered.iter().any(is_ours),
                "{function} is registered twice, for this stack and as {other}: delete the former by hand"
            );
            log::info!("{other} points elsewhere, so it stays, with its RBAC");
            continue;
        }
        if !registered.is_empty() {
            ensure!(
                !options.input.no_register,
                "{} is still registered: remove it from Git first",
                hook.function()
            );
            callers.push(hook);
        }
        rbac.extend(rbac::installed(&target.cluster, hook).await?);
    }
    let kept = parameters::installed(&remaining);
    let mut removed = stack.installed();
    removed.retain(|hook| !kept.contains(hook));

    for hook in &callers {
        target.show(format_args!("unregister {}", hook.function()))?;
    }
    for object in &rbac {
        target.show(format_args!("delete {}", objects::describe(object)))?;
    }
    if kept.is_empty() {
        target.show(format_args!("delete {target}, with its logs and secrets"))?;
    } else {
        target.ensure_working(&stack)?;
        for hook in &removed {
            target.show(format_args!("delete the function {}", hook.function()))?;
        }
    }
    if options.dry_run {
        return Ok(());
    }

    target
        .cluster
        .announce(&format!("remove webhooks of {target} from"));
    register::unregister(target, &callers).await?;
    // Before the stack goes, for a run that finds no stack does nothing.
    for object in &rbac {
        objects::delete(&target.cluster, object).await?;
    }
    candidate::tidy_up(target).await;
    candidate::release_lookup_role(target, &stack.parameters, &remaining).await?;
    if kept.is_empty() {
        sam::delete(target).await?;
    } else if !removed.is_empty() {
        sam::deploy(target, &target.cloudformation.template().await?, &remaining).await?;
    }
    log::info!("Removed. CRDs, namespaces and their objects stay");
    Ok(())
}

/// A first deploy that fails early leaves its RBAC, and perhaps a change set.
async fn remove_leftovers(target: &DeployTarget, hooks: &[&Hook], dry_run: bool) -> Result<()> {
    let mut registered = Vec::new();
    for hook in webhooks::ALL {
        registered.extend(Configuration::fetch_all(&target.cluster, hook).await?);
    }
    let names: Vec<_> = registered.iter().map(Configuration::name).collect();
    ensure!(
        names.is_empty(),
        "{target} does not exist, so nothing was removed, and {} still has {}. \
         Check --stack-name and --region. If the stack is gone, run `admitctl disable`, \
         and delete those with kubectl",
        target.cluster,
        names.join(", ")
    );

    let stack = target.cloudformation.describe().await?;
    if stack.is_some_and(|stack| stack.is_only_planned()) {
        target.show(format_args!(
            "delete {target}, which holds only a change set that was never run"
        ))?;
        if !dry_run {
            target.cloudformation.discard().await?;
        }
    } else {
        log::info!("There is no stack to remove: {target} does not exist");
    }
    for &hook in hooks {
        let rbac = rbac::installed(&target.cluster, hook).await?;
        if !rbac.is_empty() && !dry_run {
            target.cluster.announce("delete unused RBAC from");
        }
        for object in rbac {
            target.show(format_args!("delete {}", objects::describe(&object)))?;
            if !dry_run {
                objects::delete(&target.cluster, &object).await?;
            }
        }
    }
    Ok(())
}
