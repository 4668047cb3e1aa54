//! The policies that the API server runs by itself, with their bindings and parameters.

mod health;
mod markers;
pub mod record;
mod removal;
mod store;
mod switch;

use std::collections::BTreeSet;

use admission::unstructured::{items, text};
use admission_compiler::difference::essence;
use admission_compiler::install::{annotated_rules, rank};
use admission_compiler::provenance;
use admission_compiler::webhooks::Phase;
use anyhow::Result;
use serde_json::{Value, json};

pub use self::health::{Unseen, parameter_fault, unseen_parameters};
use self::markers::Markers;
pub use self::removal::removals;
pub use self::switch::{
    disabled_rules, for_kubectl_apply, is_disabled, set_disabled_rules, switch,
};
use crate::cluster::Cluster;
use crate::objects::{self, CRD, describe, edit, name_of};
use crate::{conditions, own};

/// The match condition by which the chart leaves out the namespace of its release.
const CHART_CONDITION: &str = "not-the-release-namespace";

/// Objects that have our labels, in the order in which they are installed.
#[derive(Clone, Default)]
pub struct Natives(pub Vec<Value>);

impl Natives {
    /// Only the policies, which is all that the off switch needs permission to read.
    pub async fn fetch_policies(cluster: &Cluster, phase: Phase) -> Result<Self> {
        Self::fetch_kind(cluster, phase, phase.policy_kind()).await
    }

    /// The policies and their bindings.
    pub async fn fetch_bound(cluster: &Cluster, phase: Phase) -> Result<Self> {
        let policies = Self::fetch_policies(cluster, phase).await?;
        let bindings = Self::fetch_kind(cluster, phase, phase.binding_kind()).await?;
        Ok(Self([policies.0, bindings.0].concat()))
    }

    /// With their parameters and their record, and with what no policy needs any more.
    pub async fn fetch(cluster: &Cluster, phase: Phase) -> Result<Self> {
        if phase == Phase::Background {
            return Ok(Self::default());
        }
        let bound = Self::fetch_bound(cluster, phase).await?;
        let others = Self::fetch_bound(cluster, phase.other()).await?;
        let param_kinds = bound.policies().map(|it| &it["spec"]["paramKind"]);
        let crds = store::list(cluster, "apiextensions.k8s.io/v1", CRD).await?;
        // A parameter is still ours to remove after its policy has been deleted by hand.
        let kinds = param_kinds
            .filter(|it| it.is_object())
            .map(|it| [text(&it["apiVersion"]), text(&it["kind"])].map(str::to_owned))
            .chain(crds.iter().map(kind_defined_by))
            .chain([["v1", "ConfigMap"].map(str::to_owned)]);
        let mut found = bound.0.clone();
        for [version, kind] in BTreeSet::from_iter(kinds) {
            for object in store::list(cluster, &version, &kind).await? {
                // A kind may be served in two versions.
                if !found.iter().any(|it| describe(it) == describe(&object)) {
                    found.push(object);
                }
            }
        }
        found.extend(crds);
        found
            .retain(|it| !record::is_of(it, phase.other()) && (bound.need(it) || !others.need(it)));
        found.sort_by_key(rank);
        Ok(Self(found))
    }

    async fn fetch_kind(cluster: &Cluster, phase: Phase, kind: &str) -> Result<Self> {
        Ok(Self(match cluster.policy_version(phase).await? {
            Some(version) => store::list(cluster, version, kind).await?,
            None => Vec::new(),
        }))
    }

    /// The ValidatingAdmissionPolicies and MutatingAdmissionPolicies among them.
    pub fn policies(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(|it| phase_of(it).is_some())
    }

    /// Those that bind `policy`.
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

    /// Without the policies that have one of these rules, and without their bindings.
    pub fn except(&self, names: &BTreeSet<String>) -> Self {
        let mut others = self.clone();
        others
            .0
            .retain(|it| !annotated_rules(it).iter().any(|name| names.contains(name)));
        others
    }

    /// Of what was made from `rule`, disabled or not.
    pub fn checksum(&self, rule: &str) -> String {
        let its_own = (self.0.iter()).filter(|it| annotated_rules(it).iter().any(|it| it == rule));
        provenance::checksum_of_natives(&Vec::from_iter(its_own.map(as_placed)), rule)
    }

    /// Whether writing `object` would change what it does.
    pub fn lacks(&self, object: &Value) -> bool {
        let content = |it: &Value| {
            let mut content = as_placed(it);
            content["metadata"].take();
            content["status"].take();
            if it["kind"] == CRD {
                // The API server fills in much of the rest.
                content = content["spec"]["versions"].take();
            }
            essence(&content)
        };
        self.find(object)
            .is_none_or(|it| content(it) != content(object))
    }

