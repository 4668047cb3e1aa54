//! A test's objects, and the request that each arrives in.

use std::path::Path;
use std::time::{Duration, Instant};

use admission::{AllowedSecrets, KnownObjects, Mode, Outcome, Request, RuleResult};
use admission_compiler::review::{Subject, User};
use admission_engine::{DECODERS, FetchedImages, ImageFetcher};
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_policy::{Answers, Change, Document, Phase, Policy, PolicySet, Rule, Trigger};
use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::documents::{documents, parse_all};
use super::files::{ClusterFile, Expectation, Operation, Selection, Test, UserFile, Values};
use super::{background, values};
use crate::namespaces::labels_of;

/// What the function has.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct World<'a> {
    objects: Vec<Object>,
    /// Its `targetResources`, which background rules may change.
    targets: Vec<Object>,
    /// The test's own `values`, and then those of its `variables` file. The first to say wins.
    values: Vec<Values>,
    user: UserFile,
    /// What lookups find.
    known: KnownObjects,
    /// The Namespaces among those.
    namespaces: Vec<Value>,
    /// With `--registry`.
    image_fetcher: Option<&'a ImageFetcher>,
}

pub struct Object {
    pub kind: Kind,
    /// Whether the kind is unknown, and a policy may name its resource by another plural.
    pub has_doubtful_resource: bool,
    name: String,
    namespace: Option<String>,
    value: Value,
}

/// What the rules of one expectation made of one object.
pub struct Admitted {
    pub results: Vec<RuleResult>,
    /// What is compared with the patched resources.
    pub object: Value,
    /// What its background rules want written.
    pub changes: Vec<Change>,
}

/// Those that `expectation` is about. A policy that also mutates writes is tested as that.
pub fn background_rules<'s>(sets: &'s [PolicySet; 3], expectation: &Expectation) -> Vec<&'s Rule> {
    let [mutating, _, in_background] = sets;
    let is_its = |rule: &&Rule| {
        expectation.is_of(&rule.name, rule.phase)
            && !mutating.rules().any(|it| {
                it.name.kind() == rule.name.kind()
                    && it.name.policy() == rule.name.policy()
                    && it.name.rule() == rule.name.rule()
            })
    };
    in_background.rules().filter(is_its).collect()
}

