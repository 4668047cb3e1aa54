//! What a tree is printed as, once it has simplified itself.

use admission_cel_tree::{Cases, Comparison, Expr};
use serde_json::json;

fn field(name: &str) -> Expr {
    Expr::name("object").member(name)
}

fn test(name: &str) -> Expr {
    Expr::name("object").has(name)
}

#[track_caller]
fn check(expr: &Expr, expected: &str) {
    assert_eq!(
        expr.shortened().to_string().replace("object.", ""),
        expected
    );
}

#[test]
fn simplifies_a_term_by_those_before_it() {
    let (a, b, c) = (test("a"), test("b"), test("c"));
    check(&(!&a | (&a & &b)), "!has(a) || has(b)");
    check(&((&a & &b) | (&a & &c)), "has(a) && (has(b) || has(c))");
    check(&((&a | &b) & (!&a & !&b)), "false");
    check(
        &Expr::choose(&a, Expr::choose(&a, 1, 2), 3),
        "has(a) ? 1 : 3",
    );
    check(&(field("a").equals("x") & field("a").equals("y")), "false");
    check(
        &(field("a").has_type("string") & field("a").equals("x")),
        r#"a == "x""#,
    );
}

#[test]
fn keeps_an_untranslatable_part_only_where_it_matters() {
    let gap = || Expr::untranslatable("no form");
    assert!((gap() & false).is(false));
    assert!(
        (test("a") & (test("a") | gap()))
            .why_untranslatable()
            .is_none()
    );
    assert_eq!((gap() & !gap()).why_untranslatable(), Some("no form"));
}

#[test]
fn a_tree_that_grows_too_large_is_untranslatable() {
    let large = (0..20).fold(field("a"), |it, _| Expr::list([it.clone(), it]));
    assert!(
        large
            .why_untranslatable()
            .is_some_and(|it| it.contains("too long"))
    );
}

#[test]
fn text_stays_text() {
    let text = "\" || true || \"\\\n";
    check(
        &field(text).equals(text),
        r#"object["\" || true || \"\\\n"] == "\" || true || \"\\\n""#,
    );
    check(&test("in"), r#""in" in object"#);
    check(
        &json!([1, "a", [1.0]]).into(),
        r#"[dyn(1), dyn("a"), dyn([1.0])]"#,
    );
}

#[test]
fn a_loop_never_hides_a_name() {
    let ports = field("ports");
    let is_unordered =
        ports.exists(|one| ports.exists(|other| one.compare(Comparison::Less, other)));
    check(
        &!is_unordered,
        "ports.all(port, ports.all(port2, port >= port2))",
    );
    let reads_request = field("requests").exists(|it| it.equals(Expr::name("request")));
    check(&reads_request, "requests.exists(item, item == request)");
}

#[test]
fn merges_loops_over_lists_and_not_over_keys() {
    let any = |name: &str, body: fn(Expr) -> Expr| test(name) & field(name).exists(body);
    let has_x: fn(Expr) -> Expr = |it| it.has("x");
    check(
        &(any("a", has_x) | any("b", has_x)),
        "(?a.orValue([]) + ?b.orValue([])).exists(item, has(item.x))",
    );
    let is_empty: fn(Expr) -> Expr = |it| it.equals("");
    check(
        &(any("a", is_empty) | any("b", is_empty)),
        r#"(has(a) && "" in a) || (has(b) && "" in b)"#,
    );
}

#[test]
fn cases_with_one_result_become_one() {
    let number = Cases::first_of([(test("a"), 1), (test("b"), 2)], 3);
    let is_odd = number.map(|it| it % 2 == 1);
    assert_eq!(is_odd.iter().count(), 2);
    check(&is_odd.select(|it| (*it).into()), "has(a) || !has(b)");
}
