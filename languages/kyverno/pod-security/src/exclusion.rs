//! What a rule or a PolicyException lets a Pod do in spite of the standard.

use std::collections::BTreeSet;

use admission_go::wildcard;
use admission_value::{Budget, Result};
use serde::{Deserialize, Serialize};

use crate::checks::{Check, Revision, Scope};
use crate::field_error::FieldError;
use crate::pod::{Container, Pod};
use crate::standards::CHECKS;

/// An item of a rule's `podSecurity.exclude`, or of a PolicyException's `podSecurity`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Exclusion {
    /// The [control](Check::control).
    pub control_name: String,
    /// Wildcards for the containers whose fields it is for. With none, it is for the Pod's own.
    #[serde(default)]
    pub images: Vec<String>,
    /// The one field that it is for, such as `spec.volumes[*].hostPath`. Empty means all.
    #[serde(default)]
    pub restricted_field: String,
    /// Wildcards for what that field may hold.
    #[serde(default)]
    pub values: Vec<String>,
}

impl Exclusion {
    /// The mistake in it, for which Kyverno would refuse it too.
    pub fn problem(&self) -> Option<String> {
        let name = &self.control_name;
        let checks = CHECKS.iter().filter(|check| check.control == Some(name));
        let restrictions = checks
            .flat_map(|it| it.revisions)
            .flat_map(|it| it.restrictions);
        let scopes = Vec::from_iter(restrictions.map(|restriction| restriction.0));
        let is_only_for = |scope| scopes.iter().all(|it| *it == scope);
        if scopes.is_empty() {
            let known = BTreeSet::from_iter(CHECKS.iter().filter_map(|check| check.control));
            let known = Vec::from_iter(known).join(", ");
            Some(format!(
                "there is no control {name:?}: controlName is one of {known}"
            ))
        } else if self.images.is_empty() && is_only_for(Scope::Containers) {
            Some(format!(
                "`{name}` is a control of containers, so it needs `images`"
            ))
        } else if !self.images.is_empty() && is_only_for(Scope::Pod) {
            Some(format!(
                "`{name}` is a control of the whole Pod, so it takes no `images`"
            ))
        } else if self.restricted_field.is_empty() != self.values.is_empty() {
            Some("`restrictedField` and `values` must be given together".to_owned())
        } else {
            None
        }
    }

    /// Removes those of a check's `errors` that this allows.
    ///
    /// As Kyverno does, it checks the part of the Pod that it is for. Each violation there that it
    /// allows cancels one of the same field in the whole Pod.
    pub(crate) fn excuse(
        &self,
        errors: &mut Vec<FieldError<'_>>,
        check: &Check,
        revision: &Revision,
        pod: &Pod<'_, '_>,
        budget: &mut Budget,
    ) -> Result<()> {
        if errors.is_empty() || check.control != Some(&self.control_name) {
            return Ok(());
        }
        for allowed in self.part_of(pod, budget)?.errors(revision, budget)? {
            let field = allowed.restricted_field();
            if !self.allows(&field, allowed.values(), budget)? {
                continue;
            }
            budget.spend(errors.len())?;
            let place = errors.iter().position(|error| {
                (self.images.is_empty() || error.container == allowed.container)
                    && error.restricted_field() == field
            });
            if let Some(place) = place {
                errors.swap_remove(place);
            }
        }
        Ok(())
    }

    /// The containers of its images alone, or else the Pod with one container that sets nothing.
    fn part_of<'v, 'a>(&self, pod: &Pod<'v, 'a>, budget: &mut Budget) -> Result<Pod<'v, 'a>> {
        if self.images.is_empty() {
            let containers = vec![Container {
                list: "containers",
                index: 0,
                fields: None,
            }];
            return Ok(Pod { containers, ..*pod });
        }
        let mut part = Pod::default();
        for container in &pod.containers {
            if matches_any(&self.images, container.text("image"), budget)? {
                part.containers.push(*container);
            }
        }
        Ok(part)
    }

    fn allows(&self, field: &str, values: &[String], budget: &mut Budget) -> Result<bool> {
        if self.restricted_field.is_empty() {
            return Ok(true);
        }
        for value in values {
            if !matches_any(&self.values, value, budget)? {
                return Ok(false);
            }
        }
        Ok(self.restricted_field == field)
    }
}

fn matches_any(patterns: &[String], text: &str, budget: &mut Budget) -> Result<bool> {
    for pattern in patterns {
        if wildcard::matches(pattern, text, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}
