//! What no API server can vouch for: Kyverno's additions, the limits, and the places of errors.
//! `tests/policies/test_cel.py` holds the rest to a real one.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

use std::time::{Duration, Instant};

use admission_cel_expressions::{
    CompileError, Environment, Error, ErrorKind, Evaluation, Expression,
};
use serde_json::{Value, json};

fn compile(text: &str) -> Result<Expression, CompileError> {
    Expression::compile(
        text,
        &Environment {
            inputs: &|_| None,
            variables: None,
            is_checked: true,
        },
    )
}

/// By way of JSON, as in a bundle.
fn test_within(text: &str, time: Duration) -> Result<bool, Error> {
    let shipped = serde_json::to_string(&compile(text).unwrap()).unwrap();
    let expression: Expression = serde_json::from_str(&shipped).unwrap();
    Evaluation::new(&[], &[], Instant::now() + time).test(&expression)
}

fn test(text: &str) -> Result<bool, Error> {
    test_within(text, Duration::from_secs(600))
}

const ENDLESS: &str =
    "cel.bind(r, lists.range(2000), r.all(a, r.all(b, r.all(c, a + b + c >= 0))))";

#[test]
fn has_kyvernos_additions() {
    for text in [
        "cel.bind(x, 2, x * x) == 4",
        "math.greatest(1, 2.5, 2) == 2.5 && math.least([3, 1]) == 1 && math.abs(-2) == 2",
        "base64.encode(b'hi') == 'aGk=' && base64.decode('aGk=') == b'hi'",
        "[3, 1, 3].distinct().sort() == [1, 3] && [[1], [2]].flatten() == [1, 2]",
        "image('nginx').registry() == 'index.docker.io'",
        "image('nginx').repository() == 'library/nginx' && image('nginx').tag() == 'latest'",
        "parseImageReference('host:5000/a/b:1').registry() == 'host:5000'",
        "!image('a/b:1').containsDigest() && isImage('a/b:1') && !isImage('A B')",
        "parseServiceAccount('system:serviceaccount:ci:bot').Namespace == 'ci'",
        "'plain'.orValue('other') == 'plain'",
        "yaml.parse('a: [1, yes]') == {'a': [1.0, true]} && type(yaml.parse('1')) == double",
        "json.unmarshal('{\"a\": [1]}').a[0] + 0.5 == 1.5",
        "md5('a').startsWith('0cc175') && sha1('a').startsWith('86f7e4')",
        "sha256('a').startsWith('ca9781')",
        "random().matches('^[0-9a-z]{8}$') && random('a[b]{2}') == 'abb'",
        "listObjToMap([{'k': 'a'}, {'k': 'b'}], [{'v': 1}, {}], 'k', 'v') == {'a': 1, 'b': null}",
        "math.round(1.256, 2) == 1.26 && math.round(1250.0, -2) == 1300.0",
        "time.toCron(timestamp('2020-01-01T05:10:00+02:00')) == '10 5 1 1 3'",
        "time.truncate(timestamp(5000), duration('1h')) == timestamp(3600)",
    ] {
        assert_eq!(test(text).ok(), Some(true), "{text}");
        assert_eq!(test(&format!("!({text})")).ok(), Some(false), "{text}");
    }
}

#[test]
fn refuses_what_cannot_work_and_says_where() {
    for (text, cause, line) in [
        ("true ||\n nope(1)", "undeclared reference to 'nope'", 2),
        ("nope || true", "undeclared reference to 'nope'", 1),
        ("true &&\n\n 'a'.matches('(')", "regex", 3),
        ("1 +", "", 1),
    ] {
        let error = compile(text).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
        assert_eq!(error.place.line, line, "{error}");
    }
}

#[test]
fn an_error_knows_its_place() {
    let text = "true &&\n  1 / 0 == 1";
    let error = test(text).unwrap_err();
    assert_eq!(error.to_string(), "division by zero");
    assert_eq!(error.place(text).unwrap().to_string(), "line 2, column 5");
}

#[test]
fn an_endless_expression_runs_out_of_steps_and_nothing_hides_that() {
    assert_eq!(
        test(&format!("{ENDLESS} || true")).unwrap_err().kind,
        ErrorKind::OverBudget
    );
}

#[test]
fn stops_at_the_deadline() {
    assert_eq!(
        test_within(ENDLESS, Duration::ZERO).unwrap_err().kind,
        ErrorKind::OutOfTime
    );
}

#[test]
fn doubling_a_string_runs_out_of_memory_first() {
    let doubled = "cel.bind(s, s + s, ".repeat(40) + "s == ''" + &")".repeat(40);
    assert_eq!(
        test(&format!("cel.bind(s, 'x', {doubled})"))
            .unwrap_err()
            .kind,
        ErrorKind::OverBudget
    );
}

#[test]
fn what_a_turn_of_a_loop_made_does_not_count_against_the_next() {
    let megabyte = "cel.bind(s, s + s, ".repeat(20) + "BODY" + &")".repeat(20);
    let with = |body| {
        test(&format!(
            "cel.bind(s, 'x', {})",
            megabyte.replace("BODY", body)
        ))
    };
    assert_eq!(
        with("lists.range(80).all(i, s + 'y' != '')").ok(),
        Some(true)
    );
    let kept = with("lists.range(80).map(i, s + 'y') != []");
    assert_eq!(kept.unwrap_err().kind, ErrorKind::OverBudget);
}

