//! The HTTPS server behind `admitctl serve`, which the Helm chart runs in place of Lambda.
//!
//! [`serve`] hosts the endpoints that a [`Configuration`] loads, and loads them again when their files
//! change. It also runs the background rules and the scans.
//!
//! Invariants:
//!
//! - Memory is bounded: the numbers of connections, of bodies and of queued log lines have limits.
//! - Neither a stalled log nor a full disk holds up or fails a review.
//! - A reload that fails leaves the previous settings, policies and certificate in use.

mod background;
mod certificate;
mod connections;
mod diagnostics;
mod handler;
mod hosted;
mod intake;
mod lane;
mod metrics;
mod outlet;
mod recorder;
mod review_log;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use admission_background::MemoryQueue;
use admission_install::tls;
use anyhow::{Context, Result};
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use self::background::Background;
pub use self::certificate::CertificateOptions;
use self::connections::Connections;
use self::handler::Handler;
use self::hosted::Hosted;
pub use self::hosted::{Configuration, Loaded};
use self::intake::Intake;
use self::metrics::Metrics;
use self::recorder::Recorder;
use self::review_log::ReviewLog;

/// Where the server listens, and how it records and ends.
pub struct Options {
    /// The address to listen on.
    pub address: SocketAddr,
    /// Where the serving certificate comes from.
    pub certificate: CertificateOptions,
    /// The folder in which each review is saved.
    pub record: Option<PathBuf>,
    /// How long connections are still accepted after a signal.
    pub drain_delay: Duration,
    /// The time from one sweep to the next.
    pub sweep_interval: Duration,
}

/// Answers until SIGTERM or SIGINT.
pub async fn serve(configuration: impl Configuration, options: Options) -> Result<()> {
    let metrics = Arc::new(Metrics::new()?);
    let queue = Arc::new(MemoryQueue::default());
    let hosted = Hosted::start(configuration, queue.clone(), metrics.clone())?;
    let handler = Handler {
        hosted: hosted.clone(),
        metrics: metrics.clone(),
        recorder: options.record.map(Recorder::new).transpose()?.map(Arc::new),
        intake: Intake::new()?,
    };
    // Before the certificate, so that a second start by mistake leaves the first one's CA alone.
    let address = options.address;
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    let tls = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(options.certificate.load()?);

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let log = Arc::new(ReviewLog::new()?);
    admission_runtime::init_logging(log.clone());
    let background = Background::start(hosted, metrics, queue, options.sweep_interval)?;
    diagnostics::note(format!("Listening on https://{}", listener.local_addr()?));
    Connections::new(Arc::new(tls).into(), handler)
        .serve(listener, stop, options.drain_delay)
        .await;
    background.stop().await;
    log.finish().await;
    diagnostics::flush().await;
    Ok(())
}
