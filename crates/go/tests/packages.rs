//! Each expected value is what a Go program gives. `make differential` compares many more.

use std::time::{Duration, Instant};

use admission_go::json::Numbers;
use admission_go::semver::{Version, is_in_range};
use admission_go::time::{RFC3339, Time, format_duration, parse_duration};
use admission_go::{base64, float, fmt, json, regex, wildcard, x509, yaml};
use admission_value::{Budget, ErrorKind, Result, Value};

fn budget() -> Budget {
    let mut budget = Budget::new(Instant::now() + Duration::from_secs(600));
    budget.start_expression();
    budget
}

fn shown(result: Result<String>) -> String {
    result.unwrap_or_else(|it| it.to_string())
}

fn as_json(value: Result<Value<'_>>) -> String {
    shown(value.and_then(|it| json::marshal(&it, &mut budget())))
}

#[test]
fn durations_are_read_and_written() {
    for (text, written) in [
        ("90m", "1h30m0s"),
        ("-1.5s", "-1.5s"),
        ("1500us", "1.5ms"),
        ("0", "0s"),
        (".0000000019s", "1ns"),
    ] {
        assert_eq!(
            parse_duration(text).map(format_duration).as_deref(),
            Some(written)
        );
    }
    assert_eq!(parse_duration(&format_duration(i64::MIN)), Some(i64::MIN));
    for text in ["", "1", "1d", ".s", "1h 2m", "2562048h"] {
        assert_eq!(parse_duration(text), None, "{text}");
    }
}

#[test]
fn times_are_read_by_their_layout() {
    let read = |layout, text| shown(Time::parse(layout, text).and_then(Time::rfc3339));
    assert_eq!(
        read("_2 Jan 06 3PM -0700", " 2 feb 69 1PM +0130"),
        "1969-02-02T13:00:00+01:30"
    );
    assert_eq!(read("15:04", "10:11"), "0000-01-01T10:11:00Z");
    assert_eq!(
        read(RFC3339, "2024-01-01T00:00:00.9Z"),
        "2024-01-01T00:00:00Z"
    );
    assert_eq!(
        read("2006-01-02", "2023-02-29"),
        r#"parsing time "2023-02-29": day out of range"#
    );
    assert_eq!(
        read("2006", "é"),
        r#"parsing time "\xc3\xa9" as "2006": cannot parse "\xc3\xa9" as "2006""#
    );
}

#[test]
fn json_is_read_and_written() {
    let again = |text| as_json(json::unmarshal(text, &mut budget()));
    assert_eq!(
        again(r#"{"b": [1.0, 1e21, 1e-7], "a": "<\n"}"#),
        r#"{"a":"\u003c\n","b":[1,1e+21,1e-7]}"#
    );
    assert_eq!(
        again("[1,\n]"),
        "invalid character ']' looking for beginning of value"
    );
    assert_eq!(again("{"), "unexpected end of JSON input");
    assert_eq!(
        again(&format!("{}{}", "[".repeat(300), "]".repeat(300))),
        "a value is nested more than 256 levels deep"
    );
    assert!(matches!(
        json::unmarshal_with(Numbers::Doubles, "1", &mut budget()),
        Ok(Value::Double(1.0))
    ));
}

#[test]
fn yaml_is_read_as_kubectl_reads_it() {
    let read = |text: &str| yaml::unmarshal(text, &mut budget());
    assert_eq!(
        as_json(read("a: [yes, 0x10, '1']\n---\nb: 2")),
        r#"{"a":[true,16,"1"]}"#
    );
    assert_eq!(as_json(read("")), "null");
    assert!(as_json(read("a: [")).starts_with("yaml: line "));
    assert!(read(&"a".repeat(2 << 20)).is_err_and(|it| it.kind == ErrorKind::OverBudget));
}

#[test]
fn values_are_printed() {
    let value = json::unmarshal(r#"{"a": [1000000, 0.5, null, "b c"]}"#, &mut budget());
    assert_eq!(
        shown(value.and_then(|it| fmt::value(&it, &mut budget()))),
        "map[a:[1e+06 0.5 <nil> b c]]"
    );
    assert_eq!(fmt::quote("é'\"\n\0\u{a0}"), r#""é'\"\n\x00\u00a0""#);
    assert_eq!(
        ["1_0", "1__0", "1e999"].map(float::parse),
        [Some(10.0), None, None]
    );
}

#[test]
fn base64_needs_its_padding() {
    assert_eq!(base64::decode("YW\nI=").ok(), Some(b"ab".to_vec()));
    assert!(base64::decode("YQ=").is_err_and(|it| it.to_string().ends_with("at input byte 3")));
}

#[test]
fn a_replacement_names_groups() {
    let template = "$1-${n}-$1x-$$-$-${-$01";
    assert_eq!(
        shown(regex::replace_all(
            "(a)(?:z)?(?P<n>b)?",
            "xaby",
            template,
            &mut budget()
        )),
        "xa-b--$-$-${-y"
    );
    assert_eq!(
        shown(regex::replace_all_literal(
            "a*",
            "baac",
            "$0",
            &mut budget()
        )),
        "$0b$0c$0"
    );
}

#[test]
fn random_text_matches_its_regex_and_differs_each_time() {
    let pattern = r"^(ab|\pL)[0-9a-f]{32}-x{0,3}$";
    let [first, second] = [(); 2].map(|()| shown(regex::generate(pattern, &mut budget())));
    assert!(
        regex::Regex::new(pattern).is_ok_and(|it| it.is_match(&first)),
        "{first}"
    );
    assert_ne!(first, second);
}

#[test]
fn a_wildcard_matches_all_of_the_text_within_the_budget() {
    let matches = |pattern: &str, text: &str| wildcard::matches(pattern, text, &mut budget()).ok();
    for (pattern, text, expected) in [
        ("*", "", true),
        ("?", "é", true),
        ("?*", "", false),
        ("a*b*c", "abcbc", true),
        ("a*b", "abc", false),
        ("", "a", false),
    ] {
        assert_eq!(matches(pattern, text), Some(expected), "{pattern} {text}");
    }
    assert!(wildcard::matches("*a", "bbb", &mut Budget::new(Instant::now())).is_err());
}

#[test]
fn a_range_has_alternatives_and_wildcards() {
    let is_in = |version, range| is_in_range(&Version::parse(version)?, range, &mut budget());
    assert_eq!(is_in("3.1.0+b", ">= 1.0.0 <2.0.0 || 3.x").ok(), Some(true));
    assert_eq!(is_in("1.0.0-rc.1", ">=1.0.0").ok(), Some(false));
    assert!(is_in("1.0.0", "~1.0.0").is_err());
}

#[test]
fn a_certificate_has_the_fields_of_gos_struct() {
    let decode = |pem| as_json(x509::decode(Numbers::IntsIfWhole, pem, &mut budget()));
    let certificate = decode(include_str!("certificate.pem"));
    for field in [
        r#""Organization":["Acme","Two"]"#,
        r#""IPAddresses":["10.0.0.1","::1"]"#,
        r#""KeyUsage":33"#,
    ] {
        assert!(certificate.contains(field), "{field}");
    }
    assert!(decode(include_str!("request.pem")).contains(r#""DNSNames":["a.test"]"#));
    assert_eq!(
        decode(include_str!("elliptic.pem")),
        "certificate should use rsa algorithm"
    );
}
