//! The request in an `admission.k8s.io/v1` AdmissionReview.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::Field;
use crate::json::Raw;

pub(crate) const API_VERSION: &str = "admission.k8s.io/v1";
pub(crate) const KIND: &str = "AdmissionReview";

/// A request that has a uid, and so can be answered, whatever else is wrong with it.
///
/// ```
/// use admission::{Operation, Request};
///
/// let request = Request::parse(
///     r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
///         "uid": "705ab4f5", "operation": "CREATE", "object": {"metadata": {"name": "web"}}}}"#,
/// )?;
/// assert_eq!(request.operation(), Some(Operation::Create));
/// assert_eq!(request.name(), "web");
/// # Ok::<(), admission::NotAReview>(())
/// ```
#[derive(Debug)]
pub struct Request<'a> {
    uid: Cow<'a, str>,
    kind: Field<'a>,
    user_info: Field<'a>,
    raw: RawRequest<'a>,
    /// What the host knows of it beside the review.
    pub host: HostContext<'a>,
}

/// What a host knows of a request beside the review.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostContext<'a> {
    /// The [id](crate::WebhookEntry::id) of the entry that an API server called.
    pub entry_id: Option<&'a str>,
    /// The policies that the URL leaves out, after `admitctl disable --policy`.
    pub disabled_policies: &'a [&'a str],
    /// The labels of the object's Namespace.
    pub namespace_labels: Option<&'a BTreeMap<String, String>>,
    /// Whether this is an audit of an object that is stored already.
    pub is_audit: bool,
    /// What lookups find before they ask a cluster.
    pub objects: Option<&'a crate::known::KnownObjects>,
}

/// What the API server is about to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the protocol's own words")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

/// A body that cannot be answered with an AdmissionReview. It never quotes the body.
#[derive(Debug, thiserror::Error)]
#[error("the body is not an {API_VERSION} {KIND}: {0}")]
pub struct NotAReview(String);

/// An API group, a version and a kind.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Kind<'a> {
    pub group: Cow<'a, str>,
    pub version: Cow<'a, str>,
    pub name: Cow<'a, str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RawReview<'a> {
    api_version: Option<Raw<'a>>,
    kind: Option<Raw<'a>>,
    request: Option<RawRequest<'a>>,
}

/// Everything stays raw, so that no mistyped field can lose the uid.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RawRequest<'a> {
    uid: Option<Raw<'a>>,
    kind: Option<Raw<'a>>,
    resource: Option<Raw<'a>>,
    sub_resource: Option<Raw<'a>>,
    name: Option<Raw<'a>>,
    namespace: Option<Raw<'a>>,
    operation: Option<Raw<'a>>,
    user_info: Option<Raw<'a>>,
    object: Option<Raw<'a>>,
    old_object: Option<Raw<'a>>,
    dry_run: Option<Raw<'a>>,
    request_kind: Option<Raw<'a>>,
    request_resource: Option<Raw<'a>>,
    request_sub_resource: Option<Raw<'a>>,
    options: Option<Raw<'a>>,
}

/// Objects hold secrets.
impl fmt::Debug for RawRequest<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RawRequest").finish_non_exhaustive()
    }
}

