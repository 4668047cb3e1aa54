//! Runs an endpoint as an AWS Lambda function.

mod event;
mod settings;

use std::convert::Infallible;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};
use std::{env, io, panic};

use admission::{Reviewer, Settings, SettingsError, Webhook, WebhookSpec};
use http::StatusCode;
use lambda_http::lambda_runtime::{Context, Runtime};
use lambda_http::{LambdaEvent, service_fn};
use serde_json::{Value, json};
use tokio::runtime::LocalOptions;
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
pub fn run<W: Webhook>(build: fn(W::Settings) -> W) -> ExitCode {
    run_dynamic(&W::SPEC, move |settings| Reviewer::new(settings, build))
}

/// As [`run`], for a function that builds its own [`Reviewer`].
pub fn run_dynamic(
    spec: &'static WebhookSpec,
    build: impl FnOnce(&Settings) -> Result<Reviewer, SettingsError> + 'static,
) -> ExitCode {
    run_main(spec, async move {
        let endpoint = endpoint_of(settings::load(spec.function, build)?)?;
        let answer = |event: LambdaEvent<Event>| async {
            let (payload, context) = event.into_parts();
            Ok::<_, Infallible>(respond(&endpoint, payload, time_left(&context)).await)
        };
        Ok(Runtime::new(service_fn(answer)).run().await?)
    })
}

/// As [`run_dynamic`], for a function that is also invoked with events other than HTTP requests.
///
/// `build` also gives a state. `handle` takes that, such an event, and the time that is left. Its
/// error fails the invocation.
pub fn run_with_other_events<State: 'static>(
    spec: &'static WebhookSpec,
    build: fn(&Settings) -> Result<(Reviewer, State), SettingsError>,
    handle: impl AsyncFn(&State, Value, Duration) -> Result<Value, String> + 'static,
) -> ExitCode {
    run_main(spec, async move {
        let (reviewer, state) = settings::load(spec.function, build)?;
        let endpoint = endpoint_of(reviewer)?;
        let answer = |event: LambdaEvent<Value>| async {
            let (payload, context) = event.into_parts();
            if payload.get("requestContext").is_none() {
                return handle(&state, payload, time_left(&context)).await;
            }
            let request = serde_json::from_value(payload).map_err(|_| NOT_HTTP.to_owned())?;
            Ok(json!(
                respond(&endpoint, request, time_left(&context)).await
            ))
        };
        Ok(Runtime::new(service_fn(answer)).run().await?)
    })
}

fn run_main(
    spec: &WebhookSpec,
    serve: impl Future<Output = Result<(), Fatal>> + 'static,
) -> ExitCode {
    init_logging(io::stderr.with_max_level(Level::ERROR).or_else(io::stdout));
    keep_large_buffers();
    let Err(fatal) = run_as_task(serve) else {
        return ExitCode::SUCCESS;
    };
    tracing::error!(target: TARGET, webhook = spec.function, cause = fatal.to_string());
    ExitCode::FAILURE
}

/// tokio makes a system call each time that it wakes the future of `block_on`, and none for a task.
fn run_as_task(serve: impl Future<Output = Result<(), Fatal>> + 'static) -> Result<(), Fatal> {
    // Lambda hands a process one call at a time, so more threads would only slow its start.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build_local(LocalOptions::default())?;
    let ended = runtime.block_on(runtime.spawn_local(serve));
    ended.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
}

fn endpoint_of(reviewer: Reviewer) -> Result<Endpoint, Fatal> {
    let endpoint = Endpoint::new(reviewer, PathSecrets::from_env()?);
    match env::var_os("AWS_LAMBDA_RUNTIME_API") {
        Some(_) => Ok(endpoint),
        None => Err(Fatal::NotInLambda),
    }
}

/// glibc gives a large buffer back to the kernel after each call, and faults its pages in again
/// during the next. Freeing one that was never touched raises that threshold: see mallopt(3).
fn keep_large_buffers() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(
        MAX_BODY_BYTES,
    )));
}

fn time_left(context: &Context) -> Duration {
    let left = context.deadline().duration_since(SystemTime::now());
    left.unwrap_or_default()
}

async fn respond(endpoint: &Endpoint, mut payload: Event, time_left: Duration) -> Reply {
    let body = payload.take_body();
    let response = match payload.call(&body, time_left) {
        Some(call) => endpoint.respond(call).await,
        None => endpoint.refuse(StatusCode::BAD_REQUEST, NOT_HTTP),
    };
    response.into()
}
