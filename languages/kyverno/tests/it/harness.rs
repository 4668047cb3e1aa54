use std::time::{Duration, Instant};

use admission::{AllowedSecrets, Cause, KnownObjects, Mode, Outcome, Request, RuleResult};
use admission_kyverno::Kyverno;
use admission_manifest::apiserver::kinds::Kind;
use admission_manifest::{Dialect, documents, parse};
use admission_policy::{
    Answers, Context, Document, Language, Loaded, Phase, PolicySet, Purpose, Round, Trigger,
};
use serde_json::{Value, json};

pub const PODS: &str = "match: {any: [{resources: {kinds: [Pod]}}]}";

pub fn yaml(text: &str) -> Value {
    documents(text).unwrap().remove(0)
}

/// An enforcing ClusterPolicy `p` with one rule `r`. `rule` is the rest of a YAML flow mapping.
pub fn policy(rule: &str) -> String {
    policy_with("validationFailureAction: Enforce", rule)
}

pub fn policy_with(spec: &str, rule: &str) -> String {
    format!(
        "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {{name: p}}\n\
         spec: {{{spec}, rules: [{{name: r, {rule}}}]}}\n"
    )
}

/// The same, for Pods.
pub fn for_pods(rule: &str) -> String {
    policy(&format!("{PODS}, {rule}"))
}

/// One named `web` in the namespace `shop`, unless `rest` has other metadata.
pub fn object(api_version: &str, kind: &str, rest: &str) -> Value {
    let mut object = yaml(&format!(
        "{{apiVersion: {api_version}, kind: {kind}, {rest}}}"
    ));
    for (key, default) in [("name", "web"), ("namespace", "shop")] {
        if object["metadata"][key].is_null() {
            object["metadata"][key] = default.into();
        }
    }
    object
}

pub fn pod(rest: &str) -> Value {
    object("v1", "Pod", rest)
}

pub fn load(policies: &str, phase: Phase) -> Result<Loaded, String> {
    let documents = parse(policies.to_owned(), Dialect::Kubectl).map(|node| {
        let node = node.unwrap();
        Document::new("p.yaml", node.to_value(), move |path| node.line_of(path))
    });
    let (loaded, errors) = Kyverno.load(&Vec::from_iter(documents), Purpose::Enforce, phase);
    match errors.is_empty() {
        true => Ok(loaded),
        false => Err(Vec::from_iter(errors.iter().map(ToString::to_string)).join("\n")),
    }
}

/// A request, and the cluster that it is made in.
pub struct Review {
    pub request: Value,
    pub cluster: KnownObjects,
}

impl Review {
    pub fn create(object: Value) -> Self {
        let text = |key: &str| object[key].as_str().unwrap();
        let kind = Kind::guess(text("apiVersion"), text("kind"));
        let request = json!({
            "uid": "1",
            "operation": "CREATE",
            "kind": {"group": kind.group, "version": kind.version, "kind": kind.name},
            "resource": {"group": kind.group, "version": kind.version, "resource": kind.resource},
            "name": object["metadata"]["name"],
            "namespace": object["metadata"]["namespace"],
            "userInfo": {"username": "ann", "groups": ["staff"]},
            "object": object,
        });
        let mut cluster = KnownObjects::default();
        cluster.is_complete = true;
        Self { request, cluster }
    }

    pub fn update(old: Value, new: Value) -> Self {
        Self::create(new)
            .with("operation", json!("UPDATE"))
            .with("oldObject", old)
    }

    pub fn delete(old: Value) -> Self {
        let review = Self::update(old.clone(), old);
        review
            .with("operation", json!("DELETE"))
            .with("object", Value::Null)
    }

    pub fn with(mut self, key: &str, value: Value) -> Self {
        self.request[key] = value;
        self
    }

    pub fn in_cluster_with(mut self, object: Value) -> Self {
        let kind = Kind::guess(
            object["apiVersion"].as_str().unwrap(),
            object["kind"].as_str().unwrap(),
        );
        self.cluster.insert(&kind.group, &kind.resource, &object);
        self
    }

    /// The round, and the object after it.
    pub fn run(&self, policies: &str, phase: Phase) -> (Round, Value) {
        let bundle = serde_json::to_string(&load(policies, phase).unwrap().set).unwrap();
        let set: PolicySet = serde_json::from_str(&bundle).unwrap();
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": self.request});
        let body = review.to_string();
        let (request, decoders) = (Request::parse(&body).unwrap(), [Kyverno::DECODER]);
        let context = Context {
            trigger: Trigger::Write,
            entry: None,
            disabled: &[],
            namespace_labels: None,
            objects: Some(&self.cluster),
            allowed_secrets: AllowedSecrets::NONE,
            test_values: None,
            answers: &Answers::new(),
            image_answers: &Default::default(),
            ceiling_of: &|_| Some(admission::Mode::Deny),
            now: jiff::Timestamp::UNIX_EPOCH,
            deadline: Instant::now() + Duration::from_secs(600),
        };
        if phase == Phase::Validate {
            return (
                set.validate(&request, &context, &decoders).unwrap(),
                Value::Null,
            );
        }
        let mutated = set
            .mutate(&request, &context, &decoders, |_, _| true)
            .unwrap();
        let object = mutated.to_json().unwrap();
        (mutated.round, object)
    }

    /// Each result on a line, or `skip`.
    pub fn validate(&self, policies: &str) -> String {
        describe(&self.run(policies, Phase::Validate).0.results)
    }
}

pub fn describe(results: &[RuleResult]) -> String {
    let line = |result: &RuleResult| match &result.outcome {
        Outcome::Fail(violation) => {
            let word = match (violation.policy.as_ref().unwrap().cause, result.mode) {
                (Cause::Validation(_), Mode::Deny) => "deny",
                (Cause::Validation(_), Mode::Warn) => "warn",
                (Cause::Validation(_), Mode::Audit) => "audit",
                (_, Mode::Deny) => "error",
                _ => "ignored error",
            };
            format!("{word}: {}", violation.message)
        }
        Outcome::Existing(_) => "existing".to_owned(),
        Outcome::Excepted { exception, .. } => format!("excepted by {exception}"),
        Outcome::NotChecked(_) => "not checked".to_owned(),
        _ => "pass".to_owned(),
    };
    match results {
        [] => "skip".to_owned(),
        _ => Vec::from_iter(results.iter().map(line)).join("\n"),
    }
}

/// The result of creating `object` must begin with `expected`.
#[track_caller]
pub fn check(policies: &str, object: Value, expected: &str) {
    check_review(policies, &Review::create(object), expected);
}

#[track_caller]
pub fn check_review(policies: &str, review: &Review, expected: &str) {
    let found = review.validate(policies);
    assert!(
        found.starts_with(expected),
        "expected {expected:?}, found {found:?}"
    );
}
