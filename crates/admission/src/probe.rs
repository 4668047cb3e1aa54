//! The labels of admitctl's dry runs, and what a function reports to them.

use serde::{Deserialize, Serialize};

/// A dry run of an object with this label gets the warning `probe reached <function>`, in every
/// mode, and no other change. It is how admitctl tells "called, and allowed" from "never called".
pub const PROBE_LABEL: &str = "lambda-admission/probe";

/// A probe with this label too gets the warning `probe report <function> <JSON of a Report>`.
pub const REPORT_LABEL: &str = "lambda-admission/probe-report";

/// A probe with this label too has a policies' function make its lists, to see how near a limit
/// they are. That loads the API server, so only `doctor` asks.
pub const MEASURE_LABEL: &str = "lambda-admission/probe-measure";

/// The rule of the violation that becomes [`Report::near_limit`].
pub const NEAR_LIMIT_RULE: &str = "lookup-near-limit";

/// What a function knows of itself, and its verdict does not show in every mode.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// Whether its settings leave something to deny or patch.
    pub enforces: bool,
    /// Whether the probe was exempt, and so proves nothing about the rules.
    pub is_exempt: bool,
    /// Why it could not read the cluster.
    pub failed_lookup: Option<String>,
    /// Which lookup is near which limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near_limit: Option<String>,
}
