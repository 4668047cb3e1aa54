//! Replaces the path secret with no gap: accept both, move the callers, drop the old one.
//!
//! The stack's two version parameters say how far a rotation has come.

use admission_compiler::webhooks::Hook;
use admission_install::configuration::Configuration;
use admission_install::deploy::{Ending, settle};
use admission_install::probe;
use anyhow::{Context, Result, ensure};

use crate::options::DeployOptions;
use crate::parameters::{PREVIOUS_SECRET_VERSION, SECRET_VERSION};
use crate::secrets::{PENDING, Version};
use crate::stack::Stack;
use crate::target::DeployTarget;
use crate::{register, sam, verify};

const UNFINISHED: &str = "the old secret still works; run this again to finish the rotation";

/// Starts a rotation, or continues one that is under way.
pub async fn run(target: &DeployTarget, options: &DeployOptions<'_>) -> Result<Ending> {
    let mut stack = target.working_stack().await?;
    let mut secret = newest(target, &stack).await?;
    let arn = stack.output("PathSecretArn")?.to_owned();
    let is_under_way = !stack.parameter(PREVIOUS_SECRET_VERSION).is_empty();
    if !is_under_way {
        // Otherwise the secret that is in use would not be the one that is kept valid.
        let strays = holding_another(target, &stack, &secret).await?;
        ensure!(
            strays.is_empty(),
            "the stack's path secret is not the one in {}: deploy first",
            names(&strays)
        );
        target.show("make a new path secret, and have the functions accept both")?;
    }
    target.show(match options.input.no_register {
        true => "wait for the webhook configurations to hold the new secret",
        false => "move the webhook configurations to the new secret",
    })?;
    target.show("have the functions refuse the old secret")?;
    if options.dry_run {
        return Ok(Ending::Done);
    }

    target
        .cluster
        .announce(&format!("rotate the path secret of {target} for"));
    if !is_under_way {
        let text = target.secrets.generate().await?;
        let new = target.secrets.write(&arn, &text, PENDING).await?;
        stack = accept(target, stack, &new, &secret.id).await?;
        secret = newest(target, &stack).await?;
    }
    for hook in stack.installed() {
        let url = probe::url(stack.endpoint()?, hook, Some(&secret.text));
        verify::answers(target, hook, &url)
            .await
            .context(UNFINISHED)?;
    }
    // From here on, `manifests --path-secret-arn` gives the new one.
    target.secrets.make_current(&arn, &secret.id).await?;
    if !options.input.no_register {
        for (hook, registered) in holding_another(target, &stack, &secret).await? {
            let base = stack.endpoint()?;
            let set_url = |live: &mut Configuration| live.set_urls(base, &hook.spec, &secret.text);
            registered.update(&target.cluster, set_url).await?;
        }
    }

    settle().await;
    let behind = holding_another(target, &stack, &secret).await?;
    if !behind.is_empty() {
        log::info!(
            "Both secrets work, because the old one is still in {}.\n\
             Sync the new one from {arn}, then run this again.",
            names(&behind)
        );
        return Ok(Ending::Pending);
    }
    for (hook, registered) in register::callers(target, &stack, &stack.installed()).await? {
        let confirmed = verify::control_plane(target, hook, &registered).await;
        confirmed.context(UNFINISHED)?;
    }
    accept(target, stack, &secret.id, "").await?;
    log::info!("Rotated. The old secret no longer works");
    Ok(Ending::Done)
}

async fn newest(target: &DeployTarget, stack: &Stack) -> Result<Version> {
    let secret = target.secrets.path_secret(stack).await?;
    secret.with_context(|| format!("{target} uses no path secret"))
}

/// Deploys the same code and settings, with these versions of the secret.
async fn accept(
    target: &DeployTarget,
    stack: Stack,
    newest: &str,
    previous: &str,
) -> Result<Stack> {
    let mut parameters = stack.parameters;
    parameters.insert(SECRET_VERSION.into(), newest.into());
    parameters.insert(PREVIOUS_SECRET_VERSION.into(), previous.into());
    sam::deploy(
        target,
        &target.cloudformation.template().await?,
        &parameters,
    )
    .await?;
    target.working_stack().await
}

/// The webhook configurations that call the stack with another secret than this.
async fn holding_another(
    target: &DeployTarget,
    stack: &Stack,
    secret: &Version,
) -> Result<Vec<(&'static Hook, Configuration)>> {
    let mut callers = register::callers(target, stack, &stack.installed()).await?;
    callers.retain(|(_, registered)| !registered.has_secret(&secret.text));
    Ok(callers)
}

fn names(callers: &[(&Hook, Configuration)]) -> String {
    Vec::from_iter(callers.iter().map(|(_, registered)| registered.name())).join(", ")
}
