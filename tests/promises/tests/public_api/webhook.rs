//! `admission`: writing a webhook, configuring it and testing it.

use std::borrow::Cow;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::time::Instant;

use admission::{
    Context, Decision, FailurePolicy, Field, Guard, Judgement, Language, Mode, PROBE_LABEL,
    Quantity, Registration, Request, Reviewer, Role, SectionSchema, Settings, SettingsError,
    Unreadable, Violation, Webhook, testing,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A user's webhook, with only what the trait required.
pub struct Widgets;

#[derive(Deserialize, JsonSchema)]
pub struct WidgetSettings {}

impl Webhook for Widgets {
    const REGISTRATION: Registration = Registration {
        function: "widget-validate",
        name: "vwidget.example.com",
        path: "/validate-widget",
        role: Role::Validate,
        group: "example.com",
        version: "v1",
        kind: "Widget",
        resource: "widgets",
        scale: false,
        namespaced: true,
        timeout_seconds: 10_u8,
        guard: Guard::Nothing,
    };

    type Settings = WidgetSettings;

    async fn judge(&self, request: &Request<'_>, context: &Context) -> Judgement {
        let _: (Timestamp, Instant) = (context.now, context.deadline);
        let (Language::En | Language::Zh) = context.language;
        context.inspect(request, |widget: &Field<'_>, judgement: &mut Judgement| {
            let size = widget.get("size");
            if judgement.read(size.int32()) == Some(None) {
                judgement.violate(Violation::denied("size", size, "needs a size"));
            }
        })
    }
}

#[test]
fn a_webhook_written_against_the_release_still_judges() {
    let reviewer = testing::reviewer(json!({}), |_| Widgets).unwrap();
    let decide =
        |widget| testing::decide(&reviewer, &testing::create(&Widgets::REGISTRATION, widget));

    assert!(decide(json!({"size": 1})).is_allowed());
    assert_eq!(decide(json!({})).message(), Some("needs a size"));
    assert_eq!(PROBE_LABEL, "lambda-admission/probe");
}

fn registration(registration: Registration) {
    let _: fn(&Widgets) -> bool = Widgets::has_side_effects;
    let _: fn(&Registration) -> String = Registration::api_version;
    let (Role::Mutate {
        reinvoke: true | false,
    }
    | Role::Validate) = registration.role;
    let (Guard::Nothing | Guard::Immutability | Guard::Everything) = registration.guard;
    implements!(Registration: Copy + Debug + Eq);
    implements!(Role: Copy + Debug + Eq);
    implements!(Guard: Copy + Debug + Eq);
    implements!(Context: Copy + Debug + Send + Sync);
}

fn judgement(violation: Violation) {
    let _: fn(&mut Judgement, Violation) = Judgement::violate;
    let _: fn(&mut Judgement, Result<u8, Unreadable>) -> Option<u8> = Judgement::read;
    let _: fn(&mut Judgement, &'static str) = Judgement::warn;
    let _: fn(&mut Judgement, &Field<'_>, bool) = Judgement::set;
    implements!(Judgement: Debug + Default + From<Violation> + From<Unreadable> + Send);

    let _: (&'static str, Cow<'static, str>) = (violation.rule, violation.fix);
    let _: [String; 2] = [violation.field, violation.message];
    let _: [fn(&'static str, char, &'static str) -> Violation; 2] =
        [Violation::denied, Violation::forbidden];
    let _: fn(char, &'static str) -> Violation = Violation::lookup_failed;
    let _: fn(&'static str, char, &str) -> Violation = Violation::required;
    let _: fn(&'static str, char, u8, &str) -> Violation = Violation::invalid;
    let _: fn(&'static str, char, &Quantity, &str) -> Violation = Violation::invalid_quantity;
    let _: [fn(Violation, String) -> Violation; 2] = [Violation::fix, Violation::fix_in_warning];
    let _: fn(Violation) -> Violation = Violation::immutability;
    let _: fn(Violation, bool) -> Violation = Violation::easing;
    let _: [fn(&Violation) -> bool; 2] = [Violation::is_failed_lookup, Violation::is_panic];
    implements!(Violation: Clone + Debug + Display + Eq + From<Unreadable> + Send + Sync);
}

fn reviewer<'a>(
    reviewer: &'a Reviewer,
    request: &'a Request<'a>,
) -> impl Future<Output = Decision> + Send {
    let _: Result<Reviewer, SettingsError> = Reviewer::new(&Settings::default(), |_| Widgets);
    let _: fn(&Reviewer) -> &Registration = Reviewer::registration;
    let _: [fn(&Reviewer) -> bool; 2] = [Reviewer::enforces, Reviewer::has_side_effects];
    let _: fn(&Reviewer) -> Vec<String> = Reviewer::exempt_namespaces;
    let (FailurePolicy::Fail | FailurePolicy::Ignore) = reviewer.failure_policy();
    implements!(Reviewer: Debug + Send + Sync);
    reviewer.review(request, Timestamp::UNIX_EPOCH, Instant::now())
}

fn settings(mode: Mode) {
    let _: fn(&str, &[&str]) -> Result<Settings, SettingsError> = Settings::from_json;
    let _: fn(Value, &[&str]) -> Result<Settings, SettingsError> = Settings::from_value;
    let _: fn(&Settings, &Registration) -> Value = Settings::slice;
    let _: Value = Settings::schema([SectionSchema::of::<Widgets>()]);
    let (Mode::Deny | Mode::Warn | Mode::Audit) = mode;
    let _: fn(Mode) -> &'static str = Mode::name;
    implements!(Settings: Clone + Debug + Default + Send + Sync);
    implements!(SettingsError: Error + Send + Sync);
    implements!(SectionSchema: Debug);
    implements!(Mode: Copy + Debug + Default + DeserializeOwned + Eq + JsonSchema + Serialize);
    implements!(Language: Copy + Debug + Default + DeserializeOwned + Eq + JsonSchema + Serialize);
    implements!(FailurePolicy: Copy + Debug + DeserializeOwned + Eq + JsonSchema + Serialize);
}

fn test_helpers() {
    let _: &str = testing::NOW;
    let _: Result<Reviewer, SettingsError> = testing::reviewer(Value::Null, |_| Widgets);
    let _: fn(&Registration, Value) -> Value = testing::create;
    let _: fn(&Registration, Value, Value) -> Value = testing::update;
    let _: fn(&Reviewer, &Value) -> Decision = testing::decide;
    let _: fn(&Reviewer, &str) -> Decision = testing::decide_text;
    let _: fn(&Decision) -> Value = testing::response;
    let _: fn(Value, &[(&str, Value)]) -> Value = testing::with;
}
