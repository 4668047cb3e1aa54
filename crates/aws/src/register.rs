//! Changes the webhook configurations, in ways that cannot lock anyone out.

use admission_compiler::webhooks::{self, Hook};
use admission_install::configuration::{Address, Configuration};
use admission_install::deploy::settle;
use admission_install::native::Natives;
use admission_install::probe::{self, Probe};
use anyhow::{Context, Result, ensure};

use crate::plan::{Change, Function};
use crate::stack::Stack;
use crate::target::DeployTarget;
use crate::verify;

/// A new configuration matches only the probe at first. None is put in force before the control
/// plane has reached them all.
pub async fn register(
    target: &DeployTarget,
    functions: &[Function],
    address: &Address,
) -> Result<()> {
    let replaced = functions
        .iter()
        .filter(|one| one.change == Change::ProbeFirst && one.registered.is_some());
    // Or the old webhook configuration could answer the probe.
    unregister(target, &replaced.map(|one| one.hook).collect::<Vec<_>>()).await?;

    let mut probed = Vec::new();
    for function in functions {
        let mut wanted = function.configuration.with_address(function.hook, address);
        // Read again, since `admitctl disable` is the way out of an update that goes wrong.
        let now = Configuration::fetch(&target.cluster, function.hook).await?;
        let registered = match function.change {
            Change::Update => now.as_ref(),
            _ => function.registered.as_ref(),
        };
        keep_policies_disabled(target, function.hook, registered, &mut wanted).await?;
        if registered.is_some_and(Configuration::was_disabled) {
            wanted.set_disabled(true);
            log::warn!("{} stays disabled until `admitctl enable`", wanted.name());
        }
        if let (Change::Update, Some(registered)) = (function.change, registered) {
            wanted.object.metadata.name = Some(registered.name().to_owned());
        } else {
            let trial = wanted.trial();
            probed.push(std::mem::replace(&mut wanted, trial));
        }
        wanted.apply(&target.cluster).await?;
        verify::control_plane(target, function.hook, &wanted).await?;
    }
    for configuration in probed {
        configuration.apply(&target.cluster).await?;
        log::info!("Registered {}", configuration.name());
    }
    Ok(())
}

/// Those that are disabled in the function, or in the API server that they are about to leave.
async fn keep_policies_disabled(
    target: &DeployTarget,
    hook: &Hook,
    registered: Option<&Configuration>,
    wanted: &mut Configuration,
) -> Result<()> {
    let (Some(phase), Some(index)) = (webhooks::phase_of(hook), wanted.policy_index()) else {
        return Ok(());
    };
    let natives = Natives::fetch_policies(&target.cluster, phase).await?;
    let mut names = natives.disabled();
    if let Some(registered) = registered {
        names.extend(registered.disabled_policies());
    }
    names.retain(|name| index.has(name));
    for name in &names {
        log::warn!("{name} stays disabled until `admitctl enable`");
    }
    wanted.set_disabled_policies(hook, &index, &names)
}

/// Deletes the webhook configurations, and waits until the API server has stopped calling.
pub async fn unregister(target: &DeployTarget, hooks: &[&Hook]) -> Result<()> {
    let mut deleted = Vec::new();
    for &hook in hooks {
        let gone = Configuration::delete(&target.cluster, hook).await?;
        deleted.extend(gone.into_iter().next().map(|it| (hook, it)));
    }
    if !deleted.is_empty() {
        settle().await;
    }
    for (hook, configuration) in deleted {
        let function = hook.function();
        ensure!(
            Configuration::fetch(&target.cluster, hook).await?.is_none(),
            "{function} is registered again, most likely by a GitOps controller: remove it there first"
        );
        let (cluster, namespace) = (&target.cluster, &target.options.probe_namespace);
        let has_stopped = async || {
            let probe = probe::dry_run(cluster, hook, &configuration, namespace).await?;
            let is_called = matches!(probe, Probe::Reached(_) | Probe::CallFailed(_));
            ensure!(!is_called, "the API server still calls it");
            Ok(())
        };
        let stopped = verify::patiently(target, has_stopped).await;
        stopped.with_context(|| format!("cannot unregister {function}"))?;
        log::info!("Unregistered {function}");
    }
    Ok(())
}

/// Puts back what was registered when the plan was made, but enables nothing.
pub async fn restore(target: &DeployTarget, functions: &[Function]) -> Result<()> {
    for function in functions {
        let (hook, registered) = (function.hook, &function.registered);
        let now = Configuration::fetch(&target.cluster, hook).await?;
        if now.as_ref().map(Configuration::name) != registered.as_ref().map(Configuration::name) {
            Configuration::delete(&target.cluster, hook).await?;
        }
        if let Some(mut registered) = registered.clone() {
            let mut disabled = registered.disabled_policies();
            disabled.extend(now.iter().flat_map(Configuration::disabled_policies));
            if let Some(index) = registered.policy_index() {
                disabled.retain(|name| index.has(name));
                registered.set_disabled_policies(hook, &index, &disabled)?;
            }
            if now.as_ref().is_some_and(Configuration::was_disabled) {
                registered.set_disabled(true);
            }
            registered.apply(&target.cluster).await?;
        }
    }
    Ok(())
}

/// The webhook configurations of these webhooks that point at the stack.
pub async fn callers(
    target: &DeployTarget,
    stack: &Stack,
    hooks: &[&'static Hook],
) -> Result<Vec<(&'static Hook, Configuration)>> {
    let mut callers = Vec::new();
    for &hook in hooks {
        let mut found = Configuration::fetch_all(&target.cluster, hook).await?;
        found.retain(|one| stack.is_called_by(hook, one));
        callers.extend(found.into_iter().map(|one| (hook, one)));
    }
    Ok(callers)
}
