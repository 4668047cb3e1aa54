//! Works out what a deploy will do, and refuses what cannot go well, before anything changes.

mod choice;
mod display;

use std::path::PathBuf;

use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use admission_install::configuration::Configuration;
use admission_install::objects;
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::DynamicObject;
use serde_json::Value;

use self::choice::Choice;
pub use self::display::write_step;
use crate::changes::Changes;
use crate::declarations::Declarations;
use crate::parameters::value;
use crate::stack::Stack;
use crate::target::DeployTarget;
use crate::{DeployOptions, Source, parameters};

/// What a deploy will do to the stack and the cluster. It displays as a diff.
pub struct Plan {
    pub(crate) source: Source,
    /// The text of the source's `template.yaml`.
    pub(crate) template: String,
    pub(crate) previous: Option<Stack>,
    pub(crate) previous_template: Option<Value>,
    pub(crate) parameters: Changes,
    /// The functions that it installs or updates.
    pub functions: Vec<Function>,
    pub(crate) crds: Vec<DynamicObject>,
    /// The RBAC objects that change, each with the lines of its diff.
    pub(crate) rbac: Vec<(DynamicObject, Vec<String>)>,
    pub(crate) lookup_kubeconfig: Option<String>,
    /// The webhooks whose address goes away in this deploy.
    pub paused: Vec<&'static Hook>,
    /// The webhooks whose kind the cluster does not serve.
    left_out: Vec<&'static Hook>,
}

pub struct Function {
    pub hook: &'static Hook,
    pub settings: SettingsFile,
    /// `None` for a new function, a policy function, or settings that cannot be read.
    deployed_settings: Option<SettingsFile>,
    /// `None` if it has yet to be built.
    pub program: Option<Vec<u8>>,
    pub bundle: Option<String>,
    /// The webhook configuration that it is to have, but for the address.
    pub configuration: Configuration,
    pub registered: Option<Configuration>,
    pub change: Change,
    /// Whether it is about to deny what it has let through so far.
    pub starts_enforcing: bool,
}

/// What happens to a function's webhook configuration.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// The control plane has not yet called this address with this CA, so the configuration matches
    /// only the probe until it has.
    ProbeFirst,
    Update,
    Nothing,
}

impl Plan {
    pub(crate) async fn new(
        target: &DeployTarget,
        options: &DeployOptions,
        previous: Option<Stack>,
    ) -> Result<Self> {
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let lookup_kubeconfig = options.lookup_kubeconfig.as_ref().map(read).transpose()?;
        let template = options.source.template()?;
        let declared = Declarations::read(&template)?;
        let mut parameters = Changes::none(&declared, previous.as_ref());
        declared.assign(&mut parameters.after, &options.parameters)?;
        parameters.tie_to_cluster(target)?;
        if let Some(kubeconfig) = &lookup_kubeconfig {
            parameters.use_own_kubeconfig(kubeconfig)?;
        }

        let mut plan = Self {
            source: options.source.clone(),
            template,
            previous_template: target.template_of(previous.as_ref()).await?,
            previous,
            parameters,
            functions: Vec::new(),
            crds: Vec::new(),
            rbac: Vec::new(),
            lookup_kubeconfig,
            paused: Vec::new(),
            left_out: Vec::new(),
        };
        let mut chosen = Vec::new();
        for hook in options.hooks() {
            let Some(choice) = Choice::new(target, options, hook, &plan.parameters).await? else {
                continue;
            };
            // A GitOps tool may bring the CRD together with the webhook configuration.
            let is_optional =
                options.named.is_empty() && !options.install_crds && !options.no_register;
            if is_optional && !target.cluster.serves(hook).await? {
                plan.left_out.push(hook);
            } else {
                chosen.push(choice);
            }
        }
        ensure!(
            !chosen.is_empty(),
            "the settings leave no webhook to deploy whose kind the cluster serves"
        );
        plan.parameters
            .ensure_only_changing(&Vec::from_iter(chosen.iter().map(|it| it.hook)))?;
        for choice in chosen {
            plan.add_crd(target, options, choice.hook).await?;
            plan.add_function(target, options, choice).await?;
        }
        Ok(plan)
    }

