//! Evaluates a syntax tree.

use admission_go::regex::Searches;
use admission_value::comparison::equal;
use admission_value::{Budget, ErrorKind, Result, Value};

use crate::error::Error;
use crate::function::Function;
use crate::library::{self, as_number, items_of, number};
use crate::tree::{Comparator, Literal, Node};

/// The map that a search starts at, whose members may be costly to load.
pub trait Root<'a> {
    /// The member `name`, or `None` if there is no such key.
    fn member(&mut self, name: &str, budget: &mut Budget) -> Result<Option<Value<'a>>>;

    /// All of it, for an expression such as `keys(@)`.
    fn whole(&mut self, budget: &mut Budget) -> Result<Value<'a>>;
}

impl<'a> Root<'a> for Value<'a> {
    fn member(&mut self, name: &str, _: &mut Budget) -> Result<Option<Value<'a>>> {
        Ok(Value::member(self, name).cloned())
    }

    fn whole(&mut self, _: &mut Budget) -> Result<Value<'a>> {
        Ok(self.clone())
    }
}

/// Everything is true but `false`, `null`, and an empty string, list or map.
pub fn is_truthy(value: &Value<'_>) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(entries) => !entries.is_empty(),
        _ => true,
    }
}

/// The value that a node is applied to. `None` stands for the root.
type Current<'v, 'a> = Option<&'v Value<'a>>;

/// A value, or the key that was not found.
type Found<'n, 'a> = Result<Value<'a>, &'n str>;

pub fn search<'a>(
    node: &Node,
    root: &mut dyn Root<'a>,
    current: Current<'_, 'a>,
    budget: &mut Budget,
) -> Result<Value<'a>, Error> {
    let mut interpreter = Interpreter {
        root,
        has_root_failed: false,
        budget,
        searches: Searches::default(),
    };
    interpreter
        .find(node, current)?
        .map_err(|key| Error::NotFound(key.to_owned()))
}

struct Interpreter<'s, 'a> {
    root: &'s mut dyn Root<'a>,
    has_root_failed: bool,
    budget: &'s mut Budget,
    searches: Searches,
}

