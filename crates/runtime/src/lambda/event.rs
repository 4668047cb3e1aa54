//! The few fields that we need of API Gateway's payload format 2.0, in and out.
//!
//! `lambda_http`'s own adapter parses each event twice, and panics on a header or query that makes
//! no valid URI. That would happen before the path secret is checked, so anyone could cause it.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, Response};
use serde::{Deserialize, Serialize, Serializer};

use crate::Call;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event {
    raw_path: Option<String>,
    raw_query_string: Option<String>,
    headers: Option<Headers>,
    request_context: Option<RequestContext>,
    body: Option<String>,
    is_base64_encoded: Option<bool>,
}

/// API Gateway writes header names in lower case. Events written by hand often do not.
#[derive(Deserialize)]
struct Headers {
    #[serde(
        rename = "content-type",
        alias = "Content-Type",
        alias = "Content-type"
    )]
    content_type: Option<String>,
}

#[derive(Deserialize)]
struct RequestContext {
    http: Option<Http>,
}

#[derive(Deserialize)]
struct Http {
    method: String,
}

impl Event {
    /// Takes the body out, and decodes it.
    pub fn take_body(&mut self) -> Vec<u8> {
        let body = self.body.take().unwrap_or_default();
        match self.is_base64_encoded {
            // What does not decode is refused as no review, but only after the path is checked.
            Some(true) => STANDARD.decode(body).unwrap_or_default(),
            _ => body.into_bytes(),
        }
    }

    /// `None` for an event that is not an HTTP request.
    pub fn call<'a>(&'a self, body: &'a [u8], time_left: Duration) -> Option<Call<'a>> {
        Some(Call {
            method: &self.request_context.as_ref()?.http.as_ref()?.method,
            path: self.raw_path.as_ref()?,
            query: self.raw_query_string.as_deref().unwrap_or_default(),
            content_type: (self.headers.as_ref()).and_then(|it| it.content_type.as_deref()),
            body,
            time_left: Some(time_left),
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reply {
    status_code: u16,
    #[serde(serialize_with = "header_object")]
    headers: HeaderMap,
    body: String,
    is_base64_encoded: bool,
}

impl From<Response<String>> for Reply {
    fn from(response: Response<String>) -> Self {
        let (head, body) = response.into_parts();
        let status_code = head.status.as_u16();
        Self {
            status_code,
            headers: head.headers,
            body,
            is_base64_encoded: false,
        }
    }
}

fn header_object<S: Serializer>(headers: &HeaderMap, serializer: S) -> Result<S::Ok, S::Error> {
    let pairs = headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap_or("")));
    serializer.collect_map(pairs)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn event(fields: Value) -> Event {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn decodes_a_body_only_if_it_is_marked_as_base64() {
        let body = |text, is_encoded| {
            event(json!({"body": text, "isBase64Encoded": is_encoded})).take_body()
        };
        assert_eq!(body("e30=", true), b"{}");
        assert_eq!(body("e30=", false), b"e30=");
        assert_eq!(body("not base64", true), b"");
    }

    #[test]
    fn rejects_an_event_with_no_path_or_no_method() {
        let context = json!({"http": {"method": "POST"}});
        let is_call = |fields| event(fields).call(b"", Duration::ZERO).is_some();
        assert!(is_call(json!({"rawPath": "/", "requestContext": context})));
        assert!(!is_call(json!({"requestContext": context})));
        assert!(!is_call(json!({"rawPath": "/", "requestContext": {}})));
    }
}
