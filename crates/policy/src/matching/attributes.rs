//! What matching needs of a request, read once for all policies.

use std::borrow::Cow;
use std::cell::OnceCell;

use admission::{Labels, Operation, Raw, Request, labels_of};

/// A request that does not say what it is for. The API server never sends one.
#[derive(Debug, thiserror::Error)]
#[error("cannot read request.{0}, so no policy can be matched")]
pub struct Unmatchable(pub &'static str);

#[derive(Clone)]
#[allow(missing_docs, reason = "the fields are those of an AdmissionRequest")]
pub struct Attributes<'a> {
    pub operation: Operation,
    /// The resource that the object is in the form of.
    pub sent: Resource<'a>,
    /// The one that the client wrote to. It differs when the API server converted the object.
    pub requested: Resource<'a>,
    pub subresource: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub namespace: Cow<'a, str>,
    pub user: Cow<'a, str>,
    objects: [Option<Raw<'a>>; 2],
    labels: OnceCell<[Option<Labels>; 2]>,
}

#[derive(Clone)]
#[allow(missing_docs, reason = "the fields are those of an AdmissionRequest")]
pub struct Resource<'a> {
    pub group: Cow<'a, str>,
    pub version: Cow<'a, str>,
    pub name: Cow<'a, str>,
}

impl<'a> Attributes<'a> {
    /// Reads them from a request.
    pub fn of(request: &Request<'a>) -> Result<Self, Unmatchable> {
        let resource = |key| request.member(key).and_then(Resource::read);
        let sent = resource("resource").ok_or(Unmatchable("resource"))?;
        Ok(Self {
            operation: request.operation().ok_or(Unmatchable("operation"))?,
            requested: resource("requestResource").unwrap_or_else(|| sent.clone()),
            sent,
            subresource: (request.member("subResource").and_then(Raw::string)).unwrap_or_default(),
            name: request.name(),
            namespace: request.namespace(),
            user: request.user(),
            objects: ["object", "oldObject"].map(|key| request.member(key)),
            labels: OnceCell::new(),
        })
    }

    /// The same request, with the labels that its object has by now.
    pub(crate) fn relabelled(&self, labels: Labels) -> Self {
        let labels = [Some(labels), self.labels()[1].clone()].into();
        Self {
            labels,
            ..self.clone()
        }
    }

    pub(crate) fn is_for_a_namespace(&self) -> bool {
        self.sent.group.is_empty() && self.sent.name == "namespaces"
    }

    /// A request for a Namespace names it as its namespace too, but is not in it.
    pub(crate) fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty() && !self.is_for_a_namespace()
    }

    /// Those of the object and of the old one. What has no `metadata` cannot have any.
    pub(crate) fn labels(&self) -> &[Option<Labels>; 2] {
        (self.labels).get_or_init(|| self.objects.map(|object| labels_of(object?)))
    }
}

impl<'a> Resource<'a> {
    fn read(raw: Raw<'a>) -> Option<Self> {
        let text = |key| raw.member(key).and_then(Raw::string);
        Some(Self {
            group: text("group").unwrap_or_default(),
            version: text("version")?,
            name: text("resource")?,
        })
    }
}
