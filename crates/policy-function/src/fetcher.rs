//! Asks the cluster what the policies want to know.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use admission::internal::{Lookups, Raw, Right};
use admission_cluster::{ApiServer, Collection, Error};
use admission_policy::{Answers, Lookup, Target};
use futures_util::future::join_all;
use serde_json::json;
use serde_json::value::RawValue;

/// An object can make a policy ask for one thing per item, so it must not decide how much is asked.
const MOST_LOOKUPS: usize = 64;
const MOST_MIB: usize = 16;

/// It opens no connection before the first lookup.
pub(crate) struct Fetcher {
    api: ApiServer,
    /// An audit asks the same for object after object.
    remembered: Mutex<Answers>,
}

/// What one review has been told.
#[derive(Default)]
pub(crate) struct Told {
    pub answers: Answers,
    bytes: AtomicUsize,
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
            remembered: Mutex::default(),
        })
    }

    /// Answers all that is `wanted`, together.
    pub async fn tell(
        &self,
        told: &mut Told,
        wanted: BTreeSet<Lookup>,
        may_remember: bool,
        deadline: Instant,
    ) {
        let remembered = || {
            self.remembered
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let (room, bytes) = (MOST_LOOKUPS.saturating_sub(told.answers.len()), &told.bytes);
        let answers = join_all(
            wanted
                .into_iter()
                .enumerate()
                .map(|(place, lookup)| async move {
                    let earlier = remembered().get(&lookup).cloned();
                    let answer = match earlier.filter(|_| may_remember) {
                        Some(answer) => answer,
                        None if place >= room => Arc::new(Err(format!(
                            "a review may make only {MOST_LOOKUPS} lookups"
                        ))),
                        None => Arc::new(
                            self.fetch(&lookup, bytes, deadline)
                                .await
                                .map_err(|error| error.to_string()),
                        ),
                    };
                    if may_remember && answer.is_ok() {
                        remembered().insert(lookup.clone(), answer.clone());
                    }
                    (lookup, answer)
                }),
        );
        let answers = answers.await;
        told.answers.extend(answers);
    }

    /// Uses a right to look for nothing, and says why that failed.
    pub async fn rehearse(&self, right: &Right, deadline: Instant) -> Option<String> {
        const NOTHING: &str = "lambda-admission-probe";
        let from = collection(right, "");
        let result = match right.verb.as_str() {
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
            _ => match self.api.get::<Box<RawValue>>(from, NOTHING, deadline).await {
                // A namespaced resource has no such URL, but RBAC is asked first.
                Ok(_) | Err(Error::NotServed(_)) => Ok(()),
                Err(error) => Err(error),
            },
        };
        result
            .err()
            .map(|cause| format!("could not {right}: {cause}"))
    }

    async fn fetch(
        &self,
        lookup: &Lookup,
        bytes: &AtomicUsize,
        deadline: Instant,
    ) -> Result<Vec<Box<RawValue>>, Error> {
        let from = collection(&lookup.right, &lookup.namespace);
        let add = |kept: &mut Vec<_>, list_kind: &str, object: Box<RawValue>| {
            let object = trimmed(&object, from, list_kind.trim_end_matches("List"))
                .ok_or(Error::Unreadable)?;
            let size = object.get().len();
            if bytes.fetch_add(size, Ordering::Relaxed) + size > MOST_MIB << 20 {
                return Err(Error::Config(format!(
                    "a review may read only {MOST_MIB} MiB: give the list a namespace or labels"
                )));
            }
            kept.push(object);
            Ok(())
        };
        match &lookup.target {
            Target::Labels(selector) => {
                self.api
                    .gather(from, &selector.to_string(), add, deadline)
                    .await
            }
            Target::Name(name) => {
                let mut kept = Vec::new();
                self.api
                    .get(from, name, deadline)
                    .await?
                    .map_or(Ok(()), |object| add(&mut kept, "", object))?;
                Ok(kept)
            }
        }
    }
}

fn collection<'a>(right: &'a Right, namespace: &'a str) -> Collection<'a> {
    Collection {
        group: &right.group,
        version: &right.version,
        resource: &right.resource,
        namespace: Some(namespace).filter(|it| !it.is_empty()),
    }
}

/// With the types that a list's items lack, and without `managedFields`, which is most of an object.
fn trimmed(object: &RawValue, from: Collection<'_>, kind: &str) -> Option<Box<RawValue>> {
    let entry = |key: &str, value: &str| format!("{}:{value}", json!(key));
    let braced = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    let (members, mut entries) = (Raw::from(object).members()?, Vec::new());
    if !members.iter().any(|(key, _)| key == "kind") {
        let api_version = [from.group, from.version].join("/");
        entries.push(entry(
            "apiVersion",
            &json!(api_version.trim_start_matches('/')).to_string(),
        ));
        entries.push(entry("kind", &json!(kind).to_string()));
    }
    for (key, value) in members {
        entries.push(if key == "metadata" {
            let kept = value
                .members()?
                .into_iter()
                .filter(|(key, _)| key != "managedFields");
            entry(
                &key,
                &braced(kept.map(|(key, value)| entry(&key, value.text())).collect()),
            )
        } else {
            entry(&key, value.text())
        });
    }
    RawValue::from_string(braced(entries)).ok()
}