impl<'a> Interpreter<'_, 'a> {
    /// Evaluates the nodes through which a missing key shows.
    fn find<'n>(&mut self, node: &'n Node, current: Current<'_, 'a>) -> Result<Found<'n, 'a>> {
        self.budget.spend(1)?;
        current.map_or(Ok(()), ensure_readable)?;
        let found = match (node, current) {
            (Node::Field(name), None) => {
                let member = self.root.member(name, self.budget);
                self.has_root_failed |= member.is_err();
                Ok(member?.ok_or(name.as_str()))
            }
            (Node::Field(name), Some(map @ Value::Map(_))) => {
                Ok(Value::member(map, name).cloned().ok_or(name.as_str()))
            }
            (Node::Subexpression(left, right), _) => match self.find(left, current)? {
                Ok(left) => self.find(right, Some(&left)),
                not_found => Ok(not_found),
            },
            (Node::And(left, right), _) => match self.value(left, current)? {
                left if is_truthy(&left) => self.find(right, current),
                left => Ok(Ok(left)),
            },
            _ => self.compute(node, current).map(Ok),
        }?;
        found.iter().try_for_each(ensure_readable)?;
        Ok(found)
    }

    /// Takes a missing key for `null`.
    fn value(&mut self, node: &Node, current: Current<'_, 'a>) -> Result<Value<'a>> {
        Ok(self.find(node, current)?.unwrap_or(Value::Null))
    }

    /// Takes a function's error for `null` too, as Kyverno does on the left of `[]`, `[?` and `.*`.
    fn value_or_null(&mut self, node: &Node, current: Current<'_, 'a>) -> Result<Value<'a>> {
        match self.value(node, current) {
            Err(error) if error.kind == ErrorKind::Failed && !self.has_root_failed => {
                Ok(Value::Null)
            }
            result => result,
        }
    }

    fn compute(&mut self, node: &Node, current: Current<'_, 'a>) -> Result<Value<'a>> {
        match (node, current) {
            (Node::Current, Some(value)) => Ok(value.clone()),
            (Node::Current, None) => self
                .root
                .whole(self.budget)
                .inspect_err(|_| self.has_root_failed = true),
            (Node::Literal(literal), _) => constant(literal, self.budget),
            (Node::Index(index), Some(Value::List(items))) => Ok(item(items, *index)),
            (Node::Slice(parts), Some(Value::List(items))) => slice(items, *parts, self.budget),
            (Node::Pipe(left, right), _) => self
                .value(left, current)
                .and_then(|left| self.value(right, Some(&left))),
            (Node::Or(left, right), _) => match self.value(left, current)? {
                left if is_truthy(&left) => Ok(left),
                _ => self.value(right, current),
            },
            (Node::Not(operand), _) => self
                .value(operand, current)
                .map(|it| (!is_truthy(&it)).into()),
            (Node::Comparison(comparator, left, right), _) => {
                self.compare(*comparator, left, right, current)
            }
            (Node::Projection(left, right), _) => match self.value(left, current)? {
                Value::List(items) => self.project(items.iter(), None, right),
                _ => Ok(Value::Null),
            },
            (Node::ValueProjection(left, right), _) => match self.value_or_null(left, current)? {
                Value::Map(entries) => {
                    let nulls = std::iter::repeat_n(&Value::Null, entries.len());
                    self.project(nulls.chain(entries.iter().map(|it| &it.1)), None, right)
                }
                _ => Ok(Value::Null),
            },
            (
                Node::Filter {
                    left,
                    condition,
                    right,
                },
                _,
            ) => match self.value_or_null(left, current)? {
                Value::List(items) => self.project(items.iter(), Some(condition), right),
                _ => Ok(Value::Null),
            },
            (Node::Flatten(left), _) => self
                .value_or_null(left, current)
                .and_then(|it| flatten(&it, self.budget)),
            (Node::MultiSelectList(_) | Node::MultiSelectHash(_), Some(Value::Null)) => {
                Ok(Value::Null)
            }
            (Node::MultiSelectList(nodes), _) => self.values(nodes, current).map(Value::from),
            (Node::MultiSelectHash(entries), _) => self.multi_select_hash(entries, current),
            (Node::Call(function, arguments), _) => self.call(*function, arguments, current),
            // A field or an index of a value that has none, or a reference, which `call` applies.
            _ => Ok(Value::Null),
        }
    }

    fn compare(
        &mut self,
        comparator: Comparator,
        left: &Node,
        right: &Node,
        current: Current<'_, 'a>,
    ) -> Result<Value<'a>> {
        let (left, right) = (self.value(left, current)?, self.value(right, current)?);
        Ok(
            match (comparator, as_number(&left).zip(as_number(&right))) {
                (Comparator::Equal, _) => equal(&left, &right, self.budget)?.into(),
                (Comparator::NotEqual, _) => (!equal(&left, &right, self.budget)?).into(),
                (_, None) => Value::Null,
                (Comparator::Less, Some((left, right))) => (left < right).into(),
                (Comparator::LessOrEqual, Some((left, right))) => (left <= right).into(),
                (Comparator::Greater, Some((left, right))) => (left > right).into(),
                (Comparator::GreaterOrEqual, Some((left, right))) => (left >= right).into(),
            },
        )
    }

    fn project<'v>(
        &mut self,
        items: impl Iterator<Item = &'v Value<'a>>,
        condition: Option<&Node>,
        right: &Node,
    ) -> Result<Value<'a>>
    where
        'a: 'v,
    {
        let mut results = Vec::new();
        for item in items {
            if let Some(condition) = condition
                && !self.holds(condition, item)?
            {
                continue;
            }
            match self.value(right, Some(item))? {
                Value::Null => {}
                result => self
                    .budget
                    .allocate_values(1)
                    .map(|()| results.push(result))?,
            }
        }
        Ok(results.into())
    }

    /// What a filter's condition makes is dropped as soon as it has its answer.
    fn holds(&mut self, condition: &Node, item: &Value<'a>) -> Result<bool> {
        let bytes_before = self.budget.temporary_bytes();
        let holds = is_truthy(&self.value(condition, Some(item))?);
        self.budget.release_to(bytes_before);
        Ok(holds)
    }

    fn values(&mut self, nodes: &[Node], current: Current<'_, 'a>) -> Result<Vec<Value<'a>>> {
        self.budget.allocate_values(nodes.len())?;
        nodes.iter().map(|it| self.value(it, current)).collect()
    }

    fn multi_select_hash(
        &mut self,
        entries: &[(String, Node)],
        current: Current<'_, 'a>,
    ) -> Result<Value<'a>> {
        let entries = entries.iter().map(|(key, node)| {
            self.budget
                .allocate(2 * size_of::<Value<'_>>() + key.len())?;
            Ok((key.clone().into(), self.value(node, current)?))
        });
        entries.collect::<Result<_>>().map(Value::map)
    }

    /// In place of a reference, the function is given its result for each item of the list.
    fn call(
        &mut self,
        function: Function,
        nodes: &[Node],
        current: Current<'_, 'a>,
    ) -> Result<Value<'a>> {
        let mut arguments = self.values(nodes, current)?;
        match nodes {
            [Node::Reference(node), _] => arguments[0] = self.map(node, &arguments[1])?,
            // One item alone is not compared, so its key is never evaluated.
            [_, Node::Reference(node)] if items_of(&arguments[0]).len() > 1 => {
                arguments[1] = self.map(node, &arguments[0])?
            }
            _ => {}
        }
        library::call(function, &arguments, &mut self.searches, self.budget)
    }

    fn map(&mut self, node: &Node, list: &Value<'a>) -> Result<Value<'a>> {
        let items = items_of(list);
        self.budget.allocate_values(items.len())?;
        let results = items.iter().map(|item| self.value(node, Some(item)));
        results.collect::<Result<Vec<_>>>().map(Value::from)
    }
}

