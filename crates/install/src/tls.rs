//! TLS as every command uses it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// The cryptography that rustls is to use.
#[expect(
    deprecated,
    reason = "ring is the functions' provider, and one is enough"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For a client that trusts these `roots`.
pub fn client_config(roots: Arc<RootCertStore>) -> Result<ClientConfig> {
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// Like the API server: a webhook entry's CA bundle alone, or else the system's roots.
pub fn roots(ca_bundle: Option<&[u8]>) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match ca_bundle {
        Some(pem) => certificates(pem).context("cannot use the CA bundle")?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    Ok(Arc::new(roots))
}

/// The certificates in a PEM file, which must have at least one.
pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
    ensure!(!certificates.is_empty(), "it holds no PEM certificate");
    Ok(certificates)
}
