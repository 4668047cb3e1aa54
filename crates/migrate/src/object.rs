//! One of an engine's objects: a policy, or something that a policy depends on.

use std::fmt;

use admission::RuleName;
use admission::unstructured::items;
use admission_install::cluster::Cluster;
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::Document;
use anyhow::Result;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::json::text_at;
use crate::listing::{list, preferred};

pub const CONSTRAINTS: &str = "constraints.gatekeeper.sh";
pub const MUTATORS: &str = "mutations.gatekeeper.sh";
const GATEKEEPER_GROUPS: [&str; 6] = [
    CONSTRAINTS,
    MUTATORS,
    "config.gatekeeper.sh",
    "expansion.gatekeeper.sh",
    "syncset.gatekeeper.sh",
    "templates.gatekeeper.sh",
];
const KYVERNO_GROUPS: [&str; 2] = ["kyverno.io", "policies.kyverno.io"];
/// Leaves room in a file's name for the extension.
const LONGEST_FILE_STEM: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Engine {
    Kyverno,
    Gatekeeper,
}

/// The object as the cluster has it.
#[derive(Clone)]
pub struct Object(pub Value);

impl Engine {
    /// The engine that takes its instructions from this kind. Kyverno's group also has the reports
    /// and the requests that its controllers pass to each other.
    pub fn of(group: &str, kind: &str) -> Option<Self> {
        let is_internal = kind.ends_with("Report") || kind.ends_with("Request");
        let is_kyvernos = KYVERNO_GROUPS.contains(&group) && !is_internal;
        (is_kyvernos.then_some(Self::Kyverno)).or(GATEKEEPER_GROUPS
            .contains(&group)
            .then_some(Self::Gatekeeper))
    }
}

/// All objects of both engines.
pub async fn fetch_all(cluster: &Cluster) -> Result<Vec<Object>> {
    let kinds = cluster
        .kinds(|group| Engine::of(group, "").is_some())
        .await?;
    let mut kinds = preferred(kinds.into_iter().collect::<Result<Vec<Kind>>>()?);
    kinds.retain(|it| Engine::of(&it.group, &it.name).is_some());
    let lists = try_join_all(kinds.iter().map(|kind| list(cluster, kind))).await?;
    let mut objects = Vec::from_iter(lists.into_iter().flatten().map(Object));
    objects.sort_by_key(ToString::to_string);
    Ok(objects)
}

impl Object {
    pub fn group(&self) -> &str {
        text_at(&self.0, "/apiVersion")
            .split('/')
            .next()
            .unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        text_at(&self.0, "/kind")
    }

    pub fn namespace(&self) -> &str {
        text_at(&self.0, "/metadata/namespace")
    }

    pub fn name(&self) -> &str {
        text_at(&self.0, "/metadata/name")
    }

    pub fn spec(&self) -> &Value {
        &self.0["spec"]
    }

    pub fn engine(&self) -> Option<Engine> {
        Engine::of(self.group(), self.kind())
    }

    pub fn is_exception(&self) -> bool {
        self.kind() == "PolicyException"
    }

    /// Whether rules are named after it. A ConstraintTemplate's are named after its constraints.
    pub fn has_rules(&self) -> bool {
        self.kind().ends_with("Policy") || [CONSTRAINTS, MUTATORS].contains(&self.group())
    }

    pub fn has_rule(&self, rule: &RuleName) -> bool {
        (rule.kind(), rule.namespace(), rule.name()) == (self.kind(), self.namespace(), self.name())
    }

    /// Whether `document` is for the same object. kubectl puts one with no namespace into `default`,
    /// and ignores the namespace of a cluster-scoped one. There is only one Config.
    pub fn is_described_by(&self, document: &Document) -> bool {
        let namespace = Some(document.namespace()).filter(|it| !it.is_empty());
        (
            document.group_and_version().0,
            document.kind(),
            document.name(),
        ) == (self.group(), self.kind(), self.name())
            && (["", namespace.unwrap_or("default")].contains(&self.namespace())
                || self.kind() == "Config")
    }

