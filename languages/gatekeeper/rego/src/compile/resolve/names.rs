//! What a name stands for: a variable, an import, a rule, a function or a builtin.

use super::{Resolved, Scope};
use crate::builtins::{self, Builtin};
use crate::compile::catalog::ENTRY_PACKAGE;
use crate::compile::flat::{Statement, Term};
use crate::plan::{Callee, Constant, RuleKind};
use crate::syntax::{self, Collection, Problem};

impl<'s> Scope<'_, 's> {
    pub(super) fn reference(&mut self, name: &'s str, keys: Vec<Term>) -> Resolved<Term> {
        let declared = self.declared.iter().rev().find_map(|it| it.get(name));
        let slot = if name == "_" {
            self.slot(name)
        } else if let Some(slot) = declared {
            *slot
        } else if let Some(path) = self.global(name) {
            let leading = path[1..].iter().map(|key| Term::string(key));
            let keys = leading.chain(keys).collect();
            return match path[0] == "input" {
                true => Ok(Term::Input.followed_by(keys)),
                false => self.data(keys),
            };
        } else if let Some(slot) = self.undeclared.get(name) {
            *slot
        } else {
            let slot = self.slot(name);
            self.undeclared.insert(name, slot);
            slot
        };
        Ok(Term::Variable(slot).followed_by(keys))
    }

    /// The path from `input` or `data` that a name stands for throughout the module.
    fn global(&self, name: &str) -> Option<Vec<String>> {
        if let Some(import) = self.module.imports.iter().find(|it| it.alias == name) {
            return Some(import.path.clone());
        }
        let path = [
            &["data".to_owned()],
            &*self.module.package,
            &[name.to_owned()],
        ]
        .concat();
        match name {
            _ if self.catalog.has_name(&path[1..]) => Some(path),
            "input" | "data" => Some(vec![name.to_owned()]),
            _ => None,
        }
    }

    fn data(&mut self, mut keys: Vec<Term>) -> Resolved<Term> {
        let path = Vec::from_iter(keys.iter().map_while(Term::as_str).map(str::to_owned));
        match path.first().map(String::as_str) {
            Some("inventory") => return Ok(Term::Inventory.followed_by(keys.split_off(1))),
            Some("lib" | ENTRY_PACKAGE) => {}
            _ => {
                return Err(self.problem("of `data`, only data.inventory and data.lib can be read"));
            }
        }
        let length = (self.catalog.rule_along(&path)).map_or(path.len(), |(_, length)| length);
        match self.document(&path[..length]) {
            Some(document) => Ok(document.followed_by(keys.split_off(length))),
            None if self.catalog.find(&path[..length]).is_some() => Err(self.problem(format!(
                "function {} is used without arguments",
                path[length - 1]
            ))),
            // Nothing is there, so it is undefined.
            None => Ok(Term::Object(Vec::new()).followed_by(keys)),
        }
    }

    /// The rule at `path`, or the rules below it. A function is no part of a document.
    fn document(&mut self, path: &[String]) -> Option<Term> {
        if let Some(id) = self.catalog.find(path) {
            if let RuleKind::Function(_) = self.catalog.entries[id].kind {
                return None;
            }
            self.findings.rules.insert(id);
            return Some(Term::Rule(id));
        }
        let children = self.catalog.children(path);
        let members = children.iter().filter_map(|&name| {
            let member = self.document(&[path, std::slice::from_ref(name)].concat())?;
            Some((name.clone(), member))
        });
        (!children.is_empty()).then(|| Term::Package(members.collect()))
    }

    /// The keys below `input` that a `with` replaces.
    pub(super) fn path_in_input(&self, target: &syntax::Term<'_>) -> Option<Vec<String>> {
        let name = target.dotted_name()?;
        let mut path = [&self.global(&name[0])?, &name[1..]].concat();
        (path[0] == "input").then(|| path.split_off(1))
    }

    /// The statement that a call or an operator makes. It is `None` for any other term. A call that
    /// `is_a_statement` may name its result as one more argument.
    pub(super) fn call(
        &mut self,
        term: &syntax::Term<'s>,
        is_a_statement: bool,
    ) -> Resolved<Option<Statement>> {
        let (name, function, arguments, line) = match term {
            syntax::Term::Operator(name, operands) => {
                ((*name).to_owned(), None, operands, self.line)
            }
            syntax::Term::Call {
                line,
                name,
                arguments,
            } => {
                let path = self.global(&name[0]).filter(|path| path[0] == "data");
                let function =
                    path.and_then(|it| self.catalog.find(&[&it[1..], &name[1..]].concat()));
                (name.join("."), function, arguments, *line)
            }
            _ => return Ok(None),
        };
        let problem = |message| Problem::new(line, message);
        let (callee, count) = match function.map(|id| (id, self.catalog.entries[id].kind)) {
            Some((id, RuleKind::Function(count))) => (Callee::Function(id), count),
            Some((id, RuleKind::Complete)) if arguments.is_empty() => {
                self.findings.rules.insert(id);
                return Ok(Some(Statement::Test(Term::Rule(id))));
            }
            // Gatekeeper leaves each `print` out.
            _ if name == "print" => {
                return Ok(Some(Statement::Test(Term::Constant(Constant::Bool(true)))));
            }
            _ => {
                let builtin = builtins::find(&name, self.module.is_v1).map_err(problem)?;
                (Callee::Builtin(builtin), builtin.parameters().count())
            }
        };
        let has_output = is_a_statement && arguments.len() == count + 1;
        if arguments.len() != count && !has_output {
            let given = arguments.len();
            return Err(problem(format!(
                "{name} takes {count} arguments, and is given {given}"
            )));
        }
        let mut arguments = self.terms(arguments)?;
        let output = if has_output { arguments.pop() } else { None };
        match callee {
            Callee::Function(id) => _ = self.findings.rules.insert(id),
            Callee::Builtin(builtin) => check_types(builtin, &arguments).map_err(problem)?,
        }
        if name == "walk" && function.is_none() {
            // The builtin lists every result, and the call has each of them in turn.
            let results = self.result_of(callee, arguments);
            let each = results.followed_by(vec![Term::Variable(self.slot("_"))]);
            return Ok(Some(match output {
                Some(output) => Statement::Unify(output, each),
                None => Statement::Test(each),
            }));
        }
        Ok(Some(Statement::Call(callee, arguments, output)))
    }
}

/// Refuses an argument whose type is plain to see, and is wrong.
fn check_types(builtin: &Builtin, arguments: &[Term]) -> Result<(), String> {
    for (place, (wanted, argument)) in builtin.parameters().zip(arguments).enumerate() {
        let given = match argument {
            Term::Constant(Constant::Null) => "null",
            Term::Constant(Constant::Bool(_)) => "boolean",
            Term::Constant(Constant::Number(_)) => "number",
            Term::Constant(Constant::String(_)) => "string",
            Term::Array(_) | Term::Comprehension(Collection::Array, ..) => "array",
            Term::Set(_) | Term::Comprehension(Collection::Set, ..) => "set",
            Term::Object(_) | Term::Comprehension(Collection::Object, ..) => "object",
            _ => continue,
        };
        if wanted != "any" && !wanted.split('|').any(|it| it == given) {
            let (name, number) = (builtin.name, place + 1);
            let wanted = wanted.replace('|', " or ");
            return Err(format!(
                "argument {number} of {name} must be of type {wanted}, not {given}"
            ));
        }
    }
    Ok(())
}
