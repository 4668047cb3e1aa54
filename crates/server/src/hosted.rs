//! The webhooks that are served, which are replaced when their files change.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::thread;
use std::time::Duration;

use admission_background::{Queue, Service};
use admission_compiler::webhooks;
use admission_runtime::Endpoint;
use anyhow::Result;
use tokio::runtime::Handle;

use crate::diagnostics;
use crate::metrics::Metrics;

/// It polls, because the kubelet swaps a ConfigMap's files through links that file watchers lose.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Where the webhooks come from.
pub trait Configuration: Send + 'static {
    /// The files that `load` would read now, which are watched for changes.
    fn files(&self) -> Vec<PathBuf>;

    /// Builds the webhooks, whose hints go to `queue`. `is_first` is false for a reload.
    fn load(&self, queue: Arc<dyn Queue>, is_first: bool) -> Result<Loaded>;

    /// Whether something that it took from the cluster has changed since. It may block.
    fn is_outdated(&self) -> bool;
}

/// What one version of the settings and the policies runs.
#[derive(Default)]
pub struct Loaded {
    /// One for each webhook.
    pub endpoints: Vec<Arc<Endpoint>>,
    /// The background work, if there is any.
    pub service: Option<Arc<Service>>,
}

/// A file's inode, its length, and the time of its last change.
type FileState = (u64, u64, i64, i64);

pub struct Hosted(RwLock<Loaded>);

impl Hosted {
    pub fn start(
        configuration: impl Configuration,
        queue: Arc<dyn Queue>,
        metrics: Arc<Metrics>,
    ) -> Result<Arc<Self>> {
        let mut loaded = state_of(&configuration);
        let hosted = Arc::new(Self(RwLock::new(configuration.load(queue.clone(), true)?)));
        let (this, runtime) = (hosted.clone(), Handle::current());
        // Not a blocking task, which the runtime would wait for at the end.
        thread::Builder::new().spawn(move || {
            let _runtime = runtime.enter();
            let mut is_due = false;
            loop {
                let seen = state_of(&configuration);
                thread::sleep(POLL_INTERVAL);
                // Files that are still changing may be half written, or from two versions.
                let is_settled = || state_of(&configuration) == seen;
                is_due |= seen != loaded || configuration.is_outdated();
                if !is_due || !is_settled() {
                    continue;
                }
                let reloaded = configuration.load(queue.clone(), false);
                if is_settled() {
                    metrics.reload(reloaded.is_ok());
                    this.replace(reloaded);
                    (loaded, is_due) = (seen, false);
                }
            }
        })?;
        Ok(hosted)
    }

    /// A review that has begun keeps the one that it got.
    pub fn at(&self, path: &str) -> Option<Arc<Endpoint>> {
        let function = webhooks::at_path(path)?.function();
        let loaded = self.0.read().unwrap_or_else(PoisonError::into_inner);
        loaded
            .endpoints
            .iter()
            .find(|it| it.reviewer().spec().function == function)
            .cloned()
    }

    pub fn service(&self) -> Option<Arc<Service>> {
        let loaded = self.0.read().unwrap_or_else(PoisonError::into_inner);
        loaded.service.clone()
    }

    fn replace(&self, reloaded: Result<Loaded>) {
        match reloaded {
            Ok(loaded) => {
                *self.0.write().unwrap_or_else(PoisonError::into_inner) = loaded;
                diagnostics::note("Reloaded the settings and the policies".to_owned());
            }
            Err(error) => diagnostics::warn(format!(
                "keeping the previous settings and policies: {error:#}"
            )),
        }
    }
}

fn state_of(configuration: &impl Configuration) -> Vec<(PathBuf, Option<FileState>)> {
    let state = |file: PathBuf| {
        let metadata = file.metadata().ok();
        let state = metadata.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        (file, state)
    };
    configuration.files().into_iter().map(state).collect()
}
