//! Finds an EKS cluster's endpoint and CA.

use tokio::time::Instant;

use super::sdk::failure;
use super::{Identity, Signer};
use crate::Error;
use crate::flight::within;

const ACTION: &str = "eks:DescribeCluster";

/// An EKS cluster, with as much of its address as the environment gives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Eks {
    pub(crate) identity: Box<Identity>,
    pub(crate) endpoint: Option<String>,
    pub(crate) ca_data: Option<String>,
}

/// The endpoint and the CA data. What was not given comes from DescribeCluster, which is called
/// as the assumed role: only that can see a cluster in another account.
pub(crate) async fn locate(
    eks: &Eks,
    signer: &Signer,
    deadline: Instant,
) -> Result<(String, String), Error> {
    if let (Some(endpoint), Some(ca_data)) = (&eks.endpoint, &eks.ca_data) {
        return Ok((endpoint.clone(), ca_data.clone()));
    }
    let mut access = eks.identity.access.clone();
    access.keys = Some(signer.credentials(deadline).await?);
    let describe = async {
        let client = aws_sdk_eks::Client::new(&access.load().await?);
        let request = client.describe_cluster().name(&eks.identity.cluster);
        let reply = request.send().await;
        reply.map_err(|error| failure(ACTION, &error))
    };
    let (endpoint, ca_data) = match within(deadline, "EKS", describe).await?.cluster {
        Some(it) => (it.endpoint, it.certificate_authority.and_then(|ca| ca.data)),
        None => (None, None),
    };
    let endpoint = eks.endpoint.clone().or(endpoint);
    let ca_data = eks.ca_data.clone().or(ca_data);
    endpoint.zip(ca_data).ok_or_else(|| Error::Aws {
        action: ACTION,
        cause: "the cluster has no endpoint yet".to_owned(),
    })
}
