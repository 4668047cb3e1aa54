//! The variables `request`, `serviceAccountName` and `serviceAccountNamespace`.

use std::rc::Rc;
use std::sync::LazyLock;

use admission_cel_tree::{Cases, Comparison, Expr};
use admission_patch::Schema;
use serde_json::json;

use super::requests::request;
use super::shape::Shape;
use super::value::{Form, NULL, Value, Values};
use super::variables::Variables;
use crate::matching::roles::SERVICE_ACCOUNT_PREFIX;
use crate::variables::Syntax;

impl Variables<'_> {
    pub fn request(&self, syntax: Syntax) -> Value {
        static USER_INFO: LazyLock<Schema> = LazyLock::new(|| {
            let strings = json!({"list": "string"});
            let fields = json!({"username": "string", "uid": "string", "groups": strings, "extra": {"map": {"others": strings}}});
            serde_json::from_value(json!({"map": {"fields": fields}})).expect("it is a schema")
        });
        let text = |it: Expr| Values::from(Value::String(it, Form::Free));
        let strings = |name, keys: [&str; 3]| {
            let members =
                keys.map(|key| (key.to_owned(), text(request().member(name).member(key))));
            Values::from(Value::Members(Rc::new(members.into())))
        };
        let if_set = |name, is_set, form| {
            Cases::choose(
                is_set,
                Value::String(request().member(name), form),
                Value::NotFound,
            )
        };
        let optional = |name| (name, if_set(name, request().has(name), Form::Free));
        let object = if syntax == Syntax::Braces {
            self.subject()
        } else {
            &self.object
        };
        let members = [
            ("operation", Value::Constant(json!(self.operation)).into()),
            ("object", object.clone().into()),
            ("oldObject", self.old_object.clone().into()),
            ("kind", strings("kind", ["group", "version", "kind"])),
            (
                "requestKind",
                strings("requestKind", ["group", "version", "kind"]),
            ),
            (
                "resource",
                strings("resource", ["group", "version", "resource"]),
            ),
            (
                "requestResource",
                strings("requestResource", ["group", "version", "resource"]),
            ),
            (
                "namespace",
                if_set("namespace", self.class.has_namespace(), Form::Name),
            ),
            optional("name"),
            optional("subResource"),
            optional("requestSubResource"),
            (
                "dryRun",
                Value::bool(request().member("dryRun").equals(true)),
            ),
            (
                "userInfo",
                Value::Map(request().member("userInfo"), Shape::of(&USER_INFO)).into(),
            ),
            (
                "options",
                Cases::choose(
                    request().has("options"),
                    Value::Any(request().member("options")),
                    NULL,
                ),
            ),
            (
                "uid",
                Value::untranslatable("it reads request.uid, which only a webhook is given").into(),
            ),
            (
                "roles",
                Value::untranslatable("it looks up the user's roles").into(),
            ),
            (
                "clusterRoles",
                Value::untranslatable("it looks up the user's roles").into(),
            ),
        ];
        Value::Members(Rc::new(
            members
                .into_iter()
                .map(|(key, it)| (key.to_owned(), it))
                .collect(),
        ))
    }

    /// The part at `place` of `system:serviceaccount:NAMESPACE:NAME`. It is empty for any other user.
    pub fn service_account(place: i64) -> Value {
        let user = request().member("userInfo").member_or("username", "");
        let parts = user.call("split", [":".into(), 4.into()]);
        let has_both = parts.apply("size").compare(Comparison::Equal, 4);
        let is_one = user.call("startsWith", [SERVICE_ACCOUNT_PREFIX.into()]) & has_both;
        Value::string(Expr::choose(is_one, parts.index(place), ""))
    }
}
