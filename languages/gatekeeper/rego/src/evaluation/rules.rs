//! The values of rules, of functions and of `data.inventory`.

use std::cmp::Ordering;
use std::ops::ControlFlow::{self, Break, Continue};

use admission_value::{Budget, Error, ErrorKind, Result};

use super::{Evaluation, OnSolution, Slots};
use crate::inventory::Selection;
use crate::plan::{Clause, Expression, Pattern, Rule, RuleId, RuleKind, Step};
use crate::value::{Collector, Halt, OrUndefined, Outcome, Value, compare, equal, if_defined};

/// A value, and where it goes in a document.
#[derive(Clone)]
struct Leaf<'a> {
    /// An array of keys.
    path: Value<'a>,
    value: Value<'a>,
    /// Whether it is one member of the set that is there.
    is_member: bool,
}

impl<'e, 'a> Evaluation<'e, 'a> {
    /// Gatekeeper takes `msg` and `details` of each violation, and puts those pairs into a set.
    pub fn violations(&mut self, violation: RuleId) -> Result<Vec<String>> {
        let violations = if_defined(self.rule(violation))?.unwrap_or(Value::Null);
        let budget = &mut *self.context.budget;
        let mut pairs = Collector::new();
        for (violation, _) in violations.entries().filter(|(_, value)| !value.is_false()) {
            let message = if_defined(violation.get(&"msg".into(), budget))?;
            let message = message.ok_or_else(|| Error::failed("a violation has no msg"))?;
            let details = match if_defined(violation.get(&"details".into(), budget))? {
                Some(details) => details,
                None => Collector::new().into_object(budget)?,
            };
            pairs.push(Collector::of([details, message])?.into_array()?)?;
        }
        let pairs = pairs.into_set(budget)?;
        let messages = pairs
            .entries()
            .filter_map(|(pair, _)| pair.entries().last());
        let text = |(_, message): (_, Value<'_>)| match message.str() {
            Ok(text) => budget.allocate(text.len()).map(|()| text.to_owned()),
            Err(_) => Err(Error::failed(format!(
                "the msg of a violation must be a string, and is of type {}",
                message.type_name()
            ))),
        };
        messages.map(text).collect()
    }

