//! Gives each name its meaning, and takes each call out of the term that holds it.
//!
//! A call within a negated statement goes before the `not`, as in OPA. So `not count(x) > 0` is
//! undefined where `count(x)` is.

mod names;

use std::collections::BTreeMap;

use super::catalog::Catalog;
use super::flat::{Clause, Findings, Literal, Statement, Term};
use crate::plan::{Callee, Constant, Slot};
use crate::syntax::{self, Head, Membership, Module, Problem};
use crate::value::Number;

type Resolved<T> = Result<T, Problem>;

/// The names that one clause can see.
pub struct Scope<'c, 's> {
    catalog: &'c Catalog,
    module: &'c Module<'s>,
    findings: &'c mut Findings,
    /// The name of each slot.
    names: Vec<String>,
    /// What `:=`, `some` and the parameters have declared, in each body that is open.
    declared: Vec<BTreeMap<&'s str, Slot>>,
    /// The variables that nothing declares, as in `x = 1`.
    undeclared: BTreeMap<&'s str, Slot>,
    /// The body so far.
    literals: Vec<Literal>,
    line: usize,
}

impl<'c, 's> Scope<'c, 's> {
    pub fn new(catalog: &'c Catalog, module: &'c Module<'s>, findings: &'c mut Findings) -> Self {
        Self {
            catalog,
            module,
            findings,
            names: Vec::new(),
            declared: vec![BTreeMap::new()],
            undeclared: BTreeMap::new(),
            literals: Vec::new(),
            line: 0,
        }
    }

