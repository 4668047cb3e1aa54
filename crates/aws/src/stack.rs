//! A deployed stack, as CloudFormation describes it.

use std::collections::BTreeMap;

use admission_compiler::webhooks::Hook;
use admission_install::configuration::{Configuration, url_of};
use anyhow::{Context, Result};
use aws_sdk_cloudformation::types::StackStatus;

use crate::parameters::{self, Parameters};

#[derive(PartialEq)]
pub struct Stack {
    pub status: StackStatus,
    pub parameters: Parameters,
    pub outputs: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
}

impl Stack {
    pub fn is_busy(&self) -> bool {
        self.status.as_str().ends_with("_IN_PROGRESS") && !self.is_only_planned()
    }

    /// All that such a stack holds is a change set which was never run. It stays so for ever.
    pub fn is_only_planned(&self) -> bool {
        self.status == StackStatus::ReviewInProgress
    }

    pub fn is_being_deleted(&self) -> bool {
        self.status == StackStatus::DeleteInProgress
    }

    pub fn is_half_deleted(&self) -> bool {
        self.status == StackStatus::DeleteFailed
    }

    pub fn is_working(&self) -> bool {
        self.status.as_str().ends_with("_COMPLETE") && !self.failed_to_create()
    }

    /// Such a stack has no resources, and can only be deleted.
    pub fn failed_to_create(&self) -> bool {
        self.status == StackStatus::RollbackComplete
    }

    pub fn is_ours(&self) -> bool {
        self.parameters.contains_key(parameters::SECRET_VERSION)
    }

    pub fn parameter(&self, name: &str) -> &str {
        parameters::value(&self.parameters, name)
    }

    pub fn output(&self, name: &str) -> Result<&str> {
        let output = self.outputs.get(name).map(String::as_str);
        output.with_context(|| format!("the stack has no output {name}"))
    }

    pub fn endpoint(&self) -> Result<&str> {
        self.output("Endpoint")
    }

    pub fn path_secret_arn(&self) -> Option<&str> {
        self.output("PathSecretArn").ok()
    }

    /// The secret that the stack made for the lookups' kubeconfig.
    pub fn kubeconfig_arn(&self) -> Option<&str> {
        self.output("KubeconfigSecretArn").ok()
    }

    pub fn has(&self, hook: &Hook) -> bool {
        self.parameter(&parameters::enabled(hook)) == "true"
    }

    pub fn installed(&self) -> Vec<&'static Hook> {
        parameters::installed(&self.parameters)
    }

    /// Whether a configuration points at this stack, with whichever secret.
    pub fn is_called_by(&self, hook: &Hook, configuration: &Configuration) -> bool {
        let (Ok(endpoint), Some(url)) = (self.endpoint(), configuration.url()) else {
            return false;
        };
        let rest = url.strip_prefix(&url_of(endpoint, &hook.spec, "", None));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// A stack in working order, and the template that it was deployed with.
#[derive(PartialEq)]
pub struct Deployment {
    pub stack: Stack,
    pub template: serde_json::Value,
}
