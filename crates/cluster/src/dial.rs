//! Opens one connection to the API server.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use kube::Config;
use kube::client::ConfigExt;
use tokio::net::TcpStream;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use crate::Error;
use crate::error::network_cause;
use crate::kubeconfig::is_loopback;

/// For DNS, TCP and TLS together. A review's own deadline may cut it shorter.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ONLY_HTTP: &str = "only an http:// proxy can be used";
pub(crate) const CONNECTING: &str = "a connection to the API server";

/// The sending half of an open connection.
pub(crate) type Sender = http1::SendRequest<Full<Bytes>>;

type Tcp = BoxCloneSyncService<Uri, TokioIo<TcpStream>, io::Error>;

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but aws-lc is slow to start"
)]
pub(crate) fn install_crypto() {
    // It fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(crate) struct Dialer {
    url: Uri,
    connector: HttpsConnector<Tcp>,
}

impl Dialer {
    pub(crate) fn new(
        config: &Config,
        describe: impl FnOnce(kube::Error) -> Error,
    ) -> Result<Self, Error> {
        let url = config.cluster_url.clone();
        if !matches!(url.scheme_str(), Some("https" | "http")) {
            return Err(Error::config("the kubeconfig's server is not a URL"));
        }
        let intercept = |proxy: &Uri| {
            let matcher = Matcher::builder().all(proxy.to_string()).build();
            matcher.intercept(&url).ok_or(Error::config(ONLY_HTTP))
        };
        let proxy = config.proxy_url.as_ref().map(intercept).transpose()?;
        let connector = config.rustls_https_connector_with_connector(tcp(proxy)?);
        Ok(Self {
            url,
            connector: connector.map_err(describe)?,
        })
    }

    pub(crate) async fn dial(&self) -> Result<Sender, Error> {
        let connecting = self.connector.clone().oneshot(self.url.clone());
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, connecting)
            .await
            .map_err(|_| Error::TimedOut(CONNECTING))?
            .map_err(|error| Error::Connect(network_cause(&*error)))?;
        let (sender, connection) = http1::handshake(stream)
            .await
            .map_err(|_| Error::Disconnected)?;
        // It only moves the bytes of requests, and ends when the sender is dropped.
        tokio::spawn(connection);
        Ok(sender)
    }
}

/// A connection to `url`, through `HTTPS_PROXY` unless `NO_PROXY` names it or it is this machine's.
pub async fn connect_tcp(url: Uri) -> io::Result<TcpStream> {
    let proxy = Matcher::from_env().intercept(&url);
    let connector = tcp(proxy.filter(|_| !is_loopback(&url))).map_err(io::Error::other)?;
    Ok(connector.oneshot(url).await?.into_inner())
}

fn tcp(proxy: Option<Intercept>) -> Result<Tcp, Error> {
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    // With Nagle's algorithm, the first request waits 40 ms for the handshake's delayed ACK.
    direct.set_nodelay(true);

    let Some(proxy) = proxy else {
        return Ok(Tcp::new(direct.map_err(io::Error::other)));
    };
    if proxy.uri().scheme_str() != Some("http") {
        return Err(Error::config(ONLY_HTTP));
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(Tcp::new(tunnel.map_err(io::Error::other)))
}
