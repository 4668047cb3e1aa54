//! What the API server's Go types do to each field of Kubernetes' own kinds.
//!
//! `make generated` writes the table from the answers of a real API server.

use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub const METADATA: &str = "meta.v1.ObjectMeta";

/// A struct's fields. One that is kept just as it is written is not among them.
pub type Fields = BTreeMap<String, Field>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Field {
    /// The name of its type or, for a list or a map, of the type of its values.
    pub r#type: String,
    pub is_map: bool,
    /// Whether `""`, `0`, `false`, `[]` or `{}` is the same as leaving it out.
    pub omits_zero: bool,
    /// What it is when it is left out, which may be null.
    #[serde(deserialize_with = "even_if_null")]
    pub default: Option<Value>,
    /// How `kubectl apply` merges it: `merge`, `retainKeys` or `replace`.
    patch_strategy: Vec<String>,
    /// The field that tells a merged list's items apart.
    pub merge_key: Option<String>,
}

impl Field {
    pub fn is_patched_by(&self, strategy: &str) -> bool {
        self.patch_strategy.iter().any(|it| it == strategy)
    }
}

fn even_if_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

/// A row is parsed when it is first needed.
static TABLE: LazyLock<HashMap<&str, (&str, OnceLock<Fields>)>> = LazyLock::new(|| {
    let rows = include_str!("go_types.tsv").lines();
    rows.filter_map(|row| row.split_once('\t'))
        .map(|(name, json)| (name, (json, OnceLock::new())))
        .collect()
});

/// `None` for a type that is no struct, or not one of Kubernetes' own.
pub fn fields_of(name: &str) -> Option<&'static Fields> {
    let (json, fields) = TABLE.get(name)?;
    Some(fields.get_or_init(|| serde_json::from_str(json).expect("the table is generated")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_parses() {
        assert!(TABLE.len() > 400);
        assert!(TABLE.keys().all(|name| fields_of(name).is_some()));
    }
}
