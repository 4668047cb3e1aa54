//! What the server tells its operator. Standard error may be the same stalled pipe as the log.

use std::io;
use std::sync::Arc;

use log::Level;

use crate::outlet::Outlet;

const QUEUE_BYTES: u32 = 64 << 10;

#[derive(Clone)]
pub struct Diagnostics(Arc<Outlet<(Level, String)>>);

impl Diagnostics {
    pub fn new() -> io::Result<Self> {
        let outlet = Outlet::new(QUEUE_BYTES, |(level, text)| log::log!(level, "{text}"))?;
        Ok(Self(Arc::new(outlet)))
    }

    pub fn note(&self, text: impl Into<String>) {
        self.log(Level::Info, text.into());
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.log(Level::Warn, text.into());
    }

    fn log(&self, level: Level, text: String) {
        let bytes = text.len();
        self.0.offer((level, text), bytes);
    }

    pub async fn flush(&self) {
        self.0.flush().await;
    }
}
