//! All that Kyverno and Gatekeeper have in a cluster, and what of it can be carried over.

mod configuration;
mod gatekeeper;
mod kyverno;
mod loading;
mod resource_filters;

use std::collections::{BTreeMap, BTreeSet};

use admission::Labels;
use admission::unstructured::{items, texts};
use admission_install::cluster::{Cluster, cause};
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::{Loaded, Rule, VERSION};
use anyhow::{Context, Result};
use serde_json::{Value, json};

pub(crate) use self::configuration::Configuration;
use self::configuration::WebhookEntry;
use self::gatekeeper::Gatekeeper;
pub(crate) use self::kyverno::Kyverno;
use crate::json::descendants;
use crate::listing::{list, preferred, qualified_resource};
use crate::object::{self, Engine, Object};

/// What the engines run in one cluster, and how they are configured.
pub struct Engines {
    /// Those that an engine honours, and that can be honoured here.
    pub(crate) supported: Vec<Object>,
    /// Those that cannot, each with the reasons.
    pub(crate) unsupported: Vec<(Object, Vec<String>)>,
    /// Those that their engine ignores, each with the reason.
    pub(crate) ignored: Vec<(Object, String)>,
    /// The CRDs of the custom kinds that the policies name.
    pub(crate) crds: Vec<Object>,
    /// The supported objects as policies, for each phase.
    pub(crate) loaded: [Loaded; 3],
    /// That of each engine that has objects.
    pub(crate) configurations: BTreeMap<Engine, Configuration>,
    pub(crate) kyverno: Option<Kyverno>,
    /// The labels of each Namespace.
    pub(crate) namespaces: BTreeMap<String, Labels>,
    pub(crate) is_openshift: bool,
    /// Every kind that the cluster lists.
    pub(crate) kinds: Vec<Kind>,
    /// Why some API groups' kinds are not among them.
    pub(crate) discovery_failures: Vec<String>,
}

impl Engines {
    /// Reads them from `cluster`. It fails unless it can read every one of their objects.
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let objects = object::fetch_all(cluster).await?;
        let is_present = |engine| objects.iter().any(|it| it.engine() == Some(engine));
        let (mut kinds, mut discovery_failures) = (Vec::new(), Vec::new());
        for kind in cluster.kinds(|_| true).await? {
            match kind {
                Ok(kind) => kinds.push(kind),
                Err(error) => discovery_failures.push(format!("{error:#}")),
            }
        }
        let kinds = preferred(kinds);
        let namespaces = namespaces(cluster).await?;
        let entries = webhook_entries(cluster).await?;

        let kyverno = match is_present(Engine::Kyverno) {
            true => Some(Kyverno::find(cluster, &entries).await?),
            false => None,
        };
        let gatekeeper = is_present(Engine::Gatekeeper).then(|| Gatekeeper::find(&entries));
        let mut configurations = BTreeMap::new();
        configurations
            .extend((kyverno.iter()).map(|it| (Engine::Kyverno, it.configuration(&objects))));
        configurations.extend(
            (gatekeeper.iter()).map(|it| (Engine::Gatekeeper, it.configuration(&namespaces))),
        );
        if configurations.len() > 1 {
            for (engine, configuration) in &mut configurations {
                let own = objects
                    .iter()
                    .filter(|it| it.engine() == Some(*engine) && it.has_rules());
                configuration.confine_to(&own.map(Object::kind).collect());
            }
        }

        let (mut honoured, mut ignored) = (Vec::new(), Vec::new());
        for object in objects {
            let by_kyverno = kyverno.as_ref().and_then(|it| it.why_ignored(&object));
            match by_kyverno.or_else(|| gatekeeper.as_ref()?.why_ignored(&object)) {
                Some(reason) => ignored.push((object, reason)),
                None => honoured.push(object),
            }
        }
        let mut crds = crds_named_by(cluster, &honoured, &kinds).await?;
        let (loaded, unsupported) = loading::load_what_loads(&mut honoured, &mut crds)?;
        Ok(Self {
            supported: honoured,
            unsupported,
            ignored,
            crds,
            loaded,
            configurations,
            kyverno,
            namespaces,
            is_openshift: cluster.is_openshift().await?,
            kinds,
            discovery_failures,
        })
    }

    /// The rules of the supported objects, with the modes that their engine gives them.
    pub(crate) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.loaded.iter().flat_map(|it| it.set.rules())
    }

    pub(crate) fn rules_of<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Rule> {
        self.rules().filter(|rule| object.has_rule(&rule.name))
    }

    /// One list of the settings, from both engines' configurations.
    pub(crate) fn setting<T: Clone>(&self, list: impl Fn(&Configuration) -> &Vec<T>) -> Vec<T> {
        Vec::from_iter(self.configurations.values().flat_map(list).cloned())
    }
}

async fn namespaces(cluster: &Cluster) -> Result<BTreeMap<String, Labels>> {
    let labels = |namespace: Value| {
        let labels = serde_json::from_value(namespace["metadata"]["labels"].clone());
        (
            Object(namespace).name().to_owned(),
            labels.unwrap_or_default(),
        )
    };
    let all = list(cluster, &Kind::guess("v1", "Namespace")).await?;
    Ok(all.into_iter().map(labels).collect())
}

async fn webhook_entries(cluster: &Cluster) -> Result<Vec<WebhookEntry>> {
    let mut entries = Vec::new();
    for role in ["Mutating", "Validating"] {
        let kind = Kind::guess(VERSION, &format!("{role}WebhookConfiguration"));
        for configuration in list(cluster, &kind).await?.into_iter().map(Object) {
            entries.extend(
                items(&configuration.0["webhooks"])
                    .iter()
                    .map(|entry| WebhookEntry {
                        configuration: configuration.name().to_owned(),
                        entry: entry.clone(),
                    }),
            );
        }
    }
    Ok(entries)
}

/// Both engines match by kind, and only a CRD tells a custom kind's resource.
async fn crds_named_by(
    cluster: &Cluster,
    objects: &[Object],
    kinds: &[Kind],
) -> Result<Vec<Object>> {
    let parts = objects.iter().flat_map(|it| descendants(it.spec()));
    let written = parts.flat_map(|it| texts(&it["kinds"]).chain(it["kind"].as_str()));
    let names = BTreeSet::from_iter(written.flat_map(|it| it.split('/')));
    let is_named = |kind: &&Kind| {
        names.contains(kind.name.as_str())
            && !kind.is_built_in()
            && Engine::of(&kind.group, "").is_none()
    };
    let definitions = Kind::guess("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let mut crds = Vec::new();
    for name in kinds.iter().filter(is_named).map(qualified_resource) {
        let found = cluster.get(&definitions, &name).await.map_err(cause);
        if let Some(mut crd) = found.with_context(|| format!("cannot read the CRD {name}"))? {
            // Its owner and its conversion webhook are no concern of a policy.
            crd["metadata"] = json!({"name": name});
            crd["spec"]
                .as_object_mut()
                .map(|it| it.remove("conversion"));
            crds.push(Object(crd));
        }
    }
    Ok(crds)
}
