//! The names that a rule's expressions read: the built-in ones, its context, and `foreach`'s elements.

use admission::Operation;
use admission_jmespath::{Expression, Root};
use admission_policy::Input;
use admission_value::{Budget, Error, ErrorKind, Result, Value};

use crate::errors::ResultExt;
use crate::images;
use crate::matching::roles::{Roles, SERVICE_ACCOUNT_PREFIX};

/// The variables that every rule has.
pub const BUILT_IN: [&str; 4] = [
    "images",
    "request",
    "serviceAccountName",
    "serviceAccountNamespace",
];

/// How many context entries may be loading at once, each read by the last. Each takes stack.
pub const LONGEST_CONTEXT_CHAIN: usize = 64;

pub struct Variables<'e, 'a> {
    pub input: &'e Input<'e, 'a>,
    operation: Operation,
    object: Value<'a>,
    old_object: Value<'a>,
    reads_roles: bool,
    test_values: Value<'a>,
    /// It is made when it is first read, and so is `images`.
    request: Option<Value<'a>>,
    images: Option<Option<Value<'a>>>,
    /// The innermost is last.
    definitions: Vec<Definition<'a>>,
    entries_being_loaded: usize,
    /// How many expressions have been begun, apart from those of context entries.
    expressions: usize,
    /// See [`Self::with_members`].
    members: Vec<Value<'a>>,
}

/// A variable whose value is worked out when it is first read: an entry of `context`.
pub trait Deferred {
    fn name(&self) -> &str;

    /// Its value, or `None` if that leaves its name undefined.
    fn load<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>>;
}

enum Definition<'a> {
    Unread(&'a dyn Deferred),
    /// A context entry that has been loaded.
    Read {
        name: &'a str,
        /// With `None`, the name is undefined.
        value: Option<Value<'a>>,
        /// The number of the expression that first read it.
        expression: usize,
    },
    Named(&'a str, Value<'a>),
    /// `element` and `elementIndex`, which also go by those names with `depth` after them.
    Element {
        value: Value<'a>,
        index: usize,
        depth: usize,
    },
}

/// How an expression was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// As `{{ a.b }}`. In a DELETE, its `request.object` is the old object.
    Braces,
    /// As the value of `list` or `jmesPath`.
    Bare,
}

impl<'e, 'a> Variables<'e, 'a> {
    pub fn new(input: &'e Input<'e, 'a>, reads_roles: bool) -> Self {
        Self {
            input,
            operation: input.attributes.operation,
            object: input.object.clone(),
            old_object: input.old_object.clone(),
            reads_roles,
            test_values: input.context.test_values_of(&input.rule.name),
            request: None,
            images: None,
            definitions: Vec::new(),
            entries_being_loaded: 0,
            expressions: 0,
            members: Vec::new(),
        }
    }

    /// Those of a request that creates the old object, with nothing defined yet.
    pub fn for_creating_the_old_object(&self) -> Self {
        Self {
            operation: Operation::Create,
            object: self.old_object.clone(),
            old_object: Value::Null,
            ..Self::new(self.input, self.reads_roles)
        }
    }

