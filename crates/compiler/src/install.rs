//! Everything that is to be installed, compiled from the settings, the policies and the facts about
//! one cluster. `deploy`, `manifests`, `doctor`, `status`, `policies` and the chart all start here.

pub mod background;
mod index;
pub mod rbac;
mod reports;
pub mod scope;
mod summary;
pub mod webhook;

use std::collections::{BTreeMap, BTreeSet};

use admission::Reviewer;
pub use admission_policy::{
    DISABLED_RULES_VARIABLE, LABELS, OLDEST_MINOR, POLICY_ANNOTATION, Server, VERSION,
};
use anyhow::Result;
use serde_json::Value;

pub use self::index::PolicyIndex;
pub use self::summary::PolicySummary;
pub use self::webhook::Webhook;
pub use crate::placement::{annotated_rules, rank};
use crate::provenance::{Provenance, put_on_natives};
use crate::settings::SettingsFile;
use crate::webhooks::{self, Hook, Phase};

/// What a cluster and its functions need in order to enforce the settings and the policies.
///
/// It holds no address and no secret, and compiling it uses no network. So the same input always
/// gives the same `Install`, until an exemption expires.
#[derive(Clone, Default)]
pub struct Install {
    /// Where each rule runs, and why.
    pub policies: Vec<PolicySummary>,
    /// The native policies, their bindings and their parameters, in the order to create them in.
    pub native: Vec<Value>,
    /// The webhook configuration of each function that has anything to be called for.
    pub webhooks: Vec<Webhook>,
    /// The roles and bindings that follow from the settings and the policies. What a built-in
    /// webhook reads whatever its settings is in [`rbac::shipped`].
    pub rbac: Vec<Value>,
    /// The bundle of each function in [`Self::webhooks`], by the function's name.
    pub bundles: BTreeMap<&'static str, String>,
    /// What must exist before the rest: the Namespaces of the roles.
    pub objects: Vec<Value>,
}

impl Install {
    /// As [`Self::policies`], but an image rule, which also pins tags in the mutating phase, is
    /// there only as the rule that validates.
    pub fn each_rule_once(&self) -> impl Iterator<Item = &PolicySummary> {
        let validating = self
            .policies
            .iter()
            .filter(|it| it.phase == Phase::Validate);
        let validating = BTreeSet::from_iter(validating.map(|it| &it.name));
        let only_pins =
            move |it: &&PolicySummary| it.phase == Phase::Mutate && validating.contains(&it.name);
        self.policies.iter().filter(move |it| !only_pins(it))
    }

    /// Compiles the part of `settings` that belongs to `hooks`, for the API server `server`.
    ///
    /// The schemas of the cluster's CRDs come with the policies: see
    /// [`Policies::with_crds`](crate::policies::Policies::with_crds).
    pub fn compile(
        settings: &SettingsFile,
        hooks: &[&'static Hook],
        server: &Server,
    ) -> Result<Self> {
        let mut install = Self::default();
        for &hook in hooks {
            if webhooks::phase_of(hook) == Some(Phase::Background) {
                install.add_background(settings, hook, server)?;
                continue;
            }
            let Some((reviewer, provenance)) = install.add_native(settings, hook, server)? else {
                continue;
            };
            let webhook = Webhook::new(hook, &reviewer, provenance, server.is_openshift);
            if reviewer.has_side_effects() {
                let (namespaces, roles): (Vec<_>, Vec<_>) = rbac::for_side_effects(hook, settings)?
                    .into_iter()
                    .partition(|object| object["kind"] == "Namespace");
                install.objects.extend(namespaces);
                install.rbac.extend(roles);
            }
            if !webhook.lookups.is_empty() {
                let phase = hook.spec.role.into();
                install
                    .rbac
                    .extend(rbac::for_lookups(phase, &webhook.lookups));
            }
            install.webhooks.push(webhook);
            install
                .bundles
                .insert(hook.function(), bundle(settings, hook)?);
        }
        Ok(install)
    }

    fn add_background(
        &mut self,
        settings: &SettingsFile,
        hook: &'static Hook,
        server: &Server,
    ) -> Result<()> {
        if !settings.has_work(Phase::Background) {
            return Ok(());
        }
        self.policies
            .extend(PolicySummary::of_background_rules(settings));
        let namespace = background::namespace();
        if !(self.objects.iter()).any(|it| it["metadata"]["name"] == namespace["metadata"]["name"])
        {
            self.objects.push(namespace);
        }
        let needed = background::all_permissions(settings)?;
        self.rbac.extend(background::roles(settings, &needed));
        let reviewer = settings.reviewer(hook)?;
        let webhook = Webhook::new(
            hook,
            &reviewer,
            provenance(settings, hook),
            server.is_openshift,
        );
        self.webhooks.push(webhook.with_lookups(needed));
        self.bundles
            .insert(hook.function(), bundle(settings, hook)?);
        Ok(())
    }

    /// Adds those of `hook`'s policies that the API server can run. Returns what is left for the
    /// function, if anything is.
    fn add_native(
        &mut self,
        settings: &SettingsFile,
        hook: &'static Hook,
        server: &Server,
    ) -> Result<Option<(Reviewer, Provenance)>> {
        let Some(phase) = webhooks::phase_of(hook) else {
            return Ok(Some((settings.reviewer(hook)?, provenance(settings, hook))));
        };
        let mut placement = settings.place(phase, server)?;
        put_on_natives(&mut placement, settings, hook);
        self.policies
            .extend(PolicySummary::of_each(settings, phase, &placement));
        for object in placement.native.iter().flat_map(|it| &it.objects) {
            // Policies may share a parameter.
            if !self.native.contains(object) {
                self.native.push(object.clone());
            }
        }
        self.native.sort_by_key(rank);
        let reviewer = settings.reviewer_for(phase, &placement)?;
        Ok(reviewer.map(|it| (it, Provenance::of_function(settings, hook, &placement))))
    }
}

/// One function's bundle. It has all of the function's policies, so it is the same for any cluster.
pub fn bundle(settings: &SettingsFile, hook: &Hook) -> Result<String> {
    settings.bundle(hook)
}

/// What the provenance annotations of one webhook and its policies say together, in any cluster.
pub fn provenance(settings: &SettingsFile, hook: &Hook) -> Provenance {
    Provenance::of(settings, hook)
}
