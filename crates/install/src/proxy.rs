//! A connection to an endpoint, through `HTTPS_PROXY` unless `NO_PROXY` names it.

use std::io;

use admission_cluster::is_loopback;
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower::ServiceExt;

pub async fn connect(url: Uri) -> io::Result<TokioIo<TcpStream>> {
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    let Some(proxy) = Matcher::from_env()
        .intercept(&url)
        .filter(|_| !is_loopback(&url))
    else {
        return direct.oneshot(url).await.map_err(io::Error::other);
    };
    if proxy.uri().scheme_str() != Some("http") {
        return Err(io::Error::other("only an http:// proxy can be used"));
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    tunnel.oneshot(url).await.map_err(io::Error::other)
}
