//! The steps of a deploy that change what the cluster calls, and the way back from each.

use admission_install::configuration::{Address, Configuration, Target};
use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::parameters::{
    CANARY, EKS_CLUSTER, EKS_ROLE, KUBECONFIG_SECRET, has_lookup_role, reads_cluster, value,
};
use crate::plan::Plan;
use crate::sam::Sam;
use crate::secrets::CURRENT;
use crate::stack::Stack;
use crate::target::DeployTarget;
use crate::template::{
    add_kubeconfig_secret, permit_both_versions_to_look_up, permit_renamed_routes, restorable,
};
use crate::{Ending, register, verify};

pub struct Rollout<'a> {
    target: &'a DeployTarget,
    sam: &'a Sam<'a>,
    plan: &'a Plan,
    registers: bool,
    /// What the stack's secret held, if this run may replace or delete it.
    previous_kubeconfig: Option<String>,
}

impl<'a> Rollout<'a> {
    pub fn new(
        target: &'a DeployTarget,
        sam: &'a Sam<'a>,
        plan: &'a Plan,
        registers: bool,
    ) -> Self {
        Self {
            target,
            sam,
            plan,
            registers,
            previous_kubeconfig: None,
        }
    }

    pub async fn run(mut self, template: &Value) -> Result<Ending> {
        let before = self.plan.previous_template.as_ref();
        let Err(failure) = self.advance(template).await else {
            return Ok(Ending::Done);
        };
        log::error!("{failure:#}");
        if value(&self.plan.parameters.after, CANARY) == "true" {
            log::info!(
                "A raised alarm stops any canary. To deploy a repair, add --parameter Canary=false"
            );
        }
        let steps = self.go_back(before).await.into_iter();
        let failures: Vec<_> = steps
            .filter_map(Result::err)
            .map(|error| format!("{error:#}"))
            .collect();
        ensure!(
            failures.is_empty(),
            "cannot go back: {}\nIf writes to the cluster fail, run `admitctl disable`",
            failures.join("\n")
        );
        log::info!(
            "{}",
            match before {
                Some(_) => "The code, settings and webhook configurations are as they were",
                None => {
                    "Nothing is registered. What exists of the stack stays: deploy again, or pass --remove"
                }
            }
        );
        Ok(Ending::Undone)
    }

    async fn advance(&mut self, template: &Value) -> Result<()> {
        let Self { target, plan, .. } = *self;
        let kubeconfig = plan.lookup_kubeconfig.as_deref();
        let is_at_stake = kubeconfig.is_some()
            || plan
                .parameters
                .changed()
                .any(|(name, _)| name == KUBECONFIG_SECRET);
        if let Some(arn) = plan.previous.as_ref().and_then(Stack::kubeconfig_arn)
            && is_at_stake
        {
            self.previous_kubeconfig = target
                .secrets
                .read(arn, None)
                .await?
                .map(|stored| stored.text);
        }
        self.prepare_stack(template).await?;
        register::unregister(target, &plan.paused).await?;
        // Before the new version can read it, unless this deploy is what makes the secret.
        if plan.previous.is_some() && kubeconfig.is_some() {
            self.store_kubeconfig(
                &target.settled_stack().await?.context("the stack is gone")?,
                kubeconfig,
            )
            .await?;
        }
        self.sam.deploy(template, &plan.parameters.after).await?;
        let stack = target.working_stack().await?;
        self.store_kubeconfig(&stack, kubeconfig).await?;
        if let Ok(domain_target) = stack.output("DomainTarget")
            && stack.parameter("HostedZoneId").is_empty()
        {
            log::info!(
                "{} must point at {domain_target}. The probes wait {} s for that (--wait)",
                stack.parameter("DomainName"),
                target.options.patience.as_secs()
            );
        }

        let secret = target.secrets.path_secret(&stack).await?;
        let secret = secret.map(|version| version.text);
        for function in &plan.functions {
            log::info!("Probing {}", function.hook.function());
            verify::endpoint(
                target,
                &stack,
                function.hook,
                &function.settings,
                secret.as_deref(),
            )
            .await?;
        }
        let endpoint = stack.endpoint()?;
        if !self.registers {
            let arn = stack
                .path_secret_arn()
                .map(|arn| format!(" --path-secret-arn {arn}"));
            log::info!(
                "Deployed. For the webhook configurations: admitctl manifests --url {endpoint}{}",
                arn.unwrap_or_default()
            );
            return Ok(());
        }
        let address = Address {
            target: Target::Url(endpoint.to_owned()),
            secret,
            ca_bundle: target.options.ca_bundle.clone(),
        };
        register::register(target, &plan.functions, &address).await?;
        log::info!("Deployed and registered, at {endpoint}");
        Ok(())
    }

