//! CEL as text, for an API server.

use admission_cel::Expression;
use admission_policy::{Format, Input, Policy};

/// One of the policy's own expressions. Kubernetes' are as their authors wrote them.
pub fn of(expression: &Expression, policy: &Policy) -> String {
    if policy.format == Format::Kubernetes {
        return expression.text().to_owned();
    }
    let pods = [(Input::Pod, "object"), (Input::OldPod, "oldObject")];
    expression.respelled(&policy.variables, |input| {
        let (_, name) = pods.iter().find(|(it, _)| *it as usize == input)?;
        Some(format!(
            "(request.resource.resource == 'pods' ? {name} : request.resource.resource == 'cronjobs' \
             ? {name}.spec.jobTemplate.spec.template : {name}.spec.template)"
        ))
    })
}

/// In parentheses, which a comment at its end must not swallow.
pub fn enclosed(text: &str) -> String {
    let ending = if text.contains("//") { "\n" } else { "" };
    format!("({}{ending})", text.trim_end())
}

/// `operator` is `&&` or `||`.
pub fn joined(terms: &[String], operator: &str) -> String {
    match terms {
        [] => (operator == "&&").to_string(),
        _ => Vec::from_iter(terms.iter().map(|it| enclosed(it))).join(&format!(" {operator} ")),
    }
}
