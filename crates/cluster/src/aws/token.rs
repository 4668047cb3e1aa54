//! Signs an EKS token: a presigned GetCallerIdentity request, which the cluster sends to STS to
//! learn who is calling.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignatureLocation, SigningSettings};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{HeaderValue, Request};

use super::sigv4::{domain_of, signed};
use crate::Error;

/// The value of an `Authorization` header, marked so that `Debug` does not show it.
pub(super) fn bearer(
    cluster: &str,
    region: &str,
    credentials: Credentials,
    now: SystemTime,
) -> Result<HeaderValue, Error> {
    let mut header = presign(cluster, region, credentials, now)
        .map(|url| format!("Bearer k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(url)))
        .and_then(|text| HeaderValue::try_from(text).ok())
        .ok_or_else(|| Error::config("could not sign a token for that cluster name"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn presign(
    cluster: &str,
    region: &str,
    credentials: Credentials,
    now: SystemTime,
) -> Option<String> {
    // Always the real regional host, whatever AWS_ENDPOINT_URL says: the verifier takes no other.
    let domain = domain_of(region);
    let url = format!("https://sts.{region}.{domain}/?Action=GetCallerIdentity&Version=2011-06-15");

    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    // What the AWS CLI sends. STS ignores it, and allows 15 minutes.
    settings.expires_in = Some(Duration::from_secs(60));

    // Signing the cluster's name is what makes the token useless at any other cluster.
    let request = Request::get(&url).header("x-k8s-aws-id", cluster);
    let request = request.body(String::new()).ok()?;
    let request = signed(request, "sts", region, credentials, now, settings)?;
    Some(request.uri().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sign_for(cluster: &str, region: &str) -> Result<HeaderValue, Error> {
        let credentials = Credentials::new(
            "AKIDEXAMPLE",
            "secret",
            Some("tok+/=en".into()),
            None,
            "test",
        );
        let now: jiff::Timestamp = "2026-01-02T03:04:05Z".parse().unwrap();
        bearer(cluster, region, credentials, now.into())
    }

    fn url_in(header: &HeaderValue) -> String {
        let token = header.to_str().unwrap().strip_prefix("Bearer k8s-aws-v1.");
        String::from_utf8(URL_SAFE_NO_PAD.decode(token.unwrap()).unwrap()).unwrap()
    }

    fn unordered(url: &str) -> Vec<&str> {
        let mut parts: Vec<_> = url.split(['?', '&']).collect();
        parts.sort_unstable();
        parts
    }

    #[test]
    fn equals_botocore_in_every_partition() {
        let vectors: Vec<_> = include_str!("eks-token.txt").lines().collect();
        assert_eq!(vectors.len(), 4);
        for expected in vectors {
            let region = expected.split('.').nth(1).unwrap();
            let url = url_in(&sign_for("demo", region).unwrap());
            assert_eq!(unordered(&url), unordered(expected));
        }
    }

    #[test]
    fn names_the_hosts_of_the_isolated_partitions() {
        for (region, domain) in [
            ("us-iso-east-1", "c2s.ic.gov"),
            ("us-isob-east-1", "sc2s.sgov.gov"),
            ("us-isof-south-1", "csp.hci.ic.gov"),
            ("eu-isoe-west-1", "cloud.adc-e.uk"),
        ] {
            let url = url_in(&sign_for("demo", region).unwrap());
            assert!(url.starts_with(&format!("https://sts.{region}.{domain}/?")));
        }
    }

    #[test]
    fn debug_does_not_show_the_token() {
        assert_eq!(
            format!("{:?}", sign_for("demo", "us-west-2").unwrap()),
            "Sensitive"
        );
    }

    #[test]
    fn rejects_a_cluster_name_that_is_no_header_value() {
        let error = sign_for("demo\r\nhost: other", "us-west-2").unwrap_err();
        assert_eq!(
            error.to_string(),
            "could not sign a token for that cluster name"
        );
    }
}
