//! Carries out a [`PolicyPlan`], and undoes it if the functions' deploy fails.

use std::time::Duration;

use admission_compiler::install::rank;
use admission_compiler::webhooks::Phase;
use anyhow::{Context, Result, ensure};

use super::{PolicyPlan, removal};
use crate::native::{Natives, record};

/// A probe speaks for one API server. This is for the others, and for calls under way.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// How a deploy ended, short of an error.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// All that was planned is in force.
    Done,
    /// Someone else must act first, and then the deploy is to be repeated.
    Pending,
    /// It failed, and all is as it was.
    Undone,
}

/// Waits until every API server is likely to have seen a change to the admission configuration.
pub async fn settle() {
    tokio::time::sleep(SETTLING_TIME).await;
}

impl PolicyPlan<'_> {
    /// Installs what is new, and awaits `deploy_functions`. Unless that is done, it undoes its part.
    ///
    /// With `deploys_mutator`, new validations are left to [`Self::finish`], since they may ask for
    /// what a new mutation brings.
    pub async fn advance(
        &self,
        deploy_functions: impl Future<Output = Result<Ending>>,
        deploys_mutator: bool,
    ) -> Result<Ending> {
        let (cluster, phase) = (self.cluster, self.phase);
        let advance = async {
            if !self.after.0.is_empty() {
                cluster.announce("install policies in");
                let is_recorded = record::write(cluster, &self.after, phase).await?;
                self.lacks_record.set(!is_recorded);
                self.before_functions(deploys_mutator)
                    .install(cluster)
                    .await?;
            }
            self.granted
                .and(&self.roles())
                .grant(cluster, phase)
                .await?;
            deploy_functions.await
        };
        let ending = advance.await;
        if !matches!(ending, Ok(Ending::Done))
            && let Err(error) = self.undo().await
        {
            log::error!(
                "cannot put the policies back: {error:#}\nIf writes fail, run `admitctl disable`"
            );
        }
        ending
    }

    fn before_functions(&self, deploys_mutator: bool) -> Natives {
        match self.phase == Phase::Validate && deploys_mutator {
            true => self.after.except(&self.newly_enforced),
            false => self.after.clone(),
        }
    }

    /// Deletes what is old, once every phase has advanced. A failure undoes nothing, because the
    /// new functions rely on all that was installed.
    ///
    /// `remove_function` is awaited only if the phase's function is no longer needed.
    pub async fn finish(
        &self,
        remove_function: impl Future<Output = Result<()>>,
        deploys_mutator: bool,
    ) -> Result<()> {
        let (cluster, phase) = (self.cluster, self.phase);
        if self.before_functions(deploys_mutator).0.len() < self.after.0.len() {
            self.after.install(cluster).await?;
        }
        // What is new has been seen in force, but on only one of the API servers.
        if self.drops_function || !self.install.webhooks.is_empty() && !self.stale.0.is_empty() {
            settle().await;
        }
        // The old record goes only once the new one is written.
        let stale = self.stale.0.iter().cloned();
        let (records, others) = stale.partition(|it| record::is_of(it, phase));
        Natives(others).remove(cluster).await?;
        ensure!(
            !self.lacks_record.get() || record::write(cluster, &self.after, phase).await?,
            "a policy that has lost its parameter denies the ConfigMap that keeps the bundle: see `admitctl doctor`, and deploy again"
        );
        Natives(records).remove(cluster).await?;
        if self.drops_function {
            remove_function.await.with_context(|| {
                let function = self.hook().function();
                format!("cannot delete {function}, which is no longer needed. If the stack has no other function, delete the stack")
            })?;
        }
        self.roles().grant(cluster, phase).await?;
        if !self.after.0.is_empty() {
            let policies = self.install.policies.iter();
            let count = policies.filter(|it| it.is_native()).count();
            let kind = match phase {
                Phase::Mutate => "mutating ",
                Phase::Validate | Phase::Background => "",
            };
            let noun = if count == 1 { "policy" } else { "policies" };
            log::info!("The API server runs {count} {kind}{noun}");
        }
        Ok(())
    }

    async fn undo(&self) -> Result<()> {
        let (cluster, phase) = (self.cluster, self.phase);
        self.before.install(cluster).await?;
        record::write(cluster, &self.before, phase).await?;
        let mut added = self.after.clone();
        added.0.sort_by_key(rank);
        for stale in removal::for_changes(cluster, &[(phase, &added, &self.before)]).await? {
            stale.remove(cluster).await?;
        }
        self.granted.grant(cluster, phase).await
    }
}
