//! Checks a deployed stack from end to end, and changes nothing.

use admission_compiler::webhooks::Hook;
use admission_install::configuration::Configuration;
use admission_install::probe;
use anyhow::{Context, Result, bail, ensure};
use http::StatusCode;

use crate::stack::Stack;
use crate::target::DeployTarget;
use crate::verify;

/// Shows the result of each check, and says whether all have passed.
pub async fn run(target: &DeployTarget) -> Result<bool> {
    let stack = target.working_stack().await?;
    ensure!(
        !stack.installed().is_empty(),
        "{target} has no function to test"
    );
    log::info!("Testing {target} and {}", target.cluster);
    let secret = target.secrets.path_secret(&stack).await?.map(|it| it.text);
    let mut is_well = true;
    for hook in stack.installed() {
        let answers = async {
            let settings = target.settings_of(hook, &stack.parameters).await?;
            verify::endpoint(target, &stack, hook, &settings, secret.as_deref()).await
        };
        let mut checks = vec![("answers as admitctl does", answers.await)];
        if secret.is_some() {
            let refuses = refuses_strangers(target, &stack, hook).await;
            checks.push(("refuses a caller without the secret", refuses));
        }
        let is_called = is_called(target, &stack, hook).await;
        checks.push(("is called by the control plane", is_called));
        for (claim, result) in checks {
            let verdict = if result.is_ok() { "ok  " } else { "FAIL" };
            target.show(format_args!("{verdict} {} {claim}", hook.function()))?;
            if let Err(error) = result {
                log::error!("{error:#}");
                is_well = false;
            }
        }
    }
    Ok(is_well)
}

async fn refuses_strangers(target: &DeployTarget, stack: &Stack, hook: &Hook) -> Result<()> {
    for guess in [None, Some("not-the-secret")] {
        let url = probe::url(stack.endpoint()?, hook, guess);
        let review = probe::review(hook);
        let reply = target.endpoints.send(&url, Some(&review)).await;
        let (status, _) = reply.with_context(|| format!("cannot call {url}"))?;
        ensure!(
            status == StatusCode::NOT_FOUND,
            "{url} answered HTTP {status}, and not 404"
        );
    }
    Ok(())
}

async fn is_called(target: &DeployTarget, stack: &Stack, hook: &Hook) -> Result<()> {
    let namespace = &target.options.probe_namespace;
    match Configuration::fetch(&target.cluster, hook).await? {
        None => bail!("it is not registered"),
        Some(one) if !stack.is_called_by(hook, &one) => bail!("{} points elsewhere", one.name()),
        Some(one) if one.is_trial() => bail!("a deploy was interrupted: run it again"),
        Some(one) if one.is_disabled() => bail!("it is disabled: run `admitctl enable`"),
        Some(one) if one.leaves_out(namespace) => {
            bail!("it leaves out the namespace {namespace}: pass another --probe-namespace")
        }
        Some(one) => verify::control_plane(target, hook, &one).await,
    }
}
