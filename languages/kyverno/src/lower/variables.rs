//! The names that a rule's expressions read, and its `{{ variables }}`. It mirrors `variables.rs`,
//! `context.rs` and `template.rs`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use admission_cel_tree::{Cases, Expr};
use admission_jmespath::{Expression, open_quote};
use serde_json::{Value as Json, json};

use super::constants::interpret;
use super::images;
use super::items::Items;
use super::jmespath::{Search, is_placeholder, placeholder};
use super::requests::RequestClass;
use super::value::{Failure, Form, NULL, Value, Values, ValuesExt};
use crate::context::{ContextEntry, Source};
use crate::template::{Part, Query, Template, Text, would_leave_quotes};
use crate::variables::{LONGEST_CONTEXT_CHAIN, Syntax};

const FAILED: Value = Value::Failed(Failure::Variable);

#[derive(Clone)]
pub struct Variables<'p> {
    pub class: &'p RequestClass,
    pub operation: &'p str,
    pub object: Value,
    pub old_object: Value,
    /// The innermost is last.
    definitions: Vec<Definition<'p>>,
    entries_being_loaded: usize,
    /// The names of the context entries after the one that is being loaded.
    later_entries: Vec<&'p str>,
    /// The text of each `{{ variable }}` that can fail, for the message of an error.
    pub failing_variables: Rc<RefCell<BTreeSet<String>>>,
}

#[derive(Clone)]
enum Definition<'p> {
    Entry(&'p ContextEntry),
    Element(Value),
}

impl<'p> Variables<'p> {
    pub fn new(class: &'p RequestClass) -> Self {
        Self {
            class,
            operation: class.operation(),
            object: class.object(),
            old_object: class.old_object(),
            definitions: Vec::new(),
            entries_being_loaded: 0,
            later_entries: Vec::new(),
            failing_variables: Rc::default(),
        }
    }

    pub fn for_creating_the_old_object(class: &'p RequestClass) -> Self {
        Self {
            operation: "CREATE",
            object: class.old_object(),
            old_object: NULL,
            ..Self::new(class)
        }
    }

    /// The object, or in a DELETE, the old one.
    pub fn subject(&self) -> &Value {
        if self.operation == "DELETE" {
            &self.old_object
        } else {
            &self.object
        }
    }

    pub fn with_context(&self, entries: &'p [ContextEntry]) -> Self {
        let mut inner = self.clone();
        inner
            .definitions
            .extend(entries.iter().map(Definition::Entry));
        inner
    }

    pub fn with_element(&self, element: &Value) -> Self {
        let mut inner = self.clone();
        inner.definitions.push(Definition::Element(element.clone()));
        inner
    }

    pub fn fill(&self, template: &Template) -> Values {
        match template {
            Template::Constant(json) => {
                Value::Constant(serde_json::from_str(json.get()).unwrap_or_default()).into()
            }
            Template::Text(text) => self.fill_text(text),
            Template::List(items) => Items::Chain(
                items
                    .iter()
                    .map(|it| Items::one_of(&self.fill(it)))
                    .collect(),
            )
            .into_list(),
            Template::Map(entries) => {
                let entry = |(key, value): &(Text, Template)| match (
                    self.fill_text(key).only()?,
                    self.fill(value).only()?,
                ) {
                    (Value::Constant(Json::String(key)), Value::Constant(value)) => {
                        Some((key.clone(), value.clone()))
                    }
                    _ => None,
                };
                let constant = entries.iter().map(entry).collect::<Option<_>>();
                constant
                    .map_or(
                        Value::untranslatable("it has a map with variables from the request"),
                        Value::Constant,
                    )
                    .into()
            }
        }
    }

    fn fill_text(&self, text: &Text) -> Values {
        if let [Part::Variable(query)] = &text.parts[..] {
            return self.resolve(query);
        }
        let (fails, joined) = self.joined(text, &as_text);
        failed_if(&fails, Value::string(joined).into())
    }

    /// Whether one of its variables fails, and otherwise all its parts as one string.
    pub fn joined(&self, text: &Text, as_text: &dyn Fn(&Value) -> Expr) -> (Expr, Expr) {
        text.parts.iter().fold(
            (false.into(), "".into()),
            |(fails, joined): (Expr, Expr), part| match part {
                Part::Literal(literal) => {
                    (fails, joined + as_text(&Value::Constant(json!(literal))))
                }
                Part::Variable(query) => {
                    let values = self.resolve(query);
                    (
                        fails | values.fails(),
                        joined + values.unless_failed(|it| it.typed().select(as_text)),
                    )
                }
            },
        )
    }

    fn resolve(&self, query: &Query) -> Values {
        let values = self.search(query, Syntax::Braces, None);
        if !values.fails().is(false) {
            self.failing_variables
                .borrow_mut()
                .insert(query.to_string().trim().to_owned());
        }
        values
    }

    /// Evaluates it on `current`, or on all the variables. A key that is not found is an error.
    pub fn search(&self, query: &Query, syntax: Syntax, current: Option<&Value>) -> Values {
        let find = |expression: &Expression, nested: &[Expr]| {
            let root = |name: &str| self.get(name, syntax);
            let found = Search {
                root: &root,
                nested,
            }
            .find(expression.node(), current);
            found.map(|it| match it {
                Value::NotFound | Value::Failed(Failure::Function) => FAILED,
                _ => it.clone(),
            })
        };
        match query {
            Query::Parsed(expression) => find(expression, &[]),
            Query::Nested(text) => match self.with_placeholders(text) {
                Some((source, nested, fails))
                    if let Ok(parsed) = Expression::parse(source.trim()) =>
                {
                    failed_if(&fails, find(&parsed, &nested))
                }
                _ => Value::untranslatable(
                    "a variable from the request is part of another's expression",
                )
                .into(),
            },
        }
    }

