//! Writes a webhook's decision into a report's entry.

use admission::Verb;
use admission::{Decision, Outcome, PatchOperation};
use admission_policy::HIDDEN;
use anyhow::{Result, bail};
use serde_json::json;

use crate::report::{Change, Entry, Flaw, Origin};

pub fn verdict(decision: Decision, webhook: &'static str, entry: &mut Entry) -> Result<()> {
    // Neither says anything about the object.
    let mut violations = decision.findings.iter().map(|finding| &finding.violation);
    if let Some(failure) =
        violations.find(|violation| violation.is_failed_lookup() || violation.is_panic())
    {
        bail!("{}", failure.message);
    }
    if let Some(message) = decision.message() {
        entry.deny(message.to_owned());
    }
    for (policy, why) in decision.unchecked {
        entry.leave_unchecked(format!("{policy}: {why}"));
    }
    entry.exemption = decision.exemption.or(entry.exemption.take());
    entry.warnings.extend(decision.warnings);
    for violation in decision.findings.iter().map(|it| &it.violation) {
        let cause = violation
            .statement()
            .and_then(|it| it.message_error.as_ref());
        entry.warnings.extend(cause.map(|cause| {
            format!(
                "the messageExpression of {} failed: {cause}",
                violation.rule
            )
        }));
    }
    if decision.omitted > 0 {
        entry.warnings.push(format!(
            "{} more violations are not listed",
            decision.omitted
        ));
    }
    entry
        .findings
        .extend(decision.findings.into_iter().map(|finding| {
            Flaw {
                webhook: Some(webhook),
                rule: finding.violation.rule.to_owned(),
                denies: finding.outcome == Outcome::Denied,
                line: None,
                policy: finding
                    .violation
                    .statement()
                    .and_then(|it| it.origin.clone())
                    .map(|(file, line)| Origin { file, line }),
                field: finding.violation.field,
                message: finding.violation.message,
                fix: finding.violation.fix.into_owned(),
            }
        }));
    Ok(())
}

/// Neither the timestamp nor the empty parent of another field is news.
pub fn changes(patch: &[PatchOperation], webhook: &'static str, entry: &mut Entry) {
    let news = patch
        .iter()
        .filter(|it| !it.is_bookkeeping && it.value != json!({}));
    let is_secret = (entry.api_version.as_str(), entry.kind.as_str()) == ("v1", "Secret");
    entry.changes.extend(news.map(|it| Change {
        webhook,
        field: field_of(&it.path),
        value: if is_secret && it.verb != Verb::Remove {
            HIDDEN.into()
        } else {
            it.value.clone()
        },
        removes: it.verb == Verb::Remove,
    }));
}

/// `/spec/containers/0/name` is `spec.containers[0].name`.
fn field_of(pointer: &str) -> String {
    let step = |step: &str| match step.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{}", step.replace("~1", "/").replace("~0", "~")),
    };
    pointer
        .split('/')
        .skip(1)
        .map(step)
        .collect::<String>()
        .trim_start_matches('.')
        .to_owned()
}
