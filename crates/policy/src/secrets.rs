//! Keeps a Secret's values out of errors, which end up in logs and reports.

use admission_cel_expressions::{Error, ErrorKind};

use crate::Policy;

/// What stands in place of text that may hold a Secret's value.
pub const HIDDEN: &str = "(hidden, since it may quote a Secret)";

/// The error's text, if it can hold nothing but the policy's own words.
pub(crate) fn without_values(error: &Error, policy: &Policy) -> String {
    let text = error.to_string();
    let is_in_the_policy = |key| policy.expressions().any(|it| it.text().contains(key));
    match error.kind {
        ErrorKind::Unavailable => format!("a lookup failed, please try again: {HIDDEN}"),
        ErrorKind::Failed => match text.strip_prefix("no such key: ") {
            Some(key) if is_in_the_policy(key) => text,
            None if text == "no such overload" => text,
            _ => HIDDEN.to_owned(),
        },
        _ => text,
    }
}
