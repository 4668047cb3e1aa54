//! Works out what a deploy will do, and refuses what cannot go well, before anything changes.

mod choice;
mod display;

use std::path::PathBuf;

use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook};
use admission_install::configuration::Configuration;
use admission_install::deploy::{Installed, PolicyPlan};
use admission_install::{objects, rbac};
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use self::choice::Choice;
pub use self::display::write_step;
use crate::changes::Changes;
use crate::declarations::Declarations;
use crate::options::DeployOptions;
use crate::parameters::value;
use crate::source::Source;
use crate::stack::Deployment;
use crate::target::DeployTarget;
use crate::{image_grants, parameters};

/// What a deploy will do to the stack and the cluster. It displays as a diff.
pub struct Plan {
    pub(crate) source: Source,
    /// The text of the source's `template.yaml`.
    pub(crate) template: String,
    pub(crate) previous: Option<Deployment>,
    /// Whether it changes the webhook configurations, or leaves them to a GitOps tool.
    pub(crate) registers: bool,
    pub(crate) parameters: Changes,
    /// The functions that it installs or updates.
    pub functions: Vec<Function>,
    pub(crate) crds: Vec<Value>,
    /// The RBAC objects that change, each with the lines of its diff.
    pub(crate) rbac: Vec<(Value, Vec<String>)>,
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
        options: &DeployOptions<'_>,
        policies: &[PolicyPlan<'_>],
    ) -> Result<Self> {
        let previous = target.deployment().await?;
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let lookup_kubeconfig = options.lookup_kubeconfig.as_ref().map(read).transpose()?;
        let template = options.source.template()?;
        let declared = Declarations::read(&template)?;
        let mut parameters = Changes::none(&declared, previous.as_ref().map(|it| &it.stack));
        declared.assign(&mut parameters.after, &options.parameters)?;
        parameters.tie_to_cluster(target)?;
        if let Some(kubeconfig) = &lookup_kubeconfig {
            parameters.use_own_kubeconfig(kubeconfig)?;
        }

        let mut plan = Self {
            source: options.source.clone(),
            template,
            registers: !options.input.no_register,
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
        for hook in webhooks::chosen(options.input.named) {
            let choice = match hook.takes_policies {
                true => Choice::for_policies(hook, policies),
                false if plan.stays_out(options, hook) => None,
                false => Choice::built_in(target, &options.input, hook, &plan.parameters).await?,
            };
            let Some(choice) = choice else {
                continue;
            };
            // A GitOps tool may bring the CRD together with the webhook configuration.
            let is_optional =
                options.input.named.is_empty() && !options.install_crds && plan.registers;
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
            plan.add_function(target, options.input.has_settings_file, choice)
                .await?;
        }
        Ok(plan)
    }

    /// The webhooks whose functions it deploys.
    pub fn hooks(&self) -> Vec<&'static Hook> {
        self.functions.iter().map(|it| it.hook).collect()
    }

    /// Whether it is a built-in webhook that an earlier deploy left out, and nothing asks for now.
    fn stays_out(&self, options: &DeployOptions<'_>, hook: &Hook) -> bool {
        let was_installed = |hook: &Hook| self.parameters.was_installed(hook);
        let is_first_deploy = options.input.installed == Installed::Nothing
            && !webhooks::ALL.iter().any(&was_installed);
        let gets_its_crd = options.install_crds
            && options.input.installed == Installed::BuiltIn
            && webhooks::crd_of(hook).is_some();
        options.input.chooses_no_webhook()
            && !(is_first_deploy || was_installed(hook) || gets_its_crd)
    }

    async fn add_crd(
        &mut self,
        target: &DeployTarget,
        options: &DeployOptions<'_>,
        hook: &Hook,
    ) -> Result<()> {
        if target.cluster.serves(hook).await? {
            return Ok(());
        }
        let missing = format!("{} does not serve {}", target.cluster, hook.spec.kind);
        let documents = admission_manifest::documents(webhooks::crd_of(hook).unwrap_or_default())?;
        let crd = documents.into_iter().rfind(Value::is_object);
        let crd = crd.context(missing.clone())?;
        ensure!(
            objects::get(&target.cluster, &crd).await?.is_none(),
            "{missing} {}, and its CRD is not ours to overwrite: upgrade its operator",
            hook.spec.version
        );
        if options.install_crds && !self.crds.contains(&crd) {
            self.crds.push(crd);
        }
        ensure!(
            options.install_crds || options.input.no_register,
            "{missing}: install its operator, pass --install-crds, or choose others with --webhook"
        );
        Ok(())
    }

