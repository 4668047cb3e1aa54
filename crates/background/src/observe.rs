//! Tells from a trigger and its record what has happened to it, and so which rules must run.

use admission_policy::Action;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use crate::client::Resource;
use crate::object::{content, created_at, digest, metadata};
use crate::record::{Baseline, Cause, Entry, Operation, Progress, Shard, Status};
use crate::rules::LoadedRule;
use crate::trigger::Trigger;

/// An object is given its `creationTimestamp`, in whole seconds, just before it is reviewed.
const CREATION_TO_REVIEW: SignedDuration = SignedDuration::from_secs(2);

/// The Deployment controller writes it with the status. If it counted, a rule that changes its
/// trigger's template would run again after each rollout that it had caused.
const REVISION: &str = "deployment.kubernetes.io/revision";

/// Whether [`add_rules`] would change the shard.
pub(crate) fn lacks_rules(shard: &Shard, rules: &[&LoadedRule]) -> bool {
    let has = |rule: &&LoadedRule| {
        shard
            .rules
            .get(&rule.key)
            .is_some_and(|it| it.digest == rule.digest)
    };
    !rules.iter().all(has)
}

/// Starts a baseline for each rule that is new to the shard, and notes those that were edited.
///
/// Triggers that were made after `new_since` count as new, unless the rule `has_run_before`.
pub(crate) fn add_rules(
    shard: &mut Shard,
    rules: &[&LoadedRule],
    new_since: impl Fn(&LoadedRule) -> Option<Timestamp>,
    has_run_before: impl Fn(&LoadedRule) -> bool,
    now: Timestamp,
) {
    if !lacks_rules(shard, rules) {
        return;
    }
    shard.generation += 1;
    let generation = shard.generation;
    for rule in rules {
        let replaces_lost_record = has_run_before(rule);
        let backdated = new_since(rule).filter(|_| !replaces_lost_record);
        let backdated = backdated.and_then(|it| it.checked_sub(SignedDuration::from_secs(1)).ok());
        let baseline = shard.rules.entry(rule.key.clone()).or_insert(Baseline {
            digest: rule.digest.clone(),
            added: generation,
            edited: generation,
            since: backdated.map_or(now, |it| it.min(now)),
            started_at: now,
            is_complete: false,
            replaces_lost_record,
        });
        if baseline.digest != rule.digest {
            (baseline.digest, baseline.edited) = (rule.digest.clone(), generation);
        }
    }
}

/// The trigger's entry as it is now, with what each rule has to run for.
///
/// `hinted_at` is the time of the hint that led here, if one did.
pub(crate) fn observe(
    shard: &Shard,
    rules: &[&LoadedRule],
    trigger: &Trigger<'_>,
    hinted_at: Option<Timestamp>,
) -> Entry {
    let last = shard.entry(&trigger.reference.key());
    let now = (trigger.live.as_ref()).map(|it| seen(shard, rules, trigger.resource, it));
    let mut entry = Entry {
        rules: last.rules.clone(),
        ..now.unwrap_or_default()
    };
    let is_same_object = entry.uid == last.uid;
    if !is_same_object {
        entry
            .rules
            .values_mut()
            .for_each(|it| start_afresh(it, trigger.live.is_some()));
    }
    for rule in rules {
        let Some(baseline) = shard.rules.get(&rule.key) else {
            continue;
        };
        let progress = entry.rules.entry(rule.key.clone()).or_default();
        let was_watched = last.generation >= baseline.added;
        // A change that nobody hinted at may be older than a rule that has not seen the trigger yet.
        let counts_changes = rule.rule.runs_on_writes
            && !last.uid.is_empty()
            && (was_watched || hinted_at.is_some());
        if counts_changes && !is_same_object && rule.is_for(Operation::Delete) {
            add(
                progress,
                Cause::new(Operation::Delete, Some(old_object(trigger, &last))),
            );
        }
        let Some(live) = &trigger.live else { continue };
        let is_new = match is_same_object {
            true => !was_watched && is_made_since(live, baseline, hinted_at),
            false => {
                was_watched || baseline.is_complete || is_made_since(live, baseline, hinted_at)
            }
        };
        let has_generated = progress.generated_for.is_some();
        if is_new && rule.rule.runs_on_writes && rule.is_for(Operation::Create) {
            add(progress, Cause::new(Operation::Create, None));
        } else if (!is_new || !baseline.is_complete)
            && last.generation < baseline.edited
            && !has_generated
        {
            let is_repeat = baseline.replaces_lost_record && !was_watched;
            for_older_trigger(rule, is_repeat)
                .into_iter()
                .for_each(|it| add(progress, it));
        }
        let may_stop_matching = has_generated && rule.background.synchronizes();
        if counts_changes
            && is_same_object
            && entry.digest != last.digest
            && (rule.is_for(Operation::Update) || may_stop_matching)
        {
            let old = last.fields.is_some().then(|| old_object(trigger, &last));
            add(progress, Cause::new(Operation::Update, old));
        }
    }
    entry.rules.retain(|_, it| *it != Progress::default());
    entry
}

