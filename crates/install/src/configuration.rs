//! The webhook configurations that tell an API server to call us.

mod disabled_policies;
mod entry;
mod live;
mod scope;

use std::collections::BTreeSet;

use admission::RbacRule;
use admission::{Description, PROBE_LABEL, Registration, Reviewer, Role, Route};
use admission_compiler::difference::essence;
use admission_compiler::provenance::{self, Provenance};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};

pub use self::disabled_policies::PolicyIndex;
pub use self::entry::{route_of, url_of};
pub use self::scope::is_left_out;
use crate::{conditions, own};

const NAME_PREFIX: &str = "lambda-admission-";
const PRODUCT_LABEL: (&str, &str) = ("app.kubernetes.io/name", "lambda-admission");
/// Records a `failurePolicy` that the settings spell out, which no function is told.
const ASKED_ANNOTATION: &str = "lambda-admission/failure-policy";
/// What the function's policies look up, for `doctor`.
const RBAC_ANNOTATION: &str = "lambda-admission/lookups";
const CHART_ANNOTATION: &str = "lambda-admission/configured-in";

pub enum Target {
    Url {
        base: String,
        secret: Option<String>,
    },
    Service {
        namespace: String,
        name: String,
        port: u16,
        secret: Option<String>,
    },
}

pub struct Options {
    pub target: Target,
    pub ca_bundle: Option<Vec<u8>>,
    pub openshift: bool,
    /// The cert-manager Certificate whose CA is to be injected, as `namespace/name`.
    pub inject_ca_from: Option<String>,
}

/// A Mutating- or ValidatingWebhookConfiguration that holds one function's webhooks, one a route.
///
/// It is untyped, so that fields of a newer Kubernetes survive being read and written back.
#[derive(Clone, PartialEq)]
pub struct Configuration {
    pub object: DynamicObject,
}

impl Configuration {
    /// Spells out what the API server would default, so that GitOps tools see no drift.
    pub fn new(reviewer: &Reviewer, options: &Options) -> Self {
        let Description {
            registration,
            routes,
            rbac,
            ..
        } = &reviewer.description();
        let webhooks = Vec::from_iter(
            routes
                .iter()
                .map(|route| entry::of(reviewer, route, options)),
        );
        let object = DynamicObject::new(&name_of(registration), &resource_for(registration));
        let mut new = Self {
            object: object.data(json!({"webhooks": webhooks})),
        };
        new.object.metadata.labels =
            Some([(PRODUCT_LABEL.0.into(), PRODUCT_LABEL.1.into())].into());
        new.annotate(
            "cert-manager.io/inject-ca-from",
            options.inject_ca_from.as_deref(),
        );
        new.annotate(
            ASKED_ANNOTATION,
            json!(reviewer.asked_failure_policy()).as_str(),
        );
        new.annotate(
            RBAC_ANNOTATION,
            (!rbac.is_empty())
                .then(|| json!(rbac).to_string())
                .as_deref(),
        );
        new.annotate_policies(routes);
        new.exempt_own_objects();
        new
    }

    /// Keeps what admitctl writes for itself from the entries that run users' policies.
    pub(crate) fn exempt_own_objects(&mut self) {
        for entry in self.webhooks_mut().filter(|it| entry::runs_policies(it)) {
            let rules = entry["rules"].clone();
            own::exempt_from(entry, &rules);
        }
    }

    /// To be called last, since it seals the webhooks.
    pub fn with_provenance(mut self, provenance: Provenance) -> Self {
        self.annotate(
            provenance::ANNOTATION,
            Some(&provenance.with_checksum(self.checksum())),
        );
        self
    }

    /// Not of the address, which a rotation changes, nor of the `namespaceSelector`, which AKS does.
    pub fn checksum(&self) -> String {
        let mut terms = self.terms();
        for webhook in terms
            .as_object_mut()
            .into_iter()
            .flat_map(|it| it.values_mut())
        {
            webhook["namespaceSelector"].take();
        }
        provenance::checksum(&terms)
    }

    /// When and how each of its webhooks is called, by name. It holds no secret.
    pub fn terms(&self) -> Value {
        let mut enabled = self.clone();
        enabled.set_disabled(false);
        enabled.enable_all_policies();
        let terms = |webhook: &mut Value| {
            conditions::set(webhook, own::CONDITION, None);
            webhook["clientConfig"].take();
            webhook["admissionReviewVersions"].take();
            (
                webhook["name"]
                    .take()
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
                essence(webhook),
            )
        };
        enabled.webhooks_mut().map(terms).collect()
    }

    /// The namespace and the name of the ConfigMap that the Helm chart's Pods read.
    pub fn configured_in(&self) -> Option<(&str, &str)> {
        self.annotation(CHART_ANNOTATION)?.split_once('/')
    }

