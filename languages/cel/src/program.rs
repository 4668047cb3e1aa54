//! A policy's expressions, compiled.

use admission::Origin;
use admission_cel_expressions::Expression;
use admission_global_context::Reference;
use admission_policy::Match;
use admission_policy::images::Credentials;
use serde::{Deserialize, Serialize};
use std::ops::Not;

use crate::images::ImagePolicy;

/// The language's name in a bundle.
pub const NAME: &str = "cel";

/// A version 1 bundle has these keys among those of its policy.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    pub format: Format,
    #[serde(skip)]
    pub origin: Origin,
    /// It is skipped if one of these is false.
    pub conditions: Vec<Expression>,
    /// What `variables` holds, by name. Each is evaluated when it is first read.
    pub variables: Vec<(String, Expression)>,
    pub validations: Vec<Validation>,
    /// What it changes, in order. A policy has these or validations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mutations: Vec<Mutation>,
    /// Whether it is a mutation of Pods that autogen makes of their controllers' templates too.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub mutates_templates: bool,
    /// Kyverno's `evaluation.useServerSideApply`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub replaces_atomics: bool,
    /// What it adds to the API server's audit log, by key.
    pub annotations: Vec<(String, Expression)>,
    /// One for each of its rule's exceptions, in their order.
    pub exceptions: Vec<ExceptionConditions>,
    /// The namespace of a namespaced policy, in which all its lookups are made.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// What its calls of `globalContext.Get` read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub global_references: Vec<Reference>,
    /// What it does in the background.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    /// How it reaches registries.
    #[serde(default, skip_serializing_if = "Credentials::is_empty")]
    pub credentials: Credentials,
    /// What it may ask of them.
    #[cfg(feature = "compile")]
    #[serde(skip)]
    pub image_needs: admission_image::ImageNeeds,
    /// The rest of an ImageValidatingPolicy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<Box<ImagePolicy>>,
    /// See `Translation::is_generated`.
    #[cfg(feature = "compile")]
    #[serde(skip)]
    pub is_generated: bool,
}

/// What a background policy does.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Work {
    /// It evaluates these, which call `generator.Apply`.
    Generate(Vec<Expression>),
    /// It deletes the object if all of these hold.
    Delete(Vec<Expression>),
    /// It applies its mutations to these, or with none, to the trigger itself.
    Mutate(Option<Box<Targets>>),
}

/// A MutatingPolicy's `targetMatchConstraints` and `targetMatchConditions`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Targets {
    pub matches: Match,
    /// It gives the targets, in place of a list of each resource.
    pub expression: Option<Expression>,
    pub conditions: Vec<Expression>,
    /// Those of the resources that are known to be cluster-scoped.
    pub cluster_scoped: Vec<String>,
}

impl Work {
    fn expressions(&self) -> Vec<&Expression> {
        match self {
            Self::Generate(all) | Self::Delete(all) => all.iter().collect(),
            Self::Mutate(targets) => (targets
                .iter()
                .flat_map(|it| it.expression.iter().chain(&it.conditions)))
            .collect(),
        }
    }
}

impl Targets {
    /// The `apiVersion` and the name of each resource. Where a rule has several versions, the first counts.
    pub fn resources(&self) -> impl Iterator<Item = (String, &str)> {
        self.matches.resource_rules.iter().flat_map(|rule| {
            let version = rule.api_versions.first().map_or("", String::as_str);
            rule.api_groups.iter().flat_map(move |group| {
                let api_version = format!("{group}/{version}")
                    .trim_start_matches('/')
                    .to_owned();
                rule.resources
                    .iter()
                    .map(move |it| (api_version.clone(), it.as_str()))
            })
        })
    }
}

/// Who defined a policy's kind, and so whose behaviour it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Format {
    /// It is a Validating- or MutatingAdmissionPolicy.
    Kubernetes,
    /// It is one of the kinds in `policies.kyverno.io`.
    Kyverno,
}

/// One thing that must hold.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    #[serde(skip)]
    pub origin: Origin,
    pub expression: Expression,
    /// It may be empty.
    pub message: String,
    pub message_expression: Option<Expression>,
    /// Whether `message_expression` is known to read none of a Secret's values.
    #[serde(default)]
    pub message_quotes_no_secret: bool,
    pub reason: Reason,
}

/// One change to an object.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mutation {
    #[serde(skip)]
    pub origin: Origin,
    /// It gives a list of operations, or an object to merge.
    pub expression: Expression,
    /// Whether it is a JSONPatch, and no ApplyConfiguration.
    pub is_patch: bool,
}

/// The reason of a ValidatingAdmissionPolicy's denial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Reason {
    Unauthorized,
    Forbidden,
    #[default]
    Invalid,
    RequestEntityTooLarge,
}

/// A PolicyException applies if all of these are true.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExceptionConditions {
    pub conditions: Vec<Expression>,
    /// What it adds to `exceptions.allowedImages`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// What it adds to `exceptions.allowedValues`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_values: Vec<String>,
}

impl ExceptionConditions {
    /// Whether it skips the policy. If not, the policy decides what its lists allow.
    pub fn is_total(&self) -> bool {
        self.images.is_empty() && self.allowed_values.is_empty()
    }
}

impl Program {
    /// All that it has, its exceptions' too.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        (self.all_but_mutations()).chain(self.mutations.iter().map(|it| &it.expression))
    }

    /// Its [expressions](Self::expressions), but for those that give a mutation.
    pub fn all_but_mutations(&self) -> impl Iterator<Item = &Expression> {
        let named = self.variables.iter().chain(&self.annotations);
        let validations = (self.validations.iter())
            .flat_map(|it| [&it.expression].into_iter().chain(&it.message_expression));
        (self.conditions.iter())
            .chain(named.map(|(_, expression)| expression))
            .chain(validations)
            .chain(self.work.iter().flat_map(Work::expressions))
            .chain(self.images.iter().flat_map(|it| it.expressions()))
            .chain(self.exceptions.iter().flat_map(|it| &it.conditions))
    }
}

impl Validation {
    /// What its violation says where no `messageExpression` does. It is the `index`th of its policy.
    pub fn plain_message(&self, format: Format, index: usize) -> String {
        match format {
            Format::Kyverno if self.message.is_empty() => {
                format!("CEL expression validation failed at index {index}")
            }
            Format::Kyverno => self.message.clone(),
            Format::Kubernetes if self.message.trim().is_empty() => {
                format!("failed expression: {}", self.expression.text().trim())
            }
            Format::Kubernetes => self.message.trim().to_owned(),
        }
    }
}
