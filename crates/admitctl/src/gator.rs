//! Runs one of gator's suites:
//! <https://open-policy-agent.github.io/gatekeeper/website/docs/gator#the-gator-verify-subcommand>.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use admission::{AllowedSecrets, Cause, KnownObjects, Origin, Outcome, Request, RuleResult};
use admission_compiler::policies::{load, read};
use admission_engine::DECODERS;
use admission_go::regex::Regex;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_manifest::apiserver::without_nulls;
use admission_manifest::{Source, is_manifest, walk};
use admission_policy::{Answers, Document, Phase, PolicySet, Purpose, TestValues, Trigger};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::namespaces::labels_of;
use crate::suite::{TestResult, Verdict, documents};

const GROUP: &str = "test.gatekeeper.sh";
/// What the function has.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Suite {
    tests: Vec<Test>,
    skip: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Test {
    name: String,
    template: PathBuf,
    constraint: PathBuf,
    expansion: Option<PathBuf>,
    cases: Vec<Case>,
    /// Whether the constraint must be refused.
    invalid: bool,
    skip: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Case {
    name: String,
    object: PathBuf,
    inventory: Vec<PathBuf>,
    assertions: Vec<Assertion>,
    skip: bool,
}

/// A misspelt key would assert something else in silence.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Assertion {
    /// `yes`, which is the default, `no`, or how many.
    violations: Value,
    /// A regex. Only the violations that it matches are counted.
    message: Option<String>,
}

/// The files at or below `paths` that hold a suite, in hidden folders too. As for gator, they may
/// have any name.
pub fn find(paths: &[PathBuf]) -> Vec<Source> {
    let declares_a_suite = |line: &str| line.contains("apiVersion") && line.contains(GROUP);
    let mut found = walk(paths, |path, is_folder| match is_folder {
        true => !path.ends_with(".git"),
        false => is_manifest(path, is_folder),
    });
    found.retain(|it| {
        !it.is_stdin()
            && it
                .read()
                .is_ok_and(|text| text.lines().any(declares_a_suite))
    });
    found
}

/// One result for each case, and for each test whose constraint must be refused.
pub fn run(source: &Source) -> Result<Vec<TestResult>> {
    let (folder, mut results) = (source.0.parent().unwrap_or(Path::new("")), Vec::new());
    let documents = read(std::slice::from_ref(&source.0))?;
    for document in documents
        .iter()
        .filter(|it| it.group_and_version().0 == GROUP)
    {
        let suite: Suite = serde_path_to_error::deserialize(without_nulls(document.value()))
            .map_err(|error| document.diagnostic(&error.path().to_string(), error.inner()))?;
        ensure!(!suite.tests.is_empty(), "it has no tests");
        for (index, test) in suite
            .tests
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.skip && !suite.skip)
        {
            let origin = |path: &str| document.origin(&format!("tests[{index}].{path}"));
            let ran = test.run(folder, origin);
            results.extend(ran.with_context(|| format!("{}: test {:?}", origin(""), test.name))?);
        }
    }
    Ok(results)
}

impl Test {
    fn run(&self, folder: &Path, origin: impl Fn(&str) -> Origin) -> Result<Vec<TestResult>> {
        let mut policies = vec![first_in(folder, &self.template, "template")?];
        let constraint = first_in(folder, &self.constraint, "constraint")?;
        policies.extend(documents(folder, self.expansion.as_slice())?);
        let result = |origin: Origin,
                      kind: &str,
                      resource: &str,
                      [expected, actual]: [Verdict; 2],
                      problem: Option<String>| TestResult {
            file: origin.file,
            line: origin.line,
            policy: constraint.name().to_owned(),
            rule: String::new(),
            kind: kind.to_owned(),
            resource: resource.to_owned(),
            expected,
            actual,
            passed: problem.is_none(),
            message: problem,
            diff: None,
        };
        if self.invalid {
            validating(&policies)?;
        }
        policies.push(constraint.clone());
        if self.invalid {
            let is_loaded = validating(&policies).is_ok();
            let verdicts = [
                Verdict::Error,
                if is_loaded {
                    Verdict::Pass
                } else {
                    Verdict::Error
                },
            ];
            let problem = is_loaded.then(|| "the constraint is valid".to_owned());
            return Ok(vec![result(
                origin("invalid"),
                constraint.kind(),
                &self.name,
                verdicts,
                problem,
            )]);
        }
        let set = validating(&policies)?;
        ensure!(!self.cases.is_empty(), "it has no cases");
        let cases = self.cases.iter().enumerate().filter(|(_, it)| !it.skip);
        let results = cases.map(|(index, case)| {
            let within = || format!("case {:?}", case.name);
            let object = files(folder, &case.object, "object")
                .and_then(only_one)
                .with_context(within)?;
            let inventory = documents(folder, &case.inventory).with_context(within)?;
            let results = review(&set, &object, &inventory).with_context(within)?;
            let (verdicts, problem) = case.check(&results).with_context(within)?;
            Ok(result(
                origin(&format!("cases[{index}]")),
                object.kind(),
                &case.name,
                verdicts,
                problem,
            ))
        });
        results.collect()
    }
}

