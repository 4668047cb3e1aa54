//! What goes over the queue. A message holds references, and never an object.

use admission::{Operation, Raw, Request};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::client::{FIELD_MANAGER, Resource};
use crate::generated::trigger_of;
use crate::object::{Reference, metadata};

/// One piece of work. It may be handled more than once.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Message {
    /// Starts a sweep of every trigger, the cleanup policies that are due, and a scan.
    Sweep,
    /// Starts only the cleanup policies that are due.
    Schedules,
    /// Brings the reports up to date, from where the last scan was cut off.
    Scan,
    /// A write has passed admission, or somebody says so.
    Hint(Hint),
    /// A part of a sweep: the triggers of the resources that share rules.
    SweepResources {
        /// They are listed one after the other.
        resources: Vec<Resource>,
        /// Where to go on.
        cursor: Cursor,
    },
    /// A trigger whose work failed in a sweep. If it keeps failing, this becomes a dead letter.
    Retry {
        /// The trigger.
        trigger: Reference,
    },
    /// A run of a cleanup policy.
    Cleanup {
        /// The rule, as `KIND:NAMESPACE:NAME/RULE`.
        rule: String,
        /// The digest of the policy whose time had come. An edited one waits for its own.
        digest: String,
        /// Where to go on.
        cursor: Cursor,
    },
}

/// A place in a series of lists. The default is the start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cursor {
    /// When the first list began.
    pub(crate) began_at: Option<Timestamp>,
    /// The number of lists that are done.
    pub(crate) list: usize,
    /// The API server's token for the next page.
    pub(crate) token: Option<String>,
    /// The key of the last object of this list so far.
    pub(crate) after: String,
    /// Whether some object so far could not be recorded in a sweep, or deleted in a cleanup.
    pub(crate) is_incomplete: bool,
}

/// Where to look after a write. Anyone who can call the webhook can forge one.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hint {
    pub(crate) object: Reference,
    pub(crate) uid: String,
    pub(crate) write: Write,
    /// The trigger that the object says it was generated for.
    pub(crate) generated_for: Option<Reference>,
    /// When the review arrived, by our own clock.
    pub(crate) time: Timestamp,
    /// How often the worker has looked for the write, and not found it.
    pub(crate) attempts: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Write {
    Create,
    Update { old_version: String },
    Delete,
}

/// No hint for a real write has more bytes.
const LONGEST_HINT: usize = 2048;

impl Hint {
    /// The hint for a review. There is none for a dry run, a subresource or the worker's own write.
    pub fn of(request: &Request<'_>, now: Timestamp) -> Option<Self> {
        let parse = |raw: Option<Raw<'_>>| {
            raw.and_then(|it| serde_json::from_str::<Json>(it.text()).ok())
                .unwrap_or_default()
        };
        let [resource, subresource, options] =
            ["resource", "subResource", "options"].map(|key| parse(request.member(key)));
        if request.is_dry_run()
            || subresource.as_str().is_some_and(|it| !it.is_empty())
            || options["fieldManager"] == FIELD_MANAGER
        {
            return None;
        }
        let [new, old] = ["object", "oldObject"].map(|key| {
            let members = request
                .member(key)
                .and_then(Raw::members)
                .unwrap_or_default();
            let found = members.into_iter().find(|(key, _)| key == "metadata");
            serde_json::json!({"metadata": parse(found.map(|(_, raw)| raw))})
        });
        let (write, object) = match request.operation()? {
            Operation::Create => (Write::Create, &new),
            Operation::Update => {
                let old_version = metadata(&old, "resourceVersion").to_owned();
                (Write::Update { old_version }, &old)
            }
            Operation::Delete => (Write::Delete, &old),
            Operation::Connect => return None,
        };
        let [group, version, resource] =
            ["group", "version", "resource"].map(|key| resource[key].as_str().unwrap_or_default());
        let [namespace, name, uid] = ["namespace", "name", "uid"].map(|key| metadata(object, key));
        let hint = Self {
            object: Reference::new([group, version, resource, namespace, name]).ok()?,
            uid: uid.to_owned(),
            write,
            generated_for: trigger_of(&old),
            time: now,
            attempts: 0,
        };
        let is_short = serde_json::to_string(&hint).is_ok_and(|it| it.len() <= LONGEST_HINT);
        is_short.then_some(hint)
    }

    /// Whether the write that it tells of has been stored, if `live` is the object now.
    pub(crate) fn is_stored(&self, live: Option<&Json>) -> bool {
        let same = live.filter(|it| metadata(it, "uid") == self.uid);
        match &self.write {
            Write::Create => same.is_some(),
            // An update that removes the last finalizer ends in a deletion.
            Write::Update { old_version } => {
                same.is_none_or(|it| metadata(it, "resourceVersion") != old_version)
            }
            Write::Delete => same.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hint(more: Json) -> Option<Hint> {
        let metadata =
            json!({"namespace": "shop", "name": "key", "uid": "1", "resourceVersion": "7"});
        let secret = json!({"metadata": metadata, "data": {"password": "aHVudGVyMg=="}});
        let mut request = json!({
            "uid": "review", "operation": "UPDATE", "object": secret, "oldObject": secret,
            "resource": {"group": "", "version": "v1", "resource": "secrets"},
        });
        for (key, value) in more.as_object().into_iter().flatten() {
            request[key] = value.clone();
        }
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        Hint::of(
            &Request::parse(&review.to_string()).ok()?,
            Timestamp::UNIX_EPOCH,
        )
    }

    #[test]
    fn a_hint_holds_a_reference_and_nothing_of_the_object() {
        assert_eq!(
            json!(hint(json!({})).map(Message::Hint)),
            json!({
                "type": "hint", "object": "/v1/secrets/shop/key", "uid": "1",
                "write": {"update": {"oldVersion": "7"}}, "generatedFor": null,
                "time": "1970-01-01T00:00:00Z", "attempts": 0,
            })
        );
    }

    #[test]
    fn there_is_none_for_dry_runs_subresources_and_our_own_writes() {
        assert_eq!(hint(json!({"dryRun": true})), None);
        assert_eq!(hint(json!({"subResource": "status"})), None);
        assert_eq!(
            hint(json!({"options": {"fieldManager": FIELD_MANAGER}})),
            None
        );
    }

    #[test]
    fn a_write_is_stored_only_once_the_cluster_shows_it() {
        let live = |uid, version| json!({"metadata": {"uid": uid, "resourceVersion": version}});
        let is_stored = |operation, live: Option<Json>| {
            hint(json!({"operation": operation})).is_some_and(|it| it.is_stored(live.as_ref()))
        };
        assert!(is_stored("CREATE", Some(live("1", "7"))));
        assert!(!is_stored("CREATE", Some(live("2", "7"))) && !is_stored("CREATE", None));
        assert!(is_stored("UPDATE", Some(live("1", "8"))));
        assert!(!is_stored("UPDATE", Some(live("1", "7"))));
        assert!(is_stored("DELETE", None) && is_stored("DELETE", Some(live("2", "9"))));
        assert!(!is_stored("DELETE", Some(live("1", "8"))));
    }
}
