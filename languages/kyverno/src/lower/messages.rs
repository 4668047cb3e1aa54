//! What a violation says. It is Kyverno's text, without the path at which a pattern failed: the
//! API server evaluates every message for every request, so finding that would double the cost.

use admission_cel_tree::Expr;
use admission_pod_security::PodSecurity;
use serde_json::Value as Json;

use super::value::{Form, Value};
use super::variables::{Variables, as_text};
use crate::conditions::Conditions;
use crate::program::Check;
use crate::template::{Part, Text};

/// The messages of a rule with this `message`.
#[derive(Clone, Copy)]
pub struct Messages<'p>(pub &'p Text);

/// What stands in a message for the rule's name, which has autogen's prefix for some requests.
pub fn rule_name() -> Expr {
    Expr::name("variables").member("ruleName")
}

impl Messages<'_> {
    /// With no `variables`, the message's own stay as they were written.
    pub fn of_pattern(self, variables: Option<&Variables<'_>>) -> Expr {
        let has_period =
            matches!(self.0.parts.last(), Some(Part::Literal(it)) if it.trim_end().ends_with('.'));
        let separator = match self.0.parts.is_empty() {
            true => "",
            false if has_period => " ",
            false => ". ",
        };
        Expr::from("validation error: ")
            + fill(self.0, variables)
            + separator
            + "rule "
            + rule_name()
            + " failed"
    }

    /// The messages of the conditions that held follow the rule's own.
    pub fn of_deny(self, conditions: &Conditions, variables: Option<&Variables<'_>>) -> Expr {
        let own = fill(self.0, variables);
        let first_of_any =
            conditions
                .any
                .iter()
                .flatten()
                .rfold(None, |later: Option<Expr>, condition| {
                    let message = condition.message.as_ref().map(|it| fill(it, variables));
                    let variables = variables.filter(|_| message.is_some() || later.is_some())?;
                    let [message, later] = [message, later].map(|it| it.unwrap_or("".into()));
                    Some(Expr::choose(
                        variables.condition(condition).holds,
                        message,
                        later,
                    ))
                });
        let of_all = conditions
            .all
            .iter()
            .flat_map(|it| &it.message)
            .map(|it| fill(it, variables));
        let join = |separator: &'static str| {
            move |all: Expr, next: Expr| {
                let is_first = all.as_literal().is_some_and(|it| it == "");
                all + Expr::choose(next.equals("") | is_first, "", separator) + next
            }
        };
        let separator = if conditions.is_bare_list { ";" } else { "; " };
        let message = join("; ")(
            own,
            first_of_any
                .into_iter()
                .chain(of_all)
                .fold("".into(), join(separator)),
        );
        match message.as_literal().is_some_and(|it| it == "") {
            true => Expr::from("validation error: rule ") + rule_name() + " failed",
            false => message,
        }
    }

    /// A message for `check` that reads nothing of the request.
    pub fn plain(self, check: &Check) -> Expr {
        match check {
            Check::Deny(conditions) => self.of_deny(conditions, None),
            Check::ForEach(loops) if let Some(first) = loops.first() => {
                in_foreach(self.plain(&first.body))
            }
            _ => self.of_pattern(None),
        }
    }

    pub fn of_pod_security(standard: &PodSecurity, reason: &str) -> Expr {
        let (level, version) = (standard.level, &standard.version);
        Expr::from("Validation rule '")
            + rule_name()
            + format!(
                "' failed. It violates PodSecurity \"{level}:{version}\": (Forbidden reason: {reason})"
            )
    }
}

pub fn in_foreach(message: Expr) -> Expr {
    Expr::from("validation failure: ") + message
}

/// The API server takes no line break in a message.
pub fn on_one_line(text: &str) -> String {
    text.replace("\r\n", " ").replace(['\r', '\n'], " ")
}

/// A text whose variables cannot be filled in stays as it was written.
fn fill(text: &Text, variables: Option<&Variables<'_>>) -> Expr {
    let written = Expr::from(on_one_line(text.to_string().trim()));
    let Some(variables) = variables.filter(|_| text.as_literal().is_none()) else {
        return written;
    };
    let mut variables = variables.clone();
    variables.failing_variables = std::rc::Rc::default();
    let (fails, filled) = variables.joined(text, &describe);
    Expr::choose(fails, written, filled)
}

/// As JSON, but for a list's or a map's spaces and quotes.
fn describe(value: &Value) -> Expr {
    let formatted = |it: &Expr| Expr::from("%s").call("format", [Expr::list([it.clone()])]);
    match value {
        Value::String(text, Form::ToUpper) => text.call("upperAscii", []),
        Value::String(text, Form::ToLower) => text.call("lowerAscii", []),
        Value::String(it, _) | Value::Number { expr: it, .. } => it.apply("string"),
        Value::Constant(Json::String(text)) => on_one_line(text).into(),
        Value::Map(map, _) => formatted(map),
        Value::List(items) => {
            let quoted = |it: &Value| match it {
                Value::Any(any) => formatted(any),
                _ if it.as_string().is_some() => Expr::from("\"") + describe(it) + "\"",
                _ => describe(it),
            };
            // No item's text ends in a comma, so only the last separator comes before the bracket.
            (Expr::from("[") + items.all_text(",", &quoted) + "]")
                .call("replace", [",]".into(), "]".into()])
        }
        _ => as_text(value),
    }
}
