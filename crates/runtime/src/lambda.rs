//! Runs an endpoint as an AWS Lambda function.

mod event;
mod settings;

use std::convert::Infallible;
use std::process::ExitCode;
use std::time::SystemTime;
use std::{env, io};

use admission::{Reviewer, Settings, SettingsError, Webhook, WebhookSpec};
use http::StatusCode;
use lambda_http::{LambdaEvent, lambda_runtime, service_fn};
use tracing::Level;
use tracing_subscriber::fmt::writer::MakeWriterExt;

use self::event::{Event, Reply};
use self::settings::Unusable;
use crate::subscriber::TARGET;
use crate::{Endpoint, MAX_BODY_BYTES, PathSecrets, PathSecretsError, init_logging};

const NOT_HTTP: &str = "the event is not an API Gateway request in payload format 2.0";

#[derive(Debug, thiserror::Error)]
enum Fatal {
    #[error(transparent)]
    Settings(#[from] Unusable),
    #[error(transparent)]
    PathSecrets(#[from] PathSecretsError),
    #[error(
        "AWS_LAMBDA_RUNTIME_API is not set: this program is a Lambda bootstrap. \
         To run the webhooks without Lambda, use `admitctl serve`"
    )]
    NotInLambda,
    #[error("cannot start the async runtime: {0}")]
    AsyncRuntime(#[from] io::Error),
    #[error("the Lambda runtime failed: {0}")]
    LambdaRuntime(#[from] lambda_http::Error),
}

/// A function's whole `main`: reads the environment, builds the webhook, and serves it for good.
pub fn run<W: Webhook>(build: impl FnOnce(W::Settings) -> W) -> ExitCode {
    run_dynamic(&W::SPEC, |settings| Reviewer::new(settings, build))
}

/// As [`run`], for a function that builds its own [`Reviewer`].
pub fn run_dynamic(
    spec: &WebhookSpec,
    build: impl FnOnce(&Settings) -> Result<Reviewer, SettingsError>,
) -> ExitCode {
    init_logging(io::stderr.with_max_level(Level::ERROR).or_else(io::stdout));
    let webhook = spec.function;
    let Err(fatal) = start(|| settings::load(webhook, build)) else {
        return ExitCode::SUCCESS;
    };
    tracing::error!(target: TARGET, webhook, cause = fatal.to_string());
    ExitCode::FAILURE
}

fn start(build: impl FnOnce() -> Result<Reviewer, Unusable>) -> Result<(), Fatal> {
    keep_large_buffers();
    // Lambda hands a process one call at a time, so more threads would only slow its start.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let endpoint = Endpoint::new(build()?, PathSecrets::from_env()?);
        if env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
            return Err(Fatal::NotInLambda);
        }
        Ok(lambda_runtime::run(service_fn(|event| invoke(&endpoint, event))).await?)
    })
}

/// glibc gives a large buffer back to the kernel after each call, and faults its pages in again
/// during the next. Freeing one that was never touched raises that threshold: see mallopt(3).
fn keep_large_buffers() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(
        MAX_BODY_BYTES,
    )));
}

async fn invoke(endpoint: &Endpoint, event: LambdaEvent<Event>) -> Result<Reply, Infallible> {
    let (mut payload, context) = event.into_parts();
    let time_left = context
        .deadline()
        .duration_since(SystemTime::now())
        .unwrap_or_default();
    let body = payload.take_body();
    let response = match payload.call(&body, time_left) {
        Some(call) => endpoint.respond(call).await,
        None => endpoint.refuse(StatusCode::BAD_REQUEST, NOT_HTTP),
    };
    Ok(response.into())
}
