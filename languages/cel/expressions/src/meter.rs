//! What one evaluation carries from one function call to the next.

use std::ops::{Deref, DerefMut};

use admission_go::regex::Searches;
use admission_value::Budget;

/// An evaluation's [`Budget`], with the regexes that have been paid for from it.
pub(crate) struct Meter {
    pub budget: Budget,
    pub searches: Searches,
}

impl Deref for Meter {
    type Target = Budget;

    fn deref(&self) -> &Budget {
        &self.budget
    }
}

impl DerefMut for Meter {
    fn deref_mut(&mut self) -> &mut Budget {
        &mut self.budget
    }
}
