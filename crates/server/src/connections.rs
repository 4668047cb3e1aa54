//! Accepts connections, bounds what each may cost, and drains them at the end.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::HeaderValue;
use http::header::CONNECTION;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;

use crate::diagnostics;
use crate::handler::Handler;
use crate::intake::MAX_CONNECTIONS;

/// What a connection reads ahead, and so the most that a request's headers may take.
const READ_BUFFER_BYTES: usize = 16 << 10;
/// For the TLS handshake and the first request's headers together.
const GREETING: Duration = Duration::from_secs(10);
/// From one request's headers to the next's. The API server drops an idle connection after
/// 90 s, and must be the one to do so: it does not send a review twice.
const IDLE: Duration = Duration::from_secs(120);
/// After the listener closes, a connection in use gets this long to hear `Connection: close`.
/// To close it unannounced would fail the review that is on its way.
const LAST_CALL: Duration = Duration::from_secs(2);
/// With the waits before and after it, within the 30 s between a Pod's SIGTERM and SIGKILL.
const DRAIN: Duration = Duration::from_secs(15);
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub struct Connections {
    tls: TlsAcceptor,
    handler: Handler,
    is_draining: AtomicBool,
}

impl Connections {
    pub fn new(tls: TlsAcceptor, handler: Handler) -> Arc<Self> {
        Arc::new(Self {
            tls,
            handler,
            is_draining: false.into(),
        })
    }

    /// Serves until `delay` after `stop`, and then finishes the requests that have begun.
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
        delay: Duration,
    ) {
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let graceful = GracefulShutdown::new();
        tokio::select! {
            () = self.accept(listener, &slots, &graceful) => {}
            () = async {
                stop.await;
                self.is_draining.store(true, Ordering::Relaxed);
                diagnostics::note("Draining".to_owned());
                sleep(delay).await;
            } => {}
        }
        let _ = timeout(LAST_CALL, slots.acquire_many(MAX_CONNECTIONS as u32)).await;
        if timeout(DRAIN, graceful.shutdown()).await.is_err() {
            let seconds = (LAST_CALL + DRAIN).as_secs();
            let warning = format!("gave up on connections still open after {seconds} s");
            diagnostics::warn(warning);
        }
    }

    async fn accept(
        self: &Arc<Self>,
        listener: TcpListener,
        slots: &Arc<Semaphore>,
        graceful: &GracefulShutdown,
    ) {
        let mut was_full = false;
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, most likely: some are about to be freed.
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            let slot = slots.clone().try_acquire_owned();
            if slot.is_err() && !was_full {
                let warning = format!("closing new connections: {MAX_CONNECTIONS} are open");
                diagnostics::warn(warning);
            }
            was_full = slot.is_err();
            if let Ok(slot) = slot {
                let (this, watcher) = (self.clone(), graceful.watcher());
                tokio::spawn(async move {
                    this.converse(stream, watcher).await;
                    drop(slot);
                });
            }
        }
    }

    async fn converse(&self, stream: TcpStream, watcher: Watcher) {
        let (extend, deadline) = watch::channel(Instant::now() + GREETING);
        let is_draining = || self.is_draining.load(Ordering::Relaxed);
        let service = service_fn(|request| {
            extend.send_replace(Instant::now() + IDLE);
            async move {
                let mut response = self.handler.respond(request, !is_draining()).await;
                if is_draining() {
                    let close = HeaderValue::from_static("close");
                    response.headers_mut().insert(CONNECTION, close);
                }
                Ok::<_, Infallible>(response)
            }
        });
        let conversation = async {
            stream.set_nodelay(true).ok()?;
            let stream = TokioIo::new(self.tls.accept(stream).await.ok()?);
            let connection = http1::Builder::new()
                .max_buf_size(READ_BUFFER_BYTES)
                .serve_connection(stream, service);
            watcher.watch(connection).await.ok()
        };
        // A connection that breaks is its client's concern, and no reason to fill the log.
        tokio::select! {
            _ = conversation => {}
            () = expiry(deadline) => {}
        }
    }
}

async fn expiry(deadline: watch::Receiver<Instant>) {
    loop {
        let at = *deadline.borrow();
        if at <= Instant::now() {
            return;
        }
        sleep_until(at).await;
    }
}
