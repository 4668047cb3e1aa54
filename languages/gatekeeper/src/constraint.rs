//! A constraint with its template, on a request and on the objects that are generated from it.

mod template;

use std::cmp::max_by_key;

use admission::{Mode, Origin, Outcome};
use admission_policy::{Input, Output, UnfilteredList};
use admission_value::{Result, Value};
use serde::{Deserialize, Serialize};

#[cfg(feature = "compile")]
pub use self::template::Rego;
pub use self::template::Template;
use crate::expansion::Expansions;
use crate::matching::{Criteria, Exclusions};
use crate::report::Finding;
use crate::review::Review;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Constraint {
    #[serde(skip)]
    pub origin: Origin,
    /// Its `match`, without the selectors that its rule applies.
    pub criteria: Criteria,
    pub exclusions: Exclusions,
    /// Its `enforcementAction`, before the settings' `modes`.
    pub mode: Mode,
    pub template: Template,
    pub expansions: Expansions,
}

impl Constraint {
    pub fn evaluate<'a>(&'a self, input: &Input<'_, 'a>) -> Output<'a> {
        let review = Review::of(input);
        if self.exclusions.leave_out(&review, input.context.trigger) {
            return Output::default();
        }
        let Some(mut findings) = self.findings(&review, input) else {
            return Output::default();
        };
        if input.is_finalizer_or_owner_update && !findings.is_empty() {
            let object = review.old_object.clone();
            let existing = self.messages_for(object, &review, input);
            findings.retain(|it| !(it.is_violation() && existing.contains(&it.message)));
        }
        self.mark_those_that_quote_a_secret(&mut findings, &review, input);
        let report = |it: Finding| {
            let mode = input.binding.mode_for(
                it.mode.unwrap_or(self.mode),
                self.mode,
                self.strictest_mode(),
            );
            it.report(mode, input)
        };
        let mut outcomes = Vec::from_iter(findings.into_iter().map(report));
        if outcomes.is_empty() {
            outcomes.push((Outcome::Pass, input.binding.mode));
        }
        Output {
            outcomes,
            ..Output::default()
        }
    }

    /// Of its own action and its ExpansionTemplates'. It is its binding's, before the settings.
    pub fn strictest_mode(&self) -> Mode {
        let modes = self.expansions.templates.iter().filter_map(|it| it.mode);
        modes.fold(self.mode, |one, other| {
            max_by_key(one, other, |it| it.strictness())
        })
    }

    pub fn unfiltered_lists(&self) -> Vec<UnfilteredList> {
        match &self.template {
            Template::Rego(rego) => rego.unfiltered_lists(),
            Template::Cel(_) => Vec::new(),
        }
    }

    /// It is `None` if the constraint matches neither the object nor one that is generated from it.
    /// An error does not replace the violations before it, since `failurePolicy` may ignore it.
    fn findings<'a>(&'a self, review: &Review<'a>, input: &Input<'_, 'a>) -> Option<Vec<Finding>> {
        let mut all = None;
        let result =
            (input.parameter.clone()).and_then(|_| self.add_findings(&mut all, review, input));
        if let Err(error) = result {
            (all.get_or_insert_default()).push(Finding::of_error(&error, &self.origin));
        }
        all
    }

    fn add_findings<'a>(
        &'a self,
        all: &mut Option<Vec<Finding>>,
        review: &Review<'a>,
        input: &Input<'_, 'a>,
    ) -> Result<()> {
        if self.criteria.matches(review, input)? {
            *all = self.template.evaluate(review, input);
        }
        for (expansion, generated) in self.expansions.generate(review, input)? {
            if !self.criteria.matches(&generated, input)? {
                continue;
            }
            if let Some(findings) = self.template.evaluate(&generated, input) {
                all.get_or_insert_default()
                    .extend(findings.into_iter().map(|it| Finding {
                        message: format!("[Implied by {}] {}", expansion.name, it.message),
                        mode: expansion.mode,
                        ..it
                    }));
            }
        }
        Ok(())
    }

    /// The messages that the review would have with another object.
    fn messages_for<'a>(
        &'a self,
        object: Value<'a>,
        review: &Review<'a>,
        input: &Input<'_, 'a>,
    ) -> Vec<String> {
        let review = Review {
            object,
            ..review.clone()
        };
        let findings = self.findings(&review, input).unwrap_or_default();
        findings.into_iter().map(|it| it.message).collect()
    }

    /// A message that is the same for the Secret without its values quotes none of them.
    fn mark_those_that_quote_a_secret<'a>(
        &'a self,
        findings: &mut [Finding],
        review: &Review<'a>,
        input: &Input<'_, 'a>,
    ) {
        let Template::Rego(rego) = &self.template else {
            return;
        };
        let harmless = if rego.reads_values_of_other_secrets(input.context.trigger) {
            Vec::new()
        } else if matches!(review.kind(), ["", _, "Secret"]) && !findings.is_empty() {
            let review = Review {
                old_object: without_values(&review.old_object),
                ..review.clone()
            };
            self.messages_for(without_values(&review.object), &review, input)
        } else {
            return;
        };
        for finding in findings.iter_mut().filter(|it| it.is_violation()) {
            finding.may_quote_a_secret = !harmless.contains(&finding.message);
        }
    }
}

/// A Secret with empty values, and without kubectl's copy of them.
fn without_values<'a>(secret: &Value<'a>) -> Value<'a> {
    const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let mut secret = secret.clone();
    for key in ["data", "stringData"] {
        if let Some(Value::Map(entries)) = secret.member(key) {
            let emptied = entries.iter().map(|(name, _)| (name.clone(), "".into()));
            secret = secret.with_member(&key.into(), Some(Value::map(emptied.collect())));
        }
    }
    let metadata = secret.member("metadata").and_then(|metadata| {
        let annotations = metadata
            .member("annotations")?
            .with_member(&LAST_APPLIED.into(), None);
        Some(metadata.with_member(&"annotations".into(), Some(annotations)))
    });
    match metadata {
        Some(_) => secret.with_member(&"metadata".into(), metadata),
        None => secret,
    }
}
