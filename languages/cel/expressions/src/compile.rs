//! Turns text into an [`Expression`]: the `cel` crate parses it, and each name is resolved here.

mod calls;
mod macros;
mod structs;

use cel::common::ast::{EntryExpr, Expr, IdedExpr, LiteralValue, SourceInfo};
use cel::parser::Parser;

use crate::expression::{Access, Id, Item, Node};
use crate::{Expression, Place};

/// These two are the API server's limits.
const LONGEST_TEXT: usize = 100_000;
const DEEPEST_TEXT: u16 = 250;
/// This bounds the evaluator's stack.
const DEEPEST_WITH_VARIABLES: usize = 400;
/// The parser recurses once for each term of `1 + 1 + …`. Only what it touches is ever allocated.
const STACK_PER_BYTE: usize = 16 << 10;
const LEAST_STACK: usize = 64 << 20;

const TYPES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "int",
    "list",
    "map",
    "net.CIDR",
    "net.IP",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

/// The names that an expression may use.
pub struct Environment<'a> {
    /// Given a name and the fields that are selected from it, this says which input it is, or why
    /// it cannot be used. It gives `None` for a name that it does not know. Given `["a", "f", "()"]`,
    /// it says which of the host's functions `a.f()` is, and likewise for `["f", "()"]`.
    /// Given `["T", "{}"]`, it says whether `T{…}` may
    /// be made. An optional field comes last, with its `?`.
    pub inputs: &'a Resolver<'a>,
    /// What `variables` holds, where the expression has that name.
    pub variables: Option<&'a [(String, Expression)]>,
    /// Whether an unknown name is refused. In CEL's unchecked mode it fails only when it is reached.
    pub is_checked: bool,
}

/// Why text is no expression.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}, at {place} of the expression")]
pub struct CompileError {
    /// What is wrong.
    pub message: String,
    /// Where.
    pub place: Place,
}

type Resolver<'a> = dyn Fn(&[&str]) -> Option<Result<usize, String>> + Sync + 'a;
type Lowered<T = Id> = Result<T, CompileError>;

impl Expression {
    /// Parses `text`, and checks its names, its functions and its literal regexes.
    pub fn compile(text: &str, environment: &Environment<'_>) -> Result<Self, CompileError> {
        let at_start = |message| CompileError {
            message,
            place: Place::of(0, text),
        };
        if text.chars().count() > LONGEST_TEXT {
            return Err(at_start(format!(
                "it is longer than {LONGEST_TEXT} characters; split it into variables"
            )));
        }
        let thread =
            std::thread::Builder::new().stack_size(LEAST_STACK + text.len() * STACK_PER_BYTE);
        std::thread::scope(|scope| {
            let compiling = thread.spawn_scoped(scope, || compile(text, environment));
            let compiling =
                compiling.map_err(|error| at_start(format!("cannot start the parser: {error}")))?;
            compiling
                .join()
                .map_err(|_| at_start("the parser failed on it".to_owned()))?
        })
    }
}

fn compile(text: &str, environment: &Environment<'_>) -> Lowered<Expression> {
    let parser = Parser::new()
        .max_recursion_depth(DEEPEST_TEXT)
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(true);
    let (tree, source) = parser.parse_with_source_info(text).map_err(|failure| {
        let first = failure.errors.first();
        let (line, column) = first.map_or((1, 1), |error| error.pos);
        let message = first.map_or("syntax error", |error| &error.msg);
        // The parser has no type for this, and would show a dump of its internals.
        let is_too_deep = message.contains("Recursion limit");
        CompileError {
            message: if is_too_deep {
                format!("it is nested more than {DEEPEST_TEXT} levels deep")
            } else {
                message.to_owned()
            },
            place: Place {
                line: line.max(1).unsigned_abs(),
                column: column.max(1).unsigned_abs(),
            },
        }
    })?;
    let mut compiler = Compiler {
        environment,
        source: &source,
        expression: Expression {
            text: text.to_owned(),
            nodes: Vec::new(),
            depth: 0,
            prices: Default::default(),
        },
        locals: Vec::new(),
        depth: 0,
    };
    compiler.lower(&tree)?;
    Ok(compiler.expression)
}

struct Compiler<'a> {
    environment: &'a Environment<'a>,
    source: &'a SourceInfo,
    expression: Expression,
    locals: Vec<&'a str>,
    depth: usize,
}

impl<'a> Compiler<'a> {
    fn lower(&mut self, tree: &'a IdedExpr) -> Lowered {
        self.lower_before(tree, &[])
    }

    /// `fields` are those that are selected from `tree` next.
    fn lower_before(&mut self, tree: &'a IdedExpr, fields: &[&str]) -> Lowered {
        self.depth += 1;
        if self.depth > DEEPEST_TEXT.into() {
            return Err(self.error(
                tree,
                format!("it is nested more than {DEEPEST_TEXT} levels deep"),
            ));
        }
        self.expression.depth = self.expression.depth.max(self.depth);
        let node = self.node(tree, fields)?;
        self.depth -= 1;
        Ok(self.push(tree, node))
    }

