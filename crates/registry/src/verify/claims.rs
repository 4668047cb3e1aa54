//! Whether what was signed is about the image. Without this, a signature could be copied from
//! another.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sigstore_verify::types::SignatureContent;

use super::{Result, Signed};

/// An in-toto statement whose signature is verified.
pub(crate) struct Statement {
    pub predicate_type: String,
    pub json: Box<RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    predicate_type: String,
    subject: Vec<Value>,
}

pub(super) fn check(
    signed: &Signed<'_>,
    digest: &str,
    annotations: &BTreeMap<String, String>,
) -> Result<Option<Statement>> {
    let check_annotations = |found: &Value| {
        let wrong = annotations
            .iter()
            .find(|(key, value)| found[*key] != **value);
        wrong.map_or(Ok(()), |(key, _)| {
            Err(format!("missing or incorrect annotation {key}"))
        })
    };
    let other_image = "the signature is for another image";

    let SignatureContent::DsseEnvelope(envelope) = &signed.bundle.content else {
        let payload: Value = serde_json::from_slice(signed.payload.unwrap_or_default())
            .map_err(|_| "the signature's payload is not JSON")?;
        if payload["critical"]["image"]["docker-manifest-digest"] != digest {
            return Err(other_image.into());
        }
        return check_annotations(&payload["optional"]).map(|()| None);
    };

    let not_in_toto = "the envelope holds no in-toto statement";
    if envelope.payload_type != "application/vnd.in-toto+json" {
        return Err(not_in_toto.into());
    }
    let text = envelope.payload.as_bytes();
    let header: Header = serde_json::from_slice(text).map_err(|_| not_in_toto)?;
    let hex = digest.trim_start_matches("sha256:");
    let subject = header
        .subject
        .iter()
        .find(|it| it["digest"]["sha256"] == hex);
    check_annotations(&subject.ok_or(other_image)?["annotations"])?;
    Ok(Some(Statement {
        predicate_type: header.predicate_type,
        json: serde_json::from_slice(text).map_err(|_| not_in_toto)?,
    }))
}
