//! Asks the cluster what the policies want to know.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use admission::{Labels, Lookups, Raw, RbacRule, is_dns_label, labels_of};
use admission_cluster::{ApiServer, Collection, Error, SharedReads};
use admission_policy::{Answer, Answers, Lookup, Target};
use futures_util::future::join_all;
use serde_json::json;
use serde_json::value::RawValue;

use crate::trimming::needed_part;

/// An object can make a policy ask for one thing per item, so it must not decide how much is asked.
const MOST_LOOKUPS: usize = 64;
pub(crate) const MOST_BYTES: usize = 16 << 20;

/// It opens no connection before the first lookup.
pub(crate) struct Fetcher {
    pub api: ApiServer,
    /// In `serve`, reviews run side by side.
    lists: SharedReads<Lookup, Answer>,
    /// An audit asks the same for object after object.
    remembered: Mutex<Answers>,
}

/// What one review has been fetched.
pub(crate) struct Fetched {
    pub answers: Answers,
    /// By the request that was made, which may have served several lookups.
    fetched: Answers,
    bytes: AtomicUsize,
    arrived: Instant,
}

/// For a review that has just arrived.
impl Default for Fetched {
    fn default() -> Self {
        Self {
            answers: Answers::new(),
            fetched: Answers::new(),
            bytes: AtomicUsize::new(0),
            arrived: Instant::now(),
        }
    }
}

impl Fetched {
    /// The answer to an earlier request that has all that `lookup` reads.
    fn fetched_for(&self, lookup: &Lookup) -> Option<Answer> {
        let objects = lookup.objects();
        let of_same_objects = self.fetched.range(&objects..);
        of_same_objects
            .take_while(|(request, _)| request.objects() == objects)
            .find(|(request, _)| request.reads.covers(&lookup.reads))
            .map(|(_, answer)| answer.clone())
    }
}

impl Fetcher {
    pub fn new(lookups: Lookups<'_>) -> Option<Self> {
        let api = match lookups {
            Lookups::Environment => ApiServer::from_env(),
            Lookups::Kubeconfig(file, context) => ApiServer::from_kubeconfig(file, context),
            Lookups::None | Lookups::Snapshot(_) => return None,
        };
        Some(Self {
            api,
            lists: SharedReads::default(),
            remembered: Mutex::default(),
        })
    }

    /// The labels of a Namespace. One that does not exist has none that are known.
    pub async fn namespace_labels(
        &self,
        name: &str,
        deadline: Instant,
    ) -> Result<Option<Labels>, String> {
        if !is_dns_label(name) {
            return Ok(None);
        }
        let lookup = Lookup::new("v1", "namespaces", "", Target::Name(name.to_owned()));
        let mut fetched = Fetched::default();
        (self.fetch_all(&mut fetched, [lookup.clone()].into(), false, deadline)).await;
        let found = fetched.answers[&lookup]
            .as_ref()
            .as_ref()
            .map_err(String::clone)?;
        Ok(found.first().and_then(|it| labels_of(Raw::from(&**it))))
    }

    /// Answers all that is `wanted`, together. Lookups of the same objects share one request, which
    /// keeps the fields that any of them reads.
    pub async fn fetch_all(
        &self,
        fetched: &mut Fetched,
        wanted: BTreeSet<Lookup>,
        may_remember: bool,
        deadline: Instant,
    ) {
        let mut missing = BTreeMap::<Lookup, Vec<Lookup>>::new();
        for lookup in wanted {
            if let Some(answer) = fetched.fetched_for(&lookup) {
                fetched.answers.insert(lookup, answer);
            } else {
                missing.entry(lookup.objects()).or_default().push(lookup);
            }
        }
        let (room, so_far) = (
            MOST_LOOKUPS.saturating_sub(fetched.fetched.len()),
            &*fetched,
        );
        let answer = async move |(place, (mut request, lookups)): (_, (Lookup, Vec<Lookup>))| {
            lookups.iter().for_each(|it| request.reads.add(&it.reads));
            let earlier = may_remember.then(|| self.remembered().get(&request).cloned());
            let answer = match earlier.flatten() {
                Some(answer) => answer,
                None if place >= room => {
                    let cause = format!("a review may make only {MOST_LOOKUPS} lookups");
                    return (None, lookups, Arc::new(Err(cause)));
                }
                None => (self.fetch_or_share(&request, so_far, deadline).await)
                    .unwrap_or_else(|error| Arc::new(Err(error.to_string()))),
            };
            if may_remember && answer.is_ok() {
                self.remembered().insert(request.clone(), answer.clone());
            }
            (Some(request), lookups, answer)
        };
        let answers = Vec::from_iter(missing.into_iter().enumerate().map(|it| answer(it)));
        for (request, lookups, answer) in join_all(answers).await {
            fetched
                .fetched
                .extend(request.map(|it| (it, answer.clone())));
            fetched
                .answers
                .extend(lookups.into_iter().map(|it| (it, answer.clone())));
        }
    }