fn files(folder: &Path, path: &Path, key: &str) -> Result<Vec<Document>> {
    ensure!(!path.as_os_str().is_empty(), "it has no {key}");
    documents(folder, &[path.to_owned()])
}

/// gator reads only the first document of a template's or a constraint's file.
fn first_in(folder: &Path, path: &Path, key: &str) -> Result<Document> {
    let first = files(folder, path, key)?.into_iter().next();
    first.with_context(|| format!("{} holds no {key}", path.display()))
}

fn only_one(mut documents: Vec<Document>) -> Result<Document> {
    let count = documents.len();
    let document = documents.pop().filter(|_| count == 1);
    document.with_context(|| format!("a file holds {count} objects, where one is expected"))
}

fn validating(policies: &[Document]) -> Result<PolicySet> {
    let loaded = load(policies, Purpose::Test)
        .map_err(|errors| anyhow!("its policies cannot be loaded:\n{errors}"))?;
    Ok(loaded[Phase::Validate as usize].set.clone())
}

fn kind_of(object: &Value, kinds: &Kinds) -> Kind {
    let [api_version, name] =
        ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    (kinds.find(api_version, name).cloned()).unwrap_or_else(|| Kind::guess(api_version, name))
}

/// The request that gator gives to a template. For a plain object it has no operation, and what an
/// AdmissionReview leaves out has Go's zero value.
fn request_as_in_gator(object: &Document) -> Value {
    let mut request = json!({
        "uid": "",
        "operation": "",
        "kind": {"group": "", "version": "", "kind": ""},
        "resource": {"group": "", "version": "", "resource": ""},
        "userInfo": {},
        "options": null,
    });
    let (group, version) = object.group_and_version();
    let written = match (group, object.kind()) {
        ("admission.k8s.io", "AdmissionReview") => object.value()["request"].clone(),
        (_, kind) => json!({
            "kind": {"group": group, "version": version, "kind": kind},
            "name": object.name(),
            "namespace": Some(object.namespace()).filter(|it| !it.is_empty()),
            "object": object.value(),
        }),
    };
    let members = written.as_object().into_iter().flatten();
    for (key, value) in members.filter(|(_, value)| !value.is_null()) {
        match (&mut request[key], value) {
            (Value::Object(defaults), Value::Object(members)) => defaults.extend(members.clone()),
            (member, _) => member.clone_from(value),
        }
    }
    request
}

