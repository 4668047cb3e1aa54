//! A mutator's `location`, such as `spec.containers[name: *].image`, with its `pathTests`.

use admission_value::{Budget, Error, Result, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
pub struct Location(pub Vec<Step>);

#[derive(Clone, Deserialize, Serialize)]
pub struct Step {
    pub node: Node,
    pub test: Option<PathTest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Node {
    Field(String),
    /// The items of a list that have this value in this field. With no value, all of them.
    Items(String, Option<Key>),
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Key {
    Int(i64),
    String(String),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub enum PathTest {
    MustExist,
    MustNotExist,
}

/// Gives the value that takes the place of the old one.
type Change<'c, 'a> = &'c dyn Fn(Option<&Value<'a>>, &mut Budget) -> Result<Option<Value<'a>>>;

impl Location {
    /// The object with `change` made wherever the location leads and its tests hold. What is
    /// missing on the way is created. It is `None` if there is no such place.
    pub fn change<'a>(
        &'a self,
        object: &Value<'a>,
        change: Change<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        changed(&self.0, object, change, budget)
    }
}

impl Step {
    fn allows(&self, exists: bool) -> bool {
        self.test
            .is_none_or(|test| (test == PathTest::MustExist) == exists)
    }
}

impl Key {
    fn is(&self, value: Option<&Value<'_>>) -> bool {
        match (self, value) {
            (Self::Int(key), Some(Value::Int(value))) => key == value,
            (Self::String(key), Some(Value::String(value))) => **key == **value,
            _ => false,
        }
    }

    fn value(&self) -> Value<'_> {
        match self {
            Self::Int(int) => (*int).into(),
            Self::String(text) => text.as_str().into(),
        }
    }
}

fn changed<'a>(
    steps: &'a [Step],
    current: &Value<'a>,
    change: Change<'_, 'a>,
    budget: &mut Budget,
) -> Result<Option<Value<'a>>> {
    let [step, rest @ ..] = steps else {
        return change(Some(current), budget);
    };
    budget.spend(1)?;
    match (&step.node, current) {
        (Node::Field(name), Value::Map(entries)) => {
            let old = current.member(name).filter(|it| !matches!(it, Value::Null));
            if !step.allows(old.is_some()) {
                return Ok(None);
            }
            budget.allocate_values(2 * entries.len())?;
            let with = |new| current.with_member(&name.as_str().into(), new);
            let empty = match rest.first().map(|next| &next.node) {
                None => return Ok(Some(with(change(old, budget)?))),
                Some(Node::Field(_)) => Value::map(Vec::new()),
                Some(Node::Items(..)) => Vec::new().into(),
            };
            let new = changed(rest, old.unwrap_or(&empty), change, budget)?;
            Ok(new.map(|it| with(Some(it))))
        }
        (Node::Items(field, key), Value::List(items)) => {
            budget.allocate_values(items.len())?;
            let mut items = items.to_vec();
            let is_chosen =
                |item: &Value<'_>| key.as_ref().is_none_or(|it| it.is(item.member(field)));
            let missing_key = key.as_ref().filter(|_| !items.iter().any(is_chosen));
            if !step.allows(missing_key.is_none()) {
                return Ok(None);
            }
            items.extend(
                missing_key.map(|key| Value::map(vec![(field.as_str().into(), key.value())])),
            );
            let mut is_changed = false;
            for item in items.iter_mut().filter(|it| is_chosen(it)) {
                if let Some(new) = changed(rest, item, change, budget)? {
                    (*item, is_changed) = (new, true);
                }
            }
            Ok(is_changed.then(|| items.into()))
        }
        (Node::Field(name), _) => Err(Error::failed(format!(
            "its location has the field {name:?} where the object has no map"
        ))),
        (Node::Items(field, _), _) => Err(Error::failed(format!(
            "its location has items by {field:?} where the object has no list"
        ))),
    }
}