    fn node(&mut self, tree: &'a IdedExpr, fields: &[&str]) -> Lowered<Node> {
        if let Some(name) = self
            .global_name(tree)
            .filter(|name| TYPES.contains(&name.as_str()))
        {
            return Ok(Node::Type(name));
        }
        match &tree.expr {
            Expr::Literal(literal) => Ok(constant(literal)),
            Expr::Ident(name) => self.name(tree, name, fields),
            Expr::Select(select) => {
                let how = if select.test {
                    Access::Test
                } else {
                    Access::Plain
                };
                self.field(tree, &select.operand, &select.field, how, fields)
            }
            Expr::Call(call) => self.call(tree, call),
            Expr::Comprehension(expanded) => self.expanded_macro(tree, expanded),
            Expr::List(list) => {
                let items = list.elements.iter().enumerate();
                let items = items
                    .map(|(place, item)| self.item(item, list.optional_indices.contains(&place)));
                items.collect::<Lowered<_>>().map(Node::List)
            }
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(it) => {
                        Ok((self.lower(&it.key)?, self.item(&it.value, it.optional)?))
                    }
                    EntryExpr::StructField(_) => Err(self.error(tree, "expected a map's entry")),
                });
                entries.collect::<Lowered<_>>().map(Node::Map)
            }
            Expr::Struct(it) => self.structure(tree, it),
            Expr::Unspecified => Err(self.error(tree, "syntax error")),
        }
    }

    fn item(&mut self, tree: &'a IdedExpr, is_optional: bool) -> Lowered<Item> {
        self.lower(tree).map(if is_optional {
            Item::Optional
        } else {
            Item::Plain
        })
    }

    fn name(&self, tree: &IdedExpr, name: &str, fields: &[&str]) -> Lowered<Node> {
        if let Some(place) = self.locals.iter().rposition(|local| *local == name) {
            return Ok(Node::Local(place));
        }
        let name = name.trim_start_matches('.');
        match (self.environment.inputs)(&[&[name], fields].concat()) {
            Some(input) => input.map(Node::Input).map_err(|why| self.error(tree, why)),
            None => self.undeclared(tree, name),
        }
    }

    fn field(
        &mut self,
        tree: &IdedExpr,
        of: &'a IdedExpr,
        name: &'a str,
        how: Access,
        next: &[&str],
    ) -> Lowered<Node> {
        let is_variable = self.global_name(of).is_some_and(|it| it == "variables");
        if let Some(variables) = self.environment.variables.filter(|_| is_variable) {
            return self.variable(tree, variables, name, how);
        }
        let optional = format!("?{name}");
        let fields = if how == Access::Optional {
            vec![optional.as_str()]
        } else {
            [&[name], next].concat()
        };
        Ok(Node::Field(
            self.lower_before(of, &fields)?,
            name.to_owned(),
            how,
        ))
    }

    fn variable(
        &mut self,
        tree: &IdedExpr,
        variables: &[(String, Expression)],
        name: &str,
        how: Access,
    ) -> Lowered<Node> {
        let Some(place) = variables.iter().position(|(each, _)| each == name) else {
            return Err(self.error(
                tree,
                format!("undefined field '{name}': no variable of that name comes before"),
            ));
        };
        let depth = self.depth + variables[place].1.depth;
        if depth > DEEPEST_WITH_VARIABLES {
            let message = format!(
                "with its variables, it is nested more than {DEEPEST_WITH_VARIABLES} levels deep"
            );
            return Err(self.error(tree, message));
        }
        self.expression.depth = self.expression.depth.max(depth);
        if how == Access::Plain {
            return Ok(Node::Variable(place));
        }
        // A variable is always there, but asking evaluates it, and so can fail.
        let value = self.push(tree, Node::Variable(place));
        let optional = self.function(tree, "optional.of", vec![value])?;
        if how == Access::Optional {
            return Ok(optional);
        }
        let optional = self.push(tree, optional);
        self.function(tree, ".hasValue", vec![optional])
    }

    /// `a.b.c`, if `tree` is no more than that, and `a` is no local.
    fn global_name(&self, mut tree: &IdedExpr) -> Option<String> {
        let mut parts = Vec::new();
        while let Expr::Select(select) = &tree.expr {
            parts.insert(
                0,
                (!select.test && parts.len() < 3).then_some(select.field.as_str())?,
            );
            tree = &select.operand;
        }
        let Expr::Ident(root) = &tree.expr else {
            return None;
        };
        parts.insert(0, root.trim_start_matches('.'));
        (!self.locals.contains(&root.as_str())).then(|| parts.join("."))
    }

    fn push(&mut self, tree: &IdedExpr, node: Node) -> Id {
        self.expression.nodes.push((self.offset(tree), node));
        self.expression.nodes.len() - 1
    }

    fn offset(&self, tree: &IdedExpr) -> u32 {
        self.source
            .offset_for(tree.id)
            .map_or(0, |(start, _)| start)
    }

    fn undeclared(&self, tree: &IdedExpr, name: &str) -> Lowered<Node> {
        let message = format!("undeclared reference to '{name}'");
        if self.environment.is_checked {
            Err(self.error(tree, message))
        } else {
            Ok(Node::Error(message))
        }
    }

    fn error(&self, tree: &IdedExpr, message: impl Into<String>) -> CompileError {
        CompileError {
            message: message.into(),
            place: Place::of(self.offset(tree), &self.expression.text),
        }
    }
}

fn constant(literal: &LiteralValue) -> Node {
    match literal {
        LiteralValue::Null => Node::Null,
        LiteralValue::Boolean(it) => Node::Bool(*it.inner()),
        LiteralValue::Int(it) => Node::Int(*it.inner()),
        LiteralValue::UInt(it) => Node::Uint(*it.inner()),
        LiteralValue::Double(it) => Node::Double(it.inner().to_bits()),
        LiteralValue::String(it) => Node::String(it.inner().to_owned()),
        LiteralValue::Bytes(it) => Node::Bytes(it.inner().to_vec()),
    }
}
