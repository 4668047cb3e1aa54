//! `pattern`, `anyPattern`, `deny` and `foreach`. It mirrors `evaluation/validation.rs`.

use admission_cel_tree::{Cases, Expr};

use super::constants::interpret;
use super::items::Items;
use super::messages::{Messages, in_foreach};
use super::pattern;
use super::value::{Failure, NULL, Value};
use super::variables::Variables;
use crate::pattern::Pattern;
use crate::program::{Check, ForEach, WrittenPattern};
use crate::variables::Syntax;

/// The result of a check. It is never both a failure and an error.
#[derive(Clone, PartialEq)]
pub struct Outcome {
    pub fails: Expr,
    pub is_error: Expr,
    /// It means something only if the check fails.
    pub message: Expr,
}

impl Outcome {
    pub fn pass() -> Self {
        Self {
            fails: false.into(),
            is_error: false.into(),
            message: "".into(),
        }
    }

    fn untranslatable(reason: &str) -> Self {
        Self {
            fails: Expr::untranslatable(reason),
            ..Self::pass()
        }
    }

    fn of_cases(cases: &Cases<Self>) -> Self {
        let mut failing =
            Vec::from_iter(cases.iter().filter(|(_, it)| !it.fails.is(false)).cloned());
        let last = failing.pop().map_or_else(Self::pass, |(_, it)| it);
        Self {
            fails: cases.select(|it| it.fails.clone()),
            is_error: cases.select(|it| it.is_error.clone()),
            message: Cases::first_of(failing, last).select(|it| it.message.clone()),
        }
    }

    /// `next` is evaluated only if this is neither a failure nor an error.
    fn followed_by(self, next: Self) -> Self {
        Self {
            is_error: &self.is_error | (&next.is_error & !&self.fails),
            message: match next.fails.is(false) {
                true => self.message,
                false => Expr::choose(&self.fails, self.message, next.message),
            },
            fails: self.fails | (!self.is_error & next.fails),
        }
    }
}

/// `scope` is what a pattern is matched against: the object, or an element of a `foreach`.
pub fn check<'p>(
    check: &'p Check,
    scope: &Value,
    variables: &Variables<'p>,
    messages: Messages<'_>,
) -> Outcome {
    let outcome = |fails, is_error| Outcome {
        fails,
        is_error,
        message: messages.of_pattern(Some(variables)),
    };
    match check {
        Check::Deny(conditions) => {
            let test = variables.conditions(Some(conditions));
            Outcome {
                fails: test.passes(),
                is_error: test.is_error,
                message: messages.of_deny(conditions, Some(variables)),
            }
        }
        Check::ForEach(loops) => {
            let each = loops
                .iter()
                .map(|it| for_each(it, scope, variables, messages));
            each.fold(Outcome::pass(), Outcome::followed_by)
        }
        // There is no object in a DELETE.
        _ if *scope == NULL => Outcome::pass(),
        Check::Pattern(written) => {
            with_patterns(std::slice::from_ref(written), variables, |patterns| {
                let is_error = pattern::is_error(patterns[0], scope);
                outcome(
                    pattern::matches(patterns[0], scope).fails & !&is_error,
                    is_error,
                )
            })
        }
        Check::AnyPattern(written) => with_patterns(written, variables, |patterns| {
            let results = Vec::from_iter(patterns.iter().map(|it| pattern::matches(it, scope)));
            let none_passes = Expr::all(results.iter().map(|it| !it.passes()));
            outcome(
                none_passes & Expr::any(results.into_iter().map(|it| it.fails)),
                false.into(),
            )
        }),
        Check::PodSecurity(_) | Check::Cel(_) | Check::Images(_) => {
            Outcome::untranslatable("its foreach has a check of another kind")
        }
    }
}

/// A variable can give an operator or an anchor, so only those with a constant value are filled in.
fn with_patterns(
    written: &[WrittenPattern],
    variables: &Variables<'_>,
    work: impl FnOnce(&[&Pattern]) -> Outcome,
) -> Outcome {
    let filled = Vec::from_iter(written.iter().map(|it| match it {
        WrittenPattern::WithVariables(template)
            if let Some(Value::Constant(json)) = variables.fill(template).only() =>
        {
            interpret([json], |[it], budget| Pattern::parse(it, budget).ok())
        }
        _ => None,
    }));
    let patterns = written
        .iter()
        .zip(&filled)
        .map(|(written, filled)| match written {
            WrittenPattern::Constant(pattern) => Some(&**pattern),
            WrittenPattern::WithVariables(_) => filled.as_ref(),
        });
    match patterns.collect::<Option<Vec<_>>>() {
        Some(patterns) => work(&patterns),
        None => Outcome::untranslatable(
            "its pattern has a variable, whose value may be an operator or a wildcard",
        ),
    }
}

fn for_each<'p>(
    each: &'p ForEach<Check>,
    scope: &Value,
    variables: &Variables<'p>,
    messages: Messages<'_>,
) -> Outcome {
    let visit = |element: &Value| {
        let variables = variables.with_element(element).with_context(&each.context);
        let preconditions = variables.conditions(each.preconditions.as_ref());
        let outcomes = element.as_map().map(|map| match (each.element_scope, map) {
            (None | Some(true), Some(map)) => check(&each.body, map, &variables, messages),
            (None | Some(false), _) => check(&each.body, scope, &variables, messages),
            (Some(true), None) => {
                Outcome::untranslatable("it has elementScope, and an element may be no map")
            }
        });
        let outcome = Outcome::of_cases(&outcomes);
        let applies = !element.is_null() & preconditions.passes();
        Outcome {
            fails: &applies & outcome.fails,
            is_error: (!element.is_null() & preconditions.is_error) | (applies & outcome.is_error),
            message: outcome.message,
        }
    };
    // Kyverno passes over a list that cannot be evaluated. Any other value is a list of one.
    let outcomes = variables
        .search(&each.list, Syntax::Bare, None)
        .map(|list| match list {
            Value::Failed(Failure::Untranslatable(reason)) => {
                Items::One(Outcome::untranslatable(reason))
            }
            Value::Failed(_) | Value::Constant(serde_json::Value::Null) => Items::NONE,
            _ => list
                .as_list()
                .map(|it| it.clone().unwrap_or(Items::One(list.clone())).map(&visit))
                .into(),
        });
    let outcomes = Items::from(outcomes);
    let fails = outcomes.some(&|it| it.fails.clone());
    Outcome {
        // Kyverno passes over an error on every element but the last.
        is_error: outcomes.last(&|it| it.is_error.clone()) & !&fails,
        fails,
        message: in_foreach(first_message(&outcomes)),
    }
}

fn first_message(outcomes: &Items<Outcome>) -> Expr {
    let failing = outcomes
        .possible()
        .into_iter()
        .filter(|it| !it.fails.is(false));
    let mut messages = Vec::from_iter(failing.map(|it| &it.message));
    messages.dedup();
    match messages[..] {
        [] => "".into(),
        [only] if !only.has_unbound_local() => only.clone(),
        _ => outcomes.first_text(&|it| Expr::choose(&it.fails, &it.message, "")),
    }
}
