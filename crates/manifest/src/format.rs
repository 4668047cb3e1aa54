//! Reads a part of a document as a Rust type, and reports every field that does not fit.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::{Path, Segment};

/// Each mistake costs one more pass over the value.
const MOST_MISTAKES: usize = 20;

/// Reads `value`, which is at `path` in its document, and gives `report` the path and the problem of
/// each mistake. The result leaves the mistaken fields out, so that the rest can still be checked.
pub fn deserialize<T: DeserializeOwned>(
    mut value: Value,
    path: &str,
    mut report: impl FnMut(&str, &str),
) -> Option<T> {
    for removed in 0..MOST_MISTAKES {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(read) => return Some(read),
            Err(error) => error,
        };
        let problem = error.inner().to_string();
        // It may be one that was removed here.
        if removed > 0 && problem.starts_with("missing field") {
            break;
        }
        let whole_path = format!("{path}.{}", error.path()).replace(".[", "[");
        report(whole_path.trim_matches('.'), &problem);
        remove_field(&mut value, error.path())?;
    }
    None
}

/// A list's item is never removed, since the later ones would be reported under other indexes.
fn remove_field(value: &mut Value, path: &Path) -> Option<Value> {
    let mut segments = path.iter();
    let Segment::Map { key } = segments.next_back()? else {
        return None;
    };
    let parent = segments.try_fold(value, |parent, segment| match segment {
        Segment::Seq { index } => parent.get_mut(index),
        Segment::Map { key } => parent.get_mut(key),
        Segment::Enum { .. } | Segment::Unknown => None,
    })?;
    parent.as_object_mut()?.remove(key)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Item {
        name: String,
        count: Option<u8>,
    }

    fn read(value: Value) -> (Option<Vec<Item>>, Vec<String>) {
        let mut paths = Vec::new();
        let items = deserialize(value, "items", |path, _| paths.push(path.to_owned()));
        (items, paths)
    }

    #[test]
    fn reports_each_field_and_keeps_the_rest() {
        let (items, paths) = read(json!([{"name": "a", "cuont": 1}, {"name": "b", "count": "x"}]));
        assert_eq!(paths, ["items[0].cuont", "items[1].count"]);
        assert_eq!(items.unwrap()[1].name, "b");
    }

    #[test]
    fn reports_a_mistaken_required_field_once() {
        assert_eq!(
            read(json!([{"name": 1}])),
            (None, vec!["items[0].name".to_owned()])
        );
        assert_eq!(read(json!([{}])), (None, vec!["items[0]".to_owned()]));
    }
}
