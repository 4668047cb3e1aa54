//! The documents as their authors write them. An unknown key is an error. A field that begins with
//! an underscore is allowed, and has no effect here.

mod reading;

pub mod images;

use std::collections::BTreeMap;

use admission::FailurePolicy;
use admission_pod_security::{Exclusion, PodSecurity};
use admission_policy::{Labels, Selector};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

pub use self::reading::{is_blank, without_nulls};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest<Spec> {
    pub spec: Spec,
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,
    #[serde(default, rename = "status")]
    _status: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Policy {
    /// Each is a [`Rule`], and is read by itself so that an error can name it.
    pub rules: Vec<Value>,
    pub admission: Option<bool>,
    pub background: Option<bool>,
    pub apply_rules: ApplyRules,
    pub emit_warning: bool,
    pub failure_policy: Option<FailurePolicy>,
    pub validation_failure_action: FailureAction,
    pub validation_failure_action_overrides: Vec<Override>,
    pub webhook_configuration: WebhookConfiguration,
    pub generate_existing: bool,
    /// The older name of `generate_existing`. A policy may have both.
    pub generate_existing_on_policy_update: bool,
    pub mutate_existing_on_policy_update: bool,
    pub use_server_side_apply: bool,
    #[serde(rename = "schemaValidation")]
    _schema_validation: bool,
    #[serde(rename = "webhookTimeoutSeconds")]
    _timeout: u8,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
pub enum ApplyRules {
    #[default]
    All,
    One,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum FailureAction {
    #[default]
    #[serde(alias = "audit")]
    Audit,
    #[serde(alias = "enforce")]
    Enforce,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Override {
    pub action: Option<FailureAction>,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct WebhookConfiguration {
    pub failure_policy: Option<FailurePolicy>,
    pub match_conditions: Vec<Value>,
    #[serde(rename = "timeoutSeconds")]
    _timeout: u8,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rule {
    pub name: String,
    #[serde(rename = "match")]
    pub matches: MatchResources,
    pub exclude: MatchResources,
    pub context: Vec<ContextEntry>,
    pub preconditions: Option<Value>,
    pub cel_preconditions: Vec<Value>,
    pub validate: Validation,
    pub mutate: Mutation,
    pub generate: Value,
    pub verify_images: Vec<images::Verification>,
    pub image_extractors: BTreeMap<String, Vec<images::Extractor>>,
    #[serde(rename = "reportProperties")]
    _report_properties: Labels,
    pub skip_background_requests: Option<bool>,
}

/// It has `any`, or `all`, or in the older form the fields of one filter.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MatchResources {
    pub any: Vec<Filter>,
    pub all: Vec<Filter>,
    resources: Resources,
    subjects: Vec<Subject>,
    roles: Vec<String>,
    cluster_roles: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Filter {
    pub resources: Resources,
    pub subjects: Vec<Subject>,
    pub roles: Vec<String>,
    pub cluster_roles: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Resources {
    pub kinds: Vec<String>,
    pub operations: Vec<String>,
    pub name: String,
    pub names: Vec<String>,
    pub namespaces: Vec<String>,
    pub annotations: Option<Labels>,
    pub selector: Option<Selector>,
    pub namespace_selector: Option<Selector>,
}

#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subject {
    pub kind: SubjectKind,
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default, rename = "apiGroup")]
    _api_group: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum SubjectKind {
    User,
    Group,
    ServiceAccount,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ContextEntry {
    pub name: String,
    pub variable: Option<Variable>,
    pub config_map: Option<ConfigMap>,
    pub api_call: Option<ApiCall>,
    pub global_reference: Option<GlobalReference>,
    pub image_registry: Option<images::ImageRegistry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Variable {
    pub value: Option<Value>,
    pub jmes_path: String,
    pub default: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigMap {
    pub name: String,
    #[serde(default)]
    pub namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ApiCall {
    pub url_path: String,
    pub method: Method,
    pub data: Vec<RequestData>,
    pub service: Option<IgnoredAny>,
    pub jmes_path: String,
    pub default: Option<Value>,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    #[default]
    Get,
    Post,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestData {
    pub key: String,
    pub value: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GlobalReference {
    pub name: String,
    #[serde(default)]
    pub jmes_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    pub any: Option<Vec<Condition>>,
    pub all: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    pub key: Value,
    pub operator: String,
    pub value: Value,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Validation {
    pub message: String,
    pub pattern: Option<Value>,
    pub any_pattern: Option<Vec<Value>>,
    pub deny: Option<Deny>,
    pub foreach: Vec<ForEachValidation>,
    pub pod_security: Option<PodSecurity>,
    pub cel: Option<Cel>,
    pub manifests: Value,
    pub assert: Value,
    pub failure_action: Option<FailureAction>,
    pub failure_action_overrides: Vec<Override>,
    pub allow_existing_violations: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Deny {
    pub conditions: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ForEachValidation {
    pub list: String,
    pub element_scope: Option<bool>,
    pub context: Vec<ContextEntry>,
    pub preconditions: Option<Value>,
    pub pattern: Option<Value>,
    pub any_pattern: Option<Vec<Value>>,
    pub deny: Option<Deny>,
    pub foreach: Vec<ForEachValidation>,
}

/// The CEL language reads the values.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Cel {
    pub expressions: Vec<Value>,
    pub variables: Vec<Value>,
    pub param_kind: Option<Value>,
    pub param_ref: Option<Value>,
    #[serde(rename = "auditAnnotations")]
    _audit_annotations: IgnoredAny,
    #[serde(rename = "generate")]
    _generate: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Mutation {
    pub patch_strategic_merge: Option<Value>,
    pub patches_json6902: String,
    pub foreach: Vec<ForEachMutation>,
    pub targets: Value,
    pub mutate_existing_on_policy_update: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ForEachMutation {
    pub list: String,
    pub order: Option<Order>,
    pub context: Vec<ContextEntry>,
    pub preconditions: Option<Value>,
    pub patch_strategic_merge: Option<Value>,
    pub patches_json6902: String,
    pub foreach: Vec<ForEachMutation>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Order {
    Ascending,
    Descending,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicyException {
    pub exceptions: Vec<ExceptedRules>,
    #[serde(rename = "match")]
    pub matches: MatchResources,
    pub conditions: Option<Value>,
    pub pod_security: Vec<Exclusion>,
    #[serde(rename = "background")]
    _background: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ExceptedRules {
    pub policy_name: String,
    pub rule_names: Vec<String>,
}

impl Filter {
    /// Whether it asks for nothing. A chart renders `annotations: {}` for an empty value.
    pub fn is_empty(&self) -> bool {
        let mut filter = self.clone();
        filter.resources.annotations.take_if(|it| it.is_empty());
        filter == Self::default()
    }
}

impl MatchResources {
    /// The filter of the older form, if it has one.
    pub fn flat(&self) -> Option<Filter> {
        let filter = Filter {
            resources: self.resources.clone(),
            subjects: self.subjects.clone(),
            roles: self.roles.clone(),
            cluster_roles: self.cluster_roles.clone(),
        };
        (!filter.is_empty()).then_some(filter)
    }

    /// The `resources` of each of its filters, in whichever form.
    pub fn resources(&self) -> impl Iterator<Item = &Resources> + Clone {
        let listed = self.any.iter().chain(&self.all).map(|it| &it.resources);
        listed.chain([&self.resources])
    }
}

impl Validation {
    pub fn is_given(&self) -> bool {
        let checks = [
            self.pattern.is_some(),
            self.any_pattern.is_some(),
            self.deny.is_some(),
            self.pod_security.is_some(),
            self.cel.is_some(),
        ];
        checks.contains(&true) || !self.foreach.is_empty()
    }
}

impl Mutation {
    pub fn is_given(&self) -> bool {
        self.patch_strategic_merge.is_some()
            || !self.patches_json6902.is_empty()
            || !self.foreach.is_empty()
    }
}
