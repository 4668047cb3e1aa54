//! Evaluates steps and expressions. A body's solutions are found depth first, in its slots.

mod rules;

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};

use admission_value::{Budget, Error, ErrorKind, Result};
use jiff::Timestamp;

use crate::builtins::Context;
use crate::inventory::{Inventory, Selection};
use crate::plan::{Callee, Constant, Expression, Pattern, Rule, Step};
use crate::syntax::Collection;
use crate::value::{Collector, Halt, Number, OrUndefined, Outcome, Value, equal, if_defined};

/// Bounds the stack. Each loop, call and nested term that is in progress counts as one.
const DEEPEST_EVALUATION: usize = 200;

type Slots<'a> = [Value<'a>];
/// Is given each solution, and says whether more are wanted.
type OnSolution<'f, 'e, 'a> =
    &'f mut dyn FnMut(&mut Evaluation<'e, 'a>, &mut Slots<'a>) -> Result<ControlFlow<()>>;

pub struct Evaluation<'e, 'a> {
    rules: &'a [Rule],
    input: Value<'a>,
    /// The value of each rule that has been evaluated with this input.
    rule_values: Vec<Option<Outcome<Value<'a>>>>,
    inventory: &'e dyn Inventory<'a>,
    inventory_parts: BTreeMap<Selection<String>, Value<'a>>,
    context: Context<'e>,
    depth: usize,
}

impl<'e, 'a> Evaluation<'e, 'a> {
    pub fn new(
        rules: &'a [Rule],
        input: &admission_value::Value<'a>,
        inventory: &'e dyn Inventory<'a>,
        now: Timestamp,
        budget: &'e mut Budget,
    ) -> Self {
        Self {
            rules,
            input: input.into(),
            rule_values: vec![None; rules.len()],
            inventory,
            inventory_parts: BTreeMap::new(),
            context: Context::new(budget, now),
            depth: 0,
        }
    }

