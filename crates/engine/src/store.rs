//! A function's policies, each of which is read from the bundle when a request first needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use admission::{Compiled, PolicyReader, SettingsError};
use admission_policy::{Attributes, Modes, Policy, PolicySet, split};
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use crate::scan::{ReadRules, ScanRules};

/// In a match rule, any group or any resource.
const ANY: &str = "*";

/// For each API group and resource, the numbers of the policies that may match a request for it.
type Index = BTreeMap<String, BTreeMap<String, Vec<usize>>>;

/// What a function reads when it starts.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Summary {
    /// What the policies share, without the policies.
    shared: PolicySet,
    index: Index,
    /// The number of the line with the [`ScanRules`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scan: Option<usize>,
}

/// The policies as a bundle holds them.
pub fn compiled(mut set: PolicySet, scan: Option<&ScanRules>) -> serde_json::Result<Compiled> {
    let policies = std::mem::take(&mut set.policies);
    let mut index = Index::new();
    for (number, policy) in policies.iter().enumerate() {
        for (group, resource) in resources_of(policy) {
            let of_group = index.entry(group.to_owned()).or_default();
            of_group
                .entry(resource.to_owned())
                .or_default()
                .push(number);
        }
    }
    let summary = Summary {
        shared: set,
        index,
        scan: scan.map(|_| policies.len()),
    };
    let lines = policies
        .iter()
        .map(to_raw_value)
        .chain(scan.map(to_raw_value));
    Ok(Compiled {
        summary: to_raw_value(&summary)?,
        policies: lines.collect::<Result<_, _>>()?,
    })
}

/// The groups and resources of its match rules, without their subresources.
fn resources_of(policy: &Policy) -> BTreeSet<(&str, &str)> {
    let mut found = BTreeSet::new();
    for rule in &policy.rules {
        let match_rules = &rule.matches.resource_rules;
        found.extend(match_rules.is_empty().then_some((ANY, ANY)));
        for it in match_rules {
            let resources = it.resources.iter().map(|it| split(it).0);
            found.extend(
                resources.flat_map(|name| it.api_groups.iter().map(move |group| (&**group, name))),
            );
        }
    }
    found
}

pub struct Store {
    index: Index,
    reader: Option<PolicyReader>,
    scan: Option<usize>,
    modes: Modes,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    set: Arc<PolicySet>,
    /// The numbers of the policies in `set`, in ascending order.
    numbers: Vec<usize>,
}

impl Store {
    /// One that has all its policies already.
    pub fn of(set: PolicySet) -> Self {
        Self {
            index: Index::new(),
            reader: None,
            scan: None,
            modes: Modes::new(),
            loaded: Mutex::new(Loaded {
                set: set.into(),
                numbers: Vec::new(),
            }),
        }
    }

    /// One that has read none of a bundle's policies yet.
    pub fn open(summary: &str, reader: PolicyReader) -> serde_json::Result<Self> {
        let Summary {
            shared,
            index,
            scan,
        } = serde_json::from_str(summary)?;
        Ok(Self {
            index,
            reader: Some(reader),
            scan,
            ..Self::of(shared)
        })
    }

    /// What reads the bundle's rules for scans, if it has any.
    pub fn scan_rules(&self) -> Option<ReadRules> {
        let (number, reader) = (self.scan?, self.reader.clone()?);
        let damaged = |cause: std::io::Error| SettingsError::new("reports", cause.to_string());
        Some(Box::new(move || reader.read(number).map_err(damaged)))
    }

    /// Applies the `modes` setting, to the policies that are read later too.
    pub fn with_modes(self, modes: Modes) -> Self {
        Arc::make_mut(&mut self.lock().set).set_modes(&modes);
        Self { modes, ..self }
    }

    /// At least the policies that may match the request.
    pub fn for_request(&self, request: &Attributes<'_>) -> Result<Arc<PolicySet>, String> {
        let numbers = [&request.sent, &request.requested]
            .into_iter()
            .flat_map(|resource| {
                let groups = [&*resource.group, ANY].map(|group| self.index.get(group));
                groups
                    .into_iter()
                    .flatten()
                    .flat_map(|it| [it.get(&*resource.name), it.get(ANY)])
            });
        self.including(numbers.flatten().flatten())
    }

    /// Every policy that can match any request.
    pub fn all(&self) -> Result<Arc<PolicySet>, String> {
        self.including(self.index.values().flat_map(BTreeMap::values).flatten())
    }

    /// The policies that have been read so far.
    pub fn loaded(&self) -> Arc<PolicySet> {
        self.lock().set.clone()
    }

    fn including<'a>(
        &self,
        wanted: impl Iterator<Item = &'a usize>,
    ) -> Result<Arc<PolicySet>, String> {
        let Loaded { set, numbers } = &mut *self.lock();
        for &number in wanted {
            if let (Err(place), Some(reader)) = (numbers.binary_search(&number), &self.reader) {
                let mut policy: Policy = reader.read(number).map_err(|cause| {
                    let nth = number + 1;
format!("the function's bundle is damaged: its policy number {nth} cannot be read: {cause}")
                })?;
                policy.set_modes(&self.modes);
                Arc::make_mut(set).policies.insert(place, policy);
                numbers.insert(place, number);
            }
        }
        Ok(set.clone())
    }

    fn lock(&self) -> MutexGuard<'_, Loaded> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
