//! Signs a call to one of AWS's JSON APIs, for a service of which one action is needed. Each
//! service's SDK crate has all of its actions, and takes a minute to compile.

use std::time::SystemTime;

use aws_sigv4::http_request::SigningSettings;
use http::Request;

use super::sdk::Access;
use super::sigv4::{domain_of, signed};
use crate::{Error, variable};

/// An action of the AWS JSON 1.1 protocol.
pub struct JsonAction {
    /// The service's name in IAM, such as `kms`.
    pub service: &'static str,
    /// What stands before the region in the service's host.
    pub host_prefix: &'static str,
    /// The service's part of `X-Amz-Target`.
    pub target: &'static str,
    /// The action, such as `GetPublicKey`.
    pub name: &'static str,
}

impl JsonAction {
    /// A request that is signed with the process's own credentials. The region is by default the
    /// process's, and the host that of `AWS_ENDPOINT_URL_SERVICE`, `AWS_ENDPOINT_URL` or the region.
    pub async fn request(
        &self,
        region: Option<&str>,
        host: Option<&str>,
        body: String,
    ) -> Result<Request<String>, Error> {
        let access = Access {
            region: region.map(Into::into),
            ..Access::default()
        };
        let region = access.region().await?.to_string();
        let credentials = access.own_credentials().await?;
        let url = (host.map(|host| format!("https://{host}/")))
            .or_else(|| variable(&format!("AWS_ENDPOINT_URL_{}", self.service.to_uppercase())))
            .or_else(|| variable("AWS_ENDPOINT_URL"))
            .unwrap_or_else(|| {
                format!(
                    "https://{}.{region}.{}/",
                    self.host_prefix,
                    domain_of(&region)
                )
            });
        let request = Request::post(url)
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("{}.{}", self.target, self.name))
            .body(body);
        let settings = SigningSettings::default();
        (request.ok())
            .and_then(|it| {
                signed(
                    it,
                    self.service,
                    &region,
                    credentials,
                    SystemTime::now(),
                    settings,
                )
            })
            .ok_or_else(|| Error::config("the AWS endpoint is not a URL"))
    }
}
