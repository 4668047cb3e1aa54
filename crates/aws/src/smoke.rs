//! Checks a deployed stack from end to end, and changes nothing.

use admission_compiler::webhooks::Hook;
use admission_install::configuration::Configuration;
use admission_install::probe;
use anyhow::{Context, Result, bail, ensure};
use http::{Request, StatusCode, header};

use crate::site::Site;
use crate::stack::Stack;
use crate::verify;

/// Says whether all is well.
pub async fn run(site: &Site) -> Result<bool> {
    let stack = site.working_stack().await?;
    ensure!(
        !stack.installed().is_empty(),
        "{site} has no function to test"
    );
    log::info!("Testing {site} and {}", site.cluster);
    let secret = site
        .secrets
        .path_secret(&stack)
        .await?
        .map(|version| version.text);

    let mut is_well = true;
    for hook in stack.installed() {
        let answers = async {
            let settings = site.settings_of(hook, &stack.parameters).await?;
            verify::endpoint(site, &stack, hook, &settings, secret.as_deref()).await
        };
        let mut checks = vec![("answers as admitctl does", answers.await)];
        if secret.is_some() {
            checks.push((
                "refuses a caller without the secret",
                refuses_strangers(site, &stack, hook).await,
            ));
        }
        checks.push((
            "is called by the control plane",
            is_called(site, &stack, hook).await,
        ));
        for (claim, result) in checks {
            let verdict = if result.is_ok() { "ok  " } else { "FAIL" };
            site.show(format_args!("{verdict} {} {claim}", hook.function()))?;
            if let Err(error) = result {
                log::error!("{error:#}");
                is_well = false;
            }
        }
    }
    Ok(is_well)
}

async fn refuses_strangers(site: &Site, stack: &Stack, hook: &Hook) -> Result<()> {
    for guess in [None, Some("not-the-secret")] {
        let url = probe::url(stack.endpoint()?, hook, guess);
        let request = Request::post(&url).header(header::CONTENT_TYPE, "application/json");
        let reply = site
            .endpoints
            .send(request.body(probe::review(hook).to_string())?)
            .await;
        let (status, _) = reply.with_context(|| format!("cannot call {url}"))?;
        ensure!(
            status == StatusCode::NOT_FOUND,
            "{url} answered HTTP {status}, and not 404"
        );
    }
    Ok(())
}

async fn is_called(site: &Site, stack: &Stack, hook: &Hook) -> Result<()> {
    match Configuration::fetch(&site.cluster, hook).await? {
        None => bail!("it is not registered"),
        Some(one) if !stack.is_called_by(hook, &one) => bail!("{} points elsewhere", one.name()),
        Some(one) if one.is_trial() => bail!("a deploy was interrupted: run it again"),
        Some(one) if one.is_disabled() => bail!("it is disabled: run `admitctl enable`"),
        Some(one) if one.leaves_out(&site.probe_namespace) => {
            bail!(
                "it leaves out the namespace {}: pass another --probe-namespace",
                site.probe_namespace
            )
        }
        Some(one) => verify::control_plane(site, hook, &one).await,
    }
}
