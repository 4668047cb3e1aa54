//! What a deploy deletes. That is settled once, for the plan, and the run deletes just that.

use anyhow::{Context, Result};
use kube::api::ListParams;
use serde_json::{Value, json};

use super::markers::Markers;
use super::{Natives, kind_defined_by, phase_of};
use crate::cluster::{Cluster, cause};
use crate::objects::{self, CRD, describe};

/// Of each list of `unwanted` objects, those that can go while the `remaining` ones stay.
///
/// The lists are in the order in which they are to be removed. Policies of both phases may share a
/// parameter, which then goes with the later list.
pub async fn removals(
    cluster: &Cluster,
    unwanted: &[Natives],
    remaining: &Natives,
) -> Result<Vec<Natives>> {
    let mut lists = Vec::new();
    for (place, list) in unwanted.iter().enumerate() {
        let mut doomed = Vec::new();
        for object in &list.0 {
            let mut keepers = unwanted[place + 1..].iter().chain([remaining]);
            if remaining.need(object) || keepers.any(|it| it.find(object).is_some()) {
                continue;
            }
            let all_unwanted = Vec::from_iter(unwanted);
            if object["kind"] == CRD && has_objects(cluster, object, &all_unwanted).await? {
                log::info!(
                    "{} stays, since deleting it would delete objects that are not ours",
                    describe(object)
                );
                continue;
            }
            doomed.push(object.clone());
        }
        lists.push(Natives(doomed));
    }
    Ok(lists)
}

impl Natives {
    /// For one of the lists of [`removals`].
    pub async fn remove(&self, cluster: &Cluster) -> Result<()> {
        let mut objects = self.0.iter().peekable();
        while let Some(object) = objects.next() {
            // Someone may have made one since the plan.
            if object["kind"] == CRD && has_objects(cluster, object, &[self]).await? {
                log::warn!("{} stays, since it still has objects", describe(object));
                continue;
            }
            objects::delete(cluster, object).await?;
            // Or a policy would outlive its parameter, and deny all that it matches.
            if phase_of(object).is_some() && objects.peek().is_none_or(|it| phase_of(it).is_none())
            {
                let mut markers = Markers::new(cluster, object).await?;
                let awaited = markers.await_earlier_writes().await;
                awaited.and(markers.remove().await)?;
            }
        }
        Ok(())
    }
}

/// Whether a CRD has objects, apart from the `excepted` ones.
async fn has_objects(cluster: &Cluster, crd: &Value, excepted: &[&Natives]) -> Result<bool> {
    let [version, kind] = kind_defined_by(crd);
    let type_meta = json!({"apiVersion": version, "kind": kind});
    let Some(api) = objects::api(cluster, &type_meta).await? else {
        return Ok(true);
    };
    let listed = api.list_metadata(&ListParams::default()).await;
    let cannot = || format!("cannot list each {kind}");
    Ok(listed
        .map_err(cause)
        .with_context(cannot)?
        .iter()
        .any(|it| {
            let object = json!({"kind": kind, "metadata": it.metadata});
            excepted.iter().all(|list| list.find(&object).is_none())
        }))
}
