//! Keeps the records in our namespace, where tenants cannot write.
//!
//! Each is one key of a ConfigMap, or of a Secret if its triggers are Secrets. Beside it are the
//! format's `version`, and the object's own `uid`, which shows when it was restored from a backup.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::stream::{self, BoxStream, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::client::{Client, Resource};
use crate::error::{Error, Result};
use crate::object::{Reference, metadata};
use crate::record::{Shard, State};

/// The namespace of the records.
pub const NAMESPACE: &str = "lambda-admission";
/// What the name of every record's object begins with.
pub const RECORD_PREFIX: &str = "lambda-admission-record-";
/// The name of the ConfigMap that holds the [`State`].
pub const STATE_NAME: &str = "lambda-admission-record-rules";
/// The name of the ConfigMap through which replicas forward hints.
pub const HINTS_NAME: &str = "lambda-admission-record-hints";
const STATE_KEY: &str = "state";
/// How many shards each resource has. It is part of the format.
pub(crate) const SHARDS: usize = 32;
const SHARDS_AT_A_TIME: usize = 8;
const VERSION: &str = "1";
const LABELS: [(&str, &str); 2] = [
    ("app.kubernetes.io/name", "lambda-admission"),
    ("app.kubernetes.io/component", "record"),
];
/// The API server's limit on the data of a ConfigMap or a Secret.
const MOST_BYTES: usize = 1 << 20;
const MOST_ATTEMPTS: u32 = 12;

/// The names of the objects that hold the shards of the resources with this plural name.
pub fn record_names(plural: &str) -> impl Iterator<Item = String> {
    (0..SHARDS).map(move |number| shard_name(plural, number))
}

/// What is recorded of the rules as a whole.
pub async fn state(client: Client<'_>) -> Result<State> {
    Store::new(client, None).read(&Location::of_state()).await
}

/// Whether `object` holds records.
pub(crate) fn is_record(object: &Reference) -> bool {
    object.namespace == NAMESPACE && object.name.starts_with(RECORD_PREFIX)
}

fn shard_name(plural: &str, number: usize) -> String {
    format!("{RECORD_PREFIX}{plural}-{number:02}")
}

/// The number of the shard for a trigger's namespace and name.
pub(crate) fn shard_of(key: &str) -> usize {
    usize::from(Sha256::digest(key)[0]) % SHARDS
}

/// Where one record is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    is_secret: bool,
    name: String,
    key: String,
}

impl Location {
    pub fn of_state() -> Self {
        Self {
            is_secret: false,
            name: STATE_NAME.to_owned(),
            key: STATE_KEY.to_owned(),
        }
    }

    pub fn of_scan() -> Self {
        let key = "scan".to_owned();
        Self {
            key,
            ..Self::of_state()
        }
    }

    pub fn of_hints() -> Self {
        Self {
            is_secret: false,
            name: HINTS_NAME.to_owned(),
            key: "hints".to_owned(),
        }
    }

    pub fn of_shard(resource: &Resource, number: usize) -> Self {
        Self {
            is_secret: resource.is("", "secrets"),
            name: shard_name(&resource.plural, number),
            key: resource.api_version().replace('/', "_"),
        }
    }

    pub fn of_trigger(resource: &Resource, key: &str) -> Self {
        Self::of_shard(resource, shard_of(key))
    }

    fn reference(&self) -> Result<Reference> {
        holder(self.is_secret).named(NAMESPACE, &self.name)
    }
}

fn holder(is_secret: bool) -> Resource {
    match is_secret {
        true => Resource::core("secrets", "Secret"),
        false => Resource::core("configmaps", "ConfigMap"),
    }
}

/// The records that a dry run has changed, which stay in memory.
pub(crate) type Unsaved = Mutex<BTreeMap<Location, Json>>;

#[derive(Clone, Copy)]
pub(crate) struct Store<'a> {
    client: Client<'a>,
    unsaved: Option<&'a Unsaved>,
}

impl<'a> Store<'a> {
    /// With `unsaved`, it writes nothing to the cluster.
    pub fn new(client: Client<'a>, unsaved: Option<&'a Unsaved>) -> Self {
        Self { client, unsaved }
    }

    /// One that is missing or damaged is empty, and so is a shard that was restored from a backup.
    pub async fn read<T: Default + DeserializeOwned>(self, at: &Location) -> Result<T> {
        let unsaved = self.unsaved.and_then(|it| lock(it).get(at).cloned());
        if let Some(record) = unsaved {
            return Ok(T::deserialize(record).unwrap_or_default());
        }
        let object = self.client.get(&at.reference()?).await?;
        Ok(parse(&data_of(object.as_ref())?, &at.key))
    }

