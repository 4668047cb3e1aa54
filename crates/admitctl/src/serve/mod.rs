//! `admitctl serve`

mod certificate;
mod connections;
mod intake;
mod lane;
mod outlet;
mod recorder;
mod remarks;
mod review_log;
mod routes;

use std::env;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use admission_runtime::{Endpoint, PathSecrets};
use anyhow::{Context, Result};
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use self::connections::Connections;
use self::recorder::Recorder;
use self::remarks::Remarks;
use self::review_log::ReviewLog;
use self::routes::Routes;
use crate::connection::ClusterArgs;
use crate::settings::{SettingsArgs, SettingsFile};
use crate::webhooks::{Lookups, Selection};
use crate::{Outcome, terminal, tls};

/// Time for a Service to stop sending connections to a Pod that is shutting down.
const DRAIN_DELAY_IN_A_POD: u16 = 5;

/// Host the webhooks over HTTPS, for development or for a cluster that cannot reach AWS
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl serve --context kind-dev --record recorded/
  admitctl serve --cert tls.crt --key tls.key --address 0.0.0.0 --settings settings.yaml

It reads the functions' environment: ADMISSION_SETTINGS unless --settings is given,
ADMISSION_PATH_SECRETS, and their cluster access unless --kubeconfig or --context is given.
In a Pod with none of these, it looks up nodes as the Pod's service account.")]
pub struct Args {
    /// The address to listen on [default: 127.0.0.1, or 0.0.0.0 in a Pod]
    #[arg(long, value_name = "IP")]
    address: Option<IpAddr>,

    /// The port to listen on. 0 picks a free one
    #[arg(long, default_value_t = 9443)]
    port: u16,

    #[command(flatten)]
    certificate: certificate::Args,

    /// Save each review and its answer below this folder, for `replay`. They hold whole objects
    #[arg(long, value_name = "FOLDER")]
    record: Option<PathBuf>,

    /// How long to go on accepting connections after SIGTERM [default: 0, or 5 in a Pod]
    #[arg(long, value_name = "SECONDS")]
    drain_delay: Option<u16>,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<Outcome> {
    let in_pod = is_set("KUBERNETES_SERVICE_HOST");
    let remarks = Remarks::new()?;
    let routes = Routes::new(
        endpoints(&args, in_pod).await?,
        args.record.map(Recorder::new).transpose()?,
        remarks.clone(),
    )?;

    // Before the certificate, so that a second start by mistake leaves the first one's CA alone.
    let default_address = if in_pod {
        Ipv4Addr::UNSPECIFIED
    } else {
        Ipv4Addr::LOCALHOST
    };
    let address =
        std::net::SocketAddr::new(args.address.unwrap_or(default_address.into()), args.port);
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    let tls = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(args.certificate.load(&remarks)?);

    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let delay = args
        .drain_delay
        .unwrap_or(if in_pod { DRAIN_DELAY_IN_A_POD } else { 0 });
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let log = Arc::new(ReviewLog::new(remarks.clone())?);
    admission_runtime::init_logging(log.clone());
    remarks.note(format!("Listening on https://{}", listener.local_addr()?));
    Connections::new(Arc::new(tls).into(), routes, remarks.clone())
        .serve(listener, stop, Duration::from_secs(delay.into()))
        .await;
    log.finish().await;
    remarks.flush().await;
    Ok(Outcome::Clean)
}

async fn endpoints(args: &Args, in_pod: bool) -> Result<Vec<Endpoint>> {
    let settings = args.settings.load_or(settings_from_environment)?;
    let lookups = match args.cluster.lookups() {
        Some(given) => {
            terminal::note(format_args!(
                "Looking up nodes in {}",
                args.cluster.connect().await?
            ));
            given
        }
        None if in_pod
            && !["KUBECONFIG_SECRET_ARN", "EKS_CLUSTER_NAME"]
                .into_iter()
                .any(is_set) =>
        {
            Lookups::Kubeconfig(None, None)
        }
        None => Lookups::Environment,
    };
    (args.webhooks.hooks().into_iter())
        .map(|hook| {
            Ok(Endpoint::new(
                hook.reviewer_with(&settings, lookups)?,
                PathSecrets::from_env()?,
            ))
        })
        .collect()
}

fn settings_from_environment() -> Result<SettingsFile> {
    let json = env::var_os("ADMISSION_SETTINGS").unwrap_or_default();
    let read = || match json.as_encoded_bytes().trim_ascii() {
        [] => SettingsFile::from_value(serde_json::Value::Null),
        json => SettingsFile::from_value(serde_json::from_slice(json)?),
    };
    read().context("bad settings in ADMISSION_SETTINGS")
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
