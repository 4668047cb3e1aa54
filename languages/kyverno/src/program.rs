//! A rule, parsed. This is what a bundle holds.

pub mod background;

use std::ops::Not;

use admission::{Mode, Origin};
use admission_pod_security::{Exclusion, PodSecurity};
use admission_policy::{Binding, Rule};
use serde::{Deserialize, Serialize};

use self::background::Work;
use crate::conditions::Conditions;
use crate::context::ContextEntry;
use crate::lazy::Lazy;
use crate::matching::{Filters, LabelSelector};
use crate::pattern::ConstantPattern;
use crate::template::{Query, Template, Text};
use crate::verify_images::VerifyImages;

/// The language's name in a bundle.
pub const NAME: &str = "kyverno";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    #[serde(skip)]
    pub origin: Origin,
    /// The identity of each document that it was made from.
    #[cfg(feature = "compile")]
    #[serde(skip)]
    pub sources: Vec<[String; 4]>,
    #[cfg(feature = "compile")]
    #[serde(skip)]
    pub image_needs: admission_image::ImageNeeds,
    /// The rule as it was written, and then those that autogen made of it.
    pub variants: Vec<Variant>,
    /// `applyRules: One`: it is skipped if an earlier rule of its policy has applied.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub applies_one_rule: bool,
}

/// One rule, as Kyverno has it after autogen.
#[derive(Deserialize, Serialize)]
pub struct Variant {
    pub autogen: Autogen,
    pub matches: Filters,
    pub body: Lazy<Body>,
}

/// Which Pod controllers a rule was rewritten for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Autogen {
    /// It is as it was written.
    None,
    /// Those with a `spec.template`.
    Controllers,
    CronJob,
}

/// All that follows a rule's `match`, in the order in which it is evaluated.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Body {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excludes: Option<Filters>,
    /// The policy's `webhookConfiguration.matchConditions`, as a ValidatingAdmissionPolicy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub match_conditions: Option<Box<Rule>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<ContextEntry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preconditions: Option<Conditions>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<Exception>,
    pub action: Action,
    /// Whether it reads `request.roles` or `request.clusterRoles`, which take lookups.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reads_roles: bool,
}

/// A PolicyException that names the rule.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exception {
    /// Its namespace and name.
    pub name: String,
    pub matches: Filters,
    pub conditions: Option<Conditions>,
    /// With any of these, it lifts only these controls from a `podSecurity` rule.
    pub pod_security: Vec<Exclusion>,
}

#[derive(Deserialize, Serialize)]
pub enum Action {
    Validate(Box<Validation>),
    Mutate(Mutation),
    Background(Box<Work>),
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    /// It may be empty.
    pub message: Text,
    pub check: Check,
    /// Its `failureAction`: `Enforce` is `deny`, and `Audit` is `audit`, or with `emitWarning`, `warn`.
    pub mode: Mode,
    /// Its `failureActionOverrides`. The first that selects the namespace replaces `mode`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    pub allows_existing_violations: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    pub mode: Mode,
    /// With none, the selector alone decides.
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<LabelSelector>,
}

/// What a validation tests.
#[derive(Deserialize, Serialize)]
pub enum Check {
    Pattern(WrittenPattern),
    AnyPattern(Vec<WrittenPattern>),
    Deny(Conditions),
    ForEach(Vec<ForEach<Check>>),
    PodSecurity(PodSecurity),
    /// `cel` with `celPreconditions`, as the ValidatingAdmissionPolicy that they stand for.
    Cel(Box<Rule>),
    Images(VerifyImages),
}

#[derive(Deserialize, Serialize)]
pub enum WrittenPattern {
    Constant(ConstantPattern),
    /// A variable can give an operator, an anchor or a whole subtree, so it is parsed when filled in.
    WithVariables(Template),
}

impl WrittenPattern {
    /// Whether the path of a failure can quote what a variable read.
    pub fn may_have_values_in_its_paths(&self) -> bool {
        matches!(self, Self::WithVariables(it) if it.has_variable_keys())
    }
}

#[derive(Deserialize, Serialize)]
pub enum Mutation {
    StrategicMerge(Template),
    /// A `patchesJson6902` with no variables: its list of operations.
    JsonPatch(Template),
    /// One with variables, which is YAML only when they have been filled in.
    JsonPatchText(Text),
    ForEach(Vec<ForEach<Mutation>>),
    /// The `mutateDigest` of a rule's `verifyImages`.
    PinImages(VerifyImages),
}

/// One entry of a `foreach`, which does `body` for each element of a list.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ForEach<T> {
    pub list: Query,
    /// In a validation, whether a pattern is matched against the element. By default it is if the
    /// element is a map.
    pub element_scope: Option<bool>,
    /// In a mutation, whether the last element comes first.
    pub is_descending: bool,
    pub context: Vec<ContextEntry>,
    pub preconditions: Option<Conditions>,
    pub body: T,
}

impl Autogen {
    /// What comes before the written rule's name.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Controllers => "autogen-",
            Self::CronJob => "autogen-cronjob-",
        }
    }

    /// The name that Kyverno gives the rule, in messages and for exceptions.
    pub fn rule_name(self, written: &str) -> String {
        const LONGEST_NAME: usize = 63;
        let mut name = [self.prefix(), written].concat();
        if self != Self::None {
            name.truncate(name.floor_char_boundary(LONGEST_NAME));
        }
        name
    }
}

impl Validation {
    /// What the settings make of its action, or of an override's.
    pub fn mode_in_effect(&self, written: Mode, binding: &Binding) -> Mode {
        binding.mode_for(written, self.mode, self.strictest_mode())
    }

    /// The strictest mode that it has in any namespace, which is its binding's.
    pub fn strictest_mode(&self) -> Mode {
        let modes = self.overrides.iter().map(|it| it.mode).chain([self.mode]);
        modes.max_by_key(|it| it.strictness()).unwrap_or(self.mode)
    }
}

impl Body {
    /// Whether `allowExistingViolations` is in effect, with `mode` as its binding's. It is only under
    /// `Enforce`, and Kyverno does not apply it to a rule with preconditions.
    pub fn allows_existing_violations(&self, mode: Mode) -> bool {
        let Action::Validate(validation) = &self.action else {
            return false;
        };
        let is_enforced_by_settings =
            mode == Mode::Deny && validation.strictest_mode() != Mode::Deny;
        validation.allows_existing_violations
            && self.preconditions.is_none()
            && (validation.mode == Mode::Deny || is_enforced_by_settings)
    }

    /// Its own, and those of each `foreach`.
    pub fn context_entries(&self) -> Vec<&ContextEntry> {
        fn add<'a, T>(
            loops: &'a [ForEach<T>],
            inner: fn(&T) -> &[ForEach<T>],
            entries: &mut Vec<&'a ContextEntry>,
        ) {
            for each in loops {
                entries.extend(&each.context);
                add(inner(&each.body), inner, entries);
            }
        }
        let mut entries = Vec::from_iter(&self.context);
        match &self.action {
            Action::Validate(it) => add(it.check.loops(), Check::loops, &mut entries),
            Action::Mutate(it) => add(it.loops(), Mutation::loops, &mut entries),
            Action::Background(it) => entries.extend(it.context_entries()),
        }
        entries
    }
}

impl Check {
    fn loops(&self) -> &[ForEach<Self>] {
        match self {
            Self::ForEach(loops) => loops,
            _ => &[],
        }
    }
}

impl Mutation {
    fn loops(&self) -> &[ForEach<Self>] {
        match self {
            Self::ForEach(loops) => loops,
            _ => &[],
        }
    }
}
