//! Runs the SAM CLI.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use admission_catalog::webhooks;
use admission_catalog::webhooks::Hook;
use admission_manifest as input;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::bootstrap::ensure_runs_on;
use crate::bundles;
use crate::parameters::{
    ARCHITECTURE, Parameters, enabled, inert_json, logical_id, survives_sam, value,
};
use crate::plan::{Function, Plan};
use crate::site::Site;

/// The options of `sam deploy` that cannot send it to another stack than the one we read.
pub struct SamOptions {
    pub s3_bucket: Option<String>,
    pub role_arn: Option<String>,
    pub tags: Vec<(String, String)>,
}

pub struct Sam<'a> {
    site: &'a Site,
    args: &'a SamOptions,
    scratch: TempDir,
}

impl<'a> Sam<'a> {
    pub fn new(site: &'a Site, args: &'a SamOptions) -> Result<Self> {
        let scratch =
            TempDir::with_prefix("admitctl-").context("cannot make a temporary folder")?;
        Ok(Self {
            site,
            args,
            scratch,
        })
    }

    /// Builds these functions, and returns a template in which the others keep their deployed code.
    /// Left as `sam build X` leaves them, they would be uploaded as source.
    pub async fn build(&self, plan: &Plan, deployed: Option<&Value>) -> Result<Value> {
        let folder_of = |hook: &Hook| self.scratch.path().join(hook.function());
        let (hooks, parameters) = (plan.hooks(), &plan.parameters.after);
        for Function { hook, bundle, .. } in &plan.functions {
            log::info!("Building {}", hook.function());
            let mut build = self.command("build")?;
            build
                .arg(logical_id(hook))
                .arg("--template-file")
                .arg(&plan.template);
            build.arg("--build-dir").arg(folder_of(hook));
            build
                .arg("--parameter-overrides")
                .arg(self.overrides(parameters)?);
            finish("build", build).await?;
            let bootstrap = folder_of(hook).join(logical_id(hook)).join("bootstrap");
            ensure_runs_on(&bootstrap, value(parameters, ARCHITECTURE))
                .with_context(|| format!("the build of {} would not start", hook.function()))?;
            if let Some(bundle) = bundle {
                std::fs::write(bootstrap.with_file_name(bundles::FILE), bundle)
                    .context("cannot write a bundle")?;
            }
        }

        let first = *hooks.first().context("there is nothing to build")?;
        let built = std::fs::read_to_string(folder_of(first).join("template.yaml"));
        let mut template = parse_template(&built.context("`sam build` left no template")?)?;
        let code_of = |hook: &Hook| utf8(folder_of(hook).join(logical_id(hook)));
        for hook in webhooks::ALL {
            let pointer = format!("/Resources/{}/Properties/CodeUri", logical_id(hook));
            let kept = deployed.and_then(|template| template.pointer(&pointer));
            let code = match kept {
                _ if hooks.contains(&hook) => code_of(hook)?,
                Some(code) => code.clone(),
                // It is not installed, but the transform wants code for it all the same.
                None => code_of(first)?,
            };
            *template
                .pointer_mut(&pointer)
                .with_context(|| format!("the template has no {pointer}"))? = code;
        }
        // Any change to another function would ask Lambda for a version of it.
        for hook in webhooks::ALL {
            let pointer = format!("/Resources/{}", logical_id(hook));
            let is_built = hooks.contains(&hook);
            if let Some(kept) = deployed.and_then(|template| template.pointer(&pointer))
                && !is_built
                && value(parameters, &enabled(hook)) == "true"
            {
                template["Resources"][logical_id(hook)] = kept.clone();
            }
        }
        if let Some(rules) = template["Rules"].as_object_mut() {
            rules.remove("OnlyAdmitctlShipsBundles");
        }
        // A nested template's path is relative to the build folder.
        let resources = template["Resources"].as_object_mut().into_iter().flatten();
        for location in
            resources.filter_map(|(_, resource)| resource.pointer_mut("/Properties/Location"))
        {
            if let Some(path) = location.as_str().filter(|path| !path.contains("://")) {
                *location = utf8(folder_of(first).join(path))?;
            }
        }
        Ok(template)
    }

    pub async fn deploy(&self, template: &Value, parameters: &Parameters) -> Result<()> {
        let mut deploy = self.command("deploy")?;
        deploy.args(self.lasting_options().await?);
        deploy.args(
            self.args
                .role_arn
                .iter()
                .map(|arn| format!("--role-arn={arn}")),
        );
        deploy.args(["--stack-name", &self.site.stack_name]);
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
        let cloudformation = &self.site.cloudformation;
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
            None => (asked, self.site.stack_name.as_str()),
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

    pub async fn delete(&self) -> Result<()> {
        let mut delete = self.command("delete")?;
        delete.args(["--stack-name", &self.site.stack_name, "--no-prompts"]);
        finish("delete", delete).await
    }

    fn command(&self, name: &str) -> Result<Command> {
        // A profile in a samconfig.toml would send SAM to another account than the one we read.
        let no_config = self.write("samconfig.toml", "version = 0.1\n")?;
        let mut command = Command::new("sam");
        command
            .args([name, "--region", &self.site.region, "--config-file"])
            .arg(no_config);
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

/// Reads a template that the SAM CLI wrote, in which no function has its short `!` form.
pub fn parse_template(text: &str) -> Result<Value> {
    input::documents(text)?
        .into_iter()
        .next()
        .context("the template is empty")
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
            bail!(
                "cannot find `sam`: install the SAM CLI, or run `make tools` and put .tools/bin on PATH"
            )
        }
        status => status.context("cannot run `sam`")?,
    };
    ensure!(status.success(), "`sam {name}` failed ({status})");
    Ok(())
}

fn utf8(path: PathBuf) -> Result<Value> {
    let text = path
        .to_str()
        .with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text.into())
}
