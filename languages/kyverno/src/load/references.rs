//! `$(./../name)`, which stands for another value of the same pattern or patch.

use admission_strategic_merge::Anchor;
use serde_json::Value;

use crate::pattern::Operator;

/// `text` with its references replaced, and with `\$(` unescaped. It is at `steps` in `root`, and an
/// absolute reference begins with `prefix`.
pub(super) fn resolve(
    text: &str,
    root: &Value,
    prefix: &[&str],
    steps: &[String],
) -> Result<String, String> {
    let (mut resolved, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("$(") {
        // It ends at the last bracket before a space.
        let first = after.chars().next().map_or(0, char::len_utf8);
        let word = after[first..].split(' ').next().unwrap_or_default();
        let end = word.rfind(')').map(|it| first + it);
        rest = match (end, before.strip_suffix('\\')) {
            (Some(end), None) => {
                resolved += before;
                resolved += &value_of(&after[..end], root, prefix, steps).ok_or_else(|| {
                    format!(
                        "the reference $({0}) leads to no text: correct its path, or write \\$({0}) if it is not a reference",
                        &after[..end]
                    )
                })?;
                &after[end + 1..]
            }
            (Some(end), Some(before)) => {
                resolved.extend([before, "$(", &after[..end]]);
                &after[end..]
            }
            (None, _) => {
                resolved.extend([before, "$("]);
                after
            }
        };
    }
    Ok(resolved + rest)
}

/// A reference may begin with an operator, which it keeps, and may then lead to a number.
fn value_of(reference: &str, root: &Value, prefix: &[&str], steps: &[String]) -> Option<String> {
    let (operator, path) = Operator::split_off(reference);
    let mut target = Vec::new();
    if !path.starts_with('/') {
        target.extend(
            prefix
                .iter()
                .copied()
                .chain(steps.iter().map(|it| without_anchor(it))),
        );
    }
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(target.pop()),
            step => target.push(step),
        }
    }
    let found =
        target
            .strip_prefix(prefix)?
            .iter()
            .try_fold(root, |parent, step| match parent {
                Value::Array(items) => items.get(step.parse::<usize>().ok()?),
                Value::Object(fields) => fields
                    .iter()
                    .find(|(key, _)| without_anchor(key) == *step)
                    .map(|(_, it)| it),
                _ => None,
            })?;
    let sign = reference.strip_suffix(path)?;
    match found {
        Value::String(text) => Some(format!("{sign}{text}")),
        Value::Number(number) if operator != Operator::Equal => {
            Some(format!("{sign}{:.6}", number.as_f64()?))
        }
        _ => None,
    }
}

fn without_anchor(key: &str) -> &str {
    Anchor::parse(key).map_or(key, |it| it.key)
}
