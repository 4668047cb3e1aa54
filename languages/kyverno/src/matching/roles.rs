//! Who made a request: `subjects`, and the roles that the cluster's bindings give them.

use admission_go::wildcard;
use admission_policy::{Input, Lookup, Selector, Target, Trigger};
use admission_value::{Budget, Projection, Result, Value};
use serde::{Deserialize, Serialize};

use crate::errors::any;

pub const SERVICE_ACCOUNT_PREFIX: &str = "system:serviceaccount:";

/// Each has wildcards. A ServiceAccount is the user of its full name.
#[derive(Deserialize, Serialize)]
pub enum Subject {
    User(String),
    Group(String),
}

#[derive(Default, PartialEq, Eq)]
pub struct Roles {
    /// Each as `NAMESPACE:NAME`.
    pub roles: Vec<String>,
    /// Those that a RoleBinding gives count too, as in Kyverno.
    pub cluster_roles: Vec<String>,
}

impl Subject {
    pub(super) fn is_requester(&self, input: &Input<'_, '_>, budget: &mut Budget) -> Result<bool> {
        match self {
            Self::User(name) => wildcard::matches(name, &input.attributes.user, budget),
            Self::Group(name) => any(groups_of(input), |it| wildcard::matches(name, it, budget)),
        }
    }
}

impl Roles {
    /// The lists that it takes to know them.
    pub fn lookups() -> [Lookup; 2] {
        let whole = |name| Projection::field(name, Projection::Whole);
        let reads = Projection::field("metadata", whole("name").union(&whole("namespace")))
            .union(&whole("roleRef"))
            .union(&whole("subjects"));
        ["rolebindings", "clusterrolebindings"].map(|resource| {
            let everything = Target::Labels(Selector::default());
            let mut lookup = Lookup::new("rbac.authorization.k8s.io/v1", resource, "", everything);
            lookup.reads = reads.clone();
            lookup
        })
    }

    /// Those that a test's `userinfo` gives.
    pub fn in_test(input: &Input<'_, '_>) -> Self {
        let values = input.context.test_values_of(&input.rule.name);
        let [roles, cluster_roles] = ["roles", "clusterRoles"].map(|key| {
            let names = items(values.member("request").and_then(|it| it.member(key)));
            Vec::from_iter(names.iter().filter_map(|it| it.as_str().map(str::to_owned)))
        });
        Self {
            roles,
            cluster_roles,
        }
    }

    pub fn of_requester(input: &Input<'_, '_>, budget: &mut Budget) -> Result<Self> {
        if input.context.trigger == Trigger::Test {
            return Ok(Self::in_test(input));
        }
        let mut held = Self::default();
        // Both are asked for before either is needed, so that they are fetched together.
        for bindings in Self::lookups().map(|it| input.finder.list(&it)) {
            for binding in items(Some(&bindings?)) {
                let subjects = items(binding.member("subjects"));
                budget.spend(1 + subjects.len())?;
                let namespace = text(binding.member("metadata"), "namespace");
                if !subjects.iter().any(|it| is_requester(it, namespace, input)) {
                    continue;
                }
                let role = binding.member("roleRef");
                match text(role, "kind") {
                    "Role" => held
                        .roles
                        .push(format!("{namespace}:{}", text(role, "name"))),
                    _ => held.cluster_roles.push(text(role, "name").to_owned()),
                }
            }
        }
        for names in [&mut held.roles, &mut held.cluster_roles] {
            names.sort();
            names.dedup();
        }
        Ok(held)
    }
}

/// For a subject of a binding in `namespace`.
fn is_requester(subject: &Value<'_>, namespace: &str, input: &Input<'_, '_>) -> bool {
    let (user, name) = (&*input.attributes.user, text(Some(subject), "name"));
    match text(Some(subject), "kind") {
        "User" => name == user,
        "Group" => groups_of(input).any(|it| it == name),
        _ => {
            let own = Some(text(Some(subject), "namespace")).filter(|it| !it.is_empty());
            let account = user
                .strip_prefix(SERVICE_ACCOUNT_PREFIX)
                .and_then(|it| it.split_once(':'));
            account == Some((own.unwrap_or(namespace), name))
        }
    }
}

pub fn groups_of<'i>(input: &'i Input<'_, '_>) -> impl Iterator<Item = &'i str> {
    let user = input.request.member("userInfo");
    let groups = items(user.and_then(|it| it.member("groups")));
    Vec::from_iter(groups.iter().filter_map(Value::as_str)).into_iter()
}

fn items<'v, 'a>(list: Option<&'v Value<'a>>) -> &'v [Value<'a>] {
    match list {
        Some(Value::List(items)) => items,
        _ => &[],
    }
}

fn text<'v>(map: Option<&'v Value<'_>>, key: &str) -> &'v str {
    map.and_then(|it| it.member(key)?.as_str())
        .unwrap_or_default()
}
