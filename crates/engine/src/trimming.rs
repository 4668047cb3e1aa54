//! What is kept of an object that a policy has looked up.

use std::collections::BTreeMap;

use admission_cluster::{Collection, Error};
use admission_value::Projection;
use serde_json::value::{RawValue, to_raw_value};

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
    let members = |json| serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok();
    let mut all = members(object.get())?;
    let mut metadata =
        (all.get("metadata")).map_or(Some(BTreeMap::new()), |it| members(it.get()))?;
    metadata.remove("managedFields");
    let api_version = [from.group, from.version].join("/");
    let api_version = to_raw_value(api_version.trim_start_matches('/')).ok()?;
    let (kind, metadata) = (to_raw_value(kind).ok()?, to_raw_value(&metadata).ok()?);
    all.entry("apiVersion".to_owned()).or_insert(&api_version);
    all.entry("kind".to_owned()).or_insert(&kind);
    all.insert("metadata".to_owned(), &metadata);
    to_raw_value(&all).ok()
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