    fn nested<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        if self.depth == DEEPEST_EVALUATION {
            let message = format!("loops and calls are nested more than {DEEPEST_EVALUATION} deep");
            return Err(Error::new(ErrorKind::OverBudget, message).into());
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Tries each alternative. One that waits for a lookup does not keep the others from asking
    /// for theirs.
    fn each<T>(
        &mut self,
        alternatives: impl IntoIterator<Item = T>,
        mut attempt: impl FnMut(&mut Self, T) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let mut result = Ok(Continue(()));
        for alternative in alternatives {
            self.context.budget.spend(1)?;
            match attempt(self, alternative) {
                Ok(Continue(())) => {}
                Err(error) if error.kind == ErrorKind::Unknown => result = Err(error),
                end => return end,
            }
        }
        result
    }

    fn solve(
        &mut self,
        steps: &'a [Step],
        slots: &mut Slots<'a>,
        on_solution: OnSolution<'_, 'e, 'a>,
    ) -> Result<ControlFlow<()>> {
        for (place, step) in steps.iter().enumerate() {
            let rest = &steps[place + 1..];
            match step {
                Step::Iterate {
                    collection,
                    key,
                    value,
                } => {
                    let Some(collection) = if_defined(self.value(collection, slots))? else {
                        return Ok(Continue(()));
                    };
                    return self.each(collection.entries(), |this, entry| {
                        if if_defined(this.bind(key, entry.0, slots))?.is_none() {
                            return Ok(Continue(()));
                        }
                        entry.1.readable()?;
                        slots[*value] = entry.1;
                        this.nested(|this| this.solve(rest, slots, on_solution))
                    });
                }
                Step::With(replacements, inner) => {
                    let solutions = if_defined(self.solutions_with(replacements, inner, slots))?;
                    let solutions = solutions.as_ref().map_or(&[][..], Collector::items);
                    return self.each(solutions.chunks(slots.len()), |this, solution| {
                        slots.clone_from_slice(solution);
                        this.nested(|this| this.solve(rest, slots, on_solution))
                    });
                }
                _ if if_defined(self.check(step, slots))?.is_none() => return Ok(Continue(())),
                _ => {}
            }
        }
        on_solution(self, slots)
    }

    /// Takes a step that has at most one solution. It is undefined if it has none.
    fn check(&mut self, step: &'a Step, slots: &mut Slots<'a>) -> Outcome<()> {
        let holds = match step {
            Step::Test(expression) => !self.value(expression, slots)?.is_false(),
            Step::Match(pattern, expression) => {
                let value = self.value(expression, slots)?;
                return self.bind(pattern, value, slots);
            }
            Step::Not(steps) => !self.has_solution(steps, slots)?,
            Step::Every {
                collection,
                key,
                value,
                body,
            } => {
                let collection = self.value(collection, slots)?;
                let search = self.each(collection.entries(), |this, entry| {
                    entry.1.readable()?;
                    (slots[*key], slots[*value]) = entry;
                    Ok(if this.has_solution(body, slots)? {
                        Continue(())
                    } else {
                        Break(())
                    })
                });
                search?.is_continue() && collection.size().is_some()
            }
            Step::Iterate { .. } | Step::With(..) => unreachable!("`solve` takes these itself"),
        };
        holds.then_some(()).or_undefined()
    }

    fn has_solution(&mut self, steps: &'a [Step], slots: &mut Slots<'a>) -> Result<bool> {
        let search = self.nested(|this| this.solve(steps, slots, &mut |_, _| Ok(Break(()))));
        Ok(search?.is_break())
    }

    /// The slots of each solution, one after the other. What follows must see the real input again.
    fn solutions_with(
        &mut self,
        replacements: &'a [(Vec<String>, Expression)],
        steps: &'a [Step],
        slots: &mut Slots<'a>,
    ) -> Outcome<Collector<Value<'a>>> {
        let mut input = self.input.clone();
        for (path, value) in replacements {
            let value = self.value(value, slots)?;
            input = replaced(&input, path, value, self.context.budget)?;
        }
        self.context.budget.spend(self.rules.len())?;
        let real_input = std::mem::replace(&mut self.input, input);
        let real_values = std::mem::replace(&mut self.rule_values, vec![None; self.rules.len()]);
        let mut solutions = Collector::new();
        let search = self.nested(|this| {
            this.solve(steps, slots, &mut |_, slots| {
                slots
                    .iter()
                    .try_for_each(|it| solutions.push(it.clone()))
                    .map(Continue)
            })
        });
        (self.input, self.rule_values) = (real_input, real_values);
        Ok(search.map(|_| solutions)?)
    }

    /// It is undefined if the value does not fit.
    fn bind(
        &mut self,
        pattern: &'a Pattern,
        value: Value<'a>,
        slots: &mut Slots<'a>,
    ) -> Outcome<()> {
        match pattern {
            Pattern::Bind(slot) => slots[*slot] = value,
            Pattern::Equal(expression) => {
                let wanted = self.value(expression, slots)?;
                equal(&wanted, &value, self.context.budget)?
                    .then_some(())
                    .or_undefined()?;
            }
            Pattern::Array(patterns) if value.array()?.len() == patterns.len() => {
                for (pattern, item) in patterns.iter().zip(value.array()?.iter()) {
                    self.bind(pattern, item, slots)?;
                }
            }
            Pattern::Object(entries) if value.object()?.len() == entries.len() => {
                for (key, pattern) in entries {
                    let key = self.value(key, slots)?;
                    let member = value.get(&key, self.context.budget)?;
                    self.bind(pattern, member, slots)?;
                }
            }
            Pattern::Array(_) | Pattern::Object(_) => return Err(Halt::Undefined),
        }
        Ok(())
    }

