//! Sends a request until it is answered, or there is no time left to try again.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::{Instant, sleep};

use crate::Error;
use crate::flight::{SingleFlight, within};
use crate::pool::Deadline;
use crate::session::{self, Opener, Session};

/// The pause before each retry, unless the server names a longer one.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(50),
    Duration::from_millis(150),
    Duration::from_millis(400),
];
/// A retry that starts with less time than this would only hide the cause behind a timeout.
const TIME_FOR_A_RETRY: Duration = Duration::from_millis(100);
const MAX_REPLY_BYTES: usize = 16 << 20;

pub(crate) struct Link {
    opener: Opener,
    current: SingleFlight<Option<Arc<Opened>>>,
}

struct Opened {
    session: Session,
    doubt: Mutex<Doubt>,
}

/// What a failure has called into question, and the next request must fetch anew.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    Nothing,
    /// The endpoint or its CA may have changed. The assumed role is as good as before.
    Address,
    Everything,
}

impl Opened {
    /// Raises the doubt to at least `level`, and returns it.
    fn doubt(&self, level: Doubt) -> Doubt {
        let mut doubt = self.doubt.lock().unwrap_or_else(PoisonError::into_inner);
        *doubt = level.max(*doubt);
        *doubt
    }
}

impl Link {
    pub(crate) fn new(opener: Opener) -> Self {
        Self {
            opener,
            current: SingleFlight::default(),
        }
    }

    /// Returns any reply but a 401, a 429 or a 5xx. The request must be safe to repeat.
    pub(crate) async fn send(
        &self,
        request: &Request<Vec<u8>>,
        deadline: Instant,
    ) -> Result<Response<Bytes>, Error> {
        let mut pauses = PAUSES.into_iter();
        let mut doubted = Doubt::Nothing;
        loop {
            let opened = self.open(deadline).await?;
            let (error, asked_to_wait) = match attempt(&opened.session, request, deadline).await {
                Ok(reply) => match reply.status() {
                    StatusCode::UNAUTHORIZED => (Error::Unauthorized, None),
                    status if is_transient(status) => (Error::Status(status), retry_after(&reply)),
                    _ => return Ok(reply),
                },
                Err(error) => (error, None),
            };

            let doubt = match error {
                Error::Unauthorized => Doubt::Everything,
                // The role in a secret may have been replaced, too.
                Error::Connect(_) | Error::Aws { .. } | Error::TimedOut(_) => Doubt::Address,
                _ => Doubt::Nothing,
            };
            opened.doubt(doubt);
            let pause = match error {
                Error::Unauthorized | Error::Connect(_) if doubt > doubted => Some(Duration::ZERO),
                Error::Status(_) | Error::Disconnected => {
                    (pauses.next()).map(|pause| pause.max(asked_to_wait.unwrap_or_default()))
                }
                _ => None,
            };
            doubted = doubted.max(doubt);
            let time_left = (deadline - Instant::now()).saturating_sub(TIME_FOR_A_RETRY);
            match pause {
                Some(pause) if pause < time_left => sleep(pause).await,
                _ => return Err(error),
            }
        }
    }

    async fn open(&self, deadline: Instant) -> Result<Arc<Opened>, Error> {
        let fetch = async |current: &mut Option<Arc<Opened>>| {
            let signer = match current.as_ref().map(|it| (it, it.doubt(Doubt::Nothing))) {
                Some((opened, Doubt::Nothing)) => return Ok(Arc::clone(opened)),
                Some((opened, Doubt::Address)) => opened.session.signer.clone(),
                Some((_, Doubt::Everything)) | None => None,
            };
            // Boxed, or every warm lookup would move the AWS SDK's large futures around.
            let session = Box::pin(self.opener.open(signer, deadline)).await?;
            let doubt = Mutex::new(Doubt::Nothing);
            Ok(Arc::clone(
                current.insert(Arc::new(Opened { session, doubt })),
            ))
        };
        (self
            .current
            .run(deadline, "the cluster's credentials", fetch))
        .await
    }
}

async fn attempt(
    session: &Session,
    request: &Request<Vec<u8>>,
    deadline: Instant,
) -> Result<Response<Bytes>, Error> {
    let mut request = request.clone().map(kube::client::Body::from);
    request.extensions_mut().insert(Deadline(deadline));
    let exchange = async {
        let reply = session.connection.client.send(request).await;
        let (head, body) = reply.map_err(unwrap_error)?.into_parts();
        match Limited::new(body, MAX_REPLY_BYTES).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge),
            Err(_) => Err(Error::Disconnected),
        }
    };
    within(deadline, "the API server", exchange).await
}

/// Takes the pool's error back out of kube's. Any other is from refreshing a plugin's token.
fn unwrap_error(error: kube::Error) -> Error {
    let kube::Error::Service(error) = error else {
        return session::describe(error, None);
    };
    match error.downcast::<Error>().map_err(|other| other.downcast()) {
        Ok(ours) => *ours,
        Err(Ok(auth)) => session::describe(kube::Error::Auth(*auth), None),
        Err(Err(_)) => Error::Disconnected,
    }
}

fn is_transient(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()
}

/// The API server always gives whole seconds.
fn retry_after(reply: &Response<Bytes>) -> Option<Duration> {
    let seconds = reply.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    Some(Duration::from_secs(seconds.trim().parse().ok()?))
}
