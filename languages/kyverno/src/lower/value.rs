//! A symbolic JMESPath value: a constant, or CEL that reads the request, with what is known of its type.

use std::collections::BTreeMap;
use std::rc::Rc;

use admission_cel_tree::{Cases, Comparison, Expr};
use admission_patch::Schema;
use serde_json::{Value as Json, json};

use super::items::Items;
use super::shape::Shape;

/// What an expression gives, case by case. A boolean is two constants.
pub type Values = Cases<Value>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A map lacks the key.
    NotFound,
    Failed(Failure),
    Constant(Json),
    Number {
        expr: Expr,
        is_int: bool,
    },
    String(Expr, Form),
    Map(Expr, Shape),
    /// A map with known keys.
    Members(Rc<BTreeMap<String, Values>>),
    /// A map whose keys come from the request. Each item is a map of a `key` and a `value`.
    Entries(Rc<Items<Value>>),
    List(Rc<Items<Value>>),
    /// It may have any type, or be null.
    Any(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// A function's error, which some operators take for null.
    Function,
    /// A variable's error, which none does.
    Variable,
    /// It has no exact form in CEL, for this reason.
    Untranslatable(String),
}

/// What is known of a string's characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Free,
    /// It has no quote, backslash or wildcard.
    Name,
    /// It is a quantity, in canonical form.
    Quantity,
    /// The string in upper case. CEL can change the case of only ASCII letters, so see
    /// [`Value::for_comparing_with`].
    ToUpper,
    ToLower,
}

pub const NULL: Value = Value::Constant(Json::Null);

impl Value {
    pub fn of(expr: Expr, shape: Shape) -> Values {
        let string = |form| Self::String(expr.clone(), form);
        match shape.schema {
            _ if shape.schema.is_quantity() => string(Form::Quantity),
            Schema::String if shape.is_name() => string(Form::Name),
            Schema::String => string(Form::Free),
            Schema::Integer => Self::int(expr),
            Schema::Boolean => return Self::bool(expr.equals(true)),
            Schema::Scalar => {
                return Cases::choose(
                    expr.has_type("string"),
                    string(Form::Free),
                    Self::int(expr.clone()),
                );
            }
            Schema::List(_) | Schema::Set(_) | Schema::Keyed(..) => Self::list(expr, shape),
            Schema::Map { .. } => Self::Map(expr, shape),
            _ => Self::Any(expr),
        }
        .into()
    }

    pub fn bool(test: Expr) -> Values {
        Cases::choose(
            test,
            Self::Constant(true.into()),
            Self::Constant(false.into()),
        )
    }

    pub fn int(expr: Expr) -> Self {
        let constant = expr.as_literal().cloned();
        constant.map_or(Self::Number { expr, is_int: true }, Self::Constant)
    }

    pub fn string(expr: Expr) -> Self {
        let constant = expr.as_literal().cloned();
        constant.map_or(Self::String(expr, Form::Free), Self::Constant)
    }

    fn list(expr: Expr, shape: Shape) -> Self {
        let item = |it: &Expr| Items::one_of(&Self::of(it.clone(), shape.item()));
        Self::List(Items::each(expr, false, item).into())
    }

    pub fn untranslatable(reason: impl Into<String>) -> Self {
        Self::Failed(Failure::Untranslatable(reason.into()))
    }

    /// The same, with a case for each type if its type is not known.
    pub fn typed(&self) -> Values {
        let Self::Any(it) = self else {
            return self.clone().into();
        };
        let number = Self::Number {
            expr: it.clone(),
            is_int: false,
        };
        let cases = [
            (it.has_type("string"), Self::String(it.clone(), Form::Free)),
            (
                it.has_type("list"),
                Self::list(it.clone(), Shape::unknown()),
            ),
            (it.has_type("int") | it.has_type("double"), number),
            (it.equals(true), Self::Constant(true.into())),
            (it.equals(false), Self::Constant(false.into())),
            (it.has_type("map"), Self::Map(it.clone(), Shape::unknown())),
        ];
        Cases::first_of(cases, NULL)
    }

    /// Itself, where it is a map.
    pub fn as_map(&self) -> Cases<Option<Self>> {
        match self {
            Self::Any(it) => Cases::choose(
                it.has_type("map"),
                Some(Self::Map(it.clone(), Shape::unknown())),
                None,
            ),
            Self::Map(..)
            | Self::Members(_)
            | Self::Entries(_)
            | Self::Constant(Json::Object(_)) => Some(self.clone()).into(),
            _ => None.into(),
        }
    }