impl Object {
    /// No default is filled in but the namespace, as in Kyverno's tests.
    fn new(document: &Document, kinds: &Kinds, named: &[[String; 2]]) -> Self {
        let mut value = document.value().clone();
        let version = value["apiVersion"].as_str().unwrap_or_default();
        let named = named.iter().map(|it| it.each_ref().map(String::as_str));
        let (kind, other_plurals) = match kinds.find(version, document.kind()) {
            Some(kind) => (kind.clone(), Default::default()),
            None => kinds.guess(version, document.kind(), named),
        };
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
            has_doubtful_resource: !other_plurals.is_empty(),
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

/// Each `[group, resource]` that a policy is for.
fn named_resources(sets: &[PolicySet; 3]) -> Vec<[String; 2]> {
    let rules = sets.iter().flat_map(PolicySet::rules);
    let mut named = Vec::new();
    for rule in rules.flat_map(|it| &it.matches.resource_rules) {
        for group in &rule.api_groups {
            named.extend(rule.resources.iter().map(|it| [group.clone(), it.clone()]));
        }
    }
    named
}

impl<'a> World<'a> {
    /// `sets` were loaded from `policy_files`, which may hold CRDs too.
    pub fn new(
        test: &mut Test,
        folder: &Path,
        policy_files: &[Document],
        sets: &[PolicySet; 3],
        image_fetcher: Option<&'a ImageFetcher>,
    ) -> Result<Self> {
        let resources = documents(folder, &test.resources)?;
        let mut in_cluster = Vec::new();
        // As in Kyverno, a test that describes a cluster has its own objects in it too.
        if !test.clusterresources.is_empty() {
            in_cluster.extend(resources.iter().cloned());
            in_cluster.extend(documents(folder, &test.paramresources)?);
        }
        let targets = documents(folder, &test.targetresources)?;
        let sources = test
            .results
            .iter()
            .filter_map(|it| it.clonesourceresource.clone());
        in_cluster.extend(
            targets
                .iter()
                .cloned()
                .chain(documents(folder, &Vec::from_iter(sources))?),
        );
        let cluster_files = [test.context.as_slice(), &test.clusterresources].concat();
        for ClusterFile { spec } in parse_all(folder, &cluster_files)? {
            in_cluster.extend(documents(folder, &spec.crds)?);
            let objects = spec.resources.into_iter();
            in_cluster.extend(objects.map(|it| Document::new("", it, |_| 0)));
        }

        let mut kinds = Kinds::built_in([]);
        let all = policy_files.iter().chain(&resources).chain(&in_cluster);
        all.flat_map(|it| Definition::all_in(it.value()))
            .for_each(|it| kinds.learn(it.kind));
        let named = named_resources(sets);
        let objects = |documents: &[Document]| {
            Vec::from_iter(documents.iter().map(|it| Object::new(it, &kinds, &named)))
        };
        let in_cluster = objects(&in_cluster);
        let mut values = Vec::from_iter(test.values.take());
        values.extend(parse_all(folder, test.variables.as_slice())?);
        let users: Vec<UserFile> = parse_all(folder, test.userinfo.as_slice())?;
        let mut world = Self {
            image_fetcher,
            objects: objects(&resources),
            targets: objects(&targets),
            values,
            user: users.into_iter().next().unwrap_or_default(),
            known: KnownObjects::default(),
            namespaces: Vec::new(),
        };
        world.fill_cluster(&in_cluster);
        for mock in &test.globalcontextentries {
            mock.add_to(&mut world.known, folder)?;
        }
        Ok(world)
    }

    fn fill_cluster(&mut self, in_cluster: &[Object]) {
        let is_namespace = |it: &&Object| it.kind.group.is_empty() && it.kind.name == "Namespace";
        let among_objects = self.objects.iter().chain(in_cluster).filter(is_namespace);
        self.namespaces = (self.values.iter().flat_map(|it| &it.namespaces))
            .chain(among_objects.map(|it| &it.value))
            .cloned()
            .collect();
        let described = self.values.iter().flat_map(|it| &it.namespaces);
        let names = (self.objects.iter().filter_map(|it| it.namespace.as_deref()))
            .chain(described.filter_map(|it| it["metadata"]["name"].as_str()));
        for namespace in Vec::from_iter(names.map(|name| self.namespace(name))) {
            self.known.insert("", "namespaces", &namespace);
        }
        for Object { kind, value, .. } in in_cluster {
            self.known.insert(&kind.group, &kind.resource, value);
        }
        self.known.is_complete = true;
    }

    /// The test's targets if `of_targets`, and else its resources.
    pub fn objects(&self, selection: &Selection, of_targets: bool) -> Vec<&Object> {
        let is_selected = |it: &&Object| {
            let pairs = [
                (&selection.group, it.kind.group.as_str()),
                (&selection.version, &it.kind.version),
                (&selection.kind, &it.kind.name),
                (&selection.namespace, it.namespace.as_deref().unwrap_or("")),
            ];
            pairs
                .iter()
                .all(|(wanted, own)| wanted.is_empty() || wanted == own)
                && ["", &it.name, &it.full_name()].contains(&selection.name.as_str())
        };
        let all = if of_targets {
            &self.targets
        } else {
            &self.objects
        };
        all.iter().filter(is_selected).collect()
    }

    /// What the rules of `expectation` make of one of the test's targets, with every resource as a trigger.
    pub fn patch(
        &self,
        sets: &[PolicySet; 3],
        target: &Object,
        expectation: &Expectation,
    ) -> Result<Admitted> {
        let (mut results, mut patched) = (Vec::new(), None);
        for trigger in &self.objects {
            let admitted = self.admit(sets, trigger, expectation, "")?;
            let changed = background::patched_target(admitted.changes, &target.value);
            let is_about_it =
                |it: &RuleResult| changed.is_some() || !matches!(it.outcome, Outcome::Pass);
            results.extend(admitted.results.into_iter().filter(is_about_it));
            patched = changed.or(patched);
        }
        Ok(Admitted {
            results,
            object: patched.unwrap_or_else(|| target.value.clone()),
            changes: Vec::new(),
        })
    }

    /// What the rules of `expectation` make of a request for `object`.
    pub fn admit(
        &self,
        sets: &[PolicySet; 3],
        object: &Object,
        expectation: &Expectation,
        subresource: &str,
    ) -> Result<Admitted> {
        let [mutating, validating, in_background] = sets;
        let given = values::of_request(&self.values, expectation.policy(), &object.name)?;
        let operation = expectation.operation.unwrap_or(given.operation);
        let with = |given: &Value| {
            let mut value = object.value.clone();
            if given.is_object() {
                values::merge(&mut value, given);
            }
            value
        };
        let (new, old) = match operation {
            Operation::Create | Operation::Connect => (with(&given.object), None),
            Operation::Update => (with(&given.object), Some(with(&given.old_object))),
            Operation::Delete => (Value::Null, Some(with(&given.old_object))),
        };
        let mut subject = Subject {
            kind: &object.kind,
            object: new,
            old,
            namespace: object.namespace.as_deref(),
        };
        let body = self.review(&subject, operation, subresource);
        let namespace = subject
            .namespace
            .map(|name| self.namespace(name))
            .unwrap_or_default();
        let labels = labels_of(&namespace);
        let context = admission_policy::Context {
            trigger: Trigger::Test,
            entry: None,
            disabled: &[],
            namespace_labels: Some(&labels),
            objects: Some(&self.known),
            allowed_secrets: AllowedSecrets::NONE,
            test_values: Some(&values::of_rules(
                &self.values,
                &self.user,
                sets,
                &object.name,
            )?),
            answers: &Answers::new(),
            image_answers: &Default::default(),
            ceiling_of: &|_| Some(Mode::Deny),
            now: Timestamp::now(),
            deadline: Instant::now() + TIMEOUT,
        };
        // A result for a named rule is about the object as that rule's policy leaves it.
        let has_the_rule = |policy: &Policy| {
            (policy.rules.iter())
                .any(|it| it.name.has_rule() && expectation.is_of(&it.name, it.phase))
        };
        let last = mutating.policies.iter().position(has_the_rule);
        let later = last.map_or(&[][..], |last| &mutating.policies[last + 1..]);
        let is_chosen = |rule: &Rule, _: &_| {
            !later
                .iter()
                .flat_map(|it| &it.rules)
                .any(|it| it.name == rule.name)
        };
        let mut images = FetchedImages::default();
        let (mutated, body, validated) = loop {
            let image_answers = &images.answers;
            let context = admission_policy::Context {
                image_answers,
                ..context
            };
            let request = Request::parse(&body)?;
            let mutated = mutating.mutate(&request, &context, DECODERS, is_chosen)?;
            subject.object = mutated.to_json()?;
            let body = self.review(&subject, operation, subresource);
            let validated = validating.validate(&Request::parse(&body)?, &context, DECODERS)?;
            let (mutated, deadline) = (mutated.round, context.deadline);
            let wanted = &mutated.wanted_images | &validated.wanted_images;
            let Some(fetcher) = self.image_fetcher.filter(|_| !wanted.is_empty()) else {
                break (mutated, body, validated);
            };
            let fetch = fetcher.fetch_all(&mut images, wanted, deadline);
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(fetch));
        };
        let (mut by_phase, mut changes) =
            ([mutated.results, validated.results, Vec::new()], Vec::new());
        for rule in background_rules(sets, expectation) {
            let round =
                in_background.run(&rule.name, &Request::parse(&body)?, &context, DECODERS)?;
            by_phase[Phase::Background as usize].extend(round.results);
            changes.extend(round.changes);
        }
        let mut results = Vec::new();
        for (phase, all) in Phase::ALL.into_iter().zip(by_phase) {
            results.extend(
                all.into_iter()
                    .filter(|it| expectation.is_of(&it.rule, phase)),
            );
        }
        let object = subject.object;
        Ok(Admitted {
            results,
            object,
            changes,
        })
    }

    /// The AdmissionReview. The values may send the object's kind to a subresource too.
    fn review(&self, subject: &Subject<'_>, operation: Operation, subresource: &str) -> String {
        let mut review = json!(subject.review(&User::default(), false));
        let request = &mut review["request"];
        request["operation"] = json!(operation);
        request["userInfo"] = json!(self.user.userinfo);
        let mut subresource = subresource;
        let mut mappings = self.values.iter().flat_map(|it| &it.subresources);
        if let Some(mapping) = mappings.find(|it| it.subresource.kind == subject.kind.name) {
            let parent = &mapping.parentresource;
            let resource =
                json!({"group": parent.group, "version": parent.version, "resource": parent.name});
            request["resource"] = resource.clone();
            request["requestResource"] = resource;
            subresource = admission_policy::split(&mapping.subresource.name).1;
        }
        if !subresource.is_empty() {
            request["subResource"] = subresource.into();
            request["requestSubResource"] = subresource.into();
        }
        review.to_string()
    }

    /// One that the test does not describe has a name and no more.
    fn namespace(&self, name: &str) -> Value {
        let whole = self
            .namespaces
            .iter()
            .find(|it| it["metadata"]["name"] == name);
        let mut namespace = whole.cloned().unwrap_or_else(
            || json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        );
        let mut labelled = self.values.iter().flat_map(|it| &it.namespaceselector);
        if let Some(labelled) = labelled.find(|it| it.name == name) {
            namespace["metadata"]["labels"] = json!(labelled.labels);
        }
        namespace
    }
}
