//! What exemptions look at in a request.

use std::borrow::Cow;

use crate::{Labels, NAMESPACE_NAME, Request, labels_of, workloads};

/// What exemptions look at, read once for all of them.
pub(crate) struct Subject<'a> {
    pub(super) namespace: Cow<'a, str>,
    pub(super) name: Cow<'a, str>,
    pub(super) kind: Cow<'a, str>,
    /// The kind and name of each workload whose controller makes the request.
    pub(super) owners: Vec<(&'static str, String)>,
    pub(super) user: Cow<'a, str>,
    pub(super) groups: Vec<Cow<'a, str>>,
    /// As `namespace/name`. It is empty for any other user.
    pub(super) service_account: String,
    pub is_namespaced: bool,
    /// Those of the object's Namespace, or a Namespace's own, if they are known.
    pub namespace_labels: Option<Cow<'a, Labels>>,
}

impl<'a> Subject<'a> {
    pub fn of(request: &Request<'a>) -> Self {
        let (namespace, user) = (request.namespace(), request.user());
        let account = user.strip_prefix("system:serviceaccount:");
        let is_a_namespace = request.is_for_resource("", "namespaces");
        let is_namespaced = !namespace.is_empty() && !is_a_namespace;
        let of_the_host = request.host.namespace_labels.filter(|_| is_namespaced);
        Self {
            is_namespaced,
            namespace_labels: match is_a_namespace {
                true => own_labels(request).map(Cow::Owned),
                false => of_the_host.map(Cow::Borrowed),
            },
            service_account: account.unwrap_or_default().replace(':', "/"),
            name: request.name(),
            kind: request.kind(),
            owners: workloads::owners(request),
            groups: request.groups().collect(),
            namespace,
            user,
        }
    }
}

/// As the API server does, this selects a Namespace by the labels that it is written with, or else
/// by those that it has.
fn own_labels(request: &Request<'_>) -> Option<Labels> {
    let labels_in = |key| labels_of(request.member(key)?);
    let written = labels_in("object").filter(|_| request.subresource().is_empty());
    let mut labels = written.or_else(|| labels_in("oldObject"))?;
    labels.insert(NAMESPACE_NAME.to_owned(), request.name().into_owned());
    Some(labels)
}
