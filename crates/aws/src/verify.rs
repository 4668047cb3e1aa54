//! Evidence that a function works: from its endpoint, and from the control plane.

use std::time::{Duration, Instant};

use admission_compiler::review::{answer, comparable};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use admission_install::configuration::Configuration;
use admission_install::probe::{self, Probe};
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::stack::Stack;
use crate::target::DeployTarget;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Calls the function at its URL, and compares its answer with ours.
pub async fn endpoint(
    target: &DeployTarget,
    stack: &Stack,
    hook: &Hook,
    settings: &SettingsFile,
    secret: Option<&str>,
) -> Result<()> {
    let url = probe::url(stack.endpoint()?, hook, secret);
    agrees(target, hook, settings, async |review| {
        target.endpoints.post(&url, review).await
    })
    .await
}

/// Compares what `call` answers with our own answer under the same settings.
///
/// Ours is from an empty cluster. The function can only agree that the probe's node does not
/// exist if its lookups work.
pub async fn agrees(
    target: &DeployTarget,
    hook: &Hook,
    settings: &SettingsFile,
    call: impl AsyncFn(&Value) -> Result<Value>,
) -> Result<()> {
    let review = probe::review(hook);
    let reviewer = settings.reviewer(hook)?;
    let expected = comparable(&answer(&reviewer, &review, Some(hook.probe.entry_id)).await?);
    let agrees = async || {
        let actual = comparable(&call(&review).await?);
        ensure!(
            actual == expected,
            "it answered\n{actual}\nwhere admitctl answers\n{expected}\n\
             (If a rule has changed, build admitctl from the same source.)"
        );
        Ok(())
    };
    let probed = patiently(target, agrees).await;
    probed.with_context(|| format!("the probe of {} failed", hook.function()))
}

/// Calls a URL. Any verdict will do, since the deployed rules may be older than ours.
pub async fn answers(target: &DeployTarget, hook: &Hook, url: &str) -> Result<()> {
    let review = probe::review(hook);
    patiently(target, async || {
        target.endpoints.post(url, &review).await.map(drop)
    })
    .await
}

/// Has the API server call the webhook, through a webhook configuration that is in force or about to be.
pub async fn control_plane(
    target: &DeployTarget,
    hook: &Hook,
    registered: &Configuration,
) -> Result<()> {
    let namespace = &target.options.probe_namespace;
    let is_not_to_be_called = registered.is_disabled() || registered.leaves_out(namespace);
    let is_called =
        async || match probe::dry_run(&target.cluster, hook, registered, namespace).await? {
            Probe::NotCalled | Probe::Namesake if is_not_to_be_called => Ok(()),
            Probe::Refused(reason) => {
                bail!("something else refused the dry run (see --probe-namespace): {reason}")
            }
            probe => probe.failure().map_or(Ok(()), |reason| bail!(reason)),
        };
    let confirmed = patiently(target, is_called).await;
    confirmed.with_context(|| format!("the control plane does not reach {}", hook.function()))
}

/// Repeats a check until it passes, or gives its last failure.
pub async fn patiently(target: &DeployTarget, check: impl AsyncFn() -> Result<()>) -> Result<()> {
    let deadline = Instant::now() + target.options.patience;
    let mut pause = FIRST_PAUSE;
    loop {
        let result = check().await;
        let left = deadline.saturating_duration_since(Instant::now());
        if result.is_ok() || left.is_zero() {
            return result;
        }
        tokio::time::sleep(pause.min(left)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
