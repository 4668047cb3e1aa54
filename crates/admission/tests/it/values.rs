//! Quantities, percentages and equality. The vectors are the output of apimachinery v0.34.7.

use admission::testing::{create, update};
use admission::{Field, Quantity, QuantityError, Request};
use serde_json::{Value, json};

use crate::widget::WIDGET;

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().skip(1).map(|line| line.split('\t').collect())
}

fn read<T>(json: &str, reader: impl Fn(&Field<'_>) -> T) -> T {
    let body = create(&WIDGET, json!({"value": "HERE"}))
        .to_string()
        .replace(r#""HERE""#, json);
    reader(&Request::parse(&body).unwrap().object().get("value"))
}

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn quantities_match_the_vectors() {
    // Go keeps these odd spellings, or gets them wrong.
    let our_forms = [
        ("1E-3", "1e-3"),
        ("1E6", "1e6"),
        ("100.035k", "100035"),
        ("10.035M", "10035k"),
        ("1.", "1"),
        ("1.G", "1G"),
        ("8.000000001", "8000000001n"),
        ("+9", "9"),
        ("09", "9"),
        ("1.500", "1500m"),
        ("1000E", "1e21"),
        ("1e4294967296", "10e4294967295"),
    ];
    for row in rows(include_str!("vectors/quantity.tsv")) {
        let (json, canonical, exact) = (row[0], row[1], row[2]);
        let parsed = read(json, |field| field.quantity());
        if row.get(3) == Some(&"error") {
            assert!(parsed.is_err(), "{json}");
            continue;
        }
        let parsed = parsed.unwrap().unwrap_or_default();
        let ours = our_forms
            .iter()
            .find(|(text, _)| *text == json.trim_matches('"'));
        assert_eq!(
            parsed.to_string(),
            ours.map_or(canonical, |(_, form)| form),
            "{json}"
        );
        if json == r#""1e4294967296""# {
            assert!(parsed > quantity("1e1000"));
        } else {
            assert_eq!(parsed, quantity(exact), "{json}");
        }
    }
}

#[test]
fn quantities_order_by_value() {
    let ascending = [
        "-1e30",
        "-2",
        "-1n",
        "0",
        "1e-1000",
        "999m",
        "1",
        "1000000001n",
        "1k",
        "1Ki",
        "8Ei",
        "10E",
        "1e9223372036854775807",
    ];
    for pair in ascending.windows(2) {
        assert!(quantity(pair[0]) < quantity(pair[1]), "{pair:?}");
    }
}

#[test]
fn sums_are_exact_and_never_wrap() {
    for (left, right, sum) in [
        ("0", "1Gi", "1Gi"),
        ("8Gi", "9Gi", "17Gi"),
        ("4", "4001m", "8001m"),
        ("8", "1n", "8000000001n"),
        ("1Gi", "1G", "2073741824"),
        ("8Ei", "8Ei", "18446744073709551614"),
        ("1e29", "1e29", "100e27"),
        ("1", "1e4294967296", "10e4294967295"),
    ] {
        assert_eq!(
            (&quantity(left) + &quantity(right)).to_string(),
            sum,
            "{left} + {right}"
        );
    }
}

#[test]
fn refuses_quantities_that_go_would_misread_or_that_are_too_long() {
    assert_eq!(
        "100e-4294967296".parse::<Quantity>(),
        Err(QuantityError::Malformed)
    );
    assert_eq!(
        "1e9223372036854775808".parse::<Quantity>(),
        Err(QuantityError::Malformed)
    );
    assert!("1".repeat(1024).parse::<Quantity>().is_ok());
    assert_eq!(
        "1".repeat(1025).parse::<Quantity>(),
        Err(QuantityError::TooLong)
    );
}

#[test]
fn only_whitespace_that_json_leaves_unescaped_is_trimmed() {
    assert_eq!(quantity(" 1\u{a0}"), quantity("1"));
    for text in ["\t1", "1\n", "1\u{2028}"] {
        assert_eq!(
            text.parse::<Quantity>(),
            Err(QuantityError::Malformed),
            "{text:?}"
        );
    }
}

#[test]
fn percentages_match_the_vectors() {
    for row in rows(include_str!("vectors/intstr.tsv")) {
        let (json, total, error) = (row[0], row[1].parse().unwrap(), row.get(3).unwrap_or(&""));
        let expected = match json {
            _ if error.starts_with("decode") => Err(()),
            // Go overflows.
            r#""9223372036854775807%""# => Ok(Some(i64::MAX.into())),
            _ => Ok(row[2].parse().ok()),
        };
        let scaled = read(json, |field| {
            field.int_or_percent().map(|value| value.unwrap().of(total))
        });
        assert_eq!(scaled.map_err(drop), expected, "{json}");
    }
}

#[test]
fn an_int32_is_whole_and_in_range() {
    for (json, expected) in [
        ("2147483647", Some(i32::MAX)),
        ("-2147483648", Some(i32::MIN)),
        ("3.0", Some(3)),
        ("2147483648", None),
        ("4294967297", None),
        ("1e999", None),
        ("1.5", None),
        (r#""3""#, None),
    ] {
        assert_eq!(
            read(json, |field| field.int32()).ok().flatten(),
            expected,
            "{json}"
        );
    }
}

#[test]
fn respelling_a_pod_spec_is_no_change() {
    let cpu = |amount: Value| json!({"resources": {"requests": {"cpu": amount}}});
    for (old, new, differs) in [
        (json!({"a": null, "b": []}), json!({}), false),
        (json!({"resources": {}}), json!({}), false),
        (json!({"resources": {"limits": {}}}), json!({}), false),
        (
            json!({"metadata": {"creationTimestamp": null}}),
            json!({}),
            false,
        ),
        (cpu(json!("1000m")), cpu(json!(1)), false),
        (cpu(json!("1001m")), cpu(json!(1)), true),
        (
            json!({"value": "", "readOnly": false, "hostPort": 0}),
            json!({}),
            false,
        ),
        (json!({"readOnly": true}), json!({}), true),
        (json!({"runAsNonRoot": false}), json!({}), true),
        (json!({"storageClassName": ""}), json!({}), true),
        (json!({"nodeSelector": {"gpu": ""}}), json!({}), true),
        (
            json!({"csi": {"readOnly": false}}),
            json!({"csi": {}}),
            true,
        ),
        (json!({"emptyDir": {}}), json!({}), true),
        (json!({"value": "1000m"}), json!({"value": "1"}), true),
        (json!({"value": "1"}), json!({"value": 1}), true),
        (json!({"replicas": 0}), json!({}), true),
        (
            json!({"args": ["a", "b"]}),
            json!({"args": ["b", "a"]}),
            true,
        ),
        (json!({"args": ["a"]}), json!({"args": ["a", "a"]}), true),
    ] {
        let body = update(&WIDGET, old.clone(), new.clone()).to_string();
        let request = Request::parse(&body).unwrap();
        let (before, after) = (request.old_object().unwrap(), request.object());
        assert_eq!(after.differs_from(&before), differs, "{old} to {new}");
        assert_eq!(before.differs_from(&after), differs, "{new} to {old}");
    }
}

#[test]
fn negative_quantities_add_and_print_with_their_sign() {
    use admission::arithmetic::{approximate, negated};

    let quantity = |text: &str| text.parse::<admission::Quantity>().unwrap();
    for (a, b, sum) in [("-3", "1", "-2"), ("-1", "3", "2"), ("-1", "1", "0")] {
        let found = &quantity(a) + &quantity(b);
        assert_eq!(
            (found.to_string(), found.is_negative()),
            (sum.to_owned(), sum.starts_with('-'))
        );
    }
    for (text, opposite) in [("1.5", -1.5), ("-2k", 2000.0), ("0", 0.0)] {
        let found = negated(&quantity(text));
        assert_eq!(
            (approximate(&found), found.is_negative()),
            (opposite, opposite < 0.0)
        );
    }
}
