//! Comparisons whose answer the types alone decide, such as `object.spec.replicas != '0'`.

use std::collections::BTreeSet;

use admission_cel_expressions::{Comparison, Scalar, Types};
use admission_patch::Schema;

use super::{Checker, Possibility, Type};

/// Values of different classes are never equal, and have no order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Scalar(Scalar),
    List,
    Map,
}

type Classes = BTreeSet<Class>;

/// It is `None` if some of the possible types can be compared, or if a type is not known.
pub(super) fn problem<'s>(
    checker: &Checker<'s>,
    how: Comparison,
    left: &Type<'s>,
    right: &Type<'s>,
) -> Option<String> {
    if how == Comparison::OptionalWithPlain {
        let problem = "it compares an optional with a plain value, and they are never equal or \
            ordered: unwrap it with orValue()";
        return Some(problem.to_owned());
    }
    let theirs = classes(right)?;
    if how == Comparison::Membership {
        return problem_of_membership(checker, left, right, &theirs);
    }
    let ours = classes(left)?;
    let compares = format!("it compares {} with {}", named(&ours), named(&theirs));
    let mut shared = ours.intersection(&theirs);
    if how == Comparison::Order {
        let has_order = |it: &Class| matches!(it, Class::Scalar(it) if *it != Scalar::Quantity);
        let advice = match [left, right].into_iter().any(is_quantity) {
            true => ": use quantity(…).compareTo(quantity(…))",
            false => "",
        };
        return (!shared.any(has_order))
            .then(|| format!("{compares}, which have no order, so it always fails{advice}"));
    }
    match Vec::from_iter(shared)[..] {
        [] => Some(format!("{compares}, which are never equal")),
        [Class::List] => {
            let [ours, theirs] = [left, right].map(|it| classes(&checker.item(it)));
            never_equal("the lists' items are", &ours?, &theirs?)
        }
        _ => None,
    }
}

fn problem_of_membership<'s>(
    checker: &Checker<'s>,
    wanted: &Type<'s>,
    container: &Type<'s>,
    its: &Classes,
) -> Option<String> {
    let (member, among) = match [Class::List, Class::Map].map(|it| its.contains(&it)) {
        [true, false] => (checker.item(container), "items"),
        [false, true] => (checker.key(container), "keys"),
        [true, true] => return None,
        [false, false] => {
            let found = named(its);
            return Some(format!("`in` needs a list or a map, and not {found}"));
        }
    };
    let subject = format!("what `in` looks for and the {among} are");
    never_equal(&subject, &classes(wanted)?, &classes(&member)?)
}

fn never_equal(subject: &str, ours: &Classes, theirs: &Classes) -> Option<String> {
    let (one, other) = (named(ours), named(theirs));
    (ours.is_disjoint(theirs))
        .then(|| format!("{subject} {one} and {other}, which are never equal"))
}

/// `None` for a type that is not known, and for null, which any field may be.
fn classes(of: &Type<'_>) -> Option<Classes> {
    let mut classes = Classes::new();
    for possibility in of.as_ref().filter(|it| !it.is_empty())? {
        let [number, string] = [Scalar::Number, Scalar::String].map(Class::Scalar);
        match possibility {
            Possibility::Scalar(scalar) => classes.extend([Class::Scalar(*scalar)]),
            Possibility::ListOf(_) => classes.extend([Class::List]),
            Possibility::Described(schema) => classes.extend(match schema {
                Schema::Scalar if !schema.is_quantity() => vec![number, string],
                Schema::String | Schema::Scalar => vec![string],
                Schema::Integer | Schema::Number => vec![number],
                Schema::Boolean => vec![Class::Scalar(Scalar::Bool)],
                Schema::List(_) | Schema::Set(_) | Schema::Keyed(..) => vec![Class::List],
                Schema::Map { .. } => vec![Class::Map],
                Schema::Any | Schema::Unknown | Schema::Named(_) => return None,
            }),
        }
    }
    Some(classes)
}

fn is_quantity(of: &Type<'_>) -> bool {
    of.iter().flatten().any(|it| match it {
        Possibility::Described(schema) => schema.is_quantity(),
        Possibility::Scalar(scalar) => *scalar == Scalar::Quantity,
        Possibility::ListOf(_) => false,
    })
}

fn named(classes: &Classes) -> String {
    let name = |class: &Class| match class {
        Class::Scalar(Scalar::Bool) => "a bool",
        Class::Scalar(Scalar::Number) => "a number",
        Class::Scalar(Scalar::String) => "a string",
        Class::Scalar(Scalar::Bytes) => "bytes",
        Class::Scalar(Scalar::Timestamp) => "a timestamp",
        Class::Scalar(Scalar::Duration) => "a duration",
        Class::Scalar(Scalar::Quantity) => "a quantity",
        Class::List => "a list",
        Class::Map => "a map",
    };
    Vec::from_iter(classes.iter().map(name)).join(" or ")
}
