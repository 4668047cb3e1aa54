//! One rule on one class of requests, in Kyverno's order. It follows `evaluation.rs`.

use std::collections::BTreeSet;

use admission_cel_tree::Expr;
use admission_pod_security::{PodSecurity, template_path};

use super::checks::{Outcome, check};
use super::matching::Candidate;
use super::messages::Messages;
use super::pod_security::{self, InForce};
use super::requests::Class;
use super::value::Value;
use super::variables::Variables;
use crate::program::{Body, Check, Validation, Variant};

/// A variant of a validating rule.
#[derive(Clone, Copy)]
pub struct Parts<'p> {
    pub variant: &'p Variant,
    pub body: &'p Body,
    pub validation: &'p Validation,
}

/// What comes of a request that the rule's `match` and `exclude` select.
pub struct Evaluation {
    /// Whether the preconditions hold, and no exception lifts the rule.
    pub applies: Expr,
    pub errs: Expr,
    /// The text of each `{{ variable }}` that may be the cause of an error.
    pub fallible: BTreeSet<String>,
    /// They count only if the rule applies. `podSecurity` has one for each of its checks.
    pub outcomes: Vec<Outcome>,
}

impl<'p> Parts<'p> {
    pub fn selects(self, class: &Class) -> Expr {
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

    /// `rule_name` is for the messages.
    pub fn evaluate(self, class: &'p Class, rule_name: &Expr) -> Evaluation {
        let variables = Variables::new(class).with_context(&self.body.context);
        let (is_excepted, exclusions) = self.exceptions(&variables);
        let preconditions = variables.conditions(self.body.preconditions.as_ref());
        let applies = preconditions.passes() & !is_excepted;
        let mut outcomes = self.outcomes(&variables, &exclusions, rule_name);
        for outcome in &mut outcomes {
            outcome.fails = outcome.fails.assuming(&applies);
        }
        Evaluation {
            errs: preconditions.errs
                | (&applies & Expr::any(outcomes.iter().map(|it| it.errs.clone()))),
            fallible: variables.fallible.take(),
            applies,
            outcomes,
        }
    }

    /// Whether the rule would refuse to create the old object, for a user whom it does not name.
    pub fn fails_old_object(self, class: &'p Class) -> Expr {
        let (_, exclusions) =
            self.exceptions(&Variables::new(class).with_context(&self.body.context));
        let variables =
            Variables::for_creating_the_old_object(class).with_context(&self.body.context);
        let outcomes = self.outcomes(&variables, &exclusions, &"".into());
        self.selects_candidate(candidate(&variables, false))
            & variables
                .conditions(self.body.preconditions.as_ref())
                .passes()
            & Expr::any(outcomes.into_iter().map(|it| it.fails))
    }

    /// Whether one lifts the rule, and the exclusions of those that lift only some of `podSecurity`.
    /// One whose conditions cannot be evaluated does not apply.
    fn exceptions(self, variables: &Variables<'p>) -> (Expr, Vec<InForce<'p>>) {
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
        variables.fallible.take();
        exclusions.retain(|(it, _)| !it.is(false));
        (is_excepted, exclusions)
    }

    fn outcomes(
        self,
        variables: &Variables<'p>,
        exclusions: &[InForce<'p>],
        rule_name: &Expr,
    ) -> Vec<Outcome> {
        let written = &self.validation.message;
        let messages = Messages { written, rule_name };
        match &self.validation.check {
            Check::Cel(_) => Vec::new(),
            Check::PodSecurity(standard) => controls(standard, variables, exclusions, messages),
            other => vec![check(other, &variables.object, variables, messages)],
        }
    }
}

fn candidate<'v>(variables: &'v Variables<'_>, has_requester: bool) -> Candidate<'v> {
    Candidate {
        class: variables.class,
        object: variables.subject(),
        operation: variables.operation,
        has_requester,
    }
}

fn controls(
    standard: &PodSecurity,
    variables: &Variables<'_>,
    exceptions: &[InForce<'_>],
    messages: Messages<'_>,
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
        errs: false.into(),
        message: messages.of_pod_security(standard, check.reason),
    };
    standard
        .checks()
        .into_iter()
        .flatten()
        .map(outcome)
        .collect()
}
