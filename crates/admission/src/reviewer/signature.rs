//! How a function signs its answer to a probe.

use super::Reviewer;
use crate::probe::{NEAR_LIMIT_RULE, PROBE_LABEL, REPORT_LABEL, Report};
use crate::{Decision, Request, Violation, shorten};

const LONGEST_CAUSE: usize = 512;

pub(super) fn sign(reviewer: &Reviewer, request: &Request<'_>, decision: &mut Decision) {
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
