//! What the text of an expression shows of the values that it hands to its host.

use serde_json::{Map, Value as Json};

use crate::Expression;
use crate::expression::{Id, LoopKind, Node};

/// A value that takes more bytes than this is given up as unknown. Each variable can double it.
const LARGEST: usize = 1 << 20;

/// Says what stands for an input, or for the result of a call to the host.
pub trait Outline {
    /// For the input with this number.
    fn input(&mut self, input: usize) -> Json;
    /// For a call with these arguments.
    fn call(&mut self, function: usize, arguments: &[Json]) -> Json;
}

/// Tells `host` of every call in `expressions` and their `variables`, with the outline of each argument.
/// Returns the list of the expressions' own outlines.
///
/// An outline is the value as far as it is literal. Null stands for what is not known, and a list
/// also for a choice among its items.
pub fn outline_calls<'e>(
    expressions: impl IntoIterator<Item = &'e Expression>,
    variables: &[(String, Expression)],
    host: &mut dyn Outline,
) -> Json {
    let mut analysis = Analysis {
        variables: Vec::new(),
        locals: Vec::new(),
        host,
    };
    for (_, variable) in variables {
        let outline = analysis.of(variable, variable.nodes.len() - 1);
        analysis.variables.push(outline);
    }
    let outlines = expressions
        .into_iter()
        .map(|it| analysis.of(it, it.nodes.len() - 1));
    outlines.collect()
}

struct Analysis<'h> {
    variables: Vec<Json>,
    locals: Vec<Json>,
    host: &'h mut dyn Outline,
}

impl Analysis<'_> {
    fn of(&mut self, expression: &Expression, id: Id) -> Json {
        let node = &expression.nodes[id].1;
        let mut of = |id: Id| self.of(expression, id);
        match node {
            Node::String(text) => text.as_str().into(),
            Node::List(items) => items.iter().map(|it| of(it.id())).collect(),
            Node::Map(entries) => {
                let mut fields = Map::new();
                for (key, value) in entries {
                    let key = of(*key).as_str().unwrap_or_default().to_owned();
                    fields.insert(key, of(value.id()));
                }
                fields.into()
            }
            Node::Field(parent, name, _) => field(&of(*parent), name),
            Node::Index(parent, key, _) => match (of(*parent), of(*key)) {
                (parent, Json::String(key)) => field(&parent, &key),
                (list @ Json::Array(_), _) => list,
                _ => Json::Null,
            },
            Node::If(test, one, other) => {
                of(*test);
                vec![of(*one), of(*other)].into()
            }
            Node::OrElse(one, other) | Node::OrValue(one, other) => {
                vec![of(*one), of(*other)].into()
            }
            Node::Call(function, arguments) => {
                let mut arguments = Vec::from_iter(arguments.iter().map(|it| of(*it)));
                match function.name() {
                    "dyn" | "string" | "optional.of" | ".value" | ".flatten" => {
                        arguments.swap_remove(0)
                    }
                    "_+_" if !arguments.iter().any(Json::is_string) => arguments.into(),
                    _ => Json::Null,
                }
            }
            Node::External(function, arguments) => {
                let arguments = Vec::from_iter(arguments.iter().map(|it| of(*it)));
                self.host.call(*function, &arguments)
            }
            Node::Input(input) => self.host.input(*input),
            Node::Variable(place) => bounded(self.variables.get(*place)),
            Node::Local(place) => bounded(self.locals.get(*place)),
            Node::Bind(value, body) | Node::BindContent(value, body) => {
                let local = of(*value);
                self.with_locals(vec![local], expression, &[*body])
            }
            Node::Loop(it) => {
                let range = Some(of(it.range))
                    .filter(Json::is_array)
                    .unwrap_or_default();
                let locals = it
                    .has_two_locals
                    .then_some(Json::Null)
                    .into_iter()
                    .chain([range]);
                let ids = Vec::from_iter(it.filter.into_iter().chain([it.body]));
                let body = self.with_locals(locals.collect(), expression, &ids);
                if it.kind == LoopKind::ToList {
                    vec![body].into()
                } else {
                    Json::Null
                }
            }
            _ => {
                node.for_each_operand(|it| drop(of(it)));
                Json::Null
            }
        }
    }

    /// The outline of the last of `ids`.
    fn with_locals(&mut self, locals: Vec<Json>, expression: &Expression, ids: &[Id]) -> Json {
        let outer = self.locals.len();
        self.locals.extend(locals);
        let outline = ids
            .iter()
            .fold(Json::Null, |_, id| self.of(expression, *id));
        self.locals.truncate(outer);
        outline
    }
}

fn field(outline: &Json, name: &str) -> Json {
    match outline {
        Json::Array(choices) => choices.iter().map(|it| field(it, name)).collect(),
        _ => outline[name].clone(),
    }
}

fn bounded(outline: Option<&Json>) -> Json {
    outline
        .filter(|it| it.to_string().len() <= LARGEST)
        .cloned()
        .unwrap_or_default()
}