    /// The names of the rules that they run.
    pub fn rules(&self) -> BTreeSet<String> {
        self.policies().flat_map(rules_in).collect()
    }

    /// The names of the rules that are disabled.
    pub fn disabled(&self) -> BTreeSet<String> {
        self.policies().flat_map(disabled_rules).collect()
    }

    /// Without the CRDs that are someone else's, which serve as well and are never written.
    pub async fn without_others_crds(self, cluster: &Cluster) -> Result<Self> {
        let mut kept = Vec::new();
        for object in self.0 {
            let live = match object["kind"] == CRD {
                true => objects::get(cluster, &object).await?,
                false => None,
            };
            if live.as_ref().is_none_or(store::is_ours) {
                kept.push(object);
            }
        }
        Ok(Self(kept))
    }

    /// The names of the rules that deny or patch.
    pub fn denying(&self) -> BTreeSet<String> {
        let denies = |binding: &Value| {
            binding["spec"]["validationActions"]
                .as_array()
                .is_none_or(|it| it.contains(&"Deny".into()))
        };
        self.policies()
            .filter(|it| self.bindings_of(it).any(denies))
            .flat_map(rules_in)
            .collect()
    }

    /// The one that has the kind, the namespace and the name of `object`.
    pub fn find(&self, object: &Value) -> Option<&Value> {
        self.0.iter().find(|it| describe(it) == describe(object))
    }

    /// Why the API server refuses one of them in a dry run, if it does. An object that is someone else's is an error.
    pub async fn dry_run(&self, cluster: &Cluster) -> Result<Option<String>> {
        for object in &self.0 {
            if let Some(refusal) = store::write(cluster, object, true).await? {
                return Ok(Some(refusal));
            }
        }
        Ok(None)
    }

    /// Writes all but the record, and waits until they are in force. A disabled policy stays so.
    pub async fn install(&self, cluster: &Cluster) -> Result<()> {
        let (prerequisites, policies): (Vec<_>, Vec<_>) = self
            .0
            .iter()
            .filter(|it| {
                !Phase::ADMISSION
                    .iter()
                    .any(|&phase| record::is_of(it, phase))
            })
            .partition(|it| rank(it) < rank(&json!({"kind": Phase::Validate.policy_kind()})));
        store::write_all(cluster, prerequisites).await?;
        let Some(model) = self.policies().next() else {
            return Ok(());
        };
        // The markers stay until the policies are in, or the API server would stop watching their
        // parameters in between.
        let mut markers = Markers::new(cluster, model).await?;
        let installed = async {
            health::await_parameters(cluster, self, &mut markers).await?;
            store::write_all(cluster, policies).await?;
            markers.await_earlier_writes().await
        };
        let installed = installed.await;
        installed.and(markers.remove().await)
    }

    /// Those that `wanted` lacks, in the order in which they are to go.
    pub fn without(&self, wanted: &Self) -> Self {
        let unwanted = self.0.iter().filter(|it| wanted.find(it).is_none());
        Self(unwanted.rev().cloned().collect())
    }
}

/// `None` for what is no policy.
pub fn phase_of(object: &Value) -> Option<Phase> {
    Phase::ADMISSION
        .into_iter()
        .find(|it| object["kind"] == it.policy_kind())
}

/// The `apiVersion` and the `kind` of a CRD's objects.
fn kind_defined_by(crd: &Value) -> [String; 2] {
    let spec = &crd["spec"];
    let mut versions = items(&spec["versions"]).iter();
    let served = versions.find(|it| it["served"] == true);
    let served = served.unwrap_or(&Value::Null);
    let version = format!("{}/{}", text(&spec["group"]), text(&served["name"]));
    [version, text(&spec["names"]["kind"]).to_owned()]
}

/// The names of the rules that a native policy runs. One that has lost its annotation goes by its
/// own name, so that it can still be disabled.
pub fn rules_in(policy: &Value) -> BTreeSet<String> {
    match annotated_rules(policy) {
        rules if rules.is_empty() => BTreeSet::from([name_of(policy).to_owned()]),
        rules => rules.into_iter().collect(),
    }
}

/// Keeps what admitctl writes for itself from a policy that was made from a user's.
pub fn exempt_own_objects(object: &mut Value) {
    if phase_of(object).is_some() && !annotated_rules(object).is_empty() {
        let rules = object["spec"]["matchConstraints"]["resourceRules"].clone();
        own::exempt_from(&mut object["spec"], &rules);
    }
}

/// Without what is added to a policy after its checksum is taken.
fn as_placed(object: &Value) -> Value {
    let mut object = object.clone();
    if phase_of(&object).is_some() {
        set_disabled_rules(&mut object, &BTreeSet::new());
        conditions::set(&mut object["spec"], own::CONDITION, None);
        conditions::set(&mut object["spec"], CHART_CONDITION, None);
    }
    object
}
