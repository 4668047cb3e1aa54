//! Several settings files as one: a base for a fleet, and then what one cluster changes.

use std::path::{self, Path, PathBuf};

use admission_manifest::{self as input, Dialect, Source};
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{mistakes, schema};

/// The keys whose lists add up. For any other, the later file wins.
const ADDED_UP: [&str; 4] = ["excludeResources", "exemptions", "policies", "registries"];

/// What can be read of the files.
#[derive(Default)]
pub struct Layers {
    /// Their good settings, as one document.
    pub document: Value,
    /// The policies that they name.
    pub policy_paths: Vec<PathBuf>,
    /// What is wrong with the rest.
    pub problems: Vec<String>,
    /// Whether the rest may have entries of `allowSecrets`.
    pub lost_secrets: bool,
}

impl Layers {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut all = Self::default();
        for path in paths {
            let mut layer = match read(path) {
                Ok(layer) => layer,
                Err(error) => {
                    all.problems.push(format!("{error:#}"));
                    all.lost_secrets = true;
                    continue;
                }
            };
            if layer.is_null() {
                // A failed export, or a shell's `>` onto the same file, leaves one like this.
                let effect = if paths.len() == 1 {
                    "the defaults apply"
                } else {
                    "it changes nothing"
                };
                log::warn!("{} is empty, so {effect}", path.display());
            }
            all.policy_paths.extend(policy_paths(&layer, path));
            let secrets = layer["allowSecrets"].clone();
            for mistake in mistakes::take_out(&mut layer) {
                let path = path.display();
                all.problems
                    .push(format!("bad settings in {path}: {mistake:#}"));
            }
            all.lost_secrets |= layer["allowSecrets"] != secrets;
            add(&mut all.document, "", layer);
        }
        if paths.len() > 1 && !all.policy_paths.is_empty() {
            // They no longer have one folder to be relative to.
            let absolute = all.policy_paths.iter().map(path::absolute);
            all.document["policies"] = json!(absolute.collect::<Result<Vec<_>, _>>()?);
        }
        Ok(all)
    }
}

pub fn read(path: &Path) -> Result<Value> {
    let mut layer = Source(path.to_owned()).document(Dialect::Settings)?;
    read_switches(&mut layer, &schema());
    if let Some(file) = trusted_root_path(&layer, path) {
        let root = Source(file).document(Dialect::Settings);
        layer["trustedRoot"] =
            root.with_context(|| format!("trustedRoot, in {}", path.display()))?;
    }
    Ok(layer)
}

/// The file that `trustedRoot` names, relative to the settings file at `path`.
pub fn trusted_root_file(path: &Path) -> Option<PathBuf> {
    let layer = Source(path.to_owned()).document(Dialect::Settings).ok()?;
    trusted_root_path(&layer, path)
}

fn trusted_root_path(layer: &Value, path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.join(layer["trustedRoot"].as_str()?))
}

/// They are relative to the file that names them.
pub fn policy_paths(layer: &Value, path: &Path) -> Vec<PathBuf> {
    let folder = path.parent().unwrap_or(path);
    let named = layer["policies"].as_array().into_iter().flatten();
    named
        .filter_map(Value::as_str)
        .map(|it| folder.join(it))
        .collect()
}

/// A blank key says nothing, so a template that renders nothing undoes nothing.
fn add(base: &mut Value, key: &str, layer: Value) {
    match (base, layer) {
        (_, Value::Null) => {}
        // Two trusted roots together would trust more than either.
        (Value::Object(base), Value::Object(layer)) if key != "trustedRoot" => {
            for (key, value) in layer {
                add(base.entry(&key).or_insert(Value::Null), &key, value);
            }
        }
        (Value::Array(base), Value::Array(mut layer)) if ADDED_UP.contains(&key) => {
            layer.retain(|it| !base.contains(it));
            base.append(&mut layer);
        }
        (base, layer) => *base = layer,
    }
}

/// `off` is a word in `scaleDown: off` and a boolean in `claims: off`. The schema knows which.
fn read_switches(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            for (key, value) in fields {
                read_switches(value, &schema["properties"][key]);
            }
        }
        Value::String(word) if schema["type"] == "boolean" => {
            if let Some(switch) = input::boolean(word) {
                *value = switch.into();
            }
        }
        _ => {}
    }
}
