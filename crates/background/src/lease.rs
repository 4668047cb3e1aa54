//! Chooses the one replica of `admitctl serve` that runs the schedule.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use crate::client::Client;
use crate::error::{Error, Result};
use crate::object::Reference;
use crate::store::NAMESPACE;

/// The name of the Lease, in our namespace.
pub const LEASE_NAME: &str = "lambda-admission-background";
/// How long a Lease lasts after it is renewed.
pub const LEASE_DURATION: Duration = Duration::from_secs(15);

/// Takes or renews the Lease for `holder`, unless another has it. Says whether `holder` has it now.
pub async fn hold_lease(client: Client<'_>, holder: &str) -> Result<bool> {
    let at = Reference::new(["coordination.k8s.io", "v1", "leases", NAMESPACE, LEASE_NAME]);
    let at = at.map_err(Error::Other)?;
    let empty = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": LEASE_NAME}});
    let mut lease = match client.get(&at).await? {
        Some(lease) => lease,
        // Unlike a POST, this can be granted for one name.
        None => client.apply(&at, &empty, false).await?,
    };
    let now = Timestamp::now();
    let renewed = lease["spec"]["renewTime"]
        .as_str()
        .and_then(|it| it.parse::<Timestamp>().ok());
    if lease["spec"]["holderIdentity"] != holder
        && renewed.is_some_and(|it| now < it + LEASE_DURATION)
    {
        return Ok(false);
    }
    lease["spec"] = json!({
        "holderIdentity": holder,
        "leaseDurationSeconds": LEASE_DURATION.as_secs(),
        "renewTime": format!("{now:.6}"),
    });
    match client.replace(&at, &lease).await {
        Err(Error::Conflict(_)) => Ok(false),
        written => written.map(|_| true),
    }
}
