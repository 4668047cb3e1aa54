//! A captured review, the webhook that it is for, and what was saved beside it.

use std::path::Path;

use admission::Role;
use admission_compiler::event;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook, Phase};
use admission_manifest::{Dialect, Source, documents};
use anyhow::{Result, bail, ensure};
use serde_json::Value;

pub struct Case {
    pub hook: &'static Hook,
    pub review: Value,
    pub expected: Option<Value>,
    pub snapshot: Option<String>,
    /// What the URL had after the webhook's path, where that is to choose the policies.
    pub entry_path: Option<String>,
}

/// The webhooks that reviews may go to.
pub struct Audience {
    selected: Vec<&'static Hook>,
    /// Those that have policies to run.
    for_policies: Vec<&'static Hook>,
    is_comparing: bool,
}

impl Audience {
    /// `sides` are the settings, and those that they are compared with.
    pub fn new(mut selected: Vec<&'static Hook>, sides: &[&SettingsFile]) -> Self {
        selected.retain(|hook| sides.iter().any(|side| side.is_enabled(hook)));
        Self {
            selected,
            for_policies: Phase::ADMISSION
                .into_iter()
                .filter(|it| sides.iter().any(|side| side.policies().has(*it)))
                .map(webhooks::for_policies)
                .collect(),
            is_comparing: sides.len() > 1,
        }
    }
}

impl Case {
    pub fn all_in(source: &Source, audience: &Audience) -> Result<Vec<Self>> {
        let companion = |extension| {
            event::companion(&source.0, extension)
                .map(|path| Source(path).document(Dialect::Kubectl))
                .transpose()
        };
        let saved = companion(event::EXPECTED)?;
        let snapshot = companion(event::CLUSTER)?.map(|list| list.to_string());

        let mut cases = Vec::new();
        for document in documents(&source.read()?)? {
            let (review, path) = event::unwrap(document)?;
            let expected = saved
                .clone()
                .or_else(|| review.get("response").map(|_| review.clone()));
            let mut hooks = addressees(&review, path.as_deref(), &source.0);
            // A proposed policy is to see every write that was recorded, once.
            let is_for_policies = match audience.is_comparing {
                true => path.is_none() || hooks.iter().any(|hook| hook.spec.role == Role::Validate),
                false => path.is_none() && (hooks.is_empty() || expected.is_none()),
            };
            if is_for_policies && !hooks.iter().any(|hook| hook.takes_policies) {
                hooks.extend(&audience.for_policies);
            }
            if hooks.is_empty() {
                ensure!(path.is_none(), "its rawPath is no webhook's path");
                let kind = &review["request"]["kind"]["kind"];
                bail!("no webhook is for its kind, {kind}");
            }
            hooks.retain(|hook| audience.selected.contains(hook));
            ensure!(
                expected.is_none() || audience.is_comparing || hooks.len() < 2,
                "its expected answer could be that of more than one webhook: pass --webhook"
            );
            // Other policies have other webhook entries.
            let entry_path = path
                .as_deref()
                .filter(|_| !audience.is_comparing)
                .and_then(entry_path_in);
            cases.extend(hooks.into_iter().map(|hook| Self {
                hook,
                review: review.clone(),
                expected: expected.clone(),
                snapshot: snapshot.clone(),
                entry_path: entry_path.map(str::to_owned),
            }));
        }
        Ok(cases)
    }
}

/// An event names its webhook by its path. A bare review goes to the webhook that its folder is
/// named after, or else to every one that is registered for its resource.
fn addressees(review: &Value, path: Option<&str>, file: &Path) -> Vec<&'static Hook> {
    if let Some(path) = path {
        return Vec::from_iter(webhooks::at_path(path));
    }
    let folder = file.parent().and_then(Path::file_name).unwrap_or_default();
    if let Some(hook) = webhooks::named(&folder.to_string_lossy()) {
        return vec![hook];
    }
    let request = &review["request"];
    (webhooks::ALL.iter())
        .filter(|Hook { spec, .. }| {
            request["kind"]["kind"] == spec.kind
                || spec.scale && request["resource"]["resource"] == spec.resource
        })
        .collect()
}

fn entry_path_in(path: &str) -> Option<&str> {
    let hook = webhooks::at_path(path).filter(|hook| hook.takes_policies)?;
    path.strip_prefix(hook.spec.path)
}
