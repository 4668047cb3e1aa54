//! A stored object, as the request that rules are evaluated with.

use serde_json::{Value as Json, json};

use crate::client::Resource;
use crate::object::Reference;
use crate::record::Cause;
use crate::record::Operation::{Create, Delete, Update};

/// An object that a rule may be run for.
pub(crate) struct Trigger<'a> {
    pub resource: &'a Resource,
    pub reference: Reference,
    /// It is `None` if the API server has said that there is no such object.
    pub live: Option<Json>,
}

impl Trigger<'_> {
    /// The AdmissionReview that the API server would have sent, with no requester.
    pub fn review(&self, cause: &Cause) -> Json {
        let Resource { group, version, .. } = self.resource;
        let kind = json!({"group": group, "version": version, "kind": self.resource.kind});
        let resource =
            json!({"group": group, "version": version, "resource": self.resource.plural});
        let (object, old) = match cause.operation {
            Create => (self.live.as_ref(), None),
            Update => (
                self.live.as_ref(),
                cause.old.as_ref().or(self.live.as_ref()),
            ),
            Delete => (None, cause.old.as_ref()),
        };
        json!({
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "request": {
                "uid": "background",
                "kind": kind,
                "requestKind": kind,
                "resource": resource,
                "requestResource": resource,
                "name": self.reference.name,
                "namespace": self.reference.namespace_or_self(),
                "operation": cause.operation.name(),
                "userInfo": {},
                "object": object,
                "oldObject": old,
                "dryRun": false,
            },
        })
    }
}
