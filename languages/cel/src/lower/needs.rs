//! Why a policy cannot run in one place or the other.

use std::collections::BTreeSet;

use admission::{FailurePolicy, Mode};
use admission_cel_expressions::Expression;
use admission_policy::{NativeTarget, OLDEST_MINOR, Phase, Rule, wildcard_condition};

use super::cost;
use crate::inputs::Input;
use crate::load::lookups::reads;
use crate::load::schemas::without_schema;
use crate::lookups::External;
use crate::program::{Format, Program};

/// Why the function cannot run it.
pub fn api_server(rule: &Rule, program: &Program) -> Option<&'static str> {
    if reads(program, Input::Authorizer) {
        return Some("only the API server has an authorizer");
    }
    rule.has_secret_parameter()
        .then_some("a function may not look up its parameter, which is a Secret")
}

/// Why the API server cannot run it, or would give another verdict.
pub fn function(rule: &Rule, program: &Program, target: &NativeTarget<'_>) -> Option<String> {
    let server = target.server;
    let (minor, mutates) = (server.minor, rule.phase == Phase::Mutate);
    let mut externals = program.expressions().flat_map(Expression::externals);
    let mut parameters = rule.bindings.iter().filter_map(|it| it.parameters.as_ref());
    let mut exceptions = rule
        .exceptions
        .iter()
        .filter(|it| it.expires_at.is_none_or(|end| server.now < end));
    Some(if !program.image_needs.images.is_empty() {
        "it asks an image's registry".to_owned()
    } else if !rule.needs.lookups.is_empty() {
        let mut resources =
            Vec::from_iter(rule.needs.lookups.iter().map(|it| it.resource.as_str()));
        resources.dedup();
        format!("it looks up {}", resources.join(" and "))
    } else if externals.any(|(it, _)| it == External::Now as usize) {
        "it reads the clock".to_owned()
    } else if reads(program, Input::Exceptions) {
        "it reads what its PolicyExceptions allow".to_owned()
    } else if program.exceptions.iter().any(|it| !it.is_total()) {
        "it has a PolicyException with images or allowedValues".to_owned()
    } else if mutates && server.mutating_version.is_none() {
        format!("this Kubernetes, 1.{minor}, does not have MutatingAdmissionPolicy on")
    } else if minor < OLDEST_MINOR {
        format!("Kubernetes 1.{minor} has no ValidatingAdmissionPolicy")
    } else if let Some(lacking) = unknown_to(program, u32::MAX) {
        format!("it uses {lacking}, which no Kubernetes has")
    } else if let Some(lacking) = unknown_to(program, minor) {
        format!("it uses {lacking}, which Kubernetes 1.{minor} lacks")
    } else if program
        .validations
        .iter()
        .any(|it| it.message.trim().contains('\n'))
    {
        "a message has a line break, which the API server refuses".to_owned()
    } else if parameters
        .any(|it| it.in_cluster.is_none() && (it.is_per_namespace || it.is_by_label))
    {
        "its parameters are among the files, and the API server would find others too".to_owned()
    } else if let Some(reason) = for_matching(rule, program) {
        reason.to_owned()
    } else if let Some(reason) = mutates
        .then(|| for_mutation(rule, program, target))
        .flatten()
    {
        reason.to_owned()
    } else if mutates && exceptions.clone().next().is_some() {
        "it has a PolicyException, whose error would deny a write there".to_owned()
    } else if exceptions.any(|it| it.expires_at.is_some()) {
        "it has a PolicyException that expires".to_owned()
    } else if program.format == Format::Kyverno
        && api_server(rule, program).is_none()
        && let Some(reason) = cost::excess(rule, program, target)
    {
        reason
    } else {
        return None;
    })
}

/// Something that it uses and that Kubernetes 1.`minor` lacks.
fn unknown_to(program: &Program, minor: u32) -> Option<&str> {
    let mutations = program.mutations.iter().map(|it| (&it.expression, true));
    let others = program.all_but_mutations().map(|it| (it, false));
    (others.chain(mutations)).find_map(|(it, is_a_mutation)| it.unknown_to(minor, is_a_mutation))
}

fn for_matching(rule: &Rule, program: &Program) -> Option<&'static str> {
    let mut read_by_conditions = program.conditions.iter().flat_map(Expression::inputs);
    let ignores_only_some_errors = (program.format, rule.phase, rule.failure_policy)
        == (Format::Kyverno, Phase::Validate, FailurePolicy::Ignore);
    let [named, _] = rule.sensitive_resources();
    let wildcards = rule.bindings.iter();
    let wildcards =
        BTreeSet::from_iter(wildcards.map(|it| wildcard_condition(&rule.match_rules(it))));
    Some(
        if read_by_conditions.any(|it| it == Input::NamespaceObject as usize) {
            "a match condition reads namespaceObject, which the API server does not give it"
        } else if ignores_only_some_errors && !program.conditions.is_empty() {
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

fn for_mutation(rule: &Rule, program: &Program, target: &NativeTarget<'_>) -> Option<&'static str> {
    let is_not_in_force = rule
        .bindings
        .iter()
        .any(|it| it.mode.at_most(target.ceiling) != Mode::Deny);
    let is_kyverno = program.format == Format::Kyverno;
    Some(if is_not_in_force || !target.exemptions.warned.is_empty() {
        "the API server has no warn or audit mode for a mutation"
    } else if target.exemptions.expiring.is_some() {
        "it has an exemption that expires"
    } else if !without_schema(rule, program, target.sources).is_empty() {
        "the API server would merge by a CRD that admitctl has not seen"
    } else if program.replaces_atomics {
        "it has useServerSideApply, and the API server refuses to change an atomic field"
    } else if program.conditions.iter().any(Expression::reads_variables) {
        "a match condition reads a variable, which the API server refuses"
    } else if is_kyverno && program.mutations.iter().any(|it| it.is_patch) {
        "a JSONPatch of Kyverno's may set a field that a kind lacks, which the API server would deny"
    } else if is_kyverno
        && rule.failure_policy == FailurePolicy::Ignore
        && program.mutations.len() > 1
    {
        "after an error, the API server would keep its other mutations"
    } else {
        return None;
    })
}
