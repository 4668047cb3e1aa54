//! Why a policy cannot run in one place or the other.

use std::collections::BTreeSet;

use admission::{FailurePolicy, Mode};
use admission_cel_expressions::Expression;
use admission_policy::{External, Format, Input, Phase, Policy};
use admission_policy_load::{is_for_secrets, reads, without_schema};

use crate::exemptions::Relief;
use crate::{Brief, OLDEST_MINOR, Server, cost};

/// Why it judges no write at all.
pub fn idleness(policy: &Policy) -> Option<&'static str> {
    match (policy.bindings.is_empty(), policy.judges_writes) {
        (true, _) => Some("it has no binding, so it judges nothing"),
        (false, false) if policy.phase() == Phase::Mutate => {
            Some("its evaluation.admission is off, so it changes nothing")
        }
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
        .rbac()
        .any(|it| is_for_secrets(&it))
        .then_some("a function may not look up its parameter, which is a Secret")
}

/// Why the API server cannot run it, or would give another verdict.
pub fn function(
    policy: &Policy,
    brief: &Brief<'_>,
    relief: &Relief,
    server: &Server,
) -> Option<String> {
    let (minor, mutates) = (server.minor, policy.phase() == Phase::Mutate);
    let in_mutations = policy
        .mutations
        .iter()
        .map(|it| it.expression.unknown_to(minor, true));
    let mut lacking = policy
        .all_but_mutations()
        .map(|it| it.unknown_to(minor, false))
        .chain(in_mutations)
        .flatten();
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
    } else if mutates && server.mutating_version.is_none() {
        format!("this Kubernetes, 1.{minor}, does not have MutatingAdmissionPolicy on")
    } else if minor < OLDEST_MINOR {
        format!("Kubernetes 1.{minor} has no ValidatingAdmissionPolicy")
    } else if let Some(lacking) = lacking.next() {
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
    } else if let Some(reason) = for_matching(policy) {
        reason.to_owned()
    } else if let Some(reason) = mutates
        .then(|| for_mutation(policy, brief, relief))
        .flatten()
    {
        reason.to_owned()
    } else if mutates && exceptions.clone().next().is_some() {
        "it has a PolicyException, whose error would deny a write there".to_owned()
    } else if exceptions.any(|it| it.expires_at.is_some()) {
        "it has a PolicyException that expires".to_owned()
    } else if policy.format == Format::Kyverno
        && api_server(policy).is_none()
        && let Some(reason) = cost::excess(policy)
    {
        reason
    } else {
        server
            .refused
            .get(&policy.name)
            .cloned()
            .or_else(|| relief.misfit())?
    })
}

fn for_matching(policy: &Policy) -> Option<&'static str> {
    let mut read_by_conditions = policy.conditions.iter().flat_map(Expression::inputs);
    let ignores_only_some_errors = (policy.format, policy.phase(), policy.failure_policy)
        == (Format::Kyverno, Phase::Validate, FailurePolicy::Ignore);
    let [named, _] = policy.sensitive_resources();
    let wildcards = policy.bindings.iter();
    let wildcards = BTreeSet::from_iter(wildcards.map(|it| policy.wildcard_condition(it)));
    Some(
        if read_by_conditions.any(|it| it == Input::NamespaceObject as usize) {
            "a match condition reads namespaceObject, which the API server does not give it"
        } else if ignores_only_some_errors && !policy.conditions.is_empty() {
            "its failurePolicy ignores errors in match conditions alone, and the API server ignores all or none"
        } else if named.iter().any(|it| it.ends_with("reviews")) {
            "the API server runs no policy of its own on token and access reviews"
        } else if wildcards.len() > 1 {
            "its bindings differ in which resources a wildcard leaves out"
        } else {
            return None;
        },
    )
}

fn for_mutation(policy: &Policy, brief: &Brief<'_>, relief: &Relief) -> Option<&'static str> {
    let is_withheld = policy
        .bindings
        .iter()
        .any(|it| it.mode.at_most(brief.ceiling) != Mode::Deny);
    let is_kyverno = policy.format == Format::Kyverno;
    Some(if is_withheld || !relief.warned.is_empty() {
        "the API server has no warn or audit mode for a mutation"
    } else if relief.expiring.is_some() {
        "it has an exemption that expires"
    } else if !without_schema(policy, brief.sources).is_empty() {
        "the API server would merge by a CRD that admitctl has not seen"
    } else if policy.replaces_atomics {
        "it has useServerSideApply, and the API server refuses to change an atomic field"
    } else if policy.conditions.iter().any(Expression::reads_variables) {
        "a match condition reads a variable, which the API server refuses"
    } else if is_kyverno && policy.mutations.iter().any(|it| it.is_patch) {
        "a JSONPatch of Kyverno's may set a field that a kind lacks, which the API server would deny"
    } else if is_kyverno
        && policy.failure_policy == FailurePolicy::Ignore
        && policy.mutations.len() > 1
    {
        "after an error, the API server would keep its other mutations"
    } else {
        return None;
    })
}
