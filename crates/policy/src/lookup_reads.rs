//! The fields that a policy reads of the objects that it looks up.

use std::collections::BTreeMap;
use std::ptr;

use admission::RbacRule;
use admission_cel_expressions::{HostCall, Projection, host_calls};

use crate::{External, Policy};

/// What one policy needs of each object, by the resource and the verb of the lookup.
#[derive(Debug, Default)]
pub struct LookupReads(BTreeMap<RbacRule, Projection>);

impl LookupReads {
    /// It is the whole object for a lookup that the policy's text does not show.
    pub fn of(&self, rbac_rule: &RbacRule) -> Projection {
        self.0.get(rbac_rule).cloned().unwrap_or(Projection::Whole)
    }
}

impl Policy {
    /// Worked out from its compiled expressions, so a bundle need not hold it.
    pub fn lookup_reads(&self) -> LookupReads {
        let mut reads = BTreeMap::new();
        for call in self.host_calls() {
            let (verb, of_object) = match External::numbered(call.function) {
                Some(External::Get) => ("get", call.reads),
                Some(External::List) => ("list", call.reads.of_field("items").of_items()),
                Some(External::Now) | None => continue,
            };
            let [Some(version), Some(resource), ..] = call.arguments[..] else {
                return LookupReads::default();
            };
            let rbac_rule = RbacRule::new(verb, version, resource);
            reads
                .entry(rbac_rule)
                .or_insert_with(identity)
                .add(&of_object);
        }
        LookupReads(reads)
    }

    /// Each `resource.List` that has no labels, with its namespace if that is a literal.
    pub fn unfiltered_lists(&self) -> impl Iterator<Item = (RbacRule, Option<&str>)> {
        self.host_calls().into_iter().filter_map(|call| {
            match (External::numbered(call.function)?, &call.arguments[..]) {
                (External::List, &[Some(version), Some(resource), namespace]) => {
                    Some((RbacRule::new("list", version, resource), namespace))
                }
                _ => None,
            }
        })
    }

    fn host_calls(&self) -> Vec<HostCall<'_>> {
        let is_variable = |it| self.variables.iter().any(|(_, each)| ptr::eq(each, it));
        let results = self.expressions().filter(|it| !is_variable(*it));
        host_calls(results, &self.variables)
    }
}

/// By these, an object in admitctl's input hides the cluster's.
fn identity() -> Projection {
    let [name, namespace] =
        ["name", "namespace"].map(|it| Projection::field(it, Projection::Whole));
    Projection::field("metadata", name.union(&namespace))
}
