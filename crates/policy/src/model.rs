//! Policies of either format, compiled. This is what a bundle holds.

use std::collections::BTreeSet;
use std::fmt;

use admission::internal::Right;
use admission::{FailurePolicy, Mode};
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

/// All of a team's policies.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct PolicySet {
    /// The policies, in the order of their names.
    pub policies: Vec<Policy>,
    /// The objects that their bindings take as parameters.
    pub parameters: Vec<Parameter>,
}

/// A ValidatingAdmissionPolicy with its bindings, or a ValidatingPolicy with its exceptions.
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
    /// What it reads by `resource.Get` and `resource.List`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub lookups: BTreeSet<Right>,
}

/// Who defined a policy's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Format {
    /// It is a ValidatingAdmissionPolicy.
    Kubernetes,
    /// It is a ValidatingPolicy.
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
    /// The reason of the denial's status.
    pub reason: Reason,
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
    /// What the API server can test before it calls, where the binding has a route to itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<Filter>,
}

/// What a route that has one binding carries for it.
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
        }
    }
}

impl Policy {
    /// All that it has, its exceptions' too.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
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
    pub fn rights(&self) -> impl Iterator<Item = Right> {
        let references = self
            .bindings
            .iter()
            .filter_map(|it| it.parameters.as_ref()?.in_cluster.as_ref());
        let namespace = self
            .reads_namespace
            .then(|| Right::new("get", "v1", "namespaces"));
        self.lookups
            .iter()
            .cloned()
            .chain(references.map(|it| it.lookup("").right))
            .chain(namespace)
    }

    /// Whether it can refuse a write, as long as the mode is `deny`.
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

    /// Of Secrets, Leases, Events, Nodes, and token and access reviews: those that it names, which
    /// a function is therefore sent, and those that only a wildcard covers, which it is not.
    pub fn sensitive_resources(&self) -> [Vec<&'static str>; 2] {
        let rules: Vec<_> = self.bindings.iter().flat_map(|it| self.reach(it)).collect();
        withheld::named_and_left_out(&rules).map(Vec::from_iter)
    }
}

impl Format {
    /// The policy's `kind`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Kubernetes => "ValidatingAdmissionPolicy",
            Self::Kyverno => "ValidatingPolicy",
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
