//! Asks registries what the policies want to know.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use admission::{Settings, SettingsError, quote};
use admission_image::{ImageAnswers, ImageError, ImageLookup, is_host};
use admission_registry::{Registries, Review, check_trusted_root};
use futures_util::future::join_all;
use serde_json::Value;

/// An object can make a policy ask about each of its items, so it must not decide how much is asked.
const MOST_LOOKUPS: usize = 512;

/// Answers lookups of images. It opens no connection before the first.
pub struct ImageFetcher(Registries);

/// What one review has been fetched.
#[derive(Default)]
pub struct FetchedImages {
    /// For the next round.
    pub answers: ImageAnswers,
    review: Review,
}

impl ImageFetcher {
    /// One for the settings' `registries` and `trustedRoot`.
    pub fn new(settings: &Settings) -> Self {
        let trusted_root = settings.trusted_root().map(ToString::to_string);
        Self(Registries::new(
            settings.registries().to_vec(),
            trusted_root,
        ))
    }

    /// Answers all that is `wanted`, together.
    pub async fn fetch_all(
        &self,
        fetched: &mut FetchedImages,
        wanted: BTreeSet<ImageLookup>,
        deadline: Instant,
    ) {
        let FetchedImages { answers, review } = fetched;
        let room = MOST_LOOKUPS.saturating_sub(answers.len());
        let mut wanted = Vec::from_iter(wanted);
        for lookup in wanted.split_off(room.min(wanted.len())) {
            let reason = format!("a review may make only {MOST_LOOKUPS} lookups of images");
            answers.insert(lookup, Arc::new(Err(ImageError::Unreadable(reason))));
        }
        let fetches = Vec::from_iter(wanted.iter().map(|it| self.0.answer(review, it, deadline)));
        let fetched = join_all(fetches).await;
        answers.extend(wanted.into_iter().zip(fetched));
    }
}

/// A function skips this, since admitctl has done it for its bundle.
pub(crate) fn check_settings(settings: &Settings) -> Result<(), SettingsError> {
    if let Some(host) = settings.registries().iter().find(|it| !is_host(it)) {
        let problem = format!("expected HOST or HOST:PORT, found {}", quote(host));
        return Err(SettingsError::new("registries", problem));
    }
    let problem = match settings.trusted_root() {
        None => return Ok(()),
        Some(Value::String(_)) => "no file can be read here: give its content".to_owned(),
        Some(root) => match check_trusted_root(&root.to_string()) {
            Ok(()) => return Ok(()),
            Err(cause) => format!("it is not what `cosign trusted-root create` prints: {cause}"),
        },
    };
    Err(SettingsError::new("trustedRoot", problem))
}
