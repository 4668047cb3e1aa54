//! `sigs.k8s.io/yaml`, which kubectl reads manifests with too.

use admission_manifest::{Dialect, Node};
use admission_value::{Budget, Error, Result, Value};

use crate::json::Numbers;

/// The most memory that the parser's nodes take for a byte of text.
const MEMORY_PER_BYTE: usize = 48;

/// The first document of `text` that is not empty, or null. A whole number is an `Int`.
pub fn unmarshal<'a>(text: &str, budget: &mut Budget) -> Result<Value<'a>> {
    unmarshal_with(Numbers::IntsIfWhole, text, budget)
}

/// As [`unmarshal`], with a choice of what stands for numbers.
pub fn unmarshal_with<'a>(numbers: Numbers, text: &str, budget: &mut Budget) -> Result<Value<'a>> {
    budget.has_room_for(text.len().saturating_mul(MEMORY_PER_BYTE))?;
    budget.spend(text.len())?;
    match admission_manifest::parse(text.to_owned(), Dialect::Kubectl).next() {
        None => Ok(Value::Null),
        Some(Ok(document)) => read(&document, numbers, budget),
        Some(Err(error)) => Err(Error::failed(format!("yaml: {error}"))),
    }
}

fn read<'a>(node: &Node, numbers: Numbers, budget: &mut Budget) -> Result<Value<'a>> {
    budget.spend(1)?;
    budget.allocate_values(3)?;
    if let Some(items) = node.items() {
        let items = items.iter().map(|item| read(item, numbers, budget));
        return Ok(items.collect::<Result<Vec<_>>>()?.into());
    }
    if let Some(entries) = node.entries() {
        let entries = entries.iter().map(|(key, value)| {
            budget.allocate(size_of::<Value<'_>>() + key.len())?;
            Ok((key.clone().into(), read(value, numbers, budget)?))
        });
        return Ok(Value::map(entries.collect::<Result<_>>()?));
    }
    Ok(match node.to_value() {
        serde_json::Value::Bool(it) => it.into(),
        serde_json::Value::String(text) => budget.allocate(text.len()).map(|()| text.into())?,
        other => other.as_f64().map_or(Value::Null, |it| numbers.value(it)),
    })
}
