//! A clause whose names are resolved, and in which each call is a statement of its own.

use std::collections::BTreeSet;

use crate::Location;
use crate::inventory::Selection;
use crate::plan::{Callee, Constant, RuleId, Slot};
use crate::syntax::Collection;

pub struct Clause {
    pub line: usize,
    /// The name of each slot's variable.
    pub names: Vec<String>,
    pub parameters: usize,
    pub body: Vec<Literal>,
    /// The keys and then the value. Each is a constant or a variable.
    pub head: Vec<Term>,
    pub is_multi_value: bool,
}

pub struct Literal {
    pub line: usize,
    pub statement: Statement,
}

pub enum Statement {
    Test(Term),
    /// `a = b`, which may bind variables.
    Unify(Term, Term),
    /// `a == b`
    Equal(Term, Term),
    /// Its result is unified with the last term, or with none, is tested.
    Call(Callee, Vec<Term>, Option<Term>),
    Not(Box<Statement>),
    Every {
        collection: Term,
        key: Slot,
        value: Slot,
        body: Vec<Literal>,
    },
    With(Vec<(Vec<String>, Term)>, Vec<Literal>),
}

pub enum Term {
    Constant(Constant),
    Variable(Slot),
    Input,
    Inventory,
    Rule(RuleId),
    Package(Vec<(String, Term)>),
    /// Its head is never itself a `Ref`.
    Ref(Box<Term>, Vec<Term>),
    Array(Vec<Term>),
    Set(Vec<Term>),
    Object(Vec<(Term, Term)>),
    Comprehension(Collection, Vec<Term>, Vec<Literal>),
}

/// What the definitions of one rule refer to.
#[derive(Default)]
pub struct Findings {
    /// The module whose definition is being compiled.
    pub module: usize,
    pub rules: BTreeSet<RuleId>,
    pub inventory: Vec<(Location, Selection<Option<String>>)>,
    pub strings: Vec<(Location, String)>,
    /// A template's own tests may do so, since they are never evaluated.
    pub replaces_more_than_input: Option<Location>,
}

/// The variables that something mentions.
#[derive(Default)]
pub struct Variables {
    pub direct: BTreeSet<Slot>,
    /// Those within a comprehension or the body of an `every`.
    pub in_closures: BTreeSet<Slot>,
}

impl Findings {
    pub fn location(&self, line: usize) -> Location {
        let module = self.module;
        Location { module, line }
    }
}

impl Term {
    pub fn string(text: &str) -> Self {
        Self::Constant(Constant::String(text.to_owned()))
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Constant(Constant::String(text)) => Some(text),
            _ => None,
        }
    }

    /// Whether it has a value that takes no work, and cannot be undefined.
    pub fn is_simple(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Variable(_))
    }

    pub fn followed_by(self, mut keys: Vec<Self>) -> Self {
        match self {
            _ if keys.is_empty() => self,
            Self::Ref(head, mut first_keys) => {
                first_keys.append(&mut keys);
                Self::Ref(head, first_keys)
            }
            head => Self::Ref(head.into(), keys),
        }
    }
}

impl Variables {
    pub fn add_term(&mut self, term: &Term) {
        match term {
            Term::Variable(slot) => _ = self.direct.insert(*slot),
            Term::Ref(head, keys) => self.add_terms([&**head].into_iter().chain(keys)),
            Term::Array(items) | Term::Set(items) => self.add_terms(items),
            Term::Object(entries) => self.add_terms(entries.iter().flat_map(|it| [&it.0, &it.1])),
            Term::Comprehension(_, head, body) => self.add_closure(head, body),
            Term::Constant(_)
            | Term::Input
            | Term::Inventory
            | Term::Rule(_)
            | Term::Package(_) => {}
        }
    }

    pub fn add_statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Test(term) => self.add_term(term),
            Statement::Unify(left, right) | Statement::Equal(left, right) => {
                self.add_terms([left, right]);
            }
            Statement::Call(_, arguments, output) => self.add_terms(arguments.iter().chain(output)),
            Statement::Not(negated) => self.add_statement(negated),
            Statement::Every {
                collection, body, ..
            } => {
                self.add_term(collection);
                self.add_closure(&[], body);
            }
            Statement::With(replacements, body) => {
                self.add_terms(replacements.iter().map(|(_, value)| value));
                body.iter().for_each(|it| self.add_statement(&it.statement));
            }
        }
    }

    fn add_terms<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term>) {
        terms.into_iter().for_each(|term| self.add_term(term));
    }

    fn add_closure(&mut self, head: &[Term], body: &[Literal]) {
        let mut inner = Self::default();
        inner.add_terms(head);
        body.iter()
            .for_each(|it| inner.add_statement(&it.statement));
        self.in_closures.extend(inner.direct);
        self.in_closures.extend(inner.in_closures);
    }
}
