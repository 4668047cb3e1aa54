//! Addresses and signs a request to AWS, where no SDK client does.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::Request;

/// The partitions whose hosts do not end in `amazonaws.com`, by their regions' prefix.
const DOMAINS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
];

/// What the hosts of a region end in.
pub(super) fn domain_of(region: &str) -> &'static str {
    DOMAINS
        .iter()
        .find(|(prefix, _)| region.starts_with(prefix))
        .map_or("amazonaws.com", |(_, domain)| domain)
}

/// The request, with a signature of its URL, its body and all its headers.
pub(super) fn signed(
    mut request: Request<String>,
    service: &str,
    region: &str,
    credentials: Credentials,
    now: SystemTime,
    settings: SigningSettings,
) -> Option<Request<String>> {
    let identity = credentials.into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(service)
        .time(now)
        .settings(settings)
        .build()
        .ok()?;
    let headers = (request.headers().iter())
        .map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
        .collect::<Option<Vec<_>>>()?;
    let (method, url) = (request.method().as_str(), request.uri().to_string());
    let body = SignableBody::Bytes(request.body().as_bytes());
    let signable = SignableRequest::new(method, url, headers.into_iter(), body).ok()?;
    let (instructions, _) = sign(signable, &params.into()).ok()?.into_parts();
    instructions.apply_to_request_http1x(&mut request);
    Some(request)
}
