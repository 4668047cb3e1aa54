//! Tries an update out before the cluster can feel it.
//!
//! The new functions go into a stack of their own, with no route, and are invoked directly. The stack
//! that the cluster calls is untouched until they have answered, so there is nothing to undo.

mod template;

use admission_compiler::event;
use admission_compiler::webhooks::Hook;
use admission_install::probe;
use anyhow::{Context, Result, bail, ensure};
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::types::LogType;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use self::template::MARK;
use crate::aws::failure;
use crate::cloudformation::CloudFormation;
use crate::parameters::{Parameters, has_lookup_role};
use crate::plan::{Function, Plan};
use crate::sam::Sam;
use crate::secrets::CURRENT;
use crate::stack::Stack;
use crate::target::DeployTarget;
use crate::template::record_in;
use crate::verify;

/// Deleting a function in a VPC can take 45 minutes, during which its stack's name stays taken.
const NAMES: usize = 9;

/// The names that a target's candidates can have, and whatever earlier runs have left under them.
pub struct Candidates<'a>(Vec<Candidate<'a>>);

struct Candidate<'a> {
    target: &'a DeployTarget,
    cloudformation: CloudFormation,
}

impl<'a> Candidates<'a> {
    pub fn of(target: &'a DeployTarget) -> Self {
        let candidate = |number| {
            let name = match number {
                1 => format!("{}-candidate", target.options.stack_name),
                _ => format!("{}-candidate-{number}", target.options.stack_name),
            };
            Candidate {
                target,
                cloudformation: CloudFormation::new(&target.aws, &name),
            }
        };
        Self((1..=NAMES).map(candidate).collect())
    }

    /// A function that the cluster does not call yet needs none of this: it is registered last.
    pub async fn try_out(&self, sam: &Sam<'_>, plan: &Plan, template: &Value) -> Result<()> {
        let (Some(live), Some(deployed)) = (&plan.previous, &plan.previous_template) else {
            return Ok(());
        };
        let has_new_parameters = plan.parameters.changed().next().is_some();
        let is_at_stake = |it: &&Function| {
            live.has(it.hook)
                && (has_new_parameters
                    || record_in(deployed, it.hook) != record_in(template, it.hook))
        };
        let functions = Vec::from_iter(plan.functions.iter().filter(is_at_stake));
        self.tidy_up().await;
        self.release_lookup_role(&live.parameters, &plan.parameters.after)
            .await?;
        if functions.is_empty() {
            return Ok(());
        }
        let candidate = self.with_free_name().await?;
        let tried = candidate
            .try_out(sam, plan, live, template, &functions)
            .await;
        candidate.tidy_up().await;
        tried?;
        self.release_lookup_role(&live.parameters, &plan.parameters.after)
            .await
    }

    /// Begins to delete them all, and does not wait.
    pub async fn tidy_up(&self) {
        for candidate in &self.0 {
            candidate.tidy_up().await;
        }
    }

    /// Waits for the candidates to go, but only if the stack is about to make or delete the
    /// lookups' role: a candidate may hold that role's name, or a policy in it.
    pub async fn release_lookup_role(&self, before: &Parameters, after: &Parameters) -> Result<()> {
        if has_lookup_role(before) == has_lookup_role(after) {
            return Ok(());
        }
        for Candidate { cloudformation, .. } in &self.0 {
            if (cloudformation.describe().await?).is_some_and(|stack| stack.is_being_deleted()) {
                cloudformation.settled().await?;
            }
        }
        Ok(())
    }

    async fn with_free_name(&self) -> Result<&Candidate<'a>> {
        for candidate in &self.0 {
            let Some(stack) = candidate.cloudformation.describe().await? else {
                return Ok(candidate);
            };
            ensure!(
                candidate.is_ours(&stack),
                "the stack {} is someone else's, and admitctl needs its name to try updates out",
                candidate.name()
            );
        }
        bail!(
            "{NAMES} stacks from earlier updates, {} and on, are not deleted yet: \
             see their events in CloudFormation, or try again later",
            self.0[0].name()
        )
    }
}

