//! `admission-runtime`

use std::error::Error;
use std::fmt::Debug;
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use admission::Reviewer;
use admission_runtime::{
    Call, Endpoint, MAX_BODY_BYTES, PathSecrets, PathSecretsError, init_logging, run,
};

use crate::webhook::Widgets;

fn main_function() -> ExitCode {
    init_logging(std::io::stdout);
    run(|_| Widgets)
}

fn endpoint(endpoint: &Endpoint) -> impl Future<Output = http::Response<String>> + Send {
    let _: usize = MAX_BODY_BYTES;
    let _: fn(Reviewer, PathSecrets) -> Endpoint = Endpoint::new;
    let _: fn(&Endpoint) -> &Reviewer = Endpoint::reviewer;
    let _: fn(&Endpoint, &str) -> bool = Endpoint::serves;
    implements!(Endpoint: Debug + Send + Sync);
    implements!(Call<'_>: Copy + Send + Sync);
    endpoint.respond(Call {
        method: "POST",
        path: "/validate",
        query: "timeout=10s",
        content_type: Some("application/json"),
        body: b"{}",
        time_left: Some(Duration::ZERO),
    })
}

fn path_secrets() {
    let _: fn() -> Result<PathSecrets, PathSecretsError> = PathSecrets::from_env;
    let _: fn(&PathSecrets, &str, &str) -> bool = PathSecrets::admits;
    implements!(PathSecrets: Clone + Debug + Default + FromStr<Err = PathSecretsError>);
    implements!(PathSecretsError: Error + Send + Sync);
}
