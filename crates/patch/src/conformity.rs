//! Whether a value is of its field's type.

use admission_value::Value;

use crate::error::{Path, Result};
use crate::json::members;
use crate::schema::Schema;

pub(crate) const UNDECLARED: &str = "field not declared in schema";

/// The value itself, and not its parts.
pub(crate) fn ensure_type(value: &Value<'_>, schema: &Schema, path: &Path<'_>) -> Result<()> {
    use Value::{Bool, Double, Int, List, Map, Null, String};
    let (fits, expected) = match schema {
        Schema::Any | Schema::Unknown | Schema::Named(_) => (!matches!(value, Null), "a value"),
        Schema::String => (matches!(value, String(_)), "string"),
        Schema::Integer => (matches!(value, Int(_)), "int"),
        Schema::Number => (matches!(value, Int(_) | Double(_)), "a number"),
        Schema::Boolean => (matches!(value, Bool(_)), "bool"),
        Schema::Scalar => (
            matches!(value, String(_) | Int(_) | Double(_)),
            "a string or a number",
        ),
        Schema::List(_) | Schema::Set(_) | Schema::Keyed(..) => (matches!(value, List(_)), "list"),
        Schema::Map { .. } => (matches!(value, Map(_)), "map"),
    };
    fits.then_some(())
        .ok_or_else(|| path.error(format!("expected {expected}, got {}", value.type_name())))
}

/// The value and all its parts, as Go decodes them: a null is the field's zero.
pub(crate) fn ensure_decodes(value: &Value<'_>, schema: &Schema, path: &Path<'_>) -> Result<()> {
    if matches!(value, Value::Null) || matches!(schema, Schema::Any | Schema::Unknown) {
        return Ok(());
    }
    ensure_type(value, schema, path)?;
    if let Value::List(items) = value {
        for (index, item) in items.iter().enumerate() {
            ensure_decodes(item, schema.item(), &Path::Item(path, index))?;
        }
    }
    members(value).try_for_each(|(key, member)| {
        let path = Path::Member(path, key);
        ensure_decodes(
            member,
            schema.member(key).ok_or_else(|| path.error(UNDECLARED))?,
            &path,
        )
    })
}
