//! The rules of all modules, by their paths below `data`.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::{RuleId, RuleKind};
use crate::syntax::{Head, Module, Term};
use crate::{CompileError, Location};

/// Gatekeeper moves a template's own module to this package.
pub const ENTRY_PACKAGE: &str = "template";

pub struct Catalog {
    /// A rule's place here is its id.
    pub entries: Vec<Entry>,
    ids: BTreeMap<Vec<String>, RuleId>,
    /// The package and the first name of each head.
    names: BTreeSet<Vec<String>>,
}

pub struct Entry {
    pub path: Vec<String>,
    pub kind: RuleKind,
    pub location: Location,
}

impl Catalog {
    pub fn of(modules: &[Module<'_>]) -> Result<Self, CompileError> {
        let mut heads = Vec::new();
        for (index, module) in modules.iter().enumerate() {
            let placed = |head| (constant_path(module, head), index, head);
            heads.extend(module.rules.iter().map(|it| placed(&it.head)));
        }
        // So `a[x]` is known before `a.b`, which is a part of it.
        heads.sort_by_key(|(path, ..)| path.len());
        let mut catalog = Self {
            entries: Vec::new(),
            ids: BTreeMap::new(),
            names: BTreeSet::new(),
        };
        for (path, module, head) in heads {
            let package_length = modules[module].package.len();
            catalog.names.insert(path[..=package_length].to_vec());
            let line = head.line;
            let location = Location { module, line };
            let (id, length) = catalog.rule_along(&path).unzip();
            let length = length.unwrap_or(path.len());
            let kind = if !head.parameters.is_empty() {
                RuleKind::Function(head.parameters.len())
            } else if length < package_length + 1 + head.keys.len() {
                RuleKind::PartialObject
            } else if head.is_multi_value {
                RuleKind::PartialSet
            } else {
                RuleKind::Complete
            };
            match id {
                Some(id) if catalog.entries[id].kind == kind && length > package_length => {}
                Some(_) => {
                    let message = format!("conflicting rules {} found", head.name);
                    return Err(CompileError { location, message });
                }
                None => {
                    catalog.ids.insert(path.clone(), catalog.entries.len());
                    catalog.entries.push(Entry {
                        path,
                        kind,
                        location,
                    });
                }
            }
        }
        Ok(catalog)
    }

    /// The rule that a head belongs to, and those of its keys that lead into that rule's value.
    pub fn place_of<'h, 's>(
        &self,
        module: &Module<'_>,
        head: &'h Head<'s>,
    ) -> (RuleId, &'h [Term<'s>]) {
        let found = self.rule_along(&constant_path(module, head));
        let (id, length) = found.expect("each head is in the catalog");
        (id, &head.keys[length - module.package.len() - 1..])
    }

    pub fn find(&self, path: &[String]) -> Option<RuleId> {
        self.ids.get(path).copied()
    }

    /// The rule whose path `path` begins with, and the length of that.
    pub fn rule_along(&self, path: &[String]) -> Option<(RuleId, usize)> {
        (1..=path.len()).find_map(|length| Some((self.find(&path[..length])?, length)))
    }

    /// Whether a package, followed by a name, is where a head begins.
    pub fn has_name(&self, path: &[String]) -> bool {
        self.names.contains(path)
    }

    /// The next keys of the rules below `path`.
    pub fn children(&self, path: &[String]) -> BTreeSet<&String> {
        let below = self.ids.keys().filter(|it| it.starts_with(path));
        below.filter_map(|it| it.get(path.len())).collect()
    }
}

/// The package, the name, and the keys up to the first that is not a string.
fn constant_path(module: &Module<'_>, head: &Head<'_>) -> Vec<String> {
    let keys = head.keys.iter().map_while(|key| match key {
        Term::String(key) => Some(key.to_string()),
        _ => None,
    });
    let package = module.package.iter().cloned();
    package.chain([head.name.to_owned()]).chain(keys).collect()
}
