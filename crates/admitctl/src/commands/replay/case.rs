//! A captured review, the webhook that it is for, and what was saved beside it.

use std::path::Path;

use admission_catalog::webhooks;
use admission_catalog::webhooks::Hook;
use admission_manifest as input;
use admission_manifest::{Dialect, Source};
use admission_server::event;
use anyhow::{Context, Result, ensure};
use nodemaintenance_validate::Snapshot;
use serde_json::Value;

pub struct Case {
    pub hook: &'static Hook,
    pub review: Value,
    pub expected: Option<Value>,
    pub snapshot: Option<Snapshot>,
}

impl Case {
    pub fn all_in(source: &Source, selected: &[&'static Hook]) -> Result<Vec<Self>> {
        let companion = |extension| {
            event::companion(&source.0, extension)
                .map(|path| Source(path).document(Dialect::Kubectl))
                .transpose()
        };
        let saved = companion(event::EXPECTED)?;
        let snapshot =
            companion(event::CLUSTER)?.map(|list| Snapshot::from_json(&list.to_string()));
        let snapshot = snapshot
            .transpose()
            .with_context(|| format!("cannot use its .{}", event::CLUSTER))?;

        let mut cases = Vec::new();
        for document in input::documents(&source.read()?)? {
            let (review, path) = event::unwrap(document)?;
            let expected = saved
                .clone()
                .or_else(|| review.get("response").map(|_| review.clone()));
            let mut hooks = addressees(&review, path.as_deref(), &source.0)?;
            hooks.retain(|hook| {
                selected
                    .iter()
                    .any(|selected| selected.function() == hook.function())
            });
            ensure!(
                expected.is_none() || hooks.len() < 2,
                "its expected answer could be that of more than one webhook: pass --webhook"
            );
            cases.extend(hooks.into_iter().map(|hook| Self {
                hook,
                review: review.clone(),
                expected: expected.clone(),
                snapshot: snapshot.clone(),
            }));
        }
        Ok(cases)
    }
}

/// An event names its webhook by its path. A bare review goes to the webhook that its folder is
/// named after, or else to every one that is registered for its resource.
fn addressees(review: &Value, path: Option<&str>, file: &Path) -> Result<Vec<&'static Hook>> {
    if let Some(path) = path {
        return Ok(vec![
            webhooks::at_path(path).context("its rawPath is no webhook's path")?,
        ]);
    }
    let folder = file.parent().and_then(Path::file_name).unwrap_or_default();
    if let Some(hook) = webhooks::named(&folder.to_string_lossy()) {
        return Ok(vec![hook]);
    }
    let request = &review["request"];
    let hooks: Vec<_> = (webhooks::ALL.iter())
        .filter(|Hook { registration, .. }| {
            request["kind"]["kind"] == registration.kind
                || registration.scale && request["resource"]["resource"] == registration.resource
        })
        .collect();
    ensure!(
        !hooks.is_empty(),
        "no webhook is for its kind, {}",
        request["kind"]["kind"]
    );
    Ok(hooks)
}
