//! `--path-secret-arn`

use admission_install::path_secret::read;
use anyhow::Result;

#[derive(clap::Args)]
pub struct PathSecretArgs {
    /// Read the secret that ends each URL from AWS Secrets Manager
    #[arg(long, value_name = "ARN")]
    path_secret_arn: Option<String>,
}

impl PathSecretArgs {
    pub async fn read(&self) -> Result<Option<String>> {
        match &self.path_secret_arn {
            Some(arn) => read(arn).await.map(Some),
            None => Ok(None),
        }
    }
}
