//! A test's objects, and the request that each arrives in.

use std::time::{Duration, Instant};

use admission::Request;
use admission::internal::KnownObjects;
use admission_catalog::review::{Subject, User};
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_policy::{Answers, Namespace, Occasion, PolicySet, Ruling, Scene};
use admission_policy_load::Document;
use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::files::{UserFile, Values, loosely};
use crate::namespaces::labels_of;

/// What the function has.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct World {
    objects: Vec<Object>,
    values: Values,
    user: User,
    /// What lookups find.
    known: KnownObjects,
}

pub struct Object {
    kind: Kind,
    name: String,
    namespace: Option<String>,
    value: Value,
}

impl Object {
    /// No default is filled in but the namespace, as in Kyverno's tests.
    fn new(document: &Document, kinds: &Kinds) -> Self {
        let mut value = document.value().clone();
        let version = value["apiVersion"].as_str().unwrap_or_default();
        let kind = kinds
            .find(version, document.kind())
            .cloned()
            .unwrap_or_else(|| Kind::guess(version, document.kind()));
        let written = Some(document.namespace()).filter(|it| !it.is_empty());
        let namespace = kind
            .is_namespaced
            .then(|| written.unwrap_or("default").to_owned());
        if let (Some(namespace), Some(Value::Object(metadata))) =
            (&namespace, value.get_mut("metadata"))
        {
            metadata.insert("namespace".to_owned(), namespace.as_str().into());
        }
        Self {
            kind,
            name: document.name().to_owned(),
            namespace,
            value,
        }
    }

    pub fn full_name(&self) -> String {
        self.namespace
            .as_ref()
            .map_or_else(|| self.name.clone(), |it| format!("{it}/{}", self.name))
    }
}

impl World {
    pub fn new(
        resources: &[Document],
        context: &[Document],
        values: &[Document],
        user: &[Document],
    ) -> Result<Self> {
        let kinds = Kinds::built_in([]);
        let UserFile { userinfo } = user.first().map(loosely).transpose()?.unwrap_or_default();
        let mut world = Self {
            known: KnownObjects::default(),
            objects: resources
                .iter()
                .flat_map(Document::flattened)
                .map(|it| Object::new(&it, &kinds))
                .collect(),
            values: values.first().map(loosely).transpose()?.unwrap_or_default(),
            user: User {
                username: userinfo.username,
                groups: userinfo.groups,
            },
        };
        world.known.is_complete = true;
        let names = world
            .objects
            .iter()
            .filter_map(|it| it.namespace.as_deref())
            .chain(
                world
                    .values
                    .namespaces
                    .iter()
                    .filter_map(|it| it["metadata"]["name"].as_str()),
            );
        for namespace in Vec::from_iter(names.map(|name| world.namespace(name))) {
            world.known.insert("", "namespaces", &namespace);
        }
        for value in context
            .iter()
            .filter_map(|it| it.value()["spec"]["resources"].as_array())
            .flatten()
        {
            let Object { kind, value, .. } =
                Object::new(&Document::new("", value.clone(), |_| 0), &kinds);
            world.known.insert(&kind.group, &kind.resource, &value);
        }
        Ok(world)
    }

    /// An empty `kind` or `name` is any.
    pub fn objects(&self, kind: &str, name: &str) -> Vec<&Object> {
        let is_named = |it: &&Object| ["", &it.name, &it.full_name()].contains(&name);
        self.objects
            .iter()
            .filter(|it| ["", &it.kind.name].contains(&kind))
            .filter(is_named)
            .collect()
    }

    /// Every policy's rulings, and the object as the mutating ones leave it to the others.
    pub fn admit<'s>(
        &self,
        [mutating, validating]: &'s [PolicySet; 2],
        policy: &str,
        object: &Object,
    ) -> Result<(Vec<Ruling<'s>>, Value)> {
        let value = || object.value.clone();
        let (new, old) = match self.operation(policy, &object.name) {
            "CREATE" => (value(), None),
            "UPDATE" => (value(), Some(value())),
            "DELETE" => (Value::Null, Some(value())),
            other => bail!("request.operation is {other:?}, and not CREATE, UPDATE or DELETE"),
        };
        let mut subject = Subject {
            kind: &object.kind,
            object: new,
            old,
            namespace: object.namespace.as_deref(),
        };
        let body = serde_json::to_string(&subject.review(&self.user, false))?;
        let namespace = subject
            .namespace
            .map(|name| self.namespace(name))
            .unwrap_or_default();
        let labels = labels_of(&namespace);
        let scene = Scene {
            occasion: Occasion::Test,
            namespace: Namespace::Labelled(&labels),
            objects: Some(&self.known),
            answers: &Answers::new(),
            now: Timestamp::now(),
            deadline: Instant::now() + TIMEOUT,
        };
        let mutated = mutating.mutate(&Request::parse(&body)?, &scene, |_, _| true)?;
        subject.object = mutated.to_json()?;
        let body = serde_json::to_string(&subject.review(&self.user, false))?;
        let mut rulings = validating.judge(&Request::parse(&body)?, &scene)?.rulings;
        rulings.extend(mutated.round.rulings);
        Ok((rulings, subject.object))
    }

    fn operation(&self, policy: &str, object: &str) -> &str {
        let of_policy = self
            .values
            .policies
            .iter()
            .filter(|it| it.name == policy)
            .flat_map(|it| &it.resources);
        let mut values = of_policy
            .filter(|it| it.name == object)
            .map(|it| &it.values)
            .chain([&self.values.globalvalues]);
        values
            .find_map(|it| it.get("request.operation")?.as_str())
            .unwrap_or("CREATE")
    }

    /// One that the test does not describe has a name and no more.
    fn namespace(&self, name: &str) -> Value {
        let among_resources = self
            .objects("Namespace", name)
            .into_iter()
            .map(|it| &it.value);
        let whole = self
            .values
            .namespaces
            .iter()
            .chain(among_resources)
            .find(|it| it["metadata"]["name"] == name);
        let mut namespace = whole.cloned().unwrap_or_else(
            || json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        );
        if let Some(labelled) = self
            .values
            .namespaceselector
            .iter()
            .find(|it| it.name == name)
        {
            namespace["metadata"]["labels"] = json!(labelled.labels);
        }
        namespace
    }
}
