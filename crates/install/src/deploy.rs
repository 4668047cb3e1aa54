//! The policies' part of a deploy, one phase at a time.
//!
//! What is new is in force before what is old goes. So a policy that moves between the API server
//! and the function is never unenforced on the way. This module never talks to AWS: the caller
//! passes in the steps that do.

mod input;
mod removal;
mod run;

use std::cell::Cell;
use std::collections::BTreeSet;

use admission::Mode;
use admission_compiler::install::{self, Install, Server};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::{Result, bail};

pub use self::input::{Input, Installed};
pub use self::removal::Removal;
pub use self::run::{Ending, settle};
use crate::cluster::{Cluster, crds};
use crate::configuration::Configuration;
use crate::native::{self, Natives, record};
use crate::rbac::Roles;

/// The plan for one phase's policies.
pub struct PolicyPlan<'a> {
    cluster: &'a Cluster,
    /// The phase that it is for.
    pub phase: Phase,
    /// The settings and the policies to deploy: those that were given, and else the deployed ones.
    pub settings: SettingsFile,
    /// What they compile to.
    pub install: Install,
    /// The settings and the policies that are deployed now, if they can be read.
    pub deployed: Option<SettingsFile>,
    /// The names of the policies that the API server runs now.
    pub native_now: BTreeSet<String>,
    /// The names of the policies that the function runs now.
    pub in_function_now: BTreeSet<String>,
    /// What the function may do now.
    pub granted: Roles,
    /// The native objects that are in the cluster.
    pub before: Natives,
    /// The native objects that are to be in the cluster.
    pub after: Natives,
    /// What the run deletes, in order. [`Self::plan_removals`] fills it in.
    pub stale: Natives,
    /// Whether there is a function that is no longer needed.
    pub drops_function: bool,
    /// The names of the policies that will deny or patch.
    pub enforced: BTreeSet<String>,
    /// Those of them that do not yet.
    pub newly_enforced: BTreeSet<String>,
    /// Whether the run has yet to write the ConfigMap that keeps the bundle.
    lacks_record: Cell<bool>,
}

