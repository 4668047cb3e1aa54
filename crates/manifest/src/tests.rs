use serde_json::json;

use super::*;

#[track_caller]
fn check(text: &str, expected: Value) {
    assert_eq!(Value::from(documents(text).unwrap()), expected);
}

#[track_caller]
fn rejects(text: &str, expected: &str) {
    assert_eq!(documents(text).unwrap_err().to_string(), expected);
}

#[test]
fn reads_scalars_as_yaml_1_1() {
    check(
        "[yes, No, on, OFF, y, 'yes', yEs, ~, !!str 1, !!int '2']",
        json!([[true, false, true, false, true, "yes", "yEs", null, "1", 2]]),
    );
    check(
        "[0644, 0x1F, 1_000, -3, 3.0, .5, 1e3, 08, 1e999, 500m, 1:30, 2024-01-02, +inf, -+1]",
        json!([[
            420,
            31,
            1000,
            -3,
            3,
            0.5,
            1000,
            8,
            "1e999",
            "500m",
            "1:30",
            "2024-01-02",
            "+inf",
            "-+1"
        ]]),
    );
}

#[test]
fn drops_empty_documents() {
    check(
        "---\n# none\n---\na: 1\n...\n--- # two\nb: 2\n---",
        json!([{"a": 1}, {"b": 2}]),
    );
    check("%YAML 1.1\n---\na: 1\n", json!([{"a": 1}]));
    check("", json!([]));
}

#[test]
fn reads_json_streams_with_tabs_and_surrogate_pairs() {
    check(
        "{\n\t\"a\":\t\"\\ud83d\\ude00\\/\"\n}{\"b\":2}\n",
        json!([{"a": "😀/"}, {"b": 2}]),
    );
    check("{a: 1}\n---\n{b: 2}", json!([{"a": 1}, {"b": 2}]));
}

#[test]
fn merges_keys_in_kubectls_order() {
    check(
        "- &one {a: 1, b: 1}\n- &two {b: 2, c: 2}\n- {a: 0, <<: [*one, *two], c: 3}",
        json!([[{"a": 1, "b": 1}, {"b": 2, "c": 2}, {"a": 1, "b": 1, "c": 3}]]),
    );
}

#[test]
fn keeps_the_last_of_two_equal_keys() {
    check("a: 1\n80: x\na: 2", json!([{"a": 2, "80": "x"}]));
}

#[test]
fn finds_the_line_of_a_field_or_of_its_nearest_parent() {
    let text = "a: 1\r\n---\r\nspec:\r\n  list:\r\n    - x: 1\r\n    - x: 2\r\n      z: 3\r\n";
    let node = parse(text.into(), Dialect::Kubectl)
        .nth(1)
        .unwrap()
        .unwrap();
    assert_eq!(node.line_of("spec.list[1].z"), 7);
    assert_eq!(node.line_of("spec.list[1].absent.deeper"), 6);
    assert_eq!(node.line_of("absent"), 3);
}

#[test]
fn goes_on_after_a_broken_document() {
    let lines: Vec<_> = parse("a: 1\n---\nb: c: d\n---\ne: 1\n".into(), Dialect::Kubectl)
        .map(|document| document.map(|node| node.line).map_err(|error| error.line))
        .collect();
    assert_eq!(lines, [Ok(1), Err(3), Ok(5)]);
}

#[test]
fn rejects_an_alias_bomb() {
    let mut text = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..30 {
        let items = vec![format!("*a{}", level - 1); 10].join(", ");
        text += &format!("a{level}: &a{level} [{items}]\n");
    }
    rejects(&text, "line 6: aliases expand to more than 500000 values");
}

#[test]
fn counts_a_long_string_for_each_alias_of_it() {
    let text = format!("- &a {}\n- [{}]", "x".repeat(64_000), "*a, ".repeat(1000));
    rejects(&text, "line 2: aliases expand to more than 500000 values");
}

#[test]
fn rejects_deep_nesting_also_through_aliases() {
    let nested = |depth, inner: &str| "[".repeat(depth) + inner + &"]".repeat(depth);
    assert!(documents(&nested(100, "1")).is_ok());
    rejects(
        &nested(101, "1"),
        "line 1: nested more than 100 levels deep",
    );
    let text = format!("- &a {}\n- {}", nested(60, "1"), nested(60, "*a"));
    rejects(&text, "line 2: nested more than 100 levels deep");
    rejects(
        "&a [*a]",
        "line 1: this alias names no value that ends before it: if it is text, quote it",
    );
}

#[test]
fn names_an_unrendered_template() {
    rejects(
        "a: 1\nname: {{ .Values.name }}",
        "line 2: a key must be text. Is this a template that has not been rendered?",
    );
}

#[test]
fn reads_any_character_that_json_may_hold() {
    let odd = "\u{7f}\u{85}\u{90}\u{2028}\u{feff}\u{fffe}\u{ffff}é";
    check(&format!(r#"{{"a": "{odd}"}}"#), json!([{"a": odd}]));
    check(
        r#"{"a": ["\ud83d", "\ude00\ud83d\ud83d\ude00", "\\ud83d", "\ud83d\u0041"]}"#,
        json!([{"a": ["\u{fffd}", "\u{fffd}\u{fffd}😀", r"\ud83d", "\u{fffd}A"]}]),
    );
}

#[test]
fn reads_what_only_kubectls_parser_allows() {
    check(
        "é: [cat, -]\nb: [-, a, -]",
        json!([{"é": ["cat", "-"], "b": ["-", "a", "-"]}]),
    );
    check(
        "a: \"x\"#c\nb: [y1]#c\nc: |#c\n  [-]#z\n",
        json!([{"a": "x", "b": ["y1"], "c": "[-]#z\n"}]),
    );
    check(r#"["\\'\'\"\'", '\']"#, json!([[r#"\''"'"#, r"\"]]));
    rejects(
        "a: [-]\nb: \"\\q\"\nc: \\'",
        "line 2: found unknown escape character while parsing a quoted scalar",
    );
}

#[test]
fn comments_buy_no_alias_budget() {
    let level = |n: usize| format!("k{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
    let bomb = format!("k0: &a0 x\n{}", (1..=6).map(level).collect::<String>());
    for padding in [0, 100_000] {
        let text = bomb.clone() + &"# sixteen bytes\n".repeat(padding);
        rejects(&text, "line 7: aliases expand to more than 500000 values");
    }
}

#[test]
fn reads_files_that_were_joined() {
    let text = "a: 1\r\n---\r\n\u{feff}a: 2\n---#c\na: 3\n--- # c\n\u{feff}# c\na: 4\n";
    check(text, json!([{"a": 1}, {"a": 2}, {"a": 3}, {"a": 4}]));
    let lines = parse(text.into(), Dialect::Kubectl).map(|node| node.unwrap().line_of("a"));
    assert_eq!(lines.collect::<Vec<_>>(), [1, 3, 5, 8]);
}
