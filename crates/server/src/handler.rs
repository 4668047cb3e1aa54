//! Answers the probes and Prometheus, and hands every other request to its webhook.

use std::sync::{Arc, LazyLock};

use admission_runtime::{Call, MAX_BODY_BYTES};
use http::request::Parts;
use http::{Request, Response, StatusCode, header};
use hyper::body::Incoming;

use crate::diagnostics;
use crate::hosted::Hosted;
use crate::intake::{Intake, PlainReply, Received};
use crate::metrics::Metrics;
use crate::recorder::Recorder;

/// Stands in for a body over the limit, which the endpoint then refuses and logs as on Lambda.
/// Zeroed memory costs nothing until it is read.
static TOO_LARGE: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; MAX_BODY_BYTES + 1]);

const FAILED: PlainReply = (StatusCode::INTERNAL_SERVER_ERROR, "internal error");

pub struct Handler {
    pub hosted: Arc<Hosted>,
    pub metrics: Arc<Metrics>,
    pub recorder: Option<Arc<Recorder>>,
    pub intake: Intake,
}

impl Handler {
    pub async fn respond(&self, request: Request<Incoming>, is_ready: bool) -> Response<String> {
        match request.uri().path() {
            "/readyz" if !is_ready => plain((StatusCode::SERVICE_UNAVAILABLE, "draining")),
            "/healthz" | "/readyz" => plain((StatusCode::OK, "ok")),
            "/metrics" => match self.metrics.text() {
                Ok(text) => for_prometheus(text),
                Err(_) => plain(FAILED),
            },
            _ => {
                let response = self.review(request).await.unwrap_or_else(plain);
                if response.status() != StatusCode::OK {
                    self.metrics.refusal(response.status());
                }
                response
            }
        }
    }

    async fn review(&self, request: Request<Incoming>) -> Result<Response<String>, PlainReply> {
        let (head, incoming) = request.into_parts();
        let endpoint = self.hosted.at(head.uri.path());
        let endpoint = endpoint.ok_or((StatusCode::NOT_FOUND, "no webhook has this path"))?;
        // Without the path secret, a caller gets its refusal before a byte is held for it.
        if !endpoint.serves(head.uri.path()) {
            return Ok(endpoint.respond(call(&head, &[])).await);
        }
        let Received::Whole(lane, buffer) = self.intake.receive(incoming).await? else {
            return Ok(endpoint.respond(call(&head, &TOO_LARGE)).await);
        };
        let (metrics, recorder) = (self.metrics.clone(), self.recorder.clone());
        let answered = lane.run(async move {
            let call = call(&head, &buffer.body);
            let function = endpoint.reviewer().spec().function;
            let response = endpoint
                .respond_and_tell(call, |decision, took| {
                    metrics.review(function, decision, took)
                })
                .await;
            // A full disk must not fail the cluster's write, so a failure is only reported.
            if let (Some(recorder), StatusCode::OK) = (recorder, response.status())
                && let Err(error) = recorder.save(&endpoint, &call, response.body())
            {
                diagnostics::warn(format!("{error:#}"));
            }
            response
        });
        answered.await.ok_or(FAILED)
    }
}

fn call<'a>(head: &'a Parts, body: &'a [u8]) -> Call<'a> {
    let content_type = head.headers.get(header::CONTENT_TYPE);
    Call {
        method: head.method.as_str(),
        path: head.uri.path(),
        query: head.uri.query().unwrap_or_default(),
        content_type: content_type.and_then(|value| value.to_str().ok()),
        body,
        time_left: None,
    }
}

fn for_prometheus(text: String) -> Response<String> {
    let response = Response::builder().header(header::CONTENT_TYPE, prometheus::TEXT_FORMAT);
    response.body(text).expect("the header is constant")
}

fn plain((status, text): PlainReply) -> Response<String> {
    let mut response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/plain; charset=utf-8");
    if status == StatusCode::SERVICE_UNAVAILABLE {
        // The API server tries again only when told when.
        response = response.header(header::RETRY_AFTER, "1");
    }
    response
        .body(format!("{text}\n"))
        .expect("the headers are constant")
}
