//! Rego as Gatekeeper runs it: a template's module and its libs, whose rule `violation` is
//! evaluated with a review as `input` and the cluster as `data.inventory`.
//!
//! The main type is the [`Program`]. It is compiled in the stages that OPA has, because those
//! decide what a rule means, and is then evaluated over the review's lazily parsed JSON.
//!
//! # Invariants
//!
//! - The messages are those of `opa eval`, in v0 and in v1. `make differential` compares them.
//! - A builtin that is missing is refused by name when the program is compiled.
//! - A builtin that fails is undefined, as in Gatekeeper. A spent budget or a failed lookup never
//!   is: it ends the evaluation with an error.
//! - The [`Inventory`] is asked only when evaluation reaches a reference to it, and only for the
//!   objects that the reference can lead to.

mod builtins;
mod compile;
mod evaluation;
mod inventory;
mod lexer;
mod parser;
mod plan;
mod syntax;
mod value;

use admission_value::{Budget, Projection, Result, Value, memory};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::inventory::{Inventory, Selection, Synced};

/// A template's Rego, compiled.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// use admission_rego::{Inventory, Program, Selection, Synced, Version};
/// use admission_value::{Budget, Result, Value};
///
/// struct Empty;
///
/// impl<'a> Inventory<'a> for Empty {
///     fn objects(&self, _: &Selection<String>) -> Result<Vec<Synced<'a>>> {
///         Ok(Vec::new())
///     }
/// }
///
/// let rego = r#"package owner
///     violation[{"msg": "it has no owner"}] { not input.review.object.metadata.labels.owner }"#;
/// let program = Program::compile(&[rego], Version::V0)?;
/// let mut budget = Budget::new(Instant::now() + Duration::from_secs(9));
/// let messages = program.violations(&Value::Null, &Empty, jiff::Timestamp::now(), &mut budget)?;
/// assert_eq!(messages, ["it has no owner"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Program(compile::Compiled);

/// The version of the language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    /// That of OPA before 1.0, and Gatekeeper's default.
    #[default]
    #[serde(alias = "")]
    V0,
    /// It requires `if` and `contains`, and lacks the deprecated builtins.
    V1,
}

/// A line of one of a program's modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// 0 is the template's own module, and its libs follow.
    pub module: usize,
    /// It counts from 1.
    pub line: usize,
}

/// Why Rego does not compile.
#[derive(Clone, Debug, thiserror::Error)]
#[error("line {}: {message}", location.line)]
pub struct CompileError {
    /// Where the problem is.
    pub location: Location,
    /// What it is.
    pub message: String,
}

impl Program {
    /// Compiles a template's own module, which comes first, and its libs.
    pub fn compile(modules: &[&str], version: Version) -> Result<Self, CompileError> {
        compile::compile(modules, version).map(Self)
    }

    /// The `msg` of each violation, in Gatekeeper's order. `now` is what `time.now_ns()` gives.
    pub fn violations<'a>(
        &'a self,
        input: &Value<'a>,
        inventory: &dyn Inventory<'a>,
        now: Timestamp,
        budget: &mut Budget,
    ) -> Result<Vec<String>> {
        budget.start_expression();
        memory::limited(|| {
            evaluation::Evaluation::new(&self.0.rules, input, inventory, now, budget)
                .violations(self.0.violation)
        })
    }

    /// Its references to `data.inventory`. A key that is known, but is no literal, is `Some(None)`.
    pub fn inventory_references(&self) -> &[(Location, Selection<Option<String>>)] {
        &self.0.inventory
    }

    /// The fields that it can read of the inventory's objects. They need have no others.
    pub fn inventory_reads(&self) -> &Projection {
        &self.0.inventory_reads
    }

    /// Where it has this string, as a literal or as the name of a field.
    pub fn mention_of(&self, text: &str) -> Option<Location> {
        let mentions = self.0.strings.iter().filter(|(_, each)| each == text);
        mentions.map(|(location, _)| *location).min()
    }
}
