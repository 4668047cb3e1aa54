//! Reading JSON of any shape, and writing it as YAML.

use admission::unstructured::items;
use anyhow::Result;
use serde_json::Value;

/// The string at a JSON Pointer, or nothing.
pub fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    (value.pointer(pointer).and_then(Value::as_str)).unwrap_or_default()
}

/// `value` and all that is inside it.
pub fn descendants(value: &Value) -> Vec<&Value> {
    let (mut all, mut next) = (vec![value], 0);
    while let Some(&parent) = all.get(next) {
        all.extend(
            items(parent)
                .iter()
                .chain(parent.as_object().into_iter().flat_map(|it| it.values())),
        );
        next += 1;
    }
    all
}

/// YAML that kubectl and admitctl read back as `value`, or else JSON, which is YAML too.
pub fn to_yaml(value: &Value) -> Result<String> {
    let yaml = serde_saphyr::to_string(value)?;
    let read = admission_manifest::documents(&yaml);
    Ok(
        match read.is_ok_and(|it| it == std::slice::from_ref(value)) {
            true => yaml,
            false => format!("{value:#}\n"),
        },
    )
}

/// `text` as one line of a YAML comment.
pub fn comment(text: &str) -> String {
    format!("# {}\n", admission::printable(text))
}
