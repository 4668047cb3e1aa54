//! How a function signs its answer to admitctl's dry runs.

use serde::{Deserialize, Serialize};

use crate::{Decision, Request, Reviewer, Violation, shorten};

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

const LONGEST_CAUSE: usize = 512;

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

pub(crate) fn sign(reviewer: &Reviewer, request: &Request<'_>, decision: &mut Decision) {
    if !request.is_dry_run() {
        return;
    }
    let labels = request.object().get("metadata").get("labels");
    let has = |label| matches!(labels.get(label).string(), Ok(Some(_)));
    if !has(PROBE_LABEL) {
        return;
    }
    let function = reviewer.spec().function;
    let mut signature = vec![format!("probe reached {function}")];
    if has(REPORT_LABEL) {
        let message_of = |is_wanted: fn(&Violation) -> bool| {
            let found = decision.violations().find(|violation| is_wanted(violation));
            found.map(|violation| shorten(&violation.message, LONGEST_CAUSE).into())
        };
        let report = Report {
            enforces: reviewer.fails_closed(),
            is_exempt: decision.exemption.is_some(),
            failed_lookup: message_of(Violation::is_failed_lookup),
            near_limit: message_of(|violation| violation.rule == NEAR_LIMIT_RULE),
        };
        signature.push(format!(
            "probe report {function} {}",
            serde_json::json!(report)
        ));
    }
    decision.warnings.splice(..0, signature);
}
