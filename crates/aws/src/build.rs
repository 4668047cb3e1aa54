//! Puts the functions' code in place, and makes the template that a plan is deployed with.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use admission_compiler::provenance::VERSION;
use admission_compiler::webhooks::{self, Hook};
use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::bootstrap::ensure_runs_on;
use crate::parameters::{ARCHITECTURE, enabled, logical_id, value};
use crate::plan::{Function, Plan};
use crate::source::Source;
use crate::target::DeployTarget;
use crate::template::{RECORD, digest, parse_template};
use crate::{bundles, sam};

/// The other functions keep their deployed code. Left as `sam build X` leaves them, they would be
/// uploaded as source.
pub async fn template(target: &DeployTarget, plan: &Plan, builds: &Path) -> Result<Value> {
    let build_folder = |hook: &Hook| builds.join(hook.function());
    let code_folder = |hook: &Hook| utf8(&build_folder(hook).join(logical_id(hook)));
    let mut records = Vec::new();
    for function in &plan.functions {
        records.push(prepare(target, plan, function, &build_folder(function.hook)).await?);
    }
    let hooks = plan.hooks();
    let first = *hooks.first().context("there is nothing to build")?;
    let (text, folder) = match &plan.source {
        Source::Release(folder) => (plan.template.clone(), std::path::absolute(folder)?),
        Source::Checkout(_) => {
            let folder = build_folder(first);
            let text = fs::read_to_string(folder.join("template.yaml"));
            (text.context("`sam build` left no template")?, folder)
        }
    };
    let mut template = parse_template(&text)?;
    let deployed = plan.previous.as_ref().map(|it| &it.template);
    for hook in webhooks::ALL {
        let pointer = format!("/Resources/{}", logical_id(hook));
        let function = template.pointer_mut(&pointer);
        let function = function.with_context(|| format!("the template has no {pointer}"))?;
        let kept = deployed.and_then(|it| it.pointer(&pointer));
        match (hooks.iter().position(|it| *it == hook), kept) {
            (Some(place), _) => {
                function["Properties"]["CodeUri"] = code_folder(hook)?;
                function["Metadata"][RECORD] = records[place].take();
            }
            // Any change to it would ask Lambda for a version of it.
            (None, Some(kept)) if value(&plan.parameters.after, &enabled(hook)) == "true" => {
                *function = kept.clone()
            }
            // It is not installed, but the transform wants code for it all the same.
            (None, Some(kept)) => {
                function["Properties"]["CodeUri"] = kept["Properties"]["CodeUri"].clone()
            }
            (None, None) => function["Properties"]["CodeUri"] = code_folder(first)?,
        }
    }
    if let Some(rules) = template["Rules"].as_object_mut() {
        rules.remove("OnlyAdmitctlShipsBundles");
    }
    // A nested template's path is relative to the template that names it.
    let resources = template["Resources"].as_object_mut().into_iter().flatten();
    for location in resources.filter_map(|(_, it)| it.pointer_mut("/Properties/Location")) {
        if let Some(path) = location.as_str().filter(|path| !path.contains("://")) {
            *location = utf8(&folder.join(path))?;
        }
    }
    Ok(template)
}

/// Fills its code folder, and gives its record.
async fn prepare(
    target: &DeployTarget,
    plan: &Plan,
    function: &Function,
    build: &Path,
) -> Result<Value> {
    let (hook, parameters) = (function.hook, &plan.parameters.after);
    let folder = build.join(logical_id(hook));
    let bootstrap = folder.join("bootstrap");
    let code = if let Some(program) = &function.program {
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&bootstrap, program))
            .and_then(|()| fs::set_permissions(&bootstrap, Permissions::from_mode(0o755)))
            .with_context(|| format!("cannot write {}", bootstrap.display()))?;
        digest(program)
    } else {
        log::info!("Building {}", hook.function());
        sam::build(
            target,
            hook,
            &plan.source.template_path(),
            parameters,
            build,
        )
        .await?;
        let program =
            fs::read(&bootstrap).with_context(|| format!("cannot read {}", bootstrap.display()))?;
        ensure_runs_on(&program, value(parameters, ARCHITECTURE))
            .with_context(|| format!("the build of {} would not start", hook.function()))?;
        digest(program)
    };
    let mut record = json!({"Version": VERSION, "Code": code, "Template": digest(&plan.template)});
    if let Some(bundle) = &function.bundle {
        let file = folder.join(bundles::FILE);
        // The zip keeps its mode, and Lambda reads it as another user, whatever the umask here.
        fs::write(&file, bundle)
            .and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o644)))
            .context("cannot write a bundle")?;
        record["Bundle"] = digest(bundle).into();
    }
    Ok(record)
}

fn utf8(path: &Path) -> Result<Value> {
    let text = path.to_str().map(Value::from);
    text.with_context(|| format!("{} is not UTF-8", path.display()))
}
