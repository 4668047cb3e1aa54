//! The steps of a deploy that change what the cluster calls, and the way back from each.

use admission_install::configuration::{Configuration, Options, Target};
use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::parameters::{CANARY, KUBECONFIG_SECRET, has_lookup_role, reads_cluster, value};
use crate::plan::Plan;
use crate::sam::Sam;
use crate::secrets::CURRENT;
use crate::site::Site;
use crate::stack::Stack;
use crate::template::{ready_for_renamed_routes, restorable};
use crate::{Ending, register, verify};

pub struct Rollout<'a> {
    site: &'a Site,
    sam: &'a Sam<'a>,
    plan: &'a Plan,
    registers: bool,
    /// What the stack's secret held, if this run may replace or delete it.
    previous_kubeconfig: Option<String>,
}

impl<'a> Rollout<'a> {
    pub fn new(site: &'a Site, sam: &'a Sam<'a>, plan: &'a Plan, registers: bool) -> Self {
        Self {
            site,
            sam,
            plan,
            registers,
            previous_kubeconfig: None,
        }
    }

    pub async fn run(mut self, template: &Value, before: Option<&Value>) -> Result<Ending> {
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
                Some(_) => "The code, settings and registrations are as they were",
                None => {
                    "Nothing is registered. What exists of the stack stays: deploy again, or pass --remove"
                }
            }
        );
        Ok(Ending::Undone)
    }

    async fn advance(&mut self, template: &Value) -> Result<()> {
        let Self { site, plan, .. } = *self;
        let kubeconfig = plan.lookup_kubeconfig.as_deref();
        let is_at_stake = kubeconfig.is_some()
            || plan
                .parameters
                .changed()
                .any(|(name, _)| name == KUBECONFIG_SECRET);
        if let Some(arn) = plan.previous.as_ref().and_then(Stack::kubeconfig_arn)
            && is_at_stake
        {
            self.previous_kubeconfig = site
                .secrets
                .read(arn, None)
                .await?
                .map(|stored| stored.text);
        }
        self.prepare_stack(template).await?;
        register::unregister(site, &plan.paused).await?;
        // Before the new version can read it, unless this deploy is what makes the secret.
        if let Some(previous) = &plan.previous {
            self.store_kubeconfig(previous, kubeconfig).await?;
        }
        self.sam.deploy(template, &plan.parameters.after).await?;
        let stack = site.working_stack().await?;
        self.store_kubeconfig(&stack, kubeconfig).await?;
        if let Ok(target) = stack.output("DomainTarget")
            && stack.parameter("HostedZoneId").is_empty()
        {
            log::info!(
                "{} must point at {target}. The probes wait {} s for that (--wait)",
                stack.parameter("DomainName"),
                site.patience.as_secs()
            );
        }

        let secret = site.secrets.path_secret(&stack).await?;
        let secret = secret.map(|version| version.text);
        for function in &plan.functions {
            log::info!("Probing {}", function.hook.function());
            verify::endpoint(
                site,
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
                "Deployed. For the registrations: admitctl manifests --url {endpoint}{}",
                arn.unwrap_or_default()
            );
            return Ok(());
        }
        let options = Options {
            target: Target::Url {
                base: endpoint.to_owned(),
                secret,
            },
            ca_bundle: site.ca_bundle.clone(),
            openshift: site.openshift,
            inject_ca_from: None,
        };
        register::register(site, &plan.functions, &options).await?;
        log::info!("Deployed and registered, at {endpoint}");
        Ok(())
    }

    /// A deploy that changes no function, and adds what must exist before the update takes effect.
    async fn prepare_stack(&self, template: &Value) -> Result<()> {
        let Self { site, plan, .. } = *self;
        let (Some(previous), Some(deployed)) = (&plan.previous, &plan.previous_template) else {
            return Ok(());
        };
        let (installed, mut parameters) = (previous.installed(), previous.parameters.clone());
        // Made in the update itself, the secret would be empty when the new version first read it.
        let starts_looking_up = !has_lookup_role(&parameters)
            && (installed.iter()).any(|hook| reads_cluster(hook, &plan.parameters.after));
        if starts_looking_up && plan.lookup_kubeconfig.is_some() {
            parameters.insert(KUBECONFIG_SECRET.into(), "create".into());
        }
        let prepared = ready_for_renamed_routes(deployed, template, &installed);
        if prepared != *deployed || parameters != previous.parameters {
            log::info!("Preparing the stack for the update");
            self.sam.deploy(&prepared, &parameters).await?;
            let kubeconfig = plan.lookup_kubeconfig.as_deref();
            self.store_kubeconfig(&site.working_stack().await?, kubeconfig)
                .await?;
        }
        Ok(())
    }

    async fn store_kubeconfig(&self, stack: &Stack, kubeconfig: Option<&str>) -> Result<()> {
        let (Some(kubeconfig), Some(arn)) = (kubeconfig, stack.kubeconfig_arn()) else {
            return Ok(());
        };
        let stored = self.site.secrets.read(arn, None).await?;
        if stored.is_none_or(|stored| stored.text != kubeconfig) {
            self.site.secrets.write(arn, kubeconfig, CURRENT).await?;
        }
        Ok(())
    }

    /// Goes on after a step that fails, as each makes things better on its own.
    async fn go_back(&self, template: Option<&Value>) -> Vec<Result<()>> {
        let Self { site, plan, .. } = *self;
        let mut steps = Vec::new();
        if plan.paused.is_empty() {
            if self.registers {
                steps.push(register::restore(site, &plan.functions).await);
            }
            steps.push(self.restore_stack(template).await);
        } else {
            // The old address must be back before anything points at it.
            steps.push(register::unregister(site, &plan.hooks()).await);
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
        let now = self.site.working_stack().await?;
        let kubeconfig = self.previous_kubeconfig.as_deref();
        self.store_kubeconfig(&now, kubeconfig).await?;
        if now.parameters == previous.parameters
            && self.site.cloudformation.template().await? == *template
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
        self.store_kubeconfig(&self.site.working_stack().await?, kubeconfig)
            .await
    }

    /// A domain that was deleted and made again has a new target, so its name may lead nowhere.
    async fn restore_paused(&self) -> Result<()> {
        let Self { site, plan, .. } = *self;
        for function in &plan.functions {
            if let Some(url) = function.registered.as_ref().and_then(Configuration::url) {
                let answered = verify::answers(site, function.hook, url).await;
                answered.context(
                    "the old address does not answer, so the webhooks stay unregistered",
                )?;
            }
        }
        register::restore(site, &plan.functions).await
    }
}
