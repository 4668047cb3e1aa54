//! Keeps connections to the API server, and sends requests over them.
//!
//! hyper's own pool ages connections by the monotonic clock, and cannot connect ahead of a
//! request. This one connects while STS is still answering, which saves two round trips of a
//! cold start.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::future::{Either, select, try_join};
use http::{HeaderValue, Request, Response, header};
use http_body_util::Full;
use hyper::body::Incoming;
use tokio::time::{Instant, sleep};

use crate::Error;
use crate::aws::Signer;
use crate::clock::Clock;
use crate::dial::{CONNECTING, Dialer, Sender};
use crate::flight::within;

/// Below the 60 s after which AWS's load balancers drop an idle connection by default.
const MAX_IDLE_TIME: Duration = Duration::from_secs(50);
const MAX_CONNECTIONS_KEPT: usize = 16;
/// How long a kept connection may stay silent before a new one is tried beside it.
const PATIENCE: Duration = Duration::from_secs(2);
/// For a request with no [`Deadline`]: a little over the API server's own limit.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(70);
const USER_AGENT: &str = concat!("lambda-admission/", env!("CARGO_PKG_VERSION"));

/// A request extension: when to stop waiting.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(pub(crate) Instant);

pub(crate) struct Pool {
    dialer: Dialer,
    signer: Option<Arc<Signer>>,
    clock: Clock,
    kept: Mutex<Vec<Kept>>,
}

struct Kept {
    sender: Sender,
    last_used: SystemTime,
}

type Reply = Result<Response<Incoming>, Error>;

impl Pool {
    pub(crate) fn new(dialer: Dialer, signer: Option<Arc<Signer>>, clock: Clock) -> Self {
        Self {
            dialer,
            signer,
            clock,
            kept: Mutex::default(),
        }
    }

    pub(crate) async fn send(self: Arc<Self>, request: Request<kube::client::Body>) -> Reply {
        let urgent = request.extensions().get().map(|&Deadline(at)| at);
        let deadline = urgent.unwrap_or_else(|| Instant::now() + DEFAULT_TIMEOUT);
        let mut request = prepare(request).await?;

        let kept = self.take();
        let is_reused = kept.is_some();
        let token = async {
            match &self.signer {
                Some(signer) => signer.token(deadline).await.map(Some),
                None => Ok(None),
            }
        };
        let sender = async {
            match kept {
                Some(sender) => Ok(sender),
                None => within(deadline, CONNECTING, self.dial()).await,
            }
        };
        let (token, sender) = try_join(token, sender).await?;
        if let Some(token) = token {
            request.headers_mut().insert(header::AUTHORIZATION, token);
        }

        let reply = async {
            if is_reused && request.method().is_safe() {
                let patience = match urgent {
                    Some(deadline) => PATIENCE.min((deadline - Instant::now()) / 2),
                    None => DEFAULT_TIMEOUT,
                };
                self.exchange_or_redial(sender, request, patience).await
            } else {
                self.exchange(sender, request).await
            }
        };
        within(deadline, "the API server", reply).await
    }

    /// A kept connection may have died unseen. If it was reset, it fails at once. If a NAT
    /// gateway forgot it, it is silent, just as a slow server is: so both tries run.
    async fn exchange_or_redial(
        &self,
        sender: Sender,
        request: Request<Full<Bytes>>,
        patience: Duration,
    ) -> Reply {
        let mut first = pin!(self.exchange(sender, request.clone()));
        let second = async {
            // The others are no younger.
            self.kept().clear();
            self.exchange(self.dial().await?, request).await
        };
        match select(&mut first, pin!(sleep(patience))).await {
            Either::Left((Ok(reply), _)) => return Ok(reply),
            Either::Left((Err(_), _)) => return second.await,
            Either::Right(_) => {}
        }
        match select(first, pin!(second)).await {
            Either::Left((Err(_), second)) => second.await,
            Either::Left((reply, _)) | Either::Right((reply, _)) => reply,
        }
    }

    /// Boxed, or every warm request would move the large future of a handshake around.
    async fn dial(&self) -> Result<Sender, Error> {
        Box::pin(self.dialer.dial()).await
    }

    async fn exchange(&self, mut sender: Sender, request: Request<Full<Bytes>>) -> Reply {
        let reply = sender.send_request(request).await;
        let reply = reply.map_err(|_| Error::Disconnected)?;
        let mut kept = self.kept();
        if kept.len() < MAX_CONNECTIONS_KEPT {
            let last_used = self.clock.now();
            kept.push(Kept { sender, last_used });
        }
        Ok(reply)
    }

    /// A connection whose last reply has been read to its end.
    fn take(&self) -> Option<Sender> {
        let mut kept = self.kept();
        kept.retain(|it| {
            !it.sender.is_closed() && self.clock.is_within(MAX_IDLE_TIME, it.last_used)
        });
        let index = kept.iter().rposition(|it| it.sender.is_ready())?;
        Some(kept.remove(index).sender)
    }

    fn kept(&self) -> MutexGuard<'_, Vec<Kept>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives the request the form that it has on the wire, with a body that can be sent twice.
async fn prepare(request: Request<kube::client::Body>) -> Result<Request<Full<Bytes>>, Error> {
    let (mut head, body) = request.into_parts();
    let host = head.uri.authority().map(|it| it.as_str());
    if let Some(host) = host.and_then(|host| HeaderValue::from_str(host).ok()) {
        head.headers.insert(header::HOST, host);
    }
    if let Some(path) = head.uri.path_and_query() {
        head.uri = path.clone().into();
    }
    let agent = HeaderValue::from_static(USER_AGENT);
    head.headers.entry(header::USER_AGENT).or_insert(agent);
    let body = body.collect_bytes().await;
    let body = body.map_err(|_| Error::Disconnected)?;
    Ok(Request::from_parts(head, Full::new(body)))
}
