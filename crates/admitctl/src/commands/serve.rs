//! `admitctl serve`

use std::cell::RefCell;
use std::env;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use admission_background::{Queue, Service, Worker};
use admission_cluster::ApiServer;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Lookups, Phase};
use admission_install::cluster::crds::Crds;
use admission_runtime::{Endpoint, PathSecrets};
use admission_server::{CertificateOptions, Configuration, Loaded, Options};
use anyhow::{Context, Result, bail};

use crate::args::{ClusterArgs, Selection, SettingsArgs};
use crate::{Exit, terminal};

/// Time for a Service to stop sending connections to a Pod that is shutting down.
const DRAIN_DELAY_IN_A_POD: u16 = 5;

/// Host the webhooks over HTTPS, for development or for a cluster that cannot reach AWS
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl serve --context kind-dev --policies policies/ --record recorded/
  admitctl serve --cert tls.crt --key tls.key --address 0.0.0.0 --settings settings.yaml

It reads the functions' environment: ADMISSION_SETTINGS unless --settings is given,
ADMISSION_PATH_SECRETS, and their cluster access unless --kubeconfig or --context is given.
In a Pod with none of these, it looks up nodes as the Pod's service account.

It reloads the settings and the policies when their files change, and has /metrics for Prometheus.")]
pub struct Args {
    /// The address to listen on [default: 127.0.0.1, or 0.0.0.0 in a Pod]
    #[arg(long, value_name = "IP")]
    address: Option<IpAddr>,

    /// The port to listen on. 0 picks a free one
    #[arg(long, default_value_t = 9443)]
    port: u16,

    #[command(flatten)]
    certificate: CertificateArgs,

    /// Save each review and its answer below this folder, for `replay`. They hold whole objects
    #[arg(long, value_name = "FOLDER")]
    record: Option<PathBuf>,

    /// How long to go on accepting connections after SIGTERM [default: 0, or 5 in a Pod]
    #[arg(long, value_name = "SECONDS")]
    drain_delay: Option<u16>,

    /// The time from one sweep of the background rules, with its scan, to the next
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u16).range(1..=1800))]
    sweep_interval: u16,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Args)]
#[group(id = "certificate")]
struct CertificateArgs {
    /// The certificate chain, in PEM. Without it: cert-manager's, OLM's, or a self-signed one
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,

    /// Where to write the CA of a self-signed certificate
    #[arg(
        long,
        value_name = "FILE",
        default_value = "admitctl-ca.crt",
        conflicts_with = "cert"
    )]
    ca_out: PathBuf,

    /// A name or address for a self-signed certificate, beside localhost. Repeatable
    #[arg(long, value_name = "NAME", conflicts_with = "cert")]
    host: Vec<String>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let in_pod = is_set("KUBERNETES_SERVICE_HOST");
    if args.cluster.lookups().is_some() {
        let cluster = args.cluster.connect().await?;
        terminal::note(format_args!("Looking up nodes in {cluster}"));
    }
    let (address, drain_delay) = match in_pod {
        true => (Ipv4Addr::UNSPECIFIED, DRAIN_DELAY_IN_A_POD),
        false => (Ipv4Addr::LOCALHOST, 0),
    };
    let options = Options {
        address: SocketAddr::new(args.address.unwrap_or(address.into()), args.port),
        certificate: CertificateOptions {
            cert: args.certificate.cert,
            key: args.certificate.key,
            ca_out: args.certificate.ca_out,
            host: args.certificate.host,
        },
        record: args.record,
        drain_delay: Duration::from_secs(args.drain_delay.unwrap_or(drain_delay).into()),
        sweep_interval: Duration::from_secs(args.sweep_interval.into()),
    };
    let files = Files {
        settings: args.settings,
        webhooks: args.webhooks,
        cluster: args.cluster,
        in_pod,
        crds: RefCell::default(),
    };
    admission_server::serve(files, options).await?;
    Ok(Exit::Clean)
}

struct Files {
    settings: SettingsArgs,
    webhooks: Selection,
    cluster: ClusterArgs,
    in_pod: bool,
    crds: RefCell<Crds>,
}

impl Files {
    fn lookups(&self) -> Lookups<'_> {
        let has_functions_access = is_set("KUBECONFIG_SECRET_ARN") || is_set("EKS_CLUSTER_NAME");
        match self.cluster.lookups() {
            Some(given) => given,
            None if self.in_pod && !has_functions_access => Lookups::Kubeconfig(None, None),
            None => Lookups::Environment,
        }
    }
}

/// The first load is on the runtime, and the later ones are on a thread of their own.
fn wait_for<T>(future: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(future))
}

impl Configuration for Files {
    fn files(&self) -> Vec<PathBuf> {
        self.settings.files()
    }

    fn load(&self, queue: Arc<dyn Queue>, is_first: bool) -> Result<Loaded> {
        if let Some(file) = self.settings.empty_file().filter(|_| !is_first) {
            bail!("{} is empty. For the defaults, write {{}}", file.display());
        }
        let mut settings = self.settings.load()?;
        if !self.settings.has_file() {
            settings = settings_from_environment()?.with_policies(settings.policies().clone());
        }
        let lookups = self.lookups();
        let settings = wait_for(self.crds.borrow_mut().complete(settings, lookups));
        // Refuses a named webhook that has nothing to do. The first policies may be registered before
        // their files have arrived, so their functions are there in any case.
        settings.installed(&self.webhooks.named())?;
        let mut loaded = Loaded::default();
        for hook in self
            .webhooks
            .hooks()
            .into_iter()
            .filter(|it| settings.is_enabled(it))
        {
            let phase = webhooks::phase_of(hook);
            let reviewer = if phase == Some(Phase::Background)
                && settings.has_work(Phase::Background)
            {
                let api = match lookups {
                    Lookups::Kubeconfig(file, context) => ApiServer::from_kubeconfig(file, context),
                    _ => ApiServer::from_env(),
                };
                let worker = Worker::new(settings.background_work(lookups)?, api);
                let service = Arc::new(Service {
                    worker,
                    queue: queue.clone(),
                    needs_registration: false,
                });
                loaded.service = Some(service.clone());
                admission_background::webhook(service.worker.rules(), Some(service.clone()))?
            } else {
                settings.reviewer_with(hook, lookups)?
            };
            loaded
                .endpoints
                .push(Endpoint::new(reviewer, PathSecrets::from_env()?).into());
        }
        Ok(loaded)
    }

    fn is_outdated(&self) -> bool {
        wait_for(self.crds.borrow_mut().have_changed(self.lookups()))
    }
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
