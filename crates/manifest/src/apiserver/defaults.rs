//! An object as the API server decodes it: with defaults filled in, zero values dropped and
//! quantities respelled.
//!
//! A policy is given that form. And since an old violation passes while the pod spec is unchanged,
//! a file has to compare equal to its stored self.

mod conditional;

use admission::Quantity;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::custom::Definition;
use super::go_types::{self, Field, METADATA};
use super::kinds::Kind;
use super::without_nulls;

const QUANTITY: &str = "api.resource.Quantity";

/// Fills in the defaults of a workload's pod spec, and nothing else.
pub(super) fn fill(deployment: &mut Value) {
    if let Some(pod) = deployment.pointer_mut("/spec/template/spec") {
        decode("core.v1.PodSpec", pod);
    }
}

/// `object` as admission control first sees it. A custom kind's defaults are in its `definition`.
pub fn decoded(
    kind: &Kind,
    definition: Option<&Definition>,
    namespace: Option<&str>,
    object: &Value,
) -> Value {
    let (name, mut object) = (kind.type_name(), object.clone());
    if kind.is_built_in() {
        decode(&name, &mut object);
    } else {
        let metadata = object.get_mut("metadata").map(Value::take);
        match definition {
            Some(definition) => definition.fill_in_defaults(&mut object),
            None => object = without_nulls(&object),
        }
        if let Some(mut metadata) = metadata {
            decode(METADATA, &mut metadata);
            object["metadata"] = metadata;
        }
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("namespace");
        metadata.extend(namespace.map(|it| ("namespace".to_owned(), it.into())));
    }
    object
}

/// Does to `value` what reading it into the Go type of that name, and writing it again, would.
pub(super) fn decode(type_name: &str, value: &mut Value) {
    match (type_name, &mut *value) {
        (_, Value::Array(items)) => items.iter_mut().for_each(|it| decode(type_name, it)),
        (QUANTITY, _) => respell(value),
        ("meta.v1.Time", Value::String(time)) => in_utc(time, "%FT%TZ"),
        ("meta.v1.MicroTime", Value::String(time)) => in_utc(time, "%FT%T%.6fZ"),
        ("string" | "bytes", Value::Null) => *value = "".into(),
        ("bytes", Value::String(base64)) => base64.retain(|it| !matches!(it, '\r' | '\n')),
        _ => decode_struct(type_name, value),
    }
}

fn decode_struct(type_name: &str, value: &mut Value) {
    let Some(fields) = go_types::fields_of(type_name) else {
        return;
    };
    if value.is_null() {
        *value = Map::new().into();
    }
    let Value::Object(members) = value else {
        return;
    };
    members.retain(|key, member| {
        let field = fields.get(key);
        if member.is_null() || is_zero(member) && field.is_some_and(|it| it.omits_zero) {
            return false;
        }
        field.into_iter().for_each(|it| decode_field(it, member));
        true
    });
    conditional::fill(type_name, value);
    for (key, field) in fields {
        if let Some(default) = field.default.as_ref().filter(|_| value.get(key).is_none()) {
            value[key] = default.clone();
            if default.is_object() {
                decode_field(field, &mut value[key]);
            }
        }
    }
}

fn decode_field(field: &Field, value: &mut Value) {
    match value {
        Value::Object(map) if field.is_map => {
            map.values_mut().for_each(|it| decode(&field.r#type, it));
            if field.r#type == QUANTITY {
                map.values_mut().for_each(round_up_to_thousandths);
            }
        }
        _ => decode(&field.r#type, value),
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        scalar => *scalar == "" || *scalar == 0 || *scalar == false,
    }
}

fn respell(value: &mut Value) {
    let text = match &*value {
        Value::Null => "0".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    if let Ok(quantity) = text.parse::<Quantity>() {
        *value = quantity.to_string().into();
    }
}

/// A list of resources holds nothing finer. `value` has been respelled.
fn round_up_to_thousandths(value: &mut Value) {
    let in_thousandths = |(suffix, per_thousandth): (char, u128)| {
        let count: u128 = value.as_str()?.strip_suffix(suffix)?.parse().ok()?;
        Some(count.div_ceil(per_thousandth))
    };
    if let Some(count) = [('u', 1000), ('n', 1_000_000)]
        .into_iter()
        .find_map(in_thousandths)
    {
        *value = format!("{count}m").into();
        respell(value);
    }
}

fn in_utc(time: &mut String, format: &str) {
    if let Ok(parsed) = time.parse::<Timestamp>() {
        *time = parsed.strftime(format).to_string();
    }
}
