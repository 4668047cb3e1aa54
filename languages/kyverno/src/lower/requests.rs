//! The classes of requests that a rule is registered for.
//!
//! A rule is translated once for each class. Within one, the operation and the kind are constants,
//! so most preconditions and type tests fall away. [`by_request_class`] then joins the results.

use std::sync::LazyLock;

use admission_cel_tree::{Cases, Expr};
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_policy::{ResourceRule, may_have_versions, split};

use super::shape::Shape;
use super::value::{NULL, Value};

const OPERATION: usize = 0;
const RESOURCE: usize = 1;
const SUBRESOURCE: usize = 2;
const GROUP: usize = 3;
const VERSION: usize = 4;

/// The requests for one operation on one resource.
#[derive(Clone)]
pub struct RequestClass {
    /// The index of its entry in `resourceRules`.
    rule: usize,
    /// Its entry among that rule's `resources`.
    entry: String,
    /// Its operation, resource, subresource, group and version. All but the first may be `*`.
    parts: [String; 5],
    /// The built-in kind of its objects.
    pub kind: Option<&'static Kind>,
    /// Whether its objects are sure to have `metadata` and a name.
    is_stored: bool,
}

impl RequestClass {
    /// `has_any_kind` says whether the rule has a kind with wildcards.
    pub fn all_of(rules: &[ResourceRule], has_any_kind: bool) -> Vec<Self> {
        let mut classes = Vec::new();
        for (place, rule) in rules.iter().enumerate() {
            let groups = rule.api_groups.iter();
            for (group, version) in
                groups.flat_map(|it| rule.api_versions.iter().map(move |version| (it, version)))
            {
                for entry in &rule.resources {
                    let (resource, subresource) = split(entry);
                    let is_whole = subresource.is_empty() || entry == "pods/ephemeralcontainers";
                    classes.extend(rule.operations.iter().map(|operation| Self {
                        rule: place,
                        entry: entry.clone(),
                        parts:
                            [operation, resource, subresource, group, version].map(str::to_owned),
                        kind: built_in(group, version, resource).filter(|_| is_whole),
                        is_stored: is_whole && !(resource == "*" && has_any_kind),
                    }));
                }
            }
        }
        classes
    }

    pub fn operation(&self) -> &str {
        &self.parts[OPERATION]
    }

    pub fn resource(&self) -> Expr {
        self.part(RESOURCE)
    }

    pub fn subresource(&self) -> Expr {
        self.part(SUBRESOURCE)
    }

    pub fn group(&self) -> Expr {
        self.part(GROUP)
    }

    pub fn version(&self) -> Expr {
        self.kind
            .map_or_else(|| self.part(VERSION), |it| it.version.as_str().into())
    }

    pub fn kind_name(&self) -> Expr {
        self.kind.map_or_else(
            || request().member("kind").member("kind"),
            |it| it.name.as_str().into(),
        )
    }

    pub fn is_for_a_namespace(&self) -> Expr {
        self.resource().equals("namespaces") & self.group().equals("")
    }

    /// Whether `request.namespace` is set, as it also is for a Namespace.
    pub fn has_namespace(&self) -> Expr {
        match self.kind {
            Some(kind) if kind.resource != "namespaces" => kind.is_namespaced.into(),
            _ => !namespace().equals(""),
        }
    }

    /// The request's `object`, which is null in a DELETE.
    pub fn object(&self) -> Value {
        match self.operation() {
            "DELETE" => NULL,
            _ => self.input("object"),
        }
    }

    pub fn old_object(&self) -> Value {
        match self.operation() {
            "UPDATE" | "DELETE" => self.input("oldObject"),
            _ => NULL,
        }
    }

    fn input(&self, name: &'static str) -> Value {
        let shape = match self.kind {
            Some(kind) => Shape::of_object(&kind.api_version(), &kind.name),
            None if self.is_stored => Shape::of_object("", ""),
            None => Shape::unknown(),
        };
        Value::Map(Expr::name(name), shape)
    }

    fn part(&self, place: usize) -> Expr {
        match self.parts[place].as_str() {
            "*" => attribute(place),
            constant => constant.into(),
        }
    }
}

