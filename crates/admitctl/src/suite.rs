//! Runs one of Kyverno's test files.

mod coverage;
mod files;
mod patched;
mod world;

use std::path::{Path, PathBuf};

use admission_manifest::{Source, walk};
use admission_policy::{Cause, Outcome as Ruled, PolicySet, Ruling};
use admission_policy_load::{Document, Purpose, load, read};
use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;

pub use self::coverage::Coverage;
use self::files::{Expectation, Test, Verdict};
use self::world::World;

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

pub fn find(paths: &[PathBuf]) -> Vec<Source> {
    walk(paths, |path, is_folder| match is_folder {
        true => !path.ends_with(".git"),
        false => path.ends_with("kyverno-test.yaml") || path.ends_with("kyverno-test.yml"),
    })
}

pub fn run(source: &Source, coverage: &mut Coverage) -> Result<Vec<Outcome>> {
    let folder = source.0.parent().unwrap_or(Path::new(""));
    let tests = read(std::slice::from_ref(&source.0))?;
    ensure!(!tests.is_empty(), "it is empty");
    let mut outcomes = Vec::new();
    for document in &tests {
        let test: Test = files::loosely(document)?;
        ensure!(
            !test.results.is_empty(),
            "it has no results, so it tests nothing"
        );
        let documents =
            |paths: &[PathBuf]| read(&Vec::from_iter(paths.iter().map(|path| folder.join(path))));
        let policies =
            documents(&[&test.policies[..], &test.exceptions, &test.paramresources].concat())?;
        let sets = load(&policies, Purpose::Test)
            .map_err(|refusals| anyhow!("its policies cannot be loaded:\n{refusals}"))?
            .map(|it| it.set);
        sets.iter().for_each(|it| coverage.expect(it));
        let world = World::new(
            &documents(&test.resources)?,
            &documents(test.context.as_slice())?,
            &documents(test.variables.as_slice())?,
            &documents(test.userinfo.as_slice())?,
        )?;
        for (place, expectation) in test.results.iter().enumerate() {
            let patched = expectation
                .patched()
                .map(|it| documents(std::slice::from_ref(it)))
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
    let (policy, kind, expected) = (expectation.policy(), expectation.kind(), expectation.result);
    let outcome = |resource: &str, (actual, message), passed| Outcome {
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
    for name in expectation.names() {
        let objects = world.objects(kind, &name);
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
                &name,
                (Verdict::Error, Some(why.to_owned())),
                false,
            ));
            continue;
        }
        for object in objects {
            let (mut rulings, mutated) = world.admit(sets, policy, object)?;
            rulings.retain(|it| expectation.is_of(it.policy));
            rulings.iter().for_each(|it| coverage.note(it));
            let worst = rulings
                .iter()
                .map(verdict_of)
                .max_by_key(|(verdict, _)| *verdict);
            let mut actual = worst.unwrap_or((
                Verdict::Skip,
                Some("the policy does not match it".to_owned()),
            ));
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
                ..outcome(&object.full_name(), actual, passed)
            };
            // An object that is written twice counts once, and must pass both times.
            match outcomes
                .iter_mut()
                .find(|it: &&mut Outcome| it.resource == outcome.resource)
            {
                Some(same) if !passed => *same = outcome,
                Some(_) => {}
                None => outcomes.push(outcome),
            }
        }
    }
    Ok(outcomes)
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