    pub fn clause(
        mut self,
        head: &Head<'s>,
        keys: &[syntax::Term<'s>],
        clause: &syntax::Clause<'s>,
    ) -> Resolved<Clause> {
        self.line = clause.line;
        self.names = vec![String::new(); head.parameters.len()];
        for (slot, parameter) in head.parameters.iter().enumerate() {
            match parameter {
                syntax::Term::Name(name) if !self.declared[0].contains_key(name) => {
                    self.declared[0].insert(name, slot);
                }
                repeated @ syntax::Term::Name(_) => {
                    let earlier = self.term(repeated)?;
                    self.emit(Statement::Unify(earlier, Term::Variable(slot)));
                }
                pattern => {
                    self.declare(pattern, true)?;
                    let pattern = self.term(pattern)?;
                    self.emit(Statement::Unify(pattern, Term::Variable(slot)));
                }
            }
        }
        self.body(&clause.body)?;
        self.line = clause.line;
        let terms = self.head(keys.iter().chain([&clause.value]))?;
        Ok(Clause {
            line: clause.line,
            names: self.names,
            parameters: head.parameters.len(),
            body: self.literals,
            head: terms,
            is_multi_value: head.is_multi_value,
        })
    }

    fn body(&mut self, body: &[syntax::Literal<'s>]) -> Resolved<()> {
        body.iter().try_for_each(|literal| self.literal(literal))
    }

    /// Moves all that a head computes to the end of its body.
    fn head<'t>(&mut self, terms: impl Iterator<Item = &'t syntax::Term<'s>>) -> Resolved<Vec<Term>>
    where
        's: 't,
    {
        let simplified = |term| self.term(term).map(|term| self.simplified(term));
        terms.map(simplified).collect()
    }

    /// Runs `read` in a body of its own.
    fn closure<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Resolved<T>,
    ) -> Resolved<(T, Vec<Literal>)> {
        let (outer, line) = (std::mem::take(&mut self.literals), self.line);
        self.declared.push(BTreeMap::new());
        let result = read(self)?;
        self.declared.pop();
        self.line = line;
        Ok((result, std::mem::replace(&mut self.literals, outer)))
    }

    fn literal(&mut self, literal: &syntax::Literal<'s>) -> Resolved<()> {
        self.line = literal.line;
        let mut replacements = Vec::new();
        for (target, value) in &literal.replacements {
            match self.path_in_input(target) {
                Some(path) => replacements.push((path, self.term(value)?)),
                None => {
                    self.findings.replaces_more_than_input = Some(self.findings.location(self.line))
                }
            }
        }
        let start = self.literals.len();
        match self.statement(&literal.statement)? {
            Some(statement) if literal.is_negated => self.emit(Statement::Not(statement.into())),
            Some(statement) => self.emit(statement),
            None => {}
        }
        if !replacements.is_empty() {
            let affected = self.literals.split_off(start);
            self.emit(Statement::With(replacements, affected));
        }
        Ok(())
    }

    fn statement(&mut self, statement: &syntax::Statement<'s>) -> Resolved<Option<Statement>> {
        use syntax::Statement::{Assign, Declare, Every, SomeIn, Term as Bare, Unify};
        Ok(Some(match statement {
            Bare(syntax::Term::Operator("equal", operands)) => {
                Statement::Equal(self.term(&operands[0])?, self.term(&operands[1])?)
            }
            Bare(syntax::Term::Call {
                name, arguments, ..
            }) if name == &["eq"] && arguments.len() == 2 => {
                Statement::Unify(self.term(&arguments[0])?, self.term(&arguments[1])?)
            }
            Bare(term) => match self.call(term, true)? {
                Some(call) => call,
                None => Statement::Test(self.term(term)?),
            },
            Unify(left, right) => Statement::Unify(self.term(left)?, self.term(right)?),
            Assign(left, right) => {
                let right = self.term(right)?;
                self.declare(left, false)?;
                Statement::Unify(self.term(left)?, right)
            }
            Declare(names) => {
                names.iter().try_for_each(|it| self.declare(it, false))?;
                return Ok(None);
            }
            SomeIn(membership) => {
                let collection = self.term(&membership.collection)?;
                let [key, value] = self.members(membership)?;
                Statement::Unify(value, collection.followed_by(vec![key]))
            }
            Every(membership, body) => {
                let collection = self.term(&membership.collection)?;
                let read = |scope: &mut Self| {
                    let members = scope.members(membership)?;
                    scope.body(body).map(|()| members)
                };
                let ([Term::Variable(key), Term::Variable(value)], body) = self.closure(read)?
                else {
                    return Err(self.problem("`every` takes variables before `in`"));
                };
                Statement::Every {
                    collection,
                    key,
                    value,
                    body,
                }
            }
        }))
    }

    /// Declares the key and the value of a `some` or an `every`.
    fn members(&mut self, membership: &Membership<'s>) -> Resolved<[Term; 2]> {
        self.declare(&membership.key, true)?;
        self.declare(&membership.value, true)?;
        Ok([self.term(&membership.key)?, self.term(&membership.value)?])
    }

    /// Declares the variables of a pattern. One that `may_compare` may hold other terms too.
    fn declare(&mut self, pattern: &syntax::Term<'s>, may_compare: bool) -> Resolved<()> {
        match pattern {
            syntax::Term::Name("_") => Ok(()),
            syntax::Term::Name(name) => {
                let (slot, innermost) = (self.slot(name), self.declared.len() - 1);
                if self.declared[innermost].contains_key(name) {
                    return Err(self.problem(format!("var {name} assigned above")));
                }
                self.declared[innermost].insert(name, slot);
                Ok(())
            }
            syntax::Term::Array(items) => {
                (items.iter()).try_for_each(|item| self.declare(item, may_compare))
            }
            syntax::Term::Object(entries) => {
                (entries.iter()).try_for_each(|(_, value)| self.declare(value, may_compare))
            }
            _ if may_compare => Ok(()),
            _ => {
                Err(self.problem("only a variable, or an array or object of them, can be assigned"))
            }
        }
    }

    fn term(&mut self, term: &syntax::Term<'s>) -> Resolved<Term> {
        use syntax::Term as Written;
        Ok(match term {
            Written::Null => Term::Constant(Constant::Null),
            Written::Bool(it) => Term::Constant(Constant::Bool(*it)),
            Written::Number(text) if Number::parse(text).is_none() => {
                return Err(self.problem(format!("{text} is not a number, or is too large")));
            }
            Written::Number(text) => Term::Constant(Constant::Number(text.to_string())),
            Written::String(text) => {
                let location = self.findings.location(self.line);
                self.findings.strings.push((location, text.to_string()));
                Term::string(text)
            }
            Written::Name(name) => self.reference(name, Vec::new())?,
            Written::Ref(head, keys) => match &**head {
                Written::Name(name) => {
                    let keys = self.terms(keys)?;
                    self.reference(name, keys)?
                }
                head => self.term(head)?.followed_by(self.terms(keys)?),
            },
            Written::Call { .. } | Written::Operator(..) => match self.call(term, false)? {
                Some(Statement::Call(callee, arguments, _)) => self.result_of(callee, arguments),
                Some(Statement::Test(value)) => value,
                _ => Term::Constant(Constant::Bool(true)),
            },
            Written::Array(items) => Term::Array(self.terms(items)?),
            Written::Set(items) => Term::Set(self.terms(items)?),
            Written::Object(entries) => {
                let entry = |(key, value): &(_, _)| Ok((self.term(key)?, self.term(value)?));
                Term::Object(entries.iter().map(entry).collect::<Resolved<_>>()?)
            }
            Written::Comprehension(collection, head, body) => {
                let read =
                    |scope: &mut Self| scope.body(body).and_then(|()| scope.head(head.iter()));
                let (head, body) = self.closure(read)?;
                Term::Comprehension(*collection, head, body)
            }
        })
    }

    fn terms(&mut self, terms: &[syntax::Term<'s>]) -> Resolved<Vec<Term>> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    fn result_of(&mut self, callee: Callee, arguments: Vec<Term>) -> Term {
        let result = self.slot("");
        self.emit(Statement::Call(
            callee,
            arguments,
            Some(Term::Variable(result)),
        ));
        Term::Variable(result)
    }

    fn simplified(&mut self, term: Term) -> Term {
        if term.is_simple() {
            return term;
        }
        let slot = self.slot("");
        self.emit(Statement::Unify(Term::Variable(slot), term));
        Term::Variable(slot)
    }

    fn slot(&mut self, name: &str) -> Slot {
        self.names.push(name.to_owned());
        self.names.len() - 1
    }

    fn emit(&mut self, statement: Statement) {
        let line = self.line;
        self.literals.push(Literal { line, statement });
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.line, message)
    }
}
