//! Writes a parameter from the policy files into the native policy itself, as a CEL literal.
//!
//! As an object of its own it could be deleted, or go unseen by the API server, and the policy
//! would then deny all that it matches.

use admission::cel::enclosed;
use admission_policy::{Binding, Parameter, Rule};
use serde_json::{Value, json};

use crate::program::Program;

const VARIABLE: &str = "lambdaAdmissionParams";
/// The API server parses expressions of up to 100,000 characters, and only so deep. A parameter
/// beyond these limits stays an object.
const LONGEST: usize = 90_000;
const DEEPEST: usize = 24;
/// For all the copies that match conditions need. etcd takes 1.5 MiB of an object.
const MOST_BYTES_IN_CONDITIONS: usize = 300_000;

/// The rule once for each of its constants, with the bindings that have it. Those that have
/// none come first, together.
pub fn split(rule: &Rule, program: &Program, all: &[Parameter]) -> Vec<(Rule, Option<String>)> {
    let mut parts = Vec::<(Rule, Option<String>)>::new();
    for binding in &rule.bindings {
        let constant = of(binding, all).filter(|it| fits_in_conditions(it, program));
        match parts.iter_mut().find(|(_, it)| *it == constant) {
            Some((part, _)) => part.bindings.push(binding.clone()),
            None => {
                let mut part = rule.clone();
                part.bindings = vec![binding.clone()];
                parts.push((part, constant));
            }
        }
    }
    parts.sort_by_key(|(_, constant)| constant.is_some());
    parts
}

fn of(binding: &Binding, all: &[Parameter]) -> Option<String> {
    let parameters = binding.parameters.as_ref()?;
    let [place] = parameters.selected[..] else {
        return None;
    };
    let object = serde_json::from_str(all[place].object.get()).ok()?;
    literal(&object).filter(|_| !parameters.is_per_namespace)
}

/// A JSON value in CEL, unless that is longer or deeper than the API server parses.
pub fn literal(value: &Value) -> Option<String> {
    literal_within(value, DEEPEST).filter(|it| it.len() <= LONGEST)
}

/// A match condition can read no variable, so each that needs the constant has a copy.
fn fits_in_conditions(constant: &str, program: &Program) -> bool {
    let conditions = program.conditions.iter().map(|it| it.text());
    let reading = conditions.filter(|it| may_read_params(it));
    let lengths = Vec::from_iter(reading.map(|it| it.len() + constant.len()));
    lengths.iter().all(|&it| it <= LONGEST)
        && lengths.iter().sum::<usize>() <= MOST_BYTES_IN_CONDITIONS
}

/// Every value is `dyn`, as in `params`. The API server also refuses a literal of mixed types.
fn literal_within(value: &Value, depth: usize) -> Option<String> {
    let inner = |it| literal_within(it, depth.checked_sub(1)?);
    let text = match value {
        Value::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(inner).collect();
            format!("[{}]", items?.join(", "))
        }
        Value::Object(members) => {
            let member = |(key, it)| Some(format!("{}: {}", json!(key), inner(it)?));
            let members: Option<Vec<_>> = members.iter().map(member).collect();
            format!("{{{}}}", members?.join(", "))
        }
        Value::Number(number) if !number.is_i64() => format!("{:e}", number.as_f64()?),
        // JSON's strings are CEL's too, so users' text stays text.
        scalar => scalar.to_string(),
    };
    Some(format!("dyn({text})"))
}

fn may_read_params(expression: &str) -> bool {
    expression.contains("params")
}

/// Has each expression of a native policy's `spec` see `constant` as `params`.
pub fn write_into(spec: &mut Value, constant: &str) {
    for validation in items(spec, "validations") {
        let text = validation["expression"].as_str().unwrap_or_default();
        // The API server's own default would quote what is added here.
        if validation["message"].is_null() && may_read_params(text) {
            let text = text.trim().replace(['\r', '\n'], " ");
            validation["message"] = format!("failed expression: {text}").into();
        }
    }
    let variable = format!("variables.{VARIABLE}");
    for (list, pointer, params) in [
        ("matchConditions", "/expression", constant),
        ("variables", "/expression", &variable),
        ("validations", "/expression", &variable),
        ("validations", "/messageExpression", &variable),
        ("auditAnnotations", "/valueExpression", &variable),
        ("mutations", "/applyConfiguration/expression", &variable),
        ("mutations", "/jsonPatch/expression", &variable),
    ] {
        for expression in items(spec, list).filter_map(|it| it.pointer_mut(pointer)) {
            if let Some(text) = expression.as_str().filter(|it| may_read_params(it)) {
                // This stands for `cel.bind`, which the API server lacks.
                *expression = format!("[{params}].map(params, {})[0]", enclosed(text)).into();
            }
        }
    }
    let definition = json!({"name": VARIABLE, "expression": constant});
    let others = Vec::from_iter(items(spec, "variables").map(Value::take));
    spec["variables"] = [definition].into_iter().chain(others).collect();
}

fn items<'a>(spec: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    spec.get_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}
