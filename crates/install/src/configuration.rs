//! The webhook configurations that tell an API server to call us.

mod disabled_policies;
mod entry;
mod live;

use std::collections::BTreeSet;

use admission::unstructured::{items, text};
use admission::{PROBE_LABEL, RbacRule, WebhookEntry, WebhookSpec};
use admission_compiler::install::webhook::{
    self, FAILURE_POLICY_ANNOTATION, LOOKUPS_ANNOTATION, NAME_PREFIX,
};
use admission_compiler::install::{Webhook, scope};
use admission_compiler::provenance::{self, Provenance};
use admission_compiler::webhooks::Hook;
use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::entry::url_of;
pub(crate) use self::entry::{id_of, is_entry_of};
use crate::{conditions, own};

/// Names the ConfigMap of a chart release that has no provenance annotations.
const CHART_ANNOTATION: &str = "lambda-admission/configured-in";

/// Where an API server calls the functions.
pub enum Target {
    /// The URL that the webhooks' paths are added to.
    Url(String),
    /// The Service in front of `admitctl serve`.
    #[expect(missing_docs, reason = "the fields are Kubernetes' own")]
    Service {
        namespace: String,
        name: String,
        port: u16,
    },
}

/// What goes into each entry's `clientConfig`.
pub struct Address {
    /// The endpoint.
    pub target: Target,
    /// The path secret, which ends each URL.
    pub secret: Option<String>,
    /// The CA to trust, in PEM, unless the endpoint's certificate is publicly trusted.
    pub ca_bundle: Option<Vec<u8>>,
}

/// A Mutating- or ValidatingWebhookConfiguration that holds one function's webhook entries.
///
/// It is untyped, so that fields of a newer Kubernetes survive being read and written back.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Configuration {
    /// The object, as it is stored or as it is to be.
    pub object: DynamicObject,
}

impl Configuration {
    /// That of `webhook`, with no address yet: each entry has only its path.
    pub fn new(webhook: &Webhook) -> Result<Self> {
        let object = serde_json::from_value(webhook.configuration.clone())?;
        let mut new = Self { object };
        new.exempt_own_objects();
        Ok(new)
    }

    /// What [`Self::new`] made for `hook`, with each entry calling `address`.
    pub fn with_address(&self, hook: &Hook, address: &Address) -> Self {
        let (mut new, spec) = (self.clone(), &hook.spec);
        for entry in new.webhooks_mut() {
            let id = id_of(entry, spec).to_owned();
            let url = |base| url_of(base, spec, &id, address.secret.as_deref());
            entry["clientConfig"] = match &address.target {
                Target::Url(base) => json!({"url": url(base)}),
                Target::Service {
                    namespace,
                    name,
                    port,
                } => {
                    // Or an outage would block its own repair.
                    scope::leave_out(entry, namespace);
                    json!({"service": {"namespace": namespace, "name": name, "port": port, "path": url("")}})
                }
            };
            if let Some(pem) = &address.ca_bundle {
                entry["clientConfig"]["caBundle"] = BASE64_STANDARD.encode(pem).into();
            }
        }
        new
    }

    /// Keeps what admitctl writes for itself from the entries that run users' policies.
    pub(crate) fn exempt_own_objects(&mut self) {
        for entry in self.webhooks_mut().filter(|it| entry::runs_policies(it)) {
            let rules = entry["rules"].clone();
            own::exempt_from(entry, &rules);
        }
    }

    /// What its provenance annotation says, if it has one.
    pub fn provenance(&self) -> Option<Provenance> {
        Provenance::read(&json!(self.object.metadata))
    }

    /// The checksum that its provenance annotation has, unless someone has edited it.
    pub fn checksum(&self) -> String {
        webhook::checksum(self.as_compiled().webhooks())
    }

    /// When and how each of its entries is called, by name. It holds no secret.
    pub fn terms(&self) -> Value {
        webhook::terms(self.as_compiled().webhooks())
    }

    /// Without what is added to it after the compiler has taken its checksum.
    fn as_compiled(&self) -> Self {
        let mut compiled = self.clone();
        compiled.set_disabled(false);
        compiled.enable_all_policies();
        for entry in compiled.webhooks_mut() {
            conditions::set(entry, own::CONDITION, None);
        }
        compiled
    }

    /// The namespace and the name of the ConfigMap that tells what a chart release runs, if this
    /// configuration does not.
    pub fn configured_in(&self) -> Option<(&str, &str)> {
        self.annotation(CHART_ANNOTATION)?.split_once('/')
    }

