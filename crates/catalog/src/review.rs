//! Builds AdmissionReviews as an API server does, and answers them as a function does.

use std::time::{Duration, Instant};

use admission::{Decision, Registration, Request, Reviewer};
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// Who makes a request. Only exemptions look at it.
#[derive(Clone, Default, Serialize)]
pub struct User {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    pub groups: Vec<String>,
}

impl User {
    /// With the groups that the API server adds, as it does for `kubectl --as`.
    pub fn authenticated(mut self) -> Self {
        const SIGNED_IN: &str = "system:authenticated";
        const ANONYMOUS: &str = "system:unauthenticated";

        let name = self.username.as_deref().unwrap_or_default();
        if self.groups.is_empty()
            && let Some(account) = name.strip_prefix("system:serviceaccount:")
            && let Some((namespace, _)) = account.split_once(':')
        {
            self.groups.push("system:serviceaccounts".to_owned());
            self.groups
                .push(format!("system:serviceaccounts:{namespace}"));
        }
        let implied = if name == "system:anonymous" {
            ANONYMOUS
        } else {
            SIGNED_IN
        };
        if !self
            .groups
            .iter()
            .any(|group| group == implied || group == ANONYMOUS)
        {
            self.groups.push(implied.to_owned());
        }
        self
    }
}

/// An object on its way into a cluster.
pub struct Subject<'a> {
    pub object: Value,
    pub old: Option<Value>,
    pub namespace: Option<&'a str>,
}

/// Borrows the objects, where a `Value` would copy them for each webhook.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<'a> {
    api_version: &'a str,
    kind: &'a str,
    request: DryRun<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DryRun<'a> {
    uid: &'a str,
    kind: Kind<'a>,
    resource: Resource<'a>,
    name: Option<&'a str>,
    namespace: Option<&'a str>,
    operation: &'a str,
    user_info: &'a User,
    object: &'a Value,
    old_object: Option<&'a Value>,
    dry_run: bool,
}

#[derive(Serialize)]
struct Kind<'a> {
    group: &'a str,
    version: &'a str,
    kind: &'a str,
}

#[derive(Serialize)]
struct Resource<'a> {
    group: &'a str,
    version: &'a str,
    resource: &'a str,
}

impl Subject<'_> {
    /// Always a dry run, so that no webhook writes anything.
    pub fn review<'a>(&'a self, registration: &Registration, user: &'a User) -> Review<'a> {
        let Registration {
            group,
            version,
            kind,
            resource,
            ..
        } = *registration;
        let request = DryRun {
            uid: "admitctl",
            kind: Kind {
                group,
                version,
                kind,
            },
            resource: Resource {
                group,
                version,
                resource,
            },
            name: self.object["metadata"]["name"].as_str(),
            namespace: self.namespace,
            operation: if self.old.is_some() {
                "UPDATE"
            } else {
                "CREATE"
            },
            user_info: user,
            object: &self.object,
            old_object: self.old.as_ref(),
            dry_run: true,
        };
        Review {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            request,
        }
    }
}

pub async fn decide(reviewer: &Reviewer, request: &Request<'_>) -> Decision {
    let timeout = Duration::from_secs(reviewer.registration().timeout_seconds.into());
    reviewer
        .review(request, Timestamp::now(), Instant::now() + timeout)
        .await
}

/// The AdmissionReview that a function with the same settings would reply with.
pub async fn answer(reviewer: &Reviewer, review: &Value) -> Result<Value> {
    let body = review.to_string();
    let request = Request::parse(&body)?;
    Ok(serde_json::from_str(
        &decide(reviewer, &request).await.to_review(request.uid()),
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
