//! A JSONPatch, applied as the API server does it. That is more lenient than RFC 6902: an index may
//! count from the end, and an absent member is a null to all but `remove` and `move`. No `test` finds a null.

use std::time::Instant;

use admission::quote;
use admission_value::{Value, memory};

use crate::error::{Error, Result, fail};
use crate::json::{Budget, copy_size, descend, to_json};

const MISSING: &str = "doc is missing path";

enum Edit<'a> {
    Add(Value<'a>),
    Replace(Value<'a>),
    Remove,
}

/// `object` after all of `operations`, or as it was if one is a `test` that fails.
pub fn patch<'a>(
    object: &Value<'a>,
    operations: &Value<'a>,
    deadline: Instant,
) -> Result<Value<'a>> {
    memory::limited(|| apply_all(object, operations, deadline))
}

fn apply_all<'a>(
    object: &Value<'a>,
    operations: &Value<'a>,
    deadline: Instant,
) -> Result<Value<'a>> {
    let Value::List(operations) = operations else {
        let found = operations.type_name();
        return fail(format!("expected a list of JSONPatch, got {found}"));
    };
    let (mut patched, mut budget) = (object.clone(), Budget::new());
    for operation in operations.iter() {
        if Instant::now() >= deadline {
            return fail("the review's deadline has passed");
        }
        match apply(&patched, operation, &mut budget) {
            Ok(Some(next)) => patched = next,
            Ok(None) => return Ok(object.clone()),
            Err(error) => {
                let [verb, path] = ["op", "path"].map(|key| quote(text(operation, key)));
                return fail(format!("{verb} at {path} does not apply: {error}"));
            }
        }
    }
    match patched {
        Value::Map(_) => Ok(patched),
        _ => fail("it leaves no object"),
    }
}

/// `None` for a `test` that fails.
fn apply<'a>(
    object: &Value<'a>,
    operation: &Value<'a>,
    budget: &mut Budget,
) -> Result<Option<Value<'a>>> {
    let path = steps(text(operation, "path"))?;
    let from = || steps(text(operation, "from"));
    let mut placed = |value: &Value<'a>| budget.admit(value, path.len());
    let value = operation.member("value").unwrap_or(&Value::Null);
    let edited = match text(operation, "op") {
        "add" => edit(object, &path, Edit::Add(placed(value)?)),
        "replace" if path.is_empty() => placed(value),
        "replace" => edit(object, &path, Edit::Replace(placed(value)?)),
        "remove" => edit(object, &path, Edit::Remove),
        "copy" => edit(object, &path, Edit::Add(placed(find(object, &from()?)?)?)),
        "move" => {
            let from = from()?;
            let moved = placed(find(object, &from)?)?;
            edit(&edit(object, &from, Edit::Remove)?, &path, Edit::Add(moved))
        }
        "test" => {
            let found = to_json(find(object, &path)?)?;
            let holds = !found.is_null() && found == to_json(&placed(value)?)?;
            return Ok(holds.then(|| object.clone()));
        }
        _ => fail("op must be add, remove, replace, move, copy or test"),
    };
    edited.map(Some)
}

fn text<'v>(operation: &'v Value<'_>, key: &str) -> &'v str {
    operation
        .member(key)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

fn steps(pointer: &str) -> Result<Vec<String>> {
    let mut steps = pointer.split('/');
    if steps.next() != Some("") {
        return fail("a path must begin with a slash");
    }
    let steps = Vec::from_iter(steps.map(|it| it.replace("~1", "/").replace("~0", "~")));
    descend(steps.len()).map(|_| steps)
}

fn find<'v, 'a>(object: &'v Value<'a>, path: &[String]) -> Result<&'v Value<'a>> {
    path.iter().try_fold(object, |parent, step| match parent {
        Value::Map(_) => Ok(parent.member(step).unwrap_or(&Value::Null)),
        Value::List(items) => Ok(&items[index(step, items.len())?]),
        _ => fail(MISSING),
    })
}

fn edit<'a>(parent: &Value<'a>, path: &[String], change: Edit<'a>) -> Result<Value<'a>> {
    let (step, change) = match path {
        [] => return fail(MISSING),
        [last] => (last, change),
        [step, rest @ ..] => (
            step,
            Edit::Replace(edit(find(parent, &path[..1])?, rest, change)?),
        ),
    };
    memory::ensure_room(copy_size(parent))?;
    match (parent, change) {
        (Value::Map(_), Edit::Add(value) | Edit::Replace(value)) => {
            Ok(parent.with_member(&step.clone().into(), Some(value)))
        }
        (Value::Map(_), Edit::Remove) if parent.member(step).is_some() => {
            Ok(parent.with_member(&step.clone().into(), None))
        }
        (Value::List(items), change) => {
            let (length, mut items) = (items.len(), items.to_vec());
            match change {
                Edit::Add(value) if step == "-" => items.push(value),
                Edit::Add(value) => items.insert(index(step, length + 1)?, value),
                Edit::Replace(value) => items[index(step, length)?] = value,
                Edit::Remove => drop(items.remove(index(step, length)?)),
            }
            Ok(items.into())
        }
        _ => fail(MISSING),
    }
}

fn index(step: &str, length: usize) -> Result<usize> {
    let counted = step
        .parse::<isize>()
        .ok()
        .and_then(|it| if it < 0 { length } else { 0 }.checked_add_signed(it));
    counted
        .filter(|&it| it < length)
        .ok_or_else(|| Error(format!("the list has no index {}", quote(step))))
}
