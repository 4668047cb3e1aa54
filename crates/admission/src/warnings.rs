//! The warnings of a reply, within the API server's limits.

use crate::text::{printable, shorten};
use crate::{Judgement, Mode, Violation};

/// In characters. The API server may cut a longer warning, and drops those past the total.
const LONGEST_WARNING: usize = 256;
const LONGEST_TOTAL: usize = 4096;
/// For the count of the rest, and for a probe's warning.
const RESERVED: usize = 96;

pub(crate) fn of(judgement: &Judgement, mode: Mode) -> Vec<String> {
    let Judgement {
        new,
        existing,
        advice,
        patch,
        ..
    } = judgement;
    let mut warnings = Vec::new();
    let mut omitted = existing.omitted;
    match mode {
        Mode::Audit => return warnings,
        Mode::Deny => {
            let explained = new
                .listed
                .iter()
                .filter(|violation| violation.warns_with_fix);
            warnings.extend(explained.map(|each| format!("{}: {}", each.field, each.fix)));
        }
        Mode::Warn => {
            omitted += new.omitted;
            warnings.extend(
                new.listed
                    .iter()
                    .map(|each| describe("would be denied", each)),
            );
            let leaves = patch
                .iter()
                .filter(|operation| !operation.value.is_object());
            warnings
                .extend(leaves.map(|each| format!("would set {} to {}", each.path, each.value)));
        }
    }
    warnings.extend(
        existing
            .listed
            .iter()
            .map(|each| describe("existing violation", each)),
    );
    warnings.extend(advice.iter().cloned());
    fit(&warnings, omitted)
}

fn describe(lead: &str, violation: &Violation) -> String {
    if violation.warns_with_fix {
        format!("{lead}: {violation} ({})", violation.fix)
    } else {
        format!("{lead}: {violation}")
    }
}

fn fit(warnings: &[String], omitted: usize) -> Vec<String> {
    let mut fitted = Vec::new();
    let mut total = RESERVED;
    for warning in warnings {
        let warning = shorten(&printable(warning), LONGEST_WARNING).into_owned();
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
