//! Which validations no test has seen fail. Such a one may be unable to.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use admission::{Cause, Origin, RuleResult};
use admission_policy::PolicySet;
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
    /// Whether it is all of one of a policy's named rules, and so has no index in its file.
    #[serde(skip)]
    is_a_rule: bool,
    #[serde(skip)]
    has_failed: bool,
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.policy)?;
        match self.is_a_rule {
            true => Ok(()),
            false => write!(f, ": spec.validations[{}]", self.index),
        }
    }
}

impl Coverage {
    pub fn expect(&mut self, set: &PolicySet) {
        for rule in set.rules() {
            for (index, origin) in rule.program.loaded().validations().into_iter().enumerate() {
                let Origin { file, line } = origin.clone();
                let new = Validation {
                    file,
                    line,
                    policy: rule.name.to_string(),
                    index,
                    is_a_rule: rule.name.has_rule(),
                    has_failed: false,
                };
                self.0
                    .entry(key(origin, rule.name.name(), index))
                    .or_insert(new);
            }
        }
    }

    pub fn note(&mut self, result: &RuleResult) {
        if let Some(details) = result.violation().and_then(|it| it.policy.as_ref())
            && let Cause::Validation(index) = details.cause
            && let Some(found) = self
                .0
                .get_mut(&key(&details.origin, result.rule.name(), index))
        {
            found.has_failed = true;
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
