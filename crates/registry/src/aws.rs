//! ECR's tokens and KMS's public keys, by the process's own AWS credentials.

use admission_cluster::JsonAction;
use admission_image::{ImageError, KmsKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use http_body_util::Full;
use serde_json::{Value, json};

use crate::client::{Addresses, Client};
use crate::login::authorization;
use crate::review::Review;
use crate::{Result, unreadable};

const GET_AUTHORIZATION_TOKEN: JsonAction = JsonAction {
    service: "ecr",
    host_prefix: "api.ecr",
    target: "AmazonEC2ContainerRegistry_V20150921",
    name: "GetAuthorizationToken",
};

const GET_PUBLIC_KEY: JsonAction = JsonAction {
    service: "kms",
    host_prefix: "kms",
    target: "TrentService",
    name: "GetPublicKey",
};

const MOST_REPLY_BYTES: usize = 1 << 20;

/// Calls AWS for one review.
pub(crate) struct Aws<'a> {
    pub client: &'a Client,
    pub review: &'a Review,
}

impl Aws<'_> {
    /// The `Authorization` header for every ECR registry of a region.
    pub(crate) async fn ecr_login(&self, region: &str) -> Result<HeaderValue> {
        let fetch = async {
            let reply = self
                .call(&GET_AUTHORIZATION_TOKEN, Some(region), None, json!({}))
                .await?;
            let token = reply["authorizationData"][0]["authorizationToken"].as_str();
            authorization(
                "Basic",
                token.ok_or_else(|| unreadable("ECR gave no token"))?,
            )
        };
        self.review.ecr_logins.get(&region, fetch).await
    }

    /// A key's SubjectPublicKeyInfo, in DER.
    pub(crate) async fn kms_public_key(
        &self,
        key: &KmsKey,
        is_listed: impl Fn(&str) -> bool,
    ) -> Result<Vec<u8>> {
        let endpoint = Some(key.endpoint.as_str()).filter(|it| !it.is_empty());
        // The reference may have come from a variable, and the request is signed by the role.
        if endpoint.is_some_and(|host| !is_listed(host)) {
            let reason =
                "neither the policy nor the setting `registries` lists the key's KMS endpoint";
            return Err(unreadable(reason));
        }
        let fetch = async {
            let region = key
                .id
                .strip_prefix("arn:")
                .and_then(|it| it.split(':').nth(2));
            let body = json!({"KeyId": key.id});
            let reply = self.call(&GET_PUBLIC_KEY, region, endpoint, body).await?;
            let der = reply["PublicKey"]
                .as_str()
                .and_then(|it| STANDARD.decode(it).ok());
            der.ok_or_else(|| unreadable("KMS gave no public key"))
        };
        self.review.kms_keys.get(key, fetch).await
    }

    async fn call(
        &self,
        action: &JsonAction,
        region: Option<&str>,
        endpoint: Option<&str>,
        body: Value,
    ) -> Result<Value> {
        let unavailable =
            |error: admission_cluster::Error| ImageError::Unavailable(error.to_string());
        let request = action.request(region, endpoint, body.to_string()).await;
        let request = request.map_err(unavailable)?.map(Full::from);
        let reply = self.client.send(
            &self.review.limits,
            request,
            Addresses::Any,
            MOST_REPLY_BYTES,
        );
        let reply = reply.await?;
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        if reply.status.is_success() {
            return Ok(body);
        }
        // AWS's message names accounts and keys, so only its code is shown.
        let code = body["__type"].as_str().and_then(|it| it.rsplit('#').next());
        let cause = match code.filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
            Some(code @ "AccessDeniedException") => format!("missing permission ({code})"),
            Some(code) => code.to_owned(),
            None => format!("HTTP {}", reply.status),
        };
        let JsonAction { service, name, .. } = action;
        Err(ImageError::Unavailable(format!(
            "{service}:{name} failed: {cause}"
        )))
    }
}
