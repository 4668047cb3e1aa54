//! What a CustomResourceDefinition makes the API server do to its objects.

use serde_json::Value;

use super::items;
use super::kinds::Kind;

/// One version of a CustomResourceDefinition.
pub struct Definition {
    /// The kind that this version defines.
    pub kind: Kind,
    schema: Value,
    /// If so, a write of the object cannot set its `status`.
    pub(super) has_status_subresource: bool,
}

impl Definition {
    /// One for each version. A document that is no CRD has none.
    pub fn all_in(crd: &Value) -> Vec<Self> {
        let text = |pointer| crd.pointer(pointer).and_then(Value::as_str);
        let (Some("CustomResourceDefinition"), Some(group), Some(name), Some(resource)) = (
            text("/kind"),
            text("/spec/group"),
            text("/spec/names/kind"),
            text("/spec/names/plural"),
        ) else {
            return Vec::new();
        };
        let of_version = |version: &Value| {
            Some(Self {
                kind: Kind {
                    group: group.to_owned(),
                    version: version["name"].as_str()?.to_owned(),
                    name: name.to_owned(),
                    resource: resource.to_owned(),
                    is_namespaced: text("/spec/scope") != Some("Cluster"),
                },
                schema: version["schema"]["openAPIV3Schema"].clone(),
                has_status_subresource: version["subresources"]["status"].is_object(),
            })
        };
        let versions = items(crd, "/spec/versions").iter();
        versions.filter_map(of_version).collect()
    }

    /// Also drops each null that the schema does not allow.
    pub fn fill_in_defaults(&self, object: &mut Value) {
        fill_in_defaults(object, &self.schema);
    }
}

/// Fills in the defaults of an OpenAPI schema, and drops each null that it does not allow.
pub fn fill_in_defaults(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(members) => {
            let schema_of = |key: &str| {
                (schema["properties"].get(key)).unwrap_or(&schema["additionalProperties"])
            };
            members.retain(|key, value| !value.is_null() || schema_of(key)["nullable"] == true);
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    members.entry(key).or_insert_with(|| default.clone());
                }
            }
            for (key, value) in members {
                fill_in_defaults(value, schema_of(key));
            }
        }
        Value::Array(items) => {
            (items.iter_mut()).for_each(|it| fill_in_defaults(it, &schema["items"]))
        }
        _ => {}
    }
}