    pub fn rbac(&self) -> BTreeSet<RbacRule> {
        self.annotation(RBAC_ANNOTATION)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.object.metadata.annotations.as_ref()?.get(key)?)
    }

    fn annotate(&mut self, key: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.object
                .metadata
                .annotations
                .get_or_insert_default()
                .insert(key.to_owned(), value.to_owned());
        }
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

    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn webhooks(&self) -> &[Value] {
        self.object.data["webhooks"]
            .as_array()
            .map_or(&[], Vec::as_slice)
    }

    fn webhooks_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.object.data["webhooks"]
            .as_array_mut()
            .into_iter()
            .flatten()
    }

    /// The one that a probe takes, which is the last.
    pub fn webhook(&self) -> &Value {
        self.webhooks().last().unwrap_or(&Value::Null)
    }

    pub fn url(&self) -> Option<&str> {
        self.webhook()["clientConfig"]["url"].as_str()
    }

    /// Its URL, or the one that the API server makes of its Service.
    pub fn address(&self) -> String {
        let service = &self.webhook()["clientConfig"]["service"];
        let [name, namespace, path] =
            ["name", "namespace", "path"].map(|key| service[key].as_str().unwrap_or_default());
        self.url().map_or_else(
            || format!("https://{name}.{namespace}.svc:{}{path}", service["port"]),
            str::to_owned,
        )
    }

    pub fn has_secret(&self, secret: &str) -> bool {
        let ending = format!("/{secret}");
        let addresses = |it: &Value| {
            [
                &it["clientConfig"]["url"],
                &it["clientConfig"]["service"]["path"],
            ]
            .map(|it| it.as_str().is_some_and(|it| it.ends_with(&ending)))
        };
        self.webhooks()
            .iter()
            .all(|webhook| addresses(webhook).contains(&true))
    }

    pub fn set_urls(&mut self, base: &str, registration: &Registration, secret: &str) {
        let without = Route::path_without(self.disabled_policies());
        for webhook in self.webhooks_mut() {
            let route = route_of(entry::name_of(webhook), registration);
            let mut url = url_of(base, registration, route.unwrap_or_default(), None);
            if entry::is_copy(webhook) {
                url += &without;
            }
            webhook["clientConfig"]["url"] = format!("{url}/{secret}").into();
        }
    }

    pub fn asked_failure_policy(&self) -> Option<&str> {
        self.annotation(ASKED_ANNOTATION)
    }

    /// Whether no write is refused when the function cannot be called.
    pub fn fails_open(&self) -> bool {
        // Among several, the last is for probes alone.
        let entries = Vec::from_iter(self.webhooks().iter().filter(|it| !entry::is_copy(it)));
        let mut judging = entries.iter().take(entries.len().max(2) - 1);
        judging.all(|webhook| webhook["failurePolicy"] == "Ignore")
    }

    /// For a deploy with no settings file. Where there are routes, the policies decide afresh.
    pub fn keep_failure_policy_of(&mut self, registered: &Self) {
        self.annotate(ASKED_ANNOTATION, registered.asked_failure_policy());
        let kept = match registered.webhooks() {
            [only] => only["failurePolicy"].as_str(),
            _ => registered.asked_failure_policy(),
        };
        if let Some(kept) = kept {
            self.webhooks_mut()
                .for_each(|webhook| webhook["failurePolicy"] = kept.into());
        }
    }

    pub fn is_trial(&self) -> bool {
        self.webhook()["objectSelector"]["matchLabels"]
            .get(PROBE_LABEL)
            .is_some()
    }

    /// Whether its `namespaceSelector` excludes a namespace by name.
    pub fn leaves_out(&self, namespace: &str) -> bool {
        if conditions::of(self.webhook()).any(|one| scope::condition_leaves_out(one, namespace)) {
            return true;
        }
        let expressions = self.webhook()["namespaceSelector"]["matchExpressions"].as_array();
        (expressions.into_iter().flatten())
            .filter(|expression| expression["operator"] == "NotIn")
            .any(|expression| {
                expression["values"]
                    .as_array()
                    .is_some_and(|names| names.contains(&namespace.into()))
            })
    }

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

fn name_of(registration: &Registration) -> String {
    format!("{NAME_PREFIX}{}", registration.function)
}

fn resource_for(registration: &Registration) -> ApiResource {
    let kind = match registration.role {
        Role::Mutate { .. } => "MutatingWebhookConfiguration",
        Role::Validate => "ValidatingWebhookConfiguration",
    };
    ApiResource::from_gvk(&GroupVersionKind::gvk(
        "admissionregistration.k8s.io",
        "v1",
        kind,
    ))
}
