//! Calls a webhook directly, as the API server would.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::{Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;

use crate::path_secret::redact;
use crate::{proxy, tls};

/// The most that Kubernetes lets a webhook take.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Enough for a function's code, which `deploy` reads its bundle back from.
const MAX_REPLY_BYTES: usize = 64 << 20;

type Tcp = BoxCloneSyncService<Uri, TokioIo<TcpStream>, std::io::Error>;

/// An HTTP client that honours `HTTPS_PROXY` and `NO_PROXY`.
pub struct Endpoints(Client<HttpsConnector<Tcp>, Full<Bytes>>);

impl Endpoints {
    /// It trusts `ca_bundle` alone or, with none, the system's roots.
    pub fn new(ca_bundle: Option<&[u8]>) -> Result<Self> {
        let tls = tls::client_config(tls::roots(ca_bundle)?)?;
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(Tcp::new(tower::service_fn(proxy::connect)));
        Ok(Self(Client::builder(TokioExecutor::new()).build(connector)))
    }

    /// Sends an AdmissionReview, and returns the one that answers it.
    pub async fn post(&self, url: &str, review: &Value) -> Result<Value> {
        let exchange = async {
            let request = Request::post(url).header(header::CONTENT_TYPE, "application/json");
            let reply: Value = match self.send(request.body(review.to_string())?).await? {
                (StatusCode::OK, body) => {
                    serde_json::from_slice(&body).context("the reply is not JSON")?
                }
                (StatusCode::NOT_FOUND, _) => bail!("HTTP 404: the path or its secret is wrong"),
                (status, _) => bail!("HTTP {status}"),
            };
            ensure!(
                reply["response"]["uid"] == review["request"]["uid"],
                "the reply does not echo the review's uid"
            );
            Ok(reply)
        };
        exchange
            .await
            .with_context(|| format!("cannot call {}", redact(url)))
    }

    /// Any request, within the limits on time and size.
    pub async fn send(&self, request: Request<String>) -> Result<(StatusCode, Bytes)> {
        let exchange = async {
            let (head, body) = self.0.request(request.map(Full::from)).await?.into_parts();
            let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
            Ok((
                head.status,
                body.map_err(anyhow::Error::from_boxed)?.to_bytes(),
            ))
        };
        tokio::time::timeout(TIMEOUT, exchange)
            .await
            .with_context(|| format!("no answer in {} s", TIMEOUT.as_secs()))?
    }
}

/// Reads the file of a `--ca-bundle` option.
pub fn read_ca_bundle(path: &std::path::Path) -> Result<Vec<u8>> {
    let read = || {
        let pem = admission_manifest::Source(path.to_owned()).read()?;
        tls::certificates(pem.as_bytes())?;
        ensure!(
            !pem.contains("PRIVATE KEY"),
            "it holds a private key, which must not be published"
        );
        Ok(pem.into_bytes())
    };
    read().with_context(|| format!("cannot use the CA bundle {}", path.display()))
}
