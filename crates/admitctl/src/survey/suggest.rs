//! Settings that let today's violators be.

use std::collections::{BTreeMap, BTreeSet};

use admission::Guard;
use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks;
use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::terminal;

/// Lambda's 4 KB for all variables, less room for the path secrets, the cluster's names and the
/// escaping of JSON.
const MAX_SLICE_BYTES: usize = 3200;
const REASON: &str = "predates the rules";

/// By webhook and namespace.
#[derive(Default)]
pub struct Violators(BTreeMap<(&'static str, String), Cover>);

enum Cover {
    Names(BTreeSet<String>),
    WholeNamespace,
}

impl Cover {
    fn bytes(&self) -> usize {
        match self {
            Self::Names(names) => names.iter().map(|name| name.len() + r#""","#.len()).sum(),
            Self::WholeNamespace => 0,
        }
    }
}

impl Violators {
    pub fn add(&mut self, webhook: &'static str, namespace: &str, name: &str) {
        let key = (webhook, namespace.to_owned());
        let cover = self.0.entry(key).or_insert(Cover::Names(BTreeSet::new()));
        if let Cover::Names(names) = cover {
            names.insert(name.to_owned());
        }
        if cover.bytes() > MAX_SLICE_BYTES {
            *cover = Cover::WholeNamespace;
        }
    }

    fn exemptions(&self) -> Vec<Value> {
        let mut exemptions = Vec::new();
        let mut whole = BTreeMap::<_, Vec<_>>::new();
        for ((webhook, namespace), cover) in &self.0 {
            match cover {
                Cover::Names(names) => {
                    exemptions.push(exemption(
                        webhook,
                        json!({"namespaces": [namespace], "names": names}),
                    ));
                }
                Cover::WholeNamespace => whole.entry(webhook).or_default().push(namespace),
            }
        }
        let whole = whole
            .into_iter()
            .map(|(webhook, namespaces)| exemption(webhook, json!({"namespaces": namespaces})));
        exemptions.extend(whole);
        exemptions
    }

    /// Gives up the longest list of names that reaches a function. Says whether there was one.
    fn widen(&mut self, function: &str) -> bool {
        let reaching = self
            .0
            .iter_mut()
            .filter(|((webhook, _), _)| *webhook == function || !is_named(webhook));
        let longest = reaching
            .map(|(_, cover)| cover)
            .filter(|cover| cover.bytes() > 0)
            .max_by_key(|cover| cover.bytes());
        longest
            .map(|cover| *cover = Cover::WholeNamespace)
            .is_some()
    }
}

fn exemption(webhook: &str, mut criteria: Value) -> Value {
    criteria["reason"] = REASON.into();
    if is_named(webhook) {
        criteria["webhooks"] = json!([webhook]);
    }
    criteria
}

/// An exemption that names a webhook also lifts its immutability rules, which no violator needs.
fn is_named(webhook: &str) -> bool {
    webhooks::named(webhook).is_some_and(|hook| hook.registration.guard == Guard::Nothing)
}

/// `current`, with the narrowest exemptions that still fit every function's environment.
pub fn settings(current: &SettingsFile, mut violators: Violators) -> Result<Value> {
    loop {
        let mut document = current.document().clone();
        let mut exemptions = document["exemptions"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        exemptions.extend(violators.exemptions());
        document["exemptions"] = exemptions.into();
        let suggested = SettingsFile::from_value(document)?;

        let Some(hook) = webhooks::ALL
            .iter()
            .find(|hook| suggested.slice(hook).len() > MAX_SLICE_BYTES)
        else {
            let whole = violators
                .0
                .values()
                .filter(|cover| matches!(cover, Cover::WholeNamespace))
                .count();
            if whole > 0 {
                terminal::warn(format_args!(
                    "to fit Lambda's 4 KB, whole namespaces are exempted ({whole}): \
                     new violators there will pass too"
                ));
            }
            return Ok(suggested.document().clone());
        };
        if !violators.widen(hook.function()) {
            bail!(
                "even by whole namespaces, the exemptions of {} do not fit Lambda's 4 KB. \
                 Exempt namespaces by a glob such as team-*, or stay in `mode: warn`",
                hook.function()
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suggest(violators: &[(&'static str, &str, usize)]) -> Result<Value> {
        let mut all = Violators::default();
        for &(webhook, namespace, count) in violators {
            (0..count).for_each(|index| all.add(webhook, namespace, &format!("app-{index}")));
        }
        Ok(settings(&SettingsFile::from_value(json!({}))?, all)?["exemptions"].take())
    }

    #[test]
    fn gives_up_only_the_longest_lists_of_names() {
        let exemptions = suggest(&[
            ("deployment-validate", "big", 300),
            ("deployment-validate", "mid", 200),
            ("deployment-validate", "small", 1),
        ])
        .unwrap();
        assert_eq!(exemptions[0]["names"].as_array().unwrap().len(), 200);
        assert_eq!(exemptions[1]["names"], json!(["app-0"]));
        assert_eq!(
            exemptions[2],
            json!({"reason": REASON, "namespaces": ["big"], "webhooks": ["deployment-validate"]})
        );
    }

    #[test]
    fn never_lifts_the_immutability_rules() {
        let exemptions = suggest(&[("neoset-validate", "db", 1)]).unwrap();
        assert_eq!(
            exemptions,
            json!([{"reason": REASON, "namespaces": ["db"], "names": ["app-0"]}])
        );
    }

    #[test]
    fn says_so_when_nothing_fits() {
        let namespaces: Vec<_> = (0..80).map(|index| format!("{index:060}")).collect();
        let violators: Vec<_> = namespaces
            .iter()
            .map(|name| ("deployment-validate", name.as_str(), 1))
            .collect();
        assert!(
            suggest(&violators)
                .unwrap_err()
                .to_string()
                .contains("do not fit Lambda's 4 KB")
        );
    }
}
