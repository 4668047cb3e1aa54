//! Finds every mistake in a settings document, though reading one stops at the first.

use std::collections::BTreeMap;

use admission::SettingsError;
use serde_json::Value;

use super::SettingsFile;

/// Takes one bad setting after the other out of `document`, until the rest can be read.
pub fn take_out(document: &mut Value) -> Vec<anyhow::Error> {
    let (mut mistakes, mut removed) = (Vec::new(), RemovedEntries::new());
    while let Err(mut error) = SettingsFile::from_value(document.clone()) {
        let as_written = error.downcast_mut::<SettingsError>().and_then(|it| {
            it.key = remove(document, &it.key, 0, &mut removed)?;
            Some(())
        });
        if as_written.is_none() {
            *document = Value::Null;
        }
        mistakes.push(error);
    }
    mistakes
}

/// By the path of a list: the index that each of its removed entries had at the time.
type RemovedEntries = BTreeMap<String, Vec<usize>>;

/// Removes the setting at `path`, or the list's entry that it is in. `value` is what the first
/// `start` bytes of `path` lead to. It gives `path` with the index that the entry has in the file.
fn remove(
    value: &mut Value,
    path: &str,
    start: usize,
    removed: &mut RemovedEntries,
) -> Option<String> {
    let (parent, rest) = path.split_at(start);
    match value {
        Value::Array(entries) => {
            let (index, rest) = rest.strip_prefix('[')?.split_once(']')?;
            let index = index.parse().ok().filter(|it| *it < entries.len())?;
            entries.remove(index);
            let earlier = removed.entry(parent.to_owned()).or_default();
            let put_back = |index, gap: &usize| index + usize::from(*gap <= index);
            let in_the_file = earlier.iter().rfold(index, put_back);
            earlier.push(index);
            Some(format!("{parent}[{in_the_file}]{rest}"))
        }
        Value::Object(members) => {
            let rest = rest.strip_prefix('.').unwrap_or(rest);
            // A key may have dots of its own.
            let leads_there = |key: &&String| {
                let after = rest.strip_prefix(*key);
                after.is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']))
            };
            let key = members.keys().filter(leads_there).max()?.clone();
            let end = path.len() - rest.len() + key.len();
            remove(&mut members[&key], path, end, removed)
                .or_else(|| members.remove(&key).map(|_| path.to_owned()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn keys_of_mistakes(document: &mut Value) -> Vec<String> {
        let errors = take_out(document).into_iter();
        let key = |it: anyhow::Error| it.downcast::<SettingsError>().unwrap().key;
        let mut keys = Vec::from_iter(errors.map(key));
        keys.sort();
        keys
    }

    #[test]
    fn finds_each_bad_key_and_keeps_the_rest() {
        let mut document = json!({
            "mode": "block",
            "mode.x": 1,
            "language": "zh",
            "deployment-mutate": 3,
            "neoset-validate": {"maxReplica": 1, "mode": "loud", "enabled": true},
        });
        let expected = [
            "deployment-mutate",
            "mode",
            "mode.x",
            "neoset-validate.maxReplica",
            "neoset-validate.mode",
        ];
        assert_eq!(keys_of_mistakes(&mut document), expected);
        let rest = json!({"language": "zh", "neoset-validate": {"enabled": true}});
        assert_eq!(document, rest);
    }

    #[test]
    fn counts_entries_as_the_file_does() {
        let good = json!({"namespaces": ["a"], "reason": "r"});
        let typo = json!({"namespace": ["a"]});
        // The empty ones are found only once the others can be read.
        let mut document = json!({"exemptions": [{}, typo, good, typo, {}, good]});
        let expected = [
            "exemptions[0]",
            "exemptions[1].namespace",
            "exemptions[3].namespace",
            "exemptions[4]",
        ];
        assert_eq!(keys_of_mistakes(&mut document), expected);
        assert_eq!(document, json!({"exemptions": [good, good]}));
    }

    #[test]
    fn gives_up_on_what_has_no_keys() {
        assert_eq!(keys_of_mistakes(&mut json!(["mode"])), ["settings"]);
    }
}
