//! What the compiler asks a language about a rule, and what it tells it.

use std::collections::{BTreeMap, BTreeSet};

use admission::{Exemptions, Mode, Origin};
use admission_image::ImageNeeds;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::Rule;
use crate::document::{Diagnostic, Document};
use crate::matching::Match;
use crate::parameters::Parameter;

/// The first release in which ValidatingAdmissionPolicy is stable, and the one that is assumed.
pub const OLDEST_MINOR: u32 = 30;
/// The first in which MutatingAdmissionPolicy is stable, and on by default.
const MUTATING_MINOR: u32 = 36;
/// The `apiVersion` of native policies.
pub const VERSION: &str = "admissionregistration.k8s.io/v1";
/// What marks a native object as ours to change.
pub const LABELS: [(&str, &str); 2] = [
    ("app.kubernetes.io/name", "lambda-admission"),
    ("app.kubernetes.io/component", "policy"),
];
/// The [name](admission::RuleName) of the rule that a native object was made from. Where rules share
/// the object, it is a JSON list of their names.
pub const POLICY_ANNOTATION: &str = "lambda-admission/policy";
/// The variable that `disable` adds to a native policy, to list some of the rules that share it.
pub const DISABLED_RULES_VARIABLE: &str = "lambdaAdmissionDisabledRules";

/// The part of a language that only admitctl links. The defaults are safe for any program.
pub trait Compile: Send + Sync {
    /// The native policies, bindings and parameters that give the same verdicts as `rule`.
    ///
    /// # Errors
    ///
    /// Why there are none, so that the rule must run in the function.
    fn lower(&self, rule: &Rule, target: &NativeTarget<'_>) -> Result<Vec<Value>, String>;

    /// Those of `sources` that make the rule what it is, by kind and name.
    fn documents(&self, rule: &Rule, sources: &[Document]) -> Map<String, Value>;

    /// Where each of its validations is written, for a test's coverage.
    fn validations(&self) -> Vec<&Origin>;

    /// Why a function cannot run it.
    fn needs_api_server(&self, _: &Rule) -> Option<&'static str> {
        None
    }

    /// What narrows its match rules where they say more than it means, as for a kind whose plural
    /// is not known. It is CEL that cannot err, and is true for every request that the rule is for.
    fn match_condition(&self, _: &Rule) -> Option<String> {
        None
    }

    /// The names of the kinds that it is for, in a language that matches by kind. A name may have
    /// wildcards. A scan lists no more than these for a match rule whose resource is `*`.
    fn kinds(&self) -> Vec<&str> {
        vec!["*"]
    }

    /// Whether it has conditions that a webhook entry may be able to test.
    fn has_conditions(&self) -> bool {
        false
    }

    /// Those of its own conditions that a webhook entry can test, in CEL.
    fn entry_conditions(&self, _: &Rule, _: &Server) -> Vec<String> {
        Vec::new()
    }

    /// Widens its rule's `matches` to the settings' `extraOperations`, in a language whose rules
    /// name no operations. It gives warnings of what the rule expects and is still not sent.
    fn add_operations(&self, _matches: &mut Match, _operations: &[&str]) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// What it may ask of registries, for the function's IAM role.
    fn image_needs(&self) -> ImageNeeds {
        ImageNeeds::default()
    }

    /// The fields that a mutation may read and write.
    fn footprint(&self, _: &Rule) -> Footprint {
        Footprint {
            reads: vec![FieldPath::new()],
            writes: vec![FieldPath::new()],
            builds_on_itself: false,
        }
    }

    /// The resources that it merges into with no schema among `sources`, as `plural.group`.
    fn resources_without_schema(&self, _: &Rule, _sources: &[Document]) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// Whether such a merge goes beyond `metadata`, which has the same schema in every kind.
    fn merges_beyond_metadata(&self) -> bool {
        false
    }
}

/// What a rule is lowered for.
pub struct NativeTarget<'a> {
    /// The API server that is to run it.
    pub server: &'a Server,
    /// The strictest mode that the settings allow.
    pub ceiling: Mode,
    /// The exemptions that name its policy.
    pub exemptions: &'a Exemptions,
    /// The parameters of its set.
    pub parameters: &'a [Parameter],
    /// The documents of its set.
    pub sources: &'a [Document],
    /// Its part of a native policy, if it is to share one with other rules.
    pub share: Option<Share>,
}

/// One rule's part of a native policy that several rules share.
///
/// Its validations must hold while [`DISABLED_RULES_VARIABLE`] lists the rule.
#[derive(Clone, Copy)]
pub struct Share {
    /// The rule's position among them, from 1.
    pub position: usize,
    /// How many rules divide the policy's cost budget.
    pub rule_count: usize,
}

impl NativeTarget<'_> {
    /// What follows the names of the rule's own variables and audit annotations.
    pub fn suffix(&self) -> String {
        let position = self.share.map(|it| it.position).filter(|&it| it > 1);
        position.map(|it| it.to_string()).unwrap_or_default()
    }
}

/// What the compiler knows of an API server.
#[derive(Clone)]
pub struct Server {
    /// The 36 of Kubernetes 1.36.
    pub minor: u32,
    /// Whether `openshift-*` are system namespaces.
    pub is_openshift: bool,
    /// What has expired by this time is left out.
    pub now: Timestamp,
    /// The `apiVersion` of its MutatingAdmissionPolicies, if it has them.
    pub mutating_version: Option<&'static str>,
    /// The rules that it is known not to run, each with the reason.
    pub refused: BTreeMap<String, String>,
}

/// A field and all that is below it. A controller's template counts as the Pod that it will be.
pub type FieldPath = Vec<String>;

/// The fields that a mutation may read and write. It errs on the side of too many.
#[derive(Default)]
pub struct Footprint {
    /// What it may read.
    pub reads: Vec<FieldPath>,
    /// What it may write.
    pub writes: Vec<FieldPath>,
    /// Whether one of its steps reads what an earlier step wrote.
    pub builds_on_itself: bool,
}

impl Server {
    /// One with its version's default features.
    pub fn new(minor: u32, is_openshift: bool) -> Self {
        Self {
            minor,
            is_openshift,
            now: Timestamp::now(),
            mutating_version: (minor >= MUTATING_MINOR).then_some(VERSION),
            refused: BTreeMap::new(),
        }
    }
}

impl Footprint {
    /// Whether `other` may change what this one reads.
    pub fn reads_what_is_written_by(&self, other: &Self) -> bool {
        overlap(&self.reads, &other.writes)
    }

    /// Whether the two give the same object in either order.
    pub fn commutes_with(&self, other: &Self) -> bool {
        !(overlap(&self.writes, &other.writes)
            || self.reads_what_is_written_by(other)
            || other.reads_what_is_written_by(self))
    }
}

fn overlap(ours: &[FieldPath], theirs: &[FieldPath]) -> bool {
    let overlaps = |one: &FieldPath| {
        (theirs.iter()).any(|other| one.starts_with(other) || other.starts_with(one))
    };
    ours.iter().any(overlaps)
}
