//! Finds the `{{ variables }}` in a rule's text, and parses their JMESPath.

use admission_jmespath::Expression;
use admission_policy::{FINALIZERS_AND_OWNERS, Purpose};
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::parser::Parser;
use super::references;
use crate::matching::roles::Roles;
use crate::program::background::TARGET;
use crate::template::{Part, Query, Template, Text};
use crate::variables::BUILT_IN;

/// How deeply variables may be nested in one another.
const DEEPEST_VARIABLE: usize = 16;

/// A part of a text, before its JMESPath is parsed.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Piece {
    Literal(String),
    /// What is between the braces.
    Variable(Vec<Piece>),
}

/// Splits `text` at its variables. Braces that make no variable stay text.
pub(super) fn split(text: &str) -> Vec<Piece> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some(character) = rest.chars().next() {
        let escaped = rest.strip_prefix('\\');
        rest = match (variable(escaped.unwrap_or(rest), DEEPEST_VARIABLE), escaped) {
            (Some(_), Some(escaped)) => {
                push_literal(&mut pieces, "{{");
                &escaped[2..]
            }
            (Some((inner, after)), None) => {
                pieces.push(Piece::Variable(inner));
                after
            }
            (None, _) => {
                let (first, after) = rest.split_at(character.len_utf8());
                push_literal(&mut pieces, first);
                after
            }
        };
    }
    pieces
}

/// The variable that `text` begins with, and the rest. It may hold variables, and one level of `{}`.
fn variable(text: &str, levels: usize) -> Option<(Vec<Piece>, &str)> {
    let (mut rest, levels) = (text.strip_prefix("{{")?, levels.checked_sub(1)?);
    let (mut pieces, mut is_in_braces) = (Vec::new(), false);
    loop {
        let (literal, at_brace) = rest.split_at(rest.find(['{', '}'])?);
        push_literal(&mut pieces, literal);
        if at_brace.starts_with("{{") && !literal.ends_with('\\') {
            let (inner, after) = variable(at_brace, levels)?;
            pieces.push(Piece::Variable(inner));
            rest = after;
        } else if at_brace.starts_with('}') == is_in_braces {
            is_in_braces = !is_in_braces;
            push_literal(&mut pieces, &at_brace[..1]);
            rest = &at_brace[1..];
        } else {
            return Some((pieces, at_brace.strip_prefix("}}")?));
        }
    }
}

fn push_literal(pieces: &mut Vec<Piece>, text: &str) {
    match pieces.last_mut() {
        Some(Piece::Literal(last)) => last.push_str(text),
        _ if text.is_empty() => {}
        _ => pieces.push(Piece::Literal(text.to_owned())),
    }
}

/// Where a string is: in its document, and in the JSON whose variables Kyverno fills in together.
#[derive(Clone)]
pub(super) struct Place<'t> {
    pub path: String,
    root: &'t Value,
    steps: Vec<String>,
    /// What comes before `steps` in the path that Kyverno knows it by.
    prefix: &'t [&'t str],
}

impl<'t> Place<'t> {
    /// For a string that stands by itself.
    pub fn of_text(path: &str) -> Self {
        Self::of_root(path, &Value::Null, &[])
    }

    fn of_root(path: &str, root: &'t Value, prefix: &'t [&'t str]) -> Self {
        Self {
            path: path.to_owned(),
            root,
            steps: Vec::new(),
            prefix,
        }
    }

    fn step(&self, step: String, in_path: String) -> Self {
        let mut inner = self.clone();
        inner.path += &in_path;
        inner.steps.push(step);
        inner
    }

    fn all_steps(&self) -> impl Iterator<Item = &str> {
        self.prefix
            .iter()
            .copied()
            .chain(self.steps.iter().map(String::as_str))
    }

    /// What `{{ @ }}` stands for: the object's own field at this place of a patch.
    fn own_field(&self, object: &str) -> String {
        let step = |it: &str| match it.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) if is_identifier(it) => format!(".{it}"),
            Err(_) => format!(".{}", Value::from(it)),
        };
        String::from_iter(
            [object.to_owned()]
                .into_iter()
                .chain(self.all_steps().skip(2).map(step)),
        )
    }
}

