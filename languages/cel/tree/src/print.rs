//! A tree as CEL, on one line.

use std::fmt;

use serde_json::Value as Json;

use crate::expr::{Comparison, Expr, Operator};

/// CEL's reserved words, but for `namespace`, which Kubernetes' own examples select with a dot.
const RESERVED: &str = "as break const continue else false for function if import in let loop null \
                        package return true var void while";
/// What else a loop's variable must not hide.
const PREDEFINED: &str = "authorizer bool bytes double dyn format int list map namespace object \
                          optional params request sets string strings type uint variables";

/// How tightly an expression holds together, from least to most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Choice,
    Or,
    And,
    Relation,
    Sum,
    Product,
    Negation,
    Member,
}

#[derive(Default)]
struct Printer {
    /// The variables of the loops around what is being printed.
    locals: Vec<(u64, String)>,
}

impl fmt::Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&Printer::default().print(self).1)
    }
}

impl Printer {
    /// In parentheses, unless it holds together at least as tightly as `needed`.
    fn operand(&mut self, expr: &Expr, needed: Precedence) -> String {
        match self.print(expr) {
            (precedence, text) if precedence < needed => format!("({text})"),
            (_, text) => text,
        }
    }

    fn joined(&mut self, operands: &[Expr], separator: &str, needed: Precedence) -> String {
        Vec::from_iter(operands.iter().map(|it| self.operand(it, needed))).join(separator)
    }

    fn print(&mut self, expr: &Expr) -> (Precedence, String) {
        use Precedence::{And, Choice, Member, Negation, Or, Product, Relation, Sum};

        let operands = expr.operands();
        match expr.operator() {
            Operator::Choose => {
                let [test, one] = [0, 1].map(|it| self.operand(&operands[it], Or));
                let other = self.operand(&operands[2], Choice);
                (Choice, format!("{test} ? {one} : {other}"))
            }
            // Not everyone knows that `&&` comes first.
            Operator::Or => (Or, self.joined(operands, " || ", Relation)),
            Operator::And => (And, self.joined(operands, " && ", Relation)),
            Operator::Compare(how) => (Relation, self.joined(operands, sign(*how), Sum)),
            Operator::In => (Relation, self.joined(operands, " in ", Sum)),
            Operator::Has(key) if !is_identifier(key) => {
                let map = self.operand(&operands[0], Sum);
                (Relation, format!("{} in {map}", quoted(key)))
            }
            Operator::Add
                if let [start, last] = operands
                    && let Some(..0) = last.as_literal().and_then(Json::as_i64) =>
            {
                (
                    Sum,
                    format!(
                        "{} - {}",
                        self.operand(start, Product),
                        &last.to_string()[1..]
                    ),
                )
            }
            Operator::Add => (Sum, self.joined(operands, " + ", Product)),
            Operator::Multiply => (Product, self.joined(operands, " * ", Negation)),
            Operator::Not => (Negation, format!("!{}", self.operand(&operands[0], Member))),
            Operator::Usually(_) => self.print(&operands[0]),
            Operator::Verbatim(text) => (Choice, text.clone()),
            Operator::Literal(value) => (Member, literal(value)),
            Operator::Name(name) => (Member, name.clone()),
            Operator::Untranslatable(reason) => (Member, format!("<{reason}>")),
            Operator::Local(number) => {
                let bound = self.locals.iter().rfind(|(its, _)| its == number);
                (
                    Member,
                    bound.map_or("<unbound>", |(_, name)| name).to_owned(),
                )
            }
            Operator::List => (Member, format!("[{}]", self.joined(operands, ", ", Choice))),
            Operator::Function(name) => (
                Member,
                format!("{name}({})", self.joined(operands, ", ", Choice)),
            ),
            selection => (
                Member,
                self.selection(selection, &operands[0], &operands[1..]),
            ),
        }
    }

    /// What follows `subject` with a dot or a bracket.
    fn selection(&mut self, operator: &Operator, subject: &Expr, others: &[Expr]) -> String {
        let start = self.operand(subject, Precedence::Member);
        if let Operator::Loop(name, number) = operator {
            let local = self.unused_name(subject);
            self.locals.push((*number, local.clone()));
            let (_, body) = self.print(&others[0]);
            self.locals.pop();
            return format!("{start}.{name}({local}, {body})");
        }
        let others = self.joined(others, ", ", Precedence::Choice);
        match operator {
            Operator::Has(key) => format!("has({start}.{key})"),
            Operator::Member(key) if is_identifier(key) => format!("{start}.{key}"),
            Operator::Member(key) => format!("{start}[{}]", quoted(key)),
            Operator::MemberOr(key) if is_identifier(key) => {
                format!("{start}.?{key}.orValue({others})")
            }
            Operator::MemberOr(key) => format!("{start}[?{}].orValue({others})", quoted(key)),
            Operator::Method(name) => format!("{start}.{name}({others})"),
            _ => format!("{start}[{others}]"),
        }
    }

    fn unused_name(&self, range: &Expr) -> String {
        let stem = item_name(range).unwrap_or_else(|| "item".to_owned());
        let mut names = [stem.clone()]
            .into_iter()
            .chain((2..=u32::MAX).map(|it| format!("{stem}{it}")));
        let is_unused = |name: &String| self.locals.iter().all(|(_, used)| used != name);
        names
            .find(is_unused)
            .expect("there are fewer loops than numbers")
    }
}

/// `container` for `initContainers`, and `policy` for `policies`.
fn item_name(range: &Expr) -> Option<String> {
    let (Operator::Member(key) | Operator::MemberOr(key)) = range.operator() else {
        return item_name(range.operands().first()?);
    };
    let last_word = key[key.rfind(char::is_uppercase).unwrap_or(0)..].to_lowercase();
    let name = match last_word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => last_word.strip_suffix('s')?.to_owned(),
    };
    (is_identifier(&name) && !PREDEFINED.split(' ').any(|it| it == name)).then_some(name)
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_alphabetic())
        && text.chars().all(|it| it.is_ascii_alphanumeric())
        && !RESERVED.split(' ').any(|it| it == text)
}

/// JSON's strings are CEL's too.
fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}

/// The API server refuses a list or a map of mixed types, unless its values are `dyn`.
fn literal(value: &Json) -> String {
    let values = |values: Vec<&Json>| {
        let is_uniform = [Json::is_string, Json::is_i64, Json::is_f64]
            .iter()
            .any(|has_type| values.iter().copied().all(has_type));
        let print = |it: &&Json| match is_uniform {
            true => literal(it),
            false => format!("dyn({})", literal(it)),
        };
        Vec::from_iter(values.iter().map(print))
    };
    match value {
        Json::Array(items) => format!("[{}]", values(items.iter().collect()).join(", ")),
        Json::Object(members) => {
            let entries = members.keys().zip(values(members.values().collect()));
            let entries = entries.map(|(key, it)| format!("{}: {it}", quoted(key)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
        Json::Number(number) if !number.is_i64() => {
            format!("{:?}", number.as_f64().unwrap_or_default())
        }
        scalar => scalar.to_string(),
    }
}

fn sign(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => " == ",
        Comparison::NotEqual => " != ",
        Comparison::Less => " < ",
        Comparison::LessOrEqual => " <= ",
        Comparison::Greater => " > ",
        Comparison::GreaterOrEqual => " >= ",
    }
}
