//! The generated objects that no rule wants any more, which only an administrator deletes.

use std::collections::BTreeSet;

use admission_policy::PolicySet;

use crate::client::Client;
use crate::error::Result;
use crate::object::{Reference, metadata};
use crate::record::{Shard, Status};
use crate::rules::LoadedRule;
use crate::store::{Location, Store};

/// A generated object whose rule was removed or edited, or whose trigger was replaced.
#[derive(Clone, Debug)]
pub struct Orphan {
    /// The object.
    pub object: Reference,
    /// The rule that generated it, as `KIND:NAMESPACE:NAME/RULE`.
    pub rule: String,
    uid: String,
    shard: Location,
    trigger: String,
}

/// The recorded objects that are still there, and that no rule of `policies` wants in any mode.
pub async fn orphans(client: Client<'_>, policies: &PolicySet) -> Result<Vec<Orphan>> {
    let loaded = BTreeSet::from_iter(
        policies
            .rules()
            .filter_map(LoadedRule::new)
            .map(|it| it.key),
    );
    let (mut candidates, mut wanted) = (Vec::new(), BTreeSet::new());
    for (location, shard) in Store::new(client, None).all_shards().await? {
        for (trigger, entry) in shard.triggers {
            for (rule, progress) in entry.rules {
                for known in progress.objects {
                    if loaded.contains(&rule) && known.status != Status::Orphaned {
                        wanted.insert(known.uid);
                        continue;
                    }
                    candidates.push(Orphan {
                        object: known.object,
                        rule: rule.clone(),
                        uid: known.uid,
                        shard: location.clone(),
                        trigger: trigger.clone(),
                    });
                }
            }
        }
    }
    let mut orphans = Vec::new();
    for orphan in candidates
        .into_iter()
        .filter(|it| !wanted.contains(&it.uid))
    {
        let live = client.get(&orphan.object).await?;
        if live.is_some_and(|it| metadata(&it, "uid") == orphan.uid) {
            orphans.push(orphan);
        }
    }
    orphans.sort_by(|one, other| one.object.cmp(&other.object));
    Ok(orphans)
}

/// Deletes one of the [`orphans`], and takes it out of the record.
pub async fn prune(client: Client<'_>, orphan: &Orphan) -> Result<()> {
    let live = client.get(&orphan.object).await?;
    if let Some(live) = live.filter(|it| metadata(it, "uid") == orphan.uid) {
        client.delete(&orphan.object, &live, None).await?;
    }
    let forget = |shard: &mut Shard| {
        let mut entry = shard.entry(&orphan.trigger);
        if let Some(progress) = entry.rules.get_mut(&orphan.rule) {
            progress.forget(&orphan.object);
            progress
                .generated_for
                .take_if(|_| progress.objects.is_empty());
        }
        shard.set(&orphan.trigger, entry);
    };
    Store::new(client, None).update(&orphan.shard, forget).await
}
