//! One rule on one class of requests, in Kyverno's order. It mirrors `evaluation.rs`.

use std::collections::BTreeSet;

use admission_cel_tree::Expr;
use admission_pod_security::{PodSecurity, template_path};
use admission_policy::Rule;

use super::checks::{Outcome, check};
use super::matching::Candidate;
use super::messages::Messages;
use super::pod_security::{self, ConditionalExclusion};
use super::requests::RequestClass;
use super::value::Value;
use super::variables::Variables;
use crate::program::{Body, Check, Validation, Variant};

/// A validating rule as it was written, or as autogen rewrote it.
#[derive(Clone, Copy)]
pub struct ValidatingVariant<'p> {
    pub variant: &'p Variant,
    pub body: &'p Body,
    pub validation: &'p Validation,
}

/// A rule, translated for one class of requests.
#[derive(Clone)]
pub struct RuleForClass<'p> {
    pub class: &'p RequestClass,
    /// The variant that is for this class.
    pub parts: ValidatingVariant<'p>,
    /// By `match` and `exclude`. The rest means something only if this holds.
    pub is_selected: Expr,
    /// Whether the preconditions hold, and no exception lifts the rule.
    pub applies: Expr,
    pub is_error: Expr,
    /// The text of each `{{ variable }}` that may be the cause of an error.
    pub failing_variables: BTreeSet<String>,
    /// They count only if the rule applies. `podSecurity` has one for each of its checks.
    pub outcomes: Vec<Outcome>,
}

impl<'p> RuleForClass<'p> {
    /// Those in which the rule can refuse a request.
    pub fn all_of(
        variants: &[ValidatingVariant<'p>],
        classes: &'p [RequestClass],
    ) -> Result<Vec<Self>, String> {
        let mut cases = Vec::new();
        for class in classes {
            let mut selecting = variants.iter().filter(|it| !it.selects(class).is(false));
            let case = selecting.next().map(|it| it.evaluate(class));
            if selecting.next().is_some() {
                return Err("both it and what autogen makes of it match one kind".to_owned());
            }
            cases.extend(case.filter(Self::can_refuse));
        }
        Ok(cases)
    }

    fn can_refuse(&self) -> bool {
        let can_fail =
            self.parts.cel().is_some() || self.outcomes.iter().any(|it| !it.fails.is(false));
        let can_err = !self.is_error.is(false) || self.parts.body.match_conditions.is_some();
        can_err || can_fail && !self.applies.is(false)
    }
}

impl<'p> ValidatingVariant<'p> {
    /// Its `validate.cel`.
    pub fn cel(self) -> Option<&'p Rule> {
        match &self.validation.check {
            Check::Cel(policy) => Some(policy),
            _ => None,
        }
    }

    fn selects(self, class: &RequestClass) -> Expr {
        self.selects_candidate(candidate(&Variables::new(class), true))
    }

    fn selects_candidate(self, candidate: Candidate<'_>) -> Expr {
        let excluded = self
            .body
            .excludes
            .iter()
            .map(|it| candidate.is_selected_by(it));
        candidate.is_selected_by(&self.variant.matches) & !Expr::any(excluded)
    }

    fn evaluate(self, class: &'p RequestClass) -> RuleForClass<'p> {
        let variables = Variables::new(class).with_context(&self.body.context);
        let (is_excepted, exclusions) = self.exceptions(&variables);
        let preconditions = variables.conditions(self.body.preconditions.as_ref());
        let applies = preconditions.passes() & !is_excepted;
        let mut outcomes = self.outcomes(&variables, &exclusions);
        for outcome in &mut outcomes {
            outcome.fails = outcome.fails.assuming(&applies);
        }
        RuleForClass {
            class,
            parts: self,
            is_selected: self.selects(class),
            is_error: preconditions.is_error
                | (&applies & Expr::any(outcomes.iter().map(|it| it.is_error.clone()))),
            failing_variables: variables.failing_variables.take(),
            applies,
            outcomes,
        }
    }

    /// Whether the rule would refuse to create the old object, for a user whom it does not name.
    pub fn fails_old_object(self, class: &'p RequestClass) -> Expr {
        let (_, exclusions) =
            self.exceptions(&Variables::new(class).with_context(&self.body.context));
        let variables =
            Variables::for_creating_the_old_object(class).with_context(&self.body.context);
        let outcomes = self.outcomes(&variables, &exclusions);
        self.selects_candidate(candidate(&variables, false))
            & variables
                .conditions(self.body.preconditions.as_ref())
                .passes()
            & Expr::any(outcomes.into_iter().map(|it| it.fails))
    }

    /// Whether one lifts the rule, and the exclusions of those that lift only some of `podSecurity`.
    /// One whose conditions cannot be evaluated does not apply.
    fn exceptions(self, variables: &Variables<'p>) -> (Expr, Vec<ConditionalExclusion<'p>>) {
        let (mut is_excepted, mut exclusions) = (Expr::from(false), Vec::new());
        for exception in &self.body.exceptions {
            let applies = candidate(variables, true).is_selected_by(&exception.matches)
                & variables.conditions(exception.conditions.as_ref()).passes();
            match &self.validation.check {
                Check::PodSecurity(_) if !exception.pod_security.is_empty() => {
                    exclusions.extend(
                        exception
                            .pod_security
                            .iter()
                            .map(|it| (applies.clone(), it)),
                    );
                }
                _ => is_excepted = is_excepted | applies,
            }
        }
        variables.failing_variables.take();
        exclusions.retain(|(it, _)| !it.is(false));
        (is_excepted, exclusions)
    }

    fn outcomes(
        self,
        variables: &Variables<'p>,
        exclusions: &[ConditionalExclusion<'p>],
    ) -> Vec<Outcome> {
        let messages = Messages(&self.validation.message);
        match &self.validation.check {
            Check::Cel(_) => Vec::new(),
            Check::PodSecurity(standard) => controls(standard, variables, exclusions),
            other => vec![check(other, &variables.object, variables, messages)],
        }
    }
}

fn candidate<'v>(variables: &'v Variables<'_>, is_the_request: bool) -> Candidate<'v> {
    Candidate {
        class: variables.class,
        object: variables.subject(),
        operation: variables.operation,
        is_the_request,
    }
}

fn controls(
    standard: &PodSecurity,
    variables: &Variables<'_>,
    exceptions: &[ConditionalExclusion<'_>],
) -> Vec<Outcome> {
    let own = standard.exclude.iter().map(|it| (true.into(), it));
    let exclusions = Vec::from_iter(own.chain(exceptions.iter().cloned()));
    let path = variables.class.kind.and_then(|it| template_path(&it.name));
    let outcome = |(check, revision): (&admission_pod_security::Check, _)| Outcome {
        fails: match (&variables.object, path) {
            (Value::Map(object, _), Some(path)) => {
                let pod = path.iter().fold(object.clone(), |it, key| it.member(key));
                pod_security::violates(&pod, check, revision, &exclusions)
            }
            (Value::Map(..), None) => Expr::untranslatable(
                "its podSecurity may be given a kind from another API group: name the group",
            ),
            _ => false.into(),
        },
        is_error: false.into(),
        message: Messages::of_pod_security(standard, check.reason),
    };
    standard
        .checks()
        .into_iter()
        .flatten()
        .map(outcome)
        .collect()
}
