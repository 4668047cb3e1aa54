//! Orders each body so that a variable is bound before it is needed, and turns it into steps.
//!
//! As in OPA, the statements are tried from first to last, and those that must wait are tried again.

use std::collections::BTreeSet;

use super::flat::{self, Findings, Literal, Statement, Term, Variables};
use crate::plan::{Clause, Expression, Pattern, Slot, Step};
use crate::syntax::Problem;

/// Bounds the work on a clause whose nested bodies are each tried many times.
const MOST_ATTEMPTS: usize = 200_000;

/// Why a statement cannot come next.
pub enum Obstacle {
    /// A later statement may bind this variable.
    Unbound(Slot),
    Problem(Problem),
}

pub type Planned<T> = Result<T, Obstacle>;

pub struct Planner<'p> {
    names: Vec<String>,
    /// Whether each slot has a value after `steps`.
    bound: Vec<bool>,
    /// The variables that the current statement reads. Any part of it may bind them.
    pub needed: Vec<Slot>,
    pub steps: Vec<Step>,
    pub findings: &'p mut Findings,
    pub line: usize,
    attempts: usize,
}

pub fn plan(clause: flat::Clause, findings: &mut Findings) -> Result<Clause, Problem> {
    let mut planner = Planner {
        bound: Vec::from_iter((0..clause.names.len()).map(|slot| slot < clause.parameters)),
        names: clause.names,
        needed: Vec::new(),
        steps: Vec::new(),
        findings,
        line: clause.line,
        attempts: 0,
    };
    let (steps, mut keys) = planner.closure(&[], &clause.body, &clause.head)?;
    Ok(Clause {
        slots: planner.bound.len(),
        steps,
        value: keys.pop().expect("a head ends with its value"),
        keys,
        is_multi_value: clause.is_multi_value,
    })
}

