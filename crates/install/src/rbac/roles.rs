//! The roles that follow from one phase's policies.

use std::collections::BTreeMap;

use admission::unstructured::{items, text};
use admission_compiler::install::background::RECORDS_ROLE;
use admission_compiler::install::rbac::{self, bound_role};
use admission_compiler::webhooks::Phase;
use anyhow::Result;
use kube::api::ListParams;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::objects::{self, name_of};

/// A rule with more names than this is shown with their number.
const MOST_SHOWN_NAMES: usize = 3;

/// The rules of each role, by its namespace and its name. A ClusterRole has no namespace.
#[derive(Clone, Default)]
pub struct Roles(BTreeMap<(String, String), Vec<Value>>);

impl Roles {
    /// Those among `objects` that grant anything. The rules of roles with the same name add up.
    pub fn among<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut roles = Self::default();
        for role in objects {
            let key = (
                text(&role["metadata"]["namespace"]).to_owned(),
                name_of(role).to_owned(),
            );
            roles.add(&key, items(&role["rules"]));
        }
        roles
    }

    /// What [`Self::grant`] last gave.
    pub(crate) async fn fetch(cluster: &Cluster, phase: Phase) -> Result<Self> {
        let [cluster_role, _] = bound_role("", rbac::name(phase), phase, Vec::new());
        let mut found = Vec::from_iter(objects::get(cluster, &cluster_role).await?);
        let records = (phase == Phase::Background).then_some(RECORDS_ROLE);
        for name in [rbac::name(phase)].into_iter().chain(records) {
            let query = ListParams::default().fields(&format!("metadata.name={name}"));
            let type_meta =
                serde_json::json!({"apiVersion": cluster_role["apiVersion"], "kind": "Role"});
            found.extend(objects::list(cluster, &type_meta, &query).await?);
        }
        Ok(Self::among(&found))
    }

    /// Gives the function of `phase` exactly these, with their bindings.
    pub(crate) async fn grant(&self, cluster: &Cluster, phase: Phase) -> Result<()> {
        let earlier = Self::fetch(cluster, phase).await?;
        for (key, rules) in &self.and(&earlier).0 {
            let wanted = self.0.get(key);
            for object in bound_role(&key.0, &key.1, phase, wanted.unwrap_or(rules).clone()) {
                if wanted.is_some() {
                    objects::apply(cluster, &object).await?;
                } else if objects::get(cluster, &object).await?.is_some() {
                    objects::delete(cluster, &object).await?;
                }
            }
        }
        Ok(())
    }

    /// What either allows.
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        other.0.iter().for_each(|(key, rules)| both.add(key, rules));
        both
    }

    /// The rules in each namespace, whichever role has them.
    pub(crate) fn by_namespace(&self) -> BTreeMap<&str, Vec<&Value>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for ((namespace, _), rules) in &self.0 {
            found.entry(namespace.as_str()).or_default().extend(rules);
        }
        found
    }

    /// Each rule much as `kubectl auth can-i` takes it, with the role that has it.
    pub fn permissions(&self) -> BTreeMap<String, String> {
        let mut permissions = BTreeMap::new();
        for ((namespace, name), rules) in &self.0 {
            let kind = if namespace.is_empty() {
                "ClusterRole"
            } else {
                "Role"
            };
            permissions.extend(
                rules
                    .iter()
                    .map(|it| (describe(it, namespace), format!("{kind} {name}"))),
            );
        }
        permissions
    }

    fn add(&mut self, key: &(String, String), rules: &[Value]) {
        for rule in rules {
            let known = self.0.entry(key.clone()).or_default();
            known.extend((!known.contains(rule)).then(|| rule.clone()));
        }
    }
}

fn describe(rule: &Value, namespace: &str) -> String {
    let list = |key: &str| Vec::from_iter(items(&rule[key]).iter().map(text)).join(",");
    let names = match items(&rule["resourceNames"]) {
        all if all.len() > MOST_SHOWN_NAMES => {
            format!("{} and {} more", text(&all[0]), all.len() - 1)
        }
        _ => list("resourceNames"),
    };
    let mut described = format!(
        "{} {}{}",
        list("verbs"),
        list("resources"),
        list("nonResourceURLs")
    );
    for (sign, part) in [
        (".", list("apiGroups")),
        ("/", names),
        (" -n ", namespace.to_owned()),
    ] {
        if !part.is_empty() {
            described += &format!("{sign}{part}");
        }
    }
    described
}
