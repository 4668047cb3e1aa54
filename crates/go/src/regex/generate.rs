//! Random text that a regex matches, as the goregen package makes it.

use admission_value::{Budget, Error, Result};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::search::STEPS_TO_COMPILE_A_BYTE;
use super::{invalid, syntax};

/// Where a repetition such as `*` has no limit of its own.
const MOST_REPEATS: u32 = 4096;
/// Each choice is a system call.
const STEPS_PER_CHOICE: usize = 32;

/// Policies make passwords with it, so every choice comes from the operating system's generator.
pub fn generate(regex: &str, budget: &mut Budget) -> Result<String> {
    budget.spend(regex.len() * STEPS_TO_COMPILE_A_BYTE)?;
    let translation = syntax::translate(regex).map_err(invalid)?;
    budget.spend(translation.text.len())?;
    let tree = regex_syntax::parse(&translation.text).map_err(|_| invalid(syntax::TOO_LARGE))?;
    let mut text = String::new();
    write(&tree, &mut text, budget)?;
    Ok(text)
}

fn write(tree: &Hir, text: &mut String, budget: &mut Budget) -> Result<()> {
    budget.spend(1)?;
    budget.has_room_for(text.len())?;
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => {
            budget.scan(literal.0.len())?;
            *text += &String::from_utf8_lossy(&literal.0);
        }
        HirKind::Class(Class::Unicode(class)) => {
            budget.spend(class.ranges().len())?;
            let ranges = || class.iter().map(|it| it.start()..=it.end());
            let chosen = below(ranges().map(Iterator::count).sum(), budget)?;
            text.extend(ranges().flatten().nth(chosen));
        }
        HirKind::Class(Class::Bytes(_)) => return Err(Error::failed("the regex matches no text")),
        HirKind::Repetition(repetition) => {
            let spread = repetition.max.unwrap_or(MOST_REPEATS) - repetition.min;
            for _ in 0..repetition.min as usize + below(spread as usize + 1, budget)? {
                write(&repetition.sub, text, budget)?;
            }
        }
        HirKind::Capture(group) => write(&group.sub, text, budget)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|it| write(it, text, budget))?,
        HirKind::Alternation(parts) => write(&parts[below(parts.len(), budget)?], text, budget)?,
    }
    Ok(())
}

/// A random number from 0 up to, and not including, `end`.
fn below(end: usize, budget: &mut Budget) -> Result<usize> {
    budget.spend(STEPS_PER_CHOICE)?;
    let random =
        getrandom::u64().map_err(|it| Error::failed(format!("no random numbers: {it}")))?;
    Ok(((u128::from(random) * end as u128) >> 64) as usize)
}
