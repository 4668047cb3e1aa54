//! What is kept of an object that a policy has looked up.

use admission::Raw;
use admission_cluster::{Collection, Error};
use admission_value::Projection;
use serde_json::json;
use serde_json::value::RawValue;

/// The object as policies see it, cut down to what they read.
pub(crate) fn needed_part(
    object: &RawValue,
    from: Collection<'_>,
    list_kind: &str,
    reads: &Projection,
) -> Result<Box<RawValue>, Error> {
    let would_see_trimming = reads.keeps("apiVersion")
        || reads.keeps("kind")
        || reads.of_field("metadata").keeps("managedFields");
    let trimmed = would_see_trimming
        .then(|| trimmed(object, from, list_kind.trim_end_matches("List")).ok_or(Error::Unreadable))
        .transpose()?;
    let mut kept = String::new();
    reads.write(trimmed.as_deref().unwrap_or(object).into(), &mut kept);
    RawValue::from_string(kept).map_err(|_| Error::Unreadable)
}

/// With the types that a list's items lack, and without `managedFields`, which is most of an object.
fn trimmed(object: &RawValue, from: Collection<'_>, kind: &str) -> Option<Box<RawValue>> {
    let entry = |key: &str, value: &str| format!("{}:{value}", json!(key));
    let braced = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    let (members, mut entries) = (Raw::from(object).members()?, Vec::new());
    let lacks = |name| !members.iter().any(|(key, _)| key == name);
    if lacks("apiVersion") {
        let api_version = [from.group, from.version].join("/");
        entries.push(entry(
            "apiVersion",
            &json!(api_version.trim_start_matches('/')).to_string(),
        ));
    }
    if lacks("kind") {
        entries.push(entry("kind", &json!(kind).to_string()));
    }
    for (key, value) in members {
        entries.push(if key == "metadata" {
            let kept = value
                .members()?
                .into_iter()
                .filter(|(key, _)| key != "managedFields");
            entry(
                &key,
                &braced(kept.map(|(key, value)| entry(&key, value.text())).collect()),
            )
        } else {
            entry(&key, value.text())
        });
    }
    RawValue::from_string(braced(entries)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lists_item_has_its_types_and_no_managed_fields_whatever_is_read() {
        let item = r#"{"metadata":{"name":"a","managedFields":[1]},"data":{"k":"v"}}"#;
        let item = RawValue::from_string(item.to_owned()).unwrap();
        let from = Collection {
            group: "",
            version: "v1",
            resource: "configmaps",
            namespace: None,
        };
        let whole = |name| Projection::field(name, Projection::Whole);
        for (reads, expected) in [
            (whole("data"), r#"{"data":{"k":"v"}}"#),
            (whole("apiVersion"), r#"{"apiVersion":"v1"}"#),
            (
                Projection::field("kind", Projection::Nothing),
                r#"{"kind":null}"#,
            ),
            (whole("metadata"), r#"{"metadata":{"name":"a"}}"#),
            (
                Projection::field("metadata", whole("managedFields")),
                r#"{"metadata":{}}"#,
            ),
        ] {
            let kept = needed_part(&item, from, "ConfigMapList", &reads).unwrap();
            assert_eq!(kept.get(), expected);
        }
    }
}
