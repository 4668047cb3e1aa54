//! Why a lookup failed.

use std::error::Error as StdError;
use std::{io, iter};

use http::StatusCode;

/// Why the cluster, or AWS, could not be asked.
///
/// Its text is shown to whoever was denied. So it is put together here from fixed words, status
/// codes and names from the configuration, and never wraps a library's error: those quote
/// kubeconfigs, plugin output and response bodies.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The environment, the kubeconfig or a plugin that it names cannot be used.
    #[error("{0}")]
    Config(String),
    /// An AWS service failed or refused.
    #[error("{action} failed: {cause}")]
    Aws {
        /// The IAM action.
        action: &'static str,
        /// AWS's error code, or what happened on the way.
        cause: String,
    },
    /// No connection could be made.
    #[error("could not connect to the API server: {0}")]
    Connect(String),
    /// A connection was made, and broke.
    #[error("the connection to the API server was lost")]
    Disconnected,
    /// The deadline passed while waiting for what is named.
    #[error("timed out waiting for {0}")]
    TimedOut(&'static str),
    /// The API server does not know the caller.
    #[error("the API server rejected the credentials (401)")]
    Unauthorized,
    /// The caller lacks the permission that is named.
    #[error("missing permission to {0} (403)")]
    Forbidden(String),
    /// The API server has no such resource or namespace.
    #[error("the API server has no {0} (404)")]
    NotServed(String),
    /// Any other refusal.
    #[error("the API server answered {0}")]
    Status(StatusCode),
    /// The reply is over the size limit.
    #[error("the API server's reply is too large")]
    TooLarge,
    /// The reply is not what was asked for.
    #[error("the API server's reply could not be read")]
    Unreadable,
}

impl Error {
    pub(crate) fn config(text: impl Into<String>) -> Self {
        Self::Config(text.into())
    }
}

/// The first `T` among an error and its sources.
pub fn find_cause<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    chain(error).find_map(|link| link.downcast_ref())
}

fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // `io::Error::source` skips the error that it wraps.
    iter::successors(Some(error), |&link| {
        match link.downcast_ref::<io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as _),
            None => link.source(),
        }
    })
}

/// Says what went wrong on the network, without the addresses and names in the original.
pub fn network_cause(error: &(dyn StdError + 'static)) -> String {
    use rustls::{CertificateError as Certificate, Error as Tls};

    let cause = match find_cause::<Tls>(error) {
        Some(Tls::InvalidCertificate(fault)) => match fault {
            Certificate::Expired | Certificate::ExpiredContext { .. } => {
                "its certificate has expired"
            }
            Certificate::NotValidForName | Certificate::NotValidForNameContext { .. } => {
                "its certificate is for another name"
            }
            Certificate::UnknownIssuer | Certificate::BadSignature => {
                "its certificate is not signed by a trusted CA"
            }
            _ => "its certificate is not valid",
        },
        Some(_) => "the TLS handshake failed",
        // hyper-util tells a failed resolution apart only by this text.
        None if chain(error).any(|link| link.to_string() == "dns error") => {
            "its name does not resolve"
        }
        // The outer ones only wrap it.
        None => match chain(error)
            .filter_map(|link| link.downcast_ref::<io::Error>())
            .last()
        {
            Some(io) => return io.kind().to_string(),
            None => "the connection failed",
        },
    };
    cause.to_owned()
}
