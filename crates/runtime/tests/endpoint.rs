//! The HTTP checks and the log line.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

use std::cell::RefCell;
use std::io::{self, Write};

use admission::testing::{create, reviewer};
use admission::{Context, Evaluation, Guard, Request, Role, Violation, Webhook, WebhookSpec};
use admission_runtime::{Call, Endpoint, MAX_BODY_BYTES, init_logging};
use http::Response;
use serde_json::{Map, Value, json};

/// Does what its object's `do` says.
struct Obedient;

impl Webhook for Obedient {
    const SPEC: WebhookSpec = WebhookSpec {
        function: "obedient",
        name: "obedient.example.com",
        path: "/obey",
        role: Role::Validate,
        group: "example.com",
        version: "v1",
        kind: "Order",
        resource: "orders",
        scale: false,
        namespaced: true,
        timeout_seconds: 10,
        guard: Guard::Nothing,
    };

    type Settings = Map<String, Value>;

    async fn evaluate(&self, request: &Request<'_>, _: &Context) -> Evaluation {
        match request.object().get("do").string().unwrap().as_deref() {
            None => Evaluation::default(),
            Some("deny") => Violation::forbidden("no", "do", "hunter2 is refused").into(),
            Some("fail") => Violation::lookup_failed("do", "could not look: 503").into(),
            Some(other) => panic!("{other}"),
        }
    }
}

thread_local!(static LOG: RefCell<Vec<u8>> = RefCell::default());

/// Keeps each test's lines apart.
struct ThreadLog;

impl Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn endpoint(settings: Value) -> Endpoint {
    init_logging(|| ThreadLog);
    Endpoint::new(
        reviewer(settings, |_| Obedient).unwrap(),
        "hush".parse().unwrap(),
    )
}

fn order(what: Option<&str>) -> Value {
    create(&Obedient::SPEC, json!({"do": what, "env": "hunter2"}))
}

fn post(body: &[u8]) -> Call<'_> {
    let content_type = Some("application/json");
    Call {
        method: "POST",
        path: "/obey/hush",
        query: "",
        content_type,
        body,
        time_left: None,
    }
}

/// The response and the lines logged, which must hold neither the object nor the secret.
fn send(endpoint: &Endpoint, call: Call<'_>) -> (Response<String>, Vec<Value>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let response = runtime.block_on(endpoint.respond(call));
    let log = String::from_utf8(LOG.take()).unwrap();
    assert!(!log.contains("hunter2") && !log.contains("hush"), "{log}");
    (
        response,
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    )
}

fn log_line(endpoint: &Endpoint, review: &Value) -> Value {
    let (_, mut lines) = send(endpoint, post(review.to_string().as_bytes()));
    assert_eq!(lines.len(), 1);
    lines.remove(0)
}

