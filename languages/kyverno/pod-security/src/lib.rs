//! Kyverno's `validate.podSecurity`: the [Pod Security Standards], with exclusions.
//!
//! The main type is [`PodSecurity`]. The standards themselves are data, in [`CHECKS`], so that they
//! can be translated as well as evaluated.
//!
//! # Invariants
//!
//! - Without exclusions, a Pod passes exactly if the API server's Pod Security admission allows it.
//! - Exclusions and messages are Kyverno's.
//! - A field of the wrong type never passes.
//!
//! [Pod Security Standards]: https://kubernetes.io/docs/concepts/security/pod-security-standards/

mod checks;
mod exclusion;
mod field_error;
mod pod;
mod standards;

use std::fmt::Write;

use admission_value::{Budget, Error, Result, Value};
use serde::{Deserialize, Serialize};

pub use self::checks::{Allowed, Check, Field, Level, Restriction, Revision, Scope};
pub use self::exclusion::Exclusion;
use self::field_error::FieldError;
use self::pod::Pod;
pub use self::pod::{CONTAINER_LISTS, template_path};
pub use self::standards::CHECKS;

/// A rule's `validate.podSecurity`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PodSecurity {
    /// The standard that a Pod must meet.
    pub level: Level,
    /// The release of Kubernetes whose standard it is, such as `v1.29`. Empty means `latest`.
    #[serde(default)]
    pub version: String,
    /// What a Pod may do all the same.
    #[serde(default)]
    pub exclude: Vec<Exclusion>,
}

/// What a [`PodSecurity`] makes of a Pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It meets the standard, but for what the rule excludes.
    Pass,
    /// It passes only because of an exception.
    Excepted,
    /// It violates the standard, with Kyverno's message from `It violates PodSecurity` on.
    Fail(String),
}

impl PodSecurity {
    /// The mistakes in it, for which Kyverno would refuse the policy too.
    pub fn problems(&self) -> Vec<String> {
        let version = self.minor().err().map(|error| error.to_string());
        let exclusions = (self.exclude.iter().enumerate())
            .filter_map(|(place, it)| Some(format!("exclude[{place}]: {}", it.problem()?)));
        version.into_iter().chain(exclusions).collect()
    }

    /// The checks of its level, each with the revision that is in force at its version.
    pub fn checks(&self) -> Result<impl Iterator<Item = (&'static Check, &'static Revision)>> {
        let (level, minor) = (self.level, self.minor()?.unwrap_or(u32::MAX));
        let checks = CHECKS.iter().filter(move |check| check.level <= level);
        Ok(checks.filter_map(move |check| {
            Some((check, check.revisions.iter().rfind(|it| it.since <= minor)?))
        }))
    }

    /// Evaluates a Pod, or the template of one of the controllers of Pods.
    ///
    /// `exceptions` are the `podSecurity` items of the PolicyExceptions that match the request.
    pub fn evaluate(
        &self,
        object: &Value<'_>,
        exceptions: &[&Exclusion],
        budget: &mut Budget,
    ) -> Result<Verdict> {
        budget.start_expression();
        let pod = Pod::of(object, budget)?;
        let (mut failures, mut is_excepted) = (String::new(), false);
        for (check, revision) in self.checks()? {
            let mut errors = pod.errors(revision, budget)?;
            let reason = check.reason_for(&errors);
            for exclusion in &self.exclude {
                exclusion.excuse(&mut errors, check, revision, &pod, budget)?;
            }
            if errors.is_empty() {
                continue;
            }
            for exclusion in exceptions {
                exclusion.excuse(&mut errors, check, revision, &pod, budget)?;
            }
            if errors.is_empty() {
                is_excepted = true;
                continue;
            }
            describe(&mut failures, check, &reason, &errors, &pod);
        }
        let Self { level, version, .. } = self;
        Ok(match (failures.is_empty(), is_excepted) {
            (true, false) => Verdict::Pass,
            (true, true) => Verdict::Excepted,
            (false, _) => Verdict::Fail(format!(
                "It violates PodSecurity \"{level}:{version}\": {failures}"
            )),
        })
    }

    /// `None` for the latest.
    fn minor(&self) -> Result<Option<u32>> {
        let version = self.version.as_str();
        if ["", "latest"].contains(&version) {
            return Ok(None);
        }
        let minor = version.strip_prefix("v1.").and_then(|it| it.parse().ok());
        minor.filter(|it| *it >= 19).map(Some).ok_or_else(|| {
            Error::failed(format!(
                "version must be `latest`, or `v1.19` or later, not `{version}`"
            ))
        })
    }
}

fn describe(
    message: &mut String,
    check: &Check,
    reason: &str,
    errors: &[FieldError<'_>],
    pod: &Pod<'_, '_>,
) {
    // Kyverno lists no fields for the one check that it has no control for.
    let listed = errors.iter().filter(|_| check.control.is_some());
    let list = Vec::from_iter(listed.map(|error| error.describe(pod.template_path))).join(", ");
    let _ = write!(
        message,
        "(Forbidden reason: {reason}, field error list: [{list}])"
    );
}
