//! Policies of either format, compiled. This is what a bundle holds.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Not;

use admission::RbacRule;
use admission::{FailurePolicy, Mode, Role};
use admission_patch::Shapes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Expression, Match, Parameter, Parameters, Rule, Selector, withheld};

/// The groups and resources that Kyverno's autogen covers. Each has a Pod's template.
pub const CONTROLLERS: [(&str, &str); 6] = [
    ("apps", "daemonsets"),
    ("apps", "deployments"),
    ("apps", "replicasets"),
    ("apps", "statefulsets"),
    ("batch", "cronjobs"),
    ("batch", "jobs"),
];

/// All of a team's policies of one [`Phase`].
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct PolicySet {
    /// The policies, in the order of their names.
    pub policies: Vec<Policy>,
    /// The objects that their bindings take as parameters.
    pub parameters: Vec<Parameter>,
    /// The custom kinds that they merge into.
    #[serde(default, skip_serializing_if = "Shapes::is_empty")]
    pub shapes: Shapes,
}

/// When in admission a policy runs. Each phase has its own function, bundle and names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are plain")]
pub enum Phase {
    Mutate,
    Validate,
}

/// One of Kubernetes' policies with its bindings, or one of Kyverno's with its exceptions.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    /// Its name, which no other in the set has.
    pub name: String,
    /// Whose rules it is judged by.
    pub format: Format,
    /// Where it was written.
    #[serde(default, skip_serializing_if = "Origin::is_unknown")]
    pub origin: Origin,
    /// What it is for, with the rules that autogen added.
    pub constraints: Match,
    /// It is skipped if one of these is false.
    pub conditions: Vec<Expression>,
    /// What `variables` holds, by name. Each is evaluated when it is first read.
    pub variables: Vec<(String, Expression)>,
    /// What must hold.
    pub validations: Vec<Validation>,
    /// What it changes, in order. A policy has these or validations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mutations: Vec<Mutation>,
    /// Whether its `reinvocationPolicy` is `IfNeeded`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reinvokes: bool,
    /// Whether it is a mutation of Pods that autogen makes of their controllers' templates too.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub mutates_templates: bool,
    /// Kyverno's `evaluation.useServerSideApply`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub replaces_atomics: bool,
    /// What it adds to the API server's audit log, by key.
    pub annotations: Vec<(String, Expression)>,
    /// What an expression's error leads to.
    pub failure_policy: FailurePolicy,
    /// It does nothing without one. A Kyverno policy has exactly one, made for it.
    pub bindings: Vec<Binding>,
    /// The requests that it leaves alone.
    pub exceptions: Vec<Exception>,
    /// Kyverno's `evaluation.admission`.
    pub judges_writes: bool,
    /// Kyverno's `evaluation.background`.
    pub judges_stored: bool,
    /// Whether it reads `namespaceObject`.
    #[serde(default)]
    pub reads_namespace: bool,
    /// Whether its result cannot depend on the object's finalizers and owners.
    #[serde(default)]
    pub ignores_finalizers_and_owners: bool,
    /// What it reads by `resource.Get` and `resource.List`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub lookups: BTreeSet<RbacRule>,
}

/// Who defined a policy's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Format {
    /// It is a Validating- or MutatingAdmissionPolicy.
    Kubernetes,
    /// It is a Validating- or MutatingPolicy.
    Kyverno,
}

/// A place in the policy files.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Origin {
    /// The file's name.
    pub file: String,
    /// The line, from 1. It is 0 for the file as a whole.
    pub line: usize,
}

/// One thing that must hold.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    /// Where it was written.
    #[serde(default, skip_serializing_if = "Origin::is_unknown")]
    pub origin: Origin,
    /// It must be true.
    pub expression: Expression,
    /// What to say if it is not. It may be empty.
    pub message: String,
    /// What to say instead.
    pub message_expression: Option<Expression>,
    /// Whether `message_expression` is known to read none of a Secret's values.
    #[serde(default)]
    pub message_quotes_no_secret: bool,
    /// The reason of the denial's status.
    pub reason: Reason,
}

