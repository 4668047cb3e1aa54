//! The parts of a rule that are about images, as their authors write them.

use std::collections::BTreeMap;

use admission_image::RegistryCredentials;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Verification {
    pub r#type: Type,
    pub failure_action: Option<super::FailureAction>,
    pub image_references: Vec<String>,
    pub skip_image_references: Vec<String>,
    pub attestors: Vec<AttestorSet>,
    pub attestations: Vec<Attestation>,
    pub annotations: BTreeMap<String, String>,
    pub repository: String,
    pub image_registry_credentials: RegistryCredentials,
    pub validate: Validation,
    pub mutate_digest: Option<bool>,
    pub verify_digest: Option<bool>,
    pub required: Option<bool>,
    pub use_cache: Option<bool>,
    /// The referrers are always searched.
    #[serde(rename = "cosignOCI11")]
    _cosign_oci_11: bool,
    /// This field and those below are the deprecated forms of `imageReferences` and `attestors`.
    pub image: String,
    pub key: String,
    pub roots: String,
    pub subject: String,
    pub issuer: String,
    pub additional_extensions: BTreeMap<String, String>,
}

/// `Cosign` and `SigstoreBundle` mean the same here: both layouts are searched, as by `cosign verify`.
#[derive(Default, PartialEq, Eq, Deserialize)]
pub enum Type {
    #[default]
    Cosign,
    SigstoreBundle,
    Notary,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AttestorSet {
    pub count: Option<usize>,
    pub entries: Vec<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Attestation {
    pub name: String,
    pub r#type: String,
    pub predicate_type: String,
    pub attestors: Vec<AttestorSet>,
    pub conditions: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Validation {
    pub message: String,
    pub deny: Option<super::Deny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Extractor {
    pub path: String,
    pub key: String,
    pub value: String,
    pub jmes_path: String,
    #[serde(rename = "name")]
    _name: String,
}

/// A context entry's `imageRegistry`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ImageRegistry {
    pub reference: String,
    #[serde(default)]
    pub jmes_path: String,
    #[serde(default)]
    pub image_registry_credentials: RegistryCredentials,
}
