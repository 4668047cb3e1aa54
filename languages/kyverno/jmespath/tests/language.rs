//! What the comparison with Kyverno cannot show, and the rules that callers rely on.

use std::time::{Duration, Instant};

use admission::Raw;
use admission_go::json::marshal;
use admission_jmespath::{Error, Expression, ImageInfo, Root};
use admission_value::{Budget, ErrorKind, Opaque, Value};

const POD: &str = r#"{"name": "web", "owner": null, "labels": {"app": "a"},
    "containers": [{"name": "b", "cpu": "100m"}, {"name": "a", "cpu": "1.5", "ports": [80]}]}"#;

fn budget() -> Budget {
    let mut budget = Budget::new(Instant::now() + Duration::from_secs(600));
    budget.start_expression();
    budget
}

fn parse(text: &str) -> Expression {
    Expression::parse(text).expect(text)
}

/// A root with a Pod, a lookup that fails, and a Secret whose data is withheld.
#[derive(Default)]
struct Context {
    loaded: Vec<String>,
}

impl Root<'static> for Context {
    fn member(
        &mut self,
        name: &str,
        _: &mut Budget,
    ) -> admission_value::Result<Option<Value<'static>>> {
        self.loaded.push(name.to_owned());
        Ok(match name {
            "pod" => serde_json::from_str::<Raw<'_>>(POD).ok().map(Value::from),
            "secret" => Some(Value::object([(
                "data".into(),
                Opaque::new("withheld", ()).into(),
            )])),
            "broken" => return Err(admission_value::Error::failed("the lookup failed")),
            _ => None,
        })
    }

    fn whole(&mut self, _: &mut Budget) -> admission_value::Result<Value<'static>> {
        Err(admission_value::Error::failed("the whole root was read"))
    }
}

fn search(text: &str) -> Result<Value<'static>, Error> {
    parse(text).search(&mut Context::default(), &mut budget())
}

/// `expected` is the result as JSON, or the error.
#[track_caller]
fn check(text: &str, expected: &str) {
    let json = search(text).and_then(|it| Ok(marshal(&it, &mut budget())?));
    assert_eq!(json.unwrap_or_else(|it| it.to_string()), expected, "{text}");
}

