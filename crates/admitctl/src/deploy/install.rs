//! Installs or updates functions: all that comes before the cluster can feel it.

use admission::Role;
use anyhow::{Result, ensure};
use kube::ResourceExt;
use serde_json::Value;

use super::parameters::settings_of;
use super::plan::Plan;
use super::rollout::Rollout;
use super::sam::Sam;
use super::site::Site;
use super::stack::Stack;
use super::{DeployArgs, account, objects};
use crate::settings::SettingsFile;
use crate::{Outcome, audit, terminal};

pub async fn run(
    site: &Site,
    sam: &Sam<'_>,
    args: &DeployArgs,
    settings: Option<&SettingsFile>,
) -> Result<Outcome> {
    let mut previous = site.settled_stack().await?;
    let must_delete_first = previous.take_if(|stack| stack.failed_to_create()).is_some();
    if let Some(stack) = &previous {
        site.ensure_working(stack)?;
    }
    let plan = Plan::new(site, args, settings, previous).await?;
    account::ensure_able(site, &plan.parameters).await?;

    terminal::note(format_args!("The plan for {site} and {}:", site.connection));
    terminal::print(plan.to_string().trim_end())?;
    if !is_cleared(site, &plan, settings).await? && !args.yes {
        terminal::note("Nothing was changed. To go on all the same, pass --yes");
        return Ok(Outcome::Findings);
    }
    if args.dry_run {
        return Ok(Outcome::Clean);
    }

    let before = deployed_template(site, plan.previous.as_ref()).await?;
    let (hooks, parameters) = (plan.hooks(), &plan.parameters.after);
    let template = sam
        .build(&plan.template, &hooks, parameters, before.as_ref())
        .await?;
    // A build takes minutes. Writing back a path secret that has been rotated since is an outage.
    let now = site
        .settled_stack()
        .await?
        .filter(|stack| !stack.failed_to_create());
    ensure!(
        now == plan.previous && deployed_template(site, now.as_ref()).await? == before,
        "{site} was changed during the build, and nothing has been deployed: run this again"
    );

    site.connection.announce(&format!("deploy {site} for"));
    prepare_cluster(site, &plan).await?;
    if must_delete_first {
        terminal::note("Deleting what is left of a stack that could not be created");
        sam.delete().await?;
    }

    Rollout::new(site, sam, &plan, !args.no_register)
        .run(&template, before.as_ref())
        .await
}

async fn deployed_template(site: &Site, stack: Option<&Stack>) -> Result<Option<Value>> {
    match stack {
        Some(_) => site.cloudformation.template().await.map(Some),
        None => Ok(None),
    }
}

/// Whether the plan can go ahead without a `--yes`.
async fn is_cleared(site: &Site, plan: &Plan, settings: Option<&SettingsFile>) -> Result<bool> {
    let mut violators = 0;
    for function in plan
        .functions
        .iter()
        .filter(|function| function.starts_enforcing)
    {
        let registration = &function.hook.registration;
        if registration.role != Role::Validate || !site.connection.serves(registration).await? {
            continue;
        }
        // The kind's mutator may repair what the validator would deny.
        let mut hooks = plan.hooks();
        hooks.retain(|hook| hook.registration.kind == registration.kind);
        let deployed = settings_of(function.hook, &plan.parameters.after)?;
        violators +=
            audit::summarize(&site.connection, settings.unwrap_or(&deployed), &hooks).await?;
    }
    if violators > 0 {
        terminal::warn(format_args!(
            "{} in the cluster would be denied if made today. Start with `mode: warn`, or see \
             `admitctl audit --suggest-exemptions`",
            terminal::count(violators, "object")
        ));
    }
    if !plan.paused.is_empty() {
        terminal::warn("the address changes, so writes go unchecked until the new one answers");
    }
    Ok(violators == 0 && plan.paused.is_empty())
}

/// The RBAC goes first, so that new settings are never live without the rights that they need.
async fn prepare_cluster(site: &Site, plan: &Plan) -> Result<()> {
    for crd in &plan.crds {
        objects::apply(&site.connection, crd).await?;
        terminal::warn(format_args!(
            "installed the CRD {}, but no controller: its objects are checked and stored, \
             and nothing acts on them",
            crd.name_any()
        ));
    }
    for object in &plan.rbac {
        objects::apply(&site.connection, object).await?;
    }
    Ok(())
}
