//! Answers AdmissionReviews as a function does.

use std::time::{Duration, Instant};

use admission::{Decision, Request, Reviewer};
pub use admission_manifest::apiserver::review::{Subject, User};
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

/// Decides a request made at `now`, within the webhook's own timeout.
pub async fn decide(reviewer: &Reviewer, request: &Request<'_>, now: Timestamp) -> Decision {
    let timeout = Duration::from_secs(reviewer.spec().timeout_seconds.into());
    reviewer
        .review(request, now, Instant::now() + timeout)
        .await
}

/// The AdmissionReview that a function with the same settings would reply with, on this entry.
pub async fn answer(reviewer: &Reviewer, review: &Value, entry_id: Option<&str>) -> Result<Value> {
    let body = review.to_string();
    let mut request = Request::parse(&body)?;
    request.host.entry_id = entry_id;
    Ok(serde_json::from_str(
        &decide(reviewer, &request, Timestamp::now())
            .await
            .to_review(request.uid()),
    )?)
}

/// A reply's `response`, with its patch decoded and the value of each timestamp masked.
pub fn comparable(reply: &Value) -> Value {
    let mut response = reply["response"].clone();
    let decode = |patch| serde_json::from_slice(&BASE64_STANDARD.decode(patch).ok()?).ok();
    if let Some(patch) = response["patch"].as_str().and_then(decode) {
        response["patch"] = patch;
    }
    mask_timestamps(&mut response);
    response
}

fn mask_timestamps(value: &mut Value) {
    const SHAPE: &str = "0000-00-00T00:00:00.000Z";
    let fits = |(byte, shape): (&u8, u8)| {
        if shape == b'0' {
            byte.is_ascii_digit()
        } else {
            *byte == shape
        }
    };
    let is_timestamp = |window: &[u8]| window.iter().zip(SHAPE.bytes()).all(fits);
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask_timestamps),
        Value::Object(fields) => fields.values_mut().for_each(mask_timestamps),
        Value::String(text) => {
            while let Some(start) = text.as_bytes().windows(SHAPE.len()).position(is_timestamp) {
                text.replace_range(start..start + SHAPE.len(), "<timestamp>");
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn masks_timestamps_and_nothing_else() {
        let patch = BASE64_STANDARD.encode(r#"[{"value": "2026-01-02T03:04:05.678Z"}]"#);
        let warnings = ["é at 2026-01-02T03:04:05.678Z!", "2026-01-02T03:04:05Z"];
        assert_eq!(
            comparable(&json!({"response": {"patch": patch, "warnings": warnings}})),
            json!({
                "patch": [{"value": "<timestamp>"}],
                "warnings": ["é at <timestamp>!", warnings[1]],
            })
        );
    }
}
