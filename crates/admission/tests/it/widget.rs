//! A webhook that does whatever its object asks for.

use admission::testing::{create, decide, reviewer};
use admission::{
    Context, Decision, Evaluation, Guard, Request, Reviewer, Role, Violation, Webhook, WebhookSpec,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub const NOTHING: usize = 0;
pub const IMMUTABILITY: usize = 1;
pub const EVERYTHING: usize = 2;
pub const WIDGET: WebhookSpec = Widget::<NOTHING>::SPEC;

pub struct Widget<const GUARD: usize>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Own {
    size: u8,
}

impl<const GUARD: usize> Webhook for Widget<GUARD> {
    const SPEC: WebhookSpec = WebhookSpec {
        function: "widget",
        name: "widget.example.com",
        path: "/widget",
        role: Role::Validate,
        group: "example.com",
        version: "v1",
        kind: "Widget",
        resource: "widgets",
        scale: false,
        namespaced: GUARD != EVERYTHING,
        timeout_seconds: 10,
        guard: [Guard::Nothing, Guard::Immutability, Guard::Everything][GUARD],
    };

    type Settings = Own;

    async fn evaluate(&self, request: &Request<'_>, context: &Context) -> Evaluation {
        let spec = request.object().get("spec");
        assert!(spec.get("panic").is_absent() || spec.has_object().is_err());
        if spec.get("frozen").boolean() == Ok(Some(true)) {
            return Violation::forbidden("frozen", "spec.frozen", "it is frozen")
                .immutability()
                .into();
        }
        context.inspect(request, |object, evaluation| {
            let spec = object.get("spec");
            for list in [spec.get("bad"), spec.get("template").get("bad")] {
                for item in evaluation.read(list.items()).into_iter().flatten() {
                    if let Some(text) = evaluation.read(item.string()).flatten() {
                        let value = admission::quote(&text);
                        evaluation.violate(Violation::invalid("bad", &item, value, "is bad"));
                    }
                }
            }
            if let Ok(Some(advice)) = spec.get("advice").string() {
                evaluation.warn(advice);
            }
            if spec.get("patch").boolean() == Ok(Some(true)) {
                evaluation.set(&object.get("metadata").get("labels").get("a/b~c"), "set");
            }
        })
    }
}

pub fn widget<const GUARD: usize>(settings: Value) -> Reviewer {
    reviewer(settings, |_| Widget::<GUARD>).unwrap()
}

pub fn creating(spec: Value) -> Value {
    create(&WIDGET, json!({"spec": spec}))
}

pub fn by_default(review: &Value) -> Decision {
    decide(&widget::<NOTHING>(json!({})), review)
}
