//! Reaches a Kubernetes API server from outside the cluster: with no service account, no `aws`
//! binary, a process that may be frozen for hours, and a deadline.
//!
//! The main type is [`ApiServer`]. A command-line tool gets a plain kube client from [`connect`].
//!
//! Invariants:
//!
//! - Every request ends by its deadline, and no failure is remembered past it.
//! - Every read is a consistent one, never from a cache that may lag.
//! - No [`Error`] quotes a credential, a kubeconfig or the body of a reply.
//!
//! A lookup passes through these layers, from the top:
//!
//! | Module | Job |
//! | --- | --- |
//! | `api` | Typed, paged reads and compare-and-swap writes |
//! | `link` | The deadline, retries, and starting afresh after a 401 |
//! | `source`, `kubeconfig`, `session` | Find the cluster and the credentials, and build a client |
//! | `pool`, `dial` | Connections, aged by the wall clock |
//! | `aws` | Assumed roles, EKS tokens, secrets |

mod api;
mod aws;
mod clock;
mod dial;
mod error;
mod flight;
mod kubeconfig;
mod link;
mod pool;
mod session;
mod sharing;
mod source;
#[cfg(test)]
mod tests;

pub use api::{ApiServer, Collection, next_page_size};
pub use aws::{JsonAction, http_client, parse_exec, read_secret};
pub use dial::connect_tcp;
pub use error::{Error, find_cause, network_cause};
pub use kubeconfig::is_loopback;
pub use session::{Connection, connect};
pub use sharing::SharedReads;

/// An environment variable. CloudFormation passes unset parameters as empty strings.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
