//! The policies that the API server runs by itself, with their bindings and parameters.

mod arrival;
mod health;
pub mod record;
mod store;

use std::collections::BTreeSet;

use admission_catalog::difference::essence;
use admission_catalog::stamp;
use admission_placement::{POLICY_ANNOTATION, rank};
use admission_policy::Phase;
use anyhow::Result;
use serde_json::{Value, json};

pub use self::health::parameter_fault;
use self::store::Store;
use crate::cluster::Cluster;

const CRD: &str = "CustomResourceDefinition";

/// Objects that have our labels, in the order in which they are installed.
#[derive(Clone, Default)]
pub struct Natives(pub Vec<Value>);

impl Natives {
    /// Only the policies, which is all that the off switch needs the right to read.
    pub async fn fetch_policies(cluster: &Cluster, phase: Phase) -> Result<Self> {
        Self::fetch_kind(cluster, phase, phase.policy_kind()).await
    }

    /// The policies and their bindings.
    pub async fn fetch_bound(cluster: &Cluster, phase: Phase) -> Result<Self> {
        let policies = Self::fetch_policies(cluster, phase).await?.0;
        Ok(Self(
            [
                policies,
                Self::fetch_kind(cluster, phase, phase.binding_kind())
                    .await?
                    .0,
            ]
            .concat(),
        ))
    }

    /// With their parameters and their record, and with what no policy needs any more.
    pub async fn fetch(cluster: &Cluster, phase: Phase) -> Result<Self> {
        let (store, bound) = (
            Store::new(cluster),
            Self::fetch_bound(cluster, phase).await?,
        );
        let others = Self::fetch_bound(cluster, phase.other()).await?;
        let param_kinds = bound
            .policies()
            .map(|it| &it["spec"]["paramKind"])
            .filter(|it| it.is_object());
        let kinds = param_kinds
            .map(|it| [text(&it["apiVersion"]), text(&it["kind"])])
            .chain([["v1", "ConfigMap"], ["apiextensions.k8s.io/v1", CRD]]);
        let mut found = bound.clone();
        for [version, kind] in BTreeSet::from_iter(kinds) {
            found.0.extend(store.ours(version, kind).await?);
        }
        found
            .0
            .retain(|it| !record::is_of(it, phase.other()) && (bound.need(it) || !others.need(it)));
        found.0.sort_by_key(rank);
        Ok(found)
    }

    async fn fetch_kind(cluster: &Cluster, phase: Phase, kind: &str) -> Result<Self> {
        Ok(Self(match cluster.policy_version(phase).await? {
            Some(version) => Store::new(cluster).ours(version, kind).await?,
            None => Vec::new(),
        }))
    }

    pub fn policies(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(|it| phase_of(it).is_some())
    }

    pub fn bindings_of<'a>(&'a self, policy: &'a Value) -> impl Iterator<Item = &'a Value> {
        let kind = phase_of(policy).map(Phase::binding_kind);
        self.0.iter().filter(move |it| {
            it["kind"].as_str() == kind && it["spec"]["policyName"] == policy["metadata"]["name"]
        })
    }

    /// Whether `object` is a parameter of one of these policies, or the CRD of one.
    fn need(&self, object: &Value) -> bool {
        self.policies().any(|policy| {
            let kind = &policy["spec"]["paramKind"]["kind"];
            let names_it =
                |binding: &Value| binding["spec"]["paramRef"]["name"] == object["metadata"]["name"];
            object["kind"] == CRD && object["spec"]["names"]["kind"] == *kind
                || object["kind"] == *kind && self.bindings_of(policy).any(names_it)
        })
    }

    /// Without the policies of these users' names, and without their bindings.
    pub fn except(&self, names: &BTreeSet<String>) -> Self {
        let is_named = |it: &Value| {
            it["metadata"]["annotations"][POLICY_ANNOTATION]
                .as_str()
                .is_some_and(|it| names.contains(it))
        };
        Self(self.0.iter().filter(|it| !is_named(it)).cloned().collect())
    }

    /// Of what was made from the user's `policy`, disabled or not.
    pub fn seal(&self, policy: &str) -> String {
        stamp::seal_of_natives(&Vec::from_iter(self.0.iter().map(enabled)), policy)
    }

    /// Whether writing `object` would change what it does.
    pub fn lacks(&self, object: &Value) -> bool {
        let content = |it: &Value| {
            let mut content = enabled(it);
            content["metadata"].take();
            content["status"].take();
            essence(&content)
        };
        self.find(object)
            .is_none_or(|it| it["kind"] != CRD && content(it) != content(object))
    }

    /// The users' names of those that deny or patch.
    pub fn denying(&self) -> BTreeSet<String> {
        let denies = |binding: &Value| {
            binding["spec"]["validationActions"]
                .as_array()
                .is_none_or(|it| it.contains(&"Deny".into()))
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
            .partition(|it| rank(it) < rank(&json!({"kind": Phase::Validate.policy_kind()})));
        let markers = arrival::Markers::of(self, self.policies().next().unwrap_or(&Value::Null));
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
            let mut remaining = Self::default();
            for phase in Phase::ALL
                .into_iter()
                .filter(|_| phase_of(&step[0]).is_none() && !is_binding(&step[0]))
            {
                remaining
                    .0
                    .extend(Self::fetch_bound(cluster, phase).await?.0);
            }
            // Policies of both phases may share a parameter.
            for object in step.iter().filter(|it| !remaining.need(it)) {
                store.delete(object).await?;
            }
            // Or a policy would outlive its parameter, and deny all that it matches.
            if phase_of(&step[0]).is_some() {
                let markers = arrival::Markers::of(&Self::default(), &step[0]);
                markers
                    .await_the_rest(&store)
                    .await
                    .and(markers.remove(&store).await)?;
            }
        }
        Ok(())
    }
}

/// `None` for what is no policy.
pub fn phase_of(object: &Value) -> Option<Phase> {
    Phase::ALL
        .into_iter()
        .find(|it| object["kind"] == it.policy_kind())
}

fn is_binding(object: &Value) -> bool {
    Phase::ALL
        .into_iter()
        .any(|it| object["kind"] == it.binding_kind())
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

fn enabled(object: &Value) -> Value {
    let mut object = object.clone();
    if is_disabled(&object) {
        set_disabled(&mut object, false);
    }
    object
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
