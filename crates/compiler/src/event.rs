//! The files of `events/`: a review wrapped as API Gateway sends it, and its companions.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

/// Beside `case.json`: the reply that it should get.
pub const EXPECTED: &str = "expected.json";
/// Beside `case.json`: a List of what was in the cluster.
pub const CLUSTER: &str = "cluster.json";

/// The file beside `event` that has this extension, if there is one.
pub fn companion(event: &Path, extension: &str) -> Option<PathBuf> {
    Some(event.with_extension(extension)).filter(|path| path.is_file())
}

/// Whether the file belongs to an event, and is none itself.
pub fn is_companion(path: &Path) -> bool {
    let name = path.to_string_lossy();
    [EXPECTED, CLUSTER]
        .iter()
        .any(|extension| name.ends_with(&format!(".{extension}")))
}

/// An API Gateway event in payload format 2.0.
pub fn wrap(path: &str, query: &str, review: &str) -> Value {
    json!({
        "version": "2.0",
        "routeKey": format!("POST {path}"),
        "rawPath": path,
        "rawQueryString": query,
        "headers": {"content-type": "application/json", "host": "localhost"},
        "requestContext": {
            "http": {"method": "POST", "path": path, "protocol": "HTTP/1.1"},
            "stage": "$default",
            "timeEpoch": Timestamp::now().as_millisecond(),
        },
        "body": review,
        "isBase64Encoded": false,
    })
}

/// The AdmissionReview that a document is or wraps, and the path that it was sent to, if known.
pub fn unwrap(document: Value) -> Result<(Value, Option<String>)> {
    let path = document["rawPath"].as_str().map(str::to_owned);
    let review = match document["body"].as_str() {
        Some(body) if document["isBase64Encoded"] == true => serde_json::from_slice(
            &BASE64_STANDARD
                .decode(body)
                .context("its body is not base64")?,
        ),
        Some(body) => serde_json::from_str(body),
        None => Ok(document),
    };
    let review: Value = review.context("its body is not JSON")?;
    ensure!(
        review["kind"] == "AdmissionReview" && review["request"].is_object(),
        "it is neither an AdmissionReview with a request, nor an API Gateway event that holds one"
    );
    Ok((review, path))
}
