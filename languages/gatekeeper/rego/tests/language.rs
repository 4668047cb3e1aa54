//! What `tests/differential` cannot ask OPA: refusals, budgets and lookups. And the constructs on
//! which other implementations are known to be wrong.

#![allow(clippy::unwrap_used, reason = "a helper that panics fails its test")]

use std::cell::RefCell;
use std::time::{Duration, Instant};

use admission::Raw;
use admission_rego::{Inventory, Program, Selection, Synced, Version};
use admission_value::{Budget, Error, ErrorKind, Opaque, Result, Value};

const INPUT: &str = r#"{"names": ["a", "b"], "zero": 0}"#;

/// Notes each selection. It has no objects, or else fails with an error of this kind.
#[derive(Default)]
struct Asked(RefCell<Vec<String>>, Option<ErrorKind>);

impl<'a> Inventory<'a> for Asked {
    fn objects(&self, it: &Selection<String>) -> Result<Vec<Synced<'a>>> {
        let keys = [&it.namespace, &it.api_version, &it.kind, &it.name];
        self.0
            .borrow_mut()
            .push(keys.map(|key| key.as_deref().unwrap_or("_")).join(" "));
        self.1
            .map_or(Ok(Vec::new()), |kind| Err(Error::new(kind, "no answer")))
    }
}

fn compile(rules: &str, version: Version) -> Result<Program, String> {
    Program::compile(&[&format!("package test\n{rules}")], version).map_err(|it| it.to_string())
}

