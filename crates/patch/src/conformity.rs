//! Whether a value is of its field's type.

use admission_value::Value;

use crate::error::{Path, Result};
use crate::json::members;
use crate::schema::Shape;

pub(crate) const UNDECLARED: &str = "field not declared in schema";

/// The value itself, and not its parts.
pub(crate) fn ensure_type(value: &Value<'_>, shape: &Shape, path: &Path<'_>) -> Result<()> {
    use Value::{Bool, Double, Int, List, Map, Null, String};
    let (fits, expected) = match shape {
        Shape::Any | Shape::Unknown | Shape::Named(_) => (!matches!(value, Null), "a value"),
        Shape::String => (matches!(value, String(_)), "string"),
        Shape::Integer => (matches!(value, Int(_)), "int"),
        Shape::Number => (matches!(value, Int(_) | Double(_)), "a number"),
        Shape::Boolean => (matches!(value, Bool(_)), "bool"),
        Shape::Scalar => (
            matches!(value, String(_) | Int(_) | Double(_)),
            "a string or a number",
        ),
        Shape::List(_) | Shape::Set(_) | Shape::Keyed(..) => (matches!(value, List(_)), "list"),
        Shape::Map { .. } => (matches!(value, Map(_)), "map"),
    };
    fits.then_some(())
        .ok_or_else(|| path.error(format!("expected {expected}, got {}", value.type_name())))
}

/// The value and all its parts, as Go decodes them: a null is the field's zero.
pub(crate) fn ensure_decodes(value: &Value<'_>, shape: &Shape, path: &Path<'_>) -> Result<()> {
    if matches!(value, Value::Null) || matches!(shape, Shape::Any | Shape::Unknown) {
        return Ok(());
    }
    ensure_type(value, shape, path)?;
    if let Value::List(items) = value {
        for (index, item) in items.iter().enumerate() {
            ensure_decodes(item, shape.item(), &Path::Item(path, index))?;
        }
    }
    members(value).try_for_each(|(key, member)| {
        let path = Path::Member(path, key);
        ensure_decodes(
            member,
            shape.member(key).ok_or_else(|| path.error(UNDECLARED))?,
            &path,
        )
    })
}
