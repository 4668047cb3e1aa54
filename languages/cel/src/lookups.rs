//! `resource.Get`, `resource.List` and `time.now`, and the fields that a policy reads of what they find.

use std::collections::BTreeMap;
use std::ptr;

use admission::RbacRule;
use admission_cel_expressions::{Error, ErrorKind, HostCall, Projection, Value, host_calls};
use admission_policy::{Input, Labels, Lookup, Selector, Target, UnfilteredList, labels_in};
use jiff::tz::Offset;

use crate::program::Program;

/// The functions that reach beyond the request. A bundle holds one as its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum External {
    Get,
    List,
    Now,
}

/// What one policy needs of each object, by the resource and the verb of the lookup.
#[derive(Debug, Default)]
pub struct Reads(BTreeMap<RbacRule, Projection>);

impl External {
    pub fn numbered(number: usize) -> Option<Self> {
        [Self::Get, Self::List, Self::Now].get(number).copied()
    }
}

impl Reads {
    /// It is the whole object for a lookup that the policy's text does not show.
    fn of(&self, rbac_rule: &RbacRule) -> Projection {
        self.0.get(rbac_rule).cloned().unwrap_or(Projection::Whole)
    }
}

/// Calls an [`External`].
pub fn call<'a>(
    function: usize,
    arguments: &[Value<'a>],
    input: &Input<'_, 'a>,
    reads: &Reads,
) -> Result<Value<'a>, Error> {
    use Value::String as Text;
    let mismatch = || Error::new(ErrorKind::Failed, "no such overload");
    let narrowed = |lookup: Lookup| Lookup {
        reads: reads.of(&lookup.rbac_rule),
        ..lookup
    };
    match (External::numbered(function), arguments) {
        (Some(External::Now), []) => Ok(Value::Timestamp(
            Offset::UTC.to_datetime(input.context.now),
            Offset::UTC,
        )),
        (Some(External::Get), [Text(version), Text(resource), Text(namespace), Text(name)]) => {
            let target = Target::Name((**name).to_owned());
            input
                .finder
                .one(&narrowed(Lookup::new(version, resource, namespace, target)))
        }
        (Some(External::List), [Text(version), Text(resource), Text(namespace), labels @ ..]) => {
            let match_labels = labels.first().map_or(Some(Labels::new()), labels_in);
            let target = Target::Labels(Selector {
                match_labels: match_labels.ok_or_else(mismatch)?,
                ..Selector::default()
            });
            let lookup = narrowed(Lookup::new(version, resource, namespace, target));
            Ok(Value::object([(
                "items".into(),
                input.finder.list(&lookup)?,
            )]))
        }
        _ => Err(mismatch()),
    }
}

/// Worked out from the compiled expressions, so a bundle need not hold it.
pub fn reads(program: &Program) -> Reads {
    let mut reads = BTreeMap::new();
    for call in calls(program) {
        let (verb, of_object) = match External::numbered(call.function) {
            Some(External::Get) => ("get", call.reads),
            Some(External::List) => ("list", call.reads.of_field("items").of_items()),
            Some(External::Now) | None => continue,
        };
        let [Some(version), Some(resource), ..] = call.arguments[..] else {
            return Reads::default();
        };
        let rbac_rule = RbacRule::new(verb, version, resource);
        reads
            .entry(rbac_rule)
            .or_insert_with(identity)
            .add(&of_object);
    }
    Reads(reads)
}

/// Each `resource.List` that has no labels.
pub fn unfiltered_lists(program: &Program) -> Vec<UnfilteredList> {
    let reads = reads(program);
    let list = |call: HostCall<'_>| match (External::numbered(call.function)?, &call.arguments[..])
    {
        (External::List, &[Some(version), Some(resource), namespace]) => {
            let rbac_rule = RbacRule::new("list", version, resource);
            Some(UnfilteredList {
                reads: reads.of(&rbac_rule),
                rbac_rule,
                namespace: namespace.map(str::to_owned),
            })
        }
        _ => None,
    };
    calls(program).into_iter().filter_map(list).collect()
}

fn calls(program: &Program) -> Vec<HostCall<'_>> {
    let is_variable = |it| program.variables.iter().any(|(_, each)| ptr::eq(each, it));
    let results = program.expressions().filter(|it| !is_variable(*it));
    host_calls(results, &program.variables)
}

/// By these, an object in admitctl's input hides the cluster's.
fn identity() -> Projection {
    let [name, namespace] =
        ["name", "namespace"].map(|it| Projection::field(it, Projection::Whole));
    Projection::field("metadata", name.union(&namespace))
}
