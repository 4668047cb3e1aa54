//! Shows what this workspace's libraries have to say. They never print.

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::terminal;

struct Diagnostics;

pub fn show() {
    if log::set_logger(&Diagnostics).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

impl Log for Diagnostics {
    /// Others' libraries may log URLs and tokens.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("admission_")
    }

    fn log(&self, record: &Record<'_>) {
        match record.level() {
            _ if !self.enabled(record.metadata()) => {}
            Level::Error => terminal::error(record.args()),
            Level::Warn => terminal::warn(record.args()),
            _ => terminal::note(record.args()),
        }
    }

    fn flush(&self) {}
}
