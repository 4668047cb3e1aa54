//! Keeps a Secret's values out of errors, which end up in logs and reports.

use admission_cel_expressions::{Error, ErrorKind};
use admission_policy::{HIDDEN, is_refused_secret};

use crate::program::Program;

/// The error's text, if it can hold nothing but the policy's own words.
pub(crate) fn without_values(error: &Error, program: &Program) -> String {
    let text = error.to_string();
    let is_in_the_policy = |key| program.expressions().any(|it| it.text().contains(key));
    match error.kind {
        _ if is_refused_secret(error) => text,
        ErrorKind::Unavailable => format!("a lookup failed, please try again: {HIDDEN}"),
        ErrorKind::Failed => match text.strip_prefix("no such key: ") {
            Some(key) if is_in_the_policy(key) => text,
            None if text == "no such overload" => text,
            _ => HIDDEN.to_owned(),
        },
        _ => text,
    }
}
