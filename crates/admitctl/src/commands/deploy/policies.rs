//! One phase's policies in a deploy. What is new is in force before what is old goes, so a policy that
//! moves between the API server and the function is never unenforced on the way.

use std::collections::BTreeSet;
use std::sync::Arc;

use admission::RbacRule;
use admission::Reviewer;
use admission_aws::{DeployOptions, Ending, PolicyFunction, remove, settle};
use admission_compiler::provenance::Provenance;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook, Phase};
use admission_install::cluster::{Cluster, crds};
use admission_install::configuration::Configuration;
use admission_install::native::{self, Natives, describe, record};
use admission_install::own::Obstacles;
use admission_install::rbac;
use admission_install::switch::history;
use admission_placement::Placement;
use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::Aws;
use crate::terminal::{self, printable};

pub struct Policies<'a> {
    cluster: &'a Cluster,
    pub phase: Phase,
    pub settings: SettingsFile,
    pub(super) placement: Placement,
    function: Option<Arc<Reviewer>>,
    pub(super) deployed: Option<SettingsFile>,
    /// The users' names of those that the API server runs now.
    pub(super) native_now: BTreeSet<String>,
    /// And of those that the function does.
    pub(super) in_function_now: BTreeSet<String>,
    pub(super) granted: BTreeSet<RbacRule>,
    pub(super) before: Natives,
    pub(super) after: Natives,
    /// What the run deletes, in order. [`Self::plan_removals`] fills it in.
    pub(super) stale: Natives,
    /// Whether there is a function that is no longer needed.
    pub(super) drops_function: bool,
    /// Those that will deny or patch, and those of them that do not yet.
    pub enforced: BTreeSet<String>,
    pub newly_enforced: BTreeSet<String>,
}

impl<'a> Policies<'a> {
    /// `None` if the run has nothing to do with policies. It changes nothing.
    pub async fn plan(
        cluster: &'a Cluster,
        aws: &Aws,
        order: &DeployOptions,
        phase: Phase,
        uses_aws: bool,
    ) -> Result<Option<Self>> {
        let (hook, given) = (webhooks::for_policies(phase), &order.given);
        if !webhooks::chosen(&order.named).contains(&hook) {
            if given.policies().has(phase)
                && order.named.contains(&webhooks::for_policies(phase.other()))
            {
                terminal::warn(format_args!(
                    "some of the policies are left out: add --webhook {}",
                    hook.function()
                ));
            }
            return Ok(None);
        }
        let installed = Natives::fetch(cluster, phase).await?;
        let registered = Configuration::fetch(cluster, hook).await?;
        let is_registered = registered.is_some();
        let gives_policies = !given.policies().is_empty();
        let needs_function = given.policies().has(phase)
            && given
                .place(phase, &cluster.server().await?)?
                .needs_function();
        let recorded = record::bundle_among(&installed, phase)
            .transpose()
            .map(|bundle| SettingsFile::from_bundle(&bundle?, hook));
        let in_stack = match uses_aws
            || is_registered
            || needs_function
            || !gives_policies && recorded.is_none() && !order.named.is_empty()
        {
            true => aws.target().await?.deployed_settings(hook).await,
            false => None,
        };
        let has_function = in_stack.is_some();
        let deployed = match recorded.or(in_stack) {
            // What this release cannot read may have meant anything.
            Some(Err(_)) if order.has_settings_file && gives_policies => None,
            read => read.transpose()?,
        };
        let source = |is_given: bool| deployed.as_ref().filter(|_| !is_given).unwrap_or(given);
        let settings = source(order.has_settings_file)
            .clone()
            .with_policies(source(gives_policies).policies().clone());
        let is_installed = has_function || installed.policies().next().is_some();
        // The given policies are all that there are, so a phase that has none loses its last.
        let is_emptied =
            gives_policies && settings.is_enabled(hook) && !settings.policies().has(phase);
        if let Some(objection) = settings
            .objection_to(hook)
            .filter(|_| !(is_emptied && is_installed))
        {
            let is_named_with_the_other =
                is_emptied && order.named.contains(&webhooks::for_policies(phase.other()));
            ensure!(
                order.named.is_empty() || is_named_with_the_other,
                "{} {objection}",
                hook.function()
            );
            if is_installed {
                terminal::warn(format_args!(
                    "{0} {objection}, but its policies stay until `admitctl deploy --remove --webhook {0}`",
                    hook.function()
                ));
            }
            return Ok(None);
        }

        let placement = place(cluster, phase, &settings).await?;
        let mut wanted = placement.objects();
        if !wanted.is_empty() {
            wanted.push(record::of(phase, &settings.bundle(hook)?)?);
        }
        // After the record, which has no use for the schemas and little room.
        let settings = match phase {
            Phase::Mutate => crds::complete_or_fail(settings, cluster.lookups()).await?,
            Phase::Validate => settings,
        };
        let mut denied_before = installed.denying();
        if let Some(deployed) = deployed.as_ref().filter(|_| is_registered) {
            denied_before.extend(enforced(deployed, phase));
        }
        let enforced = enforced(&settings, phase);
        let native_now: BTreeSet<_> = installed
            .policies()
            .map(|it| native::source_of(it).to_owned())
            .collect();
        let provenance = registered
            .as_ref()
            .and_then(|it| Provenance::read(&json!(it.object.metadata)));
        let in_function_now =
            BTreeSet::from_iter(provenance.unwrap_or_default().policies.into_keys());
        // A disabled policy that moves here from the function stays disabled.
        let mut disabled = installed.disabled();
        if let Some(registered) = &registered {
            disabled.extend(&registered.disabled_policies() - &native_now);
            if registered.was_disabled() {
                disabled.extend(&in_function_now - &native_now);
            }
        }
        for policy in wanted
            .iter_mut()
            .filter(|it| native::phase_of(it).is_some())
        {
            // For one that is there already, what counts is how it is when it is written.
            if installed.find(policy).is_none() && disabled.contains(native::source_of(policy)) {
                native::set_disabled(policy, true);
            }
        }
        let (before, after) = if order.no_register {
            Default::default()
        } else {
            (
                installed,
                Natives(wanted).without_others_crds(cluster).await?,
            )
        };
        Ok(Some(Self {
            cluster,
            phase,
            function: settings.reviewer_for(phase, &placement)?.map(Arc::new),
            drops_function: has_function && !placement.needs_function(),
            newly_enforced: &enforced - &denied_before,
            enforced,
            settings,
            placement,
            deployed,
            native_now,
            in_function_now,
            stale: Natives::default(),
            granted: rbac::granted(cluster, phase).await?,
            before,
            after,
        }))
    }

