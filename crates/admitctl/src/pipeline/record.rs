//! Writes a webhook's decision into a report's entry.

use admission::{Decision, PatchOperation, Verb};
use admission_policy::HIDDEN;
use anyhow::{Result, bail};
use serde_json::json;

use crate::report::{About, Change, Entry, Finding, PolicyRule};

pub fn verdict(decision: &Decision, webhook: &'static str, entry: &mut Entry) -> Result<()> {
    // Neither says anything about the object.
    let mut violations = decision.violations();
    if let Some(failure) =
        violations.find(|violation| violation.is_failed_lookup() || violation.is_panic())
    {
        bail!("{}", failure.message);
    }
    if let Some(message) = decision.message() {
        entry.deny(message);
    }
    for (policy, why) in decision.unchecked() {
        entry.leave_unchecked(format!("{policy}: {why}"));
    }
    entry.exemption = decision.exemption.clone().or(entry.exemption.take());
    decision.warnings.iter().for_each(|it| entry.warn(it));
    for result in &decision.results {
        let Some(violation) = result.violation() else {
            continue;
        };
        let (rule, policy) = (&result.rule, violation.policy.as_ref());
        if let Some(cause) = policy.and_then(|it| it.message_error.as_ref()) {
            entry.warn(format!("the messageExpression of {rule} failed: {cause}"));
        }
        let policy = policy
            .filter(|it| !it.origin.file.is_empty())
            .map(|it| PolicyRule {
                origin: it.origin.clone(),
                rule: rule.rule(),
                full_name: rule.to_string(),
                about: About::default(),
            });
        entry.findings.push(Finding {
            webhook: Some(webhook),
            rule: rule.name().to_owned(),
            denies: result.denies(),
            line: None,
            policy,
            field: violation.field.clone(),
            message: violation.message.clone(),
            fix: violation.fix.to_string(),
        });
    }
    if let omitted @ 1.. = decision.omitted {
        entry.warn(format!("{omitted} more violations are not listed"));
    }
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
    let field: String = pointer.split('/').skip(1).map(step).collect();
    field.trim_start_matches('.').to_owned()
}