/// One change to an object.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mutation {
    /// Where it was written.
    #[serde(default, skip_serializing_if = "Origin::is_unknown")]
    pub origin: Origin,
    /// It gives a list of operations, or an object to merge.
    pub expression: Expression,
    /// Whether it is a JSONPatch, and no ApplyConfiguration.
    pub is_patch: bool,
}

/// The reason of a ValidatingAdmissionPolicy's denial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[expect(missing_docs, reason = "the variants are Kubernetes' own words")]
pub enum Reason {
    Unauthorized,
    Forbidden,
    #[default]
    Invalid,
    RequestEntityTooLarge,
}

/// One use of a policy.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Binding {
    /// Its name. A Kyverno policy's has none.
    pub name: String,
    /// The strictest of its `validationActions`.
    pub mode: Mode,
    /// What it narrows the policy to.
    pub resources: Match,
    /// With none, `params` is null.
    pub parameters: Option<Parameters>,
    /// The [`id`](crate::Route::id) of the route that it is judged on.
    pub route: String,
    /// The route that it is judged on while other policies run in the API server. So one bundle
    /// serves every placement.
    #[serde(default)]
    pub route_apart: String,
    /// What the API server can test before it calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<Filter>,
}

/// What a route carries for a binding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Filter {
    /// A match condition.
    pub condition: Option<String>,
    /// The object's labels.
    pub object_selector: Selector,
    /// Whether it is sent only requests that are exempt for now, which an outage must not block.
    pub is_standby: bool,
}

impl Binding {
    /// Whether a call to `route` is to judge it.
    pub fn is_on(&self, route: &str) -> bool {
        route == self.route || !route.is_empty() && route == self.route_apart
    }
}

/// A PolicyException, as one of its policies holds it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exception {
    /// Its namespace and name.
    pub name: String,
    /// It applies if all of these are true.
    pub conditions: Vec<Expression>,
    /// When it stops applying.
    pub expires_at: Option<Timestamp>,
    /// Whether a test counts it as `pass`, and not as `skip`.
    pub is_pass: bool,
}

impl PolicySet {
    /// For a bundle, so that moving a file or a line changes no function.
    pub fn forget_origins(&mut self) {
        for policy in &mut self.policies {
            policy.origin = Origin::default();
            for validation in &mut policy.validations {
                validation.origin = Origin::default();
            }
            for mutation in &mut policy.mutations {
                mutation.origin = Origin::default();
            }
        }
    }
}

impl Policy {
    /// When it runs.
    pub fn phase(&self) -> Phase {
        if self.mutations.is_empty() {
            Phase::Validate
        } else {
            Phase::Mutate
        }
    }

