//! Finds the files that Helm, kustomize or Flux would change on their way to a cluster. They are
//! loaded as they are, which may not be what the cluster's engine runs.

use std::path::Path;

use admission_policy::{Diagnostic, Document};
use serde_json::Value;

use super::files::File;
use super::fixtures::real;
use super::load::role_of;

/// The keys of a kustomization that change its resources, or that add others.
const TRANSFORMING_KEYS: [&str; 10] = [
    "components",
    "generators",
    "helmCharts",
    "namePrefix",
    "nameSuffix",
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "replacements",
    "transformers",
];
const KUSTOMIZE: &str = "load the output of `kubectl kustomize` instead";
/// Flux leaves an object alone if this annotation or label says `disabled`.
const FLUX_SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// Flux gives this label to what it has applied.
const FLUX_OWNER: &str = "kustomize.toolkit.fluxcd.io/name";

pub(super) fn warnings(files: &[File]) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let (mut kustomized, mut listed) = (Vec::new(), Vec::new());
    for file in files {
        let folder = file.source.0.parent().unwrap_or(Path::new(""));
        let name = file.source.0.file_name().unwrap_or_default();
        match (name.to_str(), file.documents.first()) {
            (Some("Chart.yaml"), Some(chart)) if folder.join("templates").is_dir() => {
                let problem = "a chart is not rendered: load the output of `helm template` instead";
                warnings.push(at(chart, "name", problem.to_owned()));
            }
            (Some("kustomization.yaml" | "kustomization.yml"), Some(kustomization)) => {
                warnings.extend(of_kustomization(kustomization));
                kustomized.push(folder);
                listed.extend(
                    texts(kustomization.value())
                        .iter()
                        .map(|it| real(&folder.join(it))),
                );
            }
            _ => warnings.extend(file.documents.iter().filter_map(of_flux_variable)),
        }
    }
    for File {
        source, documents, ..
    } in files
    {
        let is_unlisted = source.0.parent().is_some_and(|it| kustomized.contains(&it))
            && !listed.contains(&real(&source.0));
        let policy = documents.iter().find(|it| role_of(it).is_some());
        let problem =
            format!("it is loaded, though no kustomization lists it: remove it, or {KUSTOMIZE}");
        warnings.extend(
            policy
                .filter(|_| is_unlisted)
                .map(|it| it.diagnostic("kind", problem)),
        );
    }
    warnings
}

fn of_kustomization(kustomization: &Document) -> Vec<Diagnostic> {
    let value = kustomization.value();
    let mut warnings = Vec::new();
    for key in TRANSFORMING_KEYS {
        if !texts(&value[key]).is_empty() {
            let problem = format!("a kustomization's `{key}` is not applied: {KUSTOMIZE}");
            warnings.push(at(kustomization, key, problem));
        }
    }
    let is_remote = |it: &&str| it.contains("://") || it.starts_with("github.com/");
    if texts(&value["resources"]).iter().any(is_remote) {
        let problem = format!("a kustomization's remote resources are not fetched: {KUSTOMIZE}");
        warnings.push(at(kustomization, "resources", problem));
    }
    warnings
}

/// A `${NAME}` in a policy. A regex's replacement, such as `${1}` or `${host}`, is not one.
fn of_flux_variable(document: &Document) -> Option<Diagnostic> {
    role_of(document)?;
    let metadata = &document.value()["metadata"];
    let is_disabled = |key: &&str| metadata[key][FLUX_SUBSTITUTE] == "disabled";
    if ["annotations", "labels"].iter().any(is_disabled)
        || metadata["labels"][FLUX_OWNER].is_string()
    {
        return None;
    }
    let texts = texts(&document.value()["spec"]);
    let variable = (texts.iter().flat_map(|it| it.split("${").skip(1)))
        .filter_map(|it| Some(it.split_once('}')?.0))
        .find(|it| it.starts_with(|first: char| first.is_ascii_uppercase()))?;
    let problem = format!(
        "{} is taken as text. If Flux fills it in, load the output of `flux envsubst` instead. If \
         not, add the annotation `{FLUX_SUBSTITUTE}: disabled`",
        admission::quote(&format!("${{{variable}}}"))
    );
    Some(document.diagnostic("spec", problem))
}

/// For a document that has no kind and no name.
fn at(document: &Document, key: &str, message: String) -> Diagnostic {
    let origin = document.origin(key);
    Diagnostic { origin, message }
}

/// Every string in `value`, at any depth.
fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}
