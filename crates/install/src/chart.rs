//! The Helm chart: the values that it takes, and what a release leaves in the cluster.

use std::collections::BTreeSet;

use admission::{Guard, RbacRule, printable_json};
use admission_compiler::install::background::RECORDS_ROLE;
use admission_compiler::install::webhook::LOOKUPS_ANNOTATION;
use admission_compiler::install::{Install, OLDEST_MINOR, Server, rbac};
use admission_compiler::provenance::VERSION;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt};
use serde_json::{Map, Value, json};

use crate::cluster::{Cluster, cause, is_object_name};
use crate::configuration::Configuration;
use crate::rbac::Roles;
use crate::{native, objects};

/// The chart's value `install`.
///
/// It has only lists and scalars, since `helm upgrade --reuse-values` would merge a map with the
/// one before it, and so keep what the files no longer have.
pub fn install_value(settings: &SettingsFile, mut server: Server) -> Result<Value> {
    let hooks = settings.installed(&[])?;
    for policy in Install::compile(settings, &hooks, &server)?.policies {
        if policy.native.iter().any(|it| it["kind"] == objects::CRD) {
            let reason = "Helm cannot create its parameter together with that parameter's CRD";
            server
                .refused
                .insert(policy.name.to_string(), reason.to_owned());
        }
    }
    let install = Install::compile(settings, &hooks, &server)?;

    let mut configurations = Vec::new();
    for webhook in &install.webhooks {
        let mut configuration = Configuration::new(webhook)?;
        // `doctor` would ask whether the functions' group may do that, and the Pods are not in it.
        let annotations = configuration.object.annotations_mut();
        annotations.remove(LOOKUPS_ANNOTATION);
        configurations.push(configuration.object);
    }
    let mut document = settings.document().clone();
    if let Some(keys) = document.as_object_mut() {
        keys.remove("policies");
    }
    let roles = roles(settings, &install);
    let mut rules = roles.by_namespace();
    let cluster_wide = rules.remove("").unwrap_or_default();
    let role = |(namespace, rules)| json!({"namespace": namespace, "rules": rules});
    Ok(json!({
        "version": VERSION,
        "kubeVersion": format!("1.{}", server.minor),
        "openshift": server.is_openshift,
        "settings": document.to_string(),
        "policies": policy_file(settings),
        "rules": cluster_wide,
        "roles": Vec::from_iter(rules.into_iter().map(role)),
        "native": Vec::from_iter(install.native.into_iter().map(native::for_kubectl_apply)),
        "webhooks": configurations,
    }))
}

/// The one file from which the Pods load the policies. As a bundle does, it has the native ones too.
fn policy_file(settings: &SettingsFile) -> String {
    let mut documents = Vec::new();
    for phase in Phase::ALL {
        for document in settings.policies().documents(phase) {
            let text = format!("---\n{}\n", printable_json(&document.value().to_string()));
            // Policies of several phases may share a parameter.
            if !documents.contains(&text) {
                documents.push(text);
            }
        }
    }
    documents.concat()
}

/// What the Pods read and write in the cluster for the policies.
fn roles(settings: &SettingsFile, install: &Install) -> Roles {
    let mut lookups = BTreeSet::new();
    if !settings.policies().is_empty() {
        // For a `namespaceSelector`, while the Pods and the webhook entries are of different upgrades.
        lookups.insert(RbacRule::new("get", "v1", "namespaces"));
    }
    if !settings.policies().missing_crds().is_empty() {
        let on_crds =
            |verb| RbacRule::new(verb, "apiextensions.k8s.io/v1", "customresourcedefinitions");
        lookups.extend(["get", "list"].map(on_crds));
    }
    // The chart has the built-in webhooks' own.
    let names = Phase::ALL.map(rbac::name);
    let is_for_policies =
        |it: &&Value| names.contains(&objects::name_of(it)) || objects::name_of(it) == RECORDS_ROLE;
    let more = rbac::for_lookups(Phase::Validate, &lookups);
    Roles::among(install.rbac.iter().filter(is_for_policies).chain(&more))
}

/// The chart's `files/webhooks.json`: the built-in webhooks with the default settings, for a release
/// that is given no `install`, and the rules of each file in `infra/rbac/`.
pub fn built_in_webhooks() -> Result<Value> {
    let settings = SettingsFile::from_value(Value::Null)?;
    let server = Server::new(OLDEST_MINOR, false);
    let (mut configurations, mut guarded) = (Vec::new(), Vec::new());
    for mut webhook in Install::compile(&settings, &settings.installed(&[])?, &server)?.webhooks {
        // The chart applies its `settings` to these, and cannot compute a provenance annotation.
        webhook.configuration["metadata"]["annotations"] = json!({});
        configurations.push(webhook.configuration);
        if webhook.hook.spec.guard != Guard::Nothing {
            guarded.push(webhook.hook.function());
        }
    }
    let mut rules = Map::new();
    for grant in webhooks::ALL.iter().flat_map(rbac::grants) {
        let roles = admission_manifest::documents(grant.manifests)?;
        let of_roles = roles.iter().filter_map(|it| it["rules"].as_array());
        rules.insert(grant.file.to_owned(), of_roles.flatten().cloned().collect());
    }
    Ok(json!({"webhooks": configurations, "guarded": guarded, "rbac": rules}))
}

/// The settings and the policies in a release's ConfigMap, and the chart's version.
///
/// That is all that can be known of a release with no `install`, or of one of version 0.1.0, since
/// their webhook configurations have no provenance annotation.
pub(crate) async fn settings(
    cluster: &Cluster,
    (namespace, name): (&str, &str),
) -> Result<(SettingsFile, String)> {
    let read = async {
        ensure!(
            is_object_name(namespace) && is_object_name(name),
            "that is not the name of a ConfigMap"
        );
        let api = Api::<ConfigMap>::namespaced(cluster.client.clone(), namespace);
        let map = api.get(name).await.map_err(cause)?;
        let version = map.labels().get("app.kubernetes.io/version").cloned();
        let files = map.data.unwrap_or_default();
        let json = files.get("settings.json");
        Ok((
            SettingsFile::from_texts(json.context("it has no settings.json")?, &files)?,
            version.context("it has no version label")?,
        ))
    };
    read.await
        .with_context(|| format!("cannot read the chart's ConfigMap {namespace}/{name}"))
}
