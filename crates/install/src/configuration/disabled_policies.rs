//! Stops single policies that run in a function, by a change to its webhook configuration alone.
//!
//! An entry that runs a disabled policy gets a match condition that passes over that policy's
//! resources. A copy of the entry takes those requests, if another policy may match them, at a URL
//! that leaves the disabled policies out. So what only a disabled policy matched is sent nowhere,
//! and passes in an outage. `kubectl apply` keeps both changes, since it merges by name.

use std::collections::{BTreeMap, BTreeSet};

use admission::{RuleName, WebhookEntry};
use admission_compiler::difference::essence;
use admission_compiler::install::PolicyIndex;
use admission_compiler::webhooks::Hook;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Configuration, entry, id_of, url_of};
use crate::conditions;

/// The names of the disabled policies, as a JSON list. Manifests never have it.
pub(super) const NAMES_ANNOTATION: &str = admission_background::DISABLED_POLICIES;
pub(super) const CONDITION: &str = "lambda-admission-disabled-policies";
/// What keeps from an entry that fails open the requests of the entry before it, which fails closed.
const NOT_SENT_ALREADY: &str = "not-sent-already";

impl Configuration {
    /// Which policies its entries run. `None` for what version 0.1.0 wrote.
    pub fn policy_index(&self) -> Option<PolicyIndex> {
        serde_json::from_str(self.annotation(PolicyIndex::ANNOTATION)?).ok()
    }

    /// The names of the entries that run policies, without their copies.
    pub(crate) fn policy_entries(&self) -> BTreeSet<String> {
        let entries = self.webhooks().iter();
        let entries = entries.filter(|it| entry::runs_policies(it) && !entry::is_copy(it));
        entries.map(|it| entry::name_of(it).to_owned()).collect()
    }

    /// The names of the policies that `disable --policy` has stopped in it.
    pub fn disabled_policies(&self) -> BTreeSet<String> {
        let names = self.annotation(NAMES_ANNOTATION);
        let names = names.and_then(|it| serde_json::from_str(it).ok());
        names.unwrap_or_default()
    }

    /// Undoes [`Self::set_disabled_policies`].
    pub fn enable_all_policies(&mut self) {
        if let Some(entries) = self.object.data["webhooks"].as_array_mut() {
            entries.retain(|it| !entry::is_copy(it));
        }
        for entry in self.webhooks_mut() {
            conditions::set(entry, CONDITION, None);
        }
        if let Some(annotations) = &mut self.object.metadata.annotations {
            annotations.remove(NAMES_ANNOTATION);
        }
    }

    /// Disables exactly these policies. On an error, it is as it was.
    pub fn set_disabled_policies(
        &mut self,
        hook: &Hook,
        index: &PolicyIndex,
        names: &BTreeSet<String>,
    ) -> Result<()> {
        let mut new = self.clone();
        new.enable_all_policies();
        let splitter = Splitter { hook, index, names };
        let mut entries = Vec::new();
        for original in new.webhooks() {
            if entry::runs_policies(original) {
                entries.extend(splitter.split(original, new.webhooks())?);
            } else if entries.iter().any(entry::is_copy) {
                // So that a probe shows whether the function takes such a URL.
                entries.extend(splitter.divert(original, "true", Some("true".to_owned()))?);
            } else {
                entries.push(original.clone());
            }
        }
        new.object.data["webhooks"] = entries.into();
        if !names.is_empty() {
            new.annotate(NAMES_ANNOTATION, json!(names).to_string());
        }
        *self = new;
        Ok(())
    }

    /// Whether its copies are those of its entries as they are now. Newer manifests outdate them.
    pub fn has_current_copies(&self, hook: &Hook, index: &PolicyIndex) -> bool {
        let comparable = |it: &Self| {
            let entries = it.webhooks().iter().map(|entry| {
                let mut entry = essence(entry);
                if let Some(conditions) = entry["matchConditions"].as_array_mut() {
                    conditions.sort_by_key(|it| it["name"].to_string());
                }
                (entry::name_of(&entry).to_owned(), entry)
            });
            BTreeMap::from_iter(entries)
        };
        let mut renewed = self.clone();
        let result = renewed.set_disabled_policies(hook, index, &self.disabled_policies());
        result.is_ok() && comparable(&renewed) == comparable(self)
    }

    pub(crate) fn has_copies(&self) -> bool {
        self.webhooks().iter().any(entry::is_copy)
    }

    /// Takes from `wanted` what it has for probes, and changes nothing for any other request.
    pub(crate) fn take_probe_entries_of(&mut self, wanted: &Self) {
        let own = self.webhooks().iter().filter(|it| entry::runs_policies(it));
        let probes = wanted
            .webhooks()
            .iter()
            .filter(|it| !entry::runs_policies(it));
        self.object.data["webhooks"] = own.chain(probes).cloned().collect();
        // So that a failed call comes back with its cause.
        for copy in self.webhooks_mut().filter(|it| entry::is_copy(it)) {
            copy["failurePolicy"] = "Fail".into();
        }
    }
}

