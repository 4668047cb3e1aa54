//! Walks an expression's nodes.

mod access;
mod costs;
mod loops;

use std::borrow::Cow;

use self::costs::Costs;
use crate::expression::{Id, Item, Node};
use crate::library::Function;
use crate::meter::Meter;
use crate::{Error, ErrorKind, Expression, Value};
use admission_value::Result;
use admission_value::{Budget, memory};

/// Calls one of the host's functions, by its number.
pub type Host<'e, 'a> = &'e dyn Fn(usize, &[Value<'a>], &mut Budget) -> Result<Value<'a>>;

/// One policy's expressions on one request. They share a budget, and their variables' values.
pub struct Evaluation<'e, 'a> {
    inputs: Cow<'e, [Result<Value<'a>>]>,
    variables: &'a [(String, Expression)],
    /// The variables that have been read.
    values: Vec<Option<Result<Value<'a>>>>,
    locals: Vec<Result<Value<'a>>>,
    nodes: &'a [(u32, Node)],
    meter: Meter,
    /// `None` where the API server's cost limits do not apply.
    costs: Option<Costs<'a>>,
    host: Option<Host<'e, 'a>>,
}

impl<'e, 'a> Evaluation<'e, 'a> {
    /// `inputs` and `variables` are in the order that the expressions were compiled with.
    pub fn new(
        inputs: &'e [Result<Value<'a>>],
        variables: &'a [(String, Expression)],
        deadline: std::time::Instant,
    ) -> Self {
        Self {
            inputs: inputs.into(),
            variables,
            values: vec![None; variables.len()],
            locals: Vec::new(),
            nodes: &[],
            meter: Meter {
                budget: Budget::new(deadline),
                searches: Default::default(),
            },
            costs: None,
            host: None,
        }
    }

    /// For expressions that call their host.
    pub fn hosted_by(self, host: Host<'e, 'a>) -> Self {
        Self {
            host: Some(host),
            ..self
        }
    }

    /// As the expressions see it.
    pub fn input(&self, place: usize) -> Result<Value<'a>> {
        self.inputs[place].clone()
    }

    /// For the expressions to come. The variables are evaluated afresh.
    pub fn set_input(&mut self, place: usize, value: Result<Value<'a>>) {
        self.inputs.to_mut()[place] = value;
        self.values.fill(None);
    }

    /// The value of `expression`.
    pub fn evaluate(&mut self, expression: &'a Expression) -> Result<Value<'a>> {
        self.meter.start_expression();
        memory::limited(|| self.enter(expression))
    }

    /// The value of `expression`, which must be a bool.
    pub fn test(&mut self, expression: &'a Expression) -> Result<bool> {
        match self.evaluate(expression)? {
            Value::Bool(holds) => Ok(holds),
            other => Err(Error::failed(format!(
                "must evaluate to bool, not {}",
                other.type_name()
            ))),
        }
    }

    fn enter(&mut self, expression: &'a Expression) -> Result<Value<'a>> {
        let nodes = std::mem::replace(&mut self.nodes, &expression.nodes);
        let locals = std::mem::take(&mut self.locals);
        let value = match self.costs {
            None => self.value(expression.nodes.len() - 1),
            Some(_) => self.enter_with_costs(expression),
        };
        (self.nodes, self.locals) = (nodes, locals);
        value
    }

    fn value(&mut self, id: Id) -> Result<Value<'a>> {
        let (offset, node) = &self.nodes[id];
        let value = self.meter.spend(1).and_then(|()| match self.costs {
            None => self.value_of(node),
            Some(_) => self.value_with_costs(id, node),
        });
        value.map_err(|error| error.at(*offset))
    }

    fn value_of(&mut self, node: &'a Node) -> Result<Value<'a>> {
        match node {
            Node::Error(message) => Err(Error::failed(message.as_str())),
            Node::Null => Ok(Value::Null),
            Node::Bool(it) => Ok(Value::Bool(*it)),
            Node::Int(it) => Ok(Value::Int(*it)),
            Node::Uint(it) => Ok(Value::Uint(*it)),
            Node::Double(bits) => Ok(Value::Double(f64::from_bits(*bits))),
            Node::String(it) => Ok(it.as_str().into()),
            Node::Bytes(it) => {
                (self.meter.allocate(it.len())).map(|()| Value::Bytes(it[..].into()))
            }
            Node::Type(name) => Ok(Value::Type(name)),
            Node::Pattern(it) => Ok(Value::Pattern(&**it)),
            Node::List(items) => self.list(items),
            Node::Map(entries) | Node::Struct(_, entries) => self.map(entries),
            Node::Input(place) => self.inputs.get(*place).ok_or_else(damaged)?.clone(),
            Node::Variable(place) => self.variable(*place),
            Node::Local(place) => self.locals.get(*place).ok_or_else(damaged)?.clone(),
            Node::Field(of, name, how) => self.field(*of, name, *how),
            Node::Index(of, key, how) => self.index(*of, *key, *how),
            Node::OneOf(value, texts) => self
                .value(*value)
                .map(|value| matches!(value, Value::String(text) if texts.contains(&*text)).into()),
            Node::Call(function, arguments) => self.call(function, arguments),
            Node::External(function, arguments) => self.call_host(*function, arguments),
            Node::And(a, b) => self.either_is(false, [*a, *b]),
            Node::Or(a, b) => self.either_is(true, [*a, *b]),
            Node::If(test, a, b) => self
                .truth(*test)
                .and_then(|it| self.value(*if it { a } else { b })),
            Node::OrElse(optional, other) => self.or(*optional, *other, false),
            Node::OrValue(optional, other) => self.or(*optional, *other, true),
            Node::Bind(value, body) => {
                // Its error counts only if the body reads it.
                let value = self.value(*value);
                self.with_local(value, *body)
            }
            Node::BindContent(optional, body) => self.bind_content(*optional, *body),
            Node::Loop(comprehension) => self.run(comprehension),
        }
    }

    fn truth(&mut self, id: Id) -> Result<bool> {
        match self.value(id)? {
            Value::Bool(it) => Ok(it),
            _ => Err(Error::no_overload().at(self.nodes[id].0)),
        }
    }

    fn either_is(&mut self, decisive: bool, operands: [Id; 2]) -> Result<Value<'a>> {
        let mut vote = Vote::decided_by(decisive);
        for operand in operands {
            if vote.count(self.truth(operand)) {
                break;
            }
        }
        vote.result()
    }

    /// What is no optional is kept as it is, as by the API server, and policies rely on that.
    fn or(&mut self, optional: Id, other: Id, unwraps: bool) -> Result<Value<'a>> {
        match self.value(optional)? {
            Value::Optional(None) => self.value(other),
            Value::Optional(Some(content)) if unwraps => Ok(Value::clone(&content)),
            value => Ok(value),
        }
    }

    fn bind_content(&mut self, optional: Id, body: Id) -> Result<Value<'a>> {
        match self.value(optional)? {
            Value::Optional(Some(content)) => self.with_local(Ok(Value::clone(&content)), body),
            Value::Optional(None) => Ok(Value::Optional(None)),
            _ => Err(Error::no_overload()),
        }
    }

    fn with_local(&mut self, local: Result<Value<'a>>, body: Id) -> Result<Value<'a>> {
        self.locals.push(local);
        let value = self.value(body);
        self.locals.pop();
        value
    }

    fn variable(&mut self, place: usize) -> Result<Value<'a>> {
        if let Some(known) = self.values.get(place).ok_or_else(damaged)? {
            return known.clone();
        }
        // It may read only those before it.
        let all = self.variables;
        let ((name, expression), earlier) = all
            .get(..=place)
            .and_then(<[_]>::split_last)
            .ok_or_else(damaged)?;
        self.variables = earlier;
        let bytes_before = self.meter.temporary_bytes();
        // The value is stored, so it must not be one that the memory limit has cut short.
        let value = memory::limited(|| self.enter(expression));
        self.meter.keep_since(bytes_before);
        self.variables = all;
        let value = value.map_err(|error| match error.kind {
            ErrorKind::Failed => Error::failed(format!(
                "composited variable {name:?} fails to evaluate: {error}"
            )),
            kind => Error::new(kind, error.to_string()),
        });
        self.values[place].insert(value).clone()
    }

    fn call(&mut self, function: &Function, arguments: &[Id]) -> Result<Value<'a>> {
        match *arguments {
            [a] => function.call(&[self.value(a)?], &mut self.meter),
            [a, b] => match self.value(a) {
                Ok(first) => function.call(&[first, self.value(b)?], &mut self.meter),
                Err(error) => Err(self.look_ahead(error, [b])),
            },
            _ => function.call(&self.values(arguments)?, &mut self.meter),
        }
    }

    fn call_host(&mut self, function: usize, arguments: &[Id]) -> Result<Value<'a>> {
        let arguments = self.values(arguments)?;
        self.host.ok_or_else(Error::no_overload)?(function, &arguments, &mut self.meter)
    }

    fn values(&mut self, ids: &[Id]) -> Result<Vec<Value<'a>>> {
        let values = ids.iter().enumerate().map(|(place, id)| {
            self.value(*id)
                .map_err(|error| self.look_ahead(error, ids[place + 1..].iter().copied()))
        });
        values.collect()
    }

    /// After an operand that is not known yet, the rest are evaluated too. So the host hears of all
    /// that it has to fetch, and can do so at once.
    fn look_ahead(&mut self, error: Error, rest: impl IntoIterator<Item = Id>) -> Error {
        if error.kind == ErrorKind::Unknown {
            rest.into_iter().for_each(|id| drop(self.value(id)));
        }
        error
    }

    fn item(&mut self, item: Item) -> Result<Option<Value<'a>>> {
        match item {
            Item::Plain(id) => self.value(id).map(Some),
            Item::Optional(id) => match self.value(id)? {
                Value::Optional(content) => Ok(content.as_deref().cloned()),
                _ => Err(Error::failed(
                    "cannot initialize optional entry from non-optional value",
                )),
            },
        }
    }

    fn list(&mut self, items: &[Item]) -> Result<Value<'a>> {
        self.meter.allocate_values(items.len())?;
        let mut list = Vec::with_capacity(items.len());
        for (place, item) in items.iter().enumerate() {
            let rest = items[place + 1..].iter().map(Item::id);
            list.extend(
                self.item(*item)
                    .map_err(|error| self.look_ahead(error, rest))?,
            );
        }
        Ok(list.into())
    }

    fn map(&mut self, entries: &[(Id, Item)]) -> Result<Value<'a>> {
        self.meter.allocate_values(2 * entries.len())?;
        let mut map = Vec::with_capacity(entries.len());
        for (key, item) in entries {
            let key = as_key(self.value(*key)?)?;
            map.extend(self.item(*item)?.map(|value| (key, value)));
        }
        Ok(Value::map(map))
    }
}

/// `key`, if a map can have such a key.
fn as_key(key: Value<'_>) -> Result<Value<'_>> {
    match key {
        Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::String(_) => Ok(key),
        _ => Err(Error::failed(format!(
            "unsupported key type: {}",
            key.type_name()
        ))),
    }
}

fn damaged() -> Error {
    Error::failed("the compiled expression is damaged")
}

/// The logic of `&&`, `||`, `all` and `exists`: a decisive operand outweighs the others' errors.
struct Vote {
    decisive: bool,
    standing: Result<bool>,
}

impl Vote {
    fn decided_by(decisive: bool) -> Self {
        Self {
            decisive,
            standing: Ok(!decisive),
        }
    }

    /// Says whether that settles it.
    fn count(&mut self, operand: Result<bool>) -> bool {
        let is_settled = match &operand {
            Ok(value) => *value == self.decisive,
            Err(error) => error.kind >= ErrorKind::OverBudget,
        };
        let kind = |result: &Result<bool>| result.as_ref().err().map(|error| error.kind);
        if is_settled || kind(&operand) > kind(&self.standing) {
            self.standing = operand;
        }
        is_settled
    }

    fn result<'a>(self) -> Result<Value<'a>> {
        self.standing.map(Value::Bool)
    }
}
