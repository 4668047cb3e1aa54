//! The keys that only an ImageValidatingPolicy has, as its author writes them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// Their names, under `spec`.
pub const KEYS: [&str; 6] = [
    "attestations",
    "attestors",
    "credentials",
    "images",
    "matchImageReferences",
    "validationConfigurations",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    pub name: String,
    pub intoto: Option<InToto>,
    pub referrer: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InToto {
    pub r#type: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestor {
    pub name: String,
    pub cosign: Option<Cosign>,
    pub notary: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cosign {
    pub key: Option<Key>,
    pub keyless: Option<Keyless>,
    pub certificate: Option<Certificates>,
    pub source: Source,
    pub ctlog: Logs,
    pub tuf: Option<IgnoredAny>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Key {
    pub data: String,
    pub kms: String,
    pub expression: String,
    pub hash_algorithm: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keyless {
    pub identities: Vec<Identity>,
    #[serde(default)]
    pub roots: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Identity {
    pub issuer: String,
    pub issuer_reg_exp: String,
    pub subject: String,
    pub subject_reg_exp: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Certificates {
    pub cert: ValueOrExpression,
    pub cert_chain: ValueOrExpression,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ValueOrExpression {
    pub value: String,
    pub expression: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Source {
    pub repository: String,
    #[serde(rename = "PullSecrets")]
    pub pull_secrets: Vec<SecretReference>,
    pub tag_prefix: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretReference {
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Logs {
    /// No log is called. An entry's key says which log it is from.
    #[serde(rename = "url")]
    _url: String,
    pub rekor_pub_key: String,
    pub ct_log_pub_key: String,
    pub tsa_cert_chain: String,
    pub insecure_ignore_tlog: bool,
    #[serde(rename = "insecureIgnoreSCT")]
    pub insecure_ignore_sct: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Extractor {
    pub name: String,
    pub expression: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageMatch {
    pub glob: String,
    pub expression: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ValidationConfigurations {
    pub mutate_digest: Option<bool>,
    pub verify_digest: Option<bool>,
    pub required: Option<bool>,
}