    /// The `kind` that it was written as.
    pub fn kind(&self) -> &'static str {
        self.format.kind(self.phase())
    }

    /// All that it has, its exceptions' too.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.all_but_mutations()
            .chain(self.mutations.iter().map(|it| &it.expression))
    }

    /// Its [expressions](Self::expressions), but for those that give a mutation.
    pub fn all_but_mutations(&self) -> impl Iterator<Item = &Expression> {
        let named = self
            .variables
            .iter()
            .chain(&self.annotations)
            .map(|(_, expression)| expression);
        let validations = self
            .validations
            .iter()
            .flat_map(|it| [&it.expression].into_iter().chain(&it.message_expression));
        let exceptions = self.exceptions.iter().flat_map(|it| &it.conditions);
        self.conditions
            .iter()
            .chain(named)
            .chain(validations)
            .chain(exceptions)
    }

    /// What a function must be able to read in order to run it.
    pub fn rbac(&self) -> impl Iterator<Item = RbacRule> {
        let references = self
            .bindings
            .iter()
            .filter_map(|it| it.parameters.as_ref()?.in_cluster.as_ref());
        let namespace = self
            .reads_namespace
            .then(|| RbacRule::new("get", "v1", "namespaces"));
        self.lookups
            .iter()
            .cloned()
            .chain(references.map(|it| it.lookup("").rbac_rule))
            .chain(namespace)
    }

    /// Whether it can refuse or change a write, as long as the mode is `deny`.
    pub fn denies(&self) -> bool {
        self.judges_writes
            && self
                .bindings
                .iter()
                .any(|binding| binding.mode == Mode::Deny)
    }

    /// Rules for all that `binding` can match, before its exclusions and selectors.
    pub fn reach(&self, binding: &Binding) -> Vec<Rule> {
        let own = &self.constraints.resource_rules;
        let narrowing = &binding.resources.resource_rules;
        if narrowing.is_empty() {
            return own.clone();
        }
        let pairs = own
            .iter()
            .flat_map(|rule| narrowing.iter().map(move |by| (rule, by)));
        pairs
            .filter_map(|(rule, by)| rule.narrowed_to(by))
            .collect()
    }

    /// Whether a rule of one of its bindings is for this resource, with any subresource.
    pub fn may_match(&self, group: &str, resource: &str) -> bool {
        let mut rules = self.bindings.iter().flat_map(|it| self.reach(it));
        rules.any(|it| it.is_for(group, resource))
    }

    /// Whether its `params` is a Secret.
    pub fn has_secret_parameter(&self) -> bool {
        let parameters = self.bindings.iter().flat_map(|it| &it.parameters);
        let mut references = parameters.flat_map(|it| &it.in_cluster);
        references.any(|it| it.api_version == "v1" && it.resource == "secrets")
    }

    /// Whether it can be evaluated with a Secret, as its object or as its parameter.
    pub fn may_see_secrets(&self) -> bool {
        let [named, _] = self.sensitive_resources();
        named.contains(&"secrets") || self.has_secret_parameter()
    }

    /// The match condition that keeps from `binding` the resources that no wildcard covers.
    pub fn wildcard_condition(&self, binding: &Binding) -> Option<String> {
        withheld::condition(&self.reach(binding))
    }

    /// Whether one request can match both, as far as their rules show.
    pub fn meets(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other]
            .map(|it| Vec::from_iter(it.bindings.iter().flat_map(|binding| it.reach(binding))));
        ours.iter()
            .any(|rule| theirs.iter().any(|by| rule.narrowed_to(by).is_some()))
    }

    /// Of Secrets, Leases, Events, Nodes, and token and access reviews: those that it names, and
    /// those that it would match if a wildcard covered them.
    pub fn sensitive_resources(&self) -> [Vec<&'static str>; 2] {
        let rules: Vec<_> = self.bindings.iter().flat_map(|it| self.reach(it)).collect();
        withheld::named_and_left_out(&rules).map(Vec::from_iter)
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

impl Format {
    /// The `kind` of its policies.
    pub fn kind(self, phase: Phase) -> &'static str {
        match (self, phase) {
            (Self::Kubernetes, Phase::Validate) => "ValidatingAdmissionPolicy",
            (Self::Kubernetes, Phase::Mutate) => "MutatingAdmissionPolicy",
            (Self::Kyverno, Phase::Validate) => "ValidatingPolicy",
            (Self::Kyverno, Phase::Mutate) => "MutatingPolicy",
        }
    }
}

impl Phase {
    /// In their order.
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    /// The `kind` of a policy that the API server runs.
    pub fn policy_kind(self) -> &'static str {
        Format::Kubernetes.kind(self)
    }

    /// The `kind` of such a policy's binding.
    pub fn binding_kind(self) -> &'static str {
        match self {
            Self::Mutate => "MutatingAdmissionPolicyBinding",
            Self::Validate => "ValidatingAdmissionPolicyBinding",
        }
    }

    /// The one that it is not.
    pub fn other(self) -> Self {
        match self {
            Self::Mutate => Self::Validate,
            Self::Validate => Self::Mutate,
        }
    }
}

impl From<Role> for Phase {
    fn from(role: Role) -> Self {
        match role {
            Role::Mutate { .. } => Self::Mutate,
            Role::Validate => Self::Validate,
        }
    }
}

impl Origin {
    /// Whether it has been [forgotten](PolicySet::forget_origins).
    pub fn is_unknown(&self) -> bool {
        self.file.is_empty()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => formatter.write_str(&self.file),
            line => write!(formatter, "{}:{line}", self.file),
        }
    }
}
