//! CEL as text, for an API server.

use admission::cel::enclosed;
use admission_cel_expressions::Expression;
use admission_policy::template_path;
use serde_json::{Value, json};

use crate::inputs::Input;
use crate::program::{Format, Program};

/// What begins the name of a variable's copy for the old object.
pub const OLD_VARIABLE_PREFIX: &str = "lambdaAdmissionOld_";

/// One of the policy's own expressions. Kubernetes' are as their authors wrote them.
pub fn of(expression: &Expression, program: &Program) -> String {
    below("Object", expression, program)
}

/// The same, where the API server wants a bool and refuses a `dyn`.
pub fn as_bool(expression: &Expression, program: &Program) -> String {
    let text = of(expression, program);
    if expression.may_be_untyped() {
        format!("{} ? true : false", enclosed(&text))
    } else {
        text
    }
}

/// With the old object in place of the new one.
pub fn for_the_old_object(expression: &Expression, program: &Program) -> String {
    let input = |input| match input {
        _ if input == Input::Object as usize => Some("oldObject".to_owned()),
        _ if input == Input::Pod as usize => pod(Input::OldPod as usize),
        _ => pod(input),
    };
    let renamed = expression.with_variable_prefix(OLD_VARIABLE_PREFIX);
    renamed.respelled(&program.variables, input, "Object")
}

/// With a `request` that has no type, so that no misspelt field makes the API server refuse it.
pub fn for_a_webhook(expression: &Expression, program: &Program) -> String {
    let input = |input| match input {
        _ if input == Input::Request as usize => Some("dyn(request)".to_owned()),
        _ => pod(input),
    };
    expression.respelled(&program.variables, input, "Object")
}

/// A mutation. Under autogen, it is one for the pod template where the object has one.
pub fn of_mutation(expression: &Expression, program: &Program) -> String {
    if !program.mutates_templates {
        return of(expression, program);
    }
    let [pods, cron_jobs, others] = [("", "pods"), ("batch", "cronjobs"), ("apps", "deployments")]
        .map(|(group, resource)| {
            let path = template_path(group, resource);
            let name = |depth| [&["Object"], &path[..depth]].concat().join(".");
            let template = enclosed(&below(&name(path.len()), expression, program));
            (0..path.len()).rfold(template, |inner, depth| {
                format!("{}{{{}: {inner}}}", name(depth), path[depth])
            })
        });
    by_resource(&pods, &cron_jobs, &others)
}

/// With what was named `Object` named `root`.
fn below(root: &str, expression: &Expression, program: &Program) -> String {
    if program.format == Format::Kubernetes {
        return expression.text().to_owned();
    }
    expression.respelled(&program.variables, pod, root)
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

/// Without the members that are empty.
pub fn pruned(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value != "" && *value != json!([]));
    }
    object
}