    /// Settles what each phase deletes, which depends on what the other keeps.
    pub async fn plan_removals(cluster: &Cluster, phases: &mut [Self]) -> Result<()> {
        // The first phase is the last to finish.
        let changes = phases
            .iter()
            .rev()
            .map(|it| (it.phase, &it.before, &it.after));
        let removals = removals(cluster, &Vec::from_iter(changes)).await?;
        for (phase, stale) in phases.iter_mut().rev().zip(removals) {
            phase.stale = stale;
        }
        Ok(())
    }

    pub fn hook(&self) -> &'static Hook {
        webhooks::for_policies(self.phase)
    }

    pub fn for_the_function(&self) -> Option<PolicyFunction> {
        Some(PolicyFunction {
            hook: self.hook(),
            settings: self.settings.clone(),
            reviewer: self.function.clone()?,
            provenance: Provenance::of_function(&self.settings, self.hook(), &self.placement),
        })
    }

    pub(super) fn rbac(&self) -> BTreeSet<RbacRule> {
        self.function
            .iter()
            .flat_map(|it| it.description().rbac)
            .collect()
    }

    /// Runs the deploy of the `functions` between what must come before it and what must wait.
    pub async fn around(
        &self,
        functions: impl Future<Output = Result<Ending>>,
        aws: &Aws,
        order: &DeployOptions,
    ) -> Result<Ending> {
        let (cluster, phase) = (self.cluster, self.phase);
        // A new validation may ask for what a mutation in the function is about to bring.
        let mutator = webhooks::for_policies(Phase::Mutate);
        let waits = phase == Phase::Validate && order.policies.iter().any(|it| it.hook == mutator);
        let early = if waits {
            self.after.except(&self.newly_enforced)
        } else {
            self.after.clone()
        };
        let mut is_recorded = true;
        let advance = async {
            if !self.after.0.is_empty() {
                cluster.announce("install policies in");
                is_recorded = record::write(cluster, &self.after, phase).await?;
                early.install(cluster).await?;
            }
            rbac::grant(cluster, phase, &(&self.granted | &self.rbac())).await?;
            let ending = functions.await?;
            if ending == Ending::Done && early.0.len() < self.after.0.len() {
                self.after.install(cluster).await?;
            }
            Ok(ending)
        };
        let ending = advance.await;
        if !matches!(ending, Ok(Ending::Done)) {
            if let Err(error) = self.go_back().await {
                terminal::error(format_args!(
                    "cannot put the policies back: {error:#}\nIf writes fail, run `admitctl disable`"
                ));
            }
            return ending;
        }

        // What is new has been seen in force, but on only one of the API servers.
        if self.drops_function || self.function.is_some() && !self.stale.0.is_empty() {
            settle().await;
        }
        // The old record goes only once the new one is written.
        let (records, others) = self
            .stale
            .0
            .iter()
            .cloned()
            .partition(|it| record::is_of(it, phase));
        Natives(others).remove(cluster).await?;
        ensure!(
            is_recorded || record::write(cluster, &self.after, phase).await?,
            "a policy that has lost its parameter denies the ConfigMap that keeps the bundle: see `admitctl doctor`, and deploy again"
        );
        Natives(records).remove(cluster).await?;
        if self.drops_function {
            let order = DeployOptions {
                named: vec![self.hook()],
                ..order.clone()
            };
            remove::run(aws.target().await?, &aws.sam().await?, &order).await?;
        }
        rbac::grant(cluster, phase, &self.rbac()).await?;
        let native = self
            .placement
            .places
            .iter()
            .filter(|it| it.is_native())
            .count();
        if !self.after.0.is_empty() {
            terminal::note(format_args!(
                "The API server runs {}",
                terminal::count(
                    native,
                    if phase == Phase::Mutate {
                        "mutating policy"
                    } else {
                        "policy"
                    }
                )
            ));
        }
        ending
    }

    async fn go_back(&self) -> Result<()> {
        let (cluster, phase) = (self.cluster, self.phase);
        self.before.install(cluster).await?;
        record::write(cluster, &self.before, phase).await?;
        let mut added = self.after.clone();
        added.0.sort_by_key(admission_placement::rank);
        for stale in removals(cluster, &[(phase, &added, &self.before)]).await? {
            stale.remove(cluster).await?;
        }
        rbac::grant(self.cluster, self.phase, &self.granted).await
    }
}

