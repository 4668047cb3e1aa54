//! Puts a webhook on the network: HTTP checks, the deadline, the log line, and AWS Lambda on top.

mod deadline;
mod endpoint;
mod lambda;
mod log;
mod path_secrets;
mod subscriber;

pub use endpoint::{Call, Endpoint, MAX_BODY_BYTES};
pub use lambda::{run, run_dynamic};
pub use path_secrets::{PathSecrets, PathSecretsError};
pub use subscriber::init_logging;
