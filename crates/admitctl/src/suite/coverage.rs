//! Which validations no test has seen fail. Such a one may be unable to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use admission_policy::{Cause, Origin, Outcome, PolicySet, Ruling};
use serde::Serialize;

/// By the file's real path, since several suites may reach it by different ones.
#[derive(Default)]
pub struct Coverage(BTreeMap<(PathBuf, String, usize), Validation>);

#[derive(Serialize)]
pub struct Validation {
    pub file: String,
    pub line: usize,
    pub policy: String,
    pub index: usize,
    #[serde(skip)]
    has_failed: bool,
}

impl Coverage {
    pub fn expect(&mut self, set: &PolicySet) {
        for policy in &set.policies {
            for (index, it) in policy.validations.iter().enumerate() {
                let Origin { file, line } = it.origin.clone();
                let new = Validation {
                    file,
                    line,
                    policy: policy.name.clone(),
                    index,
                    has_failed: false,
                };
                self.0
                    .entry(key(&it.origin, &policy.name, index))
                    .or_insert(new);
            }
        }
    }

    pub fn note(&mut self, ruling: &Ruling<'_>) {
        let (policy, Outcome::Judged(failures)) = (ruling.policy, &ruling.outcome) else {
            return;
        };
        for failure in failures
            .iter()
            .filter(|it| matches!(it.cause, Cause::Violation(_)))
        {
            // Not by equality: several validations may stand on one line.
            let index = policy
                .validations
                .iter()
                .position(|it| std::ptr::eq(&it.origin, failure.origin));
            if let Some(found) =
                index.and_then(|it| self.0.get_mut(&key(failure.origin, &policy.name, it)))
            {
                found.has_failed = true;
            }
        }
    }

    pub fn never_failed(&self) -> Vec<&Validation> {
        self.0.values().filter(|it| !it.has_failed).collect()
    }
}

fn key(origin: &Origin, policy: &str, index: usize) -> (PathBuf, String, usize) {
    let file = Path::new(&origin.file);
    (
        file.canonicalize().unwrap_or_else(|_| file.to_owned()),
        policy.to_owned(),
        index,
    )
}
