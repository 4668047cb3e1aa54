//! Passes an object through its kind's webhooks, as an API server would.

use admission::{Decision, Outcome, Request, Reviewer, Role};
use admission_catalog::review;
use admission_catalog::review::{Subject, User};
use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::{Hook, Lookups};
use admission_registration::configuration::is_left_out;
use anyhow::{Context, Result, bail};

use crate::report::{Entry, Flaw};

pub struct Pipeline {
    reviewers: Vec<Reviewer>,
    user: User,
    openshift: bool,
}

impl Pipeline {
    pub fn new(
        hooks: &[&Hook],
        settings: &SettingsFile,
        lookups: Lookups<'_>,
        user: User,
        openshift: bool,
    ) -> Result<Self> {
        let mut reviewers = hooks
            .iter()
            .map(|hook| hook.reviewer_with(settings, lookups))
            .collect::<Result<Vec<_>>>()?;
        reviewers.sort_by_key(|reviewer| reviewer.registration().role == Role::Validate);
        Ok(Self {
            reviewers,
            user,
            openshift,
        })
    }

    /// Mutates `subject`, and writes what the webhooks say into `entry`.
    pub async fn admit(&self, subject: &mut Subject<'_>, entry: &mut Entry) -> Result<()> {
        entry.allowed = Some(true);
        if subject
            .namespace
            .is_some_and(|namespace| is_left_out(namespace, self.openshift))
        {
            entry.exemption = Some("the registrations leave out its namespace".to_owned());
            return Ok(());
        }
        let kind = entry.kind.clone();
        for reviewer in self
            .reviewers
            .iter()
            .filter(|reviewer| reviewer.registration().kind == kind)
        {
            let body = serde_json::to_string(&subject.review(reviewer.registration(), &self.user))?;
            let decision = review::decide(reviewer, &Request::parse(&body)?).await;
            if !decision.patch.is_empty() {
                let patch: json_patch::Patch =
                    serde_json::from_value(serde_json::to_value(&decision.patch)?)?;
                json_patch::patch(&mut subject.object, &patch)
                    .context("a webhook's patch does not apply")?;
            }
            record(decision, reviewer.registration().function, entry)?;
        }
        Ok(())
    }
}

fn record(decision: Decision, webhook: &'static str, entry: &mut Entry) -> Result<()> {
    // Neither says anything about the object.
    let mut violations = decision.findings.iter().map(|finding| &finding.violation);
    if let Some(failure) =
        violations.find(|violation| violation.is_failed_lookup() || violation.is_panic())
    {
        bail!("{}", failure.message);
    }
    if let Some(message) = decision.message() {
        entry.allowed = Some(false);
        entry.messages.push(message.to_owned());
    }
    entry.exemption = decision.exemption.or(entry.exemption.take());
    entry.warnings.extend(decision.warnings);
    if decision.omitted > 0 {
        entry.warnings.push(format!(
            "{} more violations are not listed",
            decision.omitted
        ));
    }
    entry
        .findings
        .extend(decision.findings.into_iter().map(|finding| Flaw {
            webhook: Some(webhook),
            rule: finding.violation.rule.to_owned(),
            denies: finding.outcome == Outcome::Denied,
            line: None,
            field: finding.violation.field,
            message: finding.violation.message,
            fix: finding.violation.fix.into_owned(),
        }));
    Ok(())
}
