//! The writes that make a trigger's generated objects what its rule wants.

use admission_engine::Evaluated;
use admission_policy::{Change, Effect};
use serde_json::Value as Json;

use super::{Planner, Step};
use crate::error::Result;
use crate::event::Outcome;
use crate::generated::{
    annotation_keys, is_labelled_for, labelled, replacement, stored_digest, trigger_of,
};
use crate::object::{Reference, contains, content, digest, is_terminating, metadata};
use crate::record::{Cause, Generated, Operation, Shard, Status};
use crate::store::Location;

/// An object that the rule wants, and the one that has its name now.
struct Wanted {
    at: Reference,
    object: Json,
    live: Option<Json>,
}

impl Planner<'_, '_> {
    pub(super) async fn generate(&mut self) -> Result<()> {
        let synchronizes = self.plan.rule.background.synchronizes();
        let pending = self.plan.progress.pending.first().cloned();
        if pending.is_none() && self.trigger.live.is_none() {
            if !synchronizes {
                self.plan.progress.objects.clear();
            }
            self.forget_missing_orphans().await?;
            return self.delete_all_but(&[]).await;
        }
        // A rule that is only for CREATE still synchronises after an UPDATE.
        let earlier = self
            .plan
            .progress
            .generated_for
            .clone()
            .filter(|_| synchronizes);
        for cause in pending.iter().chain(&earlier) {
            let Evaluated { effect, lookups } = self.evaluate(cause).await?;
            match effect {
                Effect::Changes(changes) => {
                    let inputs = digest(&(self.trigger_digest, &self.plan.rule.digest, lookups));
                    return self.bring_about(cause, changes, &inputs).await;
                }
                Effect::NoMatch => {}
                _ => return Ok(()),
            }
        }
        // Only the trigger's own change ends a match. A condition may well be "unless there is such
        // an object already", which the generated object makes false.
        if earlier.is_some() && pending.is_some_and(|it| it.operation == Operation::Update) {
            self.plan.ends_the_match = true;
            self.delete_all_but(&[]).await?;
        }
        Ok(())
    }

    async fn bring_about(
        &mut self,
        cause: &Cause,
        changes: Vec<Change>,
        inputs: &str,
    ) -> Result<()> {
        let is_for_a_deletion = cause.operation == Operation::Delete;
        let synchronizes = self.plan.rule.background.synchronizes() && !is_for_a_deletion;
        let wanted = self
            .wanted(changes, synchronizes || cause.only_adopts)
            .await?;
        if cause.only_adopts {
            let name = &self.plan.rule.rule.name;
            if !wanted
                .iter()
                .flat_map(|it| &it.live)
                .any(|it| is_labelled_for(it, name))
            {
                self.plan.notes.clear();
                return Ok(());
            }
        }
        if !is_for_a_deletion {
            self.plan.progress.generated_for = Some(Cause::new(cause.operation, cause.old.clone()));
        }
        if !synchronizes {
            wanted
                .into_iter()
                .for_each(|it| self.create_once(it, cause, inputs));
            return Ok(());
        }
        if self.has_only_new_names(&wanted, inputs).await? {
            return Ok(());
        }
        let names = Vec::from_iter(wanted.iter().map(|it| it.at.clone()));
        for it in wanted {
            self.synchronize(it, cause, inputs).await?;
        }
        self.delete_all_but(&names).await
    }