impl Candidate<'_> {
    fn name(&self) -> &str {
        self.cloudformation.stack_name()
    }

    fn is_ours(&self, stack: &Stack) -> bool {
        stack.is_only_planned() || stack.parameter(MARK) == self.target.options.stack_name
    }

    async fn try_out(
        &self,
        sam: &Sam<'_>,
        plan: &Plan,
        live: &Stack,
        template: &Value,
        functions: &[&Function],
    ) -> Result<()> {
        log::info!("Trying the update out in the stack {}", self.name());
        let hooks = Vec::from_iter(functions.iter().map(|it| it.hook));
        let (template, parameters) =
            template::of(self, live, template, &plan.parameters.after, &hooks);
        sam.deploy_as(self.name(), &template, &parameters).await?;
        self.give_kubeconfig(plan, live).await?;
        for Function { hook, settings, .. } in functions {
            log::info!("Probing the new {}", hook.function());
            verify::agrees(self.target, hook, settings, async |review| {
                self.invoke(hook, review).await
            })
            .await?;
        }
        Ok(())
    }

    /// What is left blocks no write, so it must not stand in the way of a repair.
    async fn tidy_up(&self) {
        if let Err(error) = self.begin_to_delete().await {
            log::warn!("{error:#}");
        }
    }

    async fn begin_to_delete(&self) -> Result<()> {
        let stack = self.cloudformation.describe().await?;
        let Some(stack) = stack.filter(|it| self.is_ours(it) && !it.is_being_deleted()) else {
            return Ok(());
        };
        if stack.is_half_deleted() {
            log::warn!(
                "the stack {} is {}: trying again. If that fails, delete it in CloudFormation",
                self.name(),
                stack.status
            );
        }
        self.cloudformation.discard().await
    }

    async fn give_kubeconfig(&self, plan: &Plan, live: &Stack) -> Result<()> {
        let stack = self
            .cloudformation
            .settled()
            .await?
            .with_context(|| format!("the stack {} is gone", self.name()))?;
        let Some(own) = stack.kubeconfig_arn() else {
            return Ok(());
        };
        let secrets = &self.target.secrets;
        let kubeconfig = match (&plan.lookup_kubeconfig, live.kubeconfig_arn()) {
            (None, Some(arn)) => secrets.read(arn, None).await?.map(|it| it.text),
            (given, _) => given.clone(),
        };
        if let Some(kubeconfig) = kubeconfig {
            secrets.write(own, &kubeconfig, CURRENT).await?;
        }
        Ok(())
    }

    async fn invoke(&self, hook: &Hook, review: &Value) -> Result<Value> {
        let name = template::function_name(self.name(), hook);
        let event = event::wrap(&probe::url("", hook, None), "", &review.to_string());
        let call = aws_sdk_lambda::Client::new(&self.target.aws)
            .invoke()
            .function_name(&name)
            .log_type(LogType::Tail);
        let reply = call.payload(Blob::new(event.to_string())).send().await;
        let reply = reply.map_err(|error| failure("lambda:InvokeFunction", &name, error))?;
        let payload = reply.payload.map(Blob::into_inner).unwrap_or_default();
        let response: Value = serde_json::from_slice(&payload).unwrap_or_default();
        match response["body"].as_str() {
            Some(body) if response["statusCode"] == 200 => {
                serde_json::from_str(body).context("its reply is not JSON")
            }
            // Its log goes with its stack.
            _ => {
                let log = BASE64_STANDARD.decode(reply.log_result.unwrap_or_default())?;
                bail!(
                    "it gave no verdict: {}\n{}",
                    String::from_utf8_lossy(&payload),
                    String::from_utf8_lossy(&log).trim_end()
                )
            }
        }
    }
}
