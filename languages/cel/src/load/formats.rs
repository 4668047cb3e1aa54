//! The documents as their authors write them. An unknown key is an error.

pub mod images;

use std::collections::BTreeMap;

use admission::FailurePolicy;
use admission_policy::{Match, Phase, Selector};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::program::Format;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(
    dead_code,
    reason = "the other keys are named so that they are allowed"
)]
pub(crate) struct Manifest<Spec> {
    api_version: IgnoredAny,
    kind: IgnoredAny,
    metadata: IgnoredAny,
    pub spec: Spec,
    status: Option<IgnoredAny>,
}

/// The keys of every kind of policy. Each is refused those that it [`lacks`].
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Policy {
    pub match_constraints: Match,
    pub match_conditions: Vec<Named>,
    pub variables: Vec<Named>,
    pub validations: Vec<Validation>,
    pub mutations: Vec<Mutation>,
    pub reinvocation_policy: Reinvocation,
    /// A `Match`, with perhaps an `expression`.
    pub target_match_constraints: Option<Map<String, Value>>,
    pub target_match_conditions: Vec<Named>,
    pub audit_annotations: Vec<Annotation>,
    pub failure_policy: Option<FailurePolicy>,
    pub param_kind: Option<ParamKind>,
    pub validation_actions: Vec<Action>,
    pub autogen: Autogen,
    pub evaluation: Evaluation,
    webhook_configuration: WebhookConfiguration,
    pub match_image_references: Vec<images::ImageMatch>,
    pub images: Vec<images::Extractor>,
    pub attestors: Vec<images::Attestor>,
    pub attestations: Vec<images::Attestation>,
    pub credentials: admission_image::RegistryCredentials,
    pub validation_configurations: images::ValidationConfigurations,
}

/// The keys under `spec` that only other kinds of policy have.
pub(crate) fn lacks(format: Format, phase: Phase) -> impl Iterator<Item = &'static str> {
    let by_format = match format {
        Format::Kubernetes => {
            "autogen evaluation targetMatchConditions targetMatchConstraints validationActions \
             webhookConfiguration"
        }
        Format::Kyverno => "paramKind",
    };
    let by_phase = match phase {
        Phase::Mutate | Phase::Background => {
            "autogen.validatingAdmissionPolicy validationActions validations"
        }
        Phase::Validate => {
            "autogen.mutatingAdmissionPolicy evaluation.mutateExisting evaluation.useServerSideApply \
             mutations reinvocationPolicy targetMatchConditions targetMatchConstraints"
        }
    };
    let by_both =
        (format == Format::Kubernetes && phase == Phase::Mutate).then_some("auditAnnotations");
    by_format
        .split(' ')
        .chain(by_phase.split(' '))
        .chain(by_both)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Mutation {
    pub patch_type: PatchType,
    pub json_patch: Option<Body>,
    pub apply_configuration: Option<Body>,
}

#[derive(PartialEq, Eq, Deserialize)]
pub(crate) enum PatchType {
    ApplyConfiguration,
    #[serde(rename = "JSONPatch")]
    JsonPatch,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Body {
    pub expression: String,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
pub(crate) enum Reinvocation {
    #[default]
    Never,
    IfNeeded,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Named {
    pub name: String,
    pub expression: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Validation {
    pub expression: String,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub message_expression: String,
    pub reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Annotation {
    pub key: String,
    pub value_expression: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ParamKind {
    pub api_version: String,
    pub kind: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum Action {
    Deny,
    Warn,
    Audit,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Autogen {
    pub pod_controllers: PodControllers,
    /// It says where Kyverno runs the policy, which changes no verdict.
    #[serde(rename = "validatingAdmissionPolicy")]
    _native: Switch,
    #[serde(rename = "mutatingAdmissionPolicy")]
    _native_mutation: Switch,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PodControllers {
    pub controllers: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Evaluation {
    pub mode: Option<String>,
    pub admission: Switch,
    pub background: Switch,
    pub mutate_existing: Switch,
    pub use_server_side_apply: bool,
    /// It is about Kyverno's own writes.
    #[serde(rename = "skipBackgroundRequests")]
    _skips_own_requests: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Switch {
    pub enabled: Option<bool>,
}

/// All policies share the function's timeout.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WebhookConfiguration {
    timeout_seconds: u8,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Binding {
    #[serde(rename = "policyName")]
    _policy_name: String,
    pub validation_actions: Option<Vec<Action>>,
    #[serde(default)]
    pub match_resources: Match,
    pub param_ref: Option<ParamRef>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ParamRef {
    pub name: String,
    pub namespace: String,
    pub selector: Option<Selector>,
    pub parameter_not_found_action: NotFoundAction,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
pub(crate) enum NotFoundAction {
    Allow,
    #[default]
    Deny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Exception {
    pub policy_refs: Vec<PolicyRef>,
    pub match_conditions: Vec<Named>,
    pub expires_at: Option<Timestamp>,
    pub report_result: ReportResult,
    pub evaluation_mode: Option<String>,
    /// Notes for people, such as a reason or a ticket.
    #[serde(rename = "properties")]
    _properties: BTreeMap<String, String>,
    pub images: Vec<String>,
    pub allowed_values: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PolicyRef {
    pub name: String,
    pub kind: String,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ReportResult {
    #[default]
    Skip,
    Pass,
}
