//! The requests that the worker makes, on objects of any kind.

mod discovery;

use std::fmt::Display;
use std::time::{Duration, Instant};

use admission_cluster::{ApiServer, Collection};
use admission_policy::{HIDDEN, Propagation};
use http::{Request, StatusCode, header};
use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList};
use kube::core::params::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

pub use self::discovery::{Discovery, Resource};
use crate::error::{Error, Result};
use crate::object::{Reference, metadata};

/// The `fieldManager` of the worker's writes.
pub const FIELD_MANAGER: &str = "lambda-admission-background";
const PAGE_SIZE: u32 = 250;
/// etcd counts the rest of a list for each page. So pages of small objects grow towards these sizes.
const LARGE_PAGE_SIZE: u32 = 1000;
const LARGE_PAGE_BYTES: usize = 1 << 20;
/// This many objects of the largest size that etcd stores still fit in one reply.
const SMALL_PAGE_SIZE: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
const LONGEST_MESSAGE: usize = 1000;

/// An API server, and the time by which every request to it ends.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    /// The API server.
    pub api: &'a ApiServer,
    /// When requests end.
    pub deadline: Instant,
}

/// A part of a list.
pub struct Page {
    /// The objects, with their `apiVersion` and `kind`, and without `managedFields`.
    pub objects: Vec<Json>,
    /// The token for the next page. The last has none.
    pub next: Option<String>,
    /// How many objects the later pages have, or 0 if the API server does not say.
    pub remaining: u64,
    /// The `limit` that suits the next page, if its objects are as large as these.
    pub next_limit: u32,
}

/// It fails on anything that is no list, which must not pass for an empty one.
#[derive(Deserialize)]
struct List {
    metadata: Json,
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<Json>>,
}

