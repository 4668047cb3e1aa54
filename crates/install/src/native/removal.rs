//! What a deploy deletes. That is settled once, for the plan, and the run deletes just that.

use anyhow::Result;

use super::markers::Markers;
use super::store::Store;
use super::{CRD, Natives, describe, phase_of};
use crate::cluster::Cluster;

/// Of each list of `unwanted` objects, those that can go while the `remaining` ones stay.
///
/// The lists are in the order in which they are to be removed. Policies of both phases may share a
/// parameter, which then goes with the later list.
pub async fn removals(
    cluster: &Cluster,
    unwanted: &[Natives],
    remaining: &Natives,
) -> Result<Vec<Natives>> {
    let (store, mut lists) = (Store::new(cluster), Vec::new());
    for (place, list) in unwanted.iter().enumerate() {
        let mut doomed = Vec::new();
        for object in &list.0 {
            let mut keepers = unwanted[place + 1..].iter().chain([remaining]);
            if remaining.need(object) || keepers.any(|it| it.find(object).is_some()) {
                continue;
            }
            let is_unwanted = |it: &_| unwanted.iter().any(|list| list.find(it).is_some());
            if object["kind"] == CRD && store.has_objects(object, is_unwanted).await? {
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
        let store = Store::new(cluster);
        let mut objects = self.0.iter().peekable();
        while let Some(object) = objects.next() {
            // Someone may have made one since the plan.
            let is_doomed = |it: &_| self.find(it).is_some();
            if object["kind"] == CRD && store.has_objects(object, is_doomed).await? {
                log::warn!("{} stays, since it still has objects", describe(object));
                continue;
            }
            store.delete(object).await?;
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
