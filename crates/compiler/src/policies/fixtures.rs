//! Tells the files that are only for tests from those to deploy. A test's PolicyException or
//! parameter looks like any other, so it goes by where a file is, and by what tests say of it.

use std::path::{Path, PathBuf};

use admission_policy::{Diagnostic, Document};
use serde::Serialize;
use serde_json::Value;

use super::files::File;

/// The keys of a Kyverno test, and of its results, that name made-up objects.
const FIXTURE_KEYS: [&str; 10] = [
    "cloneSourceResource",
    "clusterResources",
    "context",
    "generatedResource",
    "patchedResource",
    "patchedResources",
    "resources",
    "targetResources",
    "userinfo",
    "variables",
];

/// A file that is not loaded.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    /// Its path.
    pub file: String,
    /// Why, with the path of the test.
    pub reason: String,
}

/// Its paths are all real ones, with no link in them.
struct Test {
    shown_as: String,
    folder: PathBuf,
    policies: Vec<PathBuf>,
    fixtures: Vec<PathBuf>,
    exceptions_and_parameters: Vec<PathBuf>,
}

/// Where a file was found, and where it really is. They differ for a link.
struct Location {
    folder: PathBuf,
    real: PathBuf,
}

/// Takes out of `files` those that belong to a test, unless they are `named`. Gives them, and
/// warnings.
pub(super) fn leave_out(
    files: &mut Vec<File>,
    hidden_tests: &[File],
    named: &[PathBuf],
) -> (Vec<LeftOut>, Vec<Diagnostic>) {
    let tests = Vec::from_iter(files.iter().chain(hidden_tests).filter_map(Test::of));
    if tests.is_empty() {
        return Default::default();
    }
    let named = Vec::from_iter(named.iter().map(|it| real(it)));
    let as_fixture = |at: &Location| {
        let is_tested = tests.iter().any(|it| it.policies.contains(&at.real));
        let names_it = |test: &&Test| test.fixtures.iter().any(|it| at.is_below(it));
        tests.iter().find(names_it).filter(|_| !is_tested)
    };
    let located = Vec::from_iter(files.drain(..).map(|it| (Location::of(&it), it)));
    // A file that cannot be read may hold a policy, and must be refused rather than left out.
    let with_policies = Vec::from_iter(located.iter().filter_map(|(at, file)| {
        let may_hold_one = !file.errors.is_empty() || first_policy(file).is_some();
        (may_hold_one && as_fixture(at).is_none()).then(|| Location::of(file))
    }));
    let has_policy = |folder: &Path| with_policies.iter().any(|it| it.is_below(folder));
    let in_test_folders = Vec::from_iter(tests.iter().filter(|it| !has_policy(&it.folder)));

    let (mut left_out, mut warnings) = (Vec::new(), Vec::new());
    for (at, file) in located {
        let in_test_folder = in_test_folders.iter().find(|it| at.is_below(&it.folder));
        let reason = match (as_fixture(&at), in_test_folder) {
            _ if named.contains(&at.real) => None,
            (Some(test), _) => Some(format!("it is an input of the test {}", test.shown_as)),
            (_, Some(test)) => Some(format!(
                "it is in the folder of the test {}, which has no policy",
                test.shown_as
            )),
            (None, None) => {
                if !has_policy(&at.folder) {
                    warnings.extend(tests.iter().find_map(|it| it.warn_if_it_uses(&at, &file)));
                }
                None
            }
        };
        let Some(reason) = reason else {
            files.push(file);
            continue;
        };
        let problem = format!("it is not loaded, because {reason}");
        warnings.extend(first_policy(&file).map(|it| it.diagnostic("kind", problem)));
        left_out.push(LeftOut {
            file: file.source.to_string(),
            reason,
        });
    }
    (left_out, warnings)
}

fn first_policy(file: &File) -> Option<&Document> {
    file.documents
        .iter()
        .find(|it| super::load::is_meant_as_policy(it))
}

impl Test {
    fn of(file: &File) -> Option<Self> {
        let is_test = |it: &&Document| {
            let groups = ["cli.kyverno.io", "chainsaw.kyverno.io"];
            file.source.is_kyverno_test()
                || it.kind() == "Test" && groups.contains(&it.group_and_version().0)
        };
        let tests = Vec::from_iter(file.documents.iter().filter(is_test).map(Document::value));
        if tests.is_empty() && !file.source.is_kyverno_test() {
            return None;
        }
        let folder = Location::of(file).folder;
        let paths = |parents: &[&Value], keys: &[&str]| {
            let texts = values_of(parents, keys)
                .into_iter()
                .filter_map(Value::as_str);
            Vec::from_iter(
                texts
                    .filter(|it| !it.is_empty())
                    .map(|it| real(&folder.join(it))),
            )
        };
        // A result's `resources` are the names of objects, not of files.
        let of_results = Vec::from_iter(FIXTURE_KEYS.into_iter().filter(|it| *it != "resources"));
        Some(Self {
            shown_as: file.source.to_string(),
            policies: paths(&tests, &["policies"]),
            fixtures: [
                paths(&tests, &FIXTURE_KEYS),
                paths(&values_of(&tests, &["results"]), &of_results),
                paths(
                    &values_of(&tests, &["globalContextEntries"]),
                    &["resourceFiles"],
                ),
            ]
            .concat(),
            exceptions_and_parameters: paths(&tests, &["exceptions", "paramResources"]),
            folder,
        })
    }

    /// Away from both the test and any policy, a file may be for the test or for the cluster.
    fn warn_if_it_uses(&self, at: &Location, file: &File) -> Option<Diagnostic> {
        let mut used = self.exceptions_and_parameters.iter();
        let document = file
            .documents
            .first()
            .filter(|_| used.any(|it| at.is_below(it)))?;
        let problem = format!(
            "the test {} uses it, and it is loaded too. If it is only for the test, move it to a \
             folder that has the test and no policy. If not, move it beside its policy",
            self.shown_as
        );
        Some(document.diagnostic("metadata.name", problem))
    }
}

/// What is under these keys in any letter case, as Go reads them, with a list's items in its place.
fn values_of<'a>(parents: &[&'a Value], keys: &[&str]) -> Vec<&'a Value> {
    let entries = parents.iter().filter_map(|it| it.as_object()).flatten();
    entries
        .filter(|(key, _)| keys.iter().any(|it| it.eq_ignore_ascii_case(key)))
        .flat_map(|(_, value)| {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
        })
        .collect()
}

impl Location {
    fn of(file: &File) -> Self {
        let path = Path::new(".").join(&file.source.0);
        Self {
            folder: real(path.parent().unwrap_or(&path)),
            real: real(&path),
        }
    }

    /// Whether it is that file, or is in or below that folder.
    fn is_below(&self, path: &Path) -> bool {
        self.real.starts_with(path) || self.folder.starts_with(path)
    }
}

pub(super) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
