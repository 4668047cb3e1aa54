//! The log line of each call, which carries its metrics in CloudWatch's Embedded Metric Format.
//!
//! No line holds a value from the object, or any part of the URL: Deployments have secrets in `env`.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use admission::{Decision, Operation, Request, ResultKind, Verdict, Violation, shorten};
use http::StatusCode;
use jiff::Timestamp;
use serde_json::json;

use crate::subscriber::{Json, TARGET};

const DEFAULT_NAMESPACE: &str = "lambda-admission";
const LONGEST_VALUE: usize = 512;
const MOST_PATHS: usize = 64;

static NAMESPACE: LazyLock<String> = LazyLock::new(|| {
    let namespace = std::env::var("ADMISSION_METRICS_NAMESPACE").ok();
    (namespace.filter(|name| !name.is_empty())).unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned())
});

/// Logs a line that adds `count` to one policy's `PolicyResults`.
///
/// `policy` must be one that is loaded, and never text from a request: each value is a new metric.
pub fn count_policy_results(webhook: &str, policy: &str, result: &'static str, count: usize) {
    let metadata = metadata("PolicyResults", &["webhook", "policy", "result"]);
    tracing::info!(target: TARGET, webhook, policy, result, PolicyResults = count, _aws = ?metadata);
}

/// Logs a line that adds to `HeldDeletions`, which an alarm watches whatever the policy.
pub fn count_held_deletions(webhook: &str, count: usize) {
    let metadata = metadata("HeldDeletions", &["webhook"]);
    tracing::info!(target: TARGET, webhook, HeldDeletions = count, _aws = ?metadata);
}

/// The `_aws` of a line that has one metric.
fn metadata(metric: &str, dimensions: &[&str]) -> Json<serde_json::Value> {
    let directive = json!({
        "Namespace": *NAMESPACE,
        "Dimensions": [dimensions],
        "Metrics": [{"Name": metric, "Unit": "Count"}],
    });
    Json(json!({"Timestamp": Timestamp::now().as_millisecond(), "CloudWatchMetrics": [directive]}))
}

#[derive(Debug)]
pub(crate) struct Log {
    webhook: &'static str,
    /// Which keys of the line are metrics, as JSON. It is the same for every line.
    directives: String,
    is_cold: AtomicBool,
}

impl Log {
    pub fn new(webhook: &'static str) -> Self {
        let directives = directives(&NAMESPACE);
        Self {
            webhook,
            directives,
            is_cold: AtomicBool::new(true),
        }
    }

    pub fn review(
        &self,
        request: &Request<'_>,
        decision: &Decision,
        now: Timestamp,
        took: Duration,
    ) {
        // CloudWatch charges for each metric that is in use, which passes would always be.
        for (rule, result) in decision.worst_results(ResultKind::Error) {
            count_policy_results(self.webhook, &rule.policy(), result.name(), 1);
        }
        let find = |wanted: fn(&Violation) -> bool| decision.violations().find(|each| wanted(each));
        let (failed_lookup, panic) = (find(Violation::is_failed_lookup), find(Violation::is_panic));
        let cause = failed_lookup
            .or(panic)
            .map(|violation| violation.message.as_str());
        let paths = decision.mutated_paths().map(|all| {
            Vec::from_iter(
                all.into_iter()
                    .take(MOST_PATHS)
                    .map(|it| shorten(it, LONGEST_VALUE)),
            )
        });
        tracing::info!(
            target: TARGET,
            uid = &*shorten(request.uid(), LONGEST_VALUE),
            webhook = self.webhook,
            operation = request.operation().map(Operation::name),
            kind = &*shorten(&request.kind(), LONGEST_VALUE),
            namespace = &*shorten(&request.namespace(), LONGEST_VALUE),
            name = &*shorten(&request.name(), LONGEST_VALUE),
            user = &*shorten(&request.user(), LONGEST_VALUE),
            dryRun = request.is_dry_run(),
            verdict = decision.verdict().name(),
            code = decision.code(),
            rules = ?Json(decision.rules()),
            paths = paths.map(|it| tracing::field::debug(Json(it))),
            mode = decision.mode.name(),
            wouldBe = decision.would_be().map(Verdict::name),
            exemption = decision.exemption.as_deref(),
            cause = cause.map(|cause| shorten(cause, LONGEST_VALUE)).as_deref(),
            durationMs = took.as_micros() as f64 / 1000.0,
            Reviews = 1,
            WouldDeny = u8::from(decision.would_be() == Some(Verdict::Deny)),
            LookupFailures = u8::from(failed_lookup.is_some()),
            Panics = u8::from(panic.is_some()),
            ColdStarts = u8::from(self.is_cold.swap(false, Ordering::Relaxed)),
            _aws = format_args!(
                r#"{{"Timestamp":{},"CloudWatchMetrics":{}}}"#,
                now.as_millisecond(),
                self.directives
            ),
        );
    }

    pub fn refusal(&self, status: StatusCode, cause: &str) {
        tracing::warn!(target: TARGET, webhook = self.webhook, httpStatus = status.as_u16(), cause);
    }
}

/// Both dimensions take only values that the code lists, so no request can add a metric.
fn directives(namespace: &str) -> String {
    let count = |name: &str| json!({"Name": name, "Unit": "Count"});
    json!([
        {
            "Namespace": namespace,
            "Dimensions": [["webhook", "verdict"]],
            "Metrics": [count("Reviews")],
        },
        {
            "Namespace": namespace,
            "Dimensions": [["webhook"]],
            "Metrics": [
                count("WouldDeny"),
                count("LookupFailures"),
                count("Panics"),
                count("ColdStarts"),
                {"Name": "durationMs", "Unit": "Milliseconds"},
            ],
        },
    ])
    .to_string()
}
