//! Arrays, sets and objects, and how computed ones are made within the limit on memory.

use std::cmp::Ordering;
use std::rc::Rc;

use admission_value::comparison::DEEPEST_VALUE;
use admission_value::memory::Reservation;
use admission_value::{Budget, Error, ErrorKind, List, Map, Result, Value as Json};

use super::{Value, compare, equal, sort_by};

/// About what a collection takes apart from its items.
const EMPTY_SIZE: usize = 96;

#[derive(Clone)]
pub enum Items<'a> {
    Json(Rc<List<'a>>),
    Computed(Rc<Collector<Value<'a>>>),
}

/// They are in the order of their keys.
#[derive(Clone)]
pub enum Entries<'a> {
    Json(Rc<Map<'a>>),
    Computed(Rc<Collector<(Value<'a>, Value<'a>)>>),
}

/// A list whose memory counts against the review's limit for as long as it lives.
pub struct Collector<T> {
    items: Vec<T>,
    memory: Reservation,
    /// How deeply computed collections are nested in it, which dropping it must follow.
    depth: usize,
}

impl<T> Collector<T> {
    pub fn new() -> Self {
        Self {
            items: Vec::new(),
            memory: Reservation::default(),
            depth: 0,
        }
    }

    pub fn of(items: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut collector = Self::new();
        items.into_iter().try_for_each(|it| collector.push(it))?;
        Ok(collector)
    }

    pub fn push(&mut self, item: T) -> Result<()> {
        if self.items.len() == self.items.capacity() {
            let more = self.items.len().max(4);
            // The old list and the new one may both be there for a moment.
            admission_value::memory::ensure_room(2 * more * size_of::<T>())?;
            self.memory.record(more * size_of::<T>());
            self.items.reserve_exact(more);
        }
        self.items.push(item);
        Ok(())
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn sort_by(&mut self, order: impl FnMut(&T, &T) -> Result<Ordering>) -> Result<()>
    where
        T: Clone,
    {
        sort_by(&mut self.items, order)
    }

    /// Of neighbours that are the same, keeps the last.
    fn dedup_by(&mut self, mut is_same: impl FnMut(&T, &T) -> Result<bool>) -> Result<()> {
        let mut kept = 0;
        for place in 1..self.items.len() {
            kept += usize::from(!is_same(&self.items[kept], &self.items[place])?);
            self.items.swap(kept, place);
        }
        self.items.truncate(kept + 1);
        Ok(())
    }

    fn finish(mut self, depth_of: impl Fn(&T) -> usize) -> Result<Rc<Self>> {
        self.memory.reserve(EMPTY_SIZE)?;
        self.depth = 1 + self.items.iter().map(depth_of).max().unwrap_or(0);
        if self.depth > DEEPEST_VALUE {
            return Err(too_deep());
        }
        Ok(Rc::new(self))
    }
}

/// It is no failure of a builtin, so it never becomes undefined.
pub fn too_deep() -> Error {
    let message = format!("a value is nested more than {DEEPEST_VALUE} levels deep");
    Error::new(ErrorKind::OverBudget, message)
}

fn depth(value: &Value<'_>) -> usize {
    match value {
        Value::Array(Items::Computed(it)) | Value::Set(Items::Computed(it)) => it.depth,
        Value::Object(Entries::Computed(it)) => it.depth,
        _ => 0,
    }
}

impl<'a> Collector<Value<'a>> {
    pub fn into_array(self) -> Result<Value<'a>> {
        Ok(Value::Array(Items::Computed(self.finish(depth)?)))
    }

    pub fn into_set(mut self, budget: &mut Budget) -> Result<Value<'a>> {
        self.sort_by(|a, b| compare(a, b, budget))?;
        self.dedup_by(|a, b| equal(a, b, budget))?;
        Ok(Value::Set(Items::Computed(self.finish(depth)?)))
    }
}

impl<'a> Collector<(Value<'a>, Value<'a>)> {
    /// Of two entries with one key, the later counts.
    pub fn into_object(mut self, budget: &mut Budget) -> Result<Value<'a>> {
        self.sort_by(|a, b| compare(&a.0, &b.0, budget))?;
        self.dedup_by(|a, b| equal(&a.0, &b.0, budget))?;
        let entries = self.finish(|(key, value)| depth(key).max(depth(value)))?;
        Ok(Value::Object(Entries::Computed(entries)))
    }

    /// Fails if one key has two different values.
    pub fn into_object_without_conflicts(mut self, budget: &mut Budget) -> Result<Value<'a>> {
        self.sort_by(|a, b| compare(&a.0, &b.0, budget))?;
        for pair in self.items.windows(2) {
            if equal(&pair[0].0, &pair[1].0, budget)? && !equal(&pair[0].1, &pair[1].1, budget)? {
                return Err(Error::failed(
                    "eval_conflict_error: object keys must be unique",
                ));
            }
        }
        self.into_object(budget)
    }
}

impl<'a> Items<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Json(list) => list.len(),
            Self::Computed(collector) => collector.items.len(),
        }
    }

    pub fn get(&self, place: usize) -> Option<Value<'a>> {
        match self {
            Self::Json(list) => list.get(place).map(Value::from),
            Self::Computed(collector) => collector.items.get(place).cloned(),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Value<'a>> + Clone {
        (0..self.len()).filter_map(|place| self.get(place))
    }

    /// The member of a set that equals `wanted`.
    pub fn search(&self, wanted: &Value<'a>, budget: &mut Budget) -> Result<Option<Value<'a>>> {
        let Self::Computed(members) = self else {
            return Ok(None);
        };
        let found = search(&members.items, |it| compare(it, wanted, budget))?;
        Ok(found.cloned())
    }
}

impl<'a> Entries<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Json(map) => map.len(),
            Self::Computed(collector) => collector.items.len(),
        }
    }

    pub fn at(&self, place: usize) -> Option<(Value<'a>, Value<'a>)> {
        match self {
            Self::Json(map) => map
                .get(place)
                .map(|(key, value)| (key.into(), value.into())),
            Self::Computed(collector) => collector.items.get(place).cloned(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        (0..).map_while(|place| self.at(place))
    }

    pub fn find(&self, key: &Value<'a>, budget: &mut Budget) -> Result<Option<Value<'a>>> {
        Ok(match (self, key) {
            (Self::Json(map), Value::String(key)) => {
                budget.scan(key.len())?;
                map.find(&Json::from(&**key)).map(Value::from)
            }
            (Self::Json(_), _) => None,
            (Self::Computed(entries), _) => {
                let found = search(&entries.items, |it| compare(&it.0, key, budget))?;
                found.map(|(_, value)| value.clone())
            }
        })
    }
}

fn search<T>(mut items: &[T], mut order: impl FnMut(&T) -> Result<Ordering>) -> Result<Option<&T>> {
    while !items.is_empty() {
        let middle = items.len() / 2;
        items = match order(&items[middle])? {
            Ordering::Equal => return Ok(Some(&items[middle])),
            Ordering::Less => &items[middle + 1..],
            Ordering::Greater => &items[..middle],
        };
    }
    Ok(None)
}
