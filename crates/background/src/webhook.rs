//! The webhook of `policy-background`. It allows every write, and queues a hint for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use admission::{
    AllowedSecrets, Context, Description, DynWebhook, Evaluation, MatchRule, Mode, ModeOf, Outcome,
    RbacRule, Request, Reviewer, RuleResult, SettingsError, Violation, WebhookEntry,
};
use admission_engine::{BACKGROUND, BackgroundRules, probe_entry};
use futures_util::future::{BoxFuture, try_join};
use serde_json::json;

use crate::generated::POLICY_LABEL;
use crate::message::{Hint, Message};
use crate::service::Service;
use crate::store::state;
use crate::switch::Switch;

/// A probe's reads end this much early, so that one that hangs is still reported.
const TIME_TO_ANSWER: Duration = Duration::from_millis(100);

struct HintWebhook {
    description: Description,
    service: Option<Arc<Service>>,
}

/// The webhook for `rules`. Without a `service`, it only tells what it is called for.
pub fn webhook(
    rules: &BackgroundRules,
    service: Option<Arc<Service>>,
) -> Result<Reviewer, SettingsError> {
    let mut description = Description::from(BACKGROUND.spec);
    description.match_rules.clear();
    description.has_side_effects = true;
    description.entries = entries(rules);
    rules.reviewer_of(HintWebhook {
        description,
        service,
    })
}

impl DynWebhook for HintWebhook {
    fn description(&self) -> Description {
        self.description.clone()
    }

    fn evaluate<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
        _: ModeOf<'a>,
    ) -> BoxFuture<'a, Evaluation> {
        Box::pin(async move {
            let result = match &self.service {
                None => Ok(()),
                Some(service) if request.host.entry_id == Some(BACKGROUND.probe.entry_id) => {
                    probe(service, context.deadline - TIME_TO_ANSWER).await
                }
                Some(service) => send_hint(service, request, context).await,
            };
            let mut evaluation = Evaluation::default();
            if let Err(message) = result {
                let violation = Violation::lookup_failed("object", message);
                evaluation.record(RuleResult::new(
                    violation.rule.clone(),
                    Outcome::Fail(violation),
                    Mode::Audit,
                ));
            }
            evaluation
        })
    }
}

async fn send_hint(
    service: &Service,
    request: &Request<'_>,
    context: &Context,
) -> Result<(), String> {
    let Some(hint) = Hint::of(request, context.now) else {
        return Ok(());
    };
    let sent = service
        .queue
        .send(Message::Hint(hint), Duration::ZERO)
        .await;
    sent.map_err(|cause| {
        format!("could not queue a hint, so its work waits for the next sweep: {cause}")
    })
}

async fn probe(service: &Service, deadline: Instant) -> Result<(), String> {
    let client = service.worker.client(deadline);
    let read = try_join(Switch::read(client), state(client)).await;
    read.map(drop)
        .map_err(|cause| format!("could not read the cluster: {cause}"))
}

/// One each for triggers, for the objects that are kept in step with them, and for clones' sources.
fn entries(rules: &BackgroundRules) -> Vec<WebhookEntry> {
    let (mut triggers, mut generated, mut sources) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for rule in rules.in_force() {
        let Some(background) = rule.background.as_ref().filter(|it| !it.is_cleanup()) else {
            continue;
        };
        if rule.runs_on_writes {
            triggers.extend(rule.trigger_rbac("get"));
        }
        if background.synchronizes() {
            generated.extend(background.writes.iter().cloned());
        }
        sources.extend(background.sources.iter().map(|it| RbacRule {
            namespace: it.namespace.clone(),
            name: it.name.clone().unwrap_or_default(),
            ..it.rbac_rule.clone()
        }));
    }
    let secrets = rules.allowed_secrets();
    let mut entries = [
        entry("triggers", "1", &triggers, secrets),
        entry("generated", "2", &generated, secrets),
        entry("sources", "3", &sources, secrets),
    ];
    let is_generated = json!([{"key": POLICY_LABEL, "operator": "Exists"}]);
    entries[1]
        .object_selector
        .insert("matchExpressions".to_owned(), is_generated);
    let is_source = sources.iter().map(|it| {
        format!(
            "request.resource.resource == {} && {}",
            json!(it.resource),
            is_named(&it.namespace, &it.name)
        )
    });
    entries[2]
        .conditions
        .insert("is-a-source", any_of(is_source));

    // `disable --policy` finds the names here. It need not change an entry, since the worker obeys it.
    let mut probe = probe_entry(BACKGROUND.spec, false);
    let names = rules
        .set()
        .rules()
        .map(|it| (it.name.to_string(), String::new()));
    probe.policies.insert("true".to_owned(), names.collect());
    entries
        .into_iter()
        .filter(|it| !it.rules.is_empty())
        .chain([probe])
        .collect()
}

/// It is for every operation, since a rule for one needs the record of the others.
fn entry(
    name: &str,
    id: &str,
    resources: &BTreeSet<RbacRule>,
    secrets: &AllowedSecrets,
) -> WebhookEntry {
    let mut entry = WebhookEntry::default();
    (entry.name, entry.id) = (name.to_owned(), id.to_owned());
    let distinct = BTreeSet::from_iter(resources.iter().map(|it| (&it.group, &it.resource)));
    entry
        .rules
        .extend(distinct.into_iter().map(|(group, resource)| MatchRule {
            api_groups: vec![group.clone()],
            api_versions: vec!["*".to_owned()],
            operations: ["CREATE", "UPDATE", "DELETE"].map(str::to_owned).into(),
            resources: vec![resource.clone()],
            scope: "*",
        }));
    entry
        .conditions
        .insert("not-a-dry-run", "!request.dryRun".to_owned());
    if resources.iter().any(|it| it.resource == "secrets") {
        let allowed = secrets
            .entries()
            .map(|(namespace, name)| is_named(namespace.trim_matches('*'), name.trim_matches('*')));
        let condition = format!(
            "request.resource.resource != 'secrets' || {}",
            any_of(allowed)
        );
        entry
            .conditions
            .insert("not-a-secret-beyond-allow-secrets", condition);
    }
    entry
}

/// The CEL for a request on this object. An empty namespace or name stands for all.
fn is_named(namespace: &str, name: &str) -> String {
    let tests = [
        ("request.?namespace.orValue('')", namespace),
        // The requests of a deletion of a collection have no name.
        ("(object == null ? oldObject : object).metadata.name", name),
    ];
    let tests = tests.iter().filter(|(_, text)| !text.is_empty());
    let tests = Vec::from_iter(tests.map(|(field, text)| format!("{field} == {}", json!(text))));
    if tests.is_empty() {
        "true".to_owned()
    } else {
        tests.join(" && ")
    }
}

fn any_of(terms: impl Iterator<Item = String>) -> String {
    let terms = Vec::from_iter(BTreeSet::from_iter(terms));
    if terms.is_empty() {
        "false".to_owned()
    } else {
        terms.join(" || ")
    }
}
