//! A phase's bundle, kept in the cluster. With no function to hold it, a deploy that gives only
//! policies would otherwise lose the settings, and one that gives only settings the policies.

use std::io::{self, Read};

use admission_placement::LABELS;
use admission_policy::Phase;
use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde_json::{Value, json};

use super::{Natives, describe, text};
use crate::rights;

const KEY: &str = "bundle.json.gz";

fn empty(phase: Phase) -> Value {
    let metadata = json!({"name": rights::name(phase), "namespace": "kube-system", "labels": Value::from_iter(LABELS)});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

pub fn is_of(object: &Value, phase: Phase) -> bool {
    describe(object) == describe(&empty(phase))
}

pub fn of(phase: Phase, bundle: &str) -> Result<Value> {
    let (mut record, mut packed) = (empty(phase), Vec::new());
    GzEncoder::new(bundle.as_bytes(), Compression::best()).read_to_end(&mut packed)?;
    record["binaryData"][KEY] = BASE64_STANDARD.encode(packed).into();
    Ok(record)
}

pub fn bundle_among(natives: &Natives, phase: Phase) -> Result<Option<String>> {
    let unpack = |record: &Value| -> Result<String> {
        let packed = BASE64_STANDARD.decode(text(&record["binaryData"][KEY]))?;
        Ok(io::read_to_string(GzDecoder::new(packed.as_slice()))?)
    };
    natives
        .find(&empty(phase))
        .map(unpack)
        .transpose()
        .with_context(|| format!("cannot read the {}", describe(&empty(phase))))
}
