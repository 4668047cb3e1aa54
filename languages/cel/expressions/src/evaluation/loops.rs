//! The comprehension macros.

use super::{Evaluation, Vote};
use crate::expression::{Loop, LoopKind};
use crate::library::sorted_by;
use crate::{Error, ErrorKind, Value};
use admission_value::Result;

impl<'a> Evaluation<'_, 'a> {
    pub(super) fn run(&mut self, comprehension: &Loop) -> Result<Value<'a>> {
        let range = self.value(comprehension.range)?;
        let outer_locals = self.locals.len();
        let value = match comprehension.kind {
            LoopKind::All => self.any_is(false, comprehension, &range),
            LoopKind::Exists => self.any_is(true, comprehension, &range),
            _ => self.gather(comprehension, &range),
        };
        self.locals.truncate(outer_locals);
        value
    }

    fn any_is(
        &mut self,
        decisive: bool,
        comprehension: &Loop,
        range: &Value<'a>,
    ) -> Result<Value<'a>> {
        let mut vote = Vote::decided_by(decisive);
        let (bytes_before, mut turns) = (self.meter.temporary_bytes(), 0);
        self.for_each(comprehension, range, |this, _| {
            let is_settled = vote.count(this.truth(comprehension.body));
            this.meter.release_to(bytes_before);
            turns += 1;
            Ok(is_settled)
        })?;
        let has_stopped_early = match range {
            Value::List(list) => turns < list.len(),
            Value::Map(map) => turns < map.len(),
            _ => false,
        };
        if has_stopped_early {
            self.charge_for_stopping(comprehension.kind)?;
        }
        vote.result()
    }

    fn gather(&mut self, comprehension: &Loop, range: &Value<'a>) -> Result<Value<'a>> {
        let Loop {
            kind, filter, body, ..
        } = *comprehension;
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        self.for_each(comprehension, range, |this, first_local| {
            let bytes_before = this.meter.temporary_bytes();
            let is_kept = filter.map_or(Ok(true), |filter| this.truth(filter))?;
            this.meter.release_to(bytes_before);
            if !is_kept {
                return Ok(false);
            }
            this.meter.allocate_values(1)?;
            match (kind, this.value(body)?) {
                (LoopKind::ToList, item) | (LoopKind::ExistsOne, item @ Value::Bool(true)) => {
                    items.push(item)
                }
                (LoopKind::ExistsOne, Value::Bool(false)) => {}
                (LoopKind::ToMap, value) => entries.push((first_local.clone(), value)),
                (LoopKind::SortBy, key) => entries.push((key, first_local.clone())),
                (LoopKind::ToEntries, Value::Map(more)) => {
                    this.meter.allocate_values(2 * more.len())?;
                    entries.extend_from_slice(&more);
                }
                _ => return Err(Error::no_overload()),
            }
            Ok(false)
        })?;
        match kind {
            LoopKind::ExistsOne => Ok((items.len() == 1).into()),
            LoopKind::SortBy => sorted_by(entries, &mut self.meter),
            LoopKind::ToMap | LoopKind::ToEntries => {
                let (count, map) = (entries.len(), Value::map(entries));
                let repeated = || Error::failed("insert failed: a key already exists");
                matches!(&map, Value::Map(it) if it.len() == count)
                    .then_some(map)
                    .ok_or_else(repeated)
            }
            _ => Ok(items.into()),
        }
    }

    /// Binds the locals for each turn, until `turn` says that it is done.
    fn for_each(
        &mut self,
        comprehension: &Loop,
        range: &Value<'a>,
        mut turn: impl FnMut(&mut Self, &Value<'a>) -> Result<bool>,
    ) -> Result<()> {
        let outer_locals = self.locals.len();
        let has_two = comprehension.has_two_locals;
        // It goes on after a turn that is not known yet, for the reason of `look_ahead`.
        let mut unknown = Ok(());
        for place in 0.. {
            let locals = match range {
                Value::List(list) if has_two => list.get(place).map(|item| (place.into(), item)),
                Value::List(list) => list.get(place).map(|item| (item.clone(), item)),
                Value::Map(map) => map.get(place).map(|(key, value)| (key.clone(), value)),
                _ => {
                    let found = range.type_name();
                    return Err(Error::failed(format!(
                        "got '{found}', expected iterable type"
                    )));
                }
            };
            let Some((first, second)) = locals else { break };
            self.locals.truncate(outer_locals);
            self.locals.push(Ok(first.clone()));
            self.locals.extend(has_two.then(|| Ok(second.clone())));
            match turn(self, &first) {
                Ok(true) => break,
                Ok(false) => {}
                Err(error) if error.kind == ErrorKind::Unknown => unknown = Err(error),
                Err(error) => return Err(error),
            }
        }
        unknown
    }
}