    /// Its items, where it is a list.
    pub fn as_list(&self) -> Cases<Option<Items<Self>>> {
        match self {
            Self::Any(it) => Cases::choose(
                it.has_type("list"),
                Self::list(it.clone(), Shape::unknown()).items(),
                None,
            ),
            _ => self.items().into(),
        }
    }

    /// Its items, if it is known to be a list.
    pub fn items(&self) -> Option<Items<Self>> {
        match self {
            Self::List(items) => Some(Items::clone(items)),
            Self::Constant(Json::Array(items)) => Some(Items::Chain(
                items
                    .iter()
                    .map(|it| Items::One(Self::Constant(it.clone())))
                    .collect(),
            )),
            _ => None,
        }
    }

    /// `self.key`, which is null if this is no map.
    pub fn member(&self, key: &str) -> Values {
        self.as_map().then(|map| match map {
            Some(Self::Map(map, shape)) => {
                let is_null =
                    Expr::from(shape.allows_null(key)) & map.member(key).equals(Json::Null);
                let value =
                    Cases::choose(is_null, NULL, Self::of(map.member(key), shape.member(key)));
                Cases::choose(
                    Expr::from(shape.requires(key)) | map.has(key),
                    value,
                    Self::NotFound,
                )
            }
            Some(Self::Members(members)) => {
                members.get(key).cloned().unwrap_or(Self::NotFound.into())
            }
            Some(entries @ Self::Entries(_)) => entries.member_named(&key.into()),
            Some(Self::Constant(map)) => map
                .get(key)
                .cloned()
                .map_or(Self::NotFound, Self::Constant)
                .into(),
            _ => NULL.into(),
        })
    }

    /// As [`Self::member`], for a key that comes from the request.
    pub fn member_named(&self, key: &Expr) -> Values {
        self.as_map().then(|map| match map {
            None => NULL.into(),
            Some(Self::Constant(Json::Object(members))) => {
                let case = |(name, it): (&String, &Json)| {
                    (key.equals(name.as_str()), Self::Constant(it.clone()))
                };
                Cases::first_of(members.iter().map(case), Self::NotFound)
            }
            Some(Self::Entries(entries)) => {
                let named: Items<Self> = entries.flat_map(&|entry| {
                    let own_key = entry.member("key");
                    let is_named = own_key
                        .select(|it| it.as_string().map_or(false.into(), |it| it.equals(key)));
                    Cases::choose(is_named, Items::one_of(&entry.member("value")), Items::NONE)
                        .into()
                });
                Cases::choose(named.has_items(), named.at(0), Self::NotFound)
            }
            Some(_) => Self::untranslatable("a variable gives the name of a field").into(),
        })
    }

    /// What `entry` makes of each key and value, if it is known to be a map whose keys can be listed.
    pub fn entries<T: Clone + PartialEq>(
        &self,
        entry: impl Fn(Self, &Self) -> Items<T>,
    ) -> Option<Items<T>> {
        match self {
            Self::Map(map, shape) => Some(Items::each(map.clone(), true, |key| {
                let form = if shape.has_names_as_keys() {
                    Form::Name
                } else {
                    Form::Free
                };
                let values = Self::of(map.index(key), shape.any_member());
                values
                    .map(|it| entry(Self::String(key.clone(), form), it))
                    .into()
            })),
            Self::Constant(Json::Object(members)) => {
                let each = |(key, it): (&String, &Json)| {
                    entry(Self::Constant(json!(key)), &Self::Constant(it.clone()))
                };
                Some(Items::Chain(members.iter().map(each).collect()))
            }
            Self::Members(members) if members.values().all(|it| it.fails().is(false)) => {
                let each = |(key, values): (&String, &Values)| {
                    Items::from(values.map(|it| match it {
                        Self::NotFound => Items::NONE,
                        _ => entry(Self::Constant(json!(key)), it),
                    }))
                };
                Some(Items::Chain(members.iter().map(each).collect()))
            }
            Self::Entries(entries) => {
                let each = entries.flat_map(&|pair| {
                    let (keys, values) = (pair.member("key"), pair.member("value"));
                    keys.then(|key| values.map(|it| entry(key.clone(), it)))
                        .into()
                });
                Some(each.in_order_of_keys())
            }
            _ => None,
        }
    }

    pub fn is_null(&self) -> Expr {
        match self {
            Self::Any(it) => it.equals(Json::Null),
            _ => matches!(self, Self::NotFound | Self::Constant(Json::Null)).into(),
        }
    }

