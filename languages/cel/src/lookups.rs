//! `resource.Get`, `resource.List`, `globalContext.Get` and `time.now`, and the fields that a policy
//! reads of what they find.

use std::collections::BTreeMap;
use std::ptr;

use admission::RbacRule;
use admission_cel_expressions::{Error, ErrorKind, HostCall, Projection, Value, host_calls};
use admission_policy::{
    Input, Labels, Lookup, SECRET_VALUES, Selector, Target, UnfilteredList, labels_in,
};
use admission_value::Budget;
use jiff::tz::Offset;

use crate::images::ImageFunctions;
use crate::program::Program;

/// The functions that reach beyond the request. A bundle holds one as its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum External {
    Get,
    List,
    Now,
    /// In a namespaced policy, `resource.Get` takes no namespace.
    NamespacedGet,
    /// Nor does `resource.List`.
    NamespacedList,
    GlobalContext,
    ImageMetadata,
    VerifySignatures,
    VerifyAttestations,
    ExtractPayload,
    /// `generator.Apply`, which only notes what is to be generated.
    Apply,
}

/// What one policy needs of each object that it looks up.
#[derive(Debug, Default)]
pub struct Reads {
    /// By the resource and the verb of the lookup.
    of_objects: BTreeMap<RbacRule, Projection>,
    /// Apart from those, by the [`Lookup::objects`] of each lookup of Secrets that is spelled out.
    of_literal_secrets: BTreeMap<Lookup, Projection>,
}

impl External {
    pub fn numbered(number: usize) -> Option<Self> {
        [
            Self::Get,
            Self::List,
            Self::Now,
            Self::NamespacedGet,
            Self::NamespacedList,
            Self::GlobalContext,
            Self::ImageMetadata,
            Self::VerifySignatures,
            Self::VerifyAttestations,
            Self::ExtractPayload,
            Self::Apply,
        ]
        .get(number)
        .copied()
    }

    /// A namespaced function as the general one, with `namespace` put among its arguments.
    pub fn in_general<T>(number: usize, arguments: &mut Vec<T>, namespace: T) -> usize {
        let general = match Self::numbered(number) {
            Some(Self::NamespacedGet) => Self::Get,
            Some(Self::NamespacedList) => Self::List,
            _ => return number,
        };
        arguments.insert(arguments.len().min(2), namespace);
        general as usize
    }
}

impl Reads {
    /// It is the whole object for a lookup that the policy's text does not show.
    fn of(&self, rbac_rule: &RbacRule) -> Projection {
        self.of_objects
            .get(rbac_rule)
            .cloned()
            .unwrap_or(Projection::Whole)
    }

    /// `lookup`, for only the fields that are read.
    fn narrowed(&self, lookup: Lookup) -> Lookup {
        let (mut reads, mut is_literal) = (self.of(&lookup.rbac_rule), false);
        if let Some(literal) = self.of_literal_secrets.get(&lookup.objects()) {
            // A request may give another lookup the same name, and must not get the values by that.
            let others = self.of_objects.get(&lookup.rbac_rule);
            is_literal = !others.is_some_and(has_secret_values);
            reads = others.into_iter().fold(literal.clone(), Projection::union);
        }
        Lookup {
            reads,
            is_literal,
            ..lookup
        }
    }
}

/// Calls an [`External`].
pub fn call<'a>(
    function: usize,
    arguments: &[Value<'a>],
    program: &'a Program,
    input: &Input<'_, 'a>,
    reads: &Reads,
    images: &ImageFunctions<'_, 'a>,
    budget: &mut Budget,
) -> Result<Value<'a>, Error> {
    use Value::String as Text;
    let mismatch = || Error::new(ErrorKind::Failed, "no such overload");
    let narrowed = |lookup| reads.narrowed(lookup);
    let mut arguments = arguments.to_vec();
    let function = External::in_general(function, &mut arguments, (*program.namespace).into());
    match (External::numbered(function), &arguments[..]) {
        (Some(External::GlobalContext), [Text(entry), projection @ ..]) => {
            let projection = projection
                .first()
                .and_then(Value::as_str)
                .unwrap_or_default();
            let mut references = program.global_references.iter();
            let reference =
                references.find(|it| it.entry == **entry && it.projection == projection);
            reference.ok_or_else(mismatch)?.fetch(input.finder, budget)
        }
        (Some(External::ImageMetadata), [Text(image)]) => images.metadata(image),
        (Some(External::VerifySignatures), [Text(image), Value::List(attestors)]) => {
            Ok(images.count_signatures(image, attestors)?.into())
        }
        (Some(External::VerifyAttestations), [Text(image), Text(name), Value::List(attestors)]) => {
            Ok(images.count_attestations(image, name, attestors)?.into())
        }
        (Some(External::ExtractPayload), [Text(image), Text(name)]) => images.payload(image, name),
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
    let mut reads = Reads::default();
    for call in calls(program) {
        let (verb, of_object) = match External::numbered(call.function) {
            Some(External::Get) => ("get", call.reads),
            Some(External::List) => ("list", call.reads.of_field("items").of_items()),
            _ => continue,
        };
        let [Some(version), Some(resource), ..] = call.arguments[..] else {
            return Reads::default();
        };
        let rbac_rule = RbacRule::new(verb, version, resource);
        let literal = match (verb, &call.arguments[2..]) {
            ("get", &[Some(namespace), Some(name)]) => {
                Some((namespace, Target::Name(name.to_owned())))
            }
            ("list", &[Some(namespace)]) => Some((namespace, Target::Labels(Selector::default()))),
            _ => None,
        };
        let needed = match literal.filter(|_| rbac_rule.is_for_secrets()) {
            Some((namespace, target)) => {
                let lookup = Lookup::new(version, resource, namespace, target).objects();
                reads
                    .of_literal_secrets
                    .entry(lookup)
                    .or_insert_with(identity)
            }
            None => reads.of_objects.entry(rbac_rule).or_insert_with(identity),
        };
        needed.add(&of_object);
    }
    reads
}

fn has_secret_values(reads: &Projection) -> bool {
    SECRET_VALUES.iter().any(|path| {
        path.iter().fold(reads.clone(), |it, key| it.of_field(key)) != Projection::Nothing
    }) || reads.keeps("data")
}

/// Each `resource.List` that has no labels, and each GlobalContextEntry.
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
    let entries = program.global_references.iter().map(|it| UnfilteredList {
        rbac_rule: it.rbac_rule(),
        namespace: Some(it.namespace.clone()),
        reads: Projection::Whole,
    });
    calls(program)
        .into_iter()
        .filter_map(list)
        .chain(entries)
        .collect()
}

fn calls(program: &Program) -> Vec<HostCall<'_>> {
    let is_variable = |it| program.variables.iter().any(|(_, each)| ptr::eq(each, it));
    let results = program.expressions().filter(|it| !is_variable(*it));
    let mut calls = host_calls(results, &program.variables);
    for it in &mut calls {
        it.function =
            External::in_general(it.function, &mut it.arguments, Some(&program.namespace));
    }
    calls
}

/// By these, an object in admitctl's input hides the cluster's.
fn identity() -> Projection {
    let [name, namespace] =
        ["name", "namespace"].map(|it| Projection::field(it, Projection::Whole));
    Projection::field("metadata", name.union(&namespace))
}
