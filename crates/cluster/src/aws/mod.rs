//! What is asked of AWS: an assumed role, a secret, a cluster's address. None of it is set up
//! until a source needs it.

mod eks;
mod exec;
mod json_api;
mod sdk;
mod secret;
mod signer;
mod sigv4;
mod token;

pub(crate) use eks::{Eks, locate};
pub use exec::{Identity, parse_exec};
pub use json_api::JsonAction;
pub use sdk::http_client;
pub use secret::read_secret;
pub(crate) use signer::Signer;
