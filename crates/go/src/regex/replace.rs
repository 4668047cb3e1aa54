//! What needs the groups of each match: replacing it, and listing them.

use admission_value::{Budget, Result};
use regex_lite::Captures;

use super::search::{STEPS_TO_COMPILE_A_BYTE, pay_for_match, pay_for_search};
use super::{Regex, invalid, syntax};

/// A search keeps the start and the end of each group, twice, for each state.
const BYTES_PER_GROUP_AND_STATE: usize = 4 * size_of::<usize>();

/// `ReplaceAllString`: in `template`, `$1`, `$name` and `${name}` stand for what a group matched.
pub fn replace_all(regex: &str, text: &str, template: &str, budget: &mut Budget) -> Result<String> {
    replace(regex, text, template, template.contains('$'), budget)
}

/// `ReplaceAllLiteralString`: a `$` in `replacement` is only text.
pub fn replace_all_literal(
    regex: &str,
    text: &str,
    replacement: &str,
    budget: &mut Budget,
) -> Result<String> {
    replace(regex, text, replacement, false, budget)
}

/// `FindAllStringSubmatch`: for each of the first `limit` matches, its text and that of each group.
pub fn find_all_submatches<'t>(
    regex: &str,
    text: &'t str,
    limit: usize,
    budget: &mut Budget,
) -> Result<Vec<Vec<&'t str>>> {
    let (regex, _) = with_groups(regex, true, text, budget)?;
    let matches = regex.lite.captures_iter(text).take(limit).enumerate();
    let groups = matches.map(|(count, found)| {
        pay_for_match(text, budget)?;
        budget.has_room_for(count * (found.len() + 4) * size_of::<&str>())?;
        Ok(Vec::from_iter(
            found.iter().map(|it| it.map_or("", |it| it.as_str())),
        ))
    });
    groups.collect()
}

/// Compiles a regex, with its groups if it `expands` them, and pays for searching `text` with it.
/// Also gives the name of each group.
fn with_groups(
    regex: &str,
    expands: bool,
    text: &str,
    budget: &mut Budget,
) -> Result<(Regex, Vec<String>)> {
    budget.spend(regex.len() * STEPS_TO_COMPILE_A_BYTE)?;
    let translation = syntax::translate_groups(regex, expands).map_err(invalid)?;
    let regex = Regex::of(&translation)?;
    budget.spend(regex.bytes)?;
    let groups = regex.lite.captures_len();
    let states = regex.states + 2 * groups;
    budget.has_room_for(states.saturating_mul(groups * BYTES_PER_GROUP_AND_STATE))?;
    for _ in 0..groups.div_ceil(4) {
        pay_for_search(&regex, text, budget)?;
    }
    Ok((regex, translation.groups))
}

fn replace(
    regex: &str,
    text: &str,
    template: &str,
    expands: bool,
    budget: &mut Budget,
) -> Result<String> {
    let (regex, names) = with_groups(regex, expands, text, budget)?;
    let groups = regex.lite.captures_len();
    let (mut replaced, mut copied) = (String::new(), 0);
    for found in regex.lite.captures_iter(text) {
        let Some(whole) = found.get(0) else { continue };
        pay_for_match(text, budget)?;
        replaced += &text[copied..whole.start()];
        copied = whole.end();
        let mut rest = template;
        while !rest.is_empty() {
            let part;
            (part, rest) = match expands {
                true => next_part(rest, &found, &names),
                false => (rest, ""),
            };
            budget.spend(groups)?;
            budget.scan(part.len())?;
            budget.has_room_for(replaced.len() + part.len())?;
            replaced += part;
        }
    }
    Ok(replaced + &text[copied..])
}

/// What the start of `template` stands for, and the rest of it.
fn next_part<'t>(template: &'t str, found: &Captures<'t>, names: &[String]) -> (&'t str, &'t str) {
    let Some(after_dollar) = template.strip_prefix('$') else {
        return template.split_at(template.find('$').unwrap_or(template.len()));
    };
    let Some((name, rest)) = group_name(after_dollar) else {
        return ("$", after_dollar.strip_prefix('$').unwrap_or(after_dollar));
    };
    let group = match name.parse() {
        Ok(number) if name == "0" || !name.starts_with('0') => found.get(number),
        _ => {
            let mut named = names.iter().zip(1..).filter(|(each, _)| *each == name);
            named.find_map(|(_, number)| found.get(number))
        }
    };
    (group.map_or("", |it| it.as_str()), rest)
}

/// The name that `text` starts with, in braces or not, and what follows it.
fn group_name(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let text = braced.unwrap_or(text);
    let end = text.find(|it: char| !it.is_alphanumeric() && it != '_');
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    let rest = if braced.is_some() {
        rest.strip_prefix('}')?
    } else {
        rest
    };
    (!name.is_empty()).then_some((name, rest))
}
