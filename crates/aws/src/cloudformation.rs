//! What the SAM CLI has no command for: reading a stack, and deleting one but not its code.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use aws_config::SdkConfig;
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use aws_sdk_cloudformation::types::{self, TemplateStage};
use serde_json::Value;

use crate::aws::failure;
use crate::stack::Stack;
use crate::template::parse_template;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// The slowest canary takes 100 minutes, and deleting a function in a VPC can take 45.
const LONGEST_WAIT: Duration = Duration::from_secs(150 * 60);

pub struct CloudFormation {
    client: Client,
    pub stack_name: String,
}

impl CloudFormation {
    pub fn new(aws: &SdkConfig, stack_name: &str) -> Self {
        Self {
            client: Client::new(aws),
            stack_name: stack_name.to_owned(),
        }
    }

    pub async fn describe(&self) -> Result<Option<Stack>> {
        let name = &self.stack_name;
        match self.client.describe_stacks().stack_name(name).send().await {
            Ok(reply) => reply.stacks().first().cloned().map(read_stack).transpose(),
            Err(error) if is_missing_stack(&error) => Ok(None),
            Err(error) => Err(failure("cloudformation:DescribeStacks", name, error)),
        }
    }

    /// The stack, once CloudFormation has finished with it.
    pub async fn settled(&self) -> Result<Option<Stack>> {
        let (name, mut stack) = (&self.stack_name, self.describe().await?);
        if let Some(Stack { status, .. }) = stack.as_ref().filter(|stack| stack.is_busy()) {
            log::info!("Waiting for the stack {name}, which is {status}");
        }
        let started = Instant::now();
        while let Some(Stack { status, .. }) = stack.as_ref().filter(|stack| stack.is_busy()) {
            ensure!(
                started.elapsed() < LONGEST_WAIT,
                "the stack {name} is still {status} after {} minutes: see its events in CloudFormation",
                LONGEST_WAIT.as_secs() / 60
            );
            tokio::time::sleep(POLL_INTERVAL).await;
            stack = self.describe().await?;
        }
        Ok(stack)
    }

    /// The template as it was handed in: before the transforms, with the code's S3 addresses.
    pub async fn template(&self) -> Result<Value> {
        let request = self.client.get_template().stack_name(&self.stack_name);
        let reply = request.template_stage(TemplateStage::Original).send().await;
        let reply = reply
            .map_err(|error| failure("cloudformation:GetTemplate", &self.stack_name, error))?;
        let text = reply.template_body();
        let text = text.context("CloudFormation sent no template")?;
        parse_template(text).context("cannot read the deployed template")
    }

    /// Begins to delete it. Unlike `sam delete`, it leaves the code in its bucket.
    pub async fn discard(&self) -> Result<()> {
        let request = self.client.delete_stack().stack_name(&self.stack_name);
        let reply = request.send().await.map(drop);
        reply.map_err(|error| failure("cloudformation:DeleteStack", &self.stack_name, error))
    }
}

/// CloudFormation has no code for this. To take another error for it would deploy the defaults over
/// a stack's settings, so the words must agree too.
fn is_missing_stack(error: &impl ProvideErrorMetadata) -> bool {
    error.code() == Some("ValidationError")
        && (error.message()).is_some_and(|message| message.ends_with("does not exist"))
}

fn read_stack(stack: types::Stack) -> Result<Stack> {
    Ok(Stack {
        status: stack
            .stack_status
            .context("CloudFormation gave the stack no status")?,
        parameters: (stack.parameters.into_iter().flatten())
            .filter_map(|one| Some((one.parameter_key?, one.parameter_value.unwrap_or_default())))
            .collect(),
        outputs: (stack.outputs.into_iter().flatten())
            .filter_map(|one| Some((one.output_key?, one.output_value.unwrap_or_default())))
            .collect(),
        tags: (stack.tags.into_iter().flatten())
            .filter_map(|one| Some((one.key?, one.value.unwrap_or_default())))
            .collect(),
    })
}
