//! Turns a source into a client.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use kube::client::{AuthError, ConfigExt};
use kube::config::{AuthInfo, ExecConfig};
use kube::{Client, Config};
use tokio::time::Instant;
use tower::{BoxError, ServiceBuilder};

use crate::aws::{self, Identity, Signer};
use crate::clock::Clock;
use crate::dial::Dialer;
use crate::flight::within;
use crate::pool::Pool;
use crate::source::{self, Source};
use crate::{Error, kubeconfig};

/// A client for a command-line tool, and what to call the cluster in front of the user.
#[derive(Clone)]
pub struct Connection {
    /// The client. It does not retry.
    pub client: Client,
    /// The kubeconfig context's name.
    pub context: String,
    /// The API server's URL.
    pub server: String,
}

/// Builds a client as kubectl would: from `kubeconfig`, else `KUBECONFIG`, else
/// `~/.kube/config`, else the pod's service account.
pub async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<Connection, Error> {
    // Long enough for a plugin that sends the user to a browser.
    let deadline = Instant::now() + Duration::from_secs(300);
    let source = Source::like_kubectl(kubeconfig.map(Into::into), context.map(Into::into));
    Ok(Opener::new(source).open(None, deadline).await?.connection)
}

/// Everything that one reading of the source gave.
pub(crate) struct Session {
    pub(crate) connection: Connection,
    pub(crate) signer: Option<Arc<Signer>>,
}

pub(crate) struct Opener {
    pub(crate) source: Source,
    pub(crate) in_lambda: bool,
    pub(crate) clock: Clock,
}

impl Opener {
    pub(crate) fn new(source: Source) -> Self {
        Self {
            source,
            in_lambda: crate::variable("AWS_LAMBDA_RUNTIME_API").is_some(),
            clock: Clock::system(),
        }
    }

    /// Reads the source. `kept` is used again if the source still names the same identity.
    pub(crate) async fn open(
        &self,
        kept: Option<Arc<Signer>>,
        deadline: Instant,
    ) -> Result<Session, Error> {
        crate::dial::install_crypto();
        let signer_for = |identity: Identity| {
            kept.filter(|signer| *signer.identity() == identity)
                .unwrap_or_else(|| Arc::new(Signer::new(identity, self.clock.clone())))
        };
        let (context, mut config) = match &self.source {
            Source::Files { paths, context } => {
                kubeconfig::select(kubeconfig::read(paths)?, context.as_deref(), self.in_lambda)?
            }
            Source::Secret { arn } => {
                let secret = aws::read_secret(arn);
                let text = within(deadline, "Secrets Manager", secret).await?;
                kubeconfig::select(kubeconfig::parse(&text)?, None, self.in_lambda)?
            }
            Source::Eks(eks) => {
                let signer = signer_for(Identity::clone(&eks.identity));
                let (endpoint, ca_data) = aws::locate(eks, &signer, deadline).await?;
                let config = source::eks_config(&endpoint, &ca_data)?;
                let name = eks.identity.cluster.clone();
                return build(name, &config, Some(signer), self.clock.clone());
            }
            Source::Pod => {
                let config = Config::incluster()
                    .map_err(|_| Error::config("no kubeconfig, and no service account"))?;
                ("in-cluster".to_owned(), config)
            }
            Source::Unset => {
                return Err(Error::config(
                    "no cluster is configured: set KUBECONFIG, KUBECONFIG_SECRET_ARN, \
                     or EKS_CLUSTER_NAME and EKS_ROLE_ARN",
                ));
            }
        };

        let identity = self.identity(&config.auth_info, deadline).await?;
        let signer = identity.map(signer_for);
        if signer.is_some() {
            config.auth_info.exec = None;
        }
        match program(&config.auth_info) {
            None => build(context, &config, signer, self.clock.clone()),
            Some(program) if self.in_lambda => Err(Error::Config(format!(
                "the kubeconfig needs the program {program:?}, which cannot run in Lambda"
            ))),
            Some(_) => {
                // kube runs the program while it builds the client, and blocks on it.
                let clock = self.clock.clone();
                let task =
                    tokio::task::spawn_blocking(move || build(context, &config, None, clock));
                let built = async {
                    task.await
                        .map_err(|_| Error::config("the exec plugin failed"))?
                };
                within(deadline, "the kubeconfig's exec plugin", built).await
            }
        }
    }

