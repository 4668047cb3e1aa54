//! Counts the API server's cost, for the policies whose verdict depends on it.

use super::Evaluation;
use crate::cost::{self, EXPRESSION_LIMIT, Price};
use crate::expression::{Id, LoopKind, Node};
use crate::library::Function;
use crate::{Error, ErrorKind, Expression, Value};
use admission_value::Result;

const OUT_OF_BUDGET: &str =
    "validation failed due to running out of cost budget, no further validation rules will be run";

pub(super) struct Costs<'a> {
    budget: u64,
    /// By the expressions and the variables that have ended.
    spent: u64,
    /// By the expression or the variable that is being evaluated.
    running: u64,
    prices: &'a [Price],
}

impl<'a> Evaluation<'_, 'a> {
    /// From now on an expression fails where the API server's cost limit would stop it, and all of
    /// them share `budget`. As in the API server, the variables are evaluated afresh.
    pub fn start_cost_budget(&mut self, budget: u64) {
        self.values.fill(None);
        self.costs = Some(Costs {
            budget,
            spent: 0,
            running: 0,
            prices: &[],
        });
    }

    /// What is left of the budget, if one was started. It is the API server's error once it is overdrawn.
    pub fn cost_budget_left(&self) -> Option<std::result::Result<u64, Error>> {
        let left = self
            .costs
            .as_ref()
            .map(|it| it.budget.checked_sub(it.spent));
        left.map(|it| it.ok_or_else(|| Error::new(ErrorKind::OverBudget, OUT_OF_BUDGET)))
    }

    /// Gives the expression, or the variable, a limit of its own.
    pub(super) fn enter_with_costs(&mut self, expression: &'a Expression) -> Result<Value<'a>> {
        let prices = &expression.prices(self.variables).of;
        let outer = self.costs.as_mut().map(|it| {
            let running = std::mem::take(&mut it.running);
            (running, std::mem::replace(&mut it.prices, prices))
        });
        let value = self.value(expression.nodes.len() - 1);
        let Some((costs, outer)) = self.costs.as_mut().zip(outer) else {
            return value;
        };
        let own = costs.running;
        costs.spent = costs.spent.saturating_add(own);
        (costs.running, costs.prices) = outer;
        // To what reads a variable, this is an error like any other.
        value.map_err(|mut error| {
            if own > EXPRESSION_LIMIT {
                error.kind = ErrorKind::Failed;
            }
            error
        })
    }

    #[inline(never)]
    pub(super) fn value_with_costs(&mut self, id: Id, node: &'a Node) -> Result<Value<'a>> {
        let price = self.costs.as_ref().map(|it| it.prices[id]);
        let price = price.unwrap_or_default();
        let mut cost = u64::from(price.fixed);
        let value = match node {
            Node::Call(function, ids) => self.call_with_cost(function, ids, price, &mut cost),
            Node::Loop(_) => {
                let value = self.value_of(node);
                cost = cost.saturating_add(price.by_size(&[], &value));
                value
            }
            // `optMap` evaluates its receiver again to take the content.
            Node::BindContent(optional, _) => match self.value(*optional) {
                Ok(Value::Optional(Some(_))) => self.value_of(node),
                Ok(none @ Value::Optional(None)) => Ok(none),
                other => other.and_then(|_| Err(Error::no_overload())),
            },
            _ => self.value_of(node),
        };
        let takes_a_step = matches!(node, Node::Field(..) | Node::Index(..))
            && match &value {
                Ok(value) => !matches!(value, Value::Optional(None)),
                Err(error) => !error.has_place(),
            };
        cost = cost.saturating_add(takes_a_step.into());
        match &value {
            Err(error) if error.kind >= ErrorKind::OverBudget => return value,
            Ok(Value::Bool(true)) => cost = cost.saturating_add(price.if_true.into()),
            _ => {}
        }
        self.charge(cost).and(value)
    }

    /// A loop that is settled early asks once more whether to go on.
    pub(super) fn charge_for_stopping(&mut self, kind: LoopKind) -> Result<()> {
        self.charge(cost::of_loop_condition(kind).into())
    }

    /// As cel-go does, it evaluates the other operands after one has failed.
    fn call_with_cost(
        &mut self,
        function: &Function,
        ids: &[Id],
        price: Price,
        cost: &mut u64,
    ) -> Result<Value<'a>> {
        let mut failure: Option<Error> = None;
        let mut operand = |id: Id| match self.value(id) {
            Err(error) if error.kind < ErrorKind::OverBudget => {
                failure.get_or_insert(error);
                // A formula counts it as 1, like the error.
                Ok(Value::Null)
            }
            value => value,
        };
        // Nearly every call has one or two operands, and those need no allocation.
        let operands: &[Value<'a>] = match *ids {
            [a] => &[operand(a)?],
            [a, b] => &[operand(a)?, operand(b)?],
            _ => &ids
                .iter()
                .map(|id| operand(*id))
                .collect::<Result<Vec<_>>>()?,
        };
        let value = failure.map_or_else(|| function.call(operands, &mut self.meter), Err);
        *cost = cost.saturating_add(price.by_size(operands, &value));
        value
    }

    fn charge(&mut self, cost: u64) -> Result<()> {
        let Some(costs) = &mut self.costs else {
            return Ok(());
        };
        costs.running = costs.running.saturating_add(cost);
        (costs.running <= EXPRESSION_LIMIT)
            .then_some(())
            .ok_or_else(Error::over_budget)
    }
}

impl Price {
    /// The part that depends on the sizes of the operands and of the result.
    fn by_size<'a>(self, operands: &[Value<'a>], result: &Result<Value<'a>>) -> u64 {
        (self.formula).map_or(0, |it| it.cost(operands, result.as_ref().ok()))
    }
}
