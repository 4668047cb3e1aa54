//! Operators, functions and methods.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, Expr, IdedExpr, LiteralValue, operators};

use super::{Compiler, Lowered};
use crate::expression::{Access, Id, Item, Node};
use crate::library::Function;
use crate::pattern::Pattern;

/// Their second argument is a regex.
const SEARCHES: [&str; 4] = ["matches", ".matches", ".find", ".findAll"];

impl<'a> Compiler<'a> {
    pub(super) fn call(&mut self, tree: &'a IdedExpr, call: &'a CallExpr) -> Lowered<Node> {
        if let Some(external) = self
            .external(call)
            .transpose()
            .map_err(|why| self.error(tree, why))?
        {
            let arguments = call.args.iter().map(|it| self.lower(it));
            return Ok(Node::External(external, arguments.collect::<Lowered<_>>()?));
        }
        let (name, arguments) = self.resolve(call)?;
        if let Some(node) = self.macro_call(tree, &name, &arguments)? {
            return Ok(node);
        }
        Ok(match (name.as_str(), arguments.as_slice()) {
            (operators::LOGICAL_AND, [a, b]) => Node::And(self.lower(a)?, self.lower(b)?),
            (operators::LOGICAL_OR, [a, b]) => Node::Or(self.lower(a)?, self.lower(b)?),
            (operators::CONDITIONAL, [test, a, b]) => {
                Node::If(self.lower(test)?, self.lower(a)?, self.lower(b)?)
            }
            (".or", [a, b]) => Node::OrElse(self.lower(a)?, self.lower(b)?),
            (".orValue", [a, b]) => Node::OrValue(self.lower(a)?, self.lower(b)?),
            (operators::INDEX, [of, key]) => {
                Node::Index(self.lower(of)?, self.lower(key)?, Access::Plain)
            }
            (operators::OPT_INDEX, [of, key]) => {
                Node::Index(self.lower(of)?, self.lower(key)?, Access::Optional)
            }
            (operators::OPT_SELECT, [of, field]) if let Some(field) = literal_text(field) => {
                self.field(tree, of, field, Access::Optional, &[])?
            }
            (operators::IN, [item, list]) if let Some(texts) = literal_texts(list) => {
                Node::OneOf(self.lower(item)?, texts)
            }
            ("math.greatest" | "math.least", [_, _, ..]) => {
                let items = arguments.iter().map(|it| self.lower(it).map(Item::Plain));
                let list = Node::List(items.collect::<Lowered<_>>()?);
                let list = self.push(tree, list);
                self.function(tree, &name, vec![list])?
            }
            _ => {
                let is_search = SEARCHES.contains(&name.as_str());
                let ids = arguments
                    .iter()
                    .enumerate()
                    .map(|(place, it)| match literal_text(it) {
                        Some(text) if is_search && place == 1 => self.pattern(it, text),
                        _ => self.lower(it),
                    });
                let ids = ids.collect::<Lowered<_>>()?;
                self.function(tree, &name, ids)?
            }
        })
    }

    fn external(&self, call: &'a CallExpr) -> Option<Result<usize, String>> {
        let resolve = self.environment.inputs;
        let Some(target) = &call.target else {
            let is_a_name = resolve(&[&call.func_name]).is_some();
            return resolve(&[&call.func_name, "()"]).filter(|_| !is_a_name);
        };
        let namespace = self.global_name(target)?;
        // A method of an input is the library's.
        resolve(&[&namespace])
            .is_none_or(|input| input.is_err())
            .then(|| resolve(&[&namespace, &call.func_name, "()"]).filter(Result::is_ok))?
    }

    pub(super) fn function(
        &self,
        tree: &IdedExpr,
        name: &str,
        arguments: Vec<Id>,
    ) -> Lowered<Node> {
        let shown = name.trim_start_matches('.');
        let Some(function) = Function::named(name) else {
            return self.undeclared(tree, shown);
        };
        if !function.takes(arguments.len()) {
            let count = arguments.len() - usize::from(shown != name);
            return Err(self.error(
                tree,
                format!("found no matching overload for '{shown}' with {count} arguments"),
            ));
        }
        Ok(Node::Call(function, arguments))
    }

    /// The name as the library has it, and the arguments with the receiver first. Only the library
    /// can tell `math.abs(x)` from a method of something called `math`.
    fn resolve(&self, call: &'a CallExpr) -> Lowered<(String, Vec<&'a IdedExpr>)> {
        let arguments = Vec::from_iter(&call.args);
        let Some(target) = &call.target else {
            return Ok((call.func_name.trim_start_matches('.').to_owned(), arguments));
        };
        if let Expr::Ident(namespace) = &target.expr {
            let name = format!("{namespace}.{}", call.func_name);
            if name == "cel.bind" || Function::named(&name).is_some() {
                return Ok((name, arguments));
            }
            if let Err(mut error) = self.name(target, namespace, &[&call.func_name]) {
                error.message = error
                    .message
                    .replace(&format!("'{namespace}'"), &format!("'{name}'"));
                return Err(error);
            }
        }
        Ok((
            format!(".{}", call.func_name),
            [vec![&**target], arguments].concat(),
        ))
    }

    fn pattern(&mut self, tree: &IdedExpr, text: &str) -> Lowered {
        let pattern = Pattern::new(text);
        pattern
            .compiled()
            .map_err(|error| self.error(tree, error.to_string()))?;
        Ok(self.push(tree, Node::Pattern(pattern.into())))
    }
}

fn literal_text(tree: &IdedExpr) -> Option<&str> {
    match &tree.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

fn literal_texts(tree: &IdedExpr) -> Option<BTreeSet<String>> {
    let Expr::List(list) = &tree.expr else {
        return None;
    };
    let texts = list
        .elements
        .iter()
        .map(|item| literal_text(item).map(str::to_owned));
    list.optional_indices.is_empty().then(|| texts.collect())?
}
