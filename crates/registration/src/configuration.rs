//! The webhook configurations that tell an API server to call us.

mod live;
mod scope;

use admission::{PROBE_LABEL, Registration, Reviewer, Role};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};

pub use self::scope::is_left_out;

const NAME_PREFIX: &str = "lambda-admission-";
const PRODUCT_LABEL: (&str, &str) = ("app.kubernetes.io/name", "lambda-admission");
/// The match condition that `disable` adds. It is always false.
const DISABLED_CONDITION: &str = "lambda-admission-disabled";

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

/// A Mutating- or ValidatingWebhookConfiguration that holds one function's webhook.
///
/// It is untyped, so that fields of a newer Kubernetes survive being read and written back.
#[derive(Clone, PartialEq)]
pub struct Configuration {
    pub object: DynamicObject,
}

impl Configuration {
    /// Spells out what the API server would default, so that GitOps tools see no drift.
    pub fn new(reviewer: &Reviewer, options: &Options) -> Self {
        let registration = reviewer.registration();
        let scope = scope::Scope::new(
            registration,
            &reviewer.exempt_namespaces(),
            options.openshift,
        );
        let mut webhook = json!({
            "name": registration.name,
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config(registration, options),
            "failurePolicy": reviewer.failure_policy(),
            "matchConditions": scope.match_conditions,
            "matchPolicy": "Equivalent",
            "namespaceSelector": scope.namespace_selector,
            "objectSelector": {},
            "rules": rules(registration),
            "sideEffects": if reviewer.has_side_effects() { "NoneOnDryRun" } else { "None" },
            "timeoutSeconds": registration.timeout_seconds,
        });
        if let Role::Mutate { reinvoke } = registration.role {
            webhook["reinvocationPolicy"] = if reinvoke { "IfNeeded" } else { "Never" }.into();
        }

        let mut object = DynamicObject::new(&name_of(registration), &resource_for(registration))
            .data(json!({"webhooks": [webhook]}));
        object.metadata.labels = Some([(PRODUCT_LABEL.0.into(), PRODUCT_LABEL.1.into())].into());
        object.metadata.annotations = (options.inject_ca_from.clone())
            .map(|certificate| [("cert-manager.io/inject-ca-from".into(), certificate)].into());
        Self { object }
    }

    /// The same webhook, called for its own probe objects alone, in any namespace.
    pub fn trial(&self) -> Self {
        let mut trial = self.clone();
        let webhook = &mut trial.object.data["webhooks"][0];
        let function = self.name().trim_start_matches(NAME_PREFIX);
        webhook["objectSelector"] = json!({"matchLabels": {PROBE_LABEL: function}});
        webhook["namespaceSelector"] = json!({});
        webhook["matchConditions"] = json!([scope::unless_terminating()]);
        trial
    }

    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn webhook(&self) -> &Value {
        &self.object.data["webhooks"][0]
    }

    pub fn url(&self) -> Option<&str> {
        self.webhook()["clientConfig"]["url"].as_str()
    }

    pub fn is_trial(&self) -> bool {
        self.webhook()["objectSelector"]["matchLabels"]
            .get(PROBE_LABEL)
            .is_some()
    }

    /// Whether its `namespaceSelector` excludes a namespace by name.
    pub fn leaves_out(&self, namespace: &str) -> bool {
        let conditions = self.webhook()["matchConditions"].as_array();
        if (conditions.into_iter().flatten()).any(|one| scope::condition_leaves_out(one, namespace))
        {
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
        let mut webhooks = self.object.data["webhooks"]
            .as_array()
            .into_iter()
            .flatten();
        webhooks.all(is_disabled)
    }

    /// Adds or removes one condition, and so needs no record of what was there before.
    pub fn set_disabled(&mut self, disabled: bool) {
        let webhooks = self.object.data["webhooks"]
            .as_array_mut()
            .into_iter()
            .flatten();
        for webhook in webhooks.filter(|webhook| is_disabled(webhook) != disabled) {
            let mut conditions = webhook["matchConditions"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            conditions.retain(|condition| condition["name"] != DISABLED_CONDITION);
            if disabled {
                conditions.push(json!({"name": DISABLED_CONDITION, "expression": "false"}));
            }
            webhook["matchConditions"] = conditions.into();
        }
    }
}

fn is_disabled(webhook: &Value) -> bool {
    let mut conditions = webhook["matchConditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["name"] == DISABLED_CONDITION)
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

pub fn rules(registration: &Registration) -> Value {
    let mut resources = vec![registration.resource.to_owned()];
    resources.extend(
        registration
            .scale
            .then(|| format!("{}/scale", registration.resource)),
    );
    json!([{
        "apiGroups": [registration.group],
        "apiVersions": [registration.version],
        "operations": ["CREATE", "UPDATE"],
        "resources": resources,
        "scope": if registration.namespaced { "Namespaced" } else { "Cluster" },
    }])
}

fn client_config(registration: &Registration, options: &Options) -> Value {
    let mut config = match &options.target {
        Target::Url { base, secret } => {
            json!({"url": url_of(base, registration, secret.as_deref())})
        }
        Target::Service {
            namespace,
            name,
            port,
            secret,
        } => {
            let path = url_of("", registration, secret.as_deref());
            json!({"service": {"namespace": namespace, "name": name, "port": port, "path": path}})
        }
    };
    if let Some(pem) = &options.ca_bundle {
        config["caBundle"] = BASE64_STANDARD.encode(pem).into();
    }
    config
}

pub fn url_of(base: &str, registration: &Registration, secret: Option<&str>) -> String {
    let url = format!("{}{}", base.trim_end_matches('/'), registration.path);
    match secret {
        Some(secret) => format!("{url}/{secret}"),
        None => url,
    }
}
