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

const CAPABILITIES: [&str; 2] = ["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"];

/// Builds one function into `folder`.
pub async fn build(
    target: &DeployTarget,
    hook: &Hook,
    template: &Path,
    parameters: &Parameters,
    folder: &Path,
) -> Result<()> {
    let mut sam = Sam::new("build", target)?;
    sam.command.arg(logical_id(hook));
    sam.command.arg("--template-file").arg(template);
    sam.command.arg("--build-dir").arg(folder);
    sam.override_parameters(parameters)?;
    sam.run().await
}

pub async fn deploy(
    target: &DeployTarget,
    template: &Value,
    parameters: &Parameters,
) -> Result<()> {
    deploy_as(target, &target.options.stack_name, template, parameters).await
}

/// The code goes where the target's own stack has it, so none is uploaded twice.
pub async fn deploy_as(
    target: &DeployTarget,
    stack_name: &str,
    template: &Value,
    parameters: &Parameters,
) -> Result<()> {
    let mut sam = Sam::new("deploy", target)?;
    sam.command.args(lasting_options(target).await?);
    if let Some(arn) = &target.sam.role_arn {
        sam.command.arg(format!("--role-arn={arn}"));
    }
    sam.command.args(["--stack-name", stack_name]);
    let template = sam.write("template.json", &template.to_string())?;
    sam.command.arg("--template-file").arg(template);
    sam.override_parameters(parameters)?;
    sam.command.arg("--capabilities").args(CAPABILITIES);
    sam.command
        .args(["--no-confirm-changeset", "--no-fail-on-empty-changeset"]);
    sam.run().await
}

pub async fn delete(target: &DeployTarget) -> Result<()> {
    let (mut sam, name) = (Sam::new("delete", target)?, &target.options.stack_name);
    sam.command.args(["--stack-name", name, "--no-prompts"]);
    sam.run().await
}

pub fn temporary_folder() -> Result<TempDir> {
    TempDir::with_prefix("admitctl-").context("cannot make a temporary folder")
}

/// One run of `sam`, with a folder for the files that it is given.
struct Sam {
    subcommand: &'static str,
    command: Command,
    folder: TempDir,
}

impl Sam {
    fn new(subcommand: &'static str, target: &DeployTarget) -> Result<Self> {
        let mut sam = Self {
            subcommand,
            command: Command::new("sam"),
            folder: temporary_folder()?,
        };
        sam.command.args([subcommand, "--region", &target.region]);
        // A profile in a samconfig.toml would send SAM to another account than the one we read.
        let no_config = sam.write("samconfig.toml", "version = 0.1\n")?;
        sam.command.arg("--config-file").arg(no_config);
        if let Some(profile) = &target.options.profile {
            sam.command.arg(format!("--profile={profile}"));
        }
        Ok(sam)
    }

    /// In a file, because on the command line SAM splits a value at its spaces and quotes.
    fn override_parameters(&mut self, parameters: &Parameters) -> Result<()> {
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
        self.command.arg("--parameter-overrides").arg(argument);
        Ok(())
    }

    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    async fn run(mut self) -> Result<()> {
        self.command.stdin(Stdio::null()).stdout(io::stderr());
        let status = match self.command.status().await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!("cannot find `sam`: install the AWS SAM CLI")
            }
            status => status.context("cannot run `sam`")?,
        };
        let subcommand = self.subcommand;
        ensure!(status.success(), "`sam {subcommand}` failed ({status})");
        Ok(())
    }
}

/// What the stack has and SAM must be told again. It would erase the tags. And for the same
/// code at another address it would ask for a new version, which Lambda refuses.
async fn lasting_options(target: &DeployTarget) -> Result<Vec<String>> {
    let cloudformation = &target.cloudformation;
    let (mut tags, deployed) = match cloudformation.describe().await? {
        Some(stack) if !stack.is_only_planned() => (stack.tags, cloudformation.template().await?),
        _ => Default::default(),
    };
    let asked = target.sam.s3_bucket.as_deref();
    let (bucket, prefix) = match code_location(&deployed) {
        Some((bucket, prefix)) => (Some(bucket), prefix),
        // `sam delete` empties the prefix, so stacks must not share one.
        None => (asked, target.options.stack_name.as_str()),
    };
    if asked.is_some() && asked != bucket {
        log::warn!("--s3-bucket is only for a new stack: the code stays in its bucket");
    }
    let bucket = bucket.map_or("--resolve-s3".into(), |it| format!("--s3-bucket={it}"));
    let mut options = vec![bucket, format!("--s3-prefix={prefix}")];
    tags.extend(target.sam.tags.iter().cloned());
    options.extend((!tags.is_empty()).then(|| "--tags".to_owned()));
    for (key, value) in tags {
        options.push(format!("\"{key}\"=\"{value}\""));
    }
    Ok(options)
}

/// The bucket and the prefix of a deployed template's code.
fn code_location(template: &Value) -> Option<(&str, &str)> {
    let mut resources = template["Resources"].as_object()?.values();
    let address = resources.find_map(|resource| resource["Properties"]["CodeUri"].as_str())?;
    let (bucket, key) = address.strip_prefix("s3://")?.split_once('/')?;
    let (prefix, _) = key.rsplit_once('/').unwrap_or_default();
    Some((bucket, prefix))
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
