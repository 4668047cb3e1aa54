//! What a policy gets of a Secret that it looks up.
//!
//! Whoever knows a function's URL can forge a review. If the review could choose the Secret, a
//! policy's message or verdict would tell them what is in any that the function may read.

use admission::AllowedSecrets;
use admission_value::{Error, ErrorKind, Opaque, Projection, Value};

/// Where a Secret has its values. `kubectl apply` copies them into an annotation.
pub const SECRET_VALUES: [&[&str]; 3] = [
    &["data"],
    &["stringData"],
    &[
        "metadata",
        "annotations",
        "kubectl.kubernetes.io/last-applied-configuration",
    ],
];

const UNLISTED: &str = "it looks up a Secret that allowSecrets, in the settings, does not list";
/// Also the type of what stands in place of those values, so that a language's error gives this.
const WITHHELD: &str = "the data of a Secret that the request names may not be read";

/// Marks the value that stands in place of them.
#[derive(Debug, PartialEq)]
struct Withheld;

/// The Secret, with a value that cannot be read in place of each part that has its values.
pub(crate) fn without_values<'a>(secret: &Value<'a>) -> Value<'a> {
    SECRET_VALUES
        .iter()
        .fold(secret.clone(), |it, path| withhold(&it, path))
}

fn withhold<'a>(value: &Value<'a>, path: &[&'static str]) -> Value<'a> {
    let Some((key, rest)) = path.split_first() else {
        return Opaque::new(WITHHELD, Withheld).into();
    };
    match value.member(key) {
        Some(inner) => value.with_member(&(*key).into(), Some(withhold(inner, rest))),
        None => value.clone(),
    }
}

/// Whether `error` says that a Secret, or its data, may not be read. It then quotes nothing.
pub fn is_refused_secret(error: &Error) -> bool {
    [UNLISTED, WITHHELD].contains(&error.to_string().as_str())
}

/// An empty namespace or name stands for all of them.
pub(crate) fn ensure_listed(
    allowed: &AllowedSecrets,
    namespace: &str,
    name: &str,
) -> Result<(), Error> {
    match allowed.allows(namespace, name) {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Unavailable, UNLISTED)),
    }
}

/// Fails early, and so more clearly, where a language knows which fields it will read.
pub(crate) fn ensure_unread(reads: &Projection) -> Result<(), Error> {
    match *reads != Projection::Whole && reads.keeps("data") {
        true => Err(Error::new(ErrorKind::Unavailable, WITHHELD)),
        false => Ok(()),
    }
}
