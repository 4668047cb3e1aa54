//! Takes a message, and hands it to the module for its kind.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use admission_cluster::ApiServer;
use admission_engine::BackgroundRules;
use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::Mutex;

use crate::client::{Client, Discovery};
use crate::error::Result;
use crate::message::Message;
use crate::rules::LoadedRule;
use crate::store::{Store, Unsaved};
use crate::task::{Context, Task};

/// How long a new CRD may go unnoticed.
const DISCOVERY_LIFETIME: SignedDuration = SignedDuration::from_secs(10);

/// Runs the background rules in one cluster. Any number of workers may do so at a time.
pub struct Worker {
    engine: BackgroundRules,
    api: ApiServer,
    /// Those whose mode is `deny`. Under any other, nothing is written.
    rules: Vec<LoadedRule>,
    /// With the time of the wall clock, since a function is frozen between its calls.
    discovery: Mutex<Option<(Timestamp, Arc<Discovery>)>>,
    /// Only a dry run has this.
    unsaved: Option<Unsaved>,
}

impl Worker {
    /// It asks nothing of the cluster before the first message.
    pub fn new(rules: BackgroundRules, api: ApiServer) -> Self {
        Self {
            rules: rules.in_force().filter_map(LoadedRule::new).collect(),
            engine: rules,
            api,
            discovery: Mutex::default(),
            unsaved: None,
        }
    }

    /// One that writes nothing, and reports what it would have written.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self {
            unsaved: Some(Unsaved::default()),
            ..self
        }
    }

    /// Its rules, with their settings.
    pub fn rules(&self) -> &BackgroundRules {
        &self.engine
    }

    /// Its cluster, for requests that end by `deadline`.
    pub fn client(&self, deadline: Instant) -> Client<'_> {
        let api = &self.api;
        Client { api, deadline }
    }

    /// Does the work of one message. Give it at least two minutes.
    ///
    /// # Errors
    ///
    /// If some of it is not done. The message should then be delivered again, and in the end go to
    /// a dead-letter queue.
    pub fn handle<'a>(
        &'a self,
        message: &'a Message,
        context: Context<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.dispatch(message, context))
    }

    async fn dispatch(&self, message: &Message, context: Context<'_>) -> Result<()> {
        let task = self.task(context).await?;
        match message {
            Message::Sweep => {
                task.start_sweeps(|_| true).await?;
                if self.engine.scan_rules().is_some() {
                    context.queue.send(Message::Scan, Duration::ZERO).await?;
                }
                task.start_cleanups().await
            }
            Message::Scan => task.scan().await,
            Message::Schedules => task.start_cleanups().await,
            Message::Hint(hint) => task.follow(hint).await,
            Message::SweepResources { resources, cursor } => {
                task.sweep(resources, cursor.clone()).await
            }
            Message::Retry { trigger } => task.retry(trigger).await,
            Message::Cleanup {
                rule,
                digest,
                cursor,
            } => task.clean_up(rule, digest, cursor.clone()).await,
        }
    }

    async fn task<'a>(&'a self, context: Context<'a>) -> Result<Task<'a>> {
        let (began, deadline) = (Instant::now(), context.deadline);
        let client = self.client(deadline);
        let discovery = self.discovery(client).await?;
        let mut triggers = BTreeMap::<_, Vec<_>>::new();
        for rule in self.rules.iter().filter(|it| !it.background.is_cleanup()) {
            for resource in discovery.matching(&rule.match_rules) {
                triggers.entry(resource.clone()).or_default().push(rule);
            }
        }
        Ok(Task {
            engine: &self.engine,
            rules: &self.rules,
            triggers,
            discovery,
            client,
            store: Store::new(client, self.unsaved.as_ref()),
            context,
            is_dry_run: self.unsaved.is_some(),
            hand_over_at: began + deadline.saturating_duration_since(began) / 2,
        })
    }

    async fn discovery(&self, client: Client<'_>) -> Result<Arc<Discovery>> {
        let (mut cached, now) = (self.discovery.lock().await, Timestamp::now());
        match &*cached {
            Some((time, found)) if now.duration_since(*time) < DISCOVERY_LIFETIME => {
                Ok(found.clone())
            }
            _ => Ok(cached
                .insert((now, Arc::new(client.discover().await?)))
                .1
                .clone()),
        }
    }
}
