//! Works out what a deploy will do, and refuses what cannot go well, before anything changes.

mod choice;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use admission::Reviewer;
use admission::internal::printable;
use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::Hook;
use admission_registration::configuration::Configuration;
use admission_registration::objects;
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::DynamicObject;

use self::choice::Choice;
use crate::changes::Changes;
use crate::parameters::value;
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
    pub settings: SettingsFile,
    pub bundle: Option<String>,
    pub reviewer: Arc<Reviewer>,
    pub registered: Option<Configuration>,
    pub change: Change,
    /// `failurePolicy` is the one setting that the stack does not hold, so a run with no settings
    /// file takes it from the registration.
    pub keeps_failure_policy: bool,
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
    pub async fn new(site: &Site, order: &Order, previous: Option<Stack>) -> Result<Self> {
        let template = order.source.join("template.yaml");
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let lookup_kubeconfig = order.lookup_kubeconfig.as_ref().map(read).transpose()?;
        let mut parameters = Changes::none(&template, previous.as_ref())?;
        parameters.assign(site, &order.parameters)?;
        if let Some(kubeconfig) = &lookup_kubeconfig {
            parameters.use_own_kubeconfig(kubeconfig)?;
        }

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
        let mut chosen = Vec::new();
        for hook in order.hooks() {
            chosen.extend(Choice::new(site, order, hook, &plan.parameters).await?);
        }
        ensure!(
            !chosen.is_empty(),
            "the settings leave no webhook to deploy"
        );
        plan.parameters
            .ensure_only_changing(&Vec::from_iter(chosen.iter().map(|it| it.hook)))?;
        for choice in chosen {
            plan.add_crd(site, order, choice.hook).await?;
            plan.add_function(site, order, choice).await?;
        }
        Ok(plan)
    }

    pub fn hooks(&self) -> Vec<&'static Hook> {
        self.functions
            .iter()
            .map(|function| function.hook)
            .collect()
    }

    async fn add_crd(&mut self, site: &Site, order: &Order, hook: &Hook) -> Result<()> {
        if site.cluster.serves(hook).await? {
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

    async fn add_function(&mut self, site: &Site, order: &Order, choice: Choice) -> Result<()> {
        let (hook, settings) = (choice.hook, &choice.settings);
        if hook.takes_policies {
            let looks_up = !choice.reviewer.description().rights.is_empty();
            self.parameters
                .after
                .insert(parameters::looks_up(hook), looks_up.to_string());
        }
        let bundle = self
            .parameters
            .install(hook, settings, order.has_settings_file)?;
        let sources = [parameters::EKS_CLUSTER, parameters::KUBECONFIG_SECRET];
        ensure!(
            !parameters::reads_cluster(hook, &self.parameters.after)
                || sources
                    .iter()
                    .any(|name| !value(&self.parameters.after, name).is_empty()),
            "{} must read the cluster: pass --parameter {}=NAME or --lookup-kubeconfig FILE, \
             or choose others with --webhook",
            hook.function(),
            parameters::EKS_CLUSTER,
        );

        self.rbac
            .extend(objects::rbac(hook, settings, site.openshift)?);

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
            starts_enforcing: choice.starts_enforcing(is_in_force),
            keeps_failure_policy: is_in_force && !order.has_settings_file,
            reviewer: choice.reviewer,
            settings: choice.settings,
            bundle,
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
        for Function {
            hook,
            change,
            bundle,
            ..
        } in &self.functions
        {
            if let Some(bundle) = bundle {
                writeln!(
                    f,
                    "give {} a bundle of {} KB",
                    hook.function(),
                    bundle.len().div_ceil(1000)
                )?;
            }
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