impl<'a> Request<'a> {
    /// Reads the request in an AdmissionReview.
    pub fn parse(body: &'a str) -> Result<Self, NotAReview> {
        let review: RawReview<'a> = serde_json::from_str(body).map_err(|error| {
            let problem = if error.is_data() {
                "unexpected value"
            } else {
                "invalid JSON"
            };
            NotAReview(format!(
                "{problem} at line {} column {}",
                error.line(),
                error.column()
            ))
        })?;
        let refuse = |problem: &str| NotAReview(problem.to_owned());
        if text(review.api_version) != API_VERSION || text(review.kind) != KIND {
            return Err(refuse("its apiVersion or kind differs"));
        }
        let raw = review.request.ok_or_else(|| refuse("it has no request"))?;
        let uid = text(raw.uid);
        if uid.is_empty() {
            return Err(refuse("its request has no uid"));
        }
        let (kind, user_info) = (Field::root(raw.kind), Field::root(raw.user_info));
        Ok(Self {
            uid,
            kind,
            user_info,
            raw,
            host: HostContext::default(),
        })
    }

    /// The uid, which the reply must echo.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// The operation. A [`Webhook`](crate::Webhook) is only ever handed a CREATE or an UPDATE.
    pub fn operation(&self) -> Option<Operation> {
        use Operation::{Connect, Create, Delete, Update};
        let name = text(self.raw.operation);
        [Create, Update, Delete, Connect]
            .into_iter()
            .find(|known| known.name() == name)
    }

    /// The object's kind, such as `Deployment`.
    pub fn kind(&self) -> Cow<'a, str> {
        self.full_kind().name
    }

    /// The namespace. It is empty for a cluster-scoped object.
    pub fn namespace(&self) -> Cow<'a, str> {
        text(self.raw.namespace)
    }

    /// The object's name. It is empty until `generateName` has been applied.
    pub fn name(&self) -> Cow<'a, str> {
        let name = text(self.raw.name);
        if name.is_empty() {
            return text_at(&self.object().get("metadata"), "name");
        }
        name
    }

    /// Who made the request.
    pub fn user(&self) -> Cow<'a, str> {
        text_at(&self.user_info, "username")
    }

    /// Whether nothing will be stored.
    pub fn is_dry_run(&self) -> bool {
        self.raw.dry_run.is_some_and(|raw| raw.text() == "true")
    }

    /// Whether the object is an `autoscaling/v1` Scale, written to the `scale` subresource.
    pub fn is_scale(&self) -> bool {
        self.subresource() == "scale"
    }

    /// The object as it would be stored.
    pub fn object(&self) -> Field<'a> {
        Field::root(self.raw.object)
    }

    /// The stored object, on an UPDATE that has a readable one.
    pub fn old_object(&self) -> Option<Field<'a>> {
        let raw = self
            .raw
            .old_object
            .filter(|raw| raw.text().starts_with('{'))?;
        (self.operation() == Some(Operation::Update)).then(|| Field::root(Some(raw)))
    }

    /// A field of the request by its key in the protocol, unless it is absent or null.
    pub fn member(&self, key: &str) -> Option<Raw<'a>> {
        let raw = &self.raw;
        match key {
            "uid" => raw.uid,
            "kind" => raw.kind,
            "resource" => raw.resource,
            "subResource" => raw.sub_resource,
            "name" => raw.name,
            "namespace" => raw.namespace,
            "operation" => raw.operation,
            "userInfo" => raw.user_info,
            "object" => raw.object,
            "oldObject" => raw.old_object,
            "dryRun" => raw.dry_run,
            "requestKind" => raw.request_kind,
            "requestResource" => raw.request_resource,
            "requestSubResource" => raw.request_sub_resource,
            "options" => raw.options,
            _ => None,
        }
    }

    pub(crate) fn has_object(&self) -> bool {
        self.raw
            .object
            .is_some_and(|raw| raw.text().starts_with('{'))
    }

    pub(crate) fn subresource(&self) -> Cow<'a, str> {
        text(self.raw.sub_resource)
    }

    pub(crate) fn is_for_resource(&self, group: &str, name: &str) -> bool {
        let resource = Field::root(self.raw.resource);
        text_at(&resource, "group") == group && text_at(&resource, "resource") == name
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
        let groups = self.user_info.get("groups").items().into_iter().flatten();
        groups.filter_map(|group| group.string().ok().flatten())
    }

    /// The request's kind or, in a review written by hand without one, the object's.
    pub(crate) fn full_kind(&self) -> Kind<'a> {
        if !self.kind.is_absent() {
            let [group, version, name] =
                ["group", "version", "kind"].map(|key| text_at(&self.kind, key));
            return Kind {
                group,
                version,
                name,
            };
        }
        let object = self.object();
        let api_version = text_at(&object, "apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        Kind {
            group: group.to_owned().into(),
            version: version.to_owned().into(),
            name: text_at(&object, "kind"),
        }
    }
}

impl Operation {
    /// The protocol's spelling, such as `CREATE`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

fn text(raw: Option<Raw<'_>>) -> Cow<'_, str> {
    raw.and_then(Raw::string).unwrap_or_default()
}

fn text_at<'a>(object: &Field<'a>, key: &'a str) -> Cow<'a, str> {
    object.get(key).string().ok().flatten().unwrap_or_default()
}
