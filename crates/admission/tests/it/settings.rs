//! Reading, slicing and describing the settings document.

use admission::{Reviewer, SectionSchema, Settings, Webhook};
use serde_json::{Value, json};

use crate::widget::{EVERYTHING, NOTHING, WIDGET, Widget};

const FUNCTIONS: [&str; 2] = ["widget", "other"];

fn error_of<const GUARD: usize>(document: &Value) -> String {
    Settings::from_value(document.clone(), &FUNCTIONS)
        .and_then(|settings| Reviewer::new(&settings, |_| Widget::<GUARD>))
        .unwrap_err()
        .to_string()
}

#[test]
fn an_unknown_key_or_a_bad_value_is_named() {
    for (document, start) in [
        (json!([]), "settings: expected an object"),
        (
            json!({"mdoe": "warn"}),
            "mdoe: unknown field `mdoe`, expected one of `mode`, `exemptions`, `excludeResources`, `policies`, `builtins`, `language`, `existingViolations`, `placement`, `allowSecrets`, `registries`, `trustedRoot`, `reports`, or a function's name: widget, other",
        ),
        (
            json!({"mode": "dryrun"}),
            "mode: unknown variant `dryrun`, expected one of `deny`, `warn`, `audit`",
        ),
        (json!({"language": "fr"}), "language: unknown variant `fr`"),
        (
            json!({"existingViolations": "audit"}),
            "existingViolations: unknown variant `audit`",
        ),
        (json!({"widget": "warn"}), "widget: expected an object"),
        (
            json!({"widget": {"sise": 1}}),
            "widget.sise: unknown field `sise`",
        ),
        (
            json!({"widget": {"size": 256}}),
            "widget.size: invalid value: integer `256`",
        ),
        (
            json!({"widget": {"mode": "off"}}),
            "widget.mode: unknown variant `off`",
        ),
        (
            json!({"widget": {"failurePolicy": "fail"}}),
            "widget.failurePolicy: unknown variant `fail`",
        ),
    ] {
        let error = error_of::<NOTHING>(&document);
        assert!(error.starts_with(start), "{error}");
    }
    let error = Settings::from_json("mode: warn", &FUNCTIONS)
        .unwrap_err()
        .to_string();
    assert_eq!(
        error,
        "settings: invalid JSON: expected value at line 1 column 1"
    );
}

#[test]
fn rejects_an_excluded_resource_that_is_wider_or_narrower_than_it_looks() {
    for (entry, start) in [
        (json!({}), ": give kinds, namespaces or names"),
        (json!({"kinds": []}), ": kinds: the list is empty"),
        (
            json!({"kinds": ["Pod"], "names": null}),
            ".names: the key has no value",
        ),
        (
            json!({"kinds": ["pods"]}),
            r#".kinds[0]: "pods" names no kind"#,
        ),
        (
            json!("[Pod,shop]"),
            r#": "[Pod,shop]" is not [KIND,NAMESPACE,NAME]"#,
        ),
    ] {
        let error = error_of::<NOTHING>(&json!({"excludeResources": [entry]}));
        assert!(
            error.starts_with(&format!("excludeResources[0]{start}")),
            "{error}"
        );
    }
}

#[test]
fn rejects_an_exemption_that_is_wider_or_narrower_than_it_looks() {
    for (exemption, start) in [
        (json!({"users": ["a"]}), ": missing field `reason`"),
        (
            json!({"reason": " ", "users": ["a"]}),
            ": reason must say why",
        ),
        (json!({"reason": "r"}), ": give namespaces, names, users"),
        (
            json!({"reason": "r", "namespaceSelector": {}}),
            ": namespaceSelector is empty",
        ),
        (
            json!({"reason": "r", "labels": {"a": "b"}}),
            ".labels: unknown field `labels`",
        ),
        (
            json!({"reason": "r", "users": ["a"], "namespaces": []}),
            ".namespaces: the list is empty",
        ),
        (
            json!({"reason": "r", "users": [""]}),
            ".users: an empty pattern",
        ),
        (
            json!({"reason": "r", "names": ["a"]}),
            ": names needs namespaces",
        ),
        (
            json!({"reason": "r", "names": ["a"], "namespaces": ["**"]}),
            ": names needs namespaces",
        ),
        (
            json!({"reason": "r", "names": ["a"], "webhooks": ["widget"]}),
            ": names needs namespaces",
        ),
        (
            json!({"reason": "r", "serviceAccounts": ["a"]}),
            r#": serviceAccounts: "a" is not namespace/name"#,
        ),
        (
            json!({"reason": "r", "users": ["a"], "webhooks": []}),
            ": webhooks: the list is empty",
        ),
        (
            json!({"reason": "r", "users": ["a"], "webhooks": ["w"]}),
            r#": webhooks: unknown function "w""#,
        ),
        (
            json!({"reason": "r", "users": ["a"], "expires": "soon"}),
            ".expires: expected 2030-01-31 or",
        ),
        (
            json!({"reason": "r", "users": ["a"], "expires": "2030-01-31T12:00:00"}),
            ".expires: expected",
        ),
    ] {
        let error = error_of::<NOTHING>(&json!({"exemptions": [exemption]}));
        assert!(
            error.starts_with(&format!("exemptions[0]{start}")),
            "{error}"
        );
    }
    let never =
        json!({"exemptions": [{"reason": "r", "namespaces": ["a"], "webhooks": ["widget"]}]});
    assert_eq!(
        error_of::<EVERYTHING>(&never),
        "exemptions[0]: namespaces can never match: a Widget has none"
    );
}

