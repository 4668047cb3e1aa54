//! What the handling of one message has at hand.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use admission::Request;
use admission_engine::{BackgroundRules, Evaluated, LookupCache};
use kube::core::params::ListParams;
use serde_json::Value as Json;

use crate::client::{Client, Discovery, Page, Resource};
use crate::error::{Error, Result};
use crate::event::{Event, Outcome};
use crate::object::Reference;
use crate::queue::Queue;
use crate::record::Cause;
use crate::rules::LoadedRule;
use crate::store::{Store, is_record};
use crate::trigger::Trigger;

/// How many objects are worked on at a time. It bounds the load on the API server.
pub(crate) const CONCURRENCY: usize = 8;

/// What the host gives the worker with a message.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Where further work goes.
    pub queue: &'a dyn Queue,
    /// Is told all that is done.
    pub report: &'a (dyn Fn(Event) + Sync),
    /// The policies and rules that `admitctl disable` has turned off. Their work waits.
    pub disabled: &'a [String],
    /// When to be done. A sweep hands the rest of its work to the queue once half the time is gone.
    pub deadline: Instant,
}

pub(crate) struct Task<'a> {
    pub engine: &'a BackgroundRules,
    /// Those whose mode is `deny`.
    pub rules: &'a [LoadedRule],
    /// The resources whose objects are triggers, with their rules.
    pub triggers: BTreeMap<Resource, Vec<&'a LoadedRule>>,
    pub discovery: Arc<Discovery>,
    pub client: Client<'a>,
    pub store: Store<'a>,
    pub context: Context<'a>,
    pub is_dry_run: bool,
    /// After this, no further page of a list is begun.
    pub hand_over_at: Instant,
}

/// A list of a resource's objects. An empty namespace or name stands for all.
pub(crate) struct Listing<'a> {
    pub resource: &'a Resource,
    namespace: String,
    name: String,
}

impl<'a> Task<'a> {
    pub fn rules_of(&self, resource: &Resource) -> &[&'a LoadedRule] {
        self.triggers.get(resource).map_or(&[], Vec::as_slice)
    }

    /// The resource of `object`, if its objects are triggers in that version.
    pub fn trigger_resource(&self, object: &Reference) -> Option<&Resource> {
        let mut resources = self.triggers.keys();
        resources.find(|it| it.is(&object.group, &object.resource) && it.version == object.version)
    }

    pub fn is_disabled(&self, rule: &LoadedRule) -> bool {
        (self.context.disabled.iter()).any(|it| rule.rule.name.is_selected_by(it))
    }

    pub fn report(
        &self,
        rule: &LoadedRule,
        trigger: Option<&Reference>,
        object: Option<&Reference>,
        outcome: Outcome,
    ) {
        (self.context.report)(Event {
            rule: rule.rule.name.clone(),
            trigger: trigger.cloned(),
            object: object.cloned(),
            outcome,
        });
    }

    /// Whether it is no Secret, or one that the settings allow.
    pub fn is_allowed(&self, object: &Reference) -> bool {
        !object.is_secret()
            || (self.engine.allowed_secrets()).allows(&object.namespace, &object.name)
    }

    /// Whether the rule keeps away from `object` without a word, as from a system namespace.
    pub fn must_leave_alone(&self, rule: &LoadedRule, object: &Reference) -> bool {
        is_record(object) || rule.must_leave_alone(object, self.discovery.is_openshift())
    }

    /// Fails unless the rule may write `object` at `at`, or with none, delete what is there. The
    /// API server cannot tell one rule from another.
    pub fn check_write(
        &self,
        rule: &LoadedRule,
        at: &Reference,
        object: Option<&Json>,
    ) -> Result<()> {
        let own = rule.rule.name.namespace();
        let is_covered = match object {
            Some(object) => rule.background.may_write(&at.group, &at.resource, object),
            None => rule.background.writes_to(&at.group, &at.resource),
        };
        let problem = if !own.is_empty() && at.namespace != own {
            format!("a namespaced policy writes only in its own namespace, {own}")
        } else if !self.is_allowed(at) {
            "allowSecrets in the settings does not list it".to_owned()
        } else if !is_covered {
            "the rule's RBAC does not cover it: spell out its kind and its roleRef or rules, and \
             for a custom kind, add the CRD to the policy files"
                .to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Other(format!("cannot write {at}: {problem}")))
    }

    /// The lists that together have every object of `resource` that rules may see.
    pub fn listings<'r>(&self, resource: &'r Resource) -> Vec<Listing<'r>> {
        let listing = |(namespace, name): (&str, &str)| Listing {
            resource,
            namespace: namespace.trim_matches('*').to_owned(),
            name: name.trim_matches('*').to_owned(),
        };
        match resource.is("", "secrets") {
            true => self
                .engine
                .allowed_secrets()
                .entries()
                .map(listing)
                .collect(),
            false => vec![listing(("", ""))],
        }
    }

    /// Evaluates a rule as if the API server had sent the trigger for review, with no requester.
    pub async fn evaluate(
        &self,
        rule: &LoadedRule,
        trigger: &Trigger<'_>,
        cause: &Cause,
        cache: &LookupCache,
    ) -> Result<Evaluated> {
        let review = trigger.review(cause).to_string();
        let request = Request::parse(&review).map_err(|error| Error::Other(error.to_string()))?;
        let evaluation = self
            .engine
            .evaluate(&rule.rule, &request, cache, self.client.deadline);
        Ok(evaluation.await)
    }
}

impl Listing<'_> {
    pub async fn page(&self, client: Client<'_>, token: Option<String>) -> Result<Page> {
        let params = ListParams {
            continue_token: token,
            field_selector: (!self.name.is_empty()).then(|| format!("metadata.name={}", self.name)),
            ..ListParams::default()
        };
        client.page(self.resource, &self.namespace, params).await
    }

    /// Whether it would have the object with this key.
    pub fn covers(&self, key: &str) -> bool {
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        ["", namespace].contains(&&*self.namespace) && ["", name].contains(&&*self.name)
    }
}
