//! Runs one of Kyverno's test files.

mod background;
mod coverage;
mod documents;
mod files;
mod global_context;
mod patched;
mod values;
mod world;

use std::path::{Path, PathBuf};

use admission::{Cause, Origin, RuleResult};
use admission_compiler::policies::{load, misspelt_among, read};
use admission_engine::ImageFetcher;
use admission_manifest::Source;
use admission_policy::{Action, Diagnostics, Document, Phase, PolicySet, Purpose};
use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;

pub use self::coverage::Coverage;
pub use self::documents::documents;
pub use self::files::Verdict;
use self::files::{Expectation, Test};
use self::world::{Object, World, background_rules};

const LENIENT_FAIL: &str =
    "`kyverno test` accepts any result where `fail` is expected, but the policy does not deny this";
const NO_RESULTS: &str = "it has no results, so it tests nothing";

/// What came of one expectation for one object.
#[derive(Serialize)]
pub struct TestResult {
    pub file: String,
    pub line: usize,
    pub policy: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rule: String,
    pub kind: String,
    pub resource: String,
    pub expected: Verdict,
    pub actual: Verdict,
    pub passed: bool,
    pub message: Option<String>,
    /// From `patchedResources` to what the policies made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

pub fn run(
    source: &Source,
    registries: Option<&ImageFetcher>,
    coverage: &mut Coverage,
) -> Result<Vec<TestResult>> {
    let folder = source.0.parent().unwrap_or(Path::new(""));
    let tests = read(std::slice::from_ref(&source.0))?;
    ensure!(!tests.is_empty(), "it is empty");
    let mut outcomes = Vec::new();
    for document in &tests {
        let mut keys = document.value().as_object().into_iter().flatten();
        let has_results = keys.any(|(key, _)| key.eq_ignore_ascii_case("results"));
        let mut test: Test = match files::parse(document) {
            Err(error) if !has_results => return Err(error.context(NO_RESULTS)),
            parsed => parsed?,
        };
        ensure!(!test.results.is_empty(), NO_RESULTS);
        let paths = [&test.policies[..], &test.exceptions, &test.paramresources].concat();
        let mut policies = documents(folder, &paths)?;
        let mocks = &test.globalcontextentries;
        policies.retain(|document| !mocks.iter().any(|it| it.replaces(document)));
        let misspelt = misspelt_among(&policies);
        ensure!(misspelt.is_empty(), Diagnostics(misspelt));
        let mut sets = load(&policies, Purpose::Test)
            .map_err(|errors| anyhow!("its policies cannot be loaded:\n{errors}"))?
            .map(|it| it.set);
        in_written_order(&mut sets[Phase::Mutate as usize], folder, &test.policies);
        sets.iter().for_each(|it| coverage.expect(it));
        let world = World::new(&mut test, folder, &policies, &sets, registries)?;
        for (place, expectation) in test.results.iter().enumerate() {
            let patched = (expectation.patchedresources.as_ref())
                .or(expectation.generatedresource.as_ref())
                .map(|it| documents(folder, std::slice::from_ref(it)))
                .transpose()?;
            outcomes.extend(run_expectation(
                expectation,
                patched.as_deref(),
                &sets,
                &world,
                document,
                place,
                coverage,
            )?);
        }
    }
    Ok(outcomes)
}

/// `kyverno test` runs the policies that have named rules first, in the order of the test's files.
fn in_written_order(set: &mut PolicySet, folder: &Path, paths: &[PathBuf]) {
    set.policies.sort_by_cached_key(|policy| {
        let Origin { file, line } = policy.origin.clone();
        let path = paths
            .iter()
            .position(|it| Path::new(&file).starts_with(folder.join(it)));
        match policy.rules.iter().any(|it| it.name.has_rule()) {
            true => (false, Some((path, file, line))),
            false => (true, None),
        }
    });
}

fn run_expectation(
    expectation: &Expectation,
    patched: Option<&[Document]>,
    sets: &[PolicySet; 3],
    world: &World<'_>,
    test: &Document,
    place: usize,
    coverage: &mut Coverage,
) -> Result<Vec<TestResult>> {
    let origin = test.origin(&format!("results[{place}]"));
    let (policy, expected) = (expectation.policy(), expectation.result);
    let outcome = |kind: &str, resource: &str, (actual, message), passed| TestResult {
        file: origin.file.clone(),
        line: origin.line,
        policy: policy.to_owned(),
        rule: expectation.rule.clone(),
        kind: kind.to_owned(),
        resource: resource.to_owned(),
        expected,
        actual,
        passed,
        message,
        diff: None,
    };
    let mut outcomes = Vec::new();
    let action = background_rules(sets, expectation)
        .first()
        .and_then(|it| Some(&it.background.as_ref()?.action));
    let is_for_targets = matches!(action, Some(Action::Mutate { .. }));
    for selection in expectation.selections() {
        let objects = world.objects(&selection, is_for_targets);
        // A misspelt name must not pass for an object that was skipped.
        let mut rules = sets.iter().flat_map(|it| it.rules());
        let absent = match rules.any(|it| expectation.is_of(&it.name, it.phase)) {
            false
                if sets
                    .iter()
                    .flat_map(PolicySet::rules)
                    .any(|it| it.name.name() == policy && it.name.has_rule()) =>
            {
                Some("the policy has no rule of that name")
            }
            false => Some("no policy of the test has that name"),
            true if is_for_targets => objects
                .is_empty()
                .then_some("no such object is among the test's targetResources"),
            true => objects
                .is_empty()
                .then_some("no such object is among the test's resources"),
        };
        if let Some(why) = absent {
            outcomes.push(outcome(
                &selection.kind,
                &selection.name,
                (Verdict::Error, Some(why.to_owned())),
                false,
            ));
            continue;
        }
        for object in objects {
            let admitted = match is_for_targets {
                true => world.patch(sets, object, expectation)?,
                false => world.admit(sets, object, expectation, &selection.subresource)?,
            };
            let results = &admitted.results;
            results.iter().for_each(|it| coverage.note(it));
            results.iter().for_each(warn_of_a_failed_message);
            // As upstream, the first failure is the verdict.
            let verdicts = results.iter().map(verdict_of);
            let worst = verdicts.reduce(|one, next| {
                if one.0 >= Verdict::Fail || one.0 > next.0 {
                    one
                } else {
                    next
                }
            });
            let mut actual = worst.unwrap_or_else(|| (Verdict::Skip, Some(why_unmatched(object))));
            let finding = match action {
                _ if actual.0 != Verdict::Pass => Ok(None),
                Some(Action::Delete { .. }) => Ok(background::check_deletion(&admitted.changes)),
                Some(Action::Generate { .. }) => {
                    background::check_generated(&admitted.changes, patched)
                }
                _ => patched
                    .map_or(Ok(None), |it| patched::diff(it, &admitted.object))
                    .map(|diff| {
                        let message = "the mutated object differs from patchedResources";
                        diff.is_some()
                            .then(|| (Verdict::Fail, message.to_owned(), diff))
                    }),
            };
            let mut diff = None;
            if let Some((verdict, message, its_diff)) =
                finding.with_context(|| format!("{origin}"))?
            {
                (actual, diff) = ((verdict, Some(message)), its_diff);
            }
            let passed = actual.0 == expected;
            if !passed && expected == Verdict::Fail && actual.0 < Verdict::Fail {
                let reasons = actual.1.as_deref().into_iter().chain([LENIENT_FAIL]);
                actual.1 = Some(Vec::from_iter(reasons).join(". "));
            }
            let outcome = TestResult {
                diff,
                ..outcome(&selection.kind, &object.full_name(), actual, passed)
            };
            // An object that is written twice counts once, and must pass both times.
            match outcomes.iter_mut().find(|it: &&mut TestResult| {
                (&it.kind, &it.resource) == (&outcome.kind, &outcome.resource)
            }) {
                Some(same) if !passed => *same = outcome,
                Some(_) => {}
                None => outcomes.push(outcome),
            }
        }
    }
    Ok(outcomes)
}

fn why_unmatched(object: &Object) -> String {
    let mut why = "the policy does not match it, or has nothing to do".to_owned();
    if object.has_doubtful_resource {
        let guess = &object.kind.resource;
        why += &format!(", if its resource is {guess}: add its CRD to the test's resources");
    }
    why
}

fn warn_of_a_failed_message(result: &RuleResult) {
    if let Some(details) = result.violation().and_then(|it| it.policy.as_ref())
        && let Some(cause) = &details.message_error
    {
        let (origin, policy) = (&details.origin, &result.rule);
        crate::terminal::warn(format_args!(
            "{origin}: the messageExpression of {policy} failed: {cause}"
        ));
    }
}

fn verdict_of(result: &RuleResult) -> (Verdict, Option<String>) {
    use admission::Outcome::*;
    match &result.outcome {
        Pass | Patch => (Verdict::Pass, None),
        Exempt => (Verdict::Skip, None),
        Existing(_) => (
            Verdict::Skip,
            Some("the old object violates it too".to_owned()),
        ),
        NotChecked(why) => (Verdict::Error, Some(why.clone())),
        Excepted { exception, is_pass } => {
            let verdict = if *is_pass {
                Verdict::Pass
            } else {
                Verdict::Skip
            };
            (verdict, Some(format!("PolicyException {exception}")))
        }
        Fail(violation) => match violation.policy.as_ref().map(|it| it.cause) {
            Some(Cause::Validation(_)) => (Verdict::Fail, Some(violation.message.clone())),
            _ => (Verdict::Error, Some(violation.message.clone())),
        },
    }
}
