//! Wildcards, as the go-wildcard package matches them.

use admission_value::{Budget, Result};

const COMPARISONS_PER_STEP: usize = 16;

/// Whether `pattern` matches all of `text`. A `*` stands for any characters, and a `?` for one.
pub fn matches(pattern: &str, text: &str, budget: &mut Budget) -> Result<bool> {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    // What follows the last star, and the text that this star has not taken yet.
    let mut last_star = None;
    let mut comparisons = 0_usize;
    loop {
        if comparisons.is_multiple_of(COMPARISONS_PER_STEP) {
            budget.spend(1)?;
        }
        comparisons += 1;
        match pattern.next() {
            Some('*') if pattern.as_str().is_empty() => return Ok(true),
            Some('*') => last_star = Some((pattern.clone(), text.clone())),
            wanted => match (wanted, text.next()) {
                (None, None) => return Ok(true),
                (Some(wanted), Some(found)) if wanted == found || wanted == '?' => {}
                (_, None) => return Ok(false),
                _ => {
                    let Some((after_star, untaken)) = &mut last_star else {
                        return Ok(false);
                    };
                    untaken.next();
                    (pattern, text) = (after_star.clone(), untaken.clone());
                }
            },
        }
    }
}
