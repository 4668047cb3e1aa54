//! The Lease, which holds all that changes while there is no work: the time of the last sweep, and
//! which replica of `admitctl serve` is the leader. So an idle worker writes no record.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::client::Client;
use crate::error::{Error, Result};
use crate::object::Reference;
use crate::store::NAMESPACE;

/// The name of the Lease, in our namespace.
pub const LEASE_NAME: &str = "lambda-admission-background";
/// How long a Lease lasts after it is renewed.
pub const LEASE_DURATION: Duration = Duration::from_secs(15);
const HEARTBEAT_ANNOTATION: &str = "lambda-admission/heartbeat";

/// What the schedule notes when it starts a sweep, so that `admitctl status` needs only the cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Heartbeat {
    /// When the last sweep began.
    pub last_sweep: Option<Timestamp>,
    /// How many dead letters there were then.
    pub dead_letters: u64,
    /// The version of the Lambda function that began it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub function_version: String,
}

impl Heartbeat {
    /// It is the default if the schedule has started no sweep.
    pub async fn read(client: Client<'_>) -> Result<Self> {
        let lease = client.get(&reference()?).await?.unwrap_or_default();
        let text = lease["metadata"]["annotations"][HEARTBEAT_ANNOTATION].as_str();
        Ok(serde_json::from_str(text.unwrap_or_default()).unwrap_or_default())
    }

    pub(crate) async fn write(&self, client: Client<'_>) -> Result<()> {
        let mut lease = empty();
        lease["metadata"]["annotations"][HEARTBEAT_ANNOTATION] = json!(self).to_string().into();
        client.apply(&reference()?, &lease, true).await.map(drop)
    }
}

/// Takes or renews the Lease for `holder`, unless another has it. Says whether `holder` has it now.
pub async fn hold_lease(client: Client<'_>, holder: &str) -> Result<bool> {
    let at = reference()?;
    let mut lease = match client.get(&at).await? {
        Some(lease) => lease,
        // Unlike a POST, this can be granted for one name.
        None => client.apply(&at, &empty(), false).await?,
    };
    let now = Timestamp::now();
    let renewed = lease["spec"]["renewTime"]
        .as_str()
        .and_then(|it| it.parse::<Timestamp>().ok());
    let is_holder = lease["spec"]["holderIdentity"] == holder;
    if !is_holder && renewed.is_some_and(|it| now < it + LEASE_DURATION) {
        return Ok(false);
    }
    lease["spec"] = json!({
        "holderIdentity": holder,
        "leaseDurationSeconds": LEASE_DURATION.as_secs(),
        "renewTime": format!("{now:.6}"),
    });
    match client.replace(&at, &lease).await {
        // The holder may have met only its own heartbeat, and can try again.
        Err(Error::Conflict(_)) if !is_holder => Ok(false),
        written => written.map(|_| true),
    }
}

/// Gives up the Lease if `holder` has it, so that the next need not wait for it to expire.
pub async fn release_lease(client: Client<'_>, holder: &str) -> Result<()> {
    let at = reference()?;
    let held = client.get(&at).await?;
    if let Some(mut lease) = held.filter(|it| it["spec"]["holderIdentity"] == holder) {
        lease["spec"] = json!({});
        client.replace(&at, &lease).await?;
    }
    Ok(())
}

fn reference() -> Result<Reference> {
    Reference::new(["coordination.k8s.io", "v1", "leases", NAMESPACE, LEASE_NAME])
        .map_err(Error::Other)
}

fn empty() -> Json {
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": LEASE_NAME}})
}