#[test]
fn a_blank_key_does_not_widen_an_exemption() {
    for key in [
        "namespaces",
        "names",
        "users",
        "groups",
        "serviceAccounts",
        "webhooks",
        "expires",
    ] {
        let mut exemption = json!({"reason": "r", "namespaces": ["a"], "users": ["a"]});
        exemption[key] = Value::Null;
        let expected =
            format!("exemptions[0].{key}: the key has no value; fill it or leave it out");
        assert_eq!(
            error_of::<NOTHING>(&json!({"exemptions": [exemption]})),
            expected
        );
    }
}

#[test]
fn accepts_blanks_and_ignores_other_functions_sections() {
    for text in [
        "",
        " \n",
        "null",
        r#"{"widget": null, "exemptions": null}"#,
        r#"{"other": {"x": 1}}"#,
    ] {
        let settings = Settings::from_json(text, &FUNCTIONS).unwrap();
        assert_eq!(settings.slice(&WIDGET), json!({}));
        assert!(Reviewer::new(&settings, |_| Widget::<NOTHING>).is_ok());
    }
}

#[test]
fn a_slice_holds_only_what_bears_on_its_function_and_reads_back() {
    let general = json!({"reason": "all", "users": ["a*"], "expires": "2031-01-01T00:00:00Z"});
    let own = json!({"reason": "both", "groups": ["g"], "webhooks": ["widget"]});
    let document = json!({
        "mode": "warn",
        "language": "zh",
        "exemptions": [
            general,
            {"reason": "theirs", "users": ["b"], "webhooks": ["other"]},
            {"reason": "both", "groups": ["g"], "webhooks": ["other", "widget"]},
        ],
        "widget": {"size": 3, "failurePolicy": "Fail"},
        "other": {"x": 1},
    });
    let settings = Settings::from_value(document, &FUNCTIONS).unwrap();

    let slice = settings.slice(&WIDGET);
    let section = json!({"size": 3});
    assert_eq!(
        slice,
        json!({"mode": "warn", "language": "zh", "exemptions": [general, own], "widget": section})
    );
    assert_eq!(
        Settings::from_value(slice.clone(), &["widget"])
            .unwrap()
            .slice(&WIDGET),
        slice
    );

    let guarded = settings.slice(&Widget::<EVERYTHING>::SPEC);
    assert_eq!(
        guarded,
        json!({"language": "zh", "exemptions": [own], "widget": section})
    );
}

#[test]
fn the_schema_describes_each_section() {
    let schema = Settings::schema([SectionSchema::of::<crate::widget::Own>(
        &crate::widget::WIDGET,
    )]);
    let keys: Vec<_> = schema["properties"]["widget"]["properties"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(keys, ["enabled", "failurePolicy", "mode", "size"]);
    assert_eq!(schema["additionalProperties"], false);
    let exemption = &schema["properties"]["exemptions"]["items"]["properties"];
    assert_eq!(exemption["webhooks"]["items"]["enum"], json!(["widget"]));
    assert_eq!(exemption["users"]["type"], "array");
    assert_eq!(
        schema["properties"]["exemptions"]["items"]["required"],
        json!(["reason"])
    );
    assert_eq!(exemption["users"]["items"], json!({"type": "string"}));
}

#[test]
fn what_only_admitctl_needs_is_kept_for_it() {
    let written = json!({"widget": {"enabled": false, "failurePolicy": "Ignore"}});
    let settings = Settings::from_value(written.clone(), &["widget", "other"]).unwrap();
    let ignore = Some(admission::FailurePolicy::Ignore);
    assert_eq!(settings.installation("widget"), (Some(false), ignore));
    assert_eq!(settings.installation("other"), (None, None));
    assert_eq!(
        crate::widget::widget::<0>(written).asked_failure_policy(),
        ignore
    );
}
