//! The policies that the API server runs by itself, with their bindings and parameters.

mod arrival;
mod health;
pub mod record;
mod store;

use std::collections::BTreeSet;

use admission_placement::{POLICY_ANNOTATION, VERSION, rank};
use anyhow::Result;
use serde_json::{Value, json};

pub use self::health::parameter_fault;
use self::store::Store;
use crate::cluster::Cluster;

const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";
const CRD: &str = "CustomResourceDefinition";

/// Objects that have our labels, in the order in which they are installed.
#[derive(Clone, Default)]
pub struct Natives(pub Vec<Value>);

impl Natives {
    /// Only the policies, which is all that the off switch needs the right to read.
    pub async fn fetch_policies(cluster: &Cluster) -> Result<Self> {
        Store::new(cluster).ours(VERSION, POLICY).await.map(Self)
    }

    /// The policies and their bindings.
    pub async fn fetch_bound(cluster: &Cluster) -> Result<Self> {
        let policies = Self::fetch_policies(cluster).await?.0;
        Ok(Self(
            [policies, Store::new(cluster).ours(VERSION, BINDING).await?].concat(),
        ))
    }

    pub async fn fetch(cluster: &Cluster) -> Result<Self> {
        let (store, mut found) = (Store::new(cluster), Self::fetch_bound(cluster).await?);
        let param_kinds = found
            .policies()
            .map(|it| &it["spec"]["paramKind"])
            .filter(|it| it.is_object());
        let kinds = param_kinds
            .map(|it| [text(&it["apiVersion"]), text(&it["kind"])])
            .chain([["v1", "ConfigMap"], ["apiextensions.k8s.io/v1", CRD]]);
        for [version, kind] in BTreeSet::from_iter(kinds.map(|it| it.map(str::to_owned))) {
            found.0.extend(store.ours(&version, &kind).await?);
        }
        found.0.sort_by_key(rank);
        Ok(found)
    }

    pub fn policies(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(|it| it["kind"] == POLICY)
    }

    pub fn bindings_of<'a>(&'a self, policy: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(|it| {
            it["kind"] == BINDING && it["spec"]["policyName"] == policy["metadata"]["name"]
        })
    }

    /// The users' names of those that deny.
    pub fn denying(&self) -> BTreeSet<String> {
        let denies = |binding: &Value| {
            binding["spec"]["validationActions"]
                .as_array()
                .is_some_and(|it| it.contains(&"Deny".into()))
        };
        self.policies()
            .filter(|it| self.bindings_of(it).any(denies))
            .map(|it| source_of(it).to_owned())
            .collect()
    }

    pub fn find(&self, object: &Value) -> Option<&Value> {
        self.0.iter().find(|it| describe(it) == describe(object))
    }

    /// The API server's objection, in a dry run. An object that is someone else's is an error.
    pub async fn rehearse(&self, cluster: &Cluster) -> Result<Option<String>> {
        let store = Store::new(cluster);
        for object in &self.0 {
            if let Some(refusal) = store.write(object, true).await? {
                return Ok(Some(refusal));
            }
        }
        Ok(None)
    }

    /// Writes them, and waits until they are in force. A disabled policy stays so.
    pub async fn install(&self, cluster: &Cluster) -> Result<()> {
        let store = Store::new(cluster);
        let (prerequisites, policies): (Vec<_>, Vec<_>) = self
            .0
            .iter()
            .partition(|it| rank(it) < rank(&json!({"kind": POLICY})));
        let markers = arrival::Markers::of(self);
        let installed = async {
            store.write_all(prerequisites).await?;
            markers.await_parameters(&store).await?;
            store.write_all(policies).await?;
            markers.await_the_rest(&store).await
        };
        let installed = installed.await;
        installed.and(markers.remove(&store).await)
    }

    /// Those that `wanted` lacks, in the order in which they are to go.
    pub fn without(&self, wanted: &Self) -> Self {
        Self(
            self.0
                .iter()
                .rev()
                .filter(|it| wanted.find(it).is_none())
                .cloned()
                .collect(),
        )
    }

    /// For the result of [`Self::without`].
    pub async fn remove(&self, cluster: &Cluster) -> Result<()> {
        let store = Store::new(cluster);
        for step in self.0.chunk_by(|one, other| rank(one) == rank(other)) {
            for object in step {
                store.delete(object).await?;
            }
            // Or a policy would outlive its parameter, and deny all that it matches.
            if step[0]["kind"] == POLICY {
                let markers = arrival::Markers::of(&Self::default());
                markers
                    .await_the_rest(&store)
                    .await
                    .and(markers.remove(&store).await)?;
            }
        }
        Ok(())
    }
}

/// The name that the user gave it.
pub fn source_of(policy: &Value) -> &str {
    policy["metadata"]["annotations"][POLICY_ANNOTATION]
        .as_str()
        .unwrap_or(text(&policy["metadata"]["name"]))
}

pub fn describe(object: &Value) -> String {
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .map(|it| format!("{it}/"))
        .unwrap_or_default();
    format!(
        "{} {namespace}{}",
        text(&object["kind"]),
        text(&object["metadata"]["name"])
    )
}

/// It is on the policy, because one on a binding does not help when the parameter's CRD is missing.
fn exclusion_of_everything() -> Value {
    json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"], "scope": "*"})
}

pub fn is_disabled(policy: &Value) -> bool {
    policy["spec"]["matchConstraints"]["excludeResourceRules"]
        .as_array()
        .is_some_and(|it| it.contains(&exclusion_of_everything()))
}

fn set_disabled(policy: &mut Value, disabled: bool) {
    let rules = &mut policy["spec"]["matchConstraints"]["excludeResourceRules"];
    let others = rules
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| **it != exclusion_of_everything());
    *rules = others
        .cloned()
        .chain(disabled.then(exclusion_of_everything))
        .collect();
}

/// Says whether anything changed.
pub async fn switch(cluster: &Cluster, policy: &Value, disabled: bool) -> Result<bool> {
    if is_disabled(policy) == disabled {
        return Ok(false);
    }
    Store::new(cluster)
        .edit(policy, |live| set_disabled(live, disabled))
        .await
        .map(|()| true)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
