//! Text and JSON with `{{ variables }}` in them, and how those are filled in.

use std::borrow::Cow;

use admission::{Operation, Raw};
use admission_go::json;
use admission_jmespath::{Expression, open_quote, stays_within_quotes};
use admission_value::{Budget, Error, Result, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::errors::ResultExt;
use crate::variables::{Syntax, Variables};

/// JSON whose keys and strings may have variables.
#[derive(Deserialize, Serialize)]
pub enum Template {
    /// It has none, at any depth.
    Constant(Box<RawValue>),
    Text(Text),
    List(Vec<Template>),
    Map(Vec<(Text, Template)>),
}

/// A string, split at its variables. Its escapes and `$(references)` are already resolved.
#[derive(Default, Deserialize, Serialize)]
pub struct Text {
    pub parts: Vec<Part>,
    /// Where it is in its template, as Kyverno's errors give it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
}

#[derive(Deserialize, Serialize)]
pub enum Part {
    Literal(String),
    Variable(Query),
}

/// A JMESPath expression.
#[derive(Deserialize, Serialize)]
pub enum Query {
    Parsed(Expression),
    /// It has variables of its own, so it is parsed when those are filled in.
    Nested(Text),
}

impl Template {
    /// Whether a key has a variable, at any depth.
    pub fn has_variable_keys(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Text(_) => false,
            Self::List(items) => items.iter().any(Self::has_variable_keys),
            Self::Map(entries) => (entries.iter())
                .any(|(key, value)| key.as_literal().is_none() || value.has_variable_keys()),
        }
    }

    pub fn fill<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        Ok(match self {
            Self::Constant(json) => Raw::from(&**json).into(),
            Self::Text(text) => text.fill(variables, budget)?,
            Self::List(items) => {
                budget.allocate_values(items.len())?;
                let items = items.iter().map(|it| it.fill(variables, budget));
                items.collect::<Result<Vec<_>>>()?.into()
            }
            Self::Map(entries) => {
                budget.allocate_values(2 * entries.len())?;
                let entries = entries.iter().map(|(key, value)| {
                    let key = key.fill_string(variables, budget)?;
                    Ok((key.into(), value.fill(variables, budget)?))
                });
                Value::map(entries.collect::<Result<_>>()?)
            }
        })
    }
}

impl Text {
    /// The whole of it, if it has no variable.
    pub fn as_literal(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [] => Some(""),
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// A variable that is the whole text keeps its type. Within text, what is no string becomes JSON.
    pub fn fill<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        match self.parts.as_slice() {
            [Part::Variable(query)] => self.resolve(query, variables, budget),
            [Part::Literal(text)] => Ok(text.as_str().into()),
            _ => self.joined(variables, budget).map(Value::from),
        }
    }

    /// As [`Self::fill`], where only a string will do.
    pub fn fill_string<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<admission_value::Text<'a>> {
        match self.fill(variables, budget)? {
            Value::String(text) => Ok(text),
            other => Err(Error::failed(format!(
                "expected string after substituting variables in {:?}, got {}",
                self.to_string(),
                other.type_name()
            ))),
        }
    }

    /// All its parts as one string, whatever their types.
    pub fn joined<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<String> {
        let mut joined = String::new();
        for part in &self.parts {
            self.append(part, &mut joined, variables, budget)?;
        }
        Ok(joined)
    }

    /// As [`Self::joined`], for the text of an expression. In `f('{{ x }}')`, the value of `x` may be
    /// the request's. If it could close the quotes, it could change the verdict or read a Secret.
    fn joined_as_expression<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<String> {
        let (mut source, mut has_left_quotes) = (String::new(), false);
        for part in &self.parts {
            let start = source.len();
            self.append(part, &mut source, variables, budget)?;
            budget.scan(source.len())?;
            has_left_quotes |= matches!(part, Part::Variable(_))
                && would_leave_quotes(&source[..start], &source[start..]);
        }
        // Mostly it is then a syntax error, which the caller reports in Kyverno's words.
        if has_left_quotes {
            budget.spend(source.len())?;
            if Expression::parse(source.trim()).is_ok() {
                return Err(Error::failed(format!(
                    "the value of a variable would close the quotes around it in {}",
                    self.to_string().trim()
                )));
            }
        }
        Ok(source)
    }

    /// Adds one of its parts to `joined`.
    pub fn append<'a>(
        &'a self,
        part: &'a Part,
        joined: &mut String,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<()> {
        let value = match part {
            Part::Literal(text) => text.as_str().into(),
            Part::Variable(query) => self.resolve(query, variables, budget)?,
        };
        let text = match value.as_str() {
            Some(text) => Cow::Borrowed(text),
            None => Cow::Owned(json::marshal(&value, budget)?),
        };
        budget.allocate(text.len())?;
        joined.push_str(&text);
        Ok(())
    }

    fn resolve<'a>(
        &'a self,
        query: &'a Query,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        let source = query.source(variables, budget)?;
        let is_deletion = variables.input.attributes.operation == Operation::Delete;
        let shown = || match is_deletion {
            true => source.trim().replace("request.object", "request.oldObject"),
            false => source.trim().to_owned(),
        };
        (query.parse(&source, budget))
            .and_then(|expression| variables.search(&expression, Syntax::Braces, budget))
            .context(|| format!("failed to resolve {} at path {}", shown(), self.path))
    }
}

/// Whether `value`, put after the start of an expression, would get out of the quotes that are open.
pub fn would_leave_quotes(start_of_expression: &str, value: &str) -> bool {
    open_quote(start_of_expression).is_some_and(|quote| !stays_within_quotes(value, quote))
}

impl Query {
    /// Its text, with any nested variables filled in.
    pub fn source<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Cow<'a, str>> {
        match self {
            Self::Parsed(expression) => Ok(expression.text().into()),
            Self::Nested(text) => text.joined_as_expression(variables, budget).map(Cow::Owned),
        }
    }

    /// `source` is what [`Self::source`] gave.
    pub fn parse(&self, source: &str, budget: &mut Budget) -> Result<Cow<'_, Expression>> {
        if let Self::Parsed(expression) = self {
            return Ok(Cow::Borrowed(expression));
        }
        let source = source.trim();
        budget.spend(source.len())?;
        Expression::parse(source)
            .map(Cow::Owned)
            .map_err(|error| Error::failed(format!("incorrect query {source}: {error}")))
    }

    /// Evaluates it on all the variables.
    pub fn search<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        let source = self.source(variables, budget)?;
        let expression = self.parse(&source, budget)?;
        variables.search(&expression, Syntax::Bare, budget)
    }

    /// Evaluates it on `value`.
    pub fn search_in<'a>(
        &'a self,
        value: &Value<'a>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        let source = self.source(variables, budget)?;
        let expression = self.parse(&source, budget)?;
        budget.start_expression();
        Ok(expression.search_value(value, budget)?)
    }
}

/// As it could be written.
impl std::fmt::Display for Text {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.parts.iter().try_for_each(|part| match part {
            Part::Literal(text) => formatter.write_str(text),
            Part::Variable(query) => write!(formatter, "{{{{ {query} }}}}"),
        })
    }
}

impl std::fmt::Display for Query {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Parsed(expression) => formatter.write_str(expression.text()),
            Self::Nested(text) => text.fmt(formatter),
        }
    }
}