#[test]
fn a_long_text_gets_the_answers_of_a_short_one() {
    for (pattern, end, is_match) in [
        (r"(?i)\bпароль=\pL{3}$", "aПАРОЛЬ=éèê", true),
        (r"(?i)\bпароль=\pL{3}$", " ПАРОЛЬ=éèê", false),
        (r"(?m)^ghp_[[:alnum:]]{4}$", r"\nghp_a1b2\n", true),
        (r"^ghp_[[:alnum:]]{4}", r"\nghp_a1b2", false),
        // Its DFA would need two million states.
        (r"[01]*1[01]{20}x", "100000000000000000000x", true),
    ] {
        for count in [1, 30_000] {
            let digits = "string(i * 7919 % 2) + string(i * i / 7 % 2) + string(i * i / 1009 % 2)";
            let text = format!("(lists.range({count}).map(i, {digits}).join() + '{end}')");
            let matches = test(&format!("{text}.matches(r'{pattern}')"));
            let finds = test(&format!("{text}.find(r'{pattern}') != ''"));
            let answers = [matches.ok(), finds.ok()];
            assert_eq!(answers, [Some(is_match); 2], "{pattern} after {count}");
        }
    }
}

#[test]
fn a_literal_regex_that_only_rust_knows_keeps_working_and_is_pointed_out() {
    let text = r"'ab'.matches(r'(?x) a b')";
    assert_eq!(test(text).ok(), Some(true));
    assert_eq!(compile(text).unwrap().regexes_that_go_refuses().count(), 1);
    assert!(test(r"'ab'.matches(r'(?x) a' + 'b')").is_err());
}

#[test]
fn many_terms_are_evaluated_and_deep_ones_refused() {
    assert_eq!(test(&vec!["1>2"; 20_000].join("||")).ok(), Some(false));
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "1" + &close.repeat(depth);
    assert_eq!(
        test(&format!("size({}) == 1", nested("[", "]", 200))).ok(),
        Some(true)
    );
    for text in [
        nested("(", ")", 10_000),
        nested("[", "]", 10_000),
        nested("1+", "", 20_000),
        nested("", ".size()", 10_000),
        nested("true?1:", "", 10_000),
    ] {
        let error = compile(&text).unwrap_err();
        assert!(error.message.contains("250"), "{}: {error}", &text[..20]);
    }
}

#[test]
fn is_respelled_on_the_tree_and_not_in_its_text() {
    let inputs = |path: &[&str]| (path[0] == "object").then_some(Ok(0));
    let environment = Environment {
        inputs: &inputs,
        variables: None,
        is_checked: true,
    };
    for (written, respelled) in [
        (
            "'é object' + object.a // object",
            "'é object' + POD.a // object",
        ),
        (
            "object.a.all(object, object.b)",
            "POD.a.all(object, object.b)",
        ),
        ("object.a.orValue(object.b + ')').size()", "POD.a.size()"),
        ("object.?a.b.orValue(object.c)", "POD.?a.b.orValue(POD.c)"),
        (
            "object.a.all(c,\n c.b.orValue(true))",
            "POD.a.all(c,\n c.b)",
        ),
        (
            "[object.?a].all(c, c.orValue(true))",
            "[POD.?a].all(c, c.orValue(true))",
        ),
    ] {
        let expression = Expression::compile(written, &environment).unwrap();
        assert_eq!(
            expression.respelled(&[], |_| Some("POD".into()), "Object"),
            respelled
        );
    }
}

#[test]
fn knows_what_an_api_server_lacks() {
    for (text, minor, lacking) in [
        ("isSemver('1')", 33, Some("isSemver")),
        ("isSemver('1')", 34, None),
        ("[1].all(i, v, true)", 32, Some("a loop with two variables")),
        ("math.abs(1)", 99, Some("math.abs")),
        ("isQuantity('1')", 30, None),
    ] {
        assert_eq!(
            compile(text).unwrap().unknown_to(minor, false),
            lacking,
            "{text}"
        );
    }
}

fn stored(nodes: impl IntoIterator<Item = Value>) -> serde_json::Result<Expression> {
    let nodes = Vec::from_iter(nodes.into_iter().map(|node| json!([0, node])));
    serde_json::from_str(&json!({"text": "x", "nodes": nodes, "depth": 1}).to_string())
}

#[test]
fn stored_nodes_that_could_overflow_the_stack_are_refused() {
    let chain = |length| {
        let links = (0..length).map(|id| json!({"And": [id, id]}));
        Vec::from_iter([json!("Null")].into_iter().chain(links))
    };
    assert!(stored(chain(1000)).is_ok());
    for nodes in [vec![], vec![json!({"And": [0, 0]})], chain(2000)] {
        assert!(stored(nodes).unwrap_err().to_string().contains("damaged"));
    }
}

#[test]
fn a_stored_node_that_reads_what_is_not_there_is_an_error() {
    let circular = [("v".to_owned(), stored([json!({"Variable": 0})]).unwrap())];
    for node in [
        json!({"Input": 0}),
        json!({"Local": 0}),
        json!({"Variable": 0}),
        json!({"Variable": 1}),
    ] {
        let expression = stored([node]).unwrap();
        let deadline = Instant::now() + Duration::from_secs(600);
        let result = Evaluation::new(&[], &circular, deadline).test(&expression);
        assert!(result.unwrap_err().to_string().contains("damaged"));
    }
}

#[test]
fn a_stored_expression_with_any_character_changed_is_refused() {
    let stored = serde_json::to_string(&compile("size('ab') == 3").unwrap()).unwrap();
    for place in 1..stored.len() - 1 {
        let other = if &stored[place..=place] == "A" {
            "B"
        } else {
            "A"
        };
        let damaged = [&stored[..place], other, &stored[place + 1..]].concat();
        let error = serde_json::from_str::<Expression>(&damaged).unwrap_err();
        assert!(error.to_string().contains("damaged"), "{damaged}: {error}");
    }
}
