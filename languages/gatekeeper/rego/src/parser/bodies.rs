//! Parses the body of a rule or of a comprehension.

use super::{Parsed, Parser};
use crate::lexer::Gap;
use crate::syntax::{Literal, Membership, Problem, Statement, Term};

impl<'s> Parser<'s> {
    /// A body in braces.
    pub(super) fn block(&mut self) -> Parsed<Vec<Literal<'s>>> {
        self.expect("{")?;
        self.nested(|parser| parser.body_until("}"))
    }

    pub(super) fn body_until(&mut self, closing: &'static str) -> Parsed<Vec<Literal<'s>>> {
        if self.is_at(closing) {
            return Err(self.problem("found empty body"));
        }
        let mut body = Vec::new();
        loop {
            body.push(self.literal()?);
            let is_separated = self.eat(";") || self.peek().gap == Gap::Newline;
            if self.eat(closing) {
                return Ok(body);
            }
            if !is_separated {
                return Err(self.expected(&format!("a new line, `;` or `{closing}`")));
            }
        }
    }

    pub(super) fn literal(&mut self) -> Parsed<Literal<'s>> {
        let line = self.peek().line;
        let is_negated = self.eat_keyword("not");
        let statement = self.statement()?;
        if is_negated && !matches!(statement, Statement::Term(_) | Statement::Unify(..)) {
            let message = "`not` cannot stand before `some`, `every` or an assignment";
            return Err(Problem::new(line, message));
        }
        let mut replacements = Vec::new();
        while self.eat_keyword("with") {
            let target = self.operand()?;
            if !self.eat_keyword("as") {
                return Err(self.expected("`as`"));
            }
            replacements.push((target, self.expression()?));
        }
        Ok(Literal {
            line,
            is_negated,
            statement,
            replacements,
        })
    }

    fn statement(&mut self) -> Parsed<Statement<'s>> {
        if self.eat_keyword("some") {
            let terms = self.operands()?;
            return Ok(match self.is_at_keyword("in") {
                true => Statement::SomeIn(self.membership(terms)?),
                false => Statement::Declare(terms),
            });
        }
        if self.eat_keyword("every") {
            let terms = self.operands()?;
            return Ok(Statement::Every(self.membership(terms)?, self.block()?));
        }
        let left = self.expression_or_pair()?;
        Ok(if self.eat(":=") {
            Statement::Assign(left, self.expression_or_pair()?)
        } else if self.eat("=") {
            Statement::Unify(left, self.expression_or_pair()?)
        } else {
            Statement::Term(left)
        })
    }

    fn operands(&mut self) -> Parsed<Vec<Term<'s>>> {
        let mut terms = vec![self.operand()?];
        while self.eat(",") {
            terms.push(self.operand()?);
        }
        Ok(terms)
    }

    /// The `in collection` after one or two `terms`.
    fn membership(&mut self, mut terms: Vec<Term<'s>>) -> Parsed<Membership<'s>> {
        let value = terms.pop().filter(|_| terms.len() <= 1);
        let Some(value) = value.filter(|_| self.eat_keyword("in")) else {
            return Err(self.expected("`value in collection` or `key, value in collection`"));
        };
        Ok(Membership {
            key: terms.pop().unwrap_or(Term::Name("_")),
            value,
            collection: self.expression()?,
        })
    }
}
