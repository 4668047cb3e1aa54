//! One rule on one request, in Kyverno's order: `match`, `exclude`, `context`, `preconditions`,
//! exceptions, and then what the rule does.

mod background;
mod cel;
mod foreach;
mod images;
mod mutation;
mod report;
mod validation;

use admission::{Cause, Operation, Outcome, RuleResult};
use admission_pod_security::Exclusion;
use admission_policy::{Change, Evaluate, Input, Output, Phase, Trigger, UnfilteredList};
use admission_value::{Budget, Result, Value, memory};

use self::report::Message;
use crate::conditions::Conditions;
use crate::errors::{ResultExt, any};
use crate::matching::roles::{Roles, groups_of};
use crate::matching::{Candidate, Requester};
use crate::program::background::{TARGET, Work};
use crate::program::{Action, Autogen, Body, Check, Exception, Program, Variant};
use crate::variables::Variables;

/// A rule's result, unless that is an error.
enum Verdict<'a> {
    /// It does not match, or does not apply.
    Skip,
    Pass,
    Fail(Message),
    /// The old object fails too, and `allowExistingViolations` lets that pass.
    Existing(Message),
    Excepted(&'a Exception),
    Mutated(Value<'a>),
    /// What a background rule wants written.
    Changes(Vec<Change>),
}

struct Evaluator<'e, 'a> {
    input: &'e Input<'e, 'a>,
    variant: &'a Variant,
    body: &'a Body,
}

impl Evaluate for Program {
    fn evaluate<'a>(&'a self, input: &Input<'_, 'a>) -> Output<'a> {
        let mut output = Output::default();
        if self.applies_one_rule && input.earlier.iter().any(|it| has_applied(it, input)) {
            return output;
        }
        let mut budget = Budget::new(input.context.deadline);
        // Several match one request only if the rule names a controller beside Pod.
        for variant in &self.variants {
            let object = output.object.as_ref().unwrap_or(&input.object);
            budget.start_expression();
            let mut verdict = memory::limited(|| variant.evaluate(input, object, &mut budget));
            match &mut verdict {
                Ok(Verdict::Mutated(object)) => output.object = Some(object.clone()),
                Ok(Verdict::Changes(changes)) => output.changes.append(changes),
                _ => {}
            }
            let Some(outcome) = report::outcome(verdict, self, variant, input, &mut budget) else {
                continue;
            };
            let is_final = matches!(outcome.0, Outcome::Fail(_) | Outcome::NotChecked(_));
            if is_final || output.outcomes.is_empty() {
                output.outcomes = vec![outcome];
                output.rule_prefix = variant.autogen.prefix();
            }
            if is_final {
                break;
            }
        }
        output
    }

    fn unfiltered_lists(&self) -> Vec<UnfilteredList> {
        let bodies = self.variants.iter().take(1).flat_map(|it| it.body.get());
        let entries = bodies.flat_map(Body::context_entries);
        entries
            .filter_map(|it| it.source.api_call()?.unfiltered_list(it.jmes_path.as_ref()))
            .collect()
    }
}

/// Whether `result` is a pass or a violation of a rule of the same policy.
fn has_applied(result: &RuleResult, input: &Input<'_, '_>) -> bool {
    let is_violation = |it: &admission::Violation| {
        (it.policy.as_ref()).is_some_and(|it| matches!(it.cause, Cause::Validation(_)))
    };
    result.rule.policy() == input.rule.name.policy()
        && match &result.outcome {
            Outcome::Pass => true,
            Outcome::Fail(violation) => is_violation(violation),
            _ => false,
        }
}

