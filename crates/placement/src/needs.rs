//! Why a policy cannot run in one place or the other.

use admission::FailurePolicy;
use admission_cel::Expression;
use admission_policy::{External, Input, Policy};
use admission_policy_load::{is_for_secrets, reads};

use crate::{Brief, OLDEST_MINOR, Server};

/// Why it judges no write at all.
pub fn idleness(policy: &Policy) -> Option<&'static str> {
    match (policy.bindings.is_empty(), policy.judges_writes) {
        (true, _) => Some("it has no binding, so it judges nothing"),
        (false, false) => Some("its evaluation.admission is off, so only `audit` runs it"),
        (false, true) => None,
    }
}

/// Why the function cannot run it.
pub fn api_server(policy: &Policy) -> Option<&'static str> {
    if reads(policy, Input::Authorizer) {
        return Some("only the API server has an authorizer");
    }
    policy
        .rights()
        .any(|it| is_for_secrets(&it))
        .then_some("a function may not look up its parameter, which is a Secret")
}

/// Why the API server cannot run it, or would give another verdict.
pub fn function(policy: &Policy, brief: &Brief<'_>, server: &Server) -> Option<String> {
    let minor = server.minor;
    let mut externals = policy.expressions().flat_map(Expression::externals);
    let mut parameters = policy
        .bindings
        .iter()
        .filter_map(|it| it.parameters.as_ref());
    let mut exceptions = policy
        .exceptions
        .iter()
        .filter(|it| it.expires_at.is_none_or(|end| server.now < end));
    Some(if brief.is_all_for_the_function {
        "the settings say `placement: function`".to_owned()
    } else if !policy.lookups.is_empty() {
        let mut resources = Vec::from_iter(policy.lookups.iter().map(|it| it.resource.as_str()));
        resources.dedup();
        format!("it looks up {}", resources.join(" and "))
    } else if externals.any(|(it, _)| it == External::Now as usize) {
        "it reads the clock".to_owned()
    } else if minor < OLDEST_MINOR {
        format!("Kubernetes 1.{minor} has no ValidatingAdmissionPolicy")
    } else if let Some(lacking) = policy.expressions().find_map(|it| it.unknown_to(minor)) {
        format!("it uses {lacking}, which Kubernetes 1.{minor} lacks")
    } else if policy
        .validations
        .iter()
        .any(|it| it.message.trim().contains('\n'))
    {
        "a message has a line break, which the API server refuses".to_owned()
    } else if parameters
        .any(|it| it.in_cluster.is_none() && (it.is_per_namespace || it.is_by_label))
    {
        "its parameters are among the files, and the API server would find others too".to_owned()
    } else if exceptions.clone().any(|it| it.expires_at.is_some()) {
        "it has a PolicyException that expires".to_owned()
    } else if policy.failure_policy == FailurePolicy::Ignore && exceptions.next().is_some() {
        "under failurePolicy Ignore, an error in its PolicyException would excuse anyone".to_owned()
    } else {
        server.refused.get(&policy.name)?.clone()
    })
}

/// Whether a webhook's match condition can hold it.
pub fn is_judged_anywhere(condition: &Expression, server: &Server) -> bool {
    let is_beyond = |input| {
        [Input::Params, Input::NamespaceObject]
            .iter()
            .any(|it| *it as usize == input)
    };
    condition.externals().next().is_none()
        && condition.unknown_to(server.minor).is_none()
        && !condition.inputs().any(is_beyond)
}
