//! A denial, in the form that Kubernetes gives its own.

use serde::Serialize;

use crate::evaluation::{MOST_VIOLATIONS, TOO_MANY};
use crate::text::{LONGEST_NAME, printable, shorten};
use crate::violation::Class;
use crate::{Request, Violation, WebhookSpec};

const LONGEST_MESSAGE: usize = 1024;
/// The 5 KiB that the API server allows a policy's message, and the names around it.
const LONGEST_POLICY_DENIAL: usize = 6 * 1024;

/// A `meta/v1` Status.
#[derive(Debug, Serialize)]
pub(crate) struct Status {
    status: &'static str,
    pub code: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Details>,
}

#[derive(Debug, Serialize)]
struct Details {
    name: String,
    group: &'static str,
    kind: &'static str,
    causes: Vec<Cause>,
}

#[derive(Debug, Serialize)]
struct Cause {
    reason: &'static str,
    field: String,
    message: String,
}

impl Status {
    /// A field that could not be read is the whole answer. Otherwise the first violation sets the
    /// form: one message, or a list of causes.
    pub fn of<'v>(
        violations: impl Iterator<Item = &'v Violation>,
        webhook: &WebhookSpec,
        request: &Request<'_>,
    ) -> Option<Self> {
        let violations: Vec<_> = violations.collect();
        let unreadable = violations
            .iter()
            .find(|each| each.class == Class::Unreadable);
        let first = unreadable.or(violations.first())?;
        if let Some(details) = &first.policy {
            return Some(Self::plain(
                details.code,
                details.reason,
                &denials(&violations),
            ));
        }
        let (code, reason) = match first.class {
            Class::Unreadable => (400, Some("BadRequest")),
            Class::Denied => (403, None),
            Class::Forbidden | Class::LookupFailed => (403, Some("Forbidden")),
            Class::Panic => (500, Some("InternalError")),
            Class::Invalid | Class::Required => {
                return Some(Self::invalid(&violations, webhook, &request.name()));
            }
        };
        Some(Self::plain(
            code,
            reason,
            &shorten(&first.message, LONGEST_MESSAGE),
        ))
    }

    fn plain(code: u16, reason: Option<&'static str>, message: &str) -> Self {
        Self {
            status: "Failure",
            code,
            reason,
            message: printable(message).into_owned(),
            details: None,
        }
    }

    fn invalid(violations: &[&Violation], webhook: &WebhookSpec, name: &str) -> Self {
        let listed = violations.iter().copied().take(MOST_VIOLATIONS);
        let mut causes: Vec<_> = listed.map(Cause::from).collect();
        let omitted = violations.iter().map(|each| each.stands_for).sum::<usize>() - causes.len();
        if omitted > 0 {
            let stopped_counting = violations.iter().any(|each| each.rule == TOO_MANY);
            let bound = if stopped_counting { "at least " } else { "" };
            causes.push(Cause {
                reason: "FieldValueTooMany",
                field: "spec".to_owned(),
                message: format!("and {bound}{omitted} more violations"),
            });
        }
        let lines = causes
            .iter()
            .map(|cause| format!("{}: {}", cause.field, cause.message));
        let mut list = lines.collect::<Vec<_>>().join(", ");
        if causes.len() > 1 {
            list = format!("[{list}]");
        }
        let WebhookSpec { group, kind, .. } = *webhook;
        let name = shorten(name, LONGEST_NAME).into_owned();
        let dot = if group.is_empty() { "" } else { "." };
        Self {
            status: "Failure",
            code: 422,
            reason: Some("Invalid"),
            message: printable(&format!("{kind}{dot}{group} {name:?} is invalid: {list}"))
                .into_owned(),
            details: Some(Details {
                name,
                group,
                kind,
                causes,
            }),
        }
    }
}

/// The first of each policy, which is the one that its upstream engine would give.
fn denials(violations: &[&Violation]) -> String {
    let firsts = violations.chunk_by(|one, next| one.rule == next.rule);
    let details = firsts.filter_map(|same| same.first()?.policy.as_ref());
    let denials = details.map(|each| shorten(&each.denial, LONGEST_POLICY_DENIAL));
    denials.collect::<Vec<_>>().join("; ")
}

impl From<&Violation> for Cause {
    fn from(violation: &Violation) -> Self {
        let reason = match violation.class {
            Class::Required => "FieldValueRequired",
            Class::Invalid => "FieldValueInvalid",
            _ => "FieldValueForbidden",
        };
        Self {
            reason,
            field: violation.field.clone(),
            message: printable(&violation.message).into_owned(),
        }
    }
}
