//! Puts a webhook on the network: HTTP checks, the deadline, the log line, and AWS Lambda on top.
//!
//! The main type is [`Endpoint`], which answers a [`Call`] from any server. [`run`] serves one on Lambda.
//!
//! Invariants:
//!
//! - Once the body is an AdmissionReview, the reply is HTTP 200 with the request's uid.
//! - The path secret is checked before the body is parsed.
//! - No log line holds a value of the object, or any part of the URL.

mod deadline;
mod endpoint;
mod lambda;
mod log;
mod path_secrets;
mod subscriber;

pub use endpoint::{Call, Endpoint, MAX_BODY_BYTES};
pub use lambda::{run, run_dynamic, run_with_other_events};
pub use log::{count_held_deletions, count_policy_results};
pub use path_secrets::{PathSecrets, PathSecretsError};
pub use subscriber::{TARGET as LOG_TARGET, init_logging};