    /// An expression's text with a placeholder for each variable, their strings, and whether one
    /// fails. It is `None` if a variable's value could be anything but plain text there.
    fn with_placeholders(&self, text: &Text) -> Option<(String, Vec<Expr>, Expr)> {
        let (mut source, mut nested, mut fails) = (String::new(), Vec::new(), Expr::from(false));
        for part in &text.parts {
            let values = match part {
                Part::Literal(literal) => Value::Constant(json!(literal)).into(),
                Part::Variable(query) => self.resolve(query),
            };
            if let Some(constant) = values.only().and_then(literal_text) {
                let is_an_error =
                    matches!(part, Part::Variable(_)) && would_leave_quotes(&source, &constant);
                if is_an_error || constant.contains(is_placeholder) {
                    return None;
                }
                source += &constant;
                continue;
            }
            let string = values.unless_failed(as_text);
            if source.ends_with('\\') {
                return None;
            } else if values.iter().all(|(_, it)| has_no_quotes(it)) {
                nested.push(string);
                fails = fails | values.fails();
            } else if open_quote(&source) == Some('\'') {
                // In single quotes, the only escape is `\'`.
                nested.push(string.call("replace", [r"\'".into(), "'".into()]));
                fails = fails | values.fails() | string.call("matches", [r"(^|[^\\])'|\\$".into()]);
            } else {
                return None;
            }
            source.push(placeholder(nested.len() - 1));
        }
        Some((source, nested, fails))
    }

    fn get(&self, name: &str, syntax: Syntax) -> Values {
        let is_element = |it: &&Definition<'_>| matches!(it, Definition::Element(_));
        for (place, definition) in self.definitions.iter().enumerate().rev() {
            let depth = || self.definitions[..place].iter().filter(is_element).count();
            let is_named = |stem| name == stem || name == format!("{stem}{}", depth());
            match definition {
                Definition::Entry(entry) if entry.name == name => {
                    if self.entries_being_loaded == LONGEST_CONTEXT_CHAIN {
                        return Value::untranslatable(
                            "too many of its context entries read one another",
                        )
                        .into();
                    }
                    let mut outer = self.clone();
                    for later in outer.definitions.drain(place..).skip(1) {
                        if let Definition::Entry(later) = later {
                            outer.later_entries.push(&later.name);
                        }
                    }
                    outer.entries_being_loaded += 1;
                    return outer.load(entry);
                }
                Definition::Element(element) if is_named("element") => {
                    return element.clone().into();
                }
                Definition::Element(_) if is_named("elementIndex") => {
                    return Value::untranslatable("it reads elementIndex").into();
                }
                _ => {}
            }
        }
        match name {
            "request" => self.request(syntax).into(),
            "serviceAccountNamespace" => Self::service_account(2).into(),
            "serviceAccountName" => Self::service_account(3).into(),
            "images" => images::variable(self.class, self.subject()),
            _ if self.later_entries.contains(&name) => Value::untranslatable(format!(
                "a context entry reads {name}, which is defined after it"
            ))
            .into(),
            _ => Value::NotFound.into(),
        }
    }

    fn load(&self, entry: &ContextEntry) -> Values {
        let Source::Variable(value) = &entry.source else {
            return Value::untranslatable(format!(
                "its context entry {} looks something up",
                entry.name
            ))
            .into();
        };
        let default = entry.default.as_ref().map(|it| self.fill(it));
        let or_default = |found: Values, takes_null: bool| {
            found.then(|it| match (it, &default) {
                (Value::Failed(Failure::Variable), Some(default)) => default.clone(),
                (_, Some(default)) if takes_null => {
                    Cases::choose(it.is_null(), default.clone(), it.clone())
                }
                _ => it.clone().into(),
            })
        };
        let result = match (&entry.jmes_path, value.as_ref().map(|it| self.fill(it))) {
            (None, value) => value.or(default.clone()).unwrap_or(NULL.into()),
            (Some(query), None) => or_default(self.search(query, Syntax::Bare, None), true),
            (Some(query), Some(value)) => {
                value.and_then(|it| or_default(self.search(query, Syntax::Bare, Some(it)), false))
            }
        };
        let result = result.then(|it| Cases::choose(it.is_null(), FAILED, it.clone()));
        failed_if(&default.map_or(false.into(), |it| it.fails()), result)
    }
}

fn failed_if(fails: &Expr, values: Values) -> Values {
    match fails.why_untranslatable() {
        Some(reason) => Value::untranslatable(reason).into(),
        None => Cases::choose(fails.clone(), FAILED, values),
    }
}

/// Whether its text is sure to have no quote and no backslash.
fn has_no_quotes(value: &Value) -> bool {
    match value {
        Value::Failed(_)
        | Value::String(_, Form::Name | Form::Quantity)
        | Value::Number { is_int: true, .. } => true,
        _ => literal_text(value).is_some_and(|it| !it.contains(['\'', '"', '`', '\\'])),
    }
}

fn literal_text(value: &Value) -> Option<String> {
    match value {
        Value::Constant(Json::String(text)) => Some(text.clone()),
        Value::Constant(other) => interpret([other], |[it], budget| {
            admission_go::json::marshal(it, budget).ok()
        }),
        _ => None,
    }
}

/// A value of a known type as a part of a text, in which what is no string is JSON.
pub fn as_text(value: &Value) -> Expr {
    match value {
        Value::Number { expr, is_int: true } => expr.apply("string"),
        _ => (literal_text(value).map(Expr::from).or(value.as_string())).unwrap_or(
            Expr::untranslatable("it puts into a text what may be a list, a map or a fraction"),
        ),
    }
}