    async fn add_function(
        &mut self,
        target: &DeployTarget,
        has_settings_file: bool,
        choice: Choice,
    ) -> Result<()> {
        let (hook, settings) = (choice.hook, &choice.settings);
        let webhook = choice.install.webhooks.first();
        let webhook = webhook.with_context(|| format!("{} has nothing to run", hook.function()))?;
        let changes = &mut self.parameters;
        let images = settings.image_needs(hook);
        if hook.takes_policies {
            let grants = image_grants::values(&images, &target.region);
            (changes.after).extend(parameters::image_grants(hook).into_iter().zip(grants));
        }
        if parameters::is_background(hook) {
            changes.ensure_background_access()?;
        } else if hook.takes_policies {
            // Their RBAC changes in step with the native policies, and is not this plan's.
            // Only the functions that look up are in the VPC, where a private registry may be.
            let is_in_a_vpc = !value(&changes.after, "SubnetIds").is_empty();
            let may_need_the_vpc = is_in_a_vpc && !images.images.is_empty();
            let looks_up = (!webhook.lookups.is_empty() || may_need_the_vpc).to_string();
            changes.after.insert(parameters::looks_up(hook), looks_up);
        } else {
            let rbac = rbac::changes(&target.cluster, hook, &choice.install, target.openshift);
            self.rbac.extend(rbac.await?);
        }
        let is_bundled = changes.install(hook, settings, has_settings_file);
        let bundle = is_bundled.then(|| choice.install.bundles[hook.function()].clone());
        let is_set = |name| !value(&changes.after, name).is_empty();
        let has_access = is_set(parameters::EKS_CLUSTER) || is_set(parameters::KUBECONFIG_SECRET);
        ensure!(
            has_access || !parameters::reads_cluster(hook, &changes.after),
            "{} must read the cluster: pass --parameter {}=NAME or --lookup-kubeconfig FILE, \
             or choose others with --webhook",
            hook.function(),
            parameters::EKS_CLUSTER,
        );

        let registered = Configuration::fetch(&target.cluster, hook).await?;
        let stack = self.previous.as_ref().map(|it| &it.stack);
        let stack = stack.filter(|it| it.has(hook));
        let calls_stack = |one: &&Configuration| stack.is_some_and(|it| it.is_called_by(hook, one));
        let caller = registered.as_ref().filter(calls_stack);
        let moves = changes.move_every_url();
        if moves && caller.is_some() {
            ensure!(
                self.registers,
                "the address of {} changes, which would lock the cluster out: unregister it first",
                hook.function()
            );
            self.paused.push(hook);
        }
        let is_in_force = caller.is_some_and(|registered| !registered.is_trial());
        let change = if !self.registers {
            Change::Nothing
        } else if is_in_force && !moves && caller.is_some_and(|one| trusts_same_ca(target, one)) {
            Change::Update
        } else {
            Change::ProbeFirst
        };
        let mut configuration = Configuration::new(webhook)?;
        // `failurePolicy` is the one setting that the stack does not hold.
        if let Some(registered) = caller.filter(|_| is_in_force && !has_settings_file) {
            configuration.keep_failure_policy_of(registered);
        }
        let architecture = value(&changes.after, parameters::ARCHITECTURE);
        self.functions.push(Function {
            hook,
            change,
            starts_enforcing: choice.starts_enforcing(is_in_force),
            program: self.source.program(hook, architecture)?,
            deployed_settings: choice.deployed.filter(|_| changes.was_installed(hook)),
            configuration,
            settings: choice.settings,
            bundle,
            registered,
        });
        Ok(())
    }
}

fn trusts_same_ca(target: &DeployTarget, registered: &Configuration) -> bool {
    let pem = target.options.ca_bundle.as_ref();
    let wanted = pem.map(|it| BASE64_STANDARD.encode(it));
    registered.webhook()["clientConfig"]["caBundle"].as_str() == wanted.as_deref()
}
