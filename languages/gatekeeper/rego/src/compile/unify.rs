//! Turns terms into expressions, loops and patterns, by which of their variables are bound.

use std::convert::Infallible;

use super::flat::{Term, Variables};
use super::order::{Obstacle, Planned, Planner};
use crate::inventory::Selection;
use crate::plan::{Constant, Expression, Pattern, Slot, Step};

impl Planner<'_> {
    pub fn unify(&mut self, left: &Term, right: &Term) -> Planned<()> {
        let mut pairs = vec![(left, right)];
        while !pairs.is_empty() {
            let is_ready = |(left, right): &(&Term, &Term)| {
                self.unbound_in(left).is_none() || self.unbound_in(right).is_none()
            };
            let (left, right) = pairs.remove(pairs.iter().position(is_ready).unwrap_or(0));
            match (self.unbound_in(left), self.unbound_in(right)) {
                (None, _) => {
                    let value = self.value(left)?;
                    self.assign(right, value)?;
                }
                (_, None) => {
                    let value = self.value(right)?;
                    self.assign(left, value)?;
                }
                (_, Some(slot)) => {
                    pairs.extend(paired(left, right).ok_or(Obstacle::Unbound(slot))?)
                }
            }
        }
        Ok(())
    }

    /// Adds the step that matches `value` against `target`.
    pub fn assign(&mut self, target: &Term, value: Expression) -> Planned<()> {
        let pattern = self.pattern(target, 0)?;
        self.steps.push(Step::Match(pattern, value));
        Ok(())
    }

    /// A variable that matching would bind. One in a reference's keys is bound by a loop instead.
    fn unbound_in(&self, term: &Term) -> Option<Slot> {
        match term {
            Term::Variable(slot) => Some(*slot).filter(|slot| !self.is_bound(*slot)),
            Term::Array(items) => items.iter().find_map(|item| self.unbound_in(item)),
            Term::Object(entries) => entries.iter().find_map(|(_, value)| self.unbound_in(value)),
            _ => None,
        }
    }

    /// What has been needed since there were `start` must be bound before the pattern binds more.
    fn pattern(&mut self, term: &Term, start: usize) -> Planned<Pattern> {
        let mut pattern = self.outline(term)?;
        self.check_needed(start)?;
        self.bind_first_uses(&mut pattern);
        Ok(pattern)
    }

    fn outline(&mut self, term: &Term) -> Planned<Pattern> {
        Ok(match term {
            _ if self.unbound_in(term).is_none() => Pattern::Equal(self.value(term)?),
            Term::Variable(slot) => Pattern::Bind(*slot),
            Term::Array(items) => {
                Pattern::Array((items.iter().map(|it| self.outline(it))).collect::<Planned<_>>()?)
            }
            Term::Object(entries) => {
                let entry = |(key, value): &(_, _)| Ok((self.value(key)?, self.outline(value)?));
                Pattern::Object(entries.iter().map(entry).collect::<Planned<_>>()?)
            }
            other => Pattern::Equal(self.value(other)?),
        })
    }

    /// In `[x, x]`, the second is a comparison.
    fn bind_first_uses(&mut self, pattern: &mut Pattern) {
        match pattern {
            Pattern::Bind(slot) if self.is_bound(*slot) => {
                *pattern = Pattern::Equal(Expression::Local(*slot));
            }
            Pattern::Bind(slot) => self.bind(*slot),
            Pattern::Equal(_) => {}
            Pattern::Array(items) => items.iter_mut().for_each(|it| self.bind_first_uses(it)),
            Pattern::Object(entries) => {
                entries
                    .iter_mut()
                    .for_each(|it| self.bind_first_uses(&mut it.1));
            }
        }
    }

    pub fn values(&mut self, terms: &[Term]) -> Planned<Vec<Expression>> {
        terms.iter().map(|term| self.value(term)).collect()
    }

    /// Adds a loop for each key of a reference that is not bound.
    pub fn value(&mut self, term: &Term) -> Planned<Expression> {
        Ok(match term {
            Term::Constant(constant) => Expression::Constant(constant.clone()),
            Term::Variable(slot) => {
                self.needed.push(*slot);
                Expression::Local(*slot)
            }
            Term::Input => Expression::Input,
            Term::Inventory => self.reference(term, &[])?,
            Term::Rule(id) => Expression::Rule(*id),
            Term::Package(members) => {
                let member = |(name, term): &(String, _)| Ok((name.clone(), self.value(term)?));
                Expression::Package(members.iter().map(member).collect::<Planned<_>>()?)
            }
            Term::Ref(head, keys) => self.reference(head, keys)?,
            Term::Array(items) => Expression::Array(self.values(items)?),
            Term::Set(items) => Expression::Set(self.values(items)?),
            Term::Object(entries) => {
                let entry = |(key, value): &(_, _)| Ok((self.value(key)?, self.value(value)?));
                Expression::Object(entries.iter().map(entry).collect::<Planned<_>>()?)
            }
            Term::Comprehension(collection, head, body) => {
                let (steps, head) = self.closure(&[], body, head).map_err(Obstacle::Problem)?;
                Expression::Comprehension(*collection, head, steps)
            }
        })
    }

    fn reference(&mut self, head: &Term, keys: &[Term]) -> Planned<Expression> {
        let start = self.needed.len();
        let (mut value, known) = match head {
            Term::Inventory => self.inventory(keys, start)?,
            head => (self.value(head)?, Vec::new()),
        };
        let mut known = known.into_iter();
        let mut path = Vec::new();
        for key in keys {
            if let Some(key) = known.next().flatten() {
                path.push(key);
            } else if self.unbound_in(key).is_none() {
                path.push(self.value(key)?);
            } else {
                let collection = indexed(value, std::mem::take(&mut path));
                let (key, slot) = (self.pattern(key, start)?, self.bound_slot());
                self.steps.push(Step::Iterate {
                    collection,
                    key,
                    value: slot,
                });
                value = Expression::Local(slot);
            }
        }
        Ok(indexed(value, path))
    }

    /// The part of the inventory that `keys` can lead to, and those of them that are known.
    fn inventory(
        &mut self,
        keys: &[Term],
        start: usize,
    ) -> Planned<(Expression, Vec<Option<Expression>>)> {
        let (is_namespaced, count) = match keys.first().and_then(Term::as_str) {
            Some("namespace") => (Some(true), 5),
            Some("cluster") => (Some(false), 4),
            _ => (None, 0),
        };
        let (mut known, mut has_looped) = (Vec::new(), false);
        for key in keys.iter().take(count) {
            let mut variables = Variables::default();
            variables.add_term(key);
            let is_bound = variables.direct.iter().all(|slot| self.is_bound(*slot));
            has_looped |= self.unbound_in(key).is_some();
            known.push(if is_bound || !has_looped {
                let value = self.value(key)?;
                self.check_needed(start)?;
                Some(self.stored(value))
            } else {
                None
            });
        }
        let key = |from_end: usize| match known.get(count.checked_sub(from_end)?)? {
            Some(Expression::Local(slot)) => Some(Expression::Local(*slot)),
            Some(Expression::Constant(constant)) => Some(Expression::Constant(constant.clone())),
            _ => None,
        };
        let selection = Selection {
            is_namespaced,
            namespace: key(4).filter(|_| is_namespaced == Some(true)),
            api_version: key(3),
            kind: key(2),
            name: key(1),
        };
        let Ok(literal_keys) = selection.try_map(|key| match key {
            Expression::Constant(Constant::String(text)) => Ok::<_, Infallible>(Some(text.clone())),
            _ => Ok(None),
        });
        let location = self.findings.location(self.line);
        self.findings.inventory.push((location, literal_keys));
        Ok((Expression::Inventory(selection.into()), known))
    }
}

fn indexed(value: Expression, keys: Vec<Expression>) -> Expression {
    match keys.is_empty() {
        true => value,
        false => Expression::Index(value.into(), keys),
    }
}

/// The matching parts of two arrays of one length, or of two objects with the same constant keys.
fn paired<'t>(left: &'t Term, right: &'t Term) -> Option<Vec<(&'t Term, &'t Term)>> {
    match (left, right) {
        (Term::Array(left), Term::Array(right)) if left.len() == right.len() => {
            Some(left.iter().zip(right).collect())
        }
        (Term::Object(left), Term::Object(right)) if left.len() == right.len() => {
            let pair = |(key, value): &'t (Term, Term)| {
                let key = key.as_str()?;
                Some((
                    value,
                    &right.iter().find(|it| it.0.as_str() == Some(key))?.1,
                ))
            };
            left.iter().map(pair).collect()
        }
        _ => None,
    }
}
