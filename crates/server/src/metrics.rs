//! `/metrics`. Labels take only values that the code lists and the names of loaded policies, so no
//! request can add a series.

use std::time::Duration;

use admission::{Decision, ResultKind, Verdict};
use anyhow::Result;
use http::StatusCode;
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
    exponential_buckets,
};

pub struct Metrics {
    registry: Registry,
    reviews: IntCounterVec,
    policy_results: IntCounterVec,
    would_deny: IntCounterVec,
    lookup_failures: IntCounterVec,
    panics: IntCounterVec,
    refusals: IntCounterVec,
    dead_letters: IntCounter,
    duration: HistogramVec,
    is_current: IntGauge,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("lambda_admission".to_owned()), None)?;
        let counter = |name, help, labels| {
            let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
            registered(&registry, counter)
        };
        let duration = HistogramOpts::new("review_duration_seconds", "Time spent on a review.")
            .buckets(exponential_buckets(0.0001, 4.0, 10)?);
        let is_current = IntGauge::new(
            "configuration_is_current",
            "0 while the settings or policies on disk cannot be loaded.",
        )?;
        is_current.set(1);
        Ok(Self {
            reviews: counter(
                "reviews_total",
                "Reviews, by their verdict.",
                &["webhook", "verdict"],
            )?,
            policy_results: counter(
                "policy_results_total",
                "Results of the rules of each policy.",
                &["webhook", "policy", "result"],
            )?,
            would_deny: counter(
                "would_deny_total",
                "Reviews that deny mode would have denied.",
                &["webhook"],
            )?,
            lookup_failures: counter(
                "lookup_failures_total",
                "Reviews in which a lookup failed.",
                &["webhook"],
            )?,
            panics: counter(
                "panics_total",
                "Reviews in which a rule panicked.",
                &["webhook"],
            )?,
            refusals: counter(
                "refusals_total",
                "Calls that got no verdict, by HTTP status.",
                &["code"],
            )?,
            dead_letters: registered(
                &registry,
                IntCounter::new("dead_letters_total", "Background work that was given up.")?,
            )?,
            duration: registered(&registry, HistogramVec::new(duration, &["webhook"])?)?,
            is_current: registered(&registry, is_current)?,
            registry,
        })
    }

    pub fn review(&self, webhook: &str, decision: &Decision, took: Duration) {
        let (labels, verdict) = (&[webhook], decision.verdict().name());
        self.reviews.with_label_values(&[webhook, verdict]).inc();
        let duration = self.duration.with_label_values(labels);
        duration.observe(took.as_secs_f64());
        for (rule, result) in decision.worst_results(ResultKind::Skip) {
            self.policy_results(webhook, &rule.policy(), result.name(), 1);
        }
        let has_failed_lookup = decision.violations().any(|it| it.is_failed_lookup());
        for (counter, happened) in [
            (&self.would_deny, decision.would_be() == Some(Verdict::Deny)),
            (&self.lookup_failures, has_failed_lookup),
            (&self.panics, decision.violations().any(|it| it.is_panic())),
        ] {
            counter.with_label_values(labels).inc_by(happened.into());
        }
    }

    pub fn policy_results(&self, webhook: &str, policy: &str, result: &str, count: usize) {
        let counter = (self.policy_results).with_label_values(&[webhook, policy, result]);
        counter.inc_by(count as u64);
    }

    pub fn dead_letter(&self) {
        self.dead_letters.inc();
    }

    pub fn refusal(&self, status: StatusCode) {
        self.refusals.with_label_values(&[status.as_str()]).inc();
    }

    pub fn reload(&self, has_succeeded: bool) {
        self.is_current.set(has_succeeded.into());
    }

    pub fn text(&self) -> Result<String> {
        Ok(TextEncoder::new().encode_to_string(&self.registry.gather())?)
    }
}

fn registered<M: Collector + Clone + 'static>(registry: &Registry, metric: M) -> Result<M> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
