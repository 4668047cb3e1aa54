//! The AdmissionReview that an API server sends for a write.

use admission::workloads::Workload;
use serde::Serialize;
use serde_json::Value;

use super::kinds::Kind;

/// Who makes a request.
#[derive(Clone, Default, Serialize)]
pub struct User {
    /// The user's name.
    pub username: String,
    /// The user's groups.
    pub groups: Vec<String>,
}

impl User {
    /// The controller that makes a workload's Pods, ReplicaSets or Jobs.
    pub fn controller_of(workload: Workload) -> Self {
        let username = workload.controller.to_owned();
        let groups = Vec::new();
        Self { username, groups }.authenticated()
    }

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