    async fn wanted(&mut self, changes: Vec<Change>, may_lack_source: bool) -> Result<Vec<Wanted>> {
        let mut wanted = Vec::<Wanted>::new();
        for change in changes {
            let (object, source) = match change {
                Change::Generate { object, source } => (object, source),
                Change::MissingSource(source) => {
                    // A rule that runs once has not run until there is something to clone.
                    self.plan.completes &= may_lack_source || self.trigger.live.is_none();
                    self.plan
                        .skip(None, format!("there is no {source} to clone"));
                    continue;
                }
                Change::Update { .. } | Change::Delete => continue,
            };
            let is_its_own_source = source.as_ref().is_some_and(|source| {
                let [namespace, name] = ["namespace", "name"].map(|it| metadata(source, it));
                name == metadata(&object, "name")
                    && ["", metadata(&object, "namespace")].contains(&namespace)
            });
            if is_its_own_source {
                continue;
            }
            let Some(at) = self.locate(&object)? else {
                continue;
            };
            if !wanted.iter().any(|it| it.at.is(&at)) {
                let name = &self.plan.rule.rule.name;
                let object = labelled(&object, &at, source.as_ref(), name, self.trigger);
                let live = self.task.client.get(&at).await?;
                wanted.push(Wanted { at, object, live });
            }
        }
        Ok(wanted)
    }

    /// Without `synchronize`, an object that is there stays as it is.
    fn create_once(&mut self, wanted: Wanted, cause: &Cause, inputs: &str) {
        let record = self.record_of(&wanted, inputs);
        let progress = &mut self.plan.progress;
        match &wanted.live {
            None if cause.only_adopts || progress.written.contains(&wanted.at) => {}
            None => self.write(wanted, record),
            Some(live) if is_labelled_for(live, &self.plan.rule.rule.name) => {
                let known = progress.object(&wanted.at);
                if known.is_none_or(|it| it.uid != record.uid || it.status != Status::Current) {
                    self.adopt(record);
                }
            }
            Some(_) => {}
        }
    }

    async fn synchronize(&mut self, wanted: Wanted, cause: &Cause, inputs: &str) -> Result<()> {
        let mut record = self.record_of(&wanted, inputs);
        let Some(live) = &wanted.live else {
            self.write(wanted, record);
            return Ok(());
        };
        let known = self
            .plan
            .progress
            .object(&wanted.at)
            .filter(|it| it.uid == record.uid);
        let own = known.map(|it| it.annotations.clone()).unwrap_or_default();
        let is_as_written = |known: &&Generated| {
            known.stored == stored_digest(&wanted.at, live, &known.annotations)
                && (known.inputs == inputs
                    || !record.wanted.is_empty() && known.wanted == record.wanted)
        };
        if let Some(known) = known.filter(is_as_written) {
            record = Generated {
                status: Status::Current,
                rule: record.rule,
                ..known.clone()
            };
            self.plan.progress.set_object(record);
            return Ok(());
        }
        let [restored, stored] = [&replacement(&wanted.object, live, &own), live].map(content);
        // One that replaces a recorded object is a tenant's, unless its trigger was restored too.
        let recorded = self.plan.progress.object(&wanted.at);
        let is_taken_over = recorded.is_none_or(|it| it.status == Status::Orphaned)
            && is_labelled_for(live, &self.plan.rule.rule.name);
        if contains(&stored, &restored) && contains(&restored, &stored) {
            record.stored = stored_digest(&wanted.at, live, &record.annotations);
            self.adopt(record);
        } else if let Some(owner) = self.other_owner(&wanted.at, live).await? {
            self.plan.progress.set_object(Generated {
                status: Status::Shared,
                inputs: String::new(),
                wanted: String::new(),
                ..record
            });
            self.plan.skip(
                Some(&wanted.at),
                format!("it is generated for {owner} already"),
            );
        } else if is_terminating(live) {
            self.plan.skip(Some(&wanted.at), "it is being deleted");
        } else if is_taken_over && self.is_random(&wanted, cause).await? {
            record.stored = stored_digest(&wanted.at, live, &record.annotations);
            self.adopt(record);
        } else {
            self.write(wanted, record);
        }
        Ok(())
    }

    /// Whether a second run makes another object of it. To restore a generated password would be to
    /// replace it.
    async fn is_random(&mut self, wanted: &Wanted, cause: &Cause) -> Result<bool> {
        let Effect::Changes(changes) = self.evaluate(cause).await?.effect else {
            return Ok(false);
        };
        let name = &self.plan.rule.rule.name;
        Ok(!changes.iter().any(|change| {
            matches!(change, Change::Generate { object, source }
                if labelled(object, &wanted.at, source.as_ref(), name, self.trigger) == wanted.object)
        }))
    }