/// Takes a write of the worker's own as seen, so that it triggers nothing. A change that somebody
/// else made before it is still to be found.
pub(crate) fn note_own_write(
    shard: &mut Shard,
    rules: &[&LoadedRule],
    (resource, key): (&Resource, &str),
    before: Option<&Json>,
    after: &Json,
) {
    let (last, now) = (shard.entry(key), seen(shard, rules, resource, after));
    let is_up_to_date = match before {
        Some(before) => last.uid == now.uid && last.digest == trigger_digest(resource, before),
        None => last.uid != now.uid,
    };
    if is_up_to_date {
        let entry = Entry {
            generation: if before.is_some() {
                last.generation
            } else {
                now.generation
            },
            claimed_until: last.claimed_until,
            rules: last.rules,
            ..now
        };
        shard.set(key, entry);
    }
}

fn seen(shard: &Shard, rules: &[&LoadedRule], resource: &Resource, live: &Json) -> Entry {
    Entry {
        uid: metadata(live, "uid").to_owned(),
        digest: trigger_digest(resource, live),
        generation: shard.generation,
        fields: fields_read(rules, live),
        ..Entry::default()
    }
}

/// It changes with each UPDATE, and not with a write of the status.
fn trigger_digest(resource: &Resource, live: &Json) -> String {
    let status = Some(&live["status"]).filter(|_| !resource.has_status);
    let mut content = content(live);
    if let Some(Json::Object(metadata)) = content.get_mut("metadata")
        && let Some(Json::Object(annotations)) = metadata.get_mut("annotations")
        && annotations.remove(REVISION).is_some()
        && annotations.is_empty()
    {
        metadata.remove("annotations");
    }
    digest(&(content, status))
}

fn is_made_since(live: &Json, baseline: &Baseline, hinted_at: Option<Timestamp>) -> bool {
    created_at(live).is_some_and(|created| {
        let is_what_was_hinted =
            |hint: Timestamp| hint.duration_since(created) < CREATION_TO_REVIEW;
        created > baseline.since || hinted_at.is_some_and(is_what_was_hinted)
    })
}

/// For a trigger that is gone. If another has its name, it may have been restored from a backup, so
/// its objects stay.
fn start_afresh(progress: &mut Progress, is_replaced: bool) {
    progress
        .pending
        .retain(|it| it.operation == Operation::Delete);
    progress.generated_for = None;
    if progress.pending.is_empty() {
        progress.written.clear();
    }
    if is_replaced {
        progress
            .objects
            .iter_mut()
            .for_each(|it| it.status = Status::Orphaned);
    }
}

/// What a rule does for a trigger that is older than the rule, or than its last edit.
fn for_older_trigger(rule: &LoadedRule, is_repeat: bool) -> Option<Cause> {
    use Operation::{Create, Update};
    let (operations, only_adopts) = match rule.background.action {
        Action::Generate {
            existing,
            synchronize,
            ..
        } => ([Create, Update], !existing || is_repeat && !synchronize),
        Action::Mutate { existing: true } if !is_repeat => ([Update, Create], false),
        Action::Mutate { .. } | Action::Delete { .. } => return None,
    };
    let operation = operations.into_iter().find(|it| rule.is_for(*it))?;
    Some(Cause {
        only_adopts,
        ..Cause::new(operation, None)
    })
}

/// Two changes of one kind that the rule has not run for yet count as one.
fn add(progress: &mut Progress, cause: Cause) {
    progress.written.clear();
    let is_alike =
        |it: &Cause| (it.operation, it.only_adopts) == (cause.operation, cause.only_adopts);
    if !progress.pending.iter().any(is_alike) {
        progress.pending.push(cause);
    }
}

/// What the rules will read of `live` once it is the old object.
fn fields_read(rules: &[&LoadedRule], live: &Json) -> Option<Json> {
    let reads_old =
        |it: &&LoadedRule| it.is_for(Operation::Delete) || !it.background.old_fields.is_empty();
    // A selector reads the labels.
    let labels = ["metadata", "labels"].map(str::to_owned).to_vec();
    let paths = rules
        .iter()
        .flat_map(|it| &it.background.old_fields)
        .chain([&labels]);
    rules.iter().any(reads_old).then(|| {
        let mut fields = json!({"metadata": {}});
        paths.for_each(|path| copy_field(live, path, &mut fields));
        // These would change the record with every write of the status.
        if let Json::Object(metadata) = &mut fields["metadata"] {
            metadata.remove("resourceVersion");
        }
        fields
    })
}

fn copy_field(from: &Json, path: &[String], to: &mut Json) {
    match (path, from) {
        ([key, rest @ ..], Json::Object(fields)) => {
            if !to.is_object() {
                *to = json!({});
            }
            if let Some(value) = fields.get(key) {
                copy_field(value, rest, &mut to[key]);
            }
        }
        _ => *to = from.clone(),
    }
}

fn old_object(trigger: &Trigger<'_>, last: &Entry) -> Json {
    let recorded = last.fields.clone().filter(|it| it["metadata"].is_object());
    let mut old = recorded.unwrap_or_else(|| json!({}));
    old["apiVersion"] = trigger.resource.api_version().into();
    old["kind"] = trigger.resource.kind.clone().into();
    old["metadata"]["name"] = trigger.reference.name.clone().into();
    old["metadata"]["uid"] = last.uid.clone().into();
    if trigger.resource.is_namespaced {
        old["metadata"]["namespace"] = trigger.reference.namespace.clone().into();
    }
    old
}
