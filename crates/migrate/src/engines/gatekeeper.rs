//! Gatekeeper's configuration, which is in its two webhook entries.

use std::collections::{BTreeMap, BTreeSet};

use admission::unstructured::{items, texts};
use admission::{Labels, NAMESPACE_NAME, Operator, Selector};
use serde_json::{Value, json};

use super::configuration::{Configuration, WebhookEntry, requirements};
use crate::object::{Engine, Object};

const IGNORE_LABEL: &str = "admission.gatekeeper.sh/ignore";
const DEFAULT_NAMESPACE: &str = "gatekeeper-system";

pub struct Gatekeeper {
    validating: Option<WebhookEntry>,
    mutating: Option<WebhookEntry>,
}

impl Gatekeeper {
    pub fn find(entries: &[WebhookEntry]) -> Self {
        let named = |name| entries.iter().find(|it| it.name() == name).cloned();
        Self {
            validating: named("validation.gatekeeper.sh"),
            mutating: named("mutation.gatekeeper.sh"),
        }
    }

    /// Gatekeeper reads one Config, in its own namespace. Anyone may have made another.
    pub fn why_ignored(&self, object: &Object) -> Option<String> {
        let mut entries = self.validating.iter().chain(&self.mutating);
        let namespace = entries
            .find_map(WebhookEntry::service_namespace)
            .unwrap_or(DEFAULT_NAMESPACE);
        let is_a_config = object.engine() == Some(Engine::Gatekeeper) && object.kind() == "Config";
        (is_a_config && (object.namespace(), object.name()) != (namespace, "config"))
            .then(|| format!("Gatekeeper reads only the Config {namespace}/config"))
    }

    pub fn configuration(&self, namespaces: &BTreeMap<String, Labels>) -> Configuration {
        let mut configuration = Configuration::default();
        for it in self.validating.iter().chain(&self.mutating) {
            configuration.refuse_other_filters("Gatekeeper's webhook", &it.entry);
        }

        let as_in_the_chart =
            json!({"matchExpressions": [{"key": IGNORE_LABEL, "operator": "DoesNotExist"}]});
        let [validating, mutating] = [&self.validating, &self.mutating]
            .map(|it| Some(&it.as_ref()?.entry["namespaceSelector"]));
        let by_constraints = left_out(
            validating.or(mutating).unwrap_or(&as_in_the_chart),
            namespaces,
        );
        let by_mutators = mutating.map_or(by_constraints.clone(), |it| left_out(it, namespaces));
        let reason = "Gatekeeper's webhook left them out";
        configuration.exempt_namespaces(reason, &by_constraints & &by_mutators, json!({}));
        for (function, names) in [
            ("policy-validate", &by_constraints - &by_mutators),
            ("policy-mutate", &by_mutators - &by_constraints),
        ] {
            configuration.exempt_namespaces(reason, names, json!({"webhooks": [function]}));
        }

        let rules = self
            .validating
            .iter()
            .flat_map(|it| items(&it.entry["rules"]));
        let operations = Vec::from_iter(rules.flat_map(|it| texts(&it["operations"])));
        let is_sent = |it: &&str| operations.contains(it) || operations.contains(&"*");
        configuration
            .extra_operations
            .extend(["CONNECT", "DELETE"].into_iter().filter(is_sent));
        if self.validating.is_none() {
            let note =
                "Gatekeeper's webhook was not found, so it is taken to be as its chart makes it";
            configuration.notes.push(note.to_owned());
        }
        configuration
    }
}

/// The namespaces that `selector` leaves out today. They are exempted by name: Gatekeeper guards its
/// label with a webhook of its own, and once that is gone, any tenant could set it.
fn left_out(selector: &Value, namespaces: &BTreeMap<String, Labels>) -> BTreeSet<String> {
    let selector = Selector {
        match_expressions: requirements(selector).into_iter().collect(),
        ..Selector::default()
    };
    let by_name = (selector.match_expressions.iter())
        .filter(|it| it.key == NAMESPACE_NAME && it.operator == Operator::NotIn);
    let by_labels = namespaces
        .iter()
        .filter(|(_, labels)| !selector.selects(labels));
    (by_name
        .flat_map(|it| &it.values)
        .chain(by_labels.map(|(name, _)| name)))
    .cloned()
    .collect()
}