impl Parser<'_> {
    pub(super) fn template(&mut self, path: &str, written: &Value) -> Option<Template> {
        self.template_under(&[], path, written)
    }

    /// For one that Kyverno knows by a longer path, which begins with `prefix`.
    pub(super) fn template_under(
        &mut self,
        prefix: &[&str],
        path: &str,
        written: &Value,
    ) -> Option<Template> {
        self.template_at(&Place::of_root(path, written, prefix), written)
    }

    fn template_at(&mut self, place: &Place<'_>, written: &Value) -> Option<Template> {
        let template = match written {
            _ if is_plain(written) => return Some(constant(written)),
            Value::String(text) => Template::Text(self.text_at(place, text)?),
            Value::Array(items) => {
                let items = items.iter().enumerate().map(|(index, item)| {
                    self.template_at(&place.step(index.to_string(), format!("[{index}]")), item)
                });
                Template::List(Vec::from_iter(items).into_iter().collect::<Option<_>>()?)
            }
            Value::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| {
                    let value =
                        self.template_at(&place.step(key.clone(), format!(".{key}")), value);
                    self.text_at(place, key).zip(value)
                });
                Template::Map(Vec::from_iter(entries).into_iter().collect::<Option<_>>()?)
            }
            scalar => return Some(constant(scalar)),
        };
        Some(as_constant(&template).map_or(template, |it| constant(&it)))
    }

    pub(super) fn text(&mut self, path: &str, written: &str) -> Option<Text> {
        self.text_at(&Place::of_text(path), written)
    }

    /// A message has nothing to refer to, so a `$(…)` in it is text.
    pub(super) fn message(&mut self, path: &str, written: &str) -> Option<Text> {
        self.parts(&Place::of_text(path), split(&written.replace("\\$(", "$(")))
    }

    fn text_at(&mut self, place: &Place<'_>, written: &str) -> Option<Text> {
        match references::resolve(written, place.root, place.prefix, &place.steps) {
            Ok(text) => self.parts(place, split(&text)),
            Err(problem) => self.refuse(&place.path, problem),
        }
    }

    pub(super) fn parts(&mut self, place: &Place<'_>, pieces: Vec<Piece>) -> Option<Text> {
        let parts = pieces.into_iter().map(|piece| match piece {
            Piece::Literal(text) => Some(Part::Literal(text)),
            Piece::Variable(inner) => self.variable(place, inner).map(Part::Variable),
        });
        let mut text = Text {
            parts: Vec::from_iter(parts).into_iter().collect::<Option<_>>()?,
            path: String::new(),
        };
        if text.as_literal().is_none() {
            text.path = place
                .all_steps()
                .map(|it| format!("/{}", it.replace('/', "\\/")))
                .collect();
        }
        Some(text)
    }

    fn variable(&mut self, place: &Place<'_>, mut inner: Vec<Piece>) -> Option<Query> {
        // `{{- x }}` keeps Kyverno from filling in the variables of a value, which we never do.
        if let Some(Piece::Literal(first)) = inner.first_mut() {
            let trimmed = first.trim_start();
            *first = trimmed.strip_prefix('-').unwrap_or(trimmed).to_owned();
        }
        let mut text = self.parts(place, inner)?;
        if text.as_literal().is_some_and(|it| it.trim() == "@") {
            let has_target = self.names.iter().any(|it| it == TARGET);
            let object = if has_target { TARGET } else { "request.object" };
            text.parts = vec![Part::Literal(place.own_field(object))];
        }
        // Kyverno checks the names in a variable, unless it calls a function.
        let may_be_undefined =
            self.loader.purpose == Purpose::Test && text.to_string().contains('(');
        self.query_of_variables(&place.path, text, may_be_undefined)
    }

    /// A `list` or a `jmesPath` on the variables. A test's values may define any name for it.
    pub(super) fn bare_query(
        &mut self,
        path: &str,
        text: Text,
        has_default: bool,
    ) -> Option<Query> {
        self.query_of_variables(
            path,
            text,
            has_default || self.loader.purpose == Purpose::Test,
        )
    }

    fn query_of_variables(
        &mut self,
        path: &str,
        text: Text,
        may_be_undefined: bool,
    ) -> Option<Query> {
        let query = self.query_of_value(path, text)?;
        match &query {
            Query::Parsed(expression) => {
                self.note_reads(&expression.root_paths());
                self.check_names(path, expression, may_be_undefined)?;
            }
            Query::Nested(text) => {
                let source = text.to_string();
                self.needs.finalizers_or_owners |=
                    FINALIZERS_AND_OWNERS.iter().any(|it| source.contains(it));
                self.note_reads_in(&source);
            }
        }
        Some(query)
    }

    /// A `jmesPath` that is evaluated on some value.
    pub(super) fn query_of_value(&mut self, path: &str, text: Text) -> Option<Query> {
        let Some(source) = text.as_literal().map(str::trim) else {
            return Some(Query::Nested(text));
        };
        match Expression::parse(source) {
            Ok(expression) => Some(Query::Parsed(expression)),
            Err(error) => self.refuse(path, format!("{source:?} is not valid JMESPath: {error}")),
        }
    }

    /// For an expression that cannot be parsed yet.
    pub(super) fn note_reads_in(&mut self, source: &str) {
        let fields = ["clusterRoles", "object", "oldObject", "roles", "userInfo"].into_iter();
        let read = fields.filter(|it| source.contains(&format!("request.{it}")));
        self.note_reads(&Vec::from_iter(read.map(|it| vec!["request", it])));
    }

    fn note_reads(&mut self, paths: &[Vec<&str>]) {
        for path in paths {
            self.paths_read
                .insert(path.iter().map(ToString::to_string).collect());
            match path[..] {
                ["request", "roles" | "clusterRoles", ..] => {
                    self.reads_roles = true;
                    self.needs
                        .lookups
                        .extend(Roles::lookups().map(|it| it.rbac_rule));
                }
                ["request"]
                | ["request", "object" | "oldObject"]
                | ["request", "object" | "oldObject", "metadata"] => {
                    self.needs.finalizers_or_owners = true;
                }
                _ => {}
            }
        }
    }

    /// Kyverno accepts an undefined name beside a defined one, as in `request.name || unnamed`, and
    /// reads it as null. That is only a warning, and so is one that `may_be_undefined`.
    fn check_names(
        &mut self,
        path: &str,
        expression: &Expression,
        may_be_undefined: bool,
    ) -> Option<()> {
        let is_defined =
            |name: &&str| BUILT_IN.contains(name) || self.names.iter().any(|it| it == name);
        let (defined, undefined): (Vec<_>, Vec<_>) =
            expression.root_names().into_iter().partition(is_defined);
        let Some(name) = undefined.first().filter(|_| !self.has_predicate) else {
            return Some(());
        };
        let is_later = |name: &&str| self.later_entries.iter().any(|it| it == name);
        if undefined.iter().all(is_later) {
            let problem = "is undefined here until something else has read it: move its entry up";
            self.warn(path, format!("{name:?} {problem}"));
            return Some(());
        }
        let problem = format!(
            "nothing defines the variable {name:?} in {:?}: add it to `context`, or write text in single quotes",
            expression.text()
        );
        if defined.is_empty() && !may_be_undefined {
            return self.refuse(path, problem);
        }
        self.warn(path, problem);
        Some(())
    }
}

