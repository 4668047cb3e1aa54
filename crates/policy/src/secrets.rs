//! What a policy gets of a Secret that it looks up.
//!
//! Whoever knows a function's URL can forge a review. If the review could choose the Secret, a
//! policy's message or verdict would tell them what is in any that the function may read.

use admission::{AllowedSecrets, SettingsError};
use admission_value::{Error, ErrorKind, Opaque, Projection, Value};

use crate::set::PolicySet;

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

impl PolicySet {
    /// Refuses a rule that looks up Secrets, if `allowed` has none that it could find.
    pub fn check_secrets(&self, allowed: &AllowedSecrets) -> Result<(), SettingsError> {
        for policy in &self.policies {
            for rule in &policy.rules {
                let mut for_roles = rule.background.iter().flat_map(|it| &it.role_rules);
                if for_roles.any(|it| it.is_for("", "secrets")) && !allowed.allows("", "") {
                    let problem = format!(
                        "{}, at {}, writes a role for Secrets, and must hold all that it hands out: list */* under this key of the settings, or apply a ClusterRole yourself and generate a RoleBinding to it",
                        rule.name, policy.origin
                    );
                    return Err(SettingsError::new("allowSecrets", problem));
                }
                let mut lookups = rule.needs.lookups.iter();
                if let Some(lookup) = lookups.find(|it| allowed.narrow((*it).clone()).is_empty()) {
                    let (origin, rule) = (&policy.origin, &rule.name);
                    let name = if lookup.verb == "list" { "*" } else { "NAME" };
                    let problem = format!(
                        "{rule}, at {origin}, needs to {lookup}: list those that it may read under this key of the settings, as NAMESPACE/{name}"
                    );
                    return Err(SettingsError::new("allowSecrets", problem));
                }
            }
        }
        Ok(())
    }
}
