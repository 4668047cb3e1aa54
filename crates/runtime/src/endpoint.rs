//! One webhook behind HTTP, whichever server hosts it.

use std::time::{Duration, Instant};

use admission::{Decision, Request, Reviewer, WebhookEntry};
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use jiff::Timestamp;

use crate::log::Log;
use crate::{PathSecrets, deadline};

/// The largest body that is read. The API server's own limit, 3 MiB, applies to each of `object`
/// and `oldObject`.
pub const MAX_BODY_BYTES: usize = 7 << 20;

const JSON: &str = "application/json";

/// One webhook behind HTTP.
#[derive(Debug)]
pub struct Endpoint {
    reviewer: Reviewer,
    secrets: PathSecrets,
    log: Log,
}

/// The parts of an HTTP request that matter. It has no `Debug`: the path and the body hold secrets.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The method, such as `POST`.
    pub method: &'a str,
    /// The path, without the query.
    pub path: &'a str,
    /// The query, without the `?`.
    pub query: &'a str,
    /// The `Content-Type` header.
    pub content_type: Option<&'a str>,
    /// The body. A server may stop reading once it is longer than [`MAX_BODY_BYTES`].
    pub body: &'a [u8],
    /// How long the host lets this call run, if it has a limit of its own.
    pub time_left: Option<Duration>,
}

struct HttpError(StatusCode, String);

impl Endpoint {
    /// Serves `reviewer` at its registered path, followed by one of `secrets`.
    pub fn new(reviewer: Reviewer, secrets: PathSecrets) -> Self {
        let log = Log::new(reviewer.spec().function);
        Self {
            reviewer,
            secrets,
            log,
        }
    }

    /// The reviewer behind this endpoint.
    pub fn reviewer(&self) -> &Reviewer {
        &self.reviewer
    }

    /// Whether `path` is this endpoint's, secret included.
    pub fn serves(&self, path: &str) -> bool {
        self.read_path(path).is_some()
    }

    /// The id of the webhook entry that `path` is for, and the policies that it leaves out, if it is
    /// this endpoint's. The id is empty for the webhook's own path.
    pub fn read_path<'p>(&self, path: &'p str) -> Option<(&'p str, Vec<&'p str>)> {
        let spec = self.reviewer.spec();
        if self.secrets.admits(path, spec.path) {
            return Some(("", Vec::new()));
        }
        let (id, disabled, secret) = WebhookEntry::split_path(path.strip_prefix(spec.path)?);
        (!spec.has_one_kind() && self.secrets.admits(secret, "")).then_some((id, disabled))
    }

    /// Answers a call, and logs one line.
    pub async fn respond(&self, call: Call<'_>) -> Response<String> {
        self.respond_and_tell(call, |_, _| {}).await
    }

    /// The same, and tells a host that keeps metrics of the decision, and how long it took.
    pub async fn respond_and_tell(
        &self,
        call: Call<'_>,
        tell: impl FnOnce(&Decision, Duration),
    ) -> Response<String> {
        let started = Instant::now();
        let Some((entry_id, disabled_policies)) = self.read_path(call.path) else {
            return self.refuse(StatusCode::NOT_FOUND, "no webhook has this path");
        };
        let mut request = match Self::accept(call) {
            Ok(request) => request,
            Err(HttpError(status, cause)) => return self.refuse(status, &cause),
        };
        request.host.entry_id = Some(entry_id);
        request.host.disabled_policies = &disabled_policies;
        let timeout = self.reviewer.spec().timeout_seconds;
        let deadline = started + deadline::budget(call.query, timeout, call.time_left);
        let now = Timestamp::now();
        let decision = self.reviewer.review(&request, now, deadline).await;
        let reply = decision.to_review(request.uid());
        let took = started.elapsed();
        self.log.review(&request, &decision, now, took);
        tell(&decision, took);
        response(StatusCode::OK, JSON, reply)
    }

    fn accept(call: Call<'_>) -> Result<Request<'_>, HttpError> {
        let refuse = |status, cause: &str| Err(HttpError(status, cause.to_owned()));
        if call.method != "POST" {
            return refuse(StatusCode::METHOD_NOT_ALLOWED, "the method must be POST");
        }
        if !call.content_type.is_some_and(is_json) {
            let cause = "the content type must be application/json";
            return refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause);
        }
        if call.body.len() > MAX_BODY_BYTES {
            return refuse(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is over the limit of 7 MiB",
            );
        }
        let Ok(body) = str::from_utf8(call.body) else {
            return refuse(StatusCode::BAD_REQUEST, "the body is not UTF-8");
        };
        Request::parse(body).map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))
    }

    pub(crate) fn refuse(&self, status: StatusCode, cause: &str) -> Response<String> {
        self.log.refusal(status, cause);
        let mut response = response(status, "text/plain; charset=utf-8", format!("{cause}\n"));
        if status == StatusCode::METHOD_NOT_ALLOWED {
            response
                .headers_mut()
                .insert(ALLOW, HeaderValue::from_static("POST"));
        }
        response
    }
}

fn is_json(content_type: &str) -> bool {
    let media_type = content_type.split(';').next().unwrap_or_default();
    media_type.trim().eq_ignore_ascii_case(JSON)
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
