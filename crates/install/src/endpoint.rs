//! Calls a webhook directly, as the API server would.

use std::time::Duration;

use admission_cluster::is_loopback;
use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use reqwest::{Client, redirect};
use serde_json::Value;

use crate::path_secret::redact;
use crate::tls;

/// The most that Kubernetes lets a webhook take.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Enough for a function's code, which `deploy` reads its bundle back from.
const MAX_REPLY_BYTES: usize = 64 << 20;

/// An HTTP client that honours `HTTPS_PROXY` and `NO_PROXY`.
pub struct Endpoints {
    remote: Client,
    /// As with kubectl, no proxy applies to this machine.
    local: Client,
}

impl Endpoints {
    /// It trusts `ca_bundle` alone or, with none, the system's roots.
    pub fn new(ca_bundle: Option<&[u8]>) -> Result<Self> {
        let tls = tls::client_config(tls::roots(ca_bundle)?)?;
        let builder = || {
            Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .redirect(redirect::Policy::none())
                .timeout(TIMEOUT)
        };
        let (remote, local) = (builder().build()?, builder().no_proxy().build()?);
        Ok(Self { remote, local })
    }

    /// Sends an AdmissionReview, and returns the one that answers it.
    pub async fn post(&self, url: &str, review: &Value) -> Result<Value> {
        let exchange = async {
            let reply: Value = match self.send(url, Some(review)).await? {
                (StatusCode::OK, body) => {
                    serde_json::from_slice(&body).context("the reply is not JSON")?
                }
                (StatusCode::NOT_FOUND, _) => bail!("HTTP 404: the path or its secret is wrong"),
                (status, _) => bail!("HTTP {status}"),
            };
            let has_uid = reply["response"]["uid"] == review["request"]["uid"];
            ensure!(has_uid, "the reply does not echo the review's uid");
            Ok(reply)
        };
        let reply = exchange.await;
        reply.with_context(|| format!("cannot call {}", redact(url)))
    }

    /// A POST of `body`, or with none a GET, within the limits on time and size.
    pub async fn send(&self, url: &str, body: Option<&Value>) -> Result<(StatusCode, Bytes)> {
        let is_local = is_loopback(&url.parse()?);
        let client = if is_local { &self.local } else { &self.remote };
        let request = match body {
            Some(body) => client
                .post(url)
                .header(header::CONTENT_TYPE, "application/json")
                .body(body.to_string()),
            None => client.get(url),
        };
        let reply = request
            .send()
            .await
            .map_err(|error| match error.is_timeout() {
                true => anyhow!("no answer in {} s", TIMEOUT.as_secs()),
                // A URL may hold the path secret, or a signature.
                false => error.without_url().into(),
            })?;
        let (head, body) = Response::from(reply).into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        Ok((head.status, body.map_err(|it| anyhow!(it))?.to_bytes()))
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
