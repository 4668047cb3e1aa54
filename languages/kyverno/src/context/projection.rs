//! Which fields of a lookup's answer a `jmesPath` can read. Only those of a large list are kept.

use admission_jmespath::Node;
use admission_value::Projection;

/// What `node` needs of its current value, if `wanted` is needed of its result.
pub fn needed_by(node: &Node, wanted: &Projection) -> Projection {
    // A value that is cut down to nothing becomes null, which a projection would drop.
    let present = |it: Projection| it.union(&Projection::shallow());
    let whole = |it: &Node| needed_by(it, &Projection::Whole);
    let each_item = || present(wanted.of_items());
    match node {
        Node::Current | Node::Slice(_) => wanted.clone(),
        // A reference is applied to another argument, of which the whole is kept.
        Node::Literal(_) | Node::Reference(_) => Projection::Nothing,
        Node::Field(name) => Projection::field(name, wanted.clone()),
        Node::Index(_) => Projection::items(wanted.clone()),
        Node::Subexpression(left, right) | Node::Pipe(left, right) => {
            needed_by(left, &present(needed_by(right, wanted)))
        }
        Node::Projection(left, right) => needed_by(
            left,
            &Projection::items(present(needed_by(right, &each_item()))),
        ),
        Node::Filter {
            left,
            condition,
            right,
        } => {
            let of_item = present(needed_by(right, &each_item())).union(&whole(condition));
            needed_by(left, &Projection::items(of_item))
        }
        Node::Flatten(left) => needed_by(
            left,
            &Projection::items(each_item().union(&Projection::items(each_item()))),
        ),
        Node::Call(function, arguments) if function.name() == "length" => {
            let size = Projection::items(Projection::Nothing)
                .union(&Projection::values(Projection::Nothing));
            union(arguments.iter().map(|it| needed_by(it, &size)))
        }
        Node::Not(operand) | Node::ValueProjection(operand, _) => whole(operand),
        Node::Or(left, right) | Node::And(left, right) | Node::Comparison(_, left, right) => {
            whole(left).union(&whole(right))
        }
        Node::Call(_, nodes) | Node::MultiSelectList(nodes) => {
            present(union(nodes.iter().map(whole)))
        }
        Node::MultiSelectHash(entries) => present(union(entries.iter().map(|(_, it)| whole(it)))),
    }
}

fn union(parts: impl Iterator<Item = Projection>) -> Projection {
    parts.fold(Projection::Nothing, |all, it| all.union(&it))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use admission::Raw;
    use admission_jmespath::Expression;
    use admission_value::{Budget, Value};

    use super::*;

    const LIST: &str = r#"{"items": [
        {"name": "a", "rules": [{"host": "x", "unread": 1}, {"host": null}], "unread": {}},
        {"name": "b", "rules": [], "labels": {"k": "v"}, "unread": [1]},
        {"unread": 2}
    ]}"#;

    fn search(expression: &Expression, json: &str) -> String {
        let mut budget = Budget::new(Instant::now() + Duration::from_secs(60));
        budget.start_expression();
        let value = Value::from(serde_json::from_str::<Raw<'_>>(json).expect("it is JSON"));
        match expression.search_value(&value, &mut budget) {
            Ok(found) => admission_go::json::marshal(&found, &mut budget).expect("it is JSON"),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn what_is_kept_gives_the_same_result_without_the_unread_fields() {
        for text in [
            "items | length(@)",
            "length(items[])",
            "items[].rules[].host",
            "items[*].rules[*].host | [0]",
            "items[?name != 'a'] | length(@)",
            "items[?labels].name",
            "items[?!labels.k].[name, length(rules || `[]`)]",
            "items[1:].{n: name, l: labels.*}",
            "items[0].absent",
            "items[-2].labels | keys(@)",
            "items[0].rules[?host == 'x'].host",
        ] {
            let expression = Expression::parse(text).expect("it is valid");
            let mut kept = String::new();
            let list = serde_json::from_str(LIST).expect("it is JSON");
            needed_by(expression.node(), &Projection::Whole).write(list, &mut kept);
            assert_eq!(
                search(&expression, &kept),
                search(&expression, LIST),
                "{text}"
            );
            let keeps_all_rules = text.contains("length(rules");
            assert!(
                keeps_all_rules || !kept.contains("unread"),
                "{text}: {kept}"
            );
        }
    }
}
