//! Parses terms and the operators between them.

use super::{Parsed, Parser};
use crate::lexer::{Gap, Kind};
use crate::syntax::{Collection, DEEPEST_NESTING, Literal, Term};

/// Each with its builtin, and how tightly it binds.
const OPERATORS: [(&str, &str, u8); 14] = [
    ("in", "internal.member_2", 1),
    ("==", "equal", 2),
    ("!=", "neq", 2),
    ("<", "lt", 2),
    ("<=", "lte", 2),
    (">", "gt", 2),
    (">=", "gte", 2),
    ("|", "or", 3),
    ("&", "and", 4),
    ("+", "plus", 5),
    ("-", "minus", 5),
    ("*", "mul", 6),
    ("/", "div", 6),
    ("%", "rem", 6),
];

impl<'s> Parser<'s> {
    pub(super) fn expression(&mut self) -> Parsed<Term<'s>> {
        let first = self.operand()?;
        self.operators_after(first, 0)
    }

    /// An expression where no list is open, so that a comma begins `key, value in collection`.
    pub(super) fn expression_or_pair(&mut self) -> Parsed<Term<'s>> {
        let key = self.expression()?;
        if !self.eat(",") {
            return Ok(key);
        }
        match self.expression()? {
            Term::Operator("internal.member_2", mut operands) => {
                operands.insert(0, key);
                Ok(Term::Operator("internal.member_3", operands))
            }
            _ => Err(self.expected("`in`, since a comma came before")),
        }
    }

    /// Applies the operators that bind more tightly than `looser`. As in OPA, an operator at the
    /// start of a line continues the line before.
    fn operators_after(&mut self, left: Term<'s>, looser: u8) -> Parsed<Term<'s>> {
        let text = match self.peek().kind {
            Kind::Symbol(symbol) => symbol,
            Kind::Name("in") if self.is_keyword("in") => "in",
            _ => return Ok(left),
        };
        let operator = OPERATORS.iter().find(|it| it.0 == text && it.2 > looser);
        let Some(&(_, builtin, strength)) = operator else {
            return Ok(left);
        };
        self.advance();
        self.nested(|parser| {
            let right = parser.operand()?;
            let right = parser.operators_after(right, strength)?;
            parser.operators_after(Term::Operator(builtin, vec![left, right]), looser)
        })
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEEPEST_NESTING || self.reads_left == 0 {
            return Err(self.problem("the expression is nested too deeply: split it into rules"));
        }
        self.reads_left -= 1;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// A term with the keys and the arguments that follow it without a space.
    pub(super) fn operand(&mut self) -> Parsed<Term<'s>> {
        let line = self.peek().line;
        let mut term = self.nested(Self::primary)?;
        loop {
            let keys = self.keys()?;
            if !keys.is_empty() {
                term = Term::Ref(term.into(), keys);
            }
            if self.peek().gap != Gap::None || !self.is_at("(") {
                return Ok(term);
            }
            let name = (term.dotted_name()).ok_or_else(|| self.problem("expected a function"))?;
            self.advance();
            let arguments = self.nested(|parser| parser.terms_until(")", Vec::new()))?;
            term = match name == ["set"] && arguments.is_empty() {
                true => Term::Set(Vec::new()),
                false => Term::Call {
                    line,
                    name,
                    arguments,
                },
            };
        }
    }

    /// The `.b[c]` of `a.b[c]`.
    pub(super) fn keys(&mut self) -> Parsed<Vec<Term<'s>>> {
        let mut keys = Vec::new();
        while self.peek().gap == Gap::None {
            // A package's or a rule's path is walked by recursion.
            if keys.len() > DEEPEST_NESTING {
                return Err(self.problem(format!("a path has over {DEEPEST_NESTING} keys")));
            }
            if self.eat(".") {
                let Kind::Name(field) = self.peek().kind else {
                    return Err(self.expected("a field's name"));
                };
                self.advance();
                keys.push(Term::String(field.into()));
            } else if self.eat("[") {
                keys.push(self.nested(Self::expression)?);
                self.expect("]")?;
            } else {
                break;
            }
        }
        Ok(keys)
    }

    fn primary(&mut self) -> Parsed<Term<'s>> {
        let start = self.place;
        Ok(match self.advance().kind {
            Kind::Name("null") => Term::Null,
            Kind::Name("true") => Term::Bool(true),
            Kind::Name("false") => Term::Bool(false),
            Kind::Name(name) if name == "contains" || !self.is_keyword(name) => Term::Name(name),
            Kind::Number(digits) => Term::Number(digits.into()),
            Kind::String(text) => Term::String(text),
            Kind::Symbol("-") if let Kind::Number(digits) = self.peek().kind => {
                self.advance();
                Term::Number(format!("-{digits}").into())
            }
            Kind::Symbol("-") => {
                Term::Operator("minus", vec![Term::Number("0".into()), self.operand()?])
            }
            Kind::Symbol("(") => {
                let term = self.expression_or_pair()?;
                self.expect(")").map(|()| term)?
            }
            Kind::Symbol("[") => self.array()?,
            Kind::Symbol("{") => self.set_or_object()?,
            Kind::TemplateStart if self.is_v1 => self.template()?,
            Kind::TemplateStart => return Err(self.problem("a template string needs Rego v1")),
            _ => {
                self.place = start;
                return Err(self.expected("a term"));
            }
        })
    }

    /// The rest of a list that has these `terms` so far.
    pub(super) fn terms_until(
        &mut self,
        closing: &'static str,
        mut terms: Vec<Term<'s>>,
    ) -> Parsed<Vec<Term<'s>>> {
        while self.has_another_item(closing, terms.is_empty())? {
            terms.push(self.expression()?);
        }
        Ok(terms)
    }

    /// Reads the comma before the next item, or the end of the list.
    fn has_another_item(&mut self, closing: &'static str, is_first: bool) -> Parsed<bool> {
        let is_separated = self.eat(",") || is_first;
        match (self.eat(closing), is_separated) {
            (true, _) => Ok(false),
            (false, true) => Ok(true),
            (false, false) => Err(self.expected(&format!("`,` or `{closing}`"))),
        }
    }

    /// The body after a collection's first term. `[a | b, c]` has none: its `|` is a union.
    fn comprehension_body(&mut self, closing: &'static str) -> Parsed<Option<Vec<Literal<'s>>>> {
        let start = self.place;
        if !self.eat("|") {
            return Ok(None);
        }
        let problem = match self.body_until(closing) {
            Ok(body) => return Ok(Some(body)),
            Err(problem) => problem,
        };
        self.place = start + 1;
        let is_a_union = self.attempt(Self::expression).is_some() && self.is_at(",");
        self.place = start;
        if is_a_union { Ok(None) } else { Err(problem) }
    }

    fn array(&mut self) -> Parsed<Term<'s>> {
        if self.is_at("]") || self.is_at(",") {
            return self.terms_until("]", Vec::new()).map(Term::Array);
        }
        let first = self.operand()?;
        if let Some(body) = self.comprehension_body("]")? {
            return Ok(Term::Comprehension(Collection::Array, vec![first], body));
        }
        let first = self.operators_after(first, 0)?;
        self.terms_until("]", vec![first]).map(Term::Array)
    }

    fn set_or_object(&mut self) -> Parsed<Term<'s>> {
        if self.eat("}") {
            return Ok(Term::Object(Vec::new()));
        }
        let first = self.operand()?;
        if let Some(body) = self.comprehension_body("}")? {
            return Ok(Term::Comprehension(Collection::Set, vec![first], body));
        }
        let key = self.operators_after(first, 0)?;
        if !self.eat(":") {
            return self.terms_until("}", vec![key]).map(Term::Set);
        }
        let value = self.operand()?;
        if let Some(body) = self.comprehension_body("}")? {
            let head = vec![key, value];
            return Ok(Term::Comprehension(Collection::Object, head, body));
        }
        let mut entries = vec![(key, self.operators_after(value, 0)?)];
        while self.has_another_item("}", false)? {
            let key = self.expression()?;
            self.expect(":")?;
            entries.push((key, self.expression()?));
        }
        Ok(Term::Object(entries))
    }

    /// Each expression becomes the set of its values, since an undefined one is printed too.
    fn template(&mut self) -> Parsed<Term<'s>> {
        let mut parts = Vec::new();
        loop {
            match self.advance().kind {
                Kind::String(text) => parts.push(Term::String(text)),
                Kind::Symbol("{") => {
                    let head = vec![self.expression()?];
                    self.expect("}")?;
                    parts.push(Term::Comprehension(Collection::Set, head, Vec::new()));
                }
                _ => break,
            }
        }
        let arguments = vec![Term::Array(parts)];
        Ok(Term::Operator("internal.template_string", arguments))
    }
}