    pub fn is_truthy(&self) -> Expr {
        let falsy = json!([null, false, "", [], {}]);
        match self {
            Self::NotFound | Self::Failed(_) => false.into(),
            Self::Constant(it) => falsy.as_array().is_some_and(|all| !all.contains(it)).into(),
            Self::Number { .. } | Self::Members(_) | Self::String(_, Form::Quantity) => true.into(),
            Self::String(it, _) => !it.equals(""),
            Self::Map(it, _) => it.apply("size").compare(Comparison::NotEqual, 0),
            Self::List(items) | Self::Entries(items) => items.has_items(),
            Self::Any(it) => !it.is_in(falsy.into()),
        }
    }

    /// Its CEL, if it is known to be a string.
    pub fn as_string(&self) -> Option<Expr> {
        match self {
            Self::String(_, Form::ToUpper | Form::ToLower) => Some(Expr::untranslatable(
                "it changes the case of a string, which CEL can do only for ASCII",
            )),
            Self::String(it, _) => Some(it.clone()),
            Self::Constant(it @ Json::String(_)) => Some(it.clone().into()),
            _ => None,
        }
    }

    /// Itself, in a form that is right for comparing it with `other`. Only four letters outside
    /// ASCII have their other case inside it, so no others matter to a constant of ASCII.
    pub fn for_comparing_with(&self, other: &Self) -> Self {
        let Self::Constant(constant) = other else {
            return self.clone();
        };
        let constant = constant.to_string();
        let (text, method, non_ascii_letters) = match self {
            _ if !constant.is_ascii() => return self.clone(),
            Self::List(items) => {
                return Self::List(items.map(&|it| it.for_comparing_with(other)).into());
            }
            Self::String(it, Form::ToUpper) => (it, "upperAscii", [("ı", "I"), ("ſ", "S")]),
            Self::String(it, Form::ToLower) => (it, "lowerAscii", [("İ", "i"), ("\u{212a}", "k")]),
            _ => return self.clone(),
        };
        let non_ascii_letters = non_ascii_letters
            .into_iter()
            .filter(|(_, letter)| constant.contains(letter));
        Self::string(
            non_ascii_letters.fold(text.call(method, []), |text, (non_ascii, letter)| {
                text.call("replace", [non_ascii.into(), letter.into()])
            }),
        )
    }

    pub fn replace(&self, old: &Expr, new: &Expr) -> Self {
        let replace = |it: &Expr| it.replace(old, new);
        match self {
            Self::Number { expr, is_int } => Self::Number {
                expr: replace(expr),
                is_int: *is_int,
            },
            Self::String(it, form) => Self::String(replace(it), *form),
            Self::Map(it, shape) => Self::Map(replace(it), *shape),
            Self::Any(it) => Self::Any(replace(it)),
            Self::List(items) => Self::List(items.replace(old, new).into()),
            Self::Entries(items) => Self::Entries(items.replace(old, new).into()),
            Self::Members(members) => {
                let member = |(key, it): (&String, &Values)| {
                    (key.clone(), it.rewrite(replace, |it| it.replace(old, new)))
                };
                Self::Members(Rc::new(members.iter().map(member).collect()))
            }
            Self::NotFound | Self::Failed(_) | Self::Constant(_) => self.clone(),
        }
    }
}

pub trait ValuesExt {
    /// Goes on with each value that is no failure. A key that was not found counts as null.
    fn and_then(&self, next: impl FnMut(&Value) -> Values) -> Values;

    /// Whether it is a failure.
    fn fails(&self) -> Expr;

    /// What `result` gives for its value. That means nothing if it [fails](Self::fails). A value
    /// with no form in CEL gives a result with none, since it would not fail in a function.
    fn unless_failed(&self, result: impl FnMut(&Value) -> Expr) -> Expr;
}

impl ValuesExt for Values {
    fn and_then(&self, mut next: impl FnMut(&Value) -> Values) -> Values {
        let found = self.map(|it| {
            if *it == Value::NotFound {
                NULL
            } else {
                it.clone()
            }
        });
        found.then(|it| match it {
            Value::Failed(_) => it.clone().into(),
            _ => next(it),
        })
    }

    fn fails(&self) -> Expr {
        self.select(|it| match it {
            Value::Failed(Failure::Untranslatable(reason)) => Expr::untranslatable(reason),
            _ => matches!(it, Value::Failed(_)).into(),
        })
    }

    fn unless_failed(&self, mut result: impl FnMut(&Value) -> Expr) -> Expr {
        let is_an_error = |it: &Value| matches!(it, Value::Failed(failure) if !matches!(failure, Failure::Untranslatable(_)));
        let mut cases = Vec::from_iter(self.iter().filter(|it| !is_an_error(&it.1)).cloned());
        let last = cases.pop().map_or(NULL, |(_, it)| it);
        Cases::first_of(cases, last).select(|it| match it {
            Value::Failed(Failure::Untranslatable(reason)) => Expr::untranslatable(reason),
            _ => result(it),
        })
    }
}
