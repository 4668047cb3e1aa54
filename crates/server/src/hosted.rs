//! The webhooks that are served, which are replaced when their files change.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::thread;
use std::time::Duration;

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

    /// Builds an endpoint for each webhook. `is_first` is false for a reload.
    fn load(&self, is_first: bool) -> Result<Vec<Endpoint>>;

    /// Whether something that it took from the cluster has changed since. It may block.
    fn is_outdated(&self) -> bool;
}

/// A file's inode, its length, and the time of its last change.
type FileState = (u64, u64, i64, i64);

pub struct Hosted(RwLock<Vec<Arc<Endpoint>>>);

impl Hosted {
    pub fn start(configuration: impl Configuration, metrics: Arc<Metrics>) -> Result<Arc<Self>> {
        let mut loaded = state_of(&configuration);
        let hosted = Arc::new(Self(RwLock::new(shared(configuration.load(true)?))));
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
                let endpoints = configuration.load(false);
                if is_settled() {
                    metrics.reload(endpoints.is_ok());
                    this.replace(endpoints);
                    (loaded, is_due) = (seen, false);
                }
            }
        })?;
        Ok(hosted)
    }

    /// A review that has begun keeps the one that it got.
    pub fn at(&self, path: &str) -> Option<Arc<Endpoint>> {
        let function = webhooks::at_path(path)?.function();
        let endpoints = self.0.read().unwrap_or_else(PoisonError::into_inner);
        endpoints
            .iter()
            .find(|it| it.reviewer().spec().function == function)
            .cloned()
    }

    fn replace(&self, endpoints: Result<Vec<Endpoint>>) {
        match endpoints {
            Ok(endpoints) => {
                *self.0.write().unwrap_or_else(PoisonError::into_inner) = shared(endpoints);
                diagnostics::note("Reloaded the settings and the policies".to_owned());
            }
            Err(error) => diagnostics::warn(format!(
                "keeping the previous settings and policies: {error:#}"
            )),
        }
    }
}

fn shared(endpoints: Vec<Endpoint>) -> Vec<Arc<Endpoint>> {
    endpoints.into_iter().map(Arc::new).collect()
}

fn state_of(configuration: &impl Configuration) -> Vec<(PathBuf, Option<FileState>)> {
    let state = |file: PathBuf| {
        let metadata = file.metadata().ok();
        let state = metadata.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        (file, state)
    };
    configuration.files().into_iter().map(state).collect()
}
