//! The steps of a deploy that change what the cluster calls, and the way back from each.

use admission_install::configuration::{Address, Configuration, Target};
use admission_install::deploy::Ending;
use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::parameters::{
    CANARY, EKS_CLUSTER, EKS_ROLE, KUBECONFIG_SECRET, has_lookup_role, reads_cluster, value,
};
use crate::plan::{Function, Plan};
use crate::secrets::CURRENT;
use crate::stack::{Deployment, Stack};
use crate::target::DeployTarget;
use crate::template::{
    add_kubeconfig_secret, permit_both_versions_to_look_up, permit_renamed_routes, restorable,
};
use crate::{register, sam, verify};

/// Deploys `template`, probes it and registers it. If that fails, it puts everything back.
pub async fn run(target: &DeployTarget, plan: &Plan, template: &Value) -> Result<Ending> {
    let mut rollout = Rollout {
        target,
        plan,
        previous_kubeconfig: None,
    };
    let Err(failure) = rollout.advance(template).await else {
        return Ok(Ending::Done);
    };
    log::error!("{failure:#}");
    if value(&plan.parameters.after, CANARY) == "true" {
        log::info!(
            "A raised alarm stops any canary. To deploy a repair, add --parameter Canary=false"
        );
    }
    let failures = rollout.go_back().await.into_iter().filter_map(Result::err);
    let failures = Vec::from_iter(failures.map(|error| format!("{error:#}")));
    ensure!(
        failures.is_empty(),
        "cannot go back: {}\nIf writes to the cluster fail, run `admitctl disable`",
        failures.join("\n")
    );
    match plan.previous {
        Some(_) => log::info!("The code, settings and webhook configurations are as they were"),
        None => log::info!(
            "Nothing is registered. What exists of the stack stays: deploy again, or pass --remove"
        ),
    }
    Ok(Ending::Undone)
}

struct Rollout<'a> {
    target: &'a DeployTarget,
    plan: &'a Plan,
    /// What the stack's secret held, if this run may replace or delete it.
    previous_kubeconfig: Option<String>,
}

impl Rollout<'_> {
    async fn advance(&mut self, template: &Value) -> Result<()> {
        let Self { target, plan, .. } = *self;
        let kubeconfig = plan.lookup_kubeconfig.as_deref();
        if let Some(previous) = &plan.previous {
            if let Some(arn) = previous.stack.kubeconfig_arn()
                && (kubeconfig.is_some() || plan.parameters.has(KUBECONFIG_SECRET))
            {
                self.previous_kubeconfig = target.secrets.read(arn, None).await?.map(|it| it.text);
            }
            self.prepare_stack(previous, template).await?;
        }
        register::unregister(target, &plan.paused).await?;
        // Before the new version can read it, unless this deploy is what makes the secret.
        if plan.previous.is_some() && kubeconfig.is_some() {
            let stack = target.settled_stack().await?.context("the stack is gone")?;
            self.store_kubeconfig(&stack, kubeconfig).await?;
        }
        sam::deploy(self.target, template, &plan.parameters.after).await?;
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
        for Function { hook, settings, .. } in &plan.functions {
            log::info!("Probing {}", hook.function());
            verify::endpoint(target, &stack, hook, settings, secret.as_deref()).await?;
        }
        let endpoint = stack.endpoint()?;
        if !plan.registers {
            // With these, it places each policy where this deploy has.
            let minor = target.cluster.server().await?.minor;
            let mut command =
                format!("admitctl manifests --url {endpoint} --kube-version 1.{minor}");
            command.extend(target.openshift.then_some(" --openshift"));
            if let Some(arn) = stack.path_secret_arn() {
                command += &format!(" --path-secret-arn {arn}");
            }
            log::info!("Deployed. For the webhook configurations: {command}");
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
    async fn prepare_stack(&self, previous: &Deployment, template: &Value) -> Result<()> {
        let (plan, stack) = (self.plan, &previous.stack);
        let (installed, changes) = (stack.installed(), &plan.parameters);
        let mut prepared = previous.template.clone();
        permit_renamed_routes(&mut prepared, template, &installed);
        let access = [EKS_CLUSTER, EKS_ROLE, KUBECONFIG_SECRET];
        let changes_access = access.iter().any(|name| changes.has(name));
        if changes_access && has_lookup_role(&changes.before) {
            permit_both_versions_to_look_up(&mut prepared, &changes.after)?;
        }
        // Made in the update itself, the secret would be empty when the new version first read it.
        if plan.lookup_kubeconfig.is_some()
            && stack.kubeconfig_arn().is_none()
            && installed.iter().any(|it| reads_cluster(it, &changes.after))
        {
            add_kubeconfig_secret(&mut prepared);
        }
        if prepared != previous.template {
            log::info!("Preparing the stack for the update");
            sam::deploy(self.target, &prepared, &stack.parameters).await?;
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
    async fn go_back(&self) -> Vec<Result<()>> {
        let Self { target, plan, .. } = *self;
        let mut steps = Vec::new();
        if plan.paused.is_empty() {
            if plan.registers {
                steps.push(register::restore(target, &plan.functions).await);
            }
            steps.push(self.restore_stack().await);
        } else {
            // The old address must be back before anything points at it.
            steps.push(register::unregister(target, &plan.hooks()).await);
            steps.push(match self.restore_stack().await {
                Ok(()) => self.restore_paused().await,
                failure => failure,
            });
        }
        steps
    }

    async fn restore_stack(&self) -> Result<()> {
        let Some(Deployment { stack, template }) = &self.plan.previous else {
            return Ok(());
        };
        // A failed `sam deploy` says little: CloudFormation may have gone back, or on without it.
        let now = self.target.working_stack().await?;
        let kubeconfig = self.previous_kubeconfig.as_deref();
        self.store_kubeconfig(&now, kubeconfig).await?;
        if now.parameters == stack.parameters
            && self.target.cloudformation.template().await? == *template
        {
            return Ok(());
        }
        log::info!("Restoring the previous code and settings");
        let template = &restorable(template, &self.plan.hooks());
        if stack.parameter(CANARY) == "true" {
            // A canary would be slow, and the alarms that the bad version raised would stop it.
            let mut at_once = stack.parameters.clone();
            at_once.insert(CANARY.into(), "false".into());
            sam::deploy(self.target, template, &at_once).await?;
        }
        sam::deploy(self.target, template, &stack.parameters).await?;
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
