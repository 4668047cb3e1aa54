//! The names that a policy's expressions read.

use admission_cel_expressions::{Error, ErrorKind, Value};
use admission_policy::template_path;

/// A bundle holds an input as its number, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    not(feature = "compile"),
    expect(dead_code, reason = "only the loader names them all")
)]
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
    /// These three are an ImageValidatingPolicy's, which sets them before its validations.
    Images,
    Attestors,
    Attestations,
    /// What the PolicyExceptions that match allow, which the evaluator sets before anything else.
    Exceptions,
}

/// The value of each [`Input`], in their order.
pub fn values<'a>(input: &admission_policy::Input<'_, 'a>) -> [Result<Value<'a>, Error>; 12] {
    let resource = &input.attributes.sent;
    let template = template_path(&resource.group, &resource.name);
    let no_authorizer = "it asks the authorizer, which only an API server has";
    [
        Ok(input.object.clone()),
        Ok(input.old_object.clone()),
        Ok(input.request.clone()),
        input.parameter.clone(),
        input.namespace.clone(),
        value_at(&input.object, template),
        value_at(&input.old_object, template),
        Err(Error::new(ErrorKind::Unknown, no_authorizer)),
        Ok(Value::Null),
        Ok(Value::Null),
        Ok(Value::Null),
        Ok(Value::Null),
    ]
}

pub fn value_at<'a>(object: &Value<'a>, path: &[&str]) -> Result<Value<'a>, Error> {
    let missing = |key| Error::new(ErrorKind::Failed, format!("no such key: {key}"));
    let found = path.iter().try_fold(object, |value, key| {
        value.member(key).ok_or_else(|| missing(key))
    });
    found.cloned()
}