/// An opaque value stands for what a policy may not read, and its type's name says why.
fn ensure_readable(value: &Value<'_>) -> Result<()> {
    match value {
        Value::Opaque(_) => Err(admission_value::Error::new(
            ErrorKind::Unavailable,
            value.type_name(),
        )),
        _ => Ok(()),
    }
}

fn constant<'a>(literal: &Literal, budget: &mut Budget) -> Result<Value<'a>> {
    budget.spend(1)?;
    Ok(match literal {
        Literal::Null => Value::Null,
        Literal::Bool(it) => Value::Bool(*it),
        Literal::Number(it) => number(*it),
        Literal::String(text) => budget.allocate(text.len()).map(|()| text.clone().into())?,
        Literal::Array(items) => {
            budget.allocate_values(items.len())?;
            let items = items.iter().map(|it| constant(it, budget));
            items.collect::<Result<Vec<_>>>()?.into()
        }
        Literal::Object(entries) => {
            let entries = entries.iter().map(|(key, it)| {
                budget.allocate(2 * size_of::<Value<'_>>() + key.len())?;
                Ok((key.clone().into(), constant(it, budget)?))
            });
            Value::map(entries.collect::<Result<_>>()?)
        }
    })
}

fn item<'a>(items: &[Value<'a>], index: i64) -> Value<'a> {
    let place = if index < 0 {
        index + items.len() as i64
    } else {
        index
    };
    let item = usize::try_from(place).ok().and_then(|it| items.get(it));
    item.cloned().unwrap_or(Value::Null)
}

fn slice<'a>(
    items: &[Value<'a>],
    [start, stop, step]: [Option<i64>; 3],
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let (length, step) = (items.len() as i64, step.unwrap_or(1));
    if step == 0 {
        return Err(admission_value::Error::failed(
            "Invalid slice, step cannot be 0",
        ));
    }
    // The place of the item at `bound`, or going backwards, the place after it.
    let place = |bound: i64| {
        let from_start = if bound < 0 { bound + length } else { bound };
        from_start
            .saturating_add((step < 0).into())
            .clamp(0, length) as usize
    };
    let (low, high) = if step < 0 {
        (stop, start)
    } else {
        (start, stop)
    };
    let range = items.get(low.map_or(0, place)..high.map_or(items.len(), place));
    let (range, stride) = (
        range.unwrap_or_default().iter(),
        step.unsigned_abs() as usize,
    );
    budget.allocate_values(range.len().div_ceil(stride))?;
    Ok(Value::from(match step {
        ..0 => Vec::from_iter(range.rev().step_by(stride).cloned()),
        _ => Vec::from_iter(range.step_by(stride).cloned()),
    }))
}

fn flatten<'a>(value: &Value<'a>, budget: &mut Budget) -> Result<Value<'a>> {
    let Value::List(items) = value else {
        return Ok(Value::Null);
    };
    let mut flat = Vec::new();
    for item in items.iter() {
        let inner: &[Value<'a>] = match item {
            Value::List(inner) => inner,
            _ => std::slice::from_ref(item),
        };
        budget.spend(1)?;
        budget.allocate_values(inner.len())?;
        flat.extend_from_slice(inner);
    }
    Ok(flat.into())
}