impl<'a> PolicyPlan<'a> {
    /// Reads the cluster, and changes nothing. `None` if the deploy leaves this phase alone.
    ///
    /// `earlier` has the plans for the phases before it. `in_stack` gives the settings of the
    /// phase's function, if the stack has that function. It is not called for policies that
    /// all run in the API server, which need no AWS account.
    pub async fn new(
        cluster: &'a Cluster,
        input: &Input<'_>,
        phase: Phase,
        earlier: &[Self],
        in_stack: impl AsyncFnOnce(&'static Hook) -> Result<Option<Result<SettingsFile>>>,
    ) -> Result<Option<Self>> {
        let (hook, given) = (webhooks::for_policies(phase), input.given);
        let mut chosen = webhooks::chosen(input.named);
        chosen.retain(|it| it.takes_policies);
        if !chosen.contains(&hook) {
            if given.has_work(phase) && input.named.iter().any(|it| it.takes_policies) {
                let function = hook.function();
                log::warn!("some of the policies are left out: add --webhook {function}");
            }
            return Ok(None);
        }
        let server = cluster.server().await?;
        let installed = Natives::fetch(cluster, phase).await?;
        let registered = Configuration::fetch(cluster, hook).await?;
        let gives_policies = !given.policies().is_empty();
        let recorded = input.recorded(&installed, phase);
        let reads_stack = input.has_built_in()
            || registered.is_some()
            || input.no_register && !gives_policies
            || !gives_policies && recorded.is_none() && !input.named.is_empty()
            // Any phase's function will do, so that one that a failed run left behind is found.
            || !Install::compile(given, &chosen, &server)?
                .webhooks
                .is_empty();
        let in_stack = match reads_stack {
            true => in_stack(hook).await?,
            false => None,
        };
        let has_function = in_stack.is_some();
        let deployed = match recorded.or(in_stack) {
            // It cannot be read, but all of it is replaced.
            Some(Err(_)) if input.has_settings_file && gives_policies => None,
            read => read.transpose()?,
        };
        let is_installed = has_function || installed.policies().next().is_some();
        let Some(settings) = input.settings(phase, deployed.as_ref(), is_installed)? else {
            return Ok(None);
        };

        // Before the cluster's schemas are added: the record has no use for them, and little room.
        let record = record::of(phase, &install::bundle(&settings, hook)?)?;
        let settings = match phase {
            Phase::Mutate => crds::complete_or_fail(settings, cluster.lookups()).await?,
            Phase::Validate => settings,
            Phase::Background => {
                let validating = earlier.iter().find(|it| it.phase == Phase::Validate);
                let scanned = match validating {
                    Some(plan) => plan.settings.clone(),
                    None => input.over(deployed.as_ref().map(SettingsFile::scanned)),
                };
                settings.with_scanned(scanned)
            }
        };
        let install = compile_with_dry_runs(cluster, &settings, hook, server).await?;
        let mut wanted = Natives(install.native.clone());
        if !wanted.0.is_empty() {
            wanted.0.push(record);
        }

        let mut enforced_now = installed.denying();
        if let Some(deployed) = deployed.as_ref().filter(|_| registered.is_some()) {
            enforced_now.extend(enforced(deployed, hook));
        }
        let enforced = enforced(&settings, hook);
        let native_now = installed.rules();
        let provenance = registered.as_ref().and_then(Configuration::provenance);
        let in_function_now = provenance
            .into_iter()
            .flat_map(|it| it.policies.into_keys());
        let in_function_now = BTreeSet::from_iter(in_function_now);
        // A disabled policy that moves here from the function stays disabled.
        let mut disabled = installed.disabled();
        if let Some(registered) = &registered {
            disabled.extend(&registered.disabled_policies() - &native_now);
            if registered.was_disabled() {
                disabled.extend(&in_function_now - &native_now);
            }
        }
        for policy in wanted
            .0
            .iter_mut()
            .filter(|it| native::phase_of(it).is_some())
        {
            native::set_disabled_rules(policy, &disabled);
        }
        let (before, after) = match input.no_register {
            true => Default::default(),
            false => (installed, wanted.without_others_crds(cluster).await?),
        };
        Ok(Some(Self {
            cluster,
            phase,
            drops_function: has_function && install.webhooks.is_empty(),
            newly_enforced: &enforced - &enforced_now,
            enforced,
            settings,
            install,
            deployed,
            native_now,
            in_function_now,
            stale: Natives::default(),
            granted: Roles::fetch(cluster, phase).await?,
            before,
            after,
            lacks_record: Cell::default(),
        }))
    }

    /// Settles what each phase deletes, which depends on what the other keeps.
    pub async fn plan_removals(cluster: &Cluster, plans: &mut [Self]) -> Result<()> {
        // The first phase is the last to finish.
        let changes = plans.iter().rev();
        let changes = Vec::from_iter(changes.map(|it| (it.phase, &it.before, &it.after)));
        let removals = removal::for_changes(cluster, &changes).await?;
        for (plan, stale) in plans.iter_mut().rev().zip(removals) {
            plan.stale = stale;
        }
        Ok(())
    }

    /// The function of its phase.
    pub fn hook(&self) -> &'static Hook {
        webhooks::for_policies(self.phase)
    }

    /// What the function is to be allowed.
    pub fn roles(&self) -> Roles {
        Roles::among(&self.install.rbac)
    }
}

/// Tries each native policy in a dry run. One that the API server refuses goes to the function.
async fn compile_with_dry_runs(
    cluster: &Cluster,
    settings: &SettingsFile,
    hook: &'static Hook,
    mut server: Server,
) -> Result<Install> {
    for summary in Install::compile(settings, &[hook], &server)?.policies {
        let natives = Natives(summary.native);
        if let Some(refusal) = natives.dry_run(cluster).await? {
            let reason = format!("the API server refuses it: {refusal}");
            server.refused.insert(summary.name.to_string(), reason);
            continue;
        }
        for policy in natives.policies() {
            if let Some(fault) = native::parameter_fault(cluster, &natives, policy).await? {
                bail!(
                    "the policy {} would deny all that it matches, because {fault}. Create it, or add it to the policy files",
                    summary.name
                );
            }
        }
    }
    Install::compile(settings, &[hook], &server)
}

/// The names of the policies that deny or patch.
fn enforced(settings: &SettingsFile, hook: &Hook) -> BTreeSet<String> {
    let mut policies = install::provenance(settings, hook).policies;
    policies.retain(|_, policy| policy.mode == Mode::Deny);
    policies.into_keys().collect()
}
