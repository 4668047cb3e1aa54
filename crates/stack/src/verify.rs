//! Evidence that a function works: from its endpoint, and from the control plane.

use std::time::{Duration, Instant};

use admission_catalog::review::{answer, comparable};
use admission_catalog::webhooks::Hook;
use admission_registration::configuration::{Configuration, is_left_out, url_of};
use admission_registration::probe;
use admission_registration::probe::Probe;
use anyhow::{Context, Result, bail, ensure};
use wildmatch::WildMatch;

use crate::parameters::settings_of;
use crate::site::Site;
use crate::stack::Stack;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Calls the function, and compares its answer with ours under the settings that it was given.
///
/// Ours is from an empty cluster. The function can only agree that the probe's node does not
/// exist if its lookups work.
pub async fn endpoint(site: &Site, stack: &Stack, hook: &Hook, secret: Option<&str>) -> Result<()> {
    let review = probe::review(hook);
    let reviewer = hook.reviewer(&settings_of(hook, &stack.parameters)?)?;
    let expected = comparable(&answer(&reviewer, &review).await?);
    let url = url_of(stack.endpoint()?, &hook.registration, secret);
    let agrees = async || {
        let actual = comparable(&site.endpoints.post(&url, &review).await?);
        ensure!(
            actual == expected,
            "it answered\n{actual}\nwhere admitctl answers\n{expected}\n\
             (If a rule has changed, build admitctl from the same source.)"
        );
        Ok(())
    };
    let probed = patiently(site, agrees).await;
    probed.with_context(|| format!("the probe of {} failed", hook.function()))
}

/// Calls a URL. Any verdict will do, since the deployed rules may be older than ours.
pub async fn answers(site: &Site, hook: &Hook, url: &str) -> Result<()> {
    let review = probe::review(hook);
    patiently(site, async || {
        site.endpoints.post(url, &review).await.map(drop)
    })
    .await
}

/// Has the API server call the webhook, through a registration that is in force or about to be.
pub async fn control_plane(
    site: &Site,
    stack: &Stack,
    hook: &Hook,
    registered: &Configuration,
) -> Result<()> {
    let namespace = &site.probe_namespace;
    let is_not_to_be_called =
        registered.is_disabled() || !registered.is_trial() && skips_probes(site, stack, hook)?;
    let reaches = async || match probe::dry_run(&site.cluster, hook, namespace).await? {
        Probe::Reached { .. } => Ok(()),
        Probe::NotCalled if is_not_to_be_called => Ok(()),
        Probe::NotCalled => bail!("it let a dry run through with no answer from the webhook"),
        Probe::CallFailed(reason) => bail!("{reason}"),
        Probe::Refused(reason) => {
            bail!("something else refused the dry run (see --probe-namespace): {reason}")
        }
        Probe::KindMissing => bail!("it does not serve {}", hook.registration.kind),
    };
    let confirmed = patiently(site, reaches).await;
    confirmed.with_context(|| format!("the control plane does not reach {}", hook.function()))
}

/// Whether the function's registration, once in force, leaves out the probes' namespace.
pub fn skips_probes(site: &Site, stack: &Stack, hook: &Hook) -> Result<bool> {
    let namespace = &site.probe_namespace;
    let exempt = hook
        .reviewer(&settings_of(hook, &stack.parameters)?)?
        .exempt_namespaces();
    let is_exempt = exempt
        .iter()
        .any(|glob| WildMatch::new(glob).matches(namespace));
    Ok(hook.registration.namespaced && (is_exempt || is_left_out(namespace, site.openshift)))
}

/// Repeats a check until it passes, or gives its last failure.
pub async fn patiently(site: &Site, check: impl AsyncFn() -> Result<()>) -> Result<()> {
    let deadline = Instant::now() + site.patience;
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