    /// A deploy that changes no function, and adds what must exist before the update takes effect.
    async fn prepare_stack(&self, template: &Value) -> Result<()> {
        let plan = self.plan;
        let (Some(previous), Some(deployed)) = (&plan.previous, &plan.previous_template) else {
            return Ok(());
        };
        let (installed, changes) = (previous.installed(), &plan.parameters);
        let mut prepared = deployed.clone();
        permit_renamed_routes(&mut prepared, template, &installed);
        let changes_access = changes
            .changed()
            .any(|(name, _)| [EKS_CLUSTER, EKS_ROLE, KUBECONFIG_SECRET].contains(&name));
        if changes_access && has_lookup_role(&changes.before) {
            permit_both_versions_to_look_up(&mut prepared, &changes.after)?;
        }
        // Made in the update itself, the secret would be empty when the new version first read it.
        if plan.lookup_kubeconfig.is_some()
            && previous.kubeconfig_arn().is_none()
            && installed.iter().any(|it| reads_cluster(it, &changes.after))
        {
            add_kubeconfig_secret(&mut prepared);
        }
        if prepared != *deployed {
            log::info!("Preparing the stack for the update");
            self.sam.deploy(&prepared, &previous.parameters).await?;
        }
        Ok(())
    }

    async fn store_kubeconfig(&self, stack: &Stack, kubeconfig: Option<&str>) -> Result<()> {
        let (Some(kubeconfig), Some(arn)) = (kubeconfig, stack.kubeconfig_arn()) else {
            return Ok(());
        };
        let stored = self.target.secrets.read(arn, None).await?;
        if stored.is_none_or(|stored| stored.text != kubeconfig) {
            self.target.secrets.write(arn, kubeconfig, CURRENT).await?;
        }
        Ok(())
    }

    /// Goes on after a step that fails, as each makes things better on its own.
    async fn go_back(&self, template: Option<&Value>) -> Vec<Result<()>> {
        let Self { target, plan, .. } = *self;
        let mut steps = Vec::new();
        if plan.paused.is_empty() {
            if self.registers {
                steps.push(register::restore(target, &plan.functions).await);
            }
            steps.push(self.restore_stack(template).await);
        } else {
            // The old address must be back before anything points at it.
            steps.push(register::unregister(target, &plan.hooks()).await);
            steps.push(match self.restore_stack(template).await {
                Ok(()) => self.restore_paused().await,
                failure => failure,
            });
        }
        steps
    }

    async fn restore_stack(&self, template: Option<&Value>) -> Result<()> {
        let (Some(previous), Some(template)) = (&self.plan.previous, template) else {
            return Ok(());
        };
        // A failed `sam deploy` says little: CloudFormation may have gone back, or on without it.
        let now = self.target.working_stack().await?;
        let kubeconfig = self.previous_kubeconfig.as_deref();
        self.store_kubeconfig(&now, kubeconfig).await?;
        if now.parameters == previous.parameters
            && self.target.cloudformation.template().await? == *template
        {
            return Ok(());
        }
        log::info!("Restoring the previous code and settings");
        let template = &restorable(template, &self.plan.hooks());
        if previous.parameter(CANARY) == "true" {
            // A canary would be slow, and the alarms that the bad version raised would stop it.
            let mut at_once = previous.parameters.clone();
            at_once.insert(CANARY.into(), "false".into());
            self.sam.deploy(template, &at_once).await?;
        }
        self.sam.deploy(template, &previous.parameters).await?;
        // If the update deleted the secret, it has come back empty.
        self.store_kubeconfig(&self.target.working_stack().await?, kubeconfig)
            .await
    }

    /// A domain that was deleted and made again has a new target, so its name may lead nowhere.
    async fn restore_paused(&self) -> Result<()> {
        let Self { target, plan, .. } = *self;
        for function in &plan.functions {
            if let Some(url) = function.registered.as_ref().and_then(Configuration::url) {
                let answered = verify::answers(target, function.hook, url).await;
                answered.context(
                    "the old address does not answer, so the webhooks stay unregistered",
                )?;
            }
        }
        register::restore(target, &plan.functions).await
    }
}
