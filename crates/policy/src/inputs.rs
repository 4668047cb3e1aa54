//! The names that a policy's expressions read.

use admission::Request;
use admission_cel_expressions::{Error, ErrorKind, Value};

use crate::CONTROLLERS;
use crate::matching::Attributes;

/// What `request` holds.
const REQUEST_KEYS: [&str; 12] = [
    "dryRun",
    "kind",
    "name",
    "namespace",
    "operation",
    "options",
    "requestKind",
    "requestResource",
    "requestSubResource",
    "resource",
    "subResource",
    "userInfo",
];

/// A bundle holds an input as its number, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "most are the expressions' own names")]
pub enum Input {
    Object,
    OldObject,
    Request,
    Params,
    NamespaceObject,
    /// For autogen: a controller's pod template, or else the object itself.
    Pod,
    OldPod,
    Authorizer,
}

pub(crate) type Inputs<'a> = [Result<Value<'a>, Error>; 8];

/// They are made once for a review, so what one policy has split, the next finds split.
pub(crate) fn of<'a>(request: &Request<'a>, attributes: &Attributes<'_>) -> Inputs<'a> {
    let [object, old] =
        ["object", "oldObject"].map(|key| request.member(key).map_or(Value::Null, Value::from));
    let members = REQUEST_KEYS
        .iter()
        .filter_map(|key| Some(((*key).into(), request.member(key)?.into())));
    let (pod, old_pod) = (pod_in(&object, attributes), pod_in(&old, attributes));
    [
        Ok(object),
        Ok(old),
        Ok(Value::object(members)),
        Ok(Value::Null),
        Ok(Value::Null),
        pod,
        old_pod,
        Err(Error::new(
            ErrorKind::Unknown,
            "it asks the authorizer, which only an API server has",
        )),
    ]
}

/// Where a controller has its pod template. The path is empty for any other resource.
pub fn template_path(group: &str, resource: &str) -> &'static [&'static str] {
    match (group, resource) {
        ("batch", "cronjobs") => &["spec", "jobTemplate", "spec", "template"],
        resource if CONTROLLERS.contains(&resource) => &["spec", "template"],
        _ => &[],
    }
}

pub(crate) fn pod_in<'a>(
    object: &Value<'a>,
    attributes: &Attributes<'_>,
) -> Result<Value<'a>, Error> {
    value_at(
        object,
        template_path(&attributes.sent.group, &attributes.sent.name),
    )
}

pub(crate) fn value_at<'a>(object: &Value<'a>, path: &[&str]) -> Result<Value<'a>, Error> {
    let missing = |key| Error::new(ErrorKind::Failed, format!("no such key: {key}"));
    let found = path.iter().try_fold(object, |value, key| {
        value.member(key).ok_or_else(|| missing(key))
    });
    found.cloned()
}
