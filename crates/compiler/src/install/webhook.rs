//! A function's webhook configuration, which tells an API server when to call it.

use std::collections::BTreeSet;

use admission::{RbacRule, Reviewer, Role, WebhookEntry, WebhookSpec};
use serde_json::{Value, json};

use super::index::PolicyIndex;
use super::scope::Scope;
use crate::difference::essence;
use crate::provenance::{self, Provenance};
use crate::webhooks::Hook;

/// What stands before the function's name in the name of its webhook configuration.
pub const NAME_PREFIX: &str = "lambda-admission-";
/// The label of every webhook configuration.
pub const PRODUCT_LABEL: (&str, &str) = ("app.kubernetes.io/name", "lambda-admission");
/// Records a `failurePolicy` that the settings spell out. The function itself is never told it.
pub const FAILURE_POLICY_ANNOTATION: &str = "lambda-admission/failure-policy";
/// Records [`Webhook::lookups`], for `doctor`.
pub const LOOKUPS_ANNOTATION: &str = "lambda-admission/lookups";

/// One function of an [`Install`](super::Install).
#[derive(Clone)]
pub struct Webhook {
    /// Which function it is.
    pub hook: &'static Hook,
    /// Its Mutating- or ValidatingWebhookConfiguration, with the provenance annotation.
    ///
    /// Each entry's `clientConfig` has only `service.path`: whoever installs it knows the address.
    /// It spells out what the API server would default, so that GitOps tools see no drift.
    pub configuration: Value,
    /// What its policies look up in the cluster or, in the background, write.
    pub lookups: BTreeSet<RbacRule>,
    /// Whether its mode is `deny`.
    pub enforces: bool,
}

impl Webhook {
    pub(super) fn new(
        hook: &'static Hook,
        reviewer: &Reviewer,
        provenance: Provenance,
        is_openshift: bool,
    ) -> Self {
        let (description, spec) = (reviewer.description(), &hook.spec);
        let entries = description.entries.iter();
        let webhooks = Vec::from_iter(
            entries
                .clone()
                .map(|it| to_json(reviewer, it, is_openshift)),
        );
        let index = PolicyIndex::new(
            entries
                .filter(|entry| entry.id != hook.probe.entry_id || !entry.policies.is_empty())
                .map(|entry| (entry_name(entry, spec), entry.policies.clone())),
        );

        let mut annotations =
            json!({provenance::ANNOTATION: provenance.with_checksum(checksum(&webhooks))});
        if let Some(failure_policy) = reviewer.asked_failure_policy() {
            annotations[FAILURE_POLICY_ANNOTATION] = json!(failure_policy);
        }
        if !index.0.is_empty() {
            annotations[PolicyIndex::ANNOTATION] = json!(index).to_string().into();
        }
        let webhook = Self {
            hook,
            configuration: json!({
                "apiVersion": super::VERSION,
                "kind": kind(hook),
                "metadata": {
                    "name": name(hook),
                    "labels": Value::from_iter([PRODUCT_LABEL]),
                    "annotations": annotations,
                },
                "webhooks": webhooks,
            }),
            lookups: BTreeSet::new(),
            enforces: reviewer.enforces(),
        };
        webhook.with_lookups(description.rbac)
    }

    pub(super) fn with_lookups(mut self, lookups: BTreeSet<RbacRule>) -> Self {
        if !lookups.is_empty() {
            let annotations = &mut self.configuration["metadata"]["annotations"];
            annotations[LOOKUPS_ANNOTATION] = json!(lookups).to_string().into();
        }
        Self { lookups, ..self }
    }
}

/// The name of a function's webhook configuration.
pub fn name(hook: &Hook) -> String {
    format!("{NAME_PREFIX}{}", hook.function())
}

/// The kind of a function's webhook configuration.
pub fn kind(hook: &Hook) -> &'static str {
    match hook.spec.role {
        Role::Mutate { .. } => "MutatingWebhookConfiguration",
        Role::Validate => "ValidatingWebhookConfiguration",
    }
}

/// When and how each of these entries is called, by the entry's name. It holds no secret.
pub fn terms(entries: &[Value]) -> Value {
    let terms = |entry: &Value| {
        let mut terms = entry.clone();
        for key in ["name", "clientConfig", "admissionReviewVersions"] {
            terms[key].take();
        }
        let name = entry["name"].as_str().unwrap_or_default();
        (name.to_owned(), essence(&terms))
    };
    entries.iter().map(terms).collect()
}

/// The checksum of the [`terms`], but for the `namespaceSelector`s, which AKS and the chart add to.
pub fn checksum(entries: &[Value]) -> String {
    let mut entries = entries.to_vec();
    for entry in &mut entries {
        entry["namespaceSelector"].take();
    }
    provenance::checksum(&terms(&entries))
}

fn to_json(reviewer: &Reviewer, entry: &WebhookEntry, is_openshift: bool) -> Value {
    let spec = reviewer.spec();
    let exempt = reviewer.exempt_namespaces();
    let scope = Scope::new(spec, entry, &exempt, is_openshift);
    let path = format!("{}{}", spec.path, WebhookEntry::path_of(&entry.id));
    let mut json = json!({
        "name": entry_name(entry, spec),
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"path": path}},
        "failurePolicy": reviewer.failure_policy_of(entry),
        "matchConditions": scope.match_conditions,
        "matchPolicy": "Equivalent",
        "namespaceSelector": scope.namespace_selector,
        "objectSelector": entry.object_selector,
        "rules": entry.rules,
        "sideEffects": if reviewer.has_side_effects() { "NoneOnDryRun" } else { "None" },
        "timeoutSeconds": spec.timeout_seconds,
    });
    if let Role::Mutate { reinvoke } = spec.role {
        let reinvokes = reinvoke || entry.reinvokes;
        json["reinvocationPolicy"] = if reinvokes { "IfNeeded" } else { "Never" }.into();
    }
    json
}

fn entry_name(entry: &WebhookEntry, spec: &WebhookSpec) -> String {
    // Two entries with one URL must still differ in name.
    let remainder = if entry.is_remainder { "-rest" } else { "" };
    let name = format!("{}{remainder}.{}", entry.name, spec.name);
    name.trim_start_matches(['-', '.']).to_owned()
}
