//! A pattern that has no variables, and so is parsed only once.

use std::ops::Deref;
use std::time::{Duration, Instant};

use admission::Raw;
use admission_value::{Budget, Error, Result, memory};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::Pattern;

/// A bundle holds it as it was written, which is far shorter than its parsed form. A function has to
/// read past the patterns for other kinds each time that it starts.
#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct ConstantPattern {
    written: Box<RawValue>,
    parsed: Pattern,
}

impl TryFrom<Box<RawValue>> for ConstantPattern {
    type Error = Error;

    fn try_from(written: Box<RawValue>) -> Result<Self> {
        let mut budget = Budget::new(Instant::now() + Duration::from_secs(60));
        budget.start_expression();
        let parsed = memory::limited(|| Pattern::parse(&Raw::from(&*written).into(), &mut budget))?;
        Ok(Self { written, parsed })
    }
}

impl Serialize for ConstantPattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

impl Deref for ConstantPattern {
    type Target = Pattern;

    fn deref(&self) -> &Pattern {
        &self.parsed
    }
}