/// `rules` with only the operations and resources of the `needed` classes, and all those among
/// `classes` that they then cover.
pub fn narrowed<'c>(
    rules: &[ResourceRule],
    classes: &'c [RequestClass],
    needed: &[&RequestClass],
) -> (Vec<ResourceRule>, Vec<&'c RequestClass>) {
    let mut rules = rules.to_vec();
    for (place, rule) in rules.iter_mut().enumerate() {
        let own = || needed.iter().filter(|it| it.rule == place);
        (rule.operations).retain(|operation| own().any(|it| it.operation() == operation));
        (rule.resources).retain(|entry| own().any(|it| it.entry == *entry));
    }
    let covered = classes.iter().filter(|class| {
        let ResourceRule {
            operations,
            resources,
            ..
        } = &rules[class.rule];
        resources.contains(&class.entry) && operations.contains(&class.parts[OPERATION])
    });
    let covered = covered.collect();
    let mut merged = Vec::<ResourceRule>::new();
    for rule in rules.into_iter().filter(|it| !it.resources.is_empty()) {
        match merged
            .iter_mut()
            .find(|it| differ_only_in_resources(it, &rule))
        {
            Some(earlier) => earlier.resources.extend(rule.resources),
            None => merged.push(rule),
        }
    }
    (merged, covered)
}

/// The API server refuses a list in which a wildcard covers another entry.
fn differ_only_in_resources(one: &ResourceRule, other: &ResourceRule) -> bool {
    let mut alike = one.clone();
    alike.resources.clone_from(&other.resources);
    let mut entries = one.resources.iter().chain(&other.resources);
    alike == *other && !entries.any(|it| it.contains('*'))
}

fn built_in(group: &str, version: &str, resource: &str) -> Option<&'static Kind> {
    static KINDS: LazyLock<Kinds> = LazyLock::new(|| Kinds::built_in([]));
    KINDS.iter().find(|it| {
        (it.group.as_str(), it.resource.as_str()) == (group, resource)
            && (it.version == version || version == "*" && !may_have_versions(group))
    })
}

pub fn request() -> Expr {
    Expr::name("request")
}

/// `request.namespace`, or the empty string.
pub fn namespace() -> Expr {
    request().member_or("namespace", "")
}

fn attribute(place: usize) -> Expr {
    match place {
        OPERATION => request().member("operation"),
        RESOURCE => request().member("resource").member("resource"),
        SUBRESOURCE => request().member_or("subResource", ""),
        GROUP => request().member("resource").member("group"),
        _ => request().member("resource").member("version"),
    }
}

/// The expression that gives each class's result for a request of that class, with as few tests as
/// tell the results apart. For any other request it may give anything.
pub fn by_request_class<'c>(results: impl IntoIterator<Item = (&'c RequestClass, Expr)>) -> Expr {
    let results = Vec::from_iter(results);
    by_attributes_from(OPERATION, &Vec::from_iter(&results)).unwrap_or(false.into())
}

fn by_attributes_from(place: usize, results: &[&(&RequestClass, Expr)]) -> Option<Expr> {
    let (_, first) = results.first()?;
    if place > VERSION || results.iter().all(|(_, it)| it == first) {
        return Some(first.clone());
    }
    let mut groups = Vec::<(Vec<&str>, Expr)>::new();
    for (class, _) in results {
        let value = class.parts[place].as_str();
        if groups.iter().any(|(values, _)| values.contains(&value)) {
            continue;
        }
        let covering = results
            .iter()
            .copied()
            .filter(|(it, _)| [value, "*"].contains(&it.parts[place].as_str()));
        let result = by_attributes_from(place + 1, &Vec::from_iter(covering))?;
        match groups.iter_mut().find(|(_, it)| *it == result) {
            Some((values, _)) => values.push(value),
            None => groups.push((vec![value], result)),
        }
    }
    groups.sort_by_key(|(values, _)| (values.contains(&"*"), values.len()));
    let (_, last) = groups.pop()?;
    let test =
        |values: Vec<&str>| Expr::any(values.into_iter().map(|it| attribute(place).equals(it)));
    let cases = groups
        .into_iter()
        .map(|(values, result)| (test(values), result));
    Some(Cases::first_of(cases, last).select(Expr::clone))
}
