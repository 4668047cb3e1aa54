//! `patchesJson6902`. Unlike the API server's, Kyverno's `add` makes the parents that are missing,
//! its `remove` passes over what is absent, and a `test` that fails is an error.

mod text;

use std::time::Instant;

use admission::quote;
use admission_value::comparison::{DEEPEST_VALUE, equal};
use admission_value::{Budget, Error, Result, Value};

pub use self::text::FilledText;

pub const OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];

pub fn apply<'a>(
    object: &Value<'a>,
    operations: &Value<'a>,
    deadline: Instant,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let operations = match operations {
        Value::List(operations) => &operations[..],
        Value::Null => &[],
        _ => return Err(Error::failed("patchesJson6902 is not a list of operations")),
    };
    let mut object = object.clone();
    for operation in operations {
        let text = |key| {
            operation
                .member(key)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        let (name, path) = (text("op"), text("path"));
        budget.spend(1 + path.len())?;
        let steps = Vec::from_iter(
            path.split('/')
                .skip(1)
                .map(|it| it.replace("~1", "/").replace("~0", "~")),
        );
        if steps.len() > DEEPEST_VALUE {
            return Err(Error::failed("a path of patchesJson6902 is too long"));
        }
        let found = steps
            .iter()
            .try_fold(&object, |parent, step| child(parent, step));
        match name {
            "add" => object = with_parents(&object, &steps, budget)?,
            "remove" if found.is_none() => continue,
            "replace" if found.is_none() => {
                return Err(Error::failed(format!(
                    "replace operation does not apply: doc is missing path: {path}: missing value"
                )));
            }
            "test" => {
                let wanted = operation.member("value").unwrap_or(&Value::Null);
                if equal(found.unwrap_or(&Value::Null), wanted, budget)? {
                    continue;
                }
                return Err(Error::failed(format!(
                    "testing value {path} failed: test failed"
                )));
            }
            _ if OPERATIONS.contains(&name) => {}
            _ => {
                return Err(Error::failed(format!(
                    "unsupported operation {}",
                    quote(name)
                )));
            }
        }
        object = admission_patch::patch(&object, &vec![operation.clone()].into(), deadline)
            .map_err(|error| Error::failed(error.to_string()))?;
    }
    Ok(object)
}

/// An index may count from the end.
fn child<'v, 'a>(parent: &'v Value<'a>, step: &str) -> Option<&'v Value<'a>> {
    match parent {
        Value::List(items) => items.get(index(step, items.len())?),
        _ => parent.member(step),
    }
}

fn index(step: &str, length: usize) -> Option<usize> {
    let index = step.parse::<isize>().ok()?;
    if index < 0 { length } else { 0 }.checked_add_signed(index)
}

/// `parent`, with all of `path` but its last step. A new parent is a list if an index follows it.
fn with_parents<'a>(parent: &Value<'a>, path: &[String], budget: &mut Budget) -> Result<Value<'a>> {
    let [step, rest @ ..] = path else {
        return Ok(parent.clone());
    };
    let Some(next) = rest.first() else {
        return Ok(parent.clone());
    };
    let existing = child(parent, step).filter(|it| !matches!(it, Value::Null));
    let inner = match (existing, next.parse::<isize>()) {
        (Some(existing), _) => existing.clone(),
        (None, Ok(index)) => padded(&[], index.max(0).unsigned_abs(), budget)?.into(),
        (None, Err(_)) if next == "-" => Vec::new().into(),
        (None, Err(_)) => Value::map(Vec::new()),
    };
    let inner = with_parents(&inner, rest, budget)?;
    Ok(match parent {
        Value::Map(_) => parent.with_member(&step.clone().into(), Some(inner)),
        Value::List(items) => match index(step, items.len()) {
            Some(index) => {
                let mut items = padded(items, index.saturating_add(1), budget)?;
                items[index] = inner;
                items.into()
            }
            None if step == "-1" => vec![inner].into(),
            None => parent.clone(),
        },
        _ => parent.clone(),
    })
}

/// `items`, with nulls after them up to `length`.
fn padded<'a>(items: &[Value<'a>], length: usize, budget: &mut Budget) -> Result<Vec<Value<'a>>> {
    budget.allocate_values(length.saturating_sub(items.len()))?;
    budget.spend(items.len())?;
    let mut items = items.to_vec();
    items.resize(length.max(items.len()), Value::Null);
    Ok(items)
}
