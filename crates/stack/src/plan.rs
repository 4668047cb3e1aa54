//! Works out what a deploy will do, and refuses what cannot go well, before anything changes.

use std::fmt;
use std::path::PathBuf;

use admission::Reviewer;
use admission::internal::printable;
use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::Hook;
use admission_registration::configuration::Configuration;
use admission_registration::objects;
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::DynamicObject;
use serde_json::Value;

use crate::changes::Changes;
use crate::parameters::{settings_of, value};
use crate::site::Site;
use crate::stack::Stack;
use crate::{Order, parameters};

pub struct Plan {
    pub template: PathBuf,
    pub previous: Option<Stack>,
    pub parameters: Changes,
    pub functions: Vec<Function>,
    pub crds: Vec<DynamicObject>,
    pub rbac: Vec<DynamicObject>,
    pub lookup_kubeconfig: Option<String>,
    /// The webhooks whose address goes away in this deploy.
    pub paused: Vec<&'static Hook>,
}

pub struct Function {
    pub hook: &'static Hook,
    pub reviewer: Reviewer,
    pub registered: Option<Configuration>,
    pub change: Change,
    /// `failurePolicy` is the one setting that the stack does not hold, so a run with no settings
    /// file takes it from the registration.
    pub kept_failure_policy: Option<Value>,
    /// Whether it is about to deny what it has let through so far.
    pub starts_enforcing: bool,
}

/// What happens to a function's registration.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// The control plane has not yet called this address, with this CA.
    Trial,
    Update,
    Nothing,
}

impl Plan {
    pub async fn new(
        site: &Site,
        order: &Order,
        settings: Option<&SettingsFile>,
        previous: Option<Stack>,
    ) -> Result<Self> {
        let template = order.source.join("template.yaml");
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let lookup_kubeconfig = order.lookup_kubeconfig.as_ref().map(read).transpose()?;
        let mut parameters = Changes::none(&template, previous.as_ref())?;
        parameters.assign(site, &order.parameters)?;
        parameters.install(&order.hooks, settings);
        if let Some(kubeconfig) = &lookup_kubeconfig {
            parameters.use_own_kubeconfig(kubeconfig)?;
        }
        parameters.ensure_only_changing(&order.hooks)?;

        let mut plan = Self {
            template,
            previous,
            parameters,
            functions: Vec::new(),
            crds: Vec::new(),
            rbac: Vec::new(),
            lookup_kubeconfig,
            paused: Vec::new(),
        };
        for &hook in &order.hooks {
            plan.add_crd(site, order, hook).await?;
            plan.add_function(site, order, settings, hook).await?;
        }
        Ok(plan)
    }

    pub fn hooks(&self) -> Vec<&'static Hook> {
        self.functions
            .iter()
            .map(|function| function.hook)
            .collect()
    }

    /// What a function is about to be given.
    pub fn settings_of(&self, hook: &Hook) -> Result<SettingsFile> {
        settings_of(hook, &self.parameters.after)
    }

    async fn add_crd(&mut self, site: &Site, order: &Order, hook: &Hook) -> Result<()> {
        if site.cluster.serves(&hook.registration).await? {
            return Ok(());
        }
        let missing = format!("{} does not serve {}", site.cluster, hook.registration.kind);
        let crd = objects::crd(hook)?.context(missing.clone())?;
        ensure!(
            !objects::exists(&site.cluster, &crd).await?,
            "{missing} {}, and its CRD is not ours to overwrite: upgrade its operator",
            hook.registration.version
        );
        if order.install_crds && !self.crds.contains(&crd) {
            self.crds.push(crd);
        }
        // The GitOps tool may bring the CRD together with the registration.
        ensure!(
            order.install_crds || order.no_register,
            "{missing}: install its operator, pass --install-crds, or choose others with --webhook"
        );
        Ok(())
    }

    async fn add_function(
        &mut self,
        site: &Site,
        order: &Order,
        given: Option<&SettingsFile>,
        hook: &'static Hook,
    ) -> Result<()> {
        parameters::ensure_environment_fits(hook, &self.parameters.after)?;
        let sources = [parameters::EKS_CLUSTER, parameters::KUBECONFIG_SECRET];
        ensure!(
            !hook.needs_cluster()
                || sources
                    .iter()
                    .any(|name| !value(&self.parameters.after, name).is_empty()),
            "{} must read the cluster: pass --parameter {}=NAME or --lookup-kubeconfig FILE, \
             or choose others with --webhook",
            hook.function(),
            parameters::EKS_CLUSTER,
        );
        let settings = settings_of(hook, &self.parameters.after)?;
        let reviewer = hook.reviewer(given.unwrap_or(&settings))?;
        self.rbac
            .extend(objects::rbac(hook, &settings, site.openshift)?);

        let registered = Configuration::fetch(&site.cluster, hook).await?;
        let caller = (registered.as_ref().zip(self.previous.as_ref()))
            .filter(|(registered, stack)| stack.has(hook) && stack.is_called_by(hook, registered))
            .map(|(registered, _)| registered);
        let moves = self.parameters.move_every_url();
        if moves && caller.is_some() {
            ensure!(
                !order.no_register,
                "the address of {} changes, which would lock the cluster out: unregister it first",
                hook.function()
            );
            self.paused.push(hook);
        }
        let is_in_force = caller.is_some_and(|registered| !registered.is_trial());
        // Settings that this version cannot read may have meant anything.
        let enforced_before = settings_of(hook, &self.parameters.before)
            .and_then(|before| hook.reviewer(&before))
            .is_ok_and(|before| before.enforces());
        let change = if order.no_register {
            Change::Nothing
        } else if is_in_force && !moves && caller.is_some_and(|one| trusts_same_ca(site, one)) {
            Change::Update
        } else {
            Change::Trial
        };
        self.functions.push(Function {
            hook,
            change,
            starts_enforcing: reviewer.enforces() && !(is_in_force && enforced_before),
            kept_failure_policy: (caller.filter(|_| given.is_none() && is_in_force))
                .map(|registered| registered.webhook()["failurePolicy"].clone()),
            reviewer,
            registered,
        });
        Ok(())
    }
}

fn trusts_same_ca(site: &Site, registered: &Configuration) -> bool {
    let wanted = site
        .ca_bundle
        .as_ref()
        .map(|pem| BASE64_STANDARD.encode(pem));
    registered.webhook()["clientConfig"]["caBundle"].as_str() == wanted.as_deref()
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for object in self.crds.iter().chain(&self.rbac) {
            writeln!(f, "apply {}", objects::describe(object))?;
        }
        for hook in &self.paused {
            writeln!(
                f,
                "unregister {} while its address changes",
                hook.function()
            )?;
        }
        for (name, value) in self.parameters.changed() {
            writeln!(f, "set {name} = {}", printable(value))?;
        }
        if self.lookup_kubeconfig.is_some() {
            writeln!(f, "store the lookups' kubeconfig")?;
        }
        for Function { hook, change, .. } in &self.functions {
            let action = if self.parameters.was_installed(hook) {
                "update"
            } else {
                "install"
            };
            let then = match change {
                Change::Trial => {
                    "register it, for the probe alone until the control plane reaches it"
                }
                Change::Update => "bring its registration up to date",
                Change::Nothing => "leave its registration alone",
            };
            writeln!(f, "{action} {}, probe it, and {then}", hook.function())?;
        }
        Ok(())
    }
}
