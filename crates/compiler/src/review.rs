//! Builds AdmissionReviews as an API server does, and answers them as a function does.

use std::time::{Duration, Instant};

use admission::{Decision, Request, Reviewer};
use admission_manifest::apiserver::kinds::Kind;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// Who makes a request.
#[derive(Clone, Default, Serialize)]
pub struct User {
    /// The user's name.
    pub username: String,
    /// The user's groups.
    pub groups: Vec<String>,
}

impl User {
    /// With the groups that the API server adds, as it does for `kubectl --as`.
    pub fn authenticated(mut self) -> Self {
        const SIGNED_IN: &str = "system:authenticated";
        const ANONYMOUS: &str = "system:unauthenticated";

        let name = &self.username;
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

/// An object on its way into a cluster, or with no `object`, out of one.
pub struct Subject<'a> {
    /// The object's kind.
    pub kind: &'a Kind,
    /// The object. It is null in a DELETE.
    pub object: Value,
    /// The stored object, if there is one.
    pub old: Option<Value>,
    /// Its namespace, unless it is cluster-scoped.
    pub namespace: Option<&'a str>,
}

/// Borrows the objects, where a `Value` would copy them for each webhook.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<'a> {
    api_version: &'a str,
    kind: &'a str,
    request: Write<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Write<'a> {
    uid: &'a str,
    kind: KindName<'a>,
    resource: Resource<'a>,
    request_kind: KindName<'a>,
    request_resource: Resource<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    operation: &'a str,
    user_info: &'a User,
    object: &'a Value,
    old_object: Option<&'a Value>,
    dry_run: bool,
    options: Options,
}

#[derive(Clone, Copy, Serialize)]
struct KindName<'a> {
    group: &'a str,
    version: &'a str,
    kind: &'a str,
}

#[derive(Clone, Copy, Serialize)]
struct Resource<'a> {
    group: &'a str,
    version: &'a str,
    resource: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    api_version: &'static str,
    kind: &'static str,
}

impl Subject<'_> {
    /// A webhook that has side effects must be sent a dry run. A policy may read that flag.
    pub fn review<'a>(&'a self, user: &'a User, dry_run: bool) -> Review<'a> {
        let (group, version) = (self.kind.group.as_str(), self.kind.version.as_str());
        let kind = KindName {
            group,
            version,
            kind: &self.kind.name,
        };
        let resource = Resource {
            group,
            version,
            resource: &self.kind.resource,
        };
        let (operation, options, named) = match (&self.object, &self.old) {
            (Value::Null, Some(old)) => ("DELETE", "DeleteOptions", old),
            (object, Some(_)) => ("UPDATE", "UpdateOptions", object),
            (object, None) => ("CREATE", "CreateOptions", object),
        };
        let name = named["metadata"]["name"].as_str();
        let is_a_namespace = group.is_empty() && kind.kind == "Namespace";
        let request = Write {
            uid: "admitctl",
            kind,
            resource,
            request_kind: kind,
            request_resource: resource,
            name,
            namespace: if is_a_namespace { name } else { self.namespace },
            operation,
            user_info: user,
            object: &self.object,
            old_object: self.old.as_ref(),
            dry_run,
            options: Options {
                api_version: "meta.k8s.io/v1",
                kind: options,
            },
        };
        Review {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            request,
        }
    }
}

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
