//! What the API server checks by itself: a custom resource's schema, and a Deployment's types.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::kinds::Kind;
use super::{deployment, metadata};

/// One mistake in a long list should not bury the rest of the report.
const MAX_FAULTS: usize = 100;

/// By the name of the CRD.
pub struct Schemas(HashMap<String, Schema>);

impl Schemas {
    pub fn of(crds: &[&str]) -> Result<Self> {
        let mut schemas = HashMap::new();
        for crd in crate::documents(&crds.join("\n---\n"))? {
            let name = crd["metadata"]["name"]
                .as_str()
                .context("a CRD has no name")?;
            let mut schema =
                Schema::deserialize(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])?;
            // The API server has rules of its own for the first, and ignores the second in a write.
            for field in ["metadata", "status"] {
                schema.properties.insert(
                    field.to_owned(),
                    Schema {
                        keeps_unknown_fields: true,
                        ..Schema::default()
                    },
                );
            }
            schemas.insert(name.to_owned(), schema);
        }
        Ok(Self(schemas))
    }

    fn get(&self, kind: &Kind) -> Option<&Schema> {
        self.0.get(&format!("{}.{}", kind.resource, kind.group))
    }

    /// Drops nulls and unknown fields. kubectl asks for the latter to be refused.
    pub fn prune(&self, kind: &Kind, object: &mut Value) -> Vec<Fault> {
        let mut faults = Faults::default();
        if let Some(schema) = self.get(kind) {
            schema.prune(object, &Path::Root, &mut faults);
        }
        faults.0
    }

    pub fn validate(&self, kind: &Kind, object: &Value) -> Vec<Fault> {
        let mut faults = Faults::default();
        metadata::validate(kind, &object["metadata"], &mut faults);
        if let Some(schema) = self.get(kind) {
            schema.validate(object, &Path::Root, &mut faults);
        } else if kind.group == "apps" && kind.name == "Deployment" {
            deployment::validate(object, &mut faults);
        }
        faults.0
    }
}

/// The keywords that the shipped CRDs use. Any other is an error, so none is silently ignored.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Schema {
    r#type: Option<String>,
    properties: BTreeMap<String, Schema>,
    additional_properties: Option<Box<Schema>>,
    items: Option<Box<Schema>>,
    required: Vec<String>,
    r#enum: Vec<String>,
    minimum: Option<i64>,
    min_items: usize,
    format: Option<String>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    is_int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    keeps_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-map-type")]
    _map_type: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

impl Schema {
    fn field(&self, key: &str) -> Option<&Schema> {
        self.properties
            .get(key)
            .or(self.additional_properties.as_deref())
    }

    fn prune(&self, value: &mut Value, path: &Path<'_>, faults: &mut Faults) {
        match (value, &self.items) {
            (Value::Object(fields), _) => fields.retain(|key, value| {
                let path = Path::Field(path, key);
                let Some(schema) = self.field(key) else {
                    if !self.keeps_unknown_fields {
                        faults.add(&path, "unknown field", "correct its spelling, or remove it");
                    }
                    return self.keeps_unknown_fields;
                };
                schema.prune(value, &path, faults);
                !value.is_null()
            }),
            (Value::Array(items), Some(schema)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    schema.prune(item, &Path::Item(path, index), faults);
                }
            }
            _ => {}
        }
    }

    fn validate(&self, value: &Value, path: &Path<'_>, faults: &mut Faults) {
        if let Some(expected) = self.expectation_not_met_by(value) {
            return faults.add(
                path,
                &format!("must be {expected}"),
                &format!("make it {expected}"),
            );
        }
        if let Value::Object(fields) = value {
            for key in self
                .required
                .iter()
                .filter(|key| !fields.contains_key(*key))
            {
                faults.add(&Path::Field(path, key), "Required value", "add it");
            }
            for (key, value) in fields {
                if let Some(schema) = self.field(key) {
                    schema.validate(value, &Path::Field(path, key), faults);
                }
            }
        }
        if let (Value::Array(items), Some(schema)) = (value, &self.items) {
            for (index, item) in items.iter().enumerate() {
                schema.validate(item, &Path::Item(path, index), faults);
            }
        }
    }

    fn expectation_not_met_by(&self, value: &Value) -> Option<String> {
        let actual = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_i64() => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        let integer = value.as_i64();
        Some(
            if let Some(expected) = self.r#type.as_ref().filter(|expected| *expected != actual) {
                format!("of type {expected}")
            } else if self.is_int_or_string && !matches!(actual, "integer" | "string") {
                "an integer or a string".to_owned()
            } else if !self.r#enum.is_empty() && !self.r#enum.iter().any(|allowed| value == allowed)
            {
                format!("one of {}", self.r#enum.join(", "))
            } else if let Some(minimum) = self
                .minimum
                .filter(|&minimum| integer.is_some_and(|n| n < minimum))
            {
                format!("at least {minimum}")
            } else if self.format.as_deref() == Some("int32")
                && integer.is_some_and(|n| i32::try_from(n).is_err())
            {
                "a 32-bit integer".to_owned()
            } else if value
                .as_array()
                .is_some_and(|items| items.len() < self.min_items)
            {
                format!("a list of at least {}", self.min_items)
            } else {
                return None;
            },
        )
    }
}

/// Spelled out only for a field that is at fault.
pub enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
}

impl std::fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Self::Root, key) => write!(f, "{key:.100}"),
            Self::Field(parent, key) => write!(f, "{parent}.{key:.100}"),
            Self::Item(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// Something that the API server refuses by itself.
pub struct Fault {
    pub field: String,
    pub message: String,
    pub fix: String,
}

#[derive(Default)]
pub struct Faults(Vec<Fault>);

impl Faults {
    pub fn add(&mut self, path: &dyn std::fmt::Display, message: &str, fix: &str) {
        if self.0.len() < MAX_FAULTS {
            self.0.push(Fault {
                field: path.to_string(),
                message: format!("{path}: {message}"),
                fix: fix.to_owned(),
            });
        }
    }
}