    /// Every shard of a resource, in order. A full one takes several MiB once it is parsed, so only
    /// a few are in memory at a time.
    pub fn shards(self, resource: &Resource) -> BoxStream<'a, Result<Shard>> {
        let locations = Vec::from_iter((0..SHARDS).map(|it| Location::of_shard(resource, it)));
        let read = move |at| async move { self.read(&at).await };
        stream::iter(locations)
            .map(read)
            .buffered(SHARDS_AT_A_TIME)
            .boxed()
    }

    /// Applies `edit` to the newest form of a record, and writes that if it has changed.
    pub async fn update<T, Output>(
        self,
        at: &Location,
        edit: impl Fn(&mut T) -> Output,
    ) -> Result<Output>
    where
        T: Clone + Default + PartialEq + DeserializeOwned + Serialize,
    {
        if let Some(unsaved) = self.unsaved {
            let stored: T = self.read(at).await?;
            let mut unsaved = lock(unsaved);
            let newer = unsaved.get(at).and_then(|it| T::deserialize(it).ok());
            let mut record = newer.unwrap_or(stored);
            let output = edit(&mut record);
            unsaved.insert(at.clone(), json!(record));
            return Ok(output);
        }
        let reference = at.reference()?;
        for attempt in 0..MOST_ATTEMPTS {
            let object = self.client.get(&reference).await?;
            let mut data = data_of(object.as_ref())?;
            let stored: T = parse(&data, &at.key);
            let mut record = stored.clone();
            let output = edit(&mut record);
            if record == stored {
                return Ok(output);
            }
            let mut object = match object {
                Some(object) => object,
                // Unlike a POST, this can be granted for one name.
                None => self.client.apply(&reference, &empty(at), true).await?,
            };
            // Another worker has filled it since it was found missing.
            if data.is_empty() && !data_of(Some(&object))?.is_empty() {
                continue;
            }
            data.insert(at.key.clone(), json!(record).to_string());
            fill(&mut object, data)?;
            match self.client.replace(&reference, &object).await {
                Err(Error::Conflict(_)) => tokio::time::sleep(pause(attempt)).await,
                written => return written.map(|_| output),
            }
        }
        Err(Error::Conflict(reference.to_string()))
    }

    /// Every shard in the namespace, whatever its resource. Only an administrator may list them.
    pub async fn all_shards(self) -> Result<Vec<(Location, Shard)>> {
        let labels = LABELS
            .map(|(key, value)| format!("{key}={value}"))
            .join(",");
        let mut found = Vec::new();
        for is_secret in [false, true] {
            let add = |object: &Json| {
                let (name, data) = (metadata(object, "name"), data_of(Some(object))?);
                if ![STATE_NAME, HINTS_NAME].contains(&name) {
                    found.extend(data.keys().map(|key| {
                        let location = Location {
                            is_secret,
                            name: name.to_owned(),
                            key: key.clone(),
                        };
                        (location, parse(&data, key))
                    }));
                }
                Ok(())
            };
            let resource = holder(is_secret);
            self.client
                .for_each(&resource, NAMESPACE, &labels, add)
                .await?;
        }
        Ok(found)
    }
}

fn lock(unsaved: &Unsaved) -> std::sync::MutexGuard<'_, BTreeMap<Location, Json>> {
    unsaved.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It differs between workers, or those that met once would meet again.
fn pause(attempt: u32) -> Duration {
    let jitter = jiff::Timestamp::now().subsec_microsecond().unsigned_abs() % 20;
    Duration::from_millis(u64::from((attempt + 1) * (5 + jitter)))
}

fn empty(at: &Location) -> Json {
    json!({
        "apiVersion": "v1",
        "kind": holder(at.is_secret).kind,
        "metadata": {"name": at.name, "namespace": NAMESPACE, "labels": Json::from_iter(LABELS)},
    })
}

/// The records in an object, by their keys.
fn data_of(object: Option<&Json>) -> Result<BTreeMap<String, String>> {
    let Some(object) = object else {
        return Ok(BTreeMap::new());
    };
    let text = |value: &Json| match object["kind"] == "Secret" {
        true => String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok(),
        false => value.as_str().map(str::to_owned),
    };
    let fields = object["data"].as_object().into_iter().flatten();
    let mut data =
        BTreeMap::from_iter(fields.filter_map(|(key, it)| Some((key.clone(), text(it)?))));
    if let Some(version) = data.remove("version").filter(|it| it != VERSION) {
        return Err(Error::Other(format!(
            "the record {NAMESPACE}/{} has version {version:?}, and this release reads only \
             {VERSION}: upgrade again, or delete the records to start a new baseline",
            metadata(object, "name")
        )));
    }
    if data.remove("uid").as_deref() != Some(metadata(object, "uid")) {
        return Ok(still_true_after_a_restore(&data));
    }
    Ok(data)
}

