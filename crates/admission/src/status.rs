//! A denial, in the form that Kubernetes gives its own.

use serde::Serialize;

use crate::evaluation::{MOST_VIOLATIONS, TOO_MANY};
use crate::text::{LONGEST_NAME, printable, printable_lines, shorten};
use crate::violation::Class;
use crate::{Request, Violation, WebhookSpec};

const LONGEST_MESSAGE: usize = 1024;
/// The 5 KiB that the API server allows a policy's message, and the names around it.
const LONGEST_POLICY_DENIAL: usize = 6 * 1024;
/// Of the denials of all policies together.
const LONGEST_LIST: usize = 64 * 1024;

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
            return Some(Self {
                message: denials(&violations),
                ..Self::plain(details.code, details.reason, "")
            });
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

/// What the policies' upstream engines would say: either the first violation of each policy, or a
/// list of all of them.
fn denials(violations: &[&Violation]) -> String {
    let line = |text: &str| printable(&shorten(text, LONGEST_POLICY_DENIAL)).into_owned();
    let (mut firsts, mut listed, mut above) = (Vec::new(), Vec::new(), &[][..]);
    for of_one_rule in violations.chunk_by(|one, next| one.rule == next.rule) {
        for details in of_one_rule.iter().flat_map(|it| &it.policy) {
            let Some(headings) = &details.headings else {
                firsts.push(line(&details.denial));
                break;
            };
            let shared = headings.iter().zip(above).take_while(|(a, b)| a == b);
            listed.extend(headings[shared.count()..].iter().map(|it| line(it)));
            listed.push(printable_lines(&shorten(
                &details.denial,
                LONGEST_POLICY_DENIAL,
            )));
            above = headings;
        }
    }
    let firsts = (!firsts.is_empty()).then(|| firsts.join("; "));
    let lines = Vec::from_iter(firsts.into_iter().chain(listed));
    shorten(&lines.join("\n"), LONGEST_LIST).into_owned()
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
