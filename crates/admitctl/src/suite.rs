//! Runs one of Kyverno's test files.

mod coverage;
mod files;
mod patched;
mod world;

use std::path::Path;

use admission_manifest::Source;
use admission_policy::{Cause, Outcome as Ruled, PolicySet, Ruling};
use admission_policy_load::{Diagnostics, Document, Purpose, load, read};
use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;

pub use self::coverage::Coverage;
use self::files::{Expectation, Test, Verdict};
use self::world::{Object, World, documents};

const NO_RESULTS: &str = "it has no results, so it tests nothing";

/// One object, held to one expectation.
#[derive(Serialize)]
pub struct Outcome {
    pub file: String,
    pub line: usize,
    pub policy: String,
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

pub fn run(source: &Source, coverage: &mut Coverage) -> Result<Vec<Outcome>> {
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
        let policies = documents(folder, &paths)?;
        let misspelt = Document::misspelt_among(&policies);
        ensure!(misspelt.is_empty(), Diagnostics(misspelt));
        let sets = load(&policies, Purpose::Test)
            .map_err(|refusals| anyhow!("its policies cannot be loaded:\n{refusals}"))?
            .map(|it| it.set);
        sets.iter().for_each(|it| coverage.expect(it));
        let world = World::new(&mut test, folder, &policies, &sets)?;
        for (place, expectation) in test.results.iter().enumerate() {
            let patched = expectation
                .patchedresources
                .as_ref()
                .map(|it| documents(folder, std::slice::from_ref(it)))
                .transpose()?;
            outcomes.extend(hold(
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

fn hold(
    expectation: &Expectation,
    patched: Option<&[Document]>,
    sets: &[PolicySet; 2],
    world: &World,
    test: &Document,
    place: usize,
    coverage: &mut Coverage,
) -> Result<Vec<Outcome>> {
    let origin = test.origin(&format!("results[{place}]"));
    let (policy, expected) = (expectation.policy(), expectation.result);
    let outcome = |kind: &str, resource: &str, (actual, message), passed| Outcome {
        file: origin.file.clone(),
        line: origin.line,
        policy: policy.to_owned(),
        kind: kind.to_owned(),
        resource: resource.to_owned(),
        expected,
        actual,
        passed,
        message,
        diff: None,
    };
    let mut outcomes = Vec::new();
    for selection in expectation.selections() {
        let objects = world.objects(&selection);
        // A misspelt name must not pass for an object that was skipped.
        let absent = match sets
            .iter()
            .flat_map(|it| &it.policies)
            .any(|it| expectation.is_of(it))
        {
            false => Some("no policy of the test has that name"),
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
            let operation = match expectation.operation {
                Some(own) => own,
                None => world.operation(policy, object)?,
            };
            let (mut rulings, mutated) =
                world.admit(sets, object, operation, &selection.subresource)?;
            rulings.retain(|it| expectation.is_of(it.policy));
            rulings.iter().for_each(|it| coverage.note(it));
            rulings.iter().for_each(warn_of_failed_messages);
            let worst = rulings
                .iter()
                .map(verdict_of)
                .max_by_key(|(verdict, _)| *verdict);
            let mut actual = worst.unwrap_or_else(|| (Verdict::Skip, Some(why_unmatched(object))));
            let mut diff = None;
            if let Some(patched) = patched.filter(|_| actual.0 == Verdict::Pass) {
                diff = patched::diff(patched, &mutated).with_context(|| format!("{origin}"))?;
            }
            if diff.is_some() {
                actual = (
                    Verdict::Fail,
                    Some("the mutated object differs from patchedResources".to_owned()),
                );
            }
            let passed = actual.0 == expected;
            let outcome = Outcome {
                diff,
                ..outcome(&selection.kind, &object.full_name(), actual, passed)
            };
            // An object that is written twice counts once, and must pass both times.
            match outcomes.iter_mut().find(|it: &&mut Outcome| {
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
    let mut why = "the policy does not match it".to_owned();
    if object.has_doubtful_resource {
        let guess = &object.kind.resource;
        why += &format!(", if its resource is {guess}: add its CRD to the test's resources");
    }
    why
}

fn warn_of_failed_messages(ruling: &Ruling<'_>) {
    let Ruled::Judged(failures) = &ruling.outcome else {
        return;
    };
    for failure in failures {
        if let Some(cause) = &failure.message_error {
            let (origin, policy) = (failure.origin, &ruling.policy.name);
            crate::terminal::warn(format_args!(
                "{origin}: the messageExpression of {policy} failed: {cause}"
            ));
        }
    }
}

fn verdict_of(ruling: &Ruling<'_>) -> (Verdict, Option<String>) {
    match &ruling.outcome {
        Ruled::NotChecked(why) => (Verdict::Error, Some(why.clone())),
        Ruled::Excepted(exception) => {
            let verdict = if exception.is_pass {
                Verdict::Pass
            } else {
                Verdict::Skip
            };
            (verdict, Some(format!("PolicyException {}", exception.name)))
        }
        Ruled::Judged(failures) => match failures.first() {
            None => (Verdict::Pass, None),
            Some(it) if matches!(it.cause, Cause::Violation(_)) => {
                (Verdict::Fail, Some(it.message.clone()))
            }
            Some(it) => (Verdict::Error, Some(it.message.clone())),
        },
    }
}
