//! Saves reviews in the layout of `events/`.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

use admission::{Request, WebhookEntry};
use admission_compiler::event;
use admission_runtime::{Call, Endpoint};
use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::diagnostics;

pub struct Recorder {
    folder: PathBuf,
    saved: AtomicU64,
    secrets_notice: Once,
}

impl Recorder {
    pub fn new(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot record to {}", folder.display()))?;
        Ok(Self {
            folder,
            saved: AtomicU64::new(0),
            secrets_notice: Once::new(),
        })
    }

    /// Saves nothing of a Secret's review: the answer may quote its values too, and without them a
    /// replay would give another answer.
    ///
    /// Blocks, so that each thread holds the copies of only one review at a time.
    pub fn save(&self, endpoint: &Endpoint, call: &Call<'_>, reply: &str) -> Result<()> {
        let review = String::from_utf8_lossy(call.body);
        if Request::parse(&review)?.kind() == "Secret" {
            let text = "Reviews of Secrets are not recorded";
            self.secrets_notice
                .call_once(|| diagnostics::note(text.to_owned()));
            return Ok(());
        }
        let spec = endpoint.reviewer().spec();
        // Nothing that a caller chose is in the name, and the path secret is not in the event.
        let number = self.saved.fetch_add(1, Ordering::Relaxed);
        let now = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let folder = self.folder.join(spec.function);
        let file = folder.join(format!("{now}-{number:06}.json"));
        let (id, disabled) = endpoint.read_path(call.path).unwrap_or_default();
        let entry_path = WebhookEntry::path_of(id) + &WebhookEntry::path_without(disabled);
        let path = format!("{}{entry_path}", spec.path);
        let event = event::wrap(&path, call.query, &review);
        let save = || {
            fs::create_dir_all(&folder)?;
            write_private(&file.with_extension(event::EXPECTED), reply)?;
            write_private(&file, &format!("{event:#}\n"))
        };
        save().with_context(|| format!("cannot record {}", file.display()))
    }
}

/// A Deployment's `env` may hold secrets.
fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let mut options = fs::OpenOptions::new();
    options.write(true).create_new(true).mode(0o600);
    options.open(path)?.write_all(text.as_bytes())
}
