//! The `labelSelector` and the `fieldSelector` of a `urlPath`.

use std::collections::BTreeSet;

use admission::{is_label_key, is_label_value, quote};
use admission_policy::{Operator, Requirement, Selector};
use admission_value::{Error, Projection, Result, Value};

/// A path can come from a request, and a projection is as deep as its path is long.
const LONGEST_FIELD_PATH: usize = 253;

/// One term of a field selector, such as `status.phase!=Running`.
pub struct FieldRequirement<'t> {
    path: &'t str,
    value: &'t str,
    is_negated: bool,
}

/// Reads one such as `app=web,tier in (a, b),!canary`.
pub fn parse_label_selector(text: &str) -> Result<Selector> {
    let mut is_in_brackets = false;
    let terms = text.split(|character| {
        is_in_brackets = character == '(' || is_in_brackets && character != ')';
        character == ',' && !is_in_brackets
    });
    let terms = terms.filter(|_| !text.trim().is_empty());
    let requirements = terms.map(|it| label_requirement(it.trim()));
    let invalid = || Error::failed(format!("invalid labelSelector {}", quote(text)));
    Ok(Selector {
        match_expressions: requirements.collect::<Option<_>>().ok_or_else(invalid)?,
        ..Selector::default()
    })
}

fn label_requirement(term: &str) -> Option<Requirement> {
    let (key, operator, values) = if let Some((key, value, is_negated)) = split_equation(term) {
        let operator = if is_negated {
            Operator::NotIn
        } else {
            Operator::In
        };
        (key, operator, vec![value])
    } else if let Some((before, values)) = term.strip_suffix(')').and_then(|it| it.split_once('('))
    {
        let (key, operator) = match before.trim_end().rsplit_once(' ')? {
            (key, "in") => (key, Operator::In),
            (key, "notin") => (key, Operator::NotIn),
            _ => return None,
        };
        (key, operator, values.split(',').collect())
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (term, Operator::Exists, Vec::new())
    };
    let key = key.trim().to_owned();
    let values = BTreeSet::from_iter(values.iter().map(|it| it.trim().to_owned()));
    let is_valid = is_label_key(&key) && values.iter().all(|it| is_label_value(it));
    is_valid.then_some(Requirement {
        key,
        operator,
        values,
    })
}

pub fn parse_field_selector(text: &str) -> Result<Vec<FieldRequirement<'_>>> {
    let requirement = |term| {
        let (path, value, is_negated) = split_equation(term)?;
        (path.len() <= LONGEST_FIELD_PATH).then_some(FieldRequirement {
            path,
            value,
            is_negated,
        })
    };
    let terms = text.split(',').filter(|it| !it.is_empty());
    (terms.map(requirement).collect::<Option<_>>())
        .ok_or_else(|| Error::failed(format!("invalid fieldSelector {}", quote(text))))
}

/// The two sides of `a=b`, `a==b` or `a!=b`, and whether it is the last.
fn split_equation(term: &str) -> Option<(&str, &str, bool)> {
    let (left, right) = term.split_once('=')?;
    Some(match left.strip_suffix('!') {
        Some(left) => (left, right, true),
        None => (left, right.strip_prefix('=').unwrap_or(right), false),
    })
}

impl FieldRequirement<'_> {
    pub fn reads(&self) -> Projection {
        (self.path.rsplit('.')).fold(Projection::Whole, |inner, key| {
            Projection::field(key, inner)
        })
    }

    pub fn selects(&self, object: &Value<'_>) -> bool {
        let is_equal = match self.path.split('.').try_fold(object, Value::member) {
            Some(Value::String(text)) => **text == *self.value,
            Some(Value::Bool(it)) => self.value.parse() == Ok(*it),
            Some(Value::Int(it)) => self.value.parse() == Ok(*it),
            // A field that has its type's zero is left out of the JSON.
            _ => ["", "false", "0"].contains(&self.value),
        };
        is_equal != self.is_negated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_every_form_of_label_selector() {
        let selector = parse_label_selector("a=1, b==2,c!=3,d in (x, y),e notin (z),f,!g");
        let expected = "a in (1),b in (2),c notin (3),d in (x,y),e notin (z),f,!g";
        assert_eq!(selector.expect("it is valid").to_string(), expected);
        assert!(parse_label_selector("").expect("it is valid").is_empty());
    }

    #[test]
    fn rejects_what_is_no_label_selector() {
        for text in ["a=b&watch=1", "a=b,", "a of (b)", "a in (b", "=b", "a=../b"] {
            assert!(parse_label_selector(text).is_err(), "{text}");
        }
    }
}
