//! Which fields of the inventory's objects a program can read, so that a list keeps no others.
//!
//! It goes through each clause backwards, from what is needed of a value to what is needed of the
//! values that it is made from. Where it cannot tell, it needs the whole.

use admission_value::Projection::{self, Nothing, Whole};

use crate::plan::{Callee, Constant, Expression, Pattern, Rule, RuleId, RuleKind, Step};
use crate::syntax::Collection;

/// A larger projection is replaced by the whole.
const LARGEST: usize = 256;

#[derive(Default)]
struct Reads {
    of_objects: Projection,
    /// For each function so far, what it needs of each argument.
    of_arguments: Vec<Vec<Projection>>,
    /// What the later steps of the present clause need of each slot.
    of_slots: Vec<Projection>,
}

/// In `order`, each rule comes after those that it depends on.
pub fn of_inventory(rules: &[Rule], order: &[RuleId]) -> Projection {
    let mut reads = Reads {
        of_arguments: vec![Vec::new(); rules.len()],
        ..Reads::default()
    };
    for &id in order {
        let rule = &rules[id];
        if let RuleKind::Function(count) = rule.kind {
            reads.of_arguments[id] = vec![Nothing; count];
        }
        for clause in rule.definitions.iter().flatten().chain(&rule.default) {
            reads.of_slots = vec![Nothing; clause.slots];
            reads.whole(clause.keys.iter().chain([&clause.value]));
            reads.steps(&clause.steps);
            for (all, own) in reads.of_arguments[id].iter_mut().zip(&reads.of_slots) {
                all.add(own);
            }
        }
    }
    reads.of_objects
}

/// Every entry of an object, or item of an array.
fn of_each(needed: Projection) -> Projection {
    Projection::values(needed.clone()).union(&Projection::items(needed))
}

/// What is needed of a collection, given what is needed of its entry at `key`.
fn at(key: &Expression, needed: Projection) -> Projection {
    match key {
        _ if needed.size() > LARGEST => Whole,
        Expression::Constant(Constant::String(name)) => Projection::field(name, needed),
        _ => of_each(needed),
    }
}

impl Reads {
    fn steps(&mut self, steps: &[Step]) {
        for step in steps.iter().rev() {
            match step {
                Step::Test(value) => self.expression(value, &Projection::shallow()),
                Step::Match(pattern, value) => {
                    let needed = self.pattern(pattern);
                    self.expression(value, &needed);
                }
                Step::Iterate {
                    collection,
                    key,
                    value,
                } => {
                    self.pattern(key);
                    self.expression(collection, &of_each(self.of_slots[*value].clone()));
                }
                Step::Every {
                    collection,
                    value,
                    body,
                    ..
                } => {
                    self.steps(body);
                    self.expression(collection, &of_each(self.of_slots[*value].clone()));
                }
                Step::Not(steps) => self.steps(steps),
                Step::With(replacements, steps) => {
                    self.steps(steps);
                    self.whole(replacements.iter().map(|(_, value)| value));
                }
            }
        }
    }

    /// What it needs of the value that it is matched against.
    fn pattern(&mut self, pattern: &Pattern) -> Projection {
        match pattern {
            Pattern::Bind(slot) => return self.of_slots[*slot].clone(),
            Pattern::Equal(value) => self.whole([value]),
            Pattern::Array(items) => items.iter().for_each(|item| drop(self.pattern(item))),
            Pattern::Object(entries) => {
                for (key, value) in entries {
                    self.whole([key]);
                    self.pattern(value);
                }
            }
        }
        Whole
    }

    fn whole<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expression>) {
        expressions
            .into_iter()
            .for_each(|it| self.expression(it, &Whole));
    }

    fn expression(&mut self, expression: &Expression, needed: &Projection) {
        let needed = if needed.size() > LARGEST {
            &Whole
        } else {
            needed
        };
        match expression {
            Expression::Constant(_)
            | Expression::Input
            | Expression::Rule(_)
            | Expression::Package(_) => {}
            Expression::Local(slot) => self.of_slots[*slot].add(needed),
            Expression::Inventory(_) => {
                for (scope, levels) in [("cluster", 3), ("namespace", 4)] {
                    let of_object =
                        (0..levels).fold(needed.of_field(scope), |it, _| it.of_any_field());
                    self.of_objects.add(&of_object);
                }
            }
            Expression::Index(head, keys) => {
                self.whole(keys);
                self.expression(
                    head,
                    &keys.iter().rfold(needed.clone(), |it, key| at(key, it)),
                );
            }
            Expression::Call(Callee::Function(id), arguments) => {
                for (argument, needed) in arguments.iter().zip(self.of_arguments[*id].clone()) {
                    self.expression(argument, &needed);
                }
            }
            Expression::Call(Callee::Builtin(builtin), arguments) => {
                match (builtin.name, &arguments[..]) {
                    ("count", [collection]) => self.expression(collection, &of_each(Nothing)),
                    ("object.get", [object, key @ Expression::Constant(_), default]) => {
                        self.expression(object, &at(key, needed.clone()));
                        self.expression(default, needed);
                    }
                    _ => self.whole(arguments),
                }
            }
            Expression::Array(items) => items
                .iter()
                .for_each(|it| self.expression(it, &needed.of_items())),
            Expression::Set(members) => self.whole(members),
            Expression::Object(entries) => self.whole(entries.iter().flat_map(|it| [&it.0, &it.1])),
            Expression::Comprehension(collection, head, steps) => {
                match collection {
                    Collection::Array => self.expression(&head[0], &needed.of_items()),
                    Collection::Set | Collection::Object => self.whole(head),
                }
                self.steps(steps);
            }
        }
    }
}
