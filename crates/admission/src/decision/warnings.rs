//! The warnings of a reply, within the API server's limits.

use crate::text::{printable, shorten};
use crate::{Decision, Mode, Outcome, RuleResult, Violation};

/// In characters. The API server may cut a longer warning, and drops those past the total.
const LONGEST_WARNING: usize = 256;
const LONGEST_TOTAL: usize = 4096;
/// For the count of the rest, and for a probe's warning.
const RESERVED: usize = 96;

pub(crate) fn of(decision: &Decision, omitted: usize, advice: Vec<String>) -> Vec<String> {
    if decision.mode == Mode::Audit {
        return Vec::new();
    }
    let mut warnings: Vec<_> = decision.results.iter().filter_map(of_violation).collect();
    warnings.extend(of_unapplied_patch(decision));
    let unchecked = decision.unchecked();
    warnings.extend(unchecked.map(|(rule, why)| format!("{rule} was not checked: {why}")));
    warnings.extend(advice);

    // The API server cuts none while the total fits, so a policy's message reads as it does there.
    let has_a_policys_message = decision.violations().any(|each| each.policy.is_some());
    let total: usize = warnings
        .iter()
        .map(|each| printable(each).chars().count())
        .sum();
    let is_uncut = has_a_policys_message && RESERVED + total <= LONGEST_TOTAL;
    fit(
        &warnings,
        omitted,
        if is_uncut { total } else { LONGEST_WARNING },
    )
}

fn of_unapplied_patch(decision: &Decision) -> Vec<String> {
    if decision.mutations().next().is_none() {
        let changes = decision.unapplied_patch.iter();
        let changes = changes.filter(|change| !change.value.is_object() && !change.is_bookkeeping);
        return changes
            .map(|each| format!("would set {} to {}", each.path, each.value))
            .collect();
    }
    let warning = decision.mutations().filter(|it| it.mode == Mode::Warn);
    let (names, paths) = (
        Vec::from_iter(warning.map(|it| it.rule.to_string())),
        decision.unapplied_paths(),
    );
    Vec::from_iter(
        (!names.is_empty() && !paths.is_empty())
            .then(|| format!("{} would change {}", names.join(", "), paths.join(", "))),
    )
}

fn of_violation(result: &RuleResult) -> Option<String> {
    let violation = result.violation()?;
    match (&result.outcome, result.mode) {
        (Outcome::Existing(_), _) => Some(describe("existing violation", violation)),
        (_, Mode::Audit) => None,
        (_, Mode::Warn) => Some(match &violation.policy {
            Some(details) => details.warning.clone(),
            None => describe("would be denied", violation),
        }),
        (_, Mode::Deny) => {
            (violation.warns_with_fix).then(|| format!("{}: {}", violation.field, violation.fix))
        }
    }
}

fn describe(lead: &str, violation: &Violation) -> String {
    if violation.warns_with_fix {
        format!("{lead}: {violation} ({})", violation.fix)
    } else {
        format!("{lead}: {violation}")
    }
}

fn fit(warnings: &[String], omitted: usize, longest: usize) -> Vec<String> {
    let mut fitted = Vec::new();
    let mut total = RESERVED;
    for warning in warnings {
        let warning = shorten(&printable(warning), longest).into_owned();
        total += warning.chars().count();
        if total > LONGEST_TOTAL {
            break;
        }
        fitted.push(warning);
    }
    let rest = omitted + warnings.len() - fitted.len();
    if rest > 0 {
        fitted.push(format!("and {rest} more warnings"));
    }
    fitted
}