/// What goes, for each phase that changes from one set of objects to another, in that order.
async fn removals(
    cluster: &Cluster,
    changes: &[(Phase, &Natives, &Natives)],
) -> Result<Vec<Natives>> {
    let unwanted = Vec::from_iter(
        changes
            .iter()
            .map(|(_, before, after)| before.without(after)),
    );
    if unwanted.iter().all(|it| it.0.is_empty()) {
        return Ok(unwanted);
    }
    let mut remaining = Natives::default();
    for phase in Phase::ALL {
        remaining
            .0
            .extend(match changes.iter().find(|it| it.0 == phase) {
                Some((_, _, after)) => after.0.clone(),
                None => Natives::fetch_bound(cluster, phase).await?.0,
            });
    }
    native::removals(cluster, &unwanted, &remaining).await
}

/// Has the API server judge each native policy. One that it refuses goes to the function.
async fn place(cluster: &Cluster, phase: Phase, settings: &SettingsFile) -> Result<Placement> {
    let mut server = cluster.server().await?;
    for place in settings.place(phase, &server)?.places {
        let natives = Natives(place.objects);
        if let Some(refusal) = natives.dry_run(cluster).await? {
            server.refused.insert(
                place.policy,
                format!("the API server refuses it: {refusal}"),
            );
            continue;
        }
        for policy in natives.policies() {
            if let Some(fault) = native::parameter_fault(cluster, &natives, policy).await? {
                bail!(
                    "the policy {} would deny all that it matches, because {fault}. Create it, or add it to the policy files",
                    place.policy
                );
            }
        }
    }
    settings.place(phase, &server)
}

fn enforced(settings: &SettingsFile, phase: Phase) -> BTreeSet<String> {
    match settings
        .reviewer(webhooks::for_policies(phase))
        .is_ok_and(|it| it.enforces())
    {
        true => settings.denying_policies(phase),
        false => BTreeSet::new(),
    }
}

/// `deploy --remove`
pub async fn remove_with_the_stack(
    cluster: &Cluster,
    aws: &Aws,
    order: &DeployOptions,
) -> Result<Ending> {
    let hooks = webhooks::chosen(&order.named);
    let phases = Vec::from_iter(hooks.iter().rev().filter_map(|it| webhooks::phase_of(it)));
    let (mut installed, none) = (Vec::new(), Natives::default());
    for &phase in phases.iter().filter(|_| !order.no_register) {
        installed.push((phase, Natives::fetch(cluster, phase).await?));
    }
    let changes = installed.iter().map(|(phase, it)| (*phase, it, &none));
    let natives = removals(cluster, &Vec::from_iter(changes)).await?;
    if !order.dry_run && !order.no_register {
        Obstacles::find(cluster).await.clear(cluster).await?;
    }
    let mut uses_aws = natives.iter().all(|it| it.0.is_empty());
    for &hook in &hooks {
        uses_aws |= Configuration::fetch(cluster, hook).await?.is_some();
    }
    if uses_aws {
        remove::run(aws.target().await?, &aws.sam().await?, order).await?;
    } else {
        terminal::note(
            "No such webhook is registered, so AWS is not asked. If a stack is left, run this again",
        );
    }
    for doomed in &natives {
        doomed.0.iter().try_for_each(|it| {
            terminal::print(format_args!("delete {}", printable(&describe(it))))
        })?;
        if !order.dry_run {
            doomed.remove(cluster).await?;
        }
    }
    for phase in phases.into_iter().filter(|_| !order.dry_run) {
        rbac::grant(cluster, phase, &BTreeSet::new()).await?;
    }
    if !order.dry_run && !installed.is_empty() {
        history::update(cluster, |hook, _| hooks.contains(&hook)).await?;
    }
    Ok(Ending::Done)
}
