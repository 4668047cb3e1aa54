//! Reads a kubeconfig, and picks the context.

use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;

use kube::config::{AuthInfo, Config, Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use crate::Error;

/// Merges the files. As with kubectl, one of several may be missing.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Kubeconfig, Error> {
    let any_exists = paths.iter().any(|path| path.exists());
    paths
        .iter()
        .filter(|path| path.exists() || !any_exists)
        .try_fold(Kubeconfig::default(), |merged, path| {
            merged.merge(Kubeconfig::read_from(path)?)
        })
        .map_err(describe)
}

pub(crate) fn parse(text: &str) -> Result<Kubeconfig, Error> {
    Kubeconfig::from_yaml(text.trim_start_matches('\u{feff}')).map_err(describe)
}

/// The name of the context to use, and its configuration.
pub(crate) fn select(
    mut kubeconfig: Kubeconfig,
    wanted: Option<&str>,
    in_lambda: bool,
) -> Result<(String, Config), Error> {
    let current = kubeconfig.current_context.take();
    let current = current.as_deref().filter(|name| !name.is_empty());
    let name = match (wanted.or(current), kubeconfig.contexts.as_slice()) {
        (_, []) => return Err(Error::config("the kubeconfig has no context")),
        // Asking the wrong cluster gives confident wrong answers.
        (_, several @ [_, _, ..]) if in_lambda => {
            return Err(Error::Config(format!(
                "the kubeconfig has {} contexts, and must have one \
                 (kubectl config view --minify --flatten)",
                several.len()
            )));
        }
        (Some(name), _) => name.to_owned(),
        (None, [only]) => only.name.clone(),
        (None, _) => return Err(Error::config("the kubeconfig has no current-context")),
    };
    kubeconfig.current_context = Some(name.clone());
    let names_a_proxy = (kubeconfig.clusters.iter())
        .filter_map(|named| named.cluster.as_ref())
        .any(|cluster| cluster.proxy_url.is_some());
    let mut config = Config::try_from(kubeconfig).map_err(describe)?;
    // As with kubectl, HTTPS_PROXY does not apply to this machine.
    if !names_a_proxy && is_loopback(&config.cluster_url) {
        config.proxy_url = None;
    }
    settle_token(&mut config.auth_info)?;
    Ok((name, config))
}

/// Whether it names this machine, which no proxy is for.
pub fn is_loopback(url: &http::Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// A token that was pasted or piped often ends in a newline, on which kube panics.
fn settle_token(user: &mut AuthInfo) -> Result<(), Error> {
    let text = match (&user.token, &user.token_file) {
        (Some(token), _) => token.expose_secret().to_owned(),
        // It is read again after a 401.
        (None, Some(path)) => fs::read_to_string(path).map_err(|error| {
            Error::Config(format!("could not read the tokenFile: {}", error.kind()))
        })?,
        (None, None) => return Ok(()),
    };
    let token = text.trim();
    if token.contains(char::is_control) {
        return Err(Error::config(
            "the kubeconfig's token is not one line of text",
        ));
    }
    user.token = (!token.is_empty()).then(|| token.into());
    Ok(())
}

/// kube's own texts quote the lines around a syntax error, and the bytes of a bad key.
pub(crate) fn describe(error: KubeconfigError) -> Error {
    let unreadable = |what| format!("the kubeconfig's {what} could not be loaded");
    Error::Config(match error {
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => format!("the kubeconfig is not valid at line {}", at.line()),
            None => "the kubeconfig is not valid YAML".to_owned(),
        },
        KubeconfigError::ReadConfig(error, path) => {
            let (path, cause) = (path.display(), error.kind());
            format!("could not read the kubeconfig {path}: {cause}")
        }
        KubeconfigError::LoadContext(name) => format!("the kubeconfig has no context {name:?}"),
        KubeconfigError::LoadClusterOfContext(name) => {
            format!("the kubeconfig has no cluster {name:?}")
        }
        KubeconfigError::MissingClusterUrl | KubeconfigError::ParseClusterUrl(_) => {
            "the kubeconfig's server is not a URL".to_owned()
        }
        KubeconfigError::ParseProxyUrl(_) | KubeconfigError::ParseNoProxy(_) => {
            "proxy-url, HTTPS_PROXY or NO_PROXY is not valid".to_owned()
        }
        KubeconfigError::LoadCertificateAuthority(_) | KubeconfigError::ParseCertificates(_) => {
            unreadable("certificate-authority")
        }
        KubeconfigError::LoadClientCertificate(_) => unreadable("client-certificate"),
        KubeconfigError::LoadClientKey(_) => unreadable("client-key"),
        _ => "the kubeconfig's documents cannot be merged".to_owned(),
    })
}
