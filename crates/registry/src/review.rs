//! What one review has fetched.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use http::HeaderValue;
use serde::Serialize;
use tokio::sync::OnceCell;

use crate::Result;
use crate::cache::{Key, key_of};
use crate::client::Reply;
use crate::limits::Limits;
use crate::login::Session;

/// The state of one review. Its lookups share their requests, so that ten attestors cost no more
/// round trips than one.
pub struct Review {
    pub(crate) limits: Limits,
    pub(crate) replies: Once<Reply>,
    pub(crate) sessions: Once<Session>,
    pub(crate) ecr_logins: Once<HeaderValue>,
    pub(crate) kms_keys: Once<Vec<u8>>,
}

impl Default for Review {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            replies: Once(Mutex::default()),
            sessions: Once(Mutex::default()),
            ecr_logins: Once(Mutex::default()),
            kms_keys: Once(Mutex::default()),
        }
    }
}

/// Results that are fetched once, however many lookups wait for them.
pub(crate) struct Once<V>(Mutex<HashMap<Key, Arc<OnceCell<Result<V>>>>>);

impl<V: Clone> Once<V> {
    pub async fn get(
        &self,
        key: &impl Serialize,
        fetch: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        let cell = {
            let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            cells.entry(key_of(key)).or_default().clone()
        };
        cell.get_or_init(|| fetch).await.clone()
    }
}
