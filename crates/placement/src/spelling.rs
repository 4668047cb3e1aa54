//! CEL as text, for an API server.

use admission_cel::Expression;
use admission_policy::{Format, Input, Policy, template_path};

/// One of the policy's own expressions. Kubernetes' are as their authors wrote them.
pub fn of(expression: &Expression, policy: &Policy) -> String {
    below("Object", expression, policy)
}

/// A mutation. Under autogen, it is one for the pod template where the object has one.
pub fn of_mutation(expression: &Expression, policy: &Policy) -> String {
    if !policy.mutates_templates {
        return of(expression, policy);
    }
    let [pods, cron_jobs, others] = [("", "pods"), ("batch", "cronjobs"), ("apps", "deployments")]
        .map(|(group, resource)| {
            let path = template_path(group, resource);
            let name = |depth| [&["Object"], &path[..depth]].concat().join(".");
            let template = enclosed(&below(&name(path.len()), expression, policy));
            (0..path.len()).rfold(template, |inner, depth| {
                format!("{}{{{}: {inner}}}", name(depth), path[depth])
            })
        });
    by_resource(&pods, &cron_jobs, &others)
}

/// With what was named `Object` named `root`.
fn below(root: &str, expression: &Expression, policy: &Policy) -> String {
    if policy.format == Format::Kubernetes {
        return expression.text().to_owned();
    }
    let pods = [(Input::Pod, "object"), (Input::OldPod, "oldObject")];
    let spelling = |input| {
        let (_, name) = pods.iter().find(|(it, _)| *it as usize == input)?;
        Some(by_resource(
            name,
            &format!("{name}.spec.jobTemplate.spec.template"),
            &format!("{name}.spec.template"),
        ))
    };
    expression.respelled(&policy.variables, spelling, root)
}

fn by_resource(pods: &str, cron_jobs: &str, others: &str) -> String {
    format!(
        "(request.resource.resource == 'pods' ? {pods} : request.resource.resource == 'cronjobs' \
         ? {cron_jobs} : {others})"
    )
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