    #[inline]
    fn value(&mut self, expression: &'a Expression, slots: &mut Slots<'a>) -> Outcome<Value<'a>> {
        self.context.budget.spend(1)?;
        Ok(match expression {
            Expression::Constant(Constant::Null) => Value::Null,
            Expression::Constant(Constant::Bool(it)) => (*it).into(),
            Expression::Constant(Constant::String(text)) => text.as_str().into(),
            Expression::Constant(Constant::Number(text)) => {
                Number::parse(text).or_undefined()?.into()
            }
            Expression::Local(slot) => slots[*slot].clone(),
            Expression::Input => self.input.clone(),
            Expression::Rule(id) => self.nested(|this| this.rule(*id))?,
            Expression::Inventory(selection) => self.inventory_part(selection, slots)?,
            Expression::Index(head, keys) => self.nested(|this| this.index(head, keys, slots))?,
            Expression::Call(callee, arguments) => {
                self.nested(|this| this.call(*callee, arguments, slots))?
            }
            Expression::Comprehension(collection, head, steps) => {
                self.nested(|this| this.comprehension(*collection, head, steps, slots))?
            }
            collection => self.nested(|this| this.collection(collection, slots))?,
        })
    }

    fn index(
        &mut self,
        head: &'a Expression,
        keys: &'a [Expression],
        slots: &mut Slots<'a>,
    ) -> Outcome<Value<'a>> {
        let mut value = self.value(head, slots)?;
        for key in keys {
            value = value.get(&self.value(key, slots)?, self.context.budget)?;
        }
        Ok(value)
    }

    fn call(
        &mut self,
        callee: Callee,
        arguments: &'a [Expression],
        slots: &mut Slots<'a>,
    ) -> Outcome<Value<'a>> {
        let arguments = arguments.iter().map(|it| self.value(it, slots));
        let arguments = arguments.collect::<Outcome<Vec<_>>>()?;
        match callee {
            Callee::Builtin(builtin) => builtin.call(&arguments, &mut self.context),
            Callee::Function(id) => self.single_value(&self.rules[id], &arguments),
        }
    }

    fn collection(&mut self, literal: &'a Expression, slots: &mut Slots<'a>) -> Outcome<Value<'a>> {
        let (mut items, mut entries) = (Collector::new(), Collector::new());
        match literal {
            Expression::Array(written) | Expression::Set(written) => {
                for item in written {
                    items.push(self.value(item, slots)?)?;
                }
            }
            Expression::Object(written) => {
                for (key, value) in written {
                    entries.push((self.value(key, slots)?, self.value(value, slots)?))?;
                }
            }
            Expression::Package(members) => {
                for (name, member) in members {
                    if let Some(member) = if_defined(self.value(member, slots))? {
                        entries.push((name.as_str().into(), member))?;
                    }
                }
            }
            _ => unreachable!("`value` takes the others itself"),
        }
        Ok(match literal {
            Expression::Array(_) => items.into_array()?,
            Expression::Set(_) => items.into_set(self.context.budget)?,
            _ => entries.into_object(self.context.budget)?,
        })
    }

    fn comprehension(
        &mut self,
        collection: Collection,
        head: &'a [Expression],
        steps: &'a [Step],
        slots: &mut Slots<'a>,
    ) -> Outcome<Value<'a>> {
        let (mut items, mut entries) = (Collector::new(), Collector::new());
        let _ = self.solve(steps, slots, &mut |this, slots| {
            let first = this.head_value(&head[0], slots)?;
            match head.get(1) {
                Some(value) => entries
                    .push((first, this.head_value(value, slots)?))
                    .map(Continue),
                None => items.push(first).map(Continue),
            }
        })?;
        Ok(match collection {
            Collection::Array => items.into_array()?,
            Collection::Set => items.into_set(self.context.budget)?,
            Collection::Object => entries.into_object_without_conflicts(self.context.budget)?,
        })
    }

    fn head_value(&mut self, term: &'a Expression, slots: &mut Slots<'a>) -> Result<Value<'a>> {
        let value = if_defined(self.value(term, slots))?;
        Ok(value.expect("a head holds only constants and variables"))
    }
}

/// `document` with `value` at `path`. What is in the way and is no object is replaced.
fn replaced<'a>(
    document: &Value<'a>,
    path: &'a [String],
    value: Value<'a>,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let mut parents = vec![document.clone()];
    for (place, key) in path.iter().enumerate() {
        let child = if_defined(parents[place].get(&key.as_str().into(), budget))?;
        parents.push(child.unwrap_or(Value::Null));
    }
    (path.iter().zip(parents).rev()).try_fold(value, |value, (key, parent)| {
        let others = parent.object().into_iter().flat_map(|it| it.iter());
        Collector::of(others.chain([(key.as_str().into(), value)]))?.into_object(budget)
    })
}
