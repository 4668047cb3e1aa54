//! Converts OpenAPI to a [`Schema`]: an API server's, for the table, and a CRD's.

use std::collections::BTreeMap;

use admission::unstructured::{items, text};
use serde_json::{Value as Json, json};

use crate::schema::{METADATA, Schema, Schemas};

/// The text of `schemas.tsv`, from all the `components.schemas` of an API server's `/openapi/v3`.
pub fn table_of(schemas: &Json) -> String {
    let mut rows = BTreeMap::new();
    for (name, schema) in entries(schemas) {
        let kinds = items(&schema["x-kubernetes-group-version-kind"]);
        // No list is ever admitted.
        if !kinds.is_empty() && name.ends_with("List") {
            continue;
        }
        rows.insert(short(name), schema_of(schema, schemas));
        // What has several kinds, such as DeleteOptions, is in every group, and is never stored.
        if let [it] = kinds {
            rows.insert(
                key(text(&it["group"]), text(&it["version"]), text(&it["kind"])),
                Schema::Named(short(name)),
            );
        }
    }
    rows.iter()
        .map(|(name, schema)| format!("{name}\t{}\n", json!(schema)))
        .collect()
}

/// One for each of its versions that has a schema.
pub fn schemas_of_crd(crd: &Json) -> Schemas {
    let spec = &crd["spec"];
    let of_version = |version: &Json| {
        let mut schema = version["schema"]["openAPIV3Schema"].as_object()?.clone();
        schema.insert("x-kubernetes-embedded-resource".to_owned(), true.into());
        let name = key(
            text(&spec["group"]),
            text(&version["name"]),
            text(&spec["names"]["kind"]),
        );
        Some((name, schema_of(&schema.into(), &Json::Null)))
    };
    items(&spec["versions"])
        .iter()
        .filter_map(of_version)
        .collect()
}

fn schema_of(schema: &Json, all: &Json) -> Schema {
    if let Some(name) = referent(schema) {
        let mut own = all[name].clone();
        return match schema.get("x-kubernetes-map-type") {
            Some(merging) => {
                own["x-kubernetes-map-type"] = merging.clone();
                schema_of(&own, all)
            }
            None => Schema::Named(short(name)),
        };
    }
    match text(&schema["type"]) {
        "string" => Schema::String,
        "integer" => Schema::Integer,
        "number" => Schema::Number,
        "boolean" => Schema::Boolean,
        "array" => list_of(schema, all),
        "object" => map_of(schema, all),
        _ if schema["oneOf"].is_array() || schema["x-kubernetes-int-or-string"] == true => {
            Schema::Scalar
        }
        _ => Schema::Any,
    }
}

fn list_of(schema: &Json, all: &Json) -> Schema {
    let written = &schema["items"];
    let item = schema_of(written, all).into();
    match text(&schema["x-kubernetes-list-type"]) {
        "set" => Schema::Set(item),
        "map" => {
            let fields = &referent(written).map_or(written, |name| &all[name])["properties"];
            let keys = items(&schema["x-kubernetes-list-map-keys"])
                .iter()
                .map(text);
            Schema::Keyed(
                keys.map(|key| (key.to_owned(), fields[key]["default"].clone()))
                    .collect(),
                item,
            )
        }
        _ => Schema::List(item),
    }
}

fn map_of(schema: &Json, all: &Json) -> Schema {
    let mut fields = BTreeMap::from_iter(
        entries(&schema["properties"]).map(|(name, it)| (name.clone(), schema_of(it, all))),
    );
    let is_open = fields.is_empty() || schema["x-kubernetes-preserve-unknown-fields"] == true;
    let others = match &schema["additionalProperties"] {
        Json::Null | Json::Bool(false) => is_open.then_some(Schema::Any),
        others => Some(schema_of(others, all)),
    };
    if schema["x-kubernetes-embedded-resource"] == true {
        let common = [
            ("apiVersion", Schema::String),
            ("kind", Schema::String),
            ("metadata", Schema::Named(METADATA.to_owned())),
        ];
        fields.extend(common.map(|(name, schema)| (name.to_owned(), schema)));
    }
    Schema::Map {
        fields,
        others: others.map(Box::new),
        is_atomic: schema["x-kubernetes-map-type"] == "atomic",
    }
}

fn referent(schema: &Json) -> Option<&str> {
    let reference = schema["$ref"]
        .as_str()
        .or(schema["allOf"][0]["$ref"].as_str())?;
    reference.strip_prefix("#/components/schemas/")
}

/// `io.k8s.api.core.v1.Pod` is `core.v1.Pod`.
fn short(name: &str) -> String {
    let start = name
        .rmatch_indices('.')
        .nth(2)
        .map_or(0, |(dot, _)| dot + 1);
    name[start..].to_owned()
}

fn key(group: &str, version: &str, kind: &str) -> String {
    format!("{group}/{version} {kind}")
        .trim_start_matches('/')
        .to_owned()
}

fn entries(value: &Json) -> impl Iterator<Item = (&String, &Json)> {
    value.as_object().into_iter().flatten()
}
