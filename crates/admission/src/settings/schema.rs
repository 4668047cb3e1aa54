//! The JSON Schema of the settings document, generated from the types that read it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::{General, Overrides, Settings};
use crate::WebhookSpec;

/// The schema of one webhook's section.
#[derive(Debug)]
pub struct SectionSchema {
    function: &'static str,
    properties: Map<String, Value>,
}

impl SectionSchema {
    /// The schema of a section whose own keys are read as `Own`.
    pub fn of<Own: JsonSchema>(webhook: &WebhookSpec) -> Self {
        let mut properties = properties_of::<Overrides>();
        properties.extend(properties_of::<Own>());
        Self {
            function: webhook.function,
            properties,
        }
    }
}

impl Settings {
    /// The JSON Schema (draft 7) of a document with these sections.
    pub fn schema(sections: impl IntoIterator<Item = SectionSchema>) -> Value {
        let mut schema = schema_of::<General>();
        let mut functions = Vec::new();
        for SectionSchema {
            function,
            properties,
        } in sections
        {
            functions.push(function);
            schema["properties"][function] = json!({
                "description": format!("Settings of the {function} function."),
                "type": ["object", "null"],
                "additionalProperties": false,
                "properties": properties,
            });
        }
        let exemption = &mut schema["properties"]["exemptions"]["items"];
        exemption["properties"]["webhooks"]["items"]["enum"] = json!(functions);
        schema["title"] = json!("lambda-admission settings");
        schema
    }
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().into()
}

fn properties_of<T: JsonSchema>() -> Map<String, Value> {
    schema_of::<T>()["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default()
}
