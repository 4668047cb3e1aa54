//! Reads and writes on one API server, each inside a deadline.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Instant;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use kube::core::params::{GetParams, ListParams, PostParams};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::link::Link;
use crate::session::Opener;
use crate::source::Source;

const PAGE_SIZE: u32 = 500;
/// Each page costs a round trip, and etcd a count of the rest. So pages grow towards these sizes.
const LARGE_PAGE_SIZE: u32 = 5000;
const LARGE_PAGE_BYTES: usize = 4 << 20;
/// This many objects of the largest size that etcd stores still fit in one reply.
const SMALL_PAGE_SIZE: u32 = 10;
/// How often a list may start over because its page token expired.
const MAX_RESTARTS: usize = 2;

/// The objects of one resource, in one namespace or in the whole cluster.
#[derive(Clone, Copy, Debug)]
pub struct Collection<'a> {
    /// The API group; empty for the core group.
    pub group: &'a str,
    /// The API version within the group.
    pub version: &'a str,
    /// The resource's plural name.
    pub resource: &'a str,
    /// The namespace, which must be a valid name.
    pub namespace: Option<&'a str>,
}

impl Collection<'_> {
    /// Builds the requests for it.
    pub fn requests(&self) -> kube::core::Request {
        let Self {
            group,
            version,
            resource,
            namespace,
        } = self;
        let root = if group.is_empty() { "/api" } else { "/apis/" };
        kube::core::Request::new(match namespace {
            Some(namespace) => format!("{root}{group}/{version}/namespaces/{namespace}/{resource}"),
            None => format!("{root}{group}/{version}/{resource}"),
        })
    }
}

/// As `kubectl auth can-i` takes it.
impl fmt::Display for Collection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.resource)?;
        if !self.group.is_empty() {
            write!(f, ".{}", self.group)?;
        }
        match self.namespace {
            Some(namespace) => write!(f, " in namespace {namespace}"),
            None => Ok(()),
        }
    }
}

/// A cluster's API server. One serves the life of a process: it connects at the first request,
/// renews what expires, and never remembers a failure.
///
/// Every read is a consistent one, never from a cache that may lag.
pub struct ApiServer {
    link: Link,
}

impl ApiServer {
    /// The cluster of `KUBECONFIG`, `KUBECONFIG_SECRET_ARN` or `EKS_CLUSTER_NAME`, whichever is
    /// set first. With none, each request fails with an error that names them.
    pub fn from_env() -> Self {
        Self::new(Opener::new(Source::from_variables(crate::variable)))
    }

    /// The cluster that [`connect`](crate::connect) would reach.
    pub fn from_kubeconfig(path: Option<&Path>, context: Option<&str>) -> Self {
        let source = Source::like_kubectl(path.map(Into::into), context.map(Into::into));
        Self::new(Opener::new(source))
    }

    pub(crate) fn new(opener: Opener) -> Self {
        Self {
            link: Link::new(opener),
        }
    }

    /// The object of that name, if there is one.
    pub async fn get<T: DeserializeOwned>(
        &self,
        from: Collection<'_>,
        name: &str,
        deadline: Instant,
    ) -> Result<Option<T>, Error> {
        let request = from.requests().get(name, &GetParams::default());
        found(&self.send(request, deadline).await?, from)
    }

    /// Like [`get`](Self::get), but the server sends only the object's `metadata`.
    pub async fn get_metadata<T: DeserializeOwned>(
        &self,
        from: Collection<'_>,
        name: &str,
        deadline: Instant,
    ) -> Result<Option<T>, Error> {
        let request = from.requests().get_metadata(name, &GetParams::default());
        found(&self.send(request, deadline).await?, from)
    }

    /// The objects that match the field selector and that `keep` accepts. Of the others, only
    /// one page is in memory at a time.
    pub async fn list<T: DeserializeOwned>(
        &self,
        from: Collection<'_>,
        field_selector: Option<String>,
        keep: impl Fn(&T) -> bool,
        deadline: Instant,
    ) -> Result<Vec<T>, Error> {
        let params = ListParams {
            field_selector,
            ..ListParams::default()
        };
        let add = |kept: &mut Vec<T>, _: &str, item| {
            kept.extend(Some(item).filter(&keep));
            Ok(())
        };
        self.fold(from, params, add, deadline).await
    }

    /// Gives `add` each object that has the labels, with the list's own kind. It may stop the list.
    pub async fn gather<T: DeserializeOwned, Kept: Default>(
        &self,
        from: Collection<'_>,
        labels: &str,
        add: impl Fn(&mut Kept, &str, T) -> Result<(), Error>,
        deadline: Instant,
    ) -> Result<Kept, Error> {
        let params = ListParams {
            label_selector: (!labels.is_empty()).then(|| labels.to_owned()),
            ..ListParams::default()
        };
        self.fold(from, params, add, deadline).await
    }

