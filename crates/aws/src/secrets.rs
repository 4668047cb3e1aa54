//! The stack's secrets in Secrets Manager.

use anyhow::{Context, Result};
use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::error::ProvideErrorMetadata;

use crate::aws::failure;
use crate::parameters::SECRET_VERSION;
use crate::stack::Stack;

pub const CURRENT: &str = "AWSCURRENT";
pub const PENDING: &str = "AWSPENDING";
const PATH_SECRET_LENGTH: i64 = 48;

pub struct Secrets(Client);

pub struct Version {
    pub id: String,
    pub text: String,
}

impl Secrets {
    pub fn new(aws: &SdkConfig) -> Self {
        Self(Client::new(aws))
    }

    /// The path secret that webhook configurations should hold, unless the stack uses none.
    pub async fn path_secret(&self, stack: &Stack) -> Result<Option<Version>> {
        let Some(arn) = stack.path_secret_arn() else {
            return Ok(None);
        };
        let pinned = Some(stack.parameter(SECRET_VERSION)).filter(|id| !id.is_empty());
        let version = self.read(arn, pinned).await?;
        version
            .with_context(|| format!("the path secret {arn} has lost its value"))
            .map(Some)
    }

    /// That version, or else the current one. A secret that was never filled has none.
    pub async fn read(&self, arn: &str, id: Option<&str>) -> Result<Option<Version>> {
        let request = self.0.get_secret_value().secret_id(arn);
        match request.set_version_id(id.map(str::to_owned)).send().await {
            Ok(found) => {
                let both = found.version_id.zip(found.secret_string);
                Ok(both.map(|(id, text)| Version { id, text }))
            }
            Err(error) if error.code() == Some("ResourceNotFoundException") => Ok(None),
            Err(error) => Err(failure("secretsmanager:GetSecretValue", arn, error)),
        }
    }

    /// A path secret like the one that the template generates.
    pub async fn generate(&self) -> Result<String> {
        let request = self.0.get_random_password().exclude_punctuation(true);
        let reply = request.password_length(PATH_SECRET_LENGTH).send().await;
        let reply = reply
            .map_err(|error| failure("secretsmanager:GetRandomPassword", "a new secret", error))?;
        reply
            .random_password
            .context("Secrets Manager generated no secret")
    }

    /// Adds a version, and returns its id.
    pub async fn write(&self, arn: &str, text: &str, stage: &str) -> Result<String> {
        let request = self.0.put_secret_value().secret_id(arn).secret_string(text);
        let written = request.version_stages(stage).send().await;
        let written =
            written.map_err(|error| failure("secretsmanager:PutSecretValue", arn, error))?;
        written
            .version_id
            .context("Secrets Manager gave the new version no id")
    }

    pub async fn make_current(&self, arn: &str, id: &str) -> Result<()> {
        let current = self.read(arn, None).await?.map(|version| version.id);
        if current.as_deref() != Some(id) {
            let request = self.0.update_secret_version_stage().secret_id(arn);
            let request = request.version_stage(CURRENT).move_to_version_id(id);
            let moved = request.set_remove_from_version_id(current).send().await;
            moved
                .map_err(|error| failure("secretsmanager:UpdateSecretVersionStage", arn, error))?;
        }
        Ok(())
    }
}