/// Whether JMESPath takes it without quotes.
fn is_identifier(key: &str) -> bool {
    key.starts_with(|it: char| !it.is_ascii_digit())
        && key
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// Whether it has no variable, no reference and no escape of either.
fn is_plain(value: &Value) -> bool {
    let is_plain_text = |text: &str| !text.contains("{{") && !text.contains("$(");
    match value {
        Value::String(text) => is_plain_text(text),
        Value::Array(items) => items.iter().all(is_plain),
        Value::Object(fields) => fields
            .iter()
            .all(|(key, it)| is_plain_text(key) && is_plain(it)),
        _ => true,
    }
}

fn constant(value: &Value) -> Template {
    Template::Constant(to_raw_value(value).expect("a Value is always JSON"))
}

/// Its JSON, if it has no variables.
pub(super) fn as_constant(template: &Template) -> Option<Value> {
    match template {
        Template::Constant(json) => serde_json::from_str(json.get()).ok(),
        Template::Text(text) => text.as_literal().map(Value::from),
        Template::List(items) => items.iter().map(as_constant).collect(),
        Template::Map(entries) => (entries.iter())
            .map(|(key, value)| Some((key.as_literal()?, as_constant(value)?)))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Shows each variable in angle brackets.
    fn check(text: &str, expected: &str) {
        fn show(pieces: &[Piece]) -> String {
            let each = pieces.iter().map(|piece| match piece {
                Piece::Literal(text) => text.clone(),
                Piece::Variable(inner) => format!("<{}>", show(inner)),
            });
            each.collect()
        }
        assert_eq!(show(&split(text)), expected);
    }

    #[test]
    fn finds_variables_that_are_adjacent_or_nested() {
        check("é {{a}}{{ b }}", "é <a>< b >");
        check(r#"{{ a."{{b}}" }}"#, r#"< a."<b>" >"#);
        check("{{ a.{x: {{b}}}}}", "< a.{x: <b>}>");
        check(r#"{"a":{{x}}}"#, r#"{"a":<x>}"#);
    }

    #[test]
    fn leaves_escaped_and_unbalanced_braces_as_text() {
        check(r"\{{ .Values }} {{a}}", "{{ .Values }} <a>");
        check(r"\{{ x {{a}} }}", "{{ x <a> }}");
        check(r"{{ a } \{{", r"{{ a } \{{");
        check("{{ {a: {b: c} } }}", "{{ {a: {b: c} } }}");
    }
}