struct Splitter<'a> {
    hook: &'a Hook,
    index: &'a PolicyIndex,
    names: &'a BTreeSet<String>,
}

impl Splitter<'_> {
    /// What takes the place of `original`, which is one of `all`.
    fn split(&self, original: &Value, all: &[Value]) -> Result<Vec<Value>> {
        // Two entries may share a URL, and a call to either runs the policies of both. A function
        // from another deploy evaluates every validating policy, whichever entry calls it.
        let may_run_any = !self.hook.mutates() && self.policies_of(original).next().is_some();
        let disabled = (all
            .iter()
            .filter(|it| may_run_any || self.id(it) == self.id(original)))
        .flat_map(|it| self.policies_of(it))
        .filter(|(_, policies)| policies.keys().any(|it| self.names.contains(it)));
        let Some(diverted) = any_of(disabled.map(|(resources, _)| resources.clone())) else {
            return Ok(vec![original.clone()]);
        };
        let mut entries = self.divert(original, &diverted, self.still_needed(original))?;
        if let Some(not_sent) = conditions::expression(original, NOT_SENT_ALREADY)
            && let Some(copy) = entries.iter_mut().find(|it| entry::is_copy(it))
        {
            // The entry that fails closed has the same name, but for this suffix.
            let name = entry::name_of(original).replacen("-rest.", ".", 1);
            let name = name.strip_prefix("rest.").unwrap_or(&name);
            let before = all.iter().find(|it| entry::name_of(it) == name);
            let needed = before.and_then(|it| self.still_needed(it));
            let not_sent = needed.map(|needed| format!("{not_sent} || !({needed})"));
            conditions::set(copy, NOT_SENT_ALREADY, not_sent.as_deref());
        }
        Ok(entries)
    }

    /// A copy for those of the `diverted` requests that are `needed`, and `original` for the rest.
    fn divert(
        &self,
        original: &Value,
        diverted: &str,
        needed: Option<String>,
    ) -> Result<Vec<Value>> {
        let mut entries = Vec::new();
        if let Some(needed) = needed {
            let mut copy = original.clone();
            copy["name"] = format!("{}{}", entry::COPY, entry::name_of(original)).into();
            conditions::set(
                &mut copy,
                CONDITION,
                Some(&format!("({diverted}) && ({needed})")),
            );
            self.leave_policies_out(&mut copy).with_context(|| {
                let path = self.hook.spec.path;
                format!("{} does not call the path {path}", entry::name_of(original))
            })?;
            entries.push(copy);
        }
        let mut rest = original.clone();
        conditions::set(&mut rest, CONDITION, Some(&format!("!({diverted})")));
        entries.push(rest);
        Ok(entries)
    }

    fn leave_policies_out(&self, entry: &mut Value) -> Option<()> {
        let path = url_of("", &self.hook.spec, self.id(entry), None);
        let client = &mut entry["clientConfig"];
        let address = match client["url"].is_string() {
            true => client.get_mut("url")?,
            false => client.pointer_mut("/service/path")?,
        };
        let (base, secret) = address.as_str()?.rsplit_once(&path)?;
        let names = (self.names.iter()).map(|it| RuleName::from(it.as_str()).object_name());
        *address = format!("{base}{path}{}{secret}", WebhookEntry::path_without(names)).into();
        Some(())
    }

    /// The CEL for the requests that those of `entry`'s policies that stay enabled may match.
    fn still_needed(&self, entry: &Value) -> Option<String> {
        any_of(self.policies_of(entry).filter_map(|(resources, policies)| {
            let enabled = policies
                .iter()
                .filter(|(name, _)| !self.names.contains(*name));
            let rests = BTreeSet::from_iter(enabled.map(|(_, rest)| rest.clone()));
            if rests.contains("") {
                return Some(resources.clone());
            }
            Some(format!("({resources}) && ({})", any_of(rests)?))
        }))
    }

    fn policies_of(
        &self,
        entry: &Value,
    ) -> impl Iterator<Item = (&String, &BTreeMap<String, String>)> {
        self.index
            .0
            .get(entry::name_of(entry))
            .into_iter()
            .flatten()
    }

    fn id<'e>(&self, entry: &'e Value) -> &'e str {
        id_of(entry, &self.hook.spec)
    }
}

/// `None` if there are no terms.
fn any_of(terms: impl IntoIterator<Item = String>) -> Option<String> {
    let terms = Vec::from_iter(BTreeSet::from_iter(terms));
    (!terms.is_empty()).then(|| terms.join(" || "))
}
