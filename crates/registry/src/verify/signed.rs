//! One signature of either layout, as a Sigstore bundle.

use std::borrow::Cow;

use admission_image::certificates_in;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sigstore_verify::crypto::default_provider;
use sigstore_verify::types::bundle::VerificationMaterialContent;
use sigstore_verify::types::{
    Bundle, DerCertificate, DigestBytes, HashAlgorithm, MediaType, MessageDigest, SignatureBytes,
    SignatureContent,
};

use super::Result;
use crate::limits::has_few_values;
use crate::manifest::Descriptor;

const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const CERTIFICATE: &str = "dev.sigstore.cosign/certificate";
const CHAIN: &str = "dev.sigstore.cosign/chain";
const LOG_ENTRY: &str = "dev.sigstore.cosign/bundle";
const TIMESTAMP: &str = "dev.sigstore.cosign/rfc3161timestamp";

/// What a layer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    /// A Sigstore bundle, with all that is needed to verify it.
    Bundle,
    /// A payload that names the image. Its signature and the rest are in the layer's annotations.
    Payload,
    /// A DSSE envelope, with its signature. The rest is in the layer's annotations.
    Envelope,
    Other,
}

impl Format {
    pub fn of(layer: &Descriptor) -> Self {
        match layer.media_type.as_str() {
            "application/vnd.dsse.envelope.v1+json" => Self::Envelope,
            other if other.starts_with("application/vnd.dev.sigstore.bundle") => Self::Bundle,
            _ if layer.annotation(SIGNATURE).is_some() => Self::Payload,
            _ => Self::Other,
        }
    }
}

/// A signature that is not verified yet.
pub(crate) struct Signed<'a> {
    pub(super) format: Format,
    pub(super) bundle: Bundle,
    /// What is signed, if the bundle has no envelope.
    pub(super) payload: Option<&'a [u8]>,
}

impl<'a> Signed<'a> {
    /// Without `with_log`, a log entry in the annotations is not read, so it cannot be at fault.
    pub fn read(layer: &Descriptor, blob: &'a [u8], with_log: bool) -> Result<Self> {
        let format = Format::of(layer);
        let bundle = match format {
            Format::Bundle => serde_json::from_value(parse(blob)?),
            Format::Payload => {
                let signature = json!({"signature": layer.annotation(SIGNATURE)});
                serde_json::from_value(bundle_of(layer, "messageSignature", signature, with_log)?)
            }
            Format::Envelope => {
                let envelope = parse(blob)?;
                serde_json::from_value(bundle_of(layer, "dsseEnvelope", envelope, with_log)?)
            }
            Format::Other => return Err("a layer holds no signature".into()),
        };
        Ok(Self {
            format,
            bundle: bundle.map_err(|error| format!("the signature could not be read: {error}"))?,
            payload: (format == Format::Payload).then_some(blob),
        })
    }

    pub(super) fn message_and_signature(&self) -> Result<(Cow<'a, [u8]>, &SignatureBytes)> {
        match (&self.bundle.content, self.payload) {
            (SignatureContent::DsseEnvelope(it), None) => Ok((it.pae().into(), &it.signature.sig)),
            (SignatureContent::MessageSignature(it), Some(payload)) => {
                Ok((payload.into(), &it.signature))
            }
            _ => Err("the bundle has no DSSE envelope".into()),
        }
    }

    /// Records the hash that a payload was signed with, which the old layout does not say.
    pub(super) fn set_hash(&mut self, hash: Option<HashAlgorithm>) -> Result<()> {
        if let (SignatureContent::MessageSignature(signature), Some(payload), Some(hash)) =
            (&mut self.bundle.content, self.payload, hash)
        {
            let mut hasher = default_provider().hash(hash).map_err(|it| it.to_string())?;
            hasher.update(payload);
            let digest = DigestBytes::new(hasher.finalize());
            signature.message_digest = Some(MessageDigest::new(hash, digest));
        }
        Ok(())
    }

    /// Whether it has a log entry or a timestamp.
    pub(super) fn has_evidence(&self) -> bool {
        let material = &self.bundle.verification_material;
        let timestamps = &material.timestamp_verification_data.rfc3161_timestamps;
        !material.tlog_entries.is_empty() || !timestamps.is_empty()
    }

    pub(super) fn intermediates(&self) -> Vec<DerCertificate> {
        match &self.bundle.verification_material.content {
            VerificationMaterialContent::X509CertificateChain { certificates } => {
                Vec::from_iter(certificates.iter().skip(1).map(|it| it.raw_bytes.clone()))
            }
            _ => Vec::new(),
        }
    }
}

/// A bundle of the first version, whose log entries have Rekor's promise and need no proof.
fn bundle_of(layer: &Descriptor, field: &str, content: Value, with_log: bool) -> Result<Value> {
    let mut material = json!({"publicKey": {}});
    if let Some(certificate) = layer.annotation(CERTIFICATE) {
        let chain = format!(
            "{certificate}\n{}",
            layer.annotation(CHAIN).unwrap_or_default()
        );
        material = json!({"x509CertificateChain": certificate_chain(&chain)?});
    }
    if let Some(entry) = layer.annotation(LOG_ENTRY).filter(|_| with_log) {
        let entry =
            log_entry(&parse(entry.as_bytes())?).ok_or("the log entry could not be read")?;
        material["tlogEntries"] = json!([entry]);
    }
    if let Some(timestamp) = layer.annotation(TIMESTAMP) {
        let timestamp = &parse(timestamp.as_bytes())?["SignedRFC3161Timestamp"];
        material["timestampVerificationData"] =
            json!({"rfc3161Timestamps": [{"signedTimestamp": timestamp}]});
    }
    Ok(json!({"mediaType": MediaType::Bundle0_1, "verificationMaterial": material, field: content}))
}

fn log_entry(annotation: &Value) -> Option<Value> {
    let payload = &annotation["Payload"];
    let body = parse(&STANDARD.decode(payload["body"].as_str()?).ok()?).ok()?;
    Some(json!({
        "logIndex": payload["logIndex"].as_i64()?.to_string(),
        "logId": {"keyId": STANDARD.encode(hex::decode(payload["logID"].as_str()?).ok()?)},
        "kindVersion": {"kind": body["kind"], "version": body["apiVersion"]},
        "integratedTime": payload["integratedTime"].as_i64()?.to_string(),
        "inclusionPromise": {"signedEntryTimestamp": annotation["SignedEntryTimestamp"]},
        "canonicalizedBody": payload["body"],
    }))
}

/// Certificates in PEM, as a bundle and a trusted root hold them.
pub(super) fn certificate_chain(pem: &str) -> Result<Value> {
    let certificates = certificates_in(pem)?.into_iter();
    let certificates = certificates.map(|der| json!({"rawBytes": STANDARD.encode(der)}));
    Ok(json!({"certificates": Vec::from_iter(certificates)}))
}

fn parse(json: &[u8]) -> Result<Value> {
    if !has_few_values(json) {
        return Err("the signature has too many entries".into());
    }
    serde_json::from_slice(json).map_err(|_| "the signature holds invalid JSON".to_owned())
}
