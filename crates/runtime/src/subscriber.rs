//! Writes each of our `tracing` events as one flat JSON object, and nobody else's.
//!
//! There is no log level to raise: at their lower levels, the Lambda runtime and the AWS SDK log
//! whole events and signed requests.

use std::fmt;
use std::io::Write;

use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::{Context, Layer};

/// The `target` of the events that are logged.
pub const TARGET: &str = "lambda_admission";

/// Sends the log lines to `writer`, such as [`std::io::stdout`]. Only the first call has an effect.
///
/// From then on a panic is logged by its place alone, since its message could quote the object.
pub fn init_logging(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let subscriber = JsonLines(writer).with_subscriber(tracing_subscriber::registry());
    if tracing::subscriber::set_global_default(subscriber).is_ok() {
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string);
            tracing::error!(target: TARGET, panickedAt = place);
        }));
    }
}

/// `tracing-subscriber`'s own JSON formatter cannot nest, and the metric format needs that.
struct JsonLines<W>(W);

impl<S: Subscriber, W: for<'a> MakeWriter<'a> + 'static> Layer<S> for JsonLines<W> {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target() == TARGET
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::INFO)
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line(Vec::with_capacity(1024));
        line.0.extend(br#"{"level":"#);
        line.value(event.metadata().level().as_str());
        event.record(&mut line);
        line.0.extend(b"}\n");
        // A log that cannot be written is no reason to fail a review.
        let _ = self.0.make_writer_for(event.metadata()).write_all(&line.0);
    }
}

/// Writing to a `Vec` cannot fail, so the results are dropped.
struct Line(Vec<u8>);

impl Line {
    fn key(&mut self, field: &Field) -> &mut Self {
        self.0.extend(b",\"");
        self.0.extend(field.name().as_bytes());
        self.0.extend(b"\":");
        self
    }

    fn value(&mut self, value: impl Serialize) {
        let _ = serde_json::to_writer(&mut self.0, &value);
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.key(field).value(value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.key(field).value(value);
    }

    /// Everything else that we log formats as JSON: integers, booleans and [`Json`].
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = write!(self.key(field).0, "{value:?}");
    }
}

/// Logs a value as nested JSON.
pub(crate) struct Json<T>(pub T);

impl<T: Serialize> fmt::Debug for Json<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(&self.0).map_err(|_| fmt::Error)?)
    }
}