    /// What its function's policies look up.
    pub fn lookups(&self) -> Result<BTreeSet<RbacRule>> {
        serde_json::from_str(self.annotation(LOOKUPS_ANNOTATION).unwrap_or("[]"))
            .with_context(|| format!("cannot read {LOOKUPS_ANNOTATION} of {}", self.name()))
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.object.annotations().get(key)?)
    }

    /// Adds an annotation, or replaces it.
    pub fn annotate(&mut self, key: &str, value: impl Into<String>) {
        let annotations = self.object.annotations_mut();
        annotations.insert(key.to_owned(), value.into());
    }

    /// The same webhook, called for its own probe objects alone, in any namespace. It fails closed,
    /// so that a failed call comes back with its cause.
    pub fn trial(&self) -> Self {
        let mut webhook = self.webhook().clone();
        conditions::set(&mut webhook, disabled_policies::CONDITION, None);
        webhook["objectSelector"] =
            json!({"matchLabels": {PROBE_LABEL: self.name().trim_start_matches(NAME_PREFIX)}});
        webhook["namespaceSelector"] = json!({});
        webhook["failurePolicy"] = "Fail".into();
        let is_its_own =
            |it: &&Value| it["name"] != conditions::DISABLED && !scope::is_about_namespaces(it);
        webhook["matchConditions"] = conditions::of(&webhook)
            .filter(is_its_own)
            .cloned()
            .collect();
        Self {
            object: self.object.clone().data(json!({"webhooks": [webhook]})),
        }
    }

    /// Its `metadata.name`.
    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    /// Its entries.
    pub fn webhooks(&self) -> &[Value] {
        items(&self.object.data["webhooks"])
    }

    fn webhooks_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let entries = self.object.data["webhooks"].as_array_mut();
        entries.into_iter().flatten()
    }

    /// The entry that a probe takes, which is the last.
    pub fn webhook(&self) -> &Value {
        self.webhooks().last().unwrap_or(&Value::Null)
    }

    /// The URL of the probe's entry, unless that calls a Service.
    pub fn url(&self) -> Option<&str> {
        self.webhook()["clientConfig"]["url"].as_str()
    }

    /// Its URL, or the one that the API server makes of its Service.
    pub fn address(&self) -> String {
        let service = &self.webhook()["clientConfig"]["service"];
        let [name, namespace, path] = ["name", "namespace", "path"].map(|key| text(&service[key]));
        let of_service = format!("https://{name}.{namespace}.svc:{}{path}", service["port"]);
        self.url().map_or(of_service, str::to_owned)
    }

    /// Whether every entry's address ends in this path secret.
    pub fn has_secret(&self, secret: &str) -> bool {
        let ending = format!("/{secret}");
        let mut addresses = self.webhooks().iter().map(entry::address_of);
        addresses.all(|it| it.ends_with(&ending))
    }

    /// Points every entry at the endpoint `base`, with this path secret.
    pub fn set_urls(&mut self, base: &str, spec: &WebhookSpec, secret: &str) {
        let without = WebhookEntry::path_without(self.disabled_policies());
        for webhook in self.webhooks_mut() {
            let mut url = url_of(base, spec, id_of(webhook, spec), None);
            if entry::is_copy(webhook) {
                url += &without;
            }
            webhook["clientConfig"]["url"] = format!("{url}/{secret}").into();
        }
    }

    /// The `failurePolicy` that its settings spelled out, if they did.
    pub fn asked_failure_policy(&self) -> Option<&str> {
        self.annotation(FAILURE_POLICY_ANNOTATION)
    }

    /// Whether no write is refused when the function cannot be called.
    pub fn fails_open(&self) -> bool {
        // Among several, the last is for probes alone.
        let entries = Vec::from_iter(self.webhooks().iter().filter(|it| !entry::is_copy(it)));
        let mut evaluating = entries.iter().take(entries.len().max(2) - 1);
        evaluating.all(|webhook| webhook["failurePolicy"] == "Ignore")
    }

    /// For a deploy with no settings file. With several entries, the policies decide afresh.
    pub fn keep_failure_policy_of(&mut self, registered: &Self) {
        if let Some(asked) = registered.asked_failure_policy() {
            self.annotate(FAILURE_POLICY_ANNOTATION, asked);
        }
        let kept = match registered.webhooks() {
            [only] => only["failurePolicy"].as_str(),
            _ => registered.asked_failure_policy(),
        };
        if let Some(kept) = kept {
            self.webhooks_mut()
                .for_each(|webhook| webhook["failurePolicy"] = kept.into());
        }
        if let Some(provenance) = self.provenance() {
            let annotation = provenance.with_checksum(self.checksum());
            self.annotate(provenance::ANNOTATION, annotation);
        }
    }

    /// Whether it is what [`Self::trial`] makes.
    pub fn is_trial(&self) -> bool {
        self.webhook()["objectSelector"]["matchLabels"]
            .get(PROBE_LABEL)
            .is_some()
    }

    /// Whether its `namespaceSelector` excludes a namespace by name.
    pub fn leaves_out(&self, namespace: &str) -> bool {
        let excludes = |it: &Value| {
            it["operator"] == "NotIn" && items(&it["values"]).contains(&namespace.into())
        };
        let expressions = items(&self.webhook()["namespaceSelector"]["matchExpressions"]);
        expressions.iter().any(excludes)
            || conditions::of(self.webhook()).any(|it| scope::condition_leaves_out(it, namespace))
    }

    /// Whether `disable` has stopped all of its entries.
    pub fn is_disabled(&self) -> bool {
        self.webhooks().iter().all(has_gate)
    }

    /// Disabled, but perhaps not for an entry that newer manifests have added since.
    pub fn was_disabled(&self) -> bool {
        self.webhooks().iter().any(has_gate)
    }

    /// Adds or removes one condition, and so needs no record of what was there before.
    pub fn set_disabled(&mut self, disabled: bool) {
        self.set_gate(disabled.then_some("false"));
    }

    /// Disabled still, but for dry runs of `function`'s probe.
    pub(crate) fn let_probes_in(&mut self, function: &str) {
        let label = format!("object.metadata.?labels[?'{PROBE_LABEL}'].orValue('')");
        self.set_gate(Some(&format!(
            "request.dryRun && request.operation == 'CREATE' && {label} == '{function}'"
        )));
    }

    fn set_gate(&mut self, expression: Option<&str>) {
        for webhook in self.webhooks_mut() {
            conditions::set(webhook, conditions::DISABLED, expression);
        }
    }
}

fn has_gate(webhook: &Value) -> bool {
    conditions::expression(webhook, conditions::DISABLED).is_some()
}