impl Client<'_> {
    /// What the cluster serves.
    pub async fn discover(self) -> Result<Discovery> {
        let mut discovery = Discovery::default();
        for path in ["/api", "/apis"] {
            let request = Request::get(path).header(header::ACCEPT, ACCEPT_AGGREGATED_DISCOVERY_V2);
            let list: APIGroupDiscoveryList = self
                .send(request.body(Vec::new()), "get", path, false)
                .await?;
            list.items.into_iter().for_each(|it| discovery.add(it));
        }
        Ok(discovery)
    }

    /// The object, or `None` if the API server itself says that there is none.
    pub async fn get(self, object: &Reference) -> Result<Option<Json>> {
        let get = || {
            self.api
                .get(collection(object), &object.name, self.deadline)
        };
        Ok(self.patiently(get).await?.map(without_managed_fields))
    }

    /// One page of a list, in a namespace or, with an empty one, in all. `params` has its selectors
    /// and its token. If that has expired, the list goes on from the same place at a later moment.
    pub async fn page(
        self,
        of: &Resource,
        namespace: &str,
        mut params: ListParams,
    ) -> Result<Page> {
        let from = Collection {
            group: &of.group,
            version: &of.version,
            resource: &of.plural,
            namespace: Some(namespace).filter(|it| !it.is_empty()),
        };
        params.limit.get_or_insert(PAGE_SIZE);
        let (list, bytes): (List, _) = loop {
            let send = || self.api.send(from.requests().list(&params), self.deadline);
            let reply = match self.patiently(send).await {
                Err(admission_cluster::Error::TooLarge) if params.limit > Some(SMALL_PAGE_SIZE) => {
                    let has_grown = params.limit > Some(PAGE_SIZE);
                    params.limit = Some(if has_grown {
                        PAGE_SIZE
                    } else {
                        SMALL_PAGE_SIZE
                    });
                    continue;
                }
                reply => reply?,
            };
            if reply.status() == StatusCode::GONE {
                let status: Json = serde_json::from_slice(reply.body()).unwrap_or_default();
                let renewed = next_token(&status["metadata"]);
                if renewed.is_some() && renewed != params.continue_token {
                    log::warn!("the list has expired, so its rest is read from a later moment");
                    params.continue_token = renewed;
                    continue;
                }
            }
            let list = read(reply.status(), reply.body(), "list", from, false)?;
            break (list, reply.body().len());
        };
        let mut objects = Vec::new();
        for item in list.items.unwrap_or_default() {
            if metadata(&item, "name").is_empty() {
                return Err(admission_cluster::Error::Unreadable.into());
            }
            let mut object = without_managed_fields(item);
            (object["apiVersion"], object["kind"]) = (json!(of.api_version()), json!(of.kind));
            objects.push(object);
        }
        let next = next_token(&list.metadata);
        let remaining = list.metadata["remainingItemCount"]
            .as_u64()
            .unwrap_or_default();
        Ok(Page {
            next_limit: next_limit(objects.len(), bytes),
            objects,
            next,
            remaining,
        })
    }

    /// Visits each object that has these labels, with one page in memory at a time.
    pub(crate) async fn for_each(
        self,
        of: &Resource,
        namespace: &str,
        labels: &str,
        mut visit: impl FnMut(&Json) -> Result<()>,
    ) -> Result<()> {
        let mut params = ListParams::default().labels(labels);
        loop {
            let page = self.page(of, namespace, params.clone()).await?;
            page.objects.iter().try_for_each(&mut visit)?;
            (params.continue_token, params.limit) = (page.next, Some(page.next_limit));
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    /// Creates an object, and returns it as stored. It is a conflict if there is one of that name.
    pub async fn create(self, at: &Reference, object: &Json) -> Result<Json> {
        let request = (collection(at).requests()).create(&post_params(), object.to_string().into());
        self.write(request, "create", at).await
    }

    /// Replaces an object, unless it has changed since the `resourceVersion` that it carries.
    pub async fn replace(self, at: &Reference, object: &Json) -> Result<Json> {
        let requests = collection(at).requests();
        let request = requests.replace(&at.name, &post_params(), object.to_string().into());
        self.write(request, "update", at).await
    }

    /// Creates or changes an object by server-side apply. With `force`, it takes others' fields.
    pub async fn apply(self, at: &Reference, object: &Json, force: bool) -> Result<Json> {
        let params = PatchParams {
            force,
            ..PatchParams::apply(FIELD_MANAGER)
        };
        let request = (collection(at).requests()).patch(&at.name, &params, &Patch::Apply(object));
        self.write(request, "apply", at).await
    }

    /// Deletes `object` if it is still as it was read. It is no error if it is gone.
    pub async fn delete(
        self,
        at: &Reference,
        object: &Json,
        propagation: Option<Propagation>,
    ) -> Result<()> {
        let options = json!({
            "preconditions": {
                "uid": metadata(object, "uid"),
                "resourceVersion": metadata(object, "resourceVersion"),
            },
            // As kubectl does. The API server's default would leave a Job's Pods behind.
            "propagationPolicy": propagation.unwrap_or(Propagation::Background),
        });
        let request = (collection(at).requests()).delete(&at.name, &DeleteParams::default());
        let request = request.map(|it| it.map(|_| options.to_string().into_bytes()));
        match self.write(request, "delete", at).await {
            Ok(_) | Err(Error::Refused { code: 404, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn write<E>(
        self,
        request: std::result::Result<Request<Vec<u8>>, E>,
        verb: &str,
        at: &Reference,
    ) -> Result<Json> {
        let stored = self.send(request, verb, at, at.is_secret()).await;
        stored.map(without_managed_fields)
    }

    async fn send<T: DeserializeOwned, E>(
        self,
        request: std::result::Result<Request<Vec<u8>>, E>,
        verb: &str,
        subject: impl Display,
        has_a_secret: bool,
    ) -> Result<T> {
        let request = request.map_err(drop);
        let reply = self
            .patiently(|| self.api.send(request.clone(), self.deadline))
            .await?;
        read(reply.status(), reply.body(), verb, subject, has_a_secret)
    }

    /// Slows down for as long as the API server throttles. An [`ApiServer`] has obeyed `Retry-After`
    /// a few times by then, which is all that a review has time for.
    async fn patiently<T, F>(self, request: impl Fn() -> F) -> F::Output
    where
        F: Future<Output = std::result::Result<T, admission_cluster::Error>>,
    {
        let mut pause = FIRST_PAUSE;
        loop {
            match request().await {
                Err(admission_cluster::Error::Status(StatusCode::TOO_MANY_REQUESTS))
                    if Instant::now() + pause < self.deadline => {}
                reply => return reply,
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn read<T: DeserializeOwned>(
    code: StatusCode,
    body: &[u8],
    verb: &str,
    subject: impl Display,
    has_a_secret: bool,
) -> Result<T> {
    if code.is_success() {
        return Ok(serde_json::from_slice(body).map_err(|_| admission_cluster::Error::Unreadable)?);
    }
    if code == StatusCode::CONFLICT {
        return Err(Error::Conflict(subject.to_string()));
    }
    let status: Json = serde_json::from_slice(body).unwrap_or_default();
    if status["details"]["causes"][0]["reason"] == "NamespaceTerminating" {
        return Err(Error::NamespaceTerminating);
    }
    let reason = code.canonical_reason().unwrap_or_default();
    let message = match status["message"].as_str() {
        Some(_) if has_a_secret => format!("{reason} {HIDDEN}"),
        Some(message) => admission::shorten(message, LONGEST_MESSAGE).to_string(),
        None => reason.to_owned(),
    };
    Err(Error::Refused {
        action: format!("{verb} {subject}"),
        code: code.as_u16(),
        message,
    })
}

fn collection(object: &Reference) -> Collection<'_> {
    Collection {
        group: &object.group,
        version: &object.version,
        resource: &object.resource,
        namespace: Some(object.namespace.as_str()).filter(|it| !it.is_empty()),
    }
}

fn post_params() -> PostParams {
    PostParams {
        field_manager: Some(FIELD_MANAGER.to_owned()),
        ..PostParams::default()
    }
}

/// After a page of `count` objects in `bytes`.
fn next_limit(count: usize, bytes: usize) -> u32 {
    admission_cluster::next_page_size(count, bytes, LARGE_PAGE_BYTES, PAGE_SIZE..=LARGE_PAGE_SIZE)
}

fn next_token(list_metadata: &Json) -> Option<String> {
    let token = list_metadata["continue"].as_str();
    token.filter(|it| !it.is_empty()).map(str::to_owned)
}

fn without_managed_fields(mut object: Json) -> Json {
    if let Some(Json::Object(fields)) = object.get_mut("metadata") {
        fields.remove("managedFields");
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pages_of_small_objects_grow() {
        let after_objects_of = |bytes: usize| next_limit(250, 250 * bytes);
        let limits = [200, 2048, 5000, 1 << 20].map(after_objects_of);
        assert_eq!(limits, [1000, 512, 250, 250]);
        assert_eq!(next_limit(0, 0), 250);
    }
}
