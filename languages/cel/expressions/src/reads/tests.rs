use std::time::{Duration, Instant};

use admission::Raw;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value as Json, json};

use super::*;
use crate::{Environment, Evaluation, Value};

/// What `host.get()` gives.
fn stored() -> Json {
    json!({
        "name": "web",
        "labels": {"a": "1", "b": "2"},
        "tags": ["a", "c"],
        "rules": [
            {"host": "x", "port": 1, "paths": [{"path": "/", "size": 1}]},
            {"port": 2, "paths": []},
        ],
        "byName": {"k": {"host": "y", "port": 3}},
    })
}

/// Each of `texts` but the last is a variable: `v0`, `v1` and so on. `H` stands for `host.get()`.
fn compile(texts: &[&str]) -> (Expression, Vec<(String, Expression)>) {
    let mut variables = Vec::new();
    for (number, text) in texts.iter().enumerate() {
        let environment = Environment {
            inputs: &|path| (path == ["host", "get", "()"]).then_some(Ok(0)),
            variables: Some(&variables),
            is_checked: true,
        };
        let compiled = Expression::compile(&text.replace('H', "host.get()"), &environment);
        variables.push((format!("v{number}"), compiled.unwrap()));
    }
    (variables.pop().unwrap().1, variables)
}

/// What is kept for these expressions, which must give with that what they give with all of it.
fn kept(texts: &[&str]) -> Json {
    let (expression, variables) = compile(texts);
    kept_for(&expression, &variables)
}

fn kept_for(expression: &Expression, variables: &[(String, Expression)]) -> Json {
    let calls = host_calls([expression], variables);
    let reads = (calls.iter()).fold(Projection::Nothing, |all, call| all.union(&call.reads));
    let (whole, mut text) = (to_raw_value(&stored()).unwrap(), String::new());
    reads.write(Raw::from(&*whole), &mut text);
    let part = RawValue::from_string(text).unwrap();

    let result = |json: &RawValue| {
        let host = |_, _: &[Value<'_>], _: &mut _| Ok(Value::from(Raw::from(json)));
        let deadline = Instant::now() + Duration::from_secs(60);
        let mut evaluation = Evaluation::new(&[], variables, deadline).hosted_by(&host);
        let value = evaluation.evaluate(expression);
        value
            .map(|it| format!("{it:?}"))
            .map_err(|it| it.to_string())
    };
    let texts = Vec::from_iter(variables.iter().map(|(_, it)| it.text()));
    assert_eq!(
        result(&part),
        result(&whole),
        "{} after {texts:?}, with {part}",
        expression.text()
    );
    serde_json::from_str(part.get()).unwrap()
}

#[test]
fn keeps_only_the_fields_that_are_read() {
    let hosts = json!({"rules": [{"host": "x"}, {}]});
    let ports = json!({"rules": [{"port": 1}, {"port": 2}]});
    let keys = json!({"labels": {"a": null, "b": null}});
    for (text, expected) in [
        ("dyn(H).name", &json!({"name": "web"})),
        ("H.labels['a']", &json!({"labels": {"a": "1"}})),
        ("has(H.rules)", &json!({"rules": null})),
        ("'a' in H.labels", &json!({"labels": {"a": null}})),
        ("H != null", &json!({})),
        ("size(H.labels)", &keys),
        ("H.labels.all(key, key < 'b')", &keys),
        (
            "H.?rules.orValue([]).exists(r, r.?host.orValue('') == 'x')",
            &hosts,
        ),
        ("H.rules.filter(r, r.port > 1) == []", &ports),
        ("H.rules.filter(r, true)[1].port", &ports),
        ("H.rules.map(r, {'it': r}).map(m, m.it.port)[0]", &ports),
        ("H.rules.sortBy(r, -r.port).first().value().port", &ports),
        (
            "(H.rules + [{'port': 3}]).reverse().slice(1, 2)[0].port",
            &ports,
        ),
        ("H.?rules.optMap(all, all[0].port).orValue(0)", &ports),
        ("cel.bind(r, H.rules, (true ? r[0] : r[1]).port)", &ports),
        ("H.rules.all(place, r, r.port > place)", &ports),
        (
            "[?H.?rules].flatten()[1].port",
            &json!({"rules": [{"port": 1}, {"port": 2}]}),
        ),
        (
            "H.byName.exists(k, v, v.port == 3)",
            &json!({"byName": {"k": {"port": 3}}}),
        ),
        (
            "H.byName['' + 'k'].port",
            &json!({"byName": {"k": {"port": 3}}}),
        ),
    ] {
        assert_eq!(kept(&[text]), *expected, "{text}");
    }
}

#[test]
fn follows_a_value_through_variables() {
    let texts = [
        "H.rules",
        "variables.v0.filter(r, has(r.host))",
        "size(variables.v1) > 0 && variables.v1[0].port == 1",
    ];
    let expected = json!({"rules": [{"host": null, "port": 1}, {"port": 2}]});
    assert_eq!(kept(&texts), expected);
}

#[test]
fn keeps_all_of_a_value_that_is_used_whole() {
    for text in [
        "H.rules",
        "H.rules == [1]",
        "H.rules.distinct().size()",
        "H.rules.map(r, [r])",
        "{'port': 2, 'paths': []} in H.rules",
        "H.rules.indexOf({})",
        "optional.ofNonZeroValue(H.rules).hasValue()",
        "H.rules.transformMapEntry(place, r, {place: r}).size()",
    ] {
        assert_eq!(kept(&[text]), json!({"rules": stored()["rules"]}), "{text}");
    }
}

#[test]
fn a_projection_does_not_grow_without_bound() {
    let deep = format!("H{} == 1", "[H.name]".repeat(60));
    let (expression, variables) = compile(&[&deep]);
    let calls = host_calls([&expression], &variables);
    assert!(calls.iter().all(|it| it.reads.size() <= LARGEST_PROJECTION));
}

/// Most of these are errors, which must be the same too.
#[test]
fn no_chain_of_operations_can_tell_what_was_left_out() {
    let steps = [
        "X.port",
        "X.?paths",
        "X[0]",
        "X[?'k']",
        "X['' + 'a']",
        "X.orValue(H.rules)",
        "X.first()",
        "X.value()",
        "X.flatten()",
        "X.reverse()",
        "X.unwrapOpt()",
        "(X + H.rules)",
        "[X]",
        "[?X]",
        "{'k': X}",
        "{H.tags[0]: X}",
        "X.map(it, it)",
        "X.map(it, it.?paths)",
        "X.filter(it, it != null)",
        "X.sortBy(it, size(it))",
        "X.transformList(key, it, it)",
        "X.transformMap(key, it, it)",
        "X.optMap(it, it[0])",
    ];
    let ends = [
        "size(X)",
        "has(X.host)",
        "'a' in X",
        "X == []",
        "type(X)",
        "X.exists(it, it == 'a')",
    ];
    let apply = |step: &str, value: &str| step.replace('X', value);
    let ends = ends.map(|end| compile(&["H", &apply(end, "variables.v0")]).0);
    for start in ["H.rules", "H.?rules", "H.byName", "H.labels", "H.tags"] {
        for (first, second) in steps.iter().flat_map(|a| steps.iter().map(move |b| (a, b))) {
            let value = apply(second, &apply(first, start));
            let variables = [("v0".to_owned(), compile(&[&value]).0)];
            for end in &ends {
                kept_for(end, &variables);
            }
        }
    }
}
