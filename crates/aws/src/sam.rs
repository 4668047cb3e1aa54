//! Runs the SAM CLI.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use admission_compiler::webhooks::Hook;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::parameters::{Parameters, inert_json, logical_id, survives_sam};
use crate::target::DeployTarget;

/// The options of `sam deploy` that cannot send it to another stack than the one we read.
pub struct SamOptions {
    /// The bucket for a new stack's code, in place of the one that SAM manages.
    pub s3_bucket: Option<String>,
    /// The role that CloudFormation assumes.
    pub role_arn: Option<String>,
    /// Tags to add to those that the stack has.
    pub tags: Vec<(String, String)>,
}

/// The SAM CLI, set up for one target, with a temporary folder for its builds.
pub struct Sam<'a> {
    target: &'a DeployTarget,
    args: &'a SamOptions,
    scratch: TempDir,
}

impl<'a> Sam<'a> {
    /// Makes the temporary folder. It does not run `sam` yet.
    pub fn new(target: &'a DeployTarget, args: &'a SamOptions) -> Result<Self> {
        let scratch =
            TempDir::with_prefix("admitctl-").context("cannot make a temporary folder")?;
        Ok(Self {
            target,
            args,
            scratch,
        })
    }

    pub(crate) fn build_folder(&self, hook: &Hook) -> PathBuf {
        self.scratch.path().join(hook.function())
    }

    pub(crate) async fn build(
        &self,
        hook: &Hook,
        template: &Path,
        parameters: &Parameters,
    ) -> Result<()> {
        let mut build = self.command("build")?;
        build
            .arg(logical_id(hook))
            .arg("--template-file")
            .arg(template);
        build.arg("--build-dir").arg(self.build_folder(hook));
        build
            .arg("--parameter-overrides")
            .arg(self.overrides(parameters)?);
        finish("build", build).await
    }

    pub(crate) async fn deploy(&self, template: &Value, parameters: &Parameters) -> Result<()> {
        self.deploy_as(&self.target.options.stack_name, template, parameters)
            .await
    }

    /// The code goes where the target's own stack has it, so none is uploaded twice.
    pub(crate) async fn deploy_as(
        &self,
        stack_name: &str,
        template: &Value,
        parameters: &Parameters,
    ) -> Result<()> {
        let mut deploy = self.command("deploy")?;
        deploy.args(self.lasting_options().await?);
        deploy.args(
            self.args
                .role_arn
                .iter()
                .map(|arn| format!("--role-arn={arn}")),
        );
        deploy.args(["--stack-name", stack_name]);
        deploy
            .arg("--template-file")
            .arg(self.write("template.json", &template.to_string())?);
        deploy
            .arg("--parameter-overrides")
            .arg(self.overrides(parameters)?);
        deploy.args([
            "--capabilities",
            "CAPABILITY_NAMED_IAM",
            "CAPABILITY_AUTO_EXPAND",
        ]);
        deploy.args(["--no-confirm-changeset", "--no-fail-on-empty-changeset"]);
        finish("deploy", deploy).await
    }

    /// What the stack has and SAM must be told again. It would erase the tags. And for the same
    /// code at another address it would ask for a new version, which Lambda refuses.
    async fn lasting_options(&self) -> Result<Vec<String>> {
        let cloudformation = &self.target.cloudformation;
        let (mut tags, deployed) = match cloudformation.describe().await? {
            Some(stack) if !stack.is_only_planned() => {
                (stack.tags, cloudformation.template().await?)
            }
            _ => Default::default(),
        };
        let asked = self.args.s3_bucket.as_deref();
        let (bucket, prefix) = match code_location(&deployed) {
            Some((bucket, prefix)) => (Some(bucket), prefix),
            // `sam delete` empties the prefix, so stacks must not share one.
            None => (asked, self.target.options.stack_name.as_str()),
        };
        if asked.is_some() && asked != bucket {
            log::warn!("--s3-bucket is only for a new stack: the code stays in its bucket");
        }
        let mut options = vec![
            bucket.map_or("--resolve-s3".into(), |bucket| {
                format!("--s3-bucket={bucket}")
            }),
            format!("--s3-prefix={prefix}"),
        ];
        tags.extend(self.args.tags.iter().cloned());
        if !tags.is_empty() {
            options.push("--tags".into());
            options.extend(
                tags.iter()
                    .map(|(key, value)| format!("\"{key}\"=\"{value}\"")),
            );
        }
        Ok(options)
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        let mut delete = self.command("delete")?;
        delete.args([
            "--stack-name",
            &self.target.options.stack_name,
            "--no-prompts",
        ]);
        finish("delete", delete).await
    }

    fn command(&self, name: &str) -> Result<Command> {
        // A profile in a samconfig.toml would send SAM to another account than the one we read.
        let no_config = self.write("samconfig.toml", "version = 0.1\n")?;
        let mut command = Command::new("sam");
        command
            .args([name, "--region", &self.target.region, "--config-file"])
            .arg(no_config);
        command.args(
            self.target
                .options
                .profile
                .iter()
                .map(|it| format!("--profile={it}")),
        );
        command.stdin(Stdio::null()).stdout(io::stderr());
        Ok(command)
    }

    /// In a file, because on the command line SAM splits a value at its spaces and quotes.
    fn overrides(&self, parameters: &Parameters) -> Result<OsString> {
        let mut values = parameters.clone();
        for (name, value) in values.iter_mut().filter(|(_, value)| !survives_sam(value)) {
            // Only a deploy by other means can have left such a value.
            ensure!(
                name.ends_with("Settings"),
                "the SAM CLI would alter the parameter {name}: set it anew"
            );
            *value = inert_json(value);
        }
        let mut argument = OsString::from("file://");
        argument.push(self.write("parameters.yaml", &serde_json::to_string(&values)?)?);
        Ok(argument)
    }

    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.scratch.path().join(name);
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

/// The bucket and the prefix of a deployed template's code.
fn code_location(template: &Value) -> Option<(&str, &str)> {
    let mut resources = template["Resources"].as_object()?.values();
    let address = resources.find_map(|resource| resource["Properties"]["CodeUri"].as_str())?;
    let (bucket, key) = address.strip_prefix("s3://")?.split_once('/')?;
    Some((
        bucket,
        key.rsplit_once('/').map_or("", |(prefix, _)| prefix),
    ))
}

/// Reads a `--tag KEY=VALUE`.
pub fn parse_tag(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    let is_allowed =
        |character: char| character.is_alphanumeric() || " +-=._:/@".contains(character);
    ensure!(
        !key.is_empty() && text.chars().all(is_allowed),
        "a tag takes letters, digits, spaces and + - = . _ : / @"
    );
    Ok((key.to_owned(), value.to_owned()))
}

async fn finish(name: &str, mut command: Command) -> Result<()> {
    let status = match command.status().await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("cannot find `sam`: install the AWS SAM CLI")
        }
        status => status.context("cannot run `sam`")?,
    };
    ensure!(status.success(), "`sam {name}` failed ({status})");
    Ok(())
}
