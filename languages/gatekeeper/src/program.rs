//! What a bundle holds for one rule.

use admission_policy::{Evaluate, Input, Output, UnfilteredList};
use serde::{Deserialize, Serialize};

use crate::constraint::Constraint;
use crate::mutator::Mutator;

/// The language's name in a bundle.
pub const NAME: &str = "gatekeeper";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    Constraint(Box<Constraint>),
    Mutator(Box<Mutator>),
}

impl Evaluate for Program {
    fn evaluate<'a>(&'a self, input: &Input<'_, 'a>) -> Output<'a> {
        match self {
            Self::Constraint(constraint) => constraint.evaluate(input),
            Self::Mutator(mutator) => mutator.evaluate(input),
        }
    }

    fn unfiltered_lists(&self) -> Vec<UnfilteredList> {
        match self {
            Self::Constraint(constraint) => constraint.unfiltered_lists(),
            Self::Mutator(_) => Vec::new(),
        }
    }
}