    /// Without its status, and without what the API server and kubectl have added.
    pub fn manifest(&self) -> Value {
        let mut metadata = self.0["metadata"].as_object().cloned().unwrap_or_default();
        if let Some(annotations) = metadata
            .get_mut("annotations")
            .and_then(Value::as_object_mut)
        {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
        metadata.retain(|key, value| {
            ["name", "namespace", "labels", "annotations"].contains(&key.as_str())
                && *value != json!({})
        });
        let mut manifest =
            json!({"apiVersion": self.0["apiVersion"], "kind": self.kind(), "metadata": metadata});
        if !self.spec().is_null() {
            manifest["spec"] = self.spec().clone();
        }
        manifest
    }

    /// No two objects have the same one: `_` is in no name, and two groups have a PolicyException.
    pub fn file_name(&self) -> String {
        let is_for_cel = self.is_exception() && self.group() == "policies.kyverno.io";
        let parts = [
            self.kind(),
            if is_for_cel { "CEL" } else { "" },
            self.namespace(),
            self.name(),
        ];
        let mut stem = Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("_");
        if stem.len() > LONGEST_FILE_STEM {
            let checksum = admission_compiler::provenance::checksum(&stem.as_str().into());
            stem.truncate(stem.floor_char_boundary(LONGEST_FILE_STEM - checksum.len()));
            stem += &checksum;
        }
        stem + ".yaml"
    }

    /// The tools that apply it, each with its name for what it applies.
    pub fn owners(&self) -> Vec<String> {
        let metadata = &self.0["metadata"];
        let label = |key: &str| metadata["labels"][key].as_str();
        let annotation = |key: &str| metadata["annotations"][key].as_str();
        let within = |namespace: Option<&str>, name: Option<&str>| {
            Some(
                format!("{}/{}", namespace.unwrap_or_default(), name?)
                    .trim_start_matches('/')
                    .to_owned(),
            )
        };
        let of_flux = |group: &str| {
            within(
                label(&format!("{group}/namespace")),
                label(&format!("{group}/name")),
            )
        };

        // Helm's charts set the label that Argo CD tracks by, so by itself it tells nothing.
        let instance = label("app.kubernetes.io/instance");
        let is_from_argo = items(&metadata["managedFields"])
            .iter()
            .any(|it| text_at(it, "/manager").starts_with("argocd"));
        let application = (annotation("argocd.argoproj.io/tracking-id")
            .and_then(|it| it.split(':').next()))
        .or(label("argocd.argoproj.io/instance"))
        .or(instance.filter(|_| is_from_argo));
        let is_from_a_chart =
            application.is_none() && label("app.kubernetes.io/managed-by") == Some("Helm");
        let release = annotation("meta.helm.sh/release-name")
            .or(is_from_a_chart.then(|| instance.unwrap_or("(unnamed)")));

        let owners = [
            ("Argo CD application", application.map(str::to_owned)),
            ("Flux Kustomization", of_flux("kustomize.toolkit.fluxcd.io")),
            ("Flux HelmRelease", of_flux("helm.toolkit.fluxcd.io")),
            (
                "Helm release",
                within(annotation("meta.helm.sh/release-namespace"), release),
            ),
        ];
        Vec::from_iter(
            owners
                .into_iter()
                .filter_map(|(tool, name)| Some(format!("{tool} {}", name?))),
        )
    }
}

/// As `Policy shop/labels`.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => write!(f, "{} {}", self.kind(), self.name()),
            namespace => write!(f, "{} {namespace}/{}", self.kind(), self.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_tool_that_applies_an_object() {
        let owners = |metadata: Value| Object(json!({"metadata": metadata})).owners().join(", ");
        let of_a_chart =
            json!({"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "base"});
        assert_eq!(owners(json!({"labels": of_a_chart})), "Helm release base");
        assert_eq!(
            owners(
                json!({"labels": of_a_chart, "managedFields": [{"manager": "argocd-controller"}]})
            ),
            "Argo CD application base"
        );
        let of_flux = json!({"kustomize.toolkit.fluxcd.io/name": "infra", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
        assert_eq!(
            owners(json!({"labels": of_flux})),
            "Flux Kustomization flux-system/infra"
        );
        assert_eq!(
            owners(json!({"labels": {"app.kubernetes.io/instance": "base"}})),
            ""
        );
    }

    #[test]
    fn the_longest_names_still_give_distinct_files() {
        let file = |last: &str| {
            Object(json!({"kind": "ClusterPolicy", "metadata": {"name": "a".repeat(252) + last}}))
                .file_name()
        };
        assert_ne!(file("x"), file("y"));
        assert_eq!(file("x").len(), 255);
    }
}