    /// The AWS identity to sign for in process, in place of running the `exec` program.
    async fn identity(
        &self,
        user: &AuthInfo,
        deadline: Instant,
    ) -> Result<Option<Identity>, Error> {
        let Some(exec) = &user.exec else {
            return Ok(None);
        };
        let parsed = parse(exec);
        if self.in_lambda {
            return parsed;
        }
        // On a workstation the real program knows more: SSO, profiles, flags that are newer.
        let Ok(Some(identity)) = parsed else {
            return Ok(None);
        };
        if identity.names_local_files {
            return Ok(None);
        }
        let own = identity.access.own_credentials();
        let own = within(deadline, "AWS credentials", own);
        Ok(own.await.is_ok().then_some(identity))
    }
}

fn parse(exec: &ExecConfig) -> Result<Option<Identity>, Error> {
    let env: Vec<_> = (exec.env.iter().flatten())
        .filter_map(|entry| Some((entry.get("name")?.clone(), entry.get("value")?.clone())))
        .collect();
    let args = exec.args.as_deref().unwrap_or_default();
    aws::parse_exec(exec.command.as_deref().unwrap_or_default(), args, &env)
}

/// The program that kube would run for this user.
fn program(user: &AuthInfo) -> Option<&str> {
    match (&user.exec, &user.auth_provider) {
        (Some(exec), _) => Some(exec.command.as_deref().unwrap_or_default()),
        (None, Some(provider)) => provider.config.get("cmd-path").map(String::as_str),
        (None, None) => None,
    }
}

fn build(
    context: String,
    config: &Config,
    signer: Option<Arc<Signer>>,
    clock: Clock,
) -> Result<Session, Error> {
    let describe = |error| describe(error, program(&config.auth_info));
    let authenticate = config.auth_layer().map_err(describe)?;
    let dialer = Dialer::new(config, describe)?;
    let pool = Arc::new(Pool::new(dialer, signer.clone(), clock));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(authenticate)
        .layer(config.extra_headers_layer().map_err(describe)?)
        .service_fn(move |request| {
            let reply = Arc::clone(&pool).send(request);
            reply.err_into::<BoxError>()
        });
    let connection = Connection {
        client: Client::new(service, config.default_namespace.clone()),
        context,
        server: config.cluster_url.to_string().trim_end_matches('/').into(),
    };
    Ok(Session { connection, signer })
}

/// kube's own texts quote a plugin's output, which is where the token is.
pub(crate) fn describe(error: kube::Error, program: Option<&str>) -> Error {
    let plugin = match program {
        Some(program) => format!("the kubeconfig's exec plugin {program:?}"),
        None => "the kubeconfig's exec plugin".to_owned(),
    };
    Error::Config(match error {
        kube::Error::InferKubeconfig(error) => return kubeconfig::describe(error),
        kube::Error::Auth(AuthError::AuthExecStart(error)) => {
            format!("{plugin} could not be started: {}", error.kind())
        }
        kube::Error::Auth(AuthError::AuthExecRun { out, .. }) => {
            format!("{plugin} failed with {}", out.status)
        }
        kube::Error::Auth(AuthError::AuthExecParse(_) | AuthError::ExecPluginFailed) => {
            format!("{plugin} printed no ExecCredential")
        }
        kube::Error::Auth(AuthError::ReadTokenFile(error, _)) => {
            format!("could not read the tokenFile: {}", error.kind())
        }
        kube::Error::RustlsTls(_) => "the CA, client certificate or key is not valid".to_owned(),
        _ => "the kubeconfig's user cannot be used".to_owned(),
    })
}