#[test]
fn a_missing_key_is_an_error_only_at_the_end_of_a_path() {
    assert!(matches!(search("pod.labels.team"), Err(Error::NotFound(key)) if key == "team"));
    check("pod.spec[0].a", r#"Unknown key "spec" in path"#);
    check("pod && other", r#"Unknown key "other" in path"#);
    check("pod.labels.team || 'none'", r#""none""#);
    check("pod.owner.name", "null");
    check("pod | team", "null");
    check(
        "[pod.team, !(pod.team), pod.team == `null`]",
        "[null,true,true]",
    );
    check("pod.containers[].ports[]", "[80]");
}

#[test]
fn the_root_is_asked_only_for_what_is_reached() {
    let mut context = Context::default();
    let found = parse("@.pod.name || broken").search(&mut context, &mut budget());
    assert_eq!(found.expect("broken is not read").as_str(), Some("web"));
    assert_eq!(context.loaded, ["pod"]);
}

#[test]
fn a_projection_hides_a_functions_error_and_never_the_roots() {
    for form in ["X[]", "X[?a]", "X.*"] {
        check(&form.replace('X', "abs('a')"), "null");
        check(&form.replace('X', "broken"), "the lookup failed");
        check(&form.replace('X', "keys(@)"), "the whole root was read");
    }
    check("broken || 'default'", "the lookup failed");
}

#[test]
fn what_is_withheld_is_an_error_however_it_is_reached() {
    for text in [
        "secret.data.a || 'b'",
        "secret.data == `null`",
        "secret.*.a",
        "secret.data[]",
        "values(secret)[?a]",
        "lookup(secret, 'data')",
    ] {
        check(text, "withheld");
    }
    check("keys(secret)", r#"["data"]"#);
}

#[test]
fn functions_work_on_quantities_durations_and_times() {
    check("sum(pod.containers[].cpu)", r#""1600m""#);
    check(
        "[divide('1', `3`), divide('1.0', `3`), multiply('1Gi', `2`)]",
        r#"["0","300m","2Gi"]"#,
    );
    check("subtract('1h', '90s')", r#""58m30s""#);
    check("add('1', '1h')", "JMESPath function 'add': Types mismatch");
    check(
        "time_truncate('2020-01-01T05:00:00+02:00', '168h')",
        r#""2019-12-30T02:00:00+02:00""#,
    );
    check("time_after(time_now(), '2020-01-01T00:00:00Z')", "true");
    check("sort_by(pod.containers, &name)[].name", r#"["a","b"]"#);
    check(
        "length(pod.team)",
        r#"Invalid type for: <nil>, expected: []jmespath.JpType{"string", "array", "object"}"#,
    );
}

#[test]
fn a_whole_result_is_an_integer() {
    assert!(matches!(search("divide(`6`, `2`)"), Ok(Value::Int(3))));
}

#[test]
fn a_negative_zero_keeps_its_sign() {
    check("to_string(multiply(`-2.5`, `0`))", r#""-0""#);
    check("ceil(`-0.5`) == `0`", "true");
}

#[test]
fn no_name_is_resolved() {
    check("is_external_url('http://localhost:80/')", "false");
    let error = search("is_external_url('https://example.test')").expect_err("it needs DNS");
    assert!(
        error.to_string().ends_with("names are not resolved"),
        "{error}"
    );
}

#[test]
fn mistakes_are_found_when_it_is_parsed() {
    for (text, offset, message) in [
        (
            "a.",
            2,
            "SyntaxError: Expected identifier, lbracket, or lbrace",
        ),
        (
            "a.b-c",
            3,
            "SyntaxError: Unexpected token at the end of the expression: tNumber",
        ),
        ("a || lenght(b)", 5, "unknown function: lenght"),
        (
            "split(a)",
            0,
            "incorrect number of args: split takes 2, not 1",
        ),
        ("merge()", 0, "Invalid arity. merge takes at least 1"),
        (
            "sort_by(a, b)",
            0,
            "argument #2 of sort_by must start with &",
        ),
        ("[&a]", 1, "only a function's argument can start with &"),
        (
            "a == `web`",
            5,
            "invalid character 'w' looking for beginning of value",
        ),
    ] {
        let error = Expression::parse(text).expect_err(text);
        assert_eq!(
            (error.offset, error.to_string().as_str()),
            (offset, message)
        );
    }
}

#[test]
fn depth_is_limited_however_it_is_reached() {
    for (before, after) in [
        ("(", ")"),
        ("!", ""),
        ("[", "]"),
        ("", ".a"),
        ("", "[]"),
        ("", "[*]"),
        ("", " || a"),
        ("to_array(", ")"),
        ("(", ".a.a.a)"),
    ] {
        let nested = |times| format!("{}pod{}", before.repeat(times), after.repeat(times));
        let error = Expression::parse(&nested(50_000)).expect_err("it is too deep");
        assert!(error.to_string().ends_with("levels deep"), "{error}");
        let deepest = (1..200)
            .rev()
            .map(nested)
            .find(|it| Expression::parse(it).is_ok());
        assert!(!matches!(
            search(&deepest.expect("some depth is allowed")),
            Err(Error::Other(_))
        ));
    }
}

#[test]
fn a_result_that_doubles_at_each_step_ends_in_the_budgets_error() {
    for step in [
        "[@, @][]",
        "join('', [to_string(@), to_string(@)])",
        "replace_all(to_string(@), '', to_string(@))",
        "regex_replace_all('', to_string(@), to_string(@))",
    ] {
        let text = format!(
            "('{}' {})[]",
            "a".repeat(10_000),
            format!("| {step} ").repeat(40)
        );
        assert!(
            matches!(search(&text), Err(Error::Other(it)) if it.kind == ErrorKind::OverBudget),
            "{step}"
        );
    }
}

#[test]
fn it_tells_what_it_reads_of_the_root() {
    let paths = |text| Vec::from_iter(parse(text).root_paths().iter().map(|it| it.join(".")));
    assert_eq!(paths("a.b[?c == d].e || length(f.g | h)"), ["a.b", "f.g.h"]);
    assert_eq!(paths("a.{x: b, y: c[0].d}"), ["a.b", "a.c"]);
    assert_eq!(paths("sort_by(a, &b) | c"), ["a"]);
    assert_eq!(paths("a | 'constant'"), ["a"]);
    assert_eq!(
        Vec::from_iter(parse("[b.c, a, b.d]").root_names()),
        ["a", "b"]
    );
    assert!(parse("keys(@)").reads_whole_root() && parse("*.a").reads_whole_root());
    assert!(!parse("@.a | keys(@)").reads_whole_root());
}

#[test]
fn it_is_stored_as_its_text() {
    let stored = serde_json::to_string(&parse("a[?b]")).expect("it is text");
    assert_eq!(stored, r#""a[?b]""#);
    assert_eq!(serde_json::from_str(&stored).ok(), Some(parse("a[?b]")));
    assert!(serde_json::from_str::<Expression>(r#""a[""#).is_err());
}

#[test]
fn an_image_keeps_its_tag_beside_its_digest() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let image = ImageInfo::parse(&format!("team/app:1@{digest}")).expect("it is valid");
    assert_eq!(image.name, "app");
    assert_eq!(image.to_string(), format!("docker.io/team/app@{digest}"));
    assert_eq!(image.reference_with_tag(), "docker.io/team/app:1");
    assert!(ImageInfo::parse("App").is_err());
}
