//! `mutate`: `patchStrategicMerge`, `patchesJson6902` and `foreach`.

use admission_patch::differs;
use admission_value::{Budget, Result, Value};

use super::{Verdict, images};
use crate::errors::ResultExt;
use crate::json_patch::{self, FilledText};
use crate::pattern::Pattern;
use crate::program::{ForEach, Mutation};
use crate::variables::Variables;

/// A mutation that changes nothing counts as skipped.
pub(super) fn mutate<'a>(
    mutation: &'a Mutation,
    variables: &mut Variables<'_, 'a>,
    budget: &mut Budget,
) -> Result<Verdict<'a>> {
    let before = variables.object().clone();
    let after = mutation.apply(&before, variables, budget)?;
    Ok(match differs(&before, &after) {
        true => Verdict::Mutated(after),
        false => Verdict::Skip,
    })
}

impl Mutation {
    pub(crate) fn apply<'a>(
        &'a self,
        object: &Value<'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        let deadline = variables.input.context.deadline;
        let substitution = || "variable substitution failed";
        let patched = match self {
            Self::ForEach(loops) => {
                return loops.iter().try_fold(object.clone(), |object, each| {
                    let patched = each.apply(object, variables, budget)?;
                    variables.set_object(patched.clone());
                    Ok(patched)
                });
            }
            Self::PinImages(rule) => return images::pin(rule, variables, budget),
            Self::StrategicMerge(patch) => {
                let patch = patch.fill(variables, budget).context(substitution)?;
                let mut holds = |value: &Value<'a>, condition: &Value<'a>, budget: &mut Budget| {
                    Pattern::parse(condition, budget)?.passes(value, budget)
                };
                budget.start_expression();
                admission_strategic_merge::apply(object, &patch, &mut holds, budget)
            }
            Self::JsonPatch(operations) => json_patch::apply(
                object,
                &operations.fill(variables, budget)?,
                deadline,
                budget,
            ),
            Self::JsonPatchText(text) => {
                let text = FilledText::new(text, variables, budget).context(substitution)?;
                text.operations(budget)
                    .and_then(|operations| json_patch::apply(object, &operations, deadline, budget))
            }
        };
        patched.context(|| "failed to patch resource")
    }
}

impl ForEach<Mutation> {
    /// Each element patches what the last one left, but all see the same `request.object`.
    fn apply<'a>(
        &'a self,
        mut object: Value<'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        let items = (self.items(variables, budget))
            .context(|| format!("failed to evaluate list {}", self.list))?;
        let mut elements = Vec::from_iter(items.iter().enumerate());
        if self.is_descending {
            elements.reverse();
        }
        let seen = variables.object().clone();
        for element in elements {
            let patched = self.visit(element, variables, budget, |variables, budget| {
                self.body.apply(&object, variables, budget)
            });
            object = patched
                .context(|| "failed to mutate elements")?
                .unwrap_or(object);
            variables.set_object(seen.clone());
        }
        Ok(object)
    }
}