    /// The webhooks whose functions it deploys.
    pub fn hooks(&self) -> Vec<&'static Hook> {
        self.functions
            .iter()
            .map(|function| function.hook)
            .collect()
    }

    async fn add_crd(
        &mut self,
        target: &DeployTarget,
        options: &DeployOptions,
        hook: &Hook,
    ) -> Result<()> {
        if target.cluster.serves(hook).await? {
            return Ok(());
        }
        let missing = format!("{} does not serve {}", target.cluster, hook.spec.kind);
        let crd = objects::crd(hook)?.context(missing.clone())?;
        ensure!(
            !objects::exists(&target.cluster, &crd).await?,
            "{missing} {}, and its CRD is not ours to overwrite: upgrade its operator",
            hook.spec.version
        );
        if options.install_crds && !self.crds.contains(&crd) {
            self.crds.push(crd);
        }
        ensure!(
            options.install_crds || options.no_register,
            "{missing}: install its operator, pass --install-crds, or choose others with --webhook"
        );
        Ok(())
    }

    async fn add_function(
        &mut self,
        target: &DeployTarget,
        options: &DeployOptions,
        choice: Choice,
    ) -> Result<()> {
        let (hook, settings) = (choice.hook, &choice.settings);
        let webhook = choice.install.webhooks.first();
        let webhook = webhook.with_context(|| format!("{} has nothing to run", hook.function()))?;
        let mut rbac = Vec::new();
        if hook.takes_policies {
            // Their RBAC changes in step with the native policies, and is not this plan's.
            let looks_up = (!webhook.lookups.is_empty()).to_string();
            self.parameters
                .after
                .insert(parameters::looks_up(hook), looks_up);
        } else {
            rbac = objects::rbac(hook, &choice.install, target.openshift)?;
        }
        let is_bundled = self
            .parameters
            .install(hook, settings, options.has_settings_file);
        let bundle = is_bundled.then(|| choice.install.bundles[hook.function()].clone());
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

        objects::include_other_readers(&target.cluster, hook, &mut rbac).await?;
        for object in rbac {
            let changes = objects::changes(&target.cluster, &object).await?;
            self.rbac.extend(changes.map(|it| (object, it)));
        }

        let registered = Configuration::fetch(&target.cluster, hook).await?;
        let caller = (registered.as_ref().zip(self.previous.as_ref()))
            .filter(|(registered, stack)| stack.has(hook) && stack.is_called_by(hook, registered))
            .map(|(registered, _)| registered);
        let moves = self.parameters.move_every_url();
        if moves && caller.is_some() {
            ensure!(
                !options.no_register,
                "the address of {} changes, which would lock the cluster out: unregister it first",
                hook.function()
            );
            self.paused.push(hook);
        }
        let is_in_force = caller.is_some_and(|registered| !registered.is_trial());
        let change = if options.no_register {
            Change::Nothing
        } else if is_in_force && !moves && caller.is_some_and(|one| trusts_same_ca(target, one)) {
            Change::Update
        } else {
            Change::ProbeFirst
        };
        let mut configuration = Configuration::new(webhook)?;
        // `failurePolicy` is the one setting that the stack does not hold.
        if let Some(registered) = caller.filter(|_| is_in_force && !options.has_settings_file) {
            configuration.keep_failure_policy_of(registered);
        }
        self.functions.push(Function {
            hook,
            change,
            starts_enforcing: choice.starts_enforcing(is_in_force),
            program: self.source.program(
                hook,
                value(&self.parameters.after, parameters::ARCHITECTURE),
            )?,
            deployed_settings: choice
                .deployed
                .filter(|_| self.parameters.was_installed(hook)),
            configuration,
            settings: choice.settings,
            bundle,
            registered,
        });
        Ok(())
    }
}

fn trusts_same_ca(target: &DeployTarget, registered: &Configuration) -> bool {
    let wanted = target
        .options
        .ca_bundle
        .as_ref()
        .map(|pem| BASE64_STANDARD.encode(pem));
    registered.webhook()["clientConfig"]["caBundle"].as_str() == wanted.as_deref()
}