impl Planner<'_> {
    /// Plans a body whose variables are its own, given those in `parameters`.
    pub fn closure(
        &mut self,
        parameters: &[Slot],
        body: &[Literal],
        head: &[Term],
    ) -> Result<(Vec<Step>, Vec<Expression>), Problem> {
        let (bound, line) = (self.bound.clone(), self.line);
        let outer = (
            std::mem::take(&mut self.steps),
            std::mem::take(&mut self.needed),
        );
        parameters.iter().for_each(|slot| self.bind(*slot));
        let head = self.body(body).and_then(|()| {
            self.line = line;
            let head = self.values(head)?;
            self.check_needed(0).map(|()| head)
        });
        let head = head.map_err(|obstacle| match obstacle {
            Obstacle::Unbound(slot) => {
                let name = &self.names[slot];
                let message = format!("var {name} is unsafe: nothing gives it a value");
                Problem::new(self.line, message)
            }
            Obstacle::Problem(problem) => problem,
        })?;
        self.restore(&bound);
        self.needed = outer.1;
        Ok((std::mem::replace(&mut self.steps, outer.0), head))
    }

    fn body(&mut self, body: &[Literal]) -> Planned<()> {
        let mut waiting = Vec::from_iter(body.iter().map(|literal| {
            let mut variables = Variables::default();
            variables.add_statement(&literal.statement);
            (literal, variables)
        }));
        let own = BTreeSet::from_iter(waiting.iter().flat_map(|it| &it.1.direct).copied());
        while !waiting.is_empty() {
            let (count, mut blocked) = (waiting.len(), Vec::new());
            for (literal, variables) in std::mem::take(&mut waiting) {
                let captured = variables.in_closures.intersection(&own);
                match self.attempt(literal, captured.copied()) {
                    Err(Obstacle::Unbound(slot)) => {
                        blocked.push((slot, literal.line));
                        waiting.push((literal, variables));
                    }
                    other => other?,
                }
            }
            if waiting.len() == count {
                // A variable with no name is the result of a call, which waits for another.
                let named = blocked.iter().find(|it| !self.names[it.0].is_empty());
                let slot;
                (slot, self.line) = *named.unwrap_or(&blocked[0]);
                return Err(Obstacle::Unbound(slot));
            }
        }
        Ok(())
    }

    /// Adds the steps of a literal, or changes nothing. Its closures wait for what they capture.
    fn attempt(&mut self, literal: &Literal, captured: impl Iterator<Item = Slot>) -> Planned<()> {
        self.line = literal.line;
        self.attempts += 1;
        if self.attempts > MOST_ATTEMPTS {
            let message = "the rule is too complex: split it into several";
            return Err(Obstacle::Problem(Problem::new(self.line, message)));
        }
        let (bound, length) = (self.bound.clone(), self.steps.len());
        self.needed = captured.collect();
        let result = (self.check_needed(0))
            .and_then(|()| self.statement(&literal.statement))
            .and_then(|()| self.check_needed(0));
        if result.is_err() {
            self.restore(&bound);
            self.steps.truncate(length);
        }
        result
    }

    fn statement(&mut self, statement: &Statement) -> Planned<()> {
        let step = match statement {
            Statement::Unify(left, right) => return self.unify(left, right),
            Statement::Test(term) => Step::Test(self.value(term)?),
            Statement::Equal(left, right) => {
                Step::Match(Pattern::Equal(self.value(left)?), self.value(right)?)
            }
            Statement::Call(callee, arguments, output) => {
                let call = Expression::Call(*callee, self.values(arguments)?);
                match output {
                    Some(output) => return self.assign(output, call),
                    None => Step::Test(call),
                }
            }
            Statement::Not(negated) => self.negation(negated)?,
            Statement::Every {
                collection,
                key,
                value,
                body,
            } => Step::Every {
                collection: self.value(collection)?,
                key: *key,
                value: *value,
                body: (self
                    .closure(&[*key, *value], body, &[])
                    .map_err(Obstacle::Problem)?)
                .0,
            },
            Statement::With(replacements, body) => {
                let mut values = Vec::new();
                for (path, value) in replacements {
                    values.push((path.clone(), self.value(value)?));
                }
                self.check_needed(0)?;
                let start = self.steps.len();
                self.body(body)?;
                Step::With(values, self.steps.split_off(start))
            }
        };
        self.steps.push(step);
        Ok(())
    }

    /// OPA evaluates a call's arguments, a reference's keys and a collection's items before the
    /// `not`. So `not f(input.missing)` is undefined, while `not input.missing == 1` is true.
    fn negation(&mut self, negated: &Statement) -> Planned<Step> {
        let mut variables = Variables::default();
        variables.add_statement(negated);
        self.needed.extend(variables.direct);
        self.check_needed(0)?;
        let step = match negated {
            Statement::Test(term) => Step::Test(self.negated_operand(term)?),
            Statement::Unify(left, right) | Statement::Equal(left, right) => {
                let left = Pattern::Equal(self.negated_operand(left)?);
                Step::Match(left, self.negated_operand(right)?)
            }
            Statement::Call(callee, arguments, output) => {
                let arguments = self.values(arguments)?;
                let arguments = arguments.into_iter().map(|it| self.stored(it));
                let call = Expression::Call(*callee, arguments.collect());
                match output {
                    Some(output) => {
                        let output = self.value(output)?;
                        Step::Match(Pattern::Equal(self.stored(output)), call)
                    }
                    None => Step::Test(call),
                }
            }
            Statement::Not(_) | Statement::Every { .. } | Statement::With(..) => {
                unreachable!("the parser lets `not` stand only before a term or a unification")
            }
        };
        Ok(Step::Not(vec![step]))
    }

    fn negated_operand(&mut self, term: &Term) -> Planned<Expression> {
        let operand = self.value(term)?;
        Ok(self.with_parts_stored(operand))
    }

    fn with_parts_stored(&mut self, operand: Expression) -> Expression {
        match operand {
            Expression::Index(head, keys) => {
                let head = self.with_parts_stored(*head);
                let keys = keys.into_iter().map(|key| self.stored(key));
                Expression::Index(head.into(), keys.collect())
            }
            collection @ (Expression::Array(_) | Expression::Set(_) | Expression::Object(_)) => {
                self.stored(collection)
            }
            other => other,
        }
    }

    /// Evaluates an expression now, and gives one that reads the result.
    pub fn stored(&mut self, expression: Expression) -> Expression {
        if let Expression::Constant(_) | Expression::Local(_) = expression {
            return expression;
        }
        let slot = self.bound_slot();
        self.steps
            .push(Step::Match(Pattern::Bind(slot), expression));
        Expression::Local(slot)
    }

    /// A new slot, which the step that is added next must fill.
    pub fn bound_slot(&mut self) -> Slot {
        self.names.push(String::new());
        self.bound.push(true);
        self.bound.len() - 1
    }

    pub fn is_bound(&self, slot: Slot) -> bool {
        self.bound[slot]
    }

    pub fn bind(&mut self, slot: Slot) {
        self.bound[slot] = true;
    }

    /// Fails unless the variables that were needed since there were `start` are bound by now.
    pub fn check_needed(&mut self, start: usize) -> Planned<()> {
        let unbound = self.needed.drain(start..).find(|slot| !self.bound[*slot]);
        unbound.map_or(Ok(()), |slot| Err(Obstacle::Unbound(slot)))
    }

    fn restore(&mut self, bound: &[bool]) {
        self.bound[..bound.len()].copy_from_slice(bound);
    }
}
