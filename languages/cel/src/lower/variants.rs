//! Splits one policy into as many native ones as it needs.
//!
//! Only a native policy can have match conditions and a `failurePolicy`, and only a binding an
//! action. Under `failurePolicy: Fail`, the API server denies for a missing parameter or an audit
//! annotation's error whatever the action. Under `Ignore`, it says nothing of any error.

use admission::{FailurePolicy, Mode};
use admission_policy::{Binding, NativeTarget, Phase, Rule};

use crate::program::{Format, Program};

/// One native policy.
#[derive(Clone)]
pub struct Variant<'a> {
    /// What follows the name of the policy.
    pub policy_suffix: String,
    /// What follows the name of each binding.
    pub binding_suffix: String,
    pub bindings: Vec<Bound<'a>>,
    /// The match conditions that its exemptions make.
    pub conditions: Vec<String>,
    pub failure_policy: FailurePolicy,
    /// Whether it reports only the errors that another variant has to ignore.
    pub is_for_errors: bool,
}

/// A binding, with its native actions.
#[derive(Clone, Copy)]
pub struct Bound<'a> {
    pub binding: &'a Binding,
    pub mode: Mode,
    /// Whether a violation also goes into the audit log.
    pub is_audited: bool,
}

impl Variant<'_> {
    /// Whether it has a violation that is allowed, and so only the audit log will show. The API
    /// server keeps one such failure for a request, but an audit annotation for each policy.
    pub fn annotates_violations(&self) -> bool {
        !self.is_for_errors && self.bindings.iter().any(Bound::is_only_audited)
    }
}

impl Bound<'_> {
    fn is_only_audited(&self) -> bool {
        self.mode != Mode::Deny && self.is_audited
    }
}

/// The first has the policy's own name.
pub fn of<'a>(
    rule: &'a Rule,
    program: &Program,
    &NativeTarget {
        ceiling,
        exemptions,
        ..
    }: &NativeTarget<'_>,
    has_parameters: bool,
    has_audit_action: impl Fn(&Binding) -> bool,
) -> Vec<Variant<'a>> {
    let unless = |all: &[String]| Vec::from_iter(all.iter().map(|it| format!("!({it})")));
    let in_force = unless(&[&exemptions.exempt[..], exemptions.expiring.as_slice()].concat());
    let variant = |suffix: &str, ceiling, more_conditions: &[String]| {
        let bound = |binding: &'a Binding| {
            let mode = binding.mode.at_most(ceiling);
            Bound {
                binding,
                mode,
                is_audited: mode == Mode::Audit || has_audit_action(binding),
            }
        };
        Variant {
            policy_suffix: suffix.to_owned(),
            binding_suffix: suffix.to_owned(),
            bindings: rule.bindings.iter().map(bound).collect(),
            conditions: [&in_force[..], more_conditions].concat(),
            failure_policy: failure_policy(rule, program),
            is_for_errors: false,
        }
    };
    let by_exemption = if exemptions.warned.is_empty()
        || ceiling != Mode::Deny
        || rule.bindings.iter().all(|it| it.mode != Mode::Deny)
    {
        vec![variant("", ceiling, &[])]
    } else {
        vec![
            variant("", Mode::Deny, &unless(&exemptions.warned)),
            variant(".warn", Mode::Warn, &exemptions.warned),
        ]
    };
    let by_action = |it| denying_only_by_action(it, rule, program, has_parameters);
    by_exemption.into_iter().flat_map(by_action).collect()
}

/// Kyverno denies for a validation's error even under `Ignore`.
fn failure_policy(rule: &Rule, program: &Program) -> FailurePolicy {
    match (program.format, rule.phase) {
        (Format::Kyverno, Phase::Validate) => FailurePolicy::Fail,
        _ => rule.failure_policy,
    }
}

/// Moves the bindings that must deny nothing to a variant that cannot, if `whole` could.
fn denying_only_by_action<'a>(
    whole: Variant<'a>,
    rule: &Rule,
    program: &Program,
    has_parameters: bool,
) -> Vec<Variant<'a>> {
    let (denying, others): (Vec<Bound<'a>>, Vec<_>) =
        whole.bindings.iter().partition(|it| it.mode == Mode::Deny);
    let could_deny = whole.failure_policy == FailurePolicy::Fail
        && (has_parameters || !program.annotations.is_empty() || whole.annotates_violations());
    if others.is_empty() || !could_deny {
        return vec![whole];
    }
    let suffix = if denying.is_empty() {
        ""
    } else {
        ".non-denying"
    };
    // An error's text may quote a Secret, which is for a warning at most.
    let reporting = others.iter().copied();
    let reporting = reporting.filter(|it| it.mode == Mode::Warn || !rule.may_see_secrets());
    let for_errors = Variant {
        policy_suffix: format!("{}.errors", whole.policy_suffix),
        binding_suffix: format!("{}.errors", whole.binding_suffix),
        bindings: reporting
            .filter(|_| !has_parameters && !program.is_generated)
            .collect(),
        is_for_errors: true,
        ..whole.clone()
    };
    let lenient = Variant {
        policy_suffix: format!("{}{suffix}", whole.policy_suffix),
        bindings: others,
        failure_policy: FailurePolicy::Ignore,
        ..whole.clone()
    };
    let strict = Variant {
        bindings: denying,
        ..whole
    };
    let all = [strict, lenient, for_errors].into_iter();
    all.filter(|it| !it.bindings.is_empty()).collect()
}
