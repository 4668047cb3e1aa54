//! What the server tells its operator. Standard error may be the same stalled pipe as the log.

use std::io;
use std::sync::Arc;

use crate::outlet::Outlet;

const QUEUE_BYTES: u32 = 64 << 10;

#[derive(Clone)]
pub struct Diagnostics(Arc<Outlet<(bool, String)>>);

impl Diagnostics {
    pub fn new() -> io::Result<Self> {
        let outlet = Outlet::new(QUEUE_BYTES, |(is_warning, text): (bool, String)| {
            if is_warning {
                log::warn!("{text}");
            } else {
                log::info!("{text}");
            }
        })?;
        Ok(Self(Arc::new(outlet)))
    }

    pub fn note(&self, text: impl Into<String>) {
        self.say(false, text.into());
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.say(true, text.into());
    }

    fn say(&self, is_warning: bool, text: String) {
        let bytes = text.len();
        self.0.offer((is_warning, text), bytes);
    }

    pub async fn flush(&self) {
        self.0.flush().await;
    }
}
