//! What the API server charges for running an expression: cel-go's runtime cost, with that of
//! Kubernetes' libraries. It is the same on every machine, and is no measure of time.

#[cfg(feature = "compile")]
mod estimate;
mod formula;

#[cfg(feature = "compile")]
pub use self::estimate::{Estimator, Size};
use crate::Expression;
use crate::expression::{Access, Id, Item, Loop, LoopKind, Node};
pub(crate) use crate::price::{Formula, Price, Prices};
use crate::type_checker;
use crate::types::Type;

/// An expression that costs more fails. A variable counts apart from what reads it.
pub const EXPRESSION_LIMIT: u64 = 1_000_000;
/// For a policy's validations with their messages, for its audit annotations, and for each mutation.
pub const POLICY_BUDGET: u64 = 10_000_000;
/// For all the match conditions of a policy or a webhook.
pub const MATCH_CONDITIONS_BUDGET: u64 = 2_500_000;

const NEW_LIST: u32 = 10;
const NEW_MAP: u32 = 30;
const NEW_STRUCT: u32 = 40;

/// The API server makes a constant of these when their argument is one.
const CONVERSIONS: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "duration",
    "dyn",
    "int",
    "string",
    "timestamp",
    "type",
    "uint",
];

impl Expression {
    /// `variables` are those that it may read.
    pub(crate) fn prices(&self, variables: &[(String, Self)]) -> &Prices {
        self.prices.get_or_init(|| {
            let variable = |place: usize| match variables.get(place) {
                Some((_, it)) => match &it.prices(&variables[..place]).result {
                    Type::Optional(_) => Type::Dyn,
                    declared => declared.clone(),
                },
                None => Type::Dyn,
            };
            Prices::new(&self.nodes, type_checker::of_each(&self.nodes, &variable))
        })
    }
}

impl Prices {
    fn new(nodes: &[(u32, Node)], mut types: Vec<Type>) -> Self {
        let mut pricer = Pricer {
            nodes,
            prices: Vec::with_capacity(nodes.len()),
            is_constant: Vec::with_capacity(nodes.len()),
            is_charged_as_path: Vec::with_capacity(nodes.len()),
        };
        for (_, node) in nodes {
            pricer.add(node, &types);
        }
        let mut of = pricer.prices;
        for (price, is_charged) in of.iter_mut().zip(pricer.is_charged_as_path) {
            price.fixed += u32::from(is_charged);
        }
        Self {
            of,
            result: types.pop().unwrap_or_default(),
        }
    }
}

/// What `all` and `exists` cost to ask whether they are settled, before each turn.
pub(crate) fn of_loop_condition(kind: LoopKind) -> u32 {
    match kind {
        LoopKind::All => 2,
        LoopKind::Exists => 3,
        _ => 0,
    }
}

/// Goes through the nodes in their order, operands first.
struct Pricer<'p> {
    nodes: &'p [(u32, Node)],
    prices: Vec<Price>,
    is_constant: Vec<bool>,
    /// A path such as `a.b[c]` costs 1 as a whole, and each step that is taken costs 1 more. The whole
    /// is free as a key, as a branch of `?:`, and in `has()`.
    is_charged_as_path: Vec<bool>,
}

impl Pricer<'_> {
    fn add(&mut self, node: &Node, types: &[Type]) {
        let is_constant = self.is_constant(node);
        let (mut price, mut is_charged_as_path) = (Price::default(), false);
        match node {
            _ if is_constant => {}
            Node::List(_) => price.fixed = NEW_LIST,
            Node::Map(_) => price.fixed = NEW_MAP,
            Node::Struct(..) => price.fixed = NEW_STRUCT,
            Node::Input(_) | Node::Local(_) => is_charged_as_path = true,
            Node::Variable(_) => (price.fixed, is_charged_as_path) = (1, true),
            Node::Field(of, _, how) => is_charged_as_path = self.extend_path(*of, *how),
            Node::Index(of, key, how) => {
                self.is_charged_as_path[*key] = false;
                is_charged_as_path = self.extend_path(*of, *how);
            }
            Node::If(_, one, other) => {
                self.is_charged_as_path[*one] = false;
                self.is_charged_as_path[*other] = false;
            }
            // A literal list becomes a set.
            Node::Call(function, operands)
                if function.name() == "@in" && self.is_set(operands.last()) => {}
            Node::Call(function, operands) => {
                let types = Vec::from_iter(operands.iter().map(|it| &types[*it]));
                price.formula = Some(Formula::of(function.name(), &types));
            }
            Node::External(..) => price.fixed = 1,
            Node::BindContent(..) => price.fixed = 2,
            Node::Loop(it) => price = self.comprehension(it),
            _ => {}
        }
        self.prices.push(price);
        self.is_constant.push(is_constant);
        self.is_charged_as_path.push(is_charged_as_path);
    }

    fn is_constant(&self, node: &Node) -> bool {
        let is_item = |item: &Item| matches!(item, Item::Plain(id) if self.is_constant[*id]);
        match node {
            Node::Null
            | Node::Bool(_)
            | Node::Int(_)
            | Node::Uint(_)
            | Node::Double(_)
            | Node::String(_)
            | Node::Bytes(_)
            | Node::Type(_)
            | Node::Pattern(_) => true,
            Node::List(items) => items.iter().all(is_item),
            Node::Map(entries) => entries
                .iter()
                .all(|(key, value)| self.is_constant[*key] && is_item(value)),
            Node::Call(function, operands) => {
                CONVERSIONS.contains(&function.name())
                    && operands.iter().all(|it| self.is_constant[*it])
            }
            _ => false,
        }
    }

    fn is_set(&self, list: Option<&Id>) -> bool {
        let is_scalar = |item: &Item| self.nodes[item.id()].1.scalar().is_some();
        list.is_some_and(|&list| {
            self.is_constant[list]
                && matches!(&self.nodes[list].1, Node::List(items) if items.iter().all(is_scalar))
        })
    }

    /// Says whether the longer path is charged as a whole.
    fn extend_path(&mut self, of: Id, how: Access) -> bool {
        let was_charged = std::mem::take(&mut self.is_charged_as_path[of]);
        let goes_on = matches!(
            self.nodes[of].1,
            Node::Field(..) | Node::Index(..) | Node::If(..)
        );
        how != Access::Test && (was_charged || !goes_on)
    }

    /// A macro is a loop that reads and replaces its result so far. Its body is charged for that.
    fn comprehension(&mut self, it: &Loop) -> Price {
        let appending = 2 + if self.is_constant[it.body] {
            0
        } else {
            NEW_LIST
        };
        let body = &mut self.prices[it.body];
        body.fixed += match it.kind {
            LoopKind::All | LoopKind::Exists => of_loop_condition(it.kind) + 1,
            LoopKind::ExistsOne => 0,
            LoopKind::ToList | LoopKind::SortBy => appending,
            LoopKind::ToMap => 3,
            LoopKind::ToEntries => 2,
        };
        let is_counting = it.kind == LoopKind::ExistsOne;
        body.if_true = if is_counting { 2 } else { 0 };
        Price {
            fixed: 1 + u32::from(is_counting),
            if_true: 0,
            formula: (it.kind == LoopKind::SortBy).then_some(Formula::Sort),
        }
    }
}
