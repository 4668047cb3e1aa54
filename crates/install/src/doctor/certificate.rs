//! Is the endpoint's certificate trusted, and for how long? Asked from this machine.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::{ServerName, UnixTime};
use rustls::{CertificateError, RootCertStore};
use tokio_rustls::TlsConnector;

use super::check::{Check, TRUST, Topic};
use crate::configuration::Configuration;
use crate::tls;

const TOPIC: Topic = Topic("certificate");
const TIMEOUT: Duration = Duration::from_secs(5);
/// ACM and cert-manager renew a month or more ahead, so by now a renewal has failed.
const NOTICE_DAYS: u64 = 14;
const RENEW: &str = "renew it. For ACM, check that the DNS validation record is still there";

pub async fn examine(configuration: &Configuration) -> Check {
    let bundle = configuration.webhook()["clientConfig"]["caBundle"].as_str();
    let pem = bundle.map(|encoded| BASE64_STANDARD.decode(encoded).unwrap_or_default());
    let roots = match tls::roots(pem.as_deref()) {
        Ok(roots) => roots,
        Err(error) => return TOPIC.fail(format!("{error:#}"), TRUST),
    };
    let Some(url) = configuration.url() else {
        return match bundle {
            Some(_) => TOPIC.ok("a CA is registered. Only the dry run can reach a Service"),
            None => TOPIC.fail(
                "no CA is registered for the Service",
                "pass --ca-bundle or --inject-ca-from, and check cert-manager's cainjector",
            ),
        };
    };
    let outlook = tokio::time::timeout(TIMEOUT, outlook(url, roots)).await;
    match outlook.context("no answer").flatten() {
        Ok(None) => TOPIC.ok(format!(
            "trusted, and valid for more than {NOTICE_DAYS} days"
        )),
        Ok(Some(end)) => TOPIC.warn(format!("trusted, but it expires at {end}"), RENEW),
        Err(error) => match refusal(&error) {
            Some(CertificateError::ExpiredContext { not_after, .. }) => {
                TOPIC.fail(format!("it expired at {}", timestamp(*not_after)), RENEW)
            }
            Some(reason @ CertificateError::NotValidForNameContext { .. }) => {
                TOPIC.fail(reason.to_string(), "register a host name that it covers")
            }
            Some(reason) => TOPIC.fail(format!("it is not trusted: {reason}"), TRUST),
            None => TOPIC.warn(
                format!("not checked: this machine cannot reach the endpoint: {error:#}"),
                "see the dry run, which the control plane makes itself",
            ),
        },
    }
}

/// Shakes hands, and gives the end of the chain's validity if that is near.
async fn outlook(url: &str, roots: Arc<RootCertStore>) -> Result<Option<Timestamp>> {
    let url: http::Uri = url.parse()?;
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned())?;
    let config = tls::client_config(roots.clone())?;
    let stream = admission_cluster::connect_tcp(url).await?;
    let stream = TlsConnector::from(Arc::new(config))
        .connect(name.clone(), stream)
        .await?;

    let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
    let (leaf, intermediates) = chain.split_first().context("it sent no certificate")?;
    let later = UnixTime::since_unix_epoch(Duration::from_secs(
        UnixTime::now().as_secs() + NOTICE_DAYS * 24 * 3600,
    ));
    match WebPkiServerVerifier::builder_with_provider(roots, tls::provider())
        .build()?
        .verify_server_cert(leaf, intermediates, &name, &[], later)
    {
        Ok(_) => Ok(None),
        Err(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext {
            not_after,
            ..
        })) => Ok(Some(timestamp(not_after))),
        Err(error) => Err(error.into()),
    }
}

fn refusal(error: &anyhow::Error) -> Option<&CertificateError> {
    let wrapped = error.downcast_ref::<std::io::Error>()?.get_ref()?;
    match wrapped.downcast_ref()? {
        rustls::Error::InvalidCertificate(reason) => Some(reason),
        _ => None,
    }
}

fn timestamp(time: UnixTime) -> Timestamp {
    Timestamp::from_second(time.as_secs().cast_signed()).unwrap_or(Timestamp::MAX)
}
