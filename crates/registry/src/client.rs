//! One HTTP exchange, with no redirects and no credentials of its own.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use admission_cluster::{connect_tcp, find_cause, network_cause};
use admission_image::ImageError;
use bytes::Bytes;
use http::header::USER_AGENT;
use http::{HeaderMap, HeaderValue, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt, service_fn};
use url::Url;

use crate::address::{self, PrivateAddress};
use crate::limits::Limits;
use crate::{Result, unreadable};

/// Below the 60 s after which AWS's load balancers drop an idle connection by default.
const MOST_IDLE_TIME: Duration = Duration::from_secs(50);
/// It is shared among a host's addresses, so that a dead one leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);
const MOST_ERROR_BYTES: usize = 64 << 10;

type Tcp = BoxCloneSyncService<Uri, TokioIo<TcpStream>, BoxError>;
type Pool = hyper_util::client::legacy::Client<HttpsConnector<Tcp>, Full<Bytes>>;

/// Which addresses a request may go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Addresses {
    Public,
    Any,
}

#[derive(Clone)]
pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

#[derive(Default)]
pub(crate) struct Client {
    tls: OnceLock<ClientConfig>,
    pools: Mutex<Option<Pools>>,
}

/// They are apart, so that a connection to a private address never serves another kind of request.
struct Pools {
    public: Pool,
    any: Pool,
    last_used: SystemTime,
}

impl Client {
    /// Sends a request that is safe to repeat, and reads at most `most_bytes` of the reply.
    pub async fn send(
        &self,
        limits: &Limits,
        mut request: Request<Full<Bytes>>,
        addresses: Addresses,
        most_bytes: usize,
    ) -> Result<Reply> {
        let url = Url::parse(&request.uri().to_string()).map_err(unreadable)?;
        let host = authority(&url);
        let private = || {
            unreadable(format!(
                "{host} has a private address, and neither the policy nor the setting \
                 `registries` lists it"
            ))
        };
        // The connector does not ask its resolver about these.
        let is_private = address::literal(&url).is_some_and(|it| !address::is_public(it));
        if is_private && addresses == Addresses::Public {
            return Err(private());
        }

        let agent = concat!("lambda-admission/", env!("CARGO_PKG_VERSION"));
        (request.headers_mut()).insert(USER_AGENT, HeaderValue::from_static(agent));
        let _permit = limits.start_request().await?;
        let pool = self.pool(addresses);
        let response = match pool.request(request.clone()).await {
            // A kept connection may have been closed by the other side.
            Err(error) if !error.is_connect() => pool.request(request).await,
            response => response,
        };
        let lost = || ImageError::Unavailable(format!("the connection to {host} was lost"));
        let (head, mut frames) = match response {
            Ok(response) => response.into_parts(),
            Err(error) if find_cause::<PrivateAddress>(&error).is_some() => return Err(private()),
            Err(error) if error.is_connect() => {
                let reason = format!("could not connect to {host}: {}", network_cause(&error));
                return Err(ImageError::Unavailable(reason));
            }
            Err(_) => return Err(lost()),
        };

        let mut body = Vec::new();
        while let Some(frame) = frames.frame().await {
            let data = frame.map_err(|_| lost())?.into_data().unwrap_or_default();
            limits.count_bytes(data.len())?;
            body.extend_from_slice(&data);
            if !head.status.is_success() && body.len() > MOST_ERROR_BYTES {
                break;
            }
            if body.len() > most_bytes {
                let limit = most_bytes >> 20;
                return Err(unreadable(format!(
                    "a reply from {host} is over {limit} MiB"
                )));
            }
        }
        Ok(Reply {
            status: head.status,
            headers: head.headers,
            body: body.into(),
        })
    }

    /// hyper ages connections by the monotonic clock, which may stall while Lambda freezes the
    /// process. So all are dropped after a pause by the wall clock.
    fn pool(&self, addresses: Addresses) -> Pool {
        let mut kept = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|it| {
            !it.last_used
                .elapsed()
                .is_ok_and(|idle| idle < MOST_IDLE_TIME)
        });
        let pools = kept.get_or_insert_with(|| Pools {
            public: self.new_pool(public_connector()),
            any: self.new_pool(listed_connector()),
            last_used: SystemTime::now(),
        });
        pools.last_used = SystemTime::now();
        match addresses {
            Addresses::Public => pools.public.clone(),
            Addresses::Any => pools.any.clone(),
        }
    }

    fn new_pool(&self, tcp: Tcp) -> Pool {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(self.tls.get_or_init(tls_config).clone())
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_idle_timeout(MOST_IDLE_TIME)
            .pool_timer(hyper_util::rt::TokioTimer::new())
            .build(connector)
    }
}

/// A URL's host, with its port unless that is the default.
pub(crate) fn authority(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

/// It trusts the system's authorities, or those in `SSL_CERT_FILE`.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but aws-lc is slow to start"
)]
fn tls_config() -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

/// It uses no proxy, which would choose the address itself.
fn public_connector() -> Tcp {
    let resolver = service_fn(|name: Name| address::resolve_public(name.as_str().to_owned()));
    let mut connector = HttpConnector::new_with_resolver(resolver);
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    Tcp::new(connector.map_err(BoxError::from))
}

/// It honours `HTTPS_PROXY` and `NO_PROXY`.
fn listed_connector() -> Tcp {
    Tcp::new(
        service_fn(connect_tcp)
            .map_response(TokioIo::new)
            .map_err(BoxError::from),
    )
}
