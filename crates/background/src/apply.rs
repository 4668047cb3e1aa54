//! Makes the writes of a plan.

use std::time::{Duration, Instant};

use admission_policy::{Action, HIDDEN};
use serde_json::Value as Json;

use crate::client::Client;
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::generated::{replacement, stored_digest};
use crate::object::{Reference, contains, metadata};
use crate::plan::{Plan, Step};
use crate::record::{Generated, Operation};

/// No write is begun with less time than this.
const TIME_FOR_A_WRITE: Duration = Duration::from_secs(5);

/// An object that the worker has created or changed.
pub(crate) struct OwnWrite {
    pub at: Reference,
    pub before: Option<Json>,
    pub after: Json,
}

/// What came of some plans, beside their notes.
#[derive(Default)]
pub(crate) struct Applied {
    pub writes: Vec<OwnWrite>,
    /// Whether a step met a conflict or had no time, so that a new plan will get further.
    pub is_unfinished: bool,
}

impl Plan<'_> {
    /// Takes the steps, and notes each in `progress`. One that fails does not stop the others.
    /// With no client, it only notes what they would do.
    pub async fn apply(&mut self, client: Option<Client<'_>>, applied: &mut Applied) {
        let cause = self.progress.pending.first();
        let is_for_a_deletion = cause.is_some_and(|it| it.operation == Operation::Delete);
        for step in std::mem::take(&mut self.steps) {
            let at = step.object().clone();
            let result = match client {
                None => Ok(Some(step.outcome())),
                Some(client) if client.deadline < Instant::now() + TIME_FOR_A_WRITE => {
                    Err(Error::Conflict(at.to_string()))
                }
                Some(client) => self.take(step, client, &mut applied.writes).await,
            };
            match result {
                Ok(outcome) => self.notes.extend(outcome.map(|it| (Some(at), it))),
                Err(Error::Conflict(_)) => (self.completes, applied.is_unfinished) = (false, true),
                Err(error @ Error::NamespaceTerminating) => self.skip(Some(&at), error.to_string()),
                // Its namespace has gone with the trigger.
                Err(error @ Error::Refused { code: 404, .. }) if is_for_a_deletion => {
                    self.skip(Some(&at), error.to_string());
                }
                // The API server quotes the values that it refuses.
                Err(Error::Refused {
                    action,
                    code: code @ (400 | 422),
                    ..
                }) if self.rule.rule.may_see_secrets() => {
                    let message = HIDDEN.to_owned();
                    self.fail(
                        Some(&at),
                        &Error::Refused {
                            action,
                            code,
                            message,
                        },
                    );
                }
                Err(error) => self.fail(Some(&at), &error),
            }
        }
    }

    /// It has no outcome if the API server found nothing to change.
    async fn take(
        &mut self,
        step: Step,
        client: Client<'_>,
        writes: &mut Vec<OwnWrite>,
    ) -> Result<Option<Outcome>> {
        let (at, outcome) = (step.object().clone(), step.outcome());
        let (before, after) = match step {
            Step::Delete { live, .. } => {
                client.delete(&at, &live, None).await?;
                self.progress.forget(&at);
                return Ok(Some(outcome));
            }
            Step::Update {
                before, mut after, ..
            } => {
                after["metadata"]["resourceVersion"] = metadata(&before, "resourceVersion").into();
                (Some(before), client.replace(&at, &after).await?)
            }
            Step::Generate {
                wanted,
                live,
                record,
            } => {
                let stored = self.store(client, &at, &wanted, live.as_ref()).await?;
                self.progress.set_object(Generated {
                    uid: metadata(&stored, "uid").to_owned(),
                    stored: stored_digest(&at, &stored, &record.annotations),
                    ..record
                });
                (live, stored)
            }
        };
        if !self.progress.pending.is_empty() {
            self.progress.written.insert(at.clone());
        }
        let version = |it| metadata(it, "resourceVersion");
        if before.as_ref().map(version) == Some(version(&after)) {
            return Ok(None);
        }
        writes.push(OwnWrite { at, before, after });
        Ok(Some(outcome))
    }

    async fn store(
        &self,
        client: Client<'_>,
        at: &Reference,
        wanted: &Json,
        live: Option<&Json>,
    ) -> Result<Json> {
        let action = &self.rule.background.action;
        if matches!(
            action,
            Action::Generate {
                server_side_apply: true,
                ..
            }
        ) {
            return client.apply(at, wanted, true).await;
        }
        let Some(live) = live else {
            // Only then can RBAC hold the worker to the Secrets that the settings name.
            return match at.is_secret() {
                true => client.apply(at, wanted, false).await,
                false => client.create(at, wanted).await,
            };
        };
        let own = self.progress.object(at).map(|it| it.annotations.clone());
        let restored = replacement(wanted, live, &own.unwrap_or_default());
        match client.replace(at, &restored).await {
            // A controller has filled in a field that cannot be taken out, such as a claim's volume.
            Err(Error::Refused { code: 422, .. }) if contains(live, wanted) => Ok(live.clone()),
            stored => stored,
        }
    }
}

impl Step {
    fn object(&self) -> &Reference {
        match self {
            Self::Generate { record, .. } => &record.object,
            Self::Update { at, .. } | Self::Delete { at, .. } => at,
        }
    }

    fn outcome(&self) -> Outcome {
        match self {
            Self::Generate { live: None, .. } => Outcome::Created,
            Self::Generate { .. } | Self::Update { .. } => Outcome::Updated,
            Self::Delete { .. } => Outcome::Deleted,
        }
    }
}
