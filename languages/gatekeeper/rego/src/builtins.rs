//! OPA's builtin functions: <https://www.openpolicyagent.org/docs/policy-reference/builtins>.
//!
//! One that is given the wrong types, or fails, is undefined.

mod certificates;
mod collections;
mod documents;
mod encoding;
mod network;
mod numbers;
mod patterns;
mod strings;
mod time;

use admission_go::regex::Searches;
use admission_value::Budget;
use jiff::Timestamp;

use crate::value::{Collector, Outcome, Value};

const TABLES: [&[Builtin]; 9] = [
    certificates::BUILTINS,
    collections::BUILTINS,
    numbers::BUILTINS,
    strings::BUILTINS,
    documents::BUILTINS,
    patterns::BUILTINS,
    encoding::BUILTINS,
    network::BUILTINS,
    time::BUILTINS,
];

/// Only v0 has these.
const DEPRECATED: [&str; 11] = [
    "all",
    "any",
    "cast_array",
    "cast_boolean",
    "cast_null",
    "cast_object",
    "cast_set",
    "cast_string",
    "net.cidr_overlap",
    "re_match",
    "set_diff",
];
const REACH_OUTSIDE: [&str; 3] = ["external_data", "http.send", "net.lookup_ip_addr"];
/// How the names begin of the other builtins that OPA has and that are missing here.
const MISSING: [&str; 18] = [
    "crypto.hmac.",
    "crypto.parse_private_keys",
    "crypto.x509.",
    "graph.reachable_paths",
    "graphql.",
    "io.jwt.",
    "json.marshal_with_options",
    "json.match_schema",
    "json.verify_schema",
    "opa.runtime",
    "providers.",
    "rand.",
    "regex.globs_match",
    "rego.",
    "strings.render_template",
    "uri.",
    "uuid.",
    "yaml.marshal",
];

type Function = for<'a> fn(&[Value<'a>], &mut Context<'_>) -> Outcome<Value<'a>>;

pub struct Builtin {
    pub name: &'static str,
    /// The types of its parameters, such as `string, array|set`.
    signature: &'static str,
    function: Function,
}

/// What a builtin may use beside its arguments.
pub struct Context<'c> {
    pub budget: &'c mut Budget,
    searches: Searches,
    now: Timestamp,
}

const fn builtin(name: &'static str, signature: &'static str, function: Function) -> Builtin {
    Builtin {
        name,
        signature,
        function,
    }
}

/// The builtin with this name, or why it cannot be called.
pub fn find(name: &str, is_v1: bool) -> Result<&'static Builtin, String> {
    match TABLES.into_iter().flatten().find(|it| it.name == name) {
        Some(_) if is_v1 && DEPRECATED.contains(&name) => Err(format!(
            "{name} is deprecated, and Rego v1 does not have it"
        )),
        Some(builtin) => Ok(builtin),
        None if REACH_OUTSIDE.contains(&name) => Err(format!(
            "{name} is not supported, since a policy calls nothing outside the cluster: put the \
             data into the constraint's parameters, or into an object in data.inventory"
        )),
        None if MISSING.iter().any(|start| name.starts_with(start)) => Err(format!(
            "the builtin {name} is not supported: express the check without it"
        )),
        None => Err(format!("undefined function {name}")),
    }
}

impl Builtin {
    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.signature.split_terminator(", ")
    }

    /// It pays for reading each string once. The function pays for anything more.
    pub fn call<'a>(
        &self,
        arguments: &[Value<'a>],
        context: &mut Context<'_>,
    ) -> Outcome<Value<'a>> {
        for argument in arguments {
            context
                .budget
                .scan(argument.readable()?.str().map_or(0, str::len))?;
        }
        let result = (self.function)(arguments, context)?;
        result.readable()?;
        Ok(result)
    }
}

impl<'c> Context<'c> {
    pub fn new(budget: &'c mut Budget, now: Timestamp) -> Self {
        Self {
            budget,
            searches: Searches::default(),
            now,
        }
    }

    fn string<'a>(&mut self, text: impl Into<String>) -> Outcome<Value<'a>> {
        Ok(Value::string(text.into(), self.budget)?)
    }

    fn array<'a>(&mut self, items: impl IntoIterator<Item = Value<'a>>) -> Outcome<Value<'a>> {
        let items = Collector::of(items)?;
        self.budget.spend(items.items().len())?;
        Ok(items.into_array()?)
    }

    fn strings<'a>(&mut self, texts: impl IntoIterator<Item: Into<String>>) -> Outcome<Value<'a>> {
        let mut items = Collector::new();
        for text in texts {
            self.budget.spend(2)?;
            items.push(self.string(text)?)?;
        }
        Ok(items.into_array()?)
    }

    fn set<'a>(&mut self, members: impl IntoIterator<Item = Value<'a>>) -> Outcome<Value<'a>> {
        Ok(Collector::of(members)?.into_set(self.budget)?)
    }
}
