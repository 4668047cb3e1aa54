//! What a validation's `foreach` and a mutation's have in common.

use admission_value::{Budget, Result, Value};

use crate::program::ForEach;
use crate::variables::Variables;

impl<T> ForEach<T> {
    /// The items of its list. Any other value is a list of one.
    pub(super) fn items<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Vec<Value<'a>>> {
        let items = match self.list.search(variables, budget)? {
            Value::List(items) => items.to_vec(),
            other => vec![other],
        };
        budget.spend(items.len())?;
        Ok(items)
    }

    /// Runs `work` with `element` and its context defined. It is `None` if the element is null, or
    /// if the preconditions do not hold for it.
    pub(super) fn visit<'e, 'a, R>(
        &'a self,
        (index, element): (usize, &Value<'a>),
        variables: &mut Variables<'e, 'a>,
        budget: &mut Budget,
        work: impl FnOnce(&mut Variables<'e, 'a>, &mut Budget) -> Result<R>,
    ) -> Result<Option<R>> {
        if matches!(element, Value::Null) {
            return Ok(None);
        }
        let held = budget.temporary_bytes();
        budget.start_expression();
        let result = variables.with_element(element.clone(), index, |variables| {
            variables.declare(&self.context);
            let applies =
                super::preconditions_hold(self.preconditions.as_ref(), variables, budget)?;
            applies.then(|| work(variables, budget)).transpose()
        });
        // What outlives the element still counts against the review's limit on memory.
        budget.release_to(held);
        result
    }
}