    /// `request.object`, which is null in a DELETE.
    pub fn object(&self) -> &Value<'a> {
        &self.object
    }

    pub fn set_object(&mut self, object: Value<'a>) {
        self.object = object;
        self.request = None;
    }

    /// Adds context entries. Each is loaded when it is first read. It sees those before it, and as in
    /// Kyverno, the later ones that an earlier expression has read.
    pub fn declare(&mut self, entries: &'a [impl Deferred]) {
        (self.definitions).extend(entries.iter().map(|it| Definition::Unread(it)));
    }

    /// Runs `work` for one element of a `foreach`. What it declares ends with it.
    pub fn with_element<T>(
        &mut self,
        value: Value<'a>,
        index: usize,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.definitions.len();
        let is_element = |it: &&Definition<'_>| matches!(it, Definition::Element { .. });
        let depth = self.definitions.iter().filter(is_element).count();
        self.definitions.push(Definition::Element {
            value,
            index,
            depth,
        });
        let result = work(self);
        self.definitions.truncate(outer);
        result
    }

    /// Runs `work` with one more variable. What it declares ends with it.
    pub fn with_variable<T>(
        &mut self,
        name: &'a str,
        value: Value<'a>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.definitions.len();
        self.define(name, value);
        let result = work(self);
        self.definitions.truncate(outer);
        result
    }

    pub fn define(&mut self, name: &'a str, value: Value<'a>) {
        self.definitions.push(Definition::Named(name, value));
    }

    /// Runs `work` with a variable for each member of a map. None of them hides another variable,
    /// for an image's signer must not redefine the request.
    pub fn with_members<T>(&mut self, map: Value<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.members.push(map);
        let result = work(self);
        self.members.pop();
        result
    }

    pub fn search(
        &mut self,
        expression: &Expression,
        syntax: Syntax,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        self.expressions += usize::from(self.entries_being_loaded == 0);
        let mut reader = Reader {
            variables: self,
            syntax,
            has_failed: false,
        };
        budget.start_expression();
        match expression.search(&mut reader, budget).map_err(Error::from) {
            // It stands for a Secret's data that the rule may not read, and its name says so.
            Ok(hidden @ Value::Opaque(_)) => {
                Err(Error::new(ErrorKind::Unavailable, hidden.type_name()))
            }
            result if reader.has_failed => result,
            result => result.context(|| "JMESPath query failed"),
        }
    }

    /// What a test's values file has for `name`.
    pub fn test_value(&self, name: &str) -> Option<Value<'a>> {
        self.test_values.member(name).cloned()
    }

    fn get(&mut self, name: &str, budget: &mut Budget) -> Result<Option<Value<'a>>> {
        for place in (0..self.definitions.len()).rev() {
            match &self.definitions[place] {
                Definition::Unread(entry) if entry.name() == name => {
                    return self.load(*entry, place, budget);
                }
                Definition::Read {
                    name: its_name,
                    value,
                    ..
                } if *its_name == name => return Ok(value.clone()),
                Definition::Named(its_name, value) if *its_name == name => {
                    return Ok(Some(value.clone()));
                }
                Definition::Element {
                    value,
                    index,
                    depth,
                } => {
                    let is_named = |stem| {
                        (name.strip_prefix(stem))
                            .is_some_and(|rest: &str| rest.is_empty() || rest.parse() == Ok(*depth))
                    };
                    if is_named("element") {
                        return Ok(Some(value.clone()));
                    } else if is_named("elementIndex") {
                        return Ok(Some((*index).into()));
                    }
                }
                _ => {}
            }
        }
        let built_in = self.built_in(name, budget)?;
        Ok(match (built_in, self.test_value(name)) {
            (Some(built_in), Some(given)) => Some(overlaid(&built_in, &given)),
            (built_in, given) => given.or(built_in),
        })
    }

    fn load(
        &mut self,
        entry: &'a dyn Deferred,
        place: usize,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        if self.entries_being_loaded == LONGEST_CONTEXT_CHAIN {
            let message = format!(
                "more than {LONGEST_CONTEXT_CHAIN} context entries each read the one before: merge some"
            );
            return Err(Error::new(ErrorKind::OverBudget, message));
        }
        let later = self.definitions.split_off(place);
        let same_context = later
            .iter()
            .take_while(|it| !matches!(it, Definition::Element { .. }));
        let read_earlier = same_context.filter_map(|it| match it {
            Definition::Read {
                name,
                value,
                expression,
            } if *expression < self.expressions => Some(((*name).into(), value.clone()?)),
            _ => None,
        });
        let read_earlier = Value::map(read_earlier.collect());
        self.entries_being_loaded += 1;
        let value = self.with_members(read_earlier, |variables| entry.load(variables, budget));
        self.entries_being_loaded -= 1;
        self.definitions.extend(later);
        self.definitions[place] = Definition::Read {
            name: entry.name(),
            value: value.clone()?,
            expression: self.expressions,
        };
        value
    }

    fn built_in(&mut self, name: &str, budget: &mut Budget) -> Result<Option<Value<'a>>> {
        let service_account = || {
            let names = self
                .input
                .attributes
                .user
                .strip_prefix(SERVICE_ACCOUNT_PREFIX);
            names.and_then(|it| it.split_once(':')).unwrap_or_default()
        };
        Ok(match name {
            "serviceAccountNamespace" => Some(service_account().0.to_owned().into()),
            "serviceAccountName" => Some(service_account().1.to_owned().into()),
            "request" => {
                if self.request.is_none() {
                    self.request = Some(self.make_request(budget)?);
                }
                self.request.clone()
            }
            "images" => {
                if self.images.is_none() {
                    let object = match &self.object {
                        Value::Null => &self.old_object,
                        object => object,
                    };
                    self.images = Some(images::variable(object, budget)?);
                }
                self.images.clone().flatten()
            }
            _ => self.members.iter().find_map(|it| it.member(name)).cloned(),
        })
    }

    fn make_request(&self, budget: &mut Budget) -> Result<Value<'a>> {
        let mut members = match &self.input.request {
            Value::Map(members) => members.to_vec(),
            _ => Vec::new(),
        };
        members.extend([
            ("object".into(), self.object.clone()),
            ("oldObject".into(), self.old_object.clone()),
            ("operation".into(), self.operation.name().into()),
        ]);
        if self.reads_roles {
            let roles = Roles::of_requester(self.input, budget)?;
            let list = |names: Vec<String>| Vec::from_iter(names.into_iter().map(Value::from));
            members.push(("roles".into(), list(roles.roles).into()));
            members.push(("clusterRoles".into(), list(roles.cluster_roles).into()));
        }
        Ok(Value::map(members))
    }
}

