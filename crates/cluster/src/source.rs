//! Where the cluster's address and the credentials come from.

use std::env;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::aws::{Eks, Identity};
use crate::{Error, variable};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    /// Kubeconfig files, merged as kubectl merges them.
    Files {
        paths: Vec<PathBuf>,
        context: Option<String>,
    },
    /// A whole kubeconfig in Secrets Manager.
    Secret {
        arn: String,
    },
    Eks(Eks),
    /// The service account of the pod that this runs in.
    Pod,
    Unset,
}

impl Source {
    /// A function's sources: the first match wins.
    pub(crate) fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        if let Some(list) = variable("KUBECONFIG") {
            Self::Files {
                paths: split_paths(&list),
                context: None,
            }
        } else if let Some(arn) = variable("KUBECONFIG_SECRET_ARN") {
            Self::Secret { arn }
        } else if let Some(cluster) = variable("EKS_CLUSTER_NAME") {
            Self::Eks(Eks {
                identity: Box::new(Identity {
                    cluster,
                    role: variable("EKS_ROLE_ARN"),
                    external_id: variable("EKS_EXTERNAL_ID"),
                    ..Identity::default()
                }),
                endpoint: variable("EKS_ENDPOINT"),
                ca_data: variable("EKS_CA_DATA"),
            })
        } else {
            Self::Unset
        }
    }

    /// A command-line tool's sources, in kubectl's order.
    pub(crate) fn like_kubectl(path: Option<PathBuf>, context: Option<String>) -> Self {
        let paths = match (path, variable("KUBECONFIG")) {
            (Some(path), _) => vec![path],
            (None, Some(list)) => split_paths(&list),
            (None, None) => {
                let default = env::home_dir().unwrap_or_default().join(".kube/config");
                let in_pod = variable("KUBERNETES_SERVICE_HOST").is_some();
                if in_pod && context.is_none() && !default.exists() {
                    return Self::Pod;
                }
                vec![default]
            }
        };
        Self::Files { paths, context }
    }
}

fn split_paths(list: &str) -> Vec<PathBuf> {
    env::split_paths(list)
        .filter(|path| !path.as_os_str().is_empty())
        .collect()
}

/// The client configuration for an endpoint and CA as DescribeCluster returns them.
pub(crate) fn eks_config(endpoint: &str, ca_data: &str) -> Result<kube::Config, Error> {
    let url = endpoint
        .parse()
        .ok()
        .filter(|url: &http::Uri| url.scheme_str() == Some("https"))
        .ok_or_else(|| Error::config("EKS_ENDPOINT is not an https URL"))?;
    let roots = certificates(ca_data)
        .ok_or_else(|| Error::config("EKS_CA_DATA is not the base64 of PEM certificates"))?;
    let mut config = kube::Config::new(url);
    config.root_cert = Some(roots);
    Ok(config)
}

/// Every certificate in the bundle: it holds two while EKS rotates a cluster's CA.
fn certificates(ca_data: &str) -> Option<Vec<Vec<u8>>> {
    let unwrapped: String = ca_data.split_whitespace().collect();
    let pem = STANDARD.decode(unwrapped).ok()?;
    CertificateDer::pem_slice_iter(&pem)
        .map(|der| Some(der.ok()?.to_vec()))
        .collect::<Option<Vec<_>>>()
        .filter(|roots| !roots.is_empty())
}
