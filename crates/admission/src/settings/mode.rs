//! The three modes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a violation or a patch leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Deny violations and apply patches.
    #[default]
    Deny,
    /// Allow unchanged, warn the user, and record the would-be verdict.
    Warn,
    /// Allow unchanged, and only record the would-be verdict.
    Audit,
}

impl Mode {
    /// The mode as the settings spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Deny => "deny",
            Self::Warn => "warn",
            Self::Audit => "audit",
        }
    }

    /// Orders the modes, from `audit` up to `deny`.
    pub fn strictness(self) -> u8 {
        match self {
            Self::Audit => 0,
            Self::Warn => 1,
            Self::Deny => 2,
        }
    }

    /// The more lenient of the two.
    #[must_use]
    pub fn at_most(self, ceiling: Self) -> Self {
        std::cmp::min_by_key(self, ceiling, |mode| mode.strictness())
    }
}