fn run_with(rules: &str, inventory: &Asked) -> Result<Vec<String>> {
    let program = compile(rules, Version::V0).unwrap();
    let input = Value::from(serde_json::from_str::<Raw<'_>>(INPUT).unwrap());
    let input = input.with_member(
        &"secret".into(),
        Some(Opaque::new("it is withheld", ()).into()),
    );
    let mut budget = Budget::new(Instant::now() + Duration::from_secs(600));
    program.violations(&input, inventory, jiff::Timestamp::UNIX_EPOCH, &mut budget)
}

fn violation(body: &str) -> String {
    format!("violation[{{\"msg\": msg}}] {{ {body} }}")
}

#[track_caller]
fn check(body: &str, expected: &[&str]) {
    let rules = violation(body) + "\nis_set_up(x) { x }";
    assert_eq!(
        run_with(&rules, &Asked::default()).unwrap(),
        expected,
        "{body}"
    );
}

#[track_caller]
fn check_error(rules: &str, kind: ErrorKind, text: &str) {
    let error = run_with(rules, &Asked::default()).unwrap_err();
    assert!(
        error.kind == kind && error.to_string().contains(text),
        "{rules}: {error:?}"
    );
}

#[test]
fn arguments_are_evaluated_outside_a_not() {
    check(r#"not is_set_up(input.missing); msg := "m""#, &[]);
    check(r#"not input.missing != 1; msg := "m""#, &[]);
    check(r#"not input.missing == 1; msg := "m""#, &["m"]);
    check(r#"not is_set_up(false); msg := "m""#, &["m"]);
}

#[test]
fn a_mistake_in_a_format_loses_no_violation() {
    check(
        r#"msg := sprintf("%v %v", [{1, "a"}])"#,
        &[r#"{1, "a"} %!v(MISSING)"#],
    );
}

#[test]
fn a_line_that_begins_with_a_parenthesis_is_no_call() {
    check("msg := input.names[_]\n(input.zero - 1) < 0", &["a", "b"]);
}

#[test]
fn a_set_rule_may_have_several_bodies() {
    let rules = violation(r#"msg := "a""#) + r#" { msg := "b"; any([re_match("b", msg)]) }"#;
    assert_eq!(run_with(&rules, &Asked::default()).unwrap(), ["a", "b"]);
}

#[test]
fn an_empty_pattern_matches_inside_a_character() {
    let replaced = |pairs| format!(r#"msg := strings.replace_n({pairs}, "aé")"#);
    check(&replaced(r#"{"": "-"}"#), &["-a-\u{fffd}-\u{fffd}-"]);
    check(&replaced(r#"{"": "", "a": "ü"}"#), &["üé"]);
}

#[test]
fn numbers_have_opas_precision() {
    let numbers = "[[0.1 + 0.2, 1 / 3, 1152921504606846976000 * 3, 1234567.5 + 0]]";
    let expected = "[0.3, 0.33333333333333333334, 3458764513820540928000, 1.2345675e+06]";
    check(&format!(r#"msg := sprintf("%v", {numbers})"#), &[expected]);
}

#[test]
fn what_cannot_be_honoured_is_refused_with_its_line() {
    for (body, expected) in [
        ("\nhttp.send({})", "line 3: http.send is not supported"),
        (
            "external_data({})",
            "line 2: external_data is not supported",
        ),
        (
            "msg := yaml.marshal(1)",
            "the builtin yaml.marshal is not supported",
        ),
        ("msg := lowr(1)", "undefined function lowr"),
        (
            "\n\nmsg := lower(1)",
            "line 4: argument 1 of lower must be of type string, not number",
        ),
        ("msg := lower()", "lower takes 1 arguments, and is given 0"),
        ("msg := lower(other)", "var other is unsafe"),
        ("msg := 1; msg := 2", "var msg assigned above"),
        ("msg := violation[_]", "rule violation is recursive"),
        ("msg := data.other", "only data.inventory and data.lib"),
        (
            "msg := 1 with data.inventory as {}",
            "`with` can replace only input",
        ),
        ("msg := \"\\d\"", "illegal escape sequence"),
        (
            "msg := 1; 1 in [1]",
            "`in`, which is a keyword only after `import rego.v1`",
        ),
        (&"[".repeat(100_000), "nested too deeply"),
        (&"[a | ".repeat(60), "line 2"),
    ] {
        let error = compile(&violation(body), Version::V0).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
    for (rules, expected) in [
        ("deny := 1", "no rule named `violation`"),
        ("violation[1] { true }", "`contains` keyword is required"),
        ("violation contains 1 if all([])", "all is deprecated"),
    ] {
        assert!(
            compile(rules, Version::V1)
                .err()
                .unwrap()
                .contains(expected),
            "{rules}"
        );
    }
}

#[test]
fn a_conflict_is_an_error_and_no_pass() {
    let rules = violation("msg := name") + "\nname := input.names[_]";
    check_error(
        &rules,
        ErrorKind::Failed,
        "complete rules must not produce multiple outputs",
    );
    let ruled_out = rules.replace("msg := name", "msg := name; input.zero == 1");
    assert_eq!(run_with(&ruled_out, &Asked::default()).unwrap(), [""; 0]);
    check_error(
        r#"violation ["text"] { true }"#,
        ErrorKind::Failed,
        "has no msg",
    );
    check_error(
        &violation("msg := 1"),
        ErrorKind::Failed,
        "must be a string",
    );
}

#[test]
fn endless_work_and_huge_values_stop_at_the_budget() {
    let doubling = |step: &str| {
        let levels = (1..8).map(|n| format!("f{n}(x) = f{0}(f{0}(x))\n", n - 1));
        format!("f0(x) = {step}\n{}", String::from_iter(levels))
    };
    for rules in [
        violation(
            r#"r := numbers.range(1, 9999); s := sprintf("%999999v", [1]); r[_]; startswith(s, "a"); msg := r"#,
        ),
        violation("msg := numbers.range(1, 1e12)"),
        doubling(r#"concat("", [x, x])"#) + &violation(r#"not f7("a"); msg := "m""#),
        doubling("array.concat(x, x)") + &violation("msg := f7([1])"),
        doubling("[[[x]]]") + &violation("msg := f7(1)"),
        doubling("x * x") + &violation("msg := f7(10)"),
    ] {
        check_error(&rules, ErrorKind::OverBudget, "");
    }
}

#[test]
fn a_long_chain_of_calls_does_not_overflow_the_stack() {
    let chain = (1..999).map(|n| format!("f{n}(x) = [y | y := f{}(x[_])]\n", n - 1));
    let rules = format!("f0(x) = x\n{}", String::from_iter(chain)).replace("x[_]", "[x][_]");
    check_error(
        &(rules + &violation("msg := f998(1)")),
        ErrorKind::OverBudget,
        "nested",
    );
}

#[test]
fn the_inventory_is_asked_for_what_evaluation_reaches() {
    let asked = |body: &str| {
        let inventory = Asked::default();
        run_with(&violation(body), &inventory).unwrap();
        inventory.0.take()
    };
    assert_eq!(
        asked(r#"msg := data.inventory.cluster.v1.Node["n"]"#),
        ["_ v1 Node n"]
    );
    assert_eq!(
        asked("msg := data.inventory.namespace[input.names[0]][_].Pod[_]"),
        ["a _ Pod _"]
    );
    assert_eq!(
        asked("input.names[_]; msg := data.inventory.namespace[_].v1"),
        ["_ v1 _ _"]
    );
    assert_eq!(
        asked("input.missing; msg := data.inventory.cluster"),
        [""; 0]
    );
}

#[test]
fn only_the_fields_that_can_be_read_are_needed_of_the_inventory() {
    let body = "other := data.inventory.namespace[_][_].Ingress[_]; is_set_up(other); msg := other.spec.rules[_].host";
    let rules = violation(body) + "\nis_set_up(x) { count(x.status) > 0 }";
    let object =
        r#"{"spec": {"rules": [{"host": "a", "http": 1}], "tls": 2}, "status": [3], "x": 4}"#;
    let (program, mut kept) = (compile(&rules, Version::V0).unwrap(), String::new());
    program
        .inventory_reads()
        .write(serde_json::from_str(object).unwrap(), &mut kept);
    assert_eq!(kept, r#"{"spec":{"rules":[{"host":"a"}]},"status":[null]}"#);
}

#[test]
fn a_lookup_without_an_answer_is_never_nothing_found() {
    let rules = violation("msg := input.names[_]; not data.inventory.cluster.v1.Node[msg]");
    for (kind, lookups) in [(ErrorKind::Unknown, 2), (ErrorKind::Unavailable, 1)] {
        let inventory = Asked(RefCell::default(), Some(kind));
        assert_eq!(run_with(&rules, &inventory).unwrap_err().kind, kind);
        assert_eq!(inventory.0.take().len(), lookups);
    }
}

#[test]
fn a_withheld_value_cannot_be_read_in_any_way() {
    for body in [
        "not input.secret.key",
        "input[_] == 7",
        r#"object.get(input, "secret", 0)"#,
        r#"sprintf("%v", [input])"#,
        "json.marshal(input)",
        "walk(input, _)",
    ] {
        let rules = violation(&format!(r#"{body}; msg := "m""#));
        check_error(&rules, ErrorKind::Unavailable, "it is withheld");
    }
}

#[test]
fn certificates_have_opas_fields() {
    let [rsa, elliptic] = [
        include_str!("../../../../crates/go/tests/certificate.pem"),
        include_str!("../../../../crates/go/tests/elliptic.pem"),
    ];
    let shown = "[c.Subject.CommonName, c.PublicKeyAlgorithm, c.URIStrings, c.SerialNumber]";
    for text in [
        format!("`{rsa}{elliptic}`"),
        format!("base64.encode(`{rsa}{elliptic}`)"),
    ] {
        check(
            &format!(
                "c := crypto.x509.parse_certificates({text})[_]; msg := sprintf(\"%v\", [{shown}])"
            ),
            &[
                r#"["e", 3, null, 419199473530054618520849052927973985464843697071]"#,
                r#"["example.test", 1, ["spiffe://u@td/ns/a?q=1"], 379976013959440231761140187901378475552990703305]"#,
            ],
        );
    }
    check(
        r#"msg := json.marshal(crypto.x509.parse_certificates("YQ=="))"#,
        &[],
    );
}
