//! A verdict as an outcome: its mode, and the denial and the warning in Kyverno's words.

use admission::{Cause, FailurePolicy, Mode, Outcome, PolicyDetails, Violation, shorten};
use admission_policy::{HIDDEN, Input, Phase, is_refused_secret};
use admission_value::{Budget, ErrorKind, Result, Value};

use super::Verdict;
use crate::errors::all;
use crate::matching::{any_matches, namespace_labels, namespace_of};
use crate::program::{Action, Program, Validation, Variant};
use crate::template::{Part, Query, Text};
use crate::variables::Variables;

const LONGEST_MESSAGE: usize = 16 << 10;

/// What a message may say of a Secret, and still be logged.
const HARMLESS_PATHS: [&[&str]; 9] = [
    &["request", "name"],
    &["request", "namespace"],
    &["request", "operation"],
    &["request", "userInfo"],
    &["request", "object", "kind"],
    &["request", "object", "type"],
    &["request", "object", "metadata", "labels"],
    &["request", "object", "metadata", "name"],
    &["request", "object", "metadata", "namespace"],
];

/// What a violation says.
#[derive(Default)]
pub(super) struct Message {
    pub text: String,
    /// Whether it may hold values of the object, or of one that was looked up.
    pub quotes_values: bool,
    /// Why its variables could not be filled in.
    pub error: Option<String>,
}

impl Message {
    pub fn plain(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    /// A text whose variables cannot be filled in stays as it was written.
    pub fn fill<'a>(
        text: &'a Text,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Self> {
        match text.joined(variables, budget) {
            Ok(filled) => Ok(Self {
                quotes_values: !text.parts.iter().all(is_harmless),
                ..Self::plain(filled)
            }),
            Err(error) if error.kind >= ErrorKind::OverBudget => Err(error),
            Err(error) => Ok(Self {
                text: text.to_string(),
                quotes_values: true,
                error: Some(error.to_string()),
            }),
        }
    }

    pub fn followed_by(self, separator: &str, next: Self) -> Self {
        let texts = [self.text, next.text]
            .into_iter()
            .filter(|it| !it.is_empty());
        Self {
            text: Vec::from_iter(texts).join(separator),
            quotes_values: self.quotes_values || next.quotes_values,
            error: self.error.or(next.error),
        }
    }
}

fn is_harmless(part: &Part) -> bool {
    match part {
        Part::Literal(_) => true,
        Part::Variable(Query::Nested(_)) => false,
        Part::Variable(Query::Parsed(expression)) => {
            let is_listed = |path: &Vec<&str>| HARMLESS_PATHS.iter().any(|it| path.starts_with(it));
            !expression.reads_whole_root() && expression.root_paths().iter().all(is_listed)
        }
    }
}

/// The outcome, and what it leads to. A skip has none.
pub(super) fn outcome(
    verdict: Result<Verdict<'_>>,
    program: &Program,
    variant: &Variant,
    input: &Input<'_, '_>,
    budget: &mut Budget,
) -> Option<(Outcome, Mode)> {
    let violation = |message, cause| violation(message, cause, program, variant, input);
    let mut mode = || match variant.body.get().map(|it| &it.action) {
        // If an override cannot be evaluated, the strictest action holds.
        Ok(Action::Validate(it)) => {
            mode_in_namespace(it, input, budget).unwrap_or(input.binding.mode)
        }
        _ => input.binding.mode,
    };
    Some(match verdict {
        Ok(Verdict::Skip) => return None,
        Ok(Verdict::Pass | Verdict::Mutated(_) | Verdict::Changes(_)) => {
            (Outcome::Pass, input.binding.mode)
        }
        Ok(Verdict::Excepted(exception)) => {
            let outcome = Outcome::Excepted {
                exception: exception.name.clone(),
                is_pass: false,
            };
            (outcome, input.binding.mode)
        }
        Ok(Verdict::Fail(message)) => (
            Outcome::Fail(violation(message, Cause::Validation(0))),
            mode(),
        ),
        Ok(Verdict::Existing(message)) => (
            Outcome::Existing(violation(message, Cause::Validation(0))),
            mode(),
        ),
        Err(error) if error.kind == ErrorKind::Unknown => {
            (Outcome::NotChecked(error.to_string()), input.binding.mode)
        }
        Err(error) => {
            let cause = match error.kind {
                ErrorKind::Unavailable => Cause::FailedLookup,
                _ => Cause::Error,
            };
            let message = Message {
                quotes_values: error.kind == ErrorKind::Failed && !is_refused_secret(&error),
                ..Message::plain(error.to_string())
            };
            // An error that `failurePolicy: Ignore` lets pass still belongs in the log.
            let mode = match input.rule.failure_policy {
                FailurePolicy::Ignore => Mode::Audit,
                FailurePolicy::Fail => mode(),
            };
            (Outcome::Fail(violation(message, cause)), mode)
        }
    })
}

