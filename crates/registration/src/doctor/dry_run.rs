//! Does the API server itself reach the webhook?

use admission_catalog::webhooks::Hook;
use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Api, ListParams};

use super::Check;
use crate::cluster::Cluster;
use crate::configuration::Configuration;
use crate::probe;
use crate::probe::Probe;

const TOPIC: &str = "dry run";
const TRY_AGAIN: &str = "please try again";

/// What Go's HTTP client and the API server say, and what to do about it. The first match counts.
const CAUSES: &[(&[&str], &str)] = &[
    (&["has expired"], "renew the endpoint's certificate"),
    (
        &["is valid for", "IP SANs"],
        "register a host name that the certificate covers",
    ),
    (&["x509:", "root certificates"], super::TRUST),
    (
        &["no such host"],
        "check the host's DNS record, which must be public for EKS",
    ),
    (
        &["refused", "reset", "EOF"],
        "the endpoint is down: start it, or deploy it again",
    ),
    (
        &["service \"", "no endpoints"],
        "create the Service, and check that its Pods are ready",
    ),
    (
        &[
            "deadline exceeded",
            "timeout",
            "Timeout",
            "no route",
            "unreachable",
        ],
        "the endpoint hangs, or is out of reach: check the control plane's egress, and the logs",
    ),
    (
        &["could not find the requested resource"],
        "the path or its secret is wrong: register it again, with --path-secret-arn",
    ),
    (
        &["too many requests", "Too Many Requests"],
        "it is throttled: raise the route's throttle, or the function's concurrency",
    ),
];

#[derive(Default)]
pub struct DryRun {
    pub check: Option<Check>,
    pub was_reached: bool,
    /// The function has been seen to read both a node and the NodeMaintenances.
    pub lookups_work: bool,
}

pub async fn examine(
    cluster: &Cluster,
    hook: &Hook,
    configuration: &Configuration,
    namespace: &str,
) -> Result<DryRun> {
    let mut probe = probe::dry_run(cluster, hook, namespace).await?;
    let was_reached = matches!(probe, Probe::Reached { .. });
    let mut lookups_work = false;
    // An absent node ends the review at its first lookup. Only a real one leads to the others.
    // If the absent one drew no remark, as in `audit` mode, then neither would a failure.
    if hook.needs_cluster()
        && remarks_on(&probe, &format!("no node with name {}", probe::ABSENT_NODE))
        && let Some(node) = any_node(cluster).await
    {
        probe = probe::dry_run_for_node(cluster, hook, namespace, &node).await?;
        lookups_work = matches!(probe, Probe::Reached { .. }) && !remarks_on(&probe, TRY_AGAIN);
    }
    let way_out = format!(
        "Until then, `admitctl disable --webhook {}` lets writes through",
        hook.function()
    );
    let check = match probe {
        Probe::Reached { remarks } if remarks.iter().any(|one| is_failed_lookup(one)) => {
            Check::fail(
                TOPIC,
                format!(
                    "it answers, but cannot read the cluster: {}",
                    failed_lookups(&remarks)
                ),
                format!("check the function's credentials and RBAC. {way_out}"),
            )
        }
        Probe::Reached { .. } => Check::ok(TOPIC, "the API server reaches it"),
        Probe::CallFailed(cause) => Check::fail(
            TOPIC,
            format!("the API server cannot call it: {cause}"),
            format!("{}. {way_out}", fix_for(&cause)),
        ),
        Probe::NotCalled if configuration.leaves_out(namespace) => Check::warn(
            TOPIC,
            format!("not tried: its registration leaves out the namespace {namespace}"),
            "pass another --namespace",
        ),
        Probe::NotCalled if configuration.webhook()["failurePolicy"] == "Ignore" => Check::fail(
            TOPIC,
            "it did not answer, and failurePolicy Ignore let the write through unchecked",
            "check that the endpoint is up, and that --namespace is not exempt. \
             The API server's log has the cause, after \"Failed calling webhook\"",
        ),
        Probe::NotCalled | Probe::KindMissing => Check::warn(
            TOPIC,
            format!("it was not called for an object in the namespace {namespace}"),
            "check its selectors and matchConditions, or pass another --namespace",
        ),
        Probe::Refused(cause) if cause.contains("failed calling webhook") => Check::fail(
            TOPIC,
            format!("not tried, because another webhook fails first: {cause}"),
            "repair that webhook, and run this again",
        ),
        Probe::Refused(cause) => Check::warn(
            TOPIC,
            format!("not tried, because the request was refused first: {cause}"),
            "pass a --namespace in which you may create it",
        ),
    };
    Ok(DryRun {
        check: Some(check),
        was_reached,
        lookups_work,
    })
}

fn remarks_on(probe: &Probe, phrase: &str) -> bool {
    matches!(probe, Probe::Reached { remarks } if remarks.iter().any(|one| one.contains(phrase)))
}

/// Someone else's claim asks for another try too, and is no fault.
fn is_failed_lookup(remark: &str) -> bool {
    remark.contains(TRY_AGAIN) && !remark.contains("has just claimed")
}

/// Without the `299 - "…"` around a warning.
fn failed_lookups(remarks: &[String]) -> String {
    let failures = remarks.iter().filter(|remark| is_failed_lookup(remark));
    let texts = failures.map(|remark| {
        let warning = remark
            .strip_prefix("299 - \"")
            .and_then(|rest| rest.strip_suffix('"'));
        warning.unwrap_or(remark)
    });
    texts.collect::<Vec<_>>().join("; ")
}

/// `None` also for a user who may not list nodes.
async fn any_node(cluster: &Cluster) -> Option<String> {
    let nodes = Api::<Node>::all(cluster.client.clone());
    let page = nodes.list_metadata(&ListParams::default().limit(1)).await;
    page.ok()?.items.pop()?.metadata.name
}

fn fix_for(cause: &str) -> &'static str {
    // The URL, which is quoted first, always ends in `?timeout=`.
    let cause = cause
        .split_once("s\": ")
        .map_or(cause, |(_, after_url)| after_url);
    let known = CAUSES
        .iter()
        .find(|(signs, _)| signs.iter().any(|sign| cause.contains(sign)));
    known.map_or(
        "the endpoint answers with an error: read the function's logs",
        |(_, fix)| fix,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_is_not_taken_for_the_cause() {
        let fix = |cause| fix_for(&format!("Post \"https://h/validate?timeout=10s\": {cause}"));
        assert!(fix("context deadline exceeded").starts_with("the endpoint hangs"));
        assert!(fix("something new").ends_with("read the function's logs"));
    }
}