/// The results for an object, or for an AdmissionReview.
fn review(set: &PolicySet, object: &Document, inventory: &[Document]) -> Result<Vec<RuleResult>> {
    let kinds = Kinds::built_in([]);
    let (mut known, mut synced) = (KnownObjects::default(), BTreeMap::new());
    known.is_complete = true;
    for document in inventory {
        let kind = kind_of(document.value(), &kinds);
        known.insert(&kind.group, &kind.resource, document.value());
        // Of two objects with one name, the later counts.
        let key = (
            document.group_and_version(),
            document.kind(),
            document.namespace(),
            document.name(),
        );
        synced.insert(key, document.value());
    }
    let mut request = request_as_in_gator(object);
    let given = json!({"review": request, "inventory": Vec::from_iter(synced.into_values())});
    let given = to_raw_value(&given)?;
    let test_values = TestValues::from_iter(set.rules().map(|it| (it.name.clone(), given.clone())));

    // Matching needs the whole request, as an API server would send it.
    let subject = [&request["object"], &request["oldObject"]]
        .into_iter()
        .find(|it| it.is_object())
        .context("its request has neither an object nor an oldObject")?
        .clone();
    let kind = kind_of(&subject, &kinds);
    request["kind"] = json!({"group": kind.group, "version": kind.version, "kind": kind.name});
    request["resource"] =
        json!({"group": kind.group, "version": kind.version, "resource": kind.resource});
    for (key, default) in [
        ("uid", json!("test")),
        ("operation", json!("CREATE")),
        ("name", subject["metadata"]["name"].clone()),
        ("namespace", subject["metadata"]["namespace"].clone()),
    ] {
        if request[key].is_null() || request[key] == "" {
            request[key] = default;
        }
    }
    let is_its_namespace =
        |it: &&Document| it.kind() == "Namespace" && request["namespace"] == it.name();
    let labels = inventory
        .iter()
        .find(is_its_namespace)
        .map(|it| labels_of(it.value()));
    let context = admission_policy::Context {
        trigger: Trigger::Test,
        entry: None,
        disabled: &[],
        namespace_labels: labels.as_ref(),
        objects: Some(&known),
        allowed_secrets: AllowedSecrets::NONE,
        test_values: Some(&test_values),
        answers: &Answers::new(),
        image_answers: &Default::default(),
        ceiling_of: &|_| Some(admission::Mode::Deny),
        now: jiff::Timestamp::now(),
        deadline: Instant::now() + TIMEOUT,
    };
    let body =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    Ok(set
        .validate(&Request::parse(&body.to_string())?, &context, DECODERS)?
        .results)
}

impl Case {
    /// The expected and the actual verdict, and the first assertion that does not hold.
    fn check(&self, results: &[RuleResult]) -> Result<([Verdict; 2], Option<String>)> {
        ensure!(
            !self.assertions.is_empty(),
            "it has no assertions, so it tests nothing"
        );
        let (mut expected, mut actual) = (Verdict::Pass, Verdict::Pass);
        let (mut messages, mut problem) = (Vec::new(), None);
        for result in results {
            if let Outcome::NotChecked(why) = &result.outcome {
                (actual, problem) = (Verdict::Error, Some(why.clone()));
            } else if let Some(violation) = result.violation() {
                // An error denies the write, so gator counts it as a violation.
                let is_error = !matches!(
                    violation.policy.as_ref().map(|it| it.cause),
                    Some(Cause::Validation(_))
                );
                actual = actual.max(if is_error {
                    Verdict::Error
                } else {
                    Verdict::Fail
                });
                messages.push(violation.message.as_str());
            }
        }
        for Assertion {
            violations,
            message,
        } in &self.assertions
        {
            let regex = message.as_deref().map(Regex::new).transpose()?;
            let count = messages
                .iter()
                .filter(|it| regex.as_ref().is_none_or(|regex| regex.is_match(it)))
                .count() as u64;
            let wanted = match violations {
                Value::Null | Value::Bool(true) => None,
                Value::String(word) if word == "yes" => None,
                Value::Bool(false) => Some(0),
                Value::String(word) if word == "no" => Some(0),
                Value::Number(number) if number.is_u64() => number.as_u64(),
                other => bail!("violations must be yes, no or a number, and not {other}"),
            };
            if wanted != Some(0) {
                expected = Verdict::Fail;
            }
            if wanted.map_or(count == 0, |wanted| wanted != count) {
                let wanted = wanted.map_or("at least 1".to_owned(), |it| it.to_string());
                let matching = message
                    .as_ref()
                    .map(|it| format!(" that match {it:?}"))
                    .unwrap_or_default();
                problem.get_or_insert(format!(
                    "violations{matching}: expected {wanted}, got {count} among {messages:?}"
                ));
            }
        }
        Ok(([expected, actual], problem))
    }
}
