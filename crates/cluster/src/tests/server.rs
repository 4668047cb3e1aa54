//! A scripted HTTP server.

use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

#[derive(Clone)]
pub(super) enum Step {
    Reply(u16, String),
    RetryAfter(u16, &'static str),
    Hang,
    Reset,
}

pub(super) fn reply(status: u16, body: impl ToString) -> Step {
    Step::Reply(status, body.to_string())
}

#[derive(Clone)]
pub(super) struct Seen {
    /// Which connection it came over, counted from 0.
    pub(super) connection: usize,
    pub(super) uri: String,
    pub(super) headers: HeaderMap,
    pub(super) body: String,
}

/// Takes the scripted steps in turn, and then answers as usual.
#[derive(Clone)]
pub(super) struct Server {
    pub(super) url: String,
    usual: Arc<dyn Fn(usize) -> Step + Send + Sync>,
    script: Arc<Mutex<VecDeque<Step>>>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// `usual` is given the request's number, counted from 1.
    pub(super) async fn start(usual: impl Fn(usize) -> Step + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            usual: Arc::new(usual),
            script: Arc::default(),
            seen: Arc::default(),
        };
        tokio::spawn(server.clone().accept(listener));
        server
    }

    pub(super) fn script(&self, steps: impl IntoIterator<Item = Step>) {
        *self.script.lock().unwrap() = steps.into_iter().collect();
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub(super) fn connections_used(&self) -> Vec<usize> {
        self.seen().iter().map(|seen| seen.connection).collect()
    }

    async fn accept(self, listener: TcpListener) {
        for connection in 0.. {
            let (stream, _) = listener.accept().await.unwrap();
            let server = self.clone();
            let service = service_fn(move |request| server.clone().answer(connection, request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn answer(
        self,
        connection: usize,
        request: Request<Incoming>,
    ) -> io::Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        self.seen.lock().unwrap().push(Seen {
            connection,
            uri: head.uri.to_string(),
            headers: head.headers,
            body: String::from_utf8(body.into()).unwrap(),
        });
        let scripted = self.script.lock().unwrap().pop_front();
        let reply = match scripted.unwrap_or_else(|| (self.usual)(self.seen().len())) {
            Step::Reply(status, body) => Response::builder().status(status).body(body.into()),
            Step::RetryAfter(status, seconds) => Response::builder()
                .status(status)
                .header("retry-after", seconds)
                .body(Full::default()),
            Step::Hang => pending().await,
            Step::Reset => return Err(io::ErrorKind::ConnectionReset.into()),
        };
        Ok(reply.unwrap())
    }
}
