//! Tries an update out before the cluster can feel it.
//!
//! The new functions go into a stack of their own, with no API Gateway route, and are invoked directly. The stack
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
use crate::parameters::{Parameters, has_lookup_role, is_background};
use crate::plan::Plan;
use crate::secrets::CURRENT;
use crate::stack::{Deployment, Stack};
use crate::target::DeployTarget;
use crate::template::record_in;
use crate::{sam, verify};

/// Deleting a function in a VPC can take 45 minutes, during which its stack's name stays taken.
const NAMES: usize = 9;

/// The stacks that a target's candidates can be, whether or not an earlier run has left them.
fn candidates(target: &DeployTarget) -> impl Iterator<Item = CloudFormation> {
    let first = format!("{}-candidate", target.options.stack_name);
    (1..=NAMES).map(move |number| match number {
        1 => CloudFormation::new(&target.aws, &first),
        _ => CloudFormation::new(&target.aws, &format!("{first}-{number}")),
    })
}

/// A function that the cluster does not call yet needs none of this: it is registered last.
pub async fn try_out(target: &DeployTarget, plan: &Plan, template: &Value) -> Result<()> {
    let Some(Deployment {
        stack: live,
        template: deployed,
    }) = &plan.previous
    else {
        return Ok(());
    };
    let has_new_parameters = plan.parameters.changed().next().is_some();
    let is_new =
        |hook| has_new_parameters || record_in(deployed, hook) != record_in(template, hook);
    let mut hooks = plan.hooks();
    // policy-background fails open, so no write waits for its probe in the stack itself.
    hooks.retain(|hook| live.has(hook) && is_new(*hook) && !is_background(hook));
    let parameters = &plan.parameters.after;
    tidy_up(target).await;
    release_lookup_role(target, &live.parameters, parameters).await?;
    if hooks.is_empty() {
        return Ok(());
    }
    let candidate = with_free_name(target).await?;
    let name = &candidate.stack_name;
    let tried = async {
        log::info!("Trying the update out in the stack {name}");
        let (template, parameters) = template::of(target, name, live, template, parameters, &hooks);
        sam::deploy_as(target, name, &template, &parameters).await?;
        give_kubeconfig(target, &candidate, plan, live).await?;
        for function in plan.functions.iter().filter(|it| hooks.contains(&it.hook)) {
            let hook = function.hook;
            log::info!("Probing the new {}", hook.function());
            let call = async |review: &Value| invoke(target, name, hook, review).await;
            verify::agrees(target, hook, &function.settings, call).await?;
        }
        anyhow::Ok(())
    };
    let tried = tried.await;
    begin_to_delete(target, &candidate).await;
    tried?;
    release_lookup_role(target, &live.parameters, parameters).await
}

/// Begins to delete all candidates, and does not wait.
pub async fn tidy_up(target: &DeployTarget) {
    for candidate in candidates(target) {
        begin_to_delete(target, &candidate).await;
    }
}

/// Waits for the candidates to go, but only if the stack is about to make or delete the
/// lookups' role: a candidate may hold that role's name, or a policy in it.
pub async fn release_lookup_role(
    target: &DeployTarget,
    before: &Parameters,
    after: &Parameters,
) -> Result<()> {
    if has_lookup_role(before) == has_lookup_role(after) {
        return Ok(());
    }
    for candidate in candidates(target) {
        if (candidate.describe().await?).is_some_and(|stack| stack.is_being_deleted()) {
            candidate.settled().await?;
        }
    }
    Ok(())
}

async fn with_free_name(target: &DeployTarget) -> Result<CloudFormation> {
    for candidate in candidates(target) {
        let Some(stack) = candidate.describe().await? else {
            return Ok(candidate);
        };
        ensure!(
            is_candidate_for(target, &stack),
            "the stack {} is someone else's, and admitctl needs its name to try updates out",
            candidate.stack_name
        );
    }
    bail!(
        "{NAMES} stacks from earlier updates, {}-candidate and on, are not deleted yet: \
         see their events in CloudFormation, or try again later",
        target.options.stack_name
    )
}

fn is_candidate_for(target: &DeployTarget, stack: &Stack) -> bool {
    stack.is_only_planned() || stack.parameter(MARK) == target.options.stack_name
}

/// What is left blocks no write, so a failure must not stand in the way of a repair.
async fn begin_to_delete(target: &DeployTarget, candidate: &CloudFormation) {
    let begin = async {
        let is_left = |it: &Stack| is_candidate_for(target, it) && !it.is_being_deleted();
        let Some(stack) = candidate.describe().await?.filter(is_left) else {
            return Ok(());
        };
        if stack.is_half_deleted() {
            log::warn!(
                "the stack {} is {}: trying again. If that fails, delete it in CloudFormation",
                candidate.stack_name,
                stack.status
            );
        }
        candidate.discard().await
    };
    if let Err(error) = begin.await {
        log::warn!("{error:#}");
    }
}

async fn give_kubeconfig(
    target: &DeployTarget,
    candidate: &CloudFormation,
    plan: &Plan,
    live: &Stack,
) -> Result<()> {
    let stack = candidate.settled().await?;
    let stack = stack.with_context(|| format!("the stack {} is gone", candidate.stack_name))?;
    let Some(own) = stack.kubeconfig_arn() else {
        return Ok(());
    };
    let kubeconfig = match (&plan.lookup_kubeconfig, live.kubeconfig_arn()) {
        (None, Some(arn)) => target.secrets.read(arn, None).await?.map(|it| it.text),
        (given, _) => given.clone(),
    };
    if let Some(kubeconfig) = kubeconfig {
        target.secrets.write(own, &kubeconfig, CURRENT).await?;
    }
    Ok(())
}

async fn invoke(target: &DeployTarget, stack: &str, hook: &Hook, review: &Value) -> Result<Value> {
    let name = template::function_name(stack, hook);
    let event = event::wrap(&probe::url("", hook, None), "", &review.to_string());
    let lambda = aws_sdk_lambda::Client::new(&target.aws);
    let call = lambda.invoke().function_name(&name).log_type(LogType::Tail);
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
