//! A phase's bundle, kept in the cluster. With no function to hold it, a deploy that gives only
//! policies would otherwise lose the settings, and one that gives only settings the policies.

use std::io::{self, Read};

use admission::unstructured::text;
use admission_compiler::install::{LABELS, rbac};
use admission_compiler::webhooks::Phase;
use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde_json::{Value, json};

use super::{Natives, store};
use crate::cluster::Cluster;
use crate::objects::describe;
use crate::own;

const KEY: &str = "bundle.json.gz";
/// Version 0.1.0 kept it in the second. A deploy reads it there, and deletes it once it has moved.
const NAMESPACES: [&str; 2] = [own::NAMESPACE, "kube-system"];

fn empty(phase: Phase, namespace: &str) -> Value {
    let metadata = json!({"name": rbac::name(phase), "namespace": namespace, "labels": Value::from_iter(LABELS)});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

/// Whether `object` is the ConfigMap that keeps this phase's bundle.
pub fn is_of(object: &Value, phase: Phase) -> bool {
    NAMESPACES
        .iter()
        .any(|it| describe(object) == describe(&empty(phase, it)))
}

/// The ConfigMap that keeps `bundle`.
pub fn of(phase: Phase, bundle: &str) -> Result<Value> {
    let (mut record, mut packed) = (empty(phase, own::NAMESPACE), Vec::new());
    GzEncoder::new(bundle.as_bytes(), Compression::best()).read_to_end(&mut packed)?;
    record["binaryData"][KEY] = BASE64_STANDARD.encode(packed).into();
    Ok(record)
}

/// The bundle that this phase's ConfigMap keeps, if that is among `natives`.
pub fn bundle_among(natives: &Natives, phase: Phase) -> Result<Option<String>> {
    let unpack = |record: &Value| -> Result<String> {
        let packed = BASE64_STANDARD.decode(text(&record["binaryData"][KEY]))?;
        Ok(io::read_to_string(GzDecoder::new(packed.as_slice()))?)
    };
    let places = NAMESPACES.map(|it| empty(phase, it));
    let Some(record) = places.iter().find_map(|it| natives.find(it)) else {
        return Ok(None);
    };
    let bundle = unpack(record).map(Some);
    bundle.with_context(|| format!("cannot read the {}", describe(record)))
}

/// Writes the one among `natives`. It gives `false` if a policy that has lost its parameter denies
/// that: the API server does so before it reads the match condition that exempts our objects.
pub async fn write(cluster: &Cluster, natives: &Natives, phase: Phase) -> Result<bool> {
    let records = natives.0.iter().filter(|it| is_of(it, phase));
    match store::write_all(cluster, records.collect()).await {
        Err(error) if format!("{error:#}").contains("failed to configure") => Ok(false),
        written => written.map(|()| true),
    }
}