    fn remembered(&self) -> MutexGuard<'_, Answers> {
        self.remembered
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Uses a right to look for nothing, and says why that failed.
    pub async fn dry_run(&self, rbac_rule: &RbacRule, deadline: Instant) -> Option<String> {
        const NOTHING: &str = "lambda-admission-probe";
        let from = collection(rbac_rule, &rbac_rule.namespace);
        let name = Some(&*rbac_rule.name)
            .filter(|it| !it.is_empty())
            .unwrap_or(NOTHING);
        let result = match rbac_rule.verb.as_str() {
            _ if rbac_rule.is_for_a_url() => {
                let reply = self
                    .api
                    .discover::<Box<RawValue>>(&rbac_rule.resource, deadline);
                reply.await.map(drop)
            }
            "list" => {
                self.api
                    .gather(
                        from,
                        NOTHING,
                        |(): &mut (), _, _: Box<RawValue>| Ok(()),
                        deadline,
                    )
                    .await
            }
            "create" => {
                let spec =
                    json!({"user": NOTHING, "nonResourceAttributes": {"verb": "get", "path": "/"}});
                self.review_access(from, &spec.to_string(), deadline)
                    .await
                    .map(drop)
            }
            _ => match self
                .api
                .get_metadata::<Box<RawValue>>(from, name, deadline)
                .await
            {
                // A namespaced resource has no such URL, but RBAC is asked first.
                Ok(_) | Err(Error::NotServed(_)) => Ok(()),
                Err(error) => Err(error),
            },
        };
        result
            .err()
            .map(|cause| format!("could not {rbac_rule}: {cause}"))
    }

    async fn fetch_or_share(
        &self,
        lookup: &Lookup,
        fetched: &Fetched,
        deadline: Instant,
    ) -> Result<Answer, Error> {
        let charge = Charge::to(&fetched.bytes);
        let fetch = async {
            match self.fetch(lookup, &charge, deadline).await {
                // This review's deadline, or its other lookups, are no reason for another to fail.
                Err(error @ Error::TimedOut(_)) => Err(error),
                Err(error) if error == over_limit() && !charge.is_all() => Err(error),
                result => Ok(Arc::new(result.map_err(|error| error.to_string()))),
            }
        };
        let answer = match lookup.target {
            Target::Name(_) | Target::AccessReview(_) | Target::Discovery => fetch.await?,
            Target::Labels(_) => {
                let shared = self
                    .lists
                    .read(lookup.clone(), fetched.arrived, deadline, fetch);
                shared.await?
            }
        };
        if let Ok(objects) = &*answer {
            charge.set(objects.iter().map(|it| it.get().len()).sum())?;
            charge.keep();
        }
        Ok(answer)
    }

    async fn fetch(
        &self,
        lookup: &Lookup,
        charge: &Charge<'_>,
        deadline: Instant,
    ) -> Result<Vec<Box<RawValue>>, Error> {
        let from = collection(&lookup.rbac_rule, &lookup.namespace);
        // A list that starts over does so with no objects and no bytes.
        let add =
            |(objects, bytes): &mut (Vec<_>, usize), list_kind: &str, object: Box<RawValue>| {
                let object = needed_part(&object, from, list_kind, &lookup.reads)?;
                *bytes += object.get().len();
                objects.push(object);
                charge.set(*bytes)
            };
        let mut kept = (Vec::new(), 0);
        match &lookup.target {
            Target::Labels(selector) => {
                let labels = selector.to_string();
                kept = self.api.gather(from, &labels, add, deadline).await?;
            }
            Target::Name(name) => {
                if let Some(object) = self.api.get(from, name, deadline).await? {
                    add(&mut kept, "", object)?;
                }
            }
            Target::Discovery => kept
                .0
                .extend(self.api.discover(from.resource, deadline).await?),
            Target::AccessReview(spec) => {
                add(
                    &mut kept,
                    "",
                    self.review_access(from, spec, deadline).await?,
                )?;
            }
        }
        Ok(kept.0)
    }

    async fn review_access(
        &self,
        into: Collection<'_>,
        spec: &str,
        deadline: Instant,
    ) -> Result<Box<RawValue>, Error> {
        let review = RawValue::from_string(format!(r#"{{"spec":{spec}}}"#));
        let review = review.map_err(|error| Error::Config(error.to_string()))?;
        (self.api.create(into, &review, deadline).await?).ok_or(Error::Unreadable)
    }
}

/// One lookup's part of the bytes that a review may keep. Unless it is kept, it is given back.
struct Charge<'a> {
    total: &'a AtomicUsize,
    own: AtomicUsize,
}

impl<'a> Charge<'a> {
    fn to(total: &'a AtomicUsize) -> Self {
        let own = AtomicUsize::new(0);
        Self { total, own }
    }

    fn set(&self, bytes: usize) -> Result<(), Error> {
        self.total.fetch_sub(self.own.swap(bytes, Relaxed), Relaxed);
        let total = self.total.fetch_add(bytes, Relaxed) + bytes;
        (total <= MOST_BYTES).then_some(()).ok_or_else(over_limit)
    }

    /// Whether the review has kept nothing else.
    fn is_all(&self) -> bool {
        self.own.load(Relaxed) == self.total.load(Relaxed)
    }

    fn keep(self) {
        self.own.store(0, Relaxed);
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.total.fetch_sub(self.own.load(Relaxed), Relaxed);
    }
}

pub(crate) fn over_limit() -> Error {
    Error::Config(format!(
        "a review may read only {} MiB: read fewer fields, or give the list a namespace or labels",
        MOST_BYTES >> 20
    ))
}

pub(crate) fn collection<'a>(rbac_rule: &'a RbacRule, namespace: &'a str) -> Collection<'a> {
    Collection {
        group: &rbac_rule.group,
        version: &rbac_rule.version,
        resource: &rbac_rule.resource,
        namespace: Some(namespace).filter(|it| !it.is_empty()),
    }
}