#[test]
fn checks_the_path_then_the_method_the_type_the_size_and_the_body() {
    let endpoint = endpoint(json!({}));
    let review = order(None).to_string();
    let largest = review.clone() + &" ".repeat(MAX_BODY_BYTES - review.len());
    let too_large = largest.clone() + " ";
    let (good, huge) = (post(review.as_bytes()), post(too_large.as_bytes()));
    let typed = |content_type| Call {
        content_type,
        ..good
    };
    for (call, status) in [
        (
            Call {
                path: "/obey",
                method: "GET",
                content_type: None,
                ..huge
            },
            404,
        ),
        (
            Call {
                method: "GET",
                content_type: None,
                ..huge
            },
            405,
        ),
        (
            Call {
                content_type: None,
                ..huge
            },
            415,
        ),
        (typed(Some("application/json-patch+json")), 415),
        (huge, 413),
        (post(b"{}"), 400),
        (post(b"\xff"), 400),
        (post(br#"{"request": "hunter2"}"#), 400),
        (typed(Some("Application/JSON ; charset=utf-8")), 200),
        (post(largest.as_bytes()), 200),
    ] {
        let (response, lines) = send(&endpoint, call);
        assert_eq!(response.status(), status);
        assert_eq!(lines.len(), 1);
        assert_eq!(
            lines[0]["httpStatus"].as_u64().unwrap_or(200),
            u64::from(status)
        );
        assert_eq!(response.headers().contains_key("allow"), status == 405);
    }
}

#[test]
fn logs_who_asked_for_what_and_the_verdict() {
    let mut line = log_line(&endpoint(json!({})), &order(Some("deny")));
    assert!(line["durationMs"].take().is_f64());
    line["_aws"].take();
    let expected = json!({
        "level": "INFO", "uid": "705ab4f5", "webhook": "obedient", "operation": "CREATE",
        "kind": "Order", "namespace": "default", "name": "example", "user": "alice",
        "dryRun": false, "verdict": "deny", "code": 403, "rules": ["no"], "mode": "deny",
        "Reviews": 1, "WouldDeny": 0, "LookupFailures": 0, "Panics": 0, "ColdStarts": 1,
        "durationMs": null, "_aws": null,
    });
    assert_eq!(line, expected);
}

#[test]
fn the_line_holds_every_metric_and_dimension_that_it_declares() {
    let line = log_line(&endpoint(json!({})), &order(None));
    assert!(line["_aws"]["Timestamp"].as_i64().unwrap() > 1_700_000_000_000);
    let directives = line["_aws"]["CloudWatchMetrics"].as_array().unwrap();
    let dimensions: Vec<_> = directives.iter().map(|each| &each["Dimensions"]).collect();
    assert_eq!(
        dimensions,
        [&json!([["webhook", "verdict"]]), &json!([["webhook"]])]
    );
    for metric in directives
        .iter()
        .flat_map(|each| each["Metrics"].as_array().unwrap())
    {
        assert!(
            line[metric["Name"].as_str().unwrap()].is_number(),
            "{metric}"
        );
    }
}

#[test]
fn logs_would_be_verdicts_exemptions_and_failed_lookups() {
    let exempt = json!({"exemptions": [{"reason": "migration", "users": ["alice"]}]});
    for (settings, what, expected) in [
        (
            json!({"mode": "audit"}),
            "deny",
            json!({"verdict": "allow", "wouldBe": "deny", "WouldDeny": 1}),
        ),
        (
            exempt,
            "deny",
            json!({"verdict": "allow", "exemption": "migration"}),
        ),
        (
            json!({}),
            "fail",
            json!({"cause": "could not look: 503", "LookupFailures": 1}),
        ),
    ] {
        let line = log_line(&endpoint(settings), &order(Some(what)));
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&line[key], value, "{key}");
        }
    }
}

#[test]
fn users_text_cannot_forge_a_line_or_a_key() {
    let name = "x\",\"verdict\":\"deny\"}\n{\"_aws\":\x1b";
    let mut review = order(None);
    review["request"]["name"] = json!(name);
    review["request"]["userInfo"]["username"] = json!("u".repeat(100_000));
    let line = log_line(&endpoint(json!({})), &review);
    assert_eq!(
        (&line["name"], &line["verdict"]),
        (&json!(name), &json!("allow"))
    );
    assert_eq!(line["user"].as_str().unwrap().chars().count(), 512);
}

#[test]
fn a_panic_is_answered_logged_and_counted_and_the_next_call_works() {
    let endpoint = endpoint(json!({}));
    let (response, lines) = send(
        &endpoint,
        post(order(Some("hunter2")).to_string().as_bytes()),
    );
    let reply: Value = serde_json::from_str(response.body()).unwrap();
    assert_eq!(response.status(), 200);
    assert_eq!(reply["response"]["uid"], "705ab4f5");
    assert_eq!(reply["response"]["status"]["code"], 500);
    assert!(
        lines[0]["panickedAt"]
            .as_str()
            .unwrap()
            .contains("endpoint.rs")
    );
    assert_eq!(lines[1]["Panics"], 1);

    let next = log_line(&endpoint, &order(None));
    assert_eq!(
        (&next["verdict"], &next["ColdStarts"]),
        (&json!("allow"), &json!(0))
    );
}
