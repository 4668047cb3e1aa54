//! The terms in which the standards are described.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::field_error::FieldError;

/// One of the Pod Security Standards. Each has the checks of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Allows everything.
    Privileged,
    /// Prevents known escalations of privilege.
    Baseline,
    /// Follows the best practices for hardening a Pod.
    Restricted,
}

/// One check of Pod Security admission.
#[derive(Debug)]
pub struct Check {
    /// The `controlName` that excludes it. Kyverno has none for the newest check.
    pub control: Option<&'static str>,
    /// The first level that has it.
    pub level: Level,
    /// What a message calls a violation.
    pub reason: &'static str,
    /// What it has asked for over time, oldest first.
    pub revisions: &'static [Revision],
}

/// What a [`Check`] asks for, from one release of Kubernetes until its next revision.
#[derive(Debug)]
pub struct Revision {
    /// The minor version of that release.
    pub since: u32,
    /// Whether a Pod passes if its `spec.os.name` is `windows`.
    pub skips_windows: bool,
    /// All must hold. A message lists violations in this order.
    pub restrictions: &'static [Restriction],
}

/// Some fields of one [`Scope`].
#[derive(Debug)]
pub struct Restriction(pub Scope, pub &'static [Field]);

/// What the path of a [`Field`] starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The Pod's `spec`.
    Pod,
    /// Each container, init container and ephemeral container.
    Containers,
    /// Both of those.
    PodAndContainers,
    /// The Pod's annotations. The path is the start of their keys, followed by `*`.
    Annotations,
}

/// A path with dots, in which `[*]` stands for each item of a list, and what may be there.
#[derive(Debug)]
pub struct Field(pub &'static str, pub Allowed);

/// What a [`Field`] may hold. It may also be absent or null, unless the variant says otherwise.
#[derive(Debug)]
pub enum Allowed {
    /// This value.
    Bool(bool),
    /// 0.
    Zero,
    /// Any number but 0.
    NotZero,
    /// One of these strings. A final `*` stands for any text.
    OneOf(&'static [&'static str]),
    /// A list of only these strings.
    ItemsOf(&'static [&'static str]),
    /// A map with at least one of these members.
    HasMemberOf(&'static [&'static str]),
    /// Nothing. A message shows this member of what is there.
    Absent(&'static str),
    /// One of these strings. It may be absent only if its parent is.
    ProfileType(&'static [&'static str]),
    /// `false`. It may not be absent.
    RequiredFalse,
    /// A list that has this string. It may not be absent.
    RequiredItem(&'static str),
    /// Anything. It may be absent only if the same field of the Pod is `true`.
    RequiredUnlessPodIsTrue,
    /// Anything. It may be absent only if the Pod has the same field. This is not checked, and so
    /// needs no exclusion, where an earlier restriction of the revision is violated.
    RequiredUnlessPodHasIt,
}

impl Check {
    /// The reason for AppArmor is in the plural if there are several profiles.
    pub(crate) fn reason_for(&self, errors: &[FieldError<'_>]) -> String {
        let profiles = errors
            .iter()
            .map(|it| (it.is_annotation().then_some(&it.path), &it.problem));
        let is_plural = self.control == Some("AppArmor") && BTreeSet::from_iter(profiles).len() > 1;
        [self.reason, if is_plural { "s" } else { "" }].concat()
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