/// `over` replaces `under`, but two maps are merged.
fn overlaid<'a>(under: &Value<'a>, over: &Value<'a>) -> Value<'a> {
    let (Value::Map(members), Value::Map(changes)) = (under, over) else {
        return over.clone();
    };
    let changes = changes.iter().map(|(key, change)| {
        let value = members
            .find(key)
            .map_or_else(|| change.clone(), |it| overlaid(it, change));
        (key.clone(), value)
    });
    Value::map(members.iter().cloned().chain(changes).collect())
}

/// The variables, as one expression sees them.
struct Reader<'r, 'e, 'a> {
    variables: &'r mut Variables<'e, 'a>,
    syntax: Syntax,
    /// Whether the expression's error is that of a variable.
    has_failed: bool,
}

impl<'a> Root<'a> for Reader<'_, '_, 'a> {
    fn member(&mut self, name: &str, budget: &mut Budget) -> Result<Option<Value<'a>>> {
        let value = (self.variables.get(name, budget)).inspect_err(|_| self.has_failed = true)?;
        let is_deletion = self.variables.operation == Operation::Delete;
        Ok(match value {
            Some(request) if is_deletion && self.syntax == Syntax::Braces && name == "request" => {
                let old_object = request.member("oldObject").cloned();
                Some(request.with_member(&"object".into(), old_object))
            }
            value => value,
        })
    }

    fn whole(&mut self, budget: &mut Budget) -> Result<Value<'a>> {
        let mut names = Vec::from(BUILT_IN);
        for definition in &self.variables.definitions {
            match definition {
                Definition::Unread(entry) => names.push(entry.name()),
                Definition::Read { name, .. } | Definition::Named(name, _) => names.push(name),
                Definition::Element { .. } => names.extend(["element", "elementIndex"]),
            }
        }
        let maps = self
            .variables
            .members
            .iter()
            .rev()
            .filter_map(|it| match it {
                Value::Map(members) => Some(members.to_vec()),
                _ => None,
            });
        let mut members = Vec::from_iter(maps.flatten());
        for name in names {
            members.extend(self.member(name, budget)?.map(|it| (name.into(), it)));
        }
        Ok(Value::map(members))
    }
}