/// A backup is out of date, but a rule that had run by then has still run, and must not run again.
fn still_true_after_a_restore(data: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let state = State {
        swept: parse::<State>(data, STATE_KEY).swept,
        ..State::default()
    };
    let kept =
        (state != State::default()).then(|| (STATE_KEY.to_owned(), json!(state).to_string()));
    BTreeMap::from_iter(kept)
}

fn parse<T: Default + DeserializeOwned>(data: &BTreeMap<String, String>, key: &str) -> T {
    let parsed = data.get(key).and_then(|it| serde_json::from_str(it).ok());
    parsed.unwrap_or_default()
}

fn fill(object: &mut Json, mut data: BTreeMap<String, String>) -> Result<()> {
    data.insert("version".to_owned(), VERSION.to_owned());
    data.insert("uid".to_owned(), metadata(object, "uid").to_owned());
    if data.values().map(String::len).sum::<usize>() > MOST_BYTES {
        let name = metadata(object, "name");
        return Err(Error::RecordFull(format!("{NAMESPACE}/{name}")));
    }
    if object["kind"] == "Secret" {
        data.values_mut()
            .for_each(|it| *it = BASE64_STANDARD.encode(&*it));
    }
    object["data"] = json!(data);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(kind: &str) -> Result<Json> {
        let mut object = json!({"kind": kind, "metadata": {"name": "r", "uid": "1"}});
        fill(&mut object, [("v1".to_owned(), "{}".to_owned())].into())?;
        Ok(object)
    }

    #[test]
    fn a_record_that_was_restored_from_a_backup_is_lost() -> Result<()> {
        for kind in ["ConfigMap", "Secret"] {
            let mut object = holding(kind)?;
            assert_eq!(data_of(Some(&object))?["v1"], "{}");
            object["metadata"]["uid"] = "2".into();
            assert!(data_of(Some(&object))?.is_empty());
        }
        Ok(())
    }

    /// Fills the fullest shard of so many Namespaces, each with `objects` generated objects.
    /// Returns the bytes that a trigger takes.
    fn bytes_per_trigger(triggers: usize, objects: usize) -> Result<usize> {
        let (uid, digest) = ("u".repeat(36), "d".repeat(16));
        let mut shards = vec![Vec::new(); SHARDS];
        for key in (0..triggers).map(|number| format!("team-payments-{number:06}")) {
            shards[shard_of(&key)].push(key);
        }
        let keys = shards.into_iter().max_by_key(Vec::len).unwrap_or_default();
        let entry = |key: &String| {
            let object = json!({
                "object": format!("networking.k8s.io/v1/networkpolicies/{key}/default-deny"),
                "uid": uid, "status": "current",
                "rule": digest, "inputs": digest, "wanted": digest, "stored": digest,
            });
            let progress = json!({"generatedFor": {"operation": "CREATE"}, "objects": [object]});
            let rule = |it| {
                (
                    format!("ClusterPolicy::add-networkpolicy/default-deny-{it}"),
                    progress.clone(),
                )
            };
            let rules = Json::from_iter((0..objects).map(rule));
            (
                key.clone(),
                json!({"uid": uid, "digest": digest, "generation": 1, "rules": rules}),
            )
        };
        let shard = json!({"triggers": Json::from_iter(keys.iter().map(entry))});
        let text = json!(serde_json::from_value::<Shard>(shard).unwrap()).to_string();
        let bytes = text.len() / keys.len();
        fill(&mut holding("ConfigMap")?, [("v1".to_owned(), text)].into())?;
        Ok(bytes)
    }

    #[test]
    fn the_shards_hold_what_the_manual_says_and_refuse_more() {
        let sizes = [(240_000, 0), (60_000, 1), (15_000, 5)];
        assert_eq!(
            sizes.map(|(triggers, objects)| bytes_per_trigger(triggers, objects)),
            [Ok(113), Ok(483), Ok(1923)]
        );
        assert!(matches!(
            bytes_per_trigger(100_000, 1),
            Err(Error::RecordFull(_))
        ));
    }

    #[test]
    fn a_record_of_a_later_version_is_an_error_and_not_lost() -> Result<()> {
        let mut object = holding("ConfigMap")?;
        object["data"]["version"] = "2".into();
        assert!(data_of(Some(&object)).is_err());
        Ok(())
    }
}
