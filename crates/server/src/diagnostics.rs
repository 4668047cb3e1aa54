//! What the server tells its operator. Standard error may be the same stalled pipe as the log.

use std::sync::LazyLock;

use log::Level;

use crate::outlet::Outlet;

const QUEUE_BYTES: u32 = 64 << 10;

static STANDARD_ERROR: LazyLock<Outlet<(Level, String)>> = LazyLock::new(|| {
    let outlet = Outlet::new(QUEUE_BYTES, |(level, text)| log::log!(level, "{text}"));
    outlet.expect("a server that is starting can start a thread")
});

pub fn note(text: String) {
    offer(Level::Info, text);
}

pub fn warn(text: String) {
    offer(Level::Warn, text);
}

fn offer(level: Level, text: String) {
    let bytes = text.len();
    STANDARD_ERROR.offer((level, text), bytes);
}

pub async fn flush() {
    STANDARD_ERROR.flush().await;
}
