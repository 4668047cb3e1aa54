//! CEL as text, for an API server.

use admission_cel_expressions::Expression;
use admission_policy::{Format, Input, Policy, template_path};

/// What begins the name of a variable's copy for the old object.
pub const OLD_VARIABLE_PREFIX: &str = "lambdaAdmissionOld_";

/// One of the policy's own expressions. Kubernetes' are as their authors wrote them.
pub fn of(expression: &Expression, policy: &Policy) -> String {
    below("Object", expression, policy)
}

/// The same, where the API server wants a bool and refuses a `dyn`.
pub fn as_bool(expression: &Expression, policy: &Policy) -> String {
    let text = of(expression, policy);
    if expression.may_be_untyped() {
        format!("{} ? true : false", enclosed(&text))
    } else {
        text
    }
}

/// With the old object in place of the new one.
pub fn for_the_old_object(expression: &Expression, policy: &Policy) -> String {
    let input = |input| match input {
        _ if input == Input::Object as usize => Some("oldObject".to_owned()),
        _ if input == Input::Pod as usize => pod(Input::OldPod as usize),
        _ => pod(input),
    };
    let renamed = expression.with_variable_prefix(OLD_VARIABLE_PREFIX);
    renamed.respelled(&policy.variables, input, "Object")
}

/// With a `request` that has no type, so that no misspelt field makes the API server refuse it.
pub fn for_a_webhook(expression: &Expression, policy: &Policy) -> String {
    let input = |input| match input {
        _ if input == Input::Request as usize => Some("dyn(request)".to_owned()),
        _ => pod(input),
    };
    expression.respelled(&policy.variables, input, "Object")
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
    expression.respelled(&policy.variables, pod, root)
}

/// The text for the inputs of autogen, which are a Pod or a controller's pod template.
fn pod(input: usize) -> Option<String> {
    let pods = [(Input::Pod, "object"), (Input::OldPod, "oldObject")];
    let (_, name) = pods.iter().find(|(it, _)| *it as usize == input)?;
    Some(by_resource(
        name,
        &format!("{name}.spec.jobTemplate.spec.template"),
        &format!("{name}.spec.template"),
    ))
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