    pub(super) fn rule(&mut self, id: RuleId) -> Outcome<Value<'a>> {
        if let Some(known) = &self.rule_values[id] {
            return known.clone();
        }
        let rule = &self.rules[id];
        let value = match rule.kind {
            RuleKind::Complete | RuleKind::Function(_) => self.single_value(rule, &[]),
            RuleKind::PartialSet => Ok(self.partial_set(rule)?),
            RuleKind::PartialObject => Ok(self.partial_object(rule)?),
        };
        self.rule_values[id].insert(value).clone()
    }

    fn solve_clause(
        &mut self,
        clause: &'a Clause,
        arguments: &[Value<'a>],
        on_solution: OnSolution<'_, 'e, 'a>,
    ) -> Result<ControlFlow<()>> {
        self.context.budget.spend(1 + clause.slots / 8)?;
        // One slot at least, so that a `with` can tell its solutions apart.
        let mut slots = vec![Value::Null; clause.slots.max(1)];
        slots[..arguments.len()].clone_from_slice(arguments);
        match self.solve(&clause.steps, &mut slots, on_solution) {
            Err(error)
                if error.kind == ErrorKind::Failed && self.is_ruled_out(clause, &mut slots) =>
            {
                Ok(Continue(()))
            }
            result => result,
        }
    }

    /// Whether a plain test of the input fails. OPA's index then never evaluates the clause, and so
    /// meets no conflict that comes before that test.
    fn is_ruled_out(&mut self, clause: &'a Clause, slots: &mut Slots<'a>) -> bool {
        let mut needed = Vec::new();
        for step in &clause.steps {
            match step {
                Step::Match(Pattern::Equal(left), right) if is_plain(left) && is_plain(right) => {
                    if matches!(self.check(step, slots), Err(Halt::Undefined)) {
                        return true;
                    }
                }
                Step::Match(Pattern::Equal(left), right) => needed.extend([left, right]),
                Step::Test(value) | Step::Match(_, value) => needed.push(value),
                Step::Iterate { collection, .. } => needed.push(collection),
                Step::Not(_) | Step::Every { .. } | Step::With(..) => {}
            }
        }
        while let Some(expression) = needed.pop() {
            if let Expression::Call(_, parts) | Expression::Array(parts) = expression {
                needed.extend(parts);
            } else if is_plain(expression)
                && matches!(self.value(expression, slots), Err(Halt::Undefined))
            {
                return true;
            }
        }
        false
    }

    /// The value of a complete rule or of a function. All its definitions must agree.
    pub(super) fn single_value(
        &mut self,
        rule: &'a Rule,
        arguments: &[Value<'a>],
    ) -> Outcome<Value<'a>> {
        let mut result = None;
        let mut only_constant = None;
        let _ = self.each(&rule.definitions, |this, clauses| {
            // A definition that can only repeat the result need not be evaluated.
            if let ([clause], Some(known)) = (&clauses[..], only_constant)
                && matches!(&clause.value, Expression::Constant(it) if it == known)
            {
                return Ok(Continue(()));
            }
            for clause in clauses {
                if this.contribute(rule, clause, arguments, &mut result)? {
                    if let Expression::Constant(constant) = &clause.value {
                        only_constant = Some(constant);
                    }
                    break;
                }
            }
            Ok(Continue(()))
        })?;
        if let (None, Some(default)) = (&result, &rule.default) {
            self.contribute(rule, default, arguments, &mut result)?;
        }
        result.or_undefined()
    }

    /// Puts a clause's value into `result`, and says whether it has one.
    fn contribute(
        &mut self,
        rule: &Rule,
        clause: &'a Clause,
        arguments: &[Value<'a>],
        result: &mut Option<Value<'a>>,
    ) -> Result<bool> {
        let mut has_value = false;
        let _ = self.solve_clause(clause, arguments, &mut |this, slots| {
            has_value = true;
            let value = this.head_value(&clause.value, slots)?;
            match result {
                Some(earlier) if !equal(earlier, &value, this.context.budget)? => {
                    return Err(conflict(rule));
                }
                Some(_) => {}
                None => *result = Some(value),
            }
            Ok(match clause.value {
                Expression::Constant(_) => Break(()),
                _ => Continue(()),
            })
        })?;
        Ok(has_value)
    }

    fn partial_set(&mut self, rule: &'a Rule) -> Result<Value<'a>> {
        let mut members = Collector::new();
        let _ = self.each(rule.definitions.iter().flatten(), |this, clause| {
            this.solve_clause(clause, &[], &mut |this, slots| {
                members
                    .push(this.head_value(&clause.value, slots)?)
                    .map(Continue)
            })
        })?;
        members.into_set(self.context.budget)
    }

    fn partial_object(&mut self, rule: &'a Rule) -> Result<Value<'a>> {
        let mut leaves = Collector::new();
        let _ = self.each(rule.definitions.iter().flatten(), |this, clause| {
            this.solve_clause(clause, &[], &mut |this, slots| {
                let mut path = Collector::new();
                for key in &clause.keys {
                    path.push(this.head_value(key, slots)?)?;
                }
                let leaf = Leaf {
                    path: path.into_array()?,
                    value: this.head_value(&clause.value, slots)?,
                    is_member: clause.is_multi_value,
                };
                leaves.push(leaf).map(Continue)
            })
        })?;
        document(leaves, self.context.budget)?.ok_or_else(|| conflict(rule))
    }

    pub(super) fn inventory_part(
        &mut self,
        selection: &'a Selection<Expression>,
        slots: &mut Slots<'a>,
    ) -> Outcome<Value<'a>> {
        let selection =
            selection.try_map(|key| self.value(key, slots)?.str().map(str::to_owned))?;
        if let Some(part) = self.inventory_parts.get(&selection) {
            return Ok(part.clone());
        }
        let budget = &mut *self.context.budget;
        let keys = [
            &selection.namespace,
            &selection.api_version,
            &selection.kind,
            &selection.name,
        ];
        budget.keep(keys.into_iter().flatten().map(String::len).sum::<usize>() + 1024)?;
        let mut leaves = Collector::new();
        for synced in self.inventory.objects(&selection)? {
            let mut path = match synced.namespace.is_empty() {
                true => Collector::of(["cluster".into()])?,
                false => {
                    Collector::of(["namespace".into(), Value::string(synced.namespace, budget)?])?
                }
            };
            for key in [synced.api_version, synced.kind, synced.name] {
                path.push(Value::string(key, budget)?)?;
            }
            leaves.push(Leaf {
                path: path.into_array()?,
                value: (&synced.object).into(),
                is_member: false,
            })?;
        }
        let part = document(leaves, budget)?;
        let part =
            part.ok_or_else(|| Error::failed("two objects of the inventory have one name"))?;
        Ok(self
            .inventory_parts
            .entry(selection)
            .or_insert(part)
            .clone())
    }
}

/// Whether it is a constant, or a field of the input by constant keys.
fn is_plain(expression: &Expression) -> bool {
    match expression {
        Expression::Index(head, keys) => {
            matches!(**head, Expression::Input) && keys.iter().all(is_plain)
        }
        other => matches!(other, Expression::Constant(_)),
    }
}

fn conflict(rule: &Rule) -> Error {
    let problem = match rule.kind {
        RuleKind::Function(_) => "functions must not produce multiple outputs for same inputs",
        RuleKind::Complete => "complete rules must not produce multiple outputs",
        RuleKind::PartialSet | RuleKind::PartialObject => "object keys must be unique",
    };
    Error::failed(format!("eval_conflict_error: {problem}: {}", rule.name))
}

/// The nested objects that hold the leaves. It is `None` if two of them conflict.
fn document<'a>(mut leaves: Collector<Leaf<'a>>, budget: &mut Budget) -> Result<Option<Value<'a>>> {
    leaves.sort_by(|a, b| compare(&a.path, &b.path, budget))?;
    if_defined(subdocument(leaves.items(), 0, budget))
}

/// The part for `leaves`, whose paths are in order and have the same first `depth` keys.
fn subdocument<'a>(
    mut leaves: &[Leaf<'a>],
    depth: usize,
    budget: &mut Budget,
) -> Outcome<Value<'a>> {
    let key_of = |leaf: &Leaf<'a>| leaf.path.array().ok()?.get(depth);
    if let Some(first) = leaves.first().filter(|it| key_of(it).is_none()) {
        for leaf in &leaves[1..] {
            let agrees = leaf.is_member || equal(&leaf.value, &first.value, budget)?;
            let is_alike = key_of(leaf).is_none() && leaf.is_member == first.is_member;
            (agrees && is_alike).then_some(()).or_undefined()?;
        }
        return Ok(match first.is_member {
            true => Collector::of(leaves.iter().map(|it| it.value.clone()))?.into_set(budget)?,
            false => first.value.clone(),
        });
    }
    let mut entries = Collector::new();
    while let Some(key) = leaves.first().and_then(key_of) {
        let mut count = 1;
        while let Some(next) = leaves.get(count).and_then(key_of)
            && compare(&next, &key, budget)? == Ordering::Equal
        {
            count += 1;
        }
        entries.push((key, subdocument(&leaves[..count], depth + 1, budget)?))?;
        leaves = &leaves[count..];
    }
    Ok(entries.into_object(budget)?)
}
