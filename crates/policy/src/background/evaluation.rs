//! Evaluates one background rule.

use admission::{Request, RuleName};

use crate::context::Context;
use crate::evaluator::{Evaluator, Round};
use crate::matching::Unmatchable;
use crate::rule::program::Decoder;
use crate::set::PolicySet;

impl PolicySet {
    /// Evaluates the background rule of this name on a trigger, with what is known so far.
    pub fn run<'a>(
        &'a self,
        name: &RuleName,
        trigger: &Request<'a>,
        context: &Context<'a>,
        decoders: &'a [Decoder],
    ) -> Result<Round, Unmatchable> {
        let mut evaluator = Evaluator::new(self, trigger, context, decoders)?;
        for policy in &self.policies {
            if let Some(index) = policy.rules.iter().position(|it| it.name == *name) {
                evaluator.evaluate(policy, index, None, |_| true);
            }
        }
        Ok(evaluator.finish())
    }
}
