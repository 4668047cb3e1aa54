//! What is reviewed: a request's object, or one that an ExpansionTemplate has generated from it.

use admission::Operation;
use admission_policy::Input;
use admission_value::Value;
use serde::{Deserialize, Serialize};

/// Where an object comes from, as `match.source` names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Source {
    #[default]
    All,
    Original,
    Generated,
}

#[derive(Clone)]
pub struct Review<'a> {
    /// The request, without its objects.
    pub request: Value<'a>,
    /// In a DELETE it is the old object, as in Gatekeeper.
    pub object: Value<'a>,
    pub old_object: Value<'a>,
    pub source: Source,
}

impl<'a> Review<'a> {
    pub fn of(input: &Input<'_, 'a>) -> Self {
        let object = match input.attributes.operation {
            Operation::Delete => &input.old_object,
            _ => &input.object,
        };
        // One of gator's suites says exactly what the templates see of the request.
        let given = input.context.test_values_of(&input.rule.name);
        Self {
            request: given.member("review").unwrap_or(&input.request).clone(),
            object: object.clone(),
            old_object: input.old_object.clone(),
            source: Source::Original,
        }
    }

    /// Gatekeeper reviews a generated object with no operation and no user.
    pub fn of_generated(object: Value<'a>) -> Self {
        let mut review = Self {
            request: Value::Null,
            object,
            old_object: Value::Null,
            source: Source::Generated,
        };
        let text = |text: &str| Value::from(text.to_owned());
        let [group, version, kind] = review.kind().map(text);
        let mut members = vec![
            (
                "kind",
                object_of([("group", group), ("version", version), ("kind", kind)]),
            ),
            ("name", text(metadata(&review.object, "name"))),
            ("operation", text("")),
            ("userInfo", object_of([])),
        ];
        let namespace = Some(review.namespace()).filter(|it| !it.is_empty());
        members.extend(namespace.map(|it| ("namespace", text(it))));
        review.request = object_of(members);
        review
    }

    /// The object's group, version and kind.
    pub fn kind(&self) -> [&str; 3] {
        let api_version = text_at(&self.object, "apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        [group, version, text_at(&self.object, "kind")]
    }

    pub fn is_of_a_namespace(&self) -> bool {
        matches!(self.kind(), ["", _, "Namespace"])
    }

    /// The namespace that the object is in. It is empty for a Namespace.
    pub fn namespace(&self) -> &str {
        match text_at(&self.request, "namespace") {
            _ if self.is_of_a_namespace() => "",
            "" => metadata(&self.object, "namespace"),
            namespace => namespace,
        }
    }

    pub fn operation(&self) -> &str {
        text_at(&self.request, "operation")
    }
}

pub fn object_of<'a>(members: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Value<'a> {
    Value::object(members.into_iter().map(|(key, value)| (key.into(), value)))
}

/// The string under `key`, or nothing.
pub fn text_at<'v>(value: &'v Value<'_>, key: &str) -> &'v str {
    (value.member(key).and_then(Value::as_str)).unwrap_or_default()
}

/// The string under `key` in an object's `metadata`, or nothing.
pub fn metadata<'v>(object: &'v Value<'_>, key: &str) -> &'v str {
    (object.member("metadata")).map_or("", |it| text_at(it, key))
}