    /// Whether the rule read what it read last time, its objects are as it wrote them, and yet it
    /// wants others. Their names are random or hold the time, so it has nothing to do.
    async fn has_only_new_names(&self, wanted: &[Wanted], inputs: &str) -> Result<bool> {
        let objects = self.plan.progress.objects.iter();
        let current = Vec::from_iter(objects.filter(|it| it.status != Status::Orphaned));
        let is_wanted = |it: &&Generated| wanted.iter().any(|wanted| wanted.at.is(&it.object));
        if current.len() != wanted.len()
            || current.iter().all(is_wanted)
            || current.iter().any(|it| it.inputs != inputs)
        {
            return Ok(false);
        }
        for known in current {
            let live = self.task.client.get(&known.object).await?;
            if live.is_none_or(|it| {
                known.stored != stored_digest(&known.object, &it, &known.annotations)
            }) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The trigger for which a rule other than this one, or this one for another trigger,
    /// synchronises `live`. Its annotation only says where to look: the record decides.
    pub(super) async fn other_owner(
        &self,
        at: &Reference,
        live: &Json,
    ) -> Result<Option<Reference>> {
        let Some(owner) = trigger_of(live) else {
            return Ok(None);
        };
        let is_this_trigger = owner == self.trigger.reference;
        let is_own = is_this_trigger && is_labelled_for(live, &self.plan.rule.rule.name);
        let Some(resource) = self.task.trigger_resource(&owner).filter(|_| !is_own) else {
            return Ok(None);
        };
        let shard: Shard = self
            .task
            .store
            .read(&Location::of_trigger(resource, &owner.key()))
            .await?;
        let entry = shard.entry(&owner.key());
        let is_owned = self.task.rules_of(resource).iter().any(|rule| {
            let listed = entry.rules.get(&rule.key).and_then(|it| it.object(at));
            rule.background.synchronizes()
                && !(is_this_trigger && rule.key == self.plan.rule.key)
                && listed.is_some_and(|it| {
                    it.status == Status::Current && ["", metadata(live, "uid")].contains(&&*it.uid)
                })
        });
        Ok(is_owned.then_some(owner))
    }

    fn record_of(&self, wanted: &Wanted, inputs: &str) -> Generated {
        Generated {
            object: wanted.at.clone(),
            uid: wanted
                .live
                .as_ref()
                .map_or("", |it| metadata(it, "uid"))
                .to_owned(),
            status: Status::Current,
            rule: self.plan.rule.digest.clone(),
            inputs: inputs.to_owned(),
            wanted: match wanted.at.is_secret() {
                true => String::new(),
                false => digest(&wanted.object),
            },
            stored: String::new(),
            annotations: annotation_keys(&wanted.object),
        }
    }

    /// Records an object that needs no write.
    fn adopt(&mut self, record: Generated) {
        if self.plan.progress.object(&record.object).is_none() {
            self.plan
                .notes
                .push((Some(record.object.clone()), Outcome::Adopted));
        }
        self.plan.progress.set_object(record);
    }

    /// An object is in the record before it is created, so that a worker that stops leaves none
    /// behind that nothing would delete.
    fn write(&mut self, wanted: Wanted, record: Generated) {
        let is_known = self.plan.progress.object(&wanted.at).is_some();
        let name = &self.plan.rule.rule.name;
        match &wanted.live {
            None => self.plan.progress.set_object(record.clone()),
            Some(live) if !is_known && is_labelled_for(live, name) => self.adopt(record.clone()),
            Some(_) => {}
        }
        self.plan.steps.push(Step::Generate {
            wanted: wanted.object,
            live: wanted.live,
            record,
        });
    }
}
