//! Reads back what a deployed function was given, from its parameter or from its code.

use std::io::{self, Cursor};

use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Hook;
use admission_install::endpoint::Endpoints;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use zip::ZipArchive;

use crate::aws::failure;
use crate::parameters::{self, BUNDLED, Parameters};
use crate::target::DeployTarget;

/// Beside `bootstrap`, where the template's `ADMISSION_BUNDLE` looks for it.
pub const FILE: &str = "bundle.json";

impl DeployTarget {
    /// What a deployed function runs with, or `None` if the stack does not have that function.
    pub async fn deployed_settings(&self, hook: &Hook) -> Option<Result<SettingsFile>> {
        let stack = match self.settled_stack().await {
            Ok(stack) => stack.filter(|it| it.has(hook) && !it.failed_to_create())?,
            Err(error) => return Some(Err(error)),
        };
        Some(self.settings_of(hook, &stack.parameters).await)
    }

    /// The settings and the policies of a function in a stack that has these parameters.
    pub(crate) async fn settings_of(
        &self,
        hook: &Hook,
        parameters: &Parameters,
    ) -> Result<SettingsFile> {
        let name = parameters::settings(hook);
        let read = async || match parameters::value(parameters, &name).trim() {
            "" => SettingsFile::from_value(Value::Null),
            BUNDLED => SettingsFile::from_bundle(&self.bundle_of(hook).await?, hook),
            json => SettingsFile::from_value(serde_json::from_str(json)?),
        };
        read()
            .await
            .with_context(|| format!("cannot read what the stack's parameter {name} stands for"))
    }

    async fn bundle_of(&self, hook: &Hook) -> Result<String> {
        let name = format!("{}-{}", self.options.stack_name, hook.function());
        let lambda = aws_sdk_lambda::Client::new(&self.aws);
        let request = lambda.get_function().function_name(&name).qualifier("live");
        let reply = request.send().await;
        let reply = reply.map_err(|error| failure("lambda:GetFunction", &name, error))?;
        let location = reply.code.and_then(|code| code.location);
        let location = location.context("Lambda did not say where the code is")?;
        // The target's own client may trust nothing but the endpoint's CA.
        let download = Endpoints::new(None)?.send(&location, None).await;
        let cannot = format!("cannot download the code of {name}");
        let (status, zip) = download.context(cannot.clone())?;
        ensure!(status.is_success(), "{cannot}: HTTP {status}");
        let mut archive = ZipArchive::new(Cursor::new(zip))?;
        let file = archive.by_name(FILE);
        let file = file.with_context(|| format!("the code of {name} has no {FILE}"))?;
        Ok(io::read_to_string(file)?)
    }
}
