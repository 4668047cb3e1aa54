//! The API server's cost budgets, which are part of what one of Kubernetes' own policies means.

use admission::Cause;
use admission_cel_expressions::cost::{MATCH_CONDITIONS_BUDGET, POLICY_BUDGET};

use super::Evaluator;
use super::failure::Failure;
use crate::program::Format;

impl<'a> Evaluator<'_, 'a> {
    /// Kyverno has no cost limits, and no API server can run a policy with lookups.
    fn has_budgets(&self) -> bool {
        self.program.format == Format::Kubernetes && self.input.rule.needs.lookups.is_empty()
    }

    /// For the validations, for the audit annotations, or for one mutation.
    pub fn start_budget(&mut self) {
        if self.has_budgets() {
            self.evaluation.start_cost_budget(POLICY_BUDGET);
        }
    }

    /// For the match conditions.
    pub fn start_conditions_budget(&mut self) {
        if self.has_budgets() {
            self.evaluation.start_cost_budget(MATCH_CONDITIONS_BUDGET);
        }
    }

    /// Whether the API server would go on to the other conditions after a false one.
    pub fn evaluates_every_condition(&self) -> bool {
        self.has_budgets()
    }

    /// If the budget is overdrawn, that replaces the failures that were found after the first `kept`.
    pub fn is_within_budget(&mut self, kept: usize) -> bool {
        let Some(Err(error)) = self.evaluation.cost_budget_left() else {
            return true;
        };
        let failure = Failure::new(error.to_string(), Cause::Error, &self.program.origin);
        self.failures.truncate(kept);
        self.failures.push(failure);
        false
    }

    /// The API server evaluates the message of a validation that holds too, on what the validations
    /// have left of their budget. If that is not enough, the error replaces the violations.
    pub fn can_pay_for_messages(&mut self) -> bool {
        let validations = self.program.validations.iter();
        let mut messages = validations.flat_map(|it| &it.message_expression).peekable();
        if let (Some(Ok(left)), Some(_)) = (self.evaluation.cost_budget_left(), messages.peek()) {
            self.evaluation.start_cost_budget(left);
            messages.for_each(|it| drop(self.evaluation.evaluate(it)));
        }
        if matches!(self.evaluation.cost_budget_left(), Some(Err(_))) {
            self.failures
                .retain(|it| !matches!(it.cause, Cause::Validation(_)));
        }
        self.is_within_budget(self.failures.len())
    }
}
