//! The serving certificate: given, found or made, and reloaded when its files change.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use admission_install::tls;
use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::diagnostics;

/// Where cert-manager's users and OLM mount a pair, less `.crt` and `.key`.
const MOUNTED: [&str; 2] = [
    "/tmp/k8s-webhook-server/serving-certs/tls",
    "/apiserver.local.config/certificates/apiserver",
];
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// A certificate and key in files. Without them, a mounted pair is used, or else a self-signed one.
pub struct CertificateOptions {
    /// The certificate chain, in PEM.
    pub cert: Option<PathBuf>,
    /// The private key, in PEM.
    pub key: Option<PathBuf>,
    /// Where the CA of a self-signed certificate goes.
    pub ca_out: PathBuf,
    /// A self-signed certificate's names, beside localhost.
    pub host: Vec<String>,
}

#[derive(Debug)]
pub struct Certificate(RwLock<Arc<CertifiedKey>>);

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let current = self.0.read().unwrap_or_else(PoisonError::into_inner);
        Some(current.clone())
    }
}

impl CertificateOptions {
    pub(crate) fn load(self) -> Result<Arc<Certificate>> {
        let serving = |key| Arc::new(Certificate(RwLock::new(Arc::new(key))));
        let given = self.cert.zip(self.key);
        let given = given.map(|(cert, key)| Files { cert, key });
        let Some(files) = given.or_else(|| Files::first_of(&MOUNTED.map(Path::new))) else {
            return self_signed(self.host, &self.ca_out).map(serving);
        };
        let certificate = serving(files.load()?);
        diagnostics::note(format!("Using the certificate {}", files.cert.display()));
        tokio::spawn(reload(files, certificate.clone()));
        Ok(certificate)
    }
}

struct Files {
    cert: PathBuf,
    key: PathBuf,
}

impl Files {
    fn first_of(stems: &[&Path]) -> Option<Self> {
        let pair = |stem: &&Path| Self {
            cert: stem.with_extension("crt"),
            key: stem.with_extension("key"),
        };
        stems.iter().map(pair).find(|files| files.cert.exists())
    }

    fn load(&self) -> Result<CertifiedKey> {
        let load = || -> Result<_> {
            let chain = tls::certificates(&fs::read(&self.cert)?)?;
            let key = PrivateKeyDer::from_pem_file(&self.key).context("cannot read the key")?;
            Ok(CertifiedKey::from_der(chain, key, &tls::provider())?)
        };
        let (cert, key) = (self.cert.display(), self.key.display());
        load().with_context(|| format!("cannot use the certificate {cert} with the key {key}"))
    }
}

/// Polls, because the kubelet swaps a Secret's files through links that file watchers lose.
async fn reload(files: Files, certificate: Arc<Certificate>) {
    let mut was_broken = false;
    loop {
        tokio::time::sleep(RELOAD_INTERVAL).await;
        let loaded = files.load();
        if let (Err(error), false) = (&loaded, was_broken) {
            diagnostics::warn(format!("keeping the previous certificate: {error:#}"));
        }
        was_broken = loaded.is_err();
        let current = certificate.0.write();
        let mut current = current.unwrap_or_else(PoisonError::into_inner);
        if let Some(new) = loaded.ok().filter(|new| new.cert != current.cert) {
            *current = Arc::new(new);
            diagnostics::note(format!("Reloaded the certificate {}", files.cert.display()));
        }
    }
}

/// The CA's key is never written down, so trusting the CA trusts this process alone.
fn self_signed(mut hosts: Vec<String>, ca_out: &Path) -> Result<CertifiedKey> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name
        .push(DnType::CommonName, "admitctl serve CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![rcgen::KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    hosts.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
    let mut leaf = CertificateParams::new(hosts).context("cannot use a --host")?;
    leaf.distinguished_name
        .push(DnType::CommonName, "admitctl serve");
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let chain = vec![leaf.signed_by(&key, &ca)?.der().clone()];

    fs::write(ca_out, ca.pem())
        .with_context(|| format!("cannot write the CA to {}", ca_out.display()))?;
    diagnostics::note(format!(
        "Using a self-signed certificate. Its CA is in {}",
        ca_out.display()
    ));
    Ok(CertifiedKey::from_der(chain, key.into(), &tls::provider())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_first_mounted_pair() {
        let folder = tempfile::tempdir().unwrap();
        let (cert_manager, olm) = (folder.path().join("tls"), folder.path().join("apiserver"));
        let found = || Files::first_of(&[&cert_manager, &olm]).map(|files| files.key);
        assert_eq!(found(), None);
        fs::write(folder.path().join("apiserver.crt"), "").unwrap();
        assert_eq!(found(), Some(folder.path().join("apiserver.key")));
        fs::write(folder.path().join("tls.crt"), "").unwrap();
        assert_eq!(found(), Some(folder.path().join("tls.key")));
    }
}