    async fn fold<T: DeserializeOwned, Kept: Default>(
        &self,
        from: Collection<'_>,
        params: ListParams,
        add: impl Fn(&mut Kept, &str, T) -> Result<(), Error>,
        deadline: Instant,
    ) -> Result<Kept, Error> {
        let mut params = params.limit(PAGE_SIZE);
        let mut kept = Kept::default();
        let mut restarts = 0;
        let mut may_grow = true;
        loop {
            let reply = match self.send(from.requests().list(&params), deadline).await {
                // A few huge objects must not block every lookup.
                Err(Error::TooLarge) if params.limit > Some(SMALL_PAGE_SIZE) => {
                    let has_grown = params.limit > Some(PAGE_SIZE);
                    params.limit = Some(if has_grown {
                        PAGE_SIZE
                    } else {
                        SMALL_PAGE_SIZE
                    });
                    may_grow = false;
                    continue;
                }
                reply => reply?,
            };
            if reply.status() == StatusCode::GONE && restarts < MAX_RESTARTS {
                // The token in the refusal would carry on, but could miss objects.
                restarts += 1;
                params.continue_token = None;
                params.limit = params.limit.min(Some(PAGE_SIZE));
                kept = Kept::default();
                continue;
            }
            let page: Page<T> = read(&reply, "list", from)?;
            let count = page.items.as_ref().map_or(0, Vec::len);
            if may_grow && count >= PAGE_SIZE as usize {
                let (bytes, sizes) = (reply.body().len(), PAGE_SIZE..=LARGE_PAGE_SIZE);
                params.limit = Some(next_page_size(count, bytes, LARGE_PAGE_BYTES, sizes));
            }
            for item in page.items.into_iter().flatten() {
                add(&mut kept, &page.kind, item)?;
            }
            params.continue_token = page.metadata.next.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(kept);
            }
        }
    }

    /// Creates the object, and returns it as stored. `None` if one of that name exists.
    pub async fn create<T: Serialize + DeserializeOwned>(
        &self,
        into: Collection<'_>,
        object: &T,
        deadline: Instant,
    ) -> Result<Option<T>, Error> {
        let request = (into.requests()).create(&PostParams::default(), encode(object)?);
        written(&self.send(request, deadline).await?, "create", into)
    }

    /// Replaces the object, and returns it as stored. `None` if it has changed since the
    /// `resourceVersion` that it carries.
    pub async fn replace<T: Serialize + DeserializeOwned>(
        &self,
        into: Collection<'_>,
        name: &str,
        object: &T,
        deadline: Instant,
    ) -> Result<Option<T>, Error> {
        let request = (into.requests()).replace(name, &PostParams::default(), encode(object)?);
        written(&self.send(request, deadline).await?, "update", into)
    }

    /// Whether discovery shows the kind, in a `group/version` outside the core group.
    pub async fn serves(
        &self,
        api_version: &str,
        kind: &str,
        deadline: Instant,
    ) -> Result<bool, Error> {
        let found = self
            .discover(&format!("/apis/{api_version}"), deadline)
            .await?;
        let resources = found.and_then(|it: Discovery| it.resources);
        Ok(resources.iter().flatten().any(|it| it.kind == kind))
    }

    /// The reply at `/version` or a discovery path. `None` for a group or a version that is not served.
    pub async fn discover<T: DeserializeOwned>(
        &self,
        path: &str,
        deadline: Instant,
    ) -> Result<Option<T>, Error> {
        let reply = self
            .send(Request::get(path).body(Vec::new()), deadline)
            .await?;
        if reply.status() == StatusCode::NOT_FOUND && path.starts_with("/apis/") {
            return Ok(None);
        }
        read(&reply, "get", path).map(Some)
    }

    /// Returns any reply but a 401, a 429 or a 5xx, which it tries again. So the request must be
    /// safe to repeat.
    pub async fn send<E>(
        &self,
        request: Result<Request<Vec<u8>>, E>,
        deadline: Instant,
    ) -> Result<Response<Bytes>, Error> {
        let request = request.map_err(|_| Error::config("the name cannot be part of a URL"))?;
        self.link.send(&request, deadline.into()).await
    }
}

#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Page<T> {
    #[serde(default)]
    kind: String,
    metadata: PageMetadata,
    /// It may be null, but not absent: something that is no list must not pass for an empty one.
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

#[derive(Deserialize)]
struct Discovery {
    #[serde(deserialize_with = "Option::deserialize")]
    resources: Option<Vec<Kind>>,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

/// The size among `sizes` that fills `page_bytes`, after a page of `count` objects in `bytes`.
pub fn next_page_size(
    count: usize,
    bytes: usize,
    page_bytes: usize,
    sizes: RangeInclusive<u32>,
) -> u32 {
    let fitting = count.saturating_mul(page_bytes) / bytes.max(1);
    u32::try_from(fitting)
        .unwrap_or(u32::MAX)
        .clamp(*sizes.start(), *sizes.end())
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(object).map_err(|_| Error::config("the object is not JSON"))
}

fn read<T: DeserializeOwned>(
    reply: &Response<Bytes>,
    verb: &str,
    subject: impl fmt::Display,
) -> Result<T, Error> {
    match reply.status() {
        status if status.is_success() => {
            serde_json::from_slice(reply.body()).map_err(|_| Error::Unreadable)
        }
        StatusCode::FORBIDDEN => Err(Error::Forbidden(format!("{verb} {subject}"))),
        StatusCode::NOT_FOUND => Err(Error::NotServed(subject.to_string())),
        status => Err(Error::Status(status)),
    }
}

fn found<T: DeserializeOwned>(
    reply: &Response<Bytes>,
    from: Collection<'_>,
) -> Result<Option<T>, Error> {
    // Only the API server's own 404 counts, not that of a load balancer or a mistyped URL.
    let is_absent = reply.status() == StatusCode::NOT_FOUND
        && serde_json::from_slice(reply.body()).is_ok_and(|body: Kind| body.kind == "Status");
    if is_absent {
        return Ok(None);
    }
    read(reply, "get", from).map(Some)
}

fn written<T: DeserializeOwned>(
    reply: &Response<Bytes>,
    verb: &str,
    into: Collection<'_>,
) -> Result<Option<T>, Error> {
    if reply.status() == StatusCode::CONFLICT {
        return Ok(None);
    }
    read(reply, verb, into).map(Some)
}
