//! What binds a name. The parser expands the one-variable macros, and leaves the rest as calls.

use cel::common::ast::{ComprehensionExpr, Expr, IdedExpr, operators};

use super::{Compiler, Lowered};
use crate::expression::{Loop, LoopKind, Node};

impl<'a> Compiler<'a> {
    /// Gives `None` if the call is no macro.
    pub(super) fn macro_call(
        &mut self,
        tree: &IdedExpr,
        name: &str,
        arguments: &[&'a IdedExpr],
    ) -> Lowered<Option<Node>> {
        let kind = match name {
            ".all" => Some(LoopKind::All),
            ".exists" => Some(LoopKind::Exists),
            ".existsOne" | ".exists_one" => Some(LoopKind::ExistsOne),
            ".transformList" => Some(LoopKind::ToList),
            ".transformMap" => Some(LoopKind::ToMap),
            ".transformMapEntry" => Some(LoopKind::ToEntries),
            _ => None,
        };
        Ok(Some(match (name, kind, arguments) {
            ("cel.bind", _, [local, value, body]) => {
                Node::Bind(self.lower(value)?, self.body(&[self.local(local)?], body)?)
            }
            (".optMap" | ".optFlatMap", _, [optional, local, body]) => {
                let optional = self.lower(optional)?;
                let mut body = self.body(&[self.local(local)?], body)?;
                if name == ".optMap" {
                    let wrapped = self.function(tree, "optional.of", vec![body])?;
                    body = self.push(tree, wrapped);
                }
                Node::BindContent(optional, body)
            }
            (".sortBy", _, [range, local, key]) => {
                self.repeat(LoopKind::SortBy, range, &[self.local(local)?], None, key)?
            }
            (_, Some(kind), [range, first, second, filter @ .., body])
                if filter.len() <= usize::from(name.starts_with(".transform")) =>
            {
                let locals = [self.local(first)?, self.local(second)?];
                if locals[0] == locals[1] {
                    return Err(self.error(second, "duplicate variable name"));
                }
                self.repeat(kind, range, &locals, filter.first().copied(), body)?
            }
            _ => return Ok(None),
        }))
    }

    /// Tells the macro by the step that it was expanded to, in which `so_far` is the result so far.
    pub(super) fn expanded_macro(
        &mut self,
        tree: &IdedExpr,
        expanded: &'a ComprehensionExpr,
    ) -> Lowered<Node> {
        let (filter, step) = match operation(&expanded.loop_step) {
            Some((operators::CONDITIONAL, [filter, step, _so_far])) => (Some(filter), step),
            _ => (None, &expanded.loop_step),
        };
        let found = match operation(step) {
            Some((operators::LOGICAL_AND, [_so_far, body])) => Some((LoopKind::All, None, body)),
            Some((operators::LOGICAL_OR, [_so_far, body])) => Some((LoopKind::Exists, None, body)),
            Some((operators::ADD, [_so_far, added])) => match &added.expr {
                Expr::List(list) => list
                    .elements
                    .first()
                    .map(|body| (LoopKind::ToList, filter, body)),
                _ => filter.map(|body| (LoopKind::ExistsOne, None, body)),
            },
            _ => None,
        };
        let (kind, filter, body) = found.ok_or_else(|| self.error(tree, "unknown macro"))?;
        self.repeat(
            kind,
            &expanded.iter_range,
            &[&expanded.iter_var],
            filter,
            body,
        )
    }

    fn repeat(
        &mut self,
        kind: LoopKind,
        range: &'a IdedExpr,
        locals: &[&'a str],
        filter: Option<&'a IdedExpr>,
        body: &'a IdedExpr,
    ) -> Lowered<Node> {
        Ok(Node::Loop(Loop {
            kind,
            range: self.lower(range)?,
            has_two_locals: locals.len() == 2,
            filter: filter.map(|filter| self.body(locals, filter)).transpose()?,
            body: self.body(locals, body)?,
        }))
    }

    fn body(&mut self, locals: &[&'a str], body: &'a IdedExpr) -> Lowered {
        let outer_locals = self.locals.len();
        self.locals.extend(locals);
        let id = self.lower(body);
        self.locals.truncate(outer_locals);
        id
    }

    fn local(&self, tree: &'a IdedExpr) -> Lowered<&'a str> {
        match &tree.expr {
            Expr::Ident(name) => Ok(name),
            _ => Err(self.error(tree, "argument must be a simple name")),
        }
    }
}

fn operation(tree: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    match &tree.expr {
        Expr::Call(call) => Some((&call.func_name, &call.args)),
        _ => None,
    }
}
