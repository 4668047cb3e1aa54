//! What comes of evaluating a background rule on one trigger.

use admission::{Outcome, RuleResult};
use serde_json::{Value as Json, json};

/// `kubectl apply` copies the source's values into this, and it would be wrong for a clone.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// One thing that a background rule wants of the cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// This object is to exist.
    Generate {
        /// With its `apiVersion`, `kind`, name and namespace.
        object: Json,
        /// The object that it is a clone of.
        source: Option<Json>,
    },
    /// There is nothing to clone yet. This names what is missing.
    MissingSource(String),
    /// A stored object is to change.
    Update {
        /// The whole object, as it was read.
        before: Json,
        /// What the rule makes of it.
        after: Json,
    },
    /// The trigger is to be deleted.
    Delete,
}

/// What a background rule makes of one trigger.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// It does not match, or one of its conditions is false.
    NoMatch,
    /// An exception or an exemption applies, so whatever the rule has made stays as it is.
    Exempt,
    /// It matches, and wants these.
    Changes(Vec<Change>),
    /// It needs something that is not there. This says what.
    NotChecked(String),
    /// One of its lookups failed, so another try may succeed.
    LookupFailed(String),
    /// It could not be evaluated. None of its changes count, since there may have been more.
    Failed(String),
}

impl Change {
    /// A clone of `source`, without what the API server and other tools have put on that.
    pub fn clone_of(source: Json, namespace: &str, name: &str) -> Self {
        let mut object = source.clone();
        let written = &source["metadata"];
        let mut metadata = json!({"name": name, "namespace": namespace});
        for key in ["labels", "annotations"] {
            let mut kept = written[key].as_object().cloned().unwrap_or_default();
            kept.retain(|key, _| key != LAST_APPLIED && !key.starts_with("generate.kyverno.io/"));
            if !kept.is_empty() {
                metadata[key] = kept.into();
            }
        }
        // An owner in another namespace would have the garbage collector delete the clone.
        if written["namespace"] == namespace && written["ownerReferences"].is_array() {
            metadata["ownerReferences"] = written["ownerReferences"].clone();
        }
        if let Some(fields) = object.as_object_mut() {
            fields.remove("status");
            fields.insert("metadata".to_owned(), metadata);
        }
        Self::Generate {
            object,
            source: Some(source),
        }
    }
}

impl Effect {
    /// From the results and the changes of one rule.
    pub fn of(results: &[RuleResult], changes: Vec<Change>) -> Self {
        let mut effect = Self::NoMatch;
        for result in results {
            match &result.outcome {
                Outcome::Fail(violation) if violation.is_failed_lookup() => {
                    return Self::LookupFailed(violation.message.clone());
                }
                Outcome::Fail(violation) | Outcome::Existing(violation) => {
                    return Self::Failed(violation.message.clone());
                }
                Outcome::NotChecked(why) => return Self::NotChecked(why.clone()),
                Outcome::Exempt | Outcome::Excepted { .. } => return Self::Exempt,
                Outcome::Pass | Outcome::Patch => effect = Self::Changes(changes.clone()),
            }
        }
        effect
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_has_the_content_of_its_source_and_none_of_its_bookkeeping() {
        let source = json!({
            "apiVersion": "v1", "kind": "Secret", "data": {"key": "dg=="}, "status": {},
            "metadata": {
                "name": "original", "namespace": "vault", "uid": "1", "resourceVersion": "2",
                "labels": {"team": "a", "generate.kyverno.io/clone-source": ""},
                "annotations": {LAST_APPLIED: "{}"},
                "ownerReferences": [{"name": "owner"}],
            },
        });
        let Change::Generate { object, .. } = Change::clone_of(source, "shop", "copy") else {
            panic!("a clone is generated");
        };
        let metadata = json!({"name": "copy", "namespace": "shop", "labels": {"team": "a"}});
        assert_eq!(
            object,
            json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "dg=="}, "metadata": metadata})
        );
    }
}