/// Applies `failureActionOverrides`. The binding has the strictest action, or the mode that the
/// settings put in its place.
fn mode_in_namespace(
    validation: &Validation,
    input: &Input<'_, '_>,
    budget: &mut Budget,
) -> Result<Mode> {
    let mut written = validation.mode;
    for it in &validation.overrides {
        if (it.namespaces.is_empty() || any_matches(&it.namespaces, namespace_of(input), budget)?)
            && all(&it.namespace_selector, |it| {
                it.selects(&*namespace_labels(input)?, budget)
            })?
        {
            written = it.mode;
            break;
        }
    }
    Ok(validation.mode_in_effect(written, input.binding))
}

fn violation(
    message: Message,
    cause: Cause,
    program: &Program,
    variant: &Variant,
    input: &Input<'_, '_>,
) -> Violation {
    let (name, request) = (&input.rule.name, input.attributes);
    let (policy, rule) = (name.name(), variant.autogen.rule_name(&name.rule()));
    let is_for_a_secret = request.sent.group.is_empty() && request.sent.name == "secrets";
    let reads_secrets = input.rule.looks_up_secrets() || input.rule.has_secret_parameter();
    let may_quote_a_secret = message.quotes_values && (is_for_a_secret || reads_secrets);
    // Only an API server's call is answered to the request's author alone. Even that author may not
    // learn a Secret that was looked up from an error, which the policy did not choose to show.
    let is_unintended = cause == Cause::Error || message.error.is_some();
    let is_hidden =
        may_quote_a_secret && (input.context.entry.is_none() || reads_secrets && is_unintended);
    let text = match is_hidden {
        true => HIDDEN.to_owned(),
        false => shorten(&message.text, LONGEST_MESSAGE).into_owned(),
    };
    let (denial, headings) = match input.rule.phase {
        Phase::Validate => (
            format!("  {rule}: {}", as_yaml(&text)),
            Some(headings(input)),
        ),
        _ => {
            let failure = format!("failed to apply policy {policy} rules [{rule}: {text}]");
            (format!("mutation policy {policy} error: {failure}"), None)
        }
    };
    let fix = match cause {
        Cause::Validation(_) => "change the object, or exempt it from this policy",
        Cause::FailedLookup => "try again, and then run `admitctl doctor`",
        Cause::Error => "fix the rule, so that it can be evaluated for this object",
    };
    let details = PolicyDetails {
        cause,
        // Kyverno sets no code, which the API server makes a 400.
        code: 400,
        denial,
        headings,
        warning: format!("policy {policy}.{rule}: {text}"),
        origin: program.origin.clone(),
        may_quote_a_secret,
        message_error: message.error.map(|it| {
            if may_quote_a_secret {
                HIDDEN.to_owned()
            } else {
                it
            }
        }),
        ..PolicyDetails::default()
    };
    Violation::of_policy(&name.with_prefix(variant.autogen.prefix()), text, details).fix(fix)
}

/// The lines of a denial that come before a policy's rules.
fn headings(input: &Input<'_, '_>) -> Vec<String> {
    let kind = input
        .request
        .member("kind")
        .and_then(|it| it.member("kind"));
    let resource = format!(
        "resource {}/{}/{} was blocked due to the following policies ",
        kind.and_then(Value::as_str).unwrap_or_default(),
        namespace_of(input),
        input.attributes.name
    );
    let policy = format!("{}:", input.rule.name.name());
    vec![
        String::new(),
        String::new(),
        resource,
        String::new(),
        policy,
    ]
}

/// Kyverno's denial is YAML, in which a message is quoted only where it must be.
fn as_yaml(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #");
    if text.contains(char::is_control) {
        serde_json::Value::from(text).to_string()
    } else if is_plain {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}