impl Variant {
    /// `object` is the request's, as earlier mutations have left it.
    fn evaluate<'a>(
        &'a self,
        input: &Input<'_, 'a>,
        object: &Value<'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        let operation = input.attributes.operation;
        let candidate = Candidate {
            input,
            object: if operation == Operation::Delete {
                &input.old_object
            } else {
                object
            },
            operation,
            subresource: &input.attributes.subresource,
            requester: Requester::OfTheRequest,
        };
        if !self.selects(candidate, budget)? || self.is_mutation_of_an_owned_replica_set(candidate)
        {
            return Ok(Verdict::Skip);
        }
        let evaluator = Evaluator {
            input,
            variant: self,
            body: self.body.get()?,
        };
        let mut variables = Variables::new(input, evaluator.body.reads_roles);
        variables.set_object(object.clone());
        evaluator.run(candidate, &mut variables, budget)
    }

    /// Applies `match` and `exclude`.
    fn selects(&self, candidate: Candidate<'_, '_>, budget: &mut Budget) -> Result<bool> {
        let for_match = match candidate.requester {
            Requester::OfTheRequest if names_no_requester(candidate.input) => Candidate {
                requester: Requester::Anybody,
                ..candidate
            },
            _ => candidate,
        };
        Ok(self.matches.select(for_match, budget)?
            && !any(&self.body.get()?.excludes, |it| {
                it.select(candidate, budget)
            })?)
    }

    /// A Deployment makes ReplicaSets without end if their templates differ from its own. Kyverno's
    /// chart prevents that by filtering out all ReplicaSets.
    fn is_mutation_of_an_owned_replica_set(
        &self,
        Candidate { input, object, .. }: Candidate<'_, '_>,
    ) -> bool {
        self.autogen == Autogen::Controllers
            && input.rule.phase == Phase::Mutate
            && input.context.trigger != Trigger::Test
            && input.attributes.sent.name == "replicasets"
            && (object.member("metadata")).is_some_and(|it| it.member("ownerReferences").is_some())
    }
}

/// In a test with no `userinfo`, Kyverno drops `subjects` and roles from `match`.
fn names_no_requester(input: &Input<'_, '_>) -> bool {
    input.context.trigger == Trigger::Test
        && input.attributes.user.is_empty()
        && groups_of(input).next().is_none()
        && Roles::in_test(input) == Roles::default()
}

impl<'a> Evaluator<'_, 'a> {
    fn run(
        &self,
        candidate: Candidate<'_, 'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Verdict<'a>> {
        if let Some(conditions) = &self.body.match_conditions
            && !cel::conditions_hold(conditions, self.input)?
        {
            return Ok(Verdict::Skip);
        }
        if matches!(&self.body.action, Action::Background(it) if matches!(**it, Work::Delete(_))) {
            variables.define(TARGET, candidate.object.clone());
        }
        variables.declare(&self.body.context);
        if !preconditions_hold(self.body.preconditions.as_ref(), variables, budget)? {
            return Ok(Verdict::Skip);
        }
        let mut exceptions = Vec::new();
        for exception in &self.body.exceptions {
            if exception.applies(candidate, variables, budget)? {
                exceptions.push(exception);
            }
        }
        let is_pod_security = matches!(&self.body.action, Action::Validate(it) if matches!(it.check, Check::PodSecurity(_)));
        let lifts_the_rule = |it: &&&Exception| !is_pod_security || it.pod_security.is_empty();
        if let Some(exception) = exceptions.iter().find(lifts_the_rule) {
            return Ok(Verdict::Excepted(exception));
        }
        match &self.body.action {
            Action::Validate(validation) => {
                self.validate(validation, &exceptions, variables, budget)
            }
            Action::Mutate(mutation) => mutation::mutate(mutation, variables, budget),
            Action::Background(work) => work.changes(variables, budget).map(Verdict::Changes),
        }
    }
}

fn preconditions_hold<'a>(
    preconditions: Option<&'a Conditions>,
    variables: &mut Variables<'_, 'a>,
    budget: &mut Budget,
) -> Result<bool> {
    crate::errors::all(preconditions, |it| it.hold(variables, budget))
        .context(|| "failed to evaluate preconditions")
}

impl Exception {
    /// One whose conditions cannot be evaluated does not apply.
    fn applies<'a>(
        &'a self,
        candidate: Candidate<'_, 'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<bool> {
        Ok(self.matches.select(candidate, budget)?
            && preconditions_hold(self.conditions.as_ref(), variables, budget)
                .recoverable()?
                .unwrap_or(false))
    }
}

fn exclusions_of<'a>(exceptions: &[&'a Exception]) -> Vec<&'a Exclusion> {
    exceptions.iter().flat_map(|it| &it.pod_security).collect()
}
