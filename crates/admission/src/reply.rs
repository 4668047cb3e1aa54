//! A decision as the AdmissionReview that the API server expects.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use crate::request::{API_VERSION, KIND};
use crate::status::Status;
use crate::{Decision, Verdict, shorten};

const LONGEST_ANNOTATION: usize = 2048;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

impl Decision {
    /// The JSON of the AdmissionReview that answers the request with this `uid`.
    pub fn to_review(&self, uid: &str) -> String {
        let is_patch = self.verdict() == Verdict::Patch;
        let response = Response {
            uid,
            allowed: self.is_allowed(),
            status: self.denial(),
            patch: is_patch.then(|| STANDARD.encode(to_json(&self.patch))),
            patch_type: is_patch.then_some("JSONPatch"),
            warnings: &self.warnings,
            audit_annotations: self.audit_annotations(),
        };
        to_json(&Review {
            api_version: API_VERSION,
            kind: KIND,
            response,
        })
    }

    /// The API server puts the webhook's name and a slash before each key.
    fn audit_annotations(&self) -> BTreeMap<&'static str, String> {
        let mut annotations = BTreeMap::new();
        let mut note = |key, value: &str| {
            annotations.insert(key, shorten(value, LONGEST_ANNOTATION).into_owned());
        };
        if let Some(reason) = &self.exemption {
            note("exemption", reason);
        }
        if let Some(verdict) = self.would_be() {
            note("mode", self.mode.name());
            note("would-be", verdict.name());
            if let Some(status) = &self.status {
                note("rules", &self.rules().join(","));
                let mut details = self.violations().flat_map(|it| &it.policy);
                if !details.any(|it| it.may_quote_a_secret) {
                    note("message", &status.message);
                }
            } else if self.mutations().next().is_none() {
                note("patch", &to_json(&self.unapplied_patch));
            } else {
                note("rules", &self.rules().join(","));
                note("paths", &to_json(&self.unapplied_paths()));
            }
        }
        if !self.annotations.is_empty() {
            // A key here cannot hold the slash of a policy's `name/key`, so they share one.
            let entries = self.annotations.iter();
            let entries = entries.map(|(key, value)| (key, shorten(value, LONGEST_ANNOTATION)));
            annotations.insert("policies", to_json(&entries.collect::<BTreeMap<_, _>>()));
        }
        annotations
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a reply has only string keys, so it always serializes")
}
