//! Does the API server itself reach the webhook?

use admission::{MEASURE_LABEL, Referent, Report};
use admission_compiler::webhooks::Hook;
use anyhow::Result;
use kube::api::ListParams;

use super::check::{Check, Topic};
use crate::cluster::{Cluster, kind_of};
use crate::configuration::Configuration;
use crate::probe::{self, Probe};

const TOPIC: Topic = Topic("dry run");

/// What Go's HTTP client and the API server say, and what to do about it. The first match counts.
const CAUSES: &[(&[&str], &str)] = &[
    (&["has expired"], "renew the endpoint's certificate"),
    (
        &["is valid for", "IP SANs"],
        "register a host name that the certificate covers",
    ),
    (&["x509:", "root certificates"], super::check::TRUST),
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
        "API Gateway throttles it: raise ThrottleRate and ThrottleBurst",
    ),
    (
        &[
            "an error on the server",
            "unable to handle the request",
            "Internal Server Error",
            "Service Unavailable",
        ],
        "a 5xx means that the function crashed or that Lambda throttled it: see its Errors and Throttles alarms, and the access log's cause",
    ),
];

#[derive(Default)]
pub struct DryRun {
    pub check: Option<Check>,
    /// What the function said of itself, if it was reached.
    pub report: Option<Report>,
    /// The function has been seen to make all of its lookups.
    pub lookups_work: bool,
}

pub async fn examine(
    cluster: &Cluster,
    hook: &Hook,
    configuration: &Configuration,
    namespace: &str,
) -> Result<DryRun> {
    let mut object = probe::object(hook);
    object["metadata"]["labels"][MEASURE_LABEL] = "".into();
    let mut probe = probe::dry_run_of(&object, cluster, hook, configuration, namespace).await?;
    let has_looked_up = |probe: &Probe| matches!(probe, Probe::Reached(Some(it)) if !it.is_exempt && it.failed_lookup.is_none());
    let mut lookups_work = false;
    // An absent referent ends the review at its first lookup. Only a real one leads to the others.
    if let Some(reader) = hook.reader.as_ref().filter(|_| has_looked_up(&probe))
        && let Some(name) = any_of(cluster, &reader.referent).await
    {
        object["spec"][reader.referent.spec_field] = name.into();
        probe = probe::dry_run_of(&object, cluster, hook, configuration, namespace).await?;
        lookups_work = has_looked_up(&probe);
    }
    let report = match &probe {
        Probe::Reached(report) => report.clone(),
        _ => None,
    };
    let function = hook.function();
    let way_out =
        format!("Until then, `admitctl disable --webhook {function}` lets writes through");
    let check = match probe {
        Probe::Reached(Some(Report {
            failed_lookup: Some(cause),
            ..
        })) => TOPIC.fail(format!("it answers, but cannot read the cluster: {cause}"),
            format!(
                "check the function's credentials and RBAC, and the size of its lists. {way_out}"
            ),
        ),
        Probe::Reached(Some(Report {
            near_limit: Some(cause),
            ..
        })) => TOPIC.warn(format!("the API server reaches it, but a lookup is near a limit: {cause}"),
            "give the list a namespace or labels. For its size, read fewer fields; for its time, raise MemorySize",
        ),
        Probe::Reached(None) => TOPIC.warn("the API server reaches it, but it is too old to report its mode and its lookups",
            "upgrade it",
        ),
        Probe::Reached(_) => TOPIC.ok("the API server reaches it"),
        Probe::Namesake => TOPIC.fail("it did not answer: the denial came from another webhook of the same name",
            format!("check that the endpoint is up. {way_out}"),
        ),
        Probe::CallFailed(cause) => TOPIC.fail(format!("the API server cannot call it: {cause}"),
            format!("{}. {way_out}", fix_for(&cause)),
        ),
        Probe::NotCalled if configuration.leaves_out(namespace) => TOPIC.warn(format!("not tried: its webhook configuration leaves out the namespace {namespace}"),
            "pass another --namespace",
        ),
        Probe::NotCalled if configuration.webhook()["failurePolicy"] == "Ignore" => TOPIC.fail("it did not answer, and failurePolicy Ignore let the write through unchecked",
            "check that the endpoint is up, and that --namespace is not exempt. \
             The API server's log has the cause, after \"Failed calling webhook\"",
        ),
        Probe::NotCalled | Probe::KindMissing => TOPIC.warn(format!("it was not called for an object in the namespace {namespace}"),
            "check its selectors and matchConditions, or pass another --namespace",
        ),
        Probe::Refused(cause) if cause.contains("failed calling webhook") => TOPIC.fail(format!("not tried, because another webhook fails first: {cause}"),
            "repair that webhook, and run this again",
        ),
        Probe::Refused(cause) => TOPIC.warn(format!("not tried, because the request was refused first: {cause}"),
            "pass a --namespace in which you may create it",
        ),
    };
    Ok(DryRun {
        check: Some(check),
        report,
        lookups_work,
    })
}

/// `None` also for a user who may not list them.
async fn any_of(cluster: &Cluster, referent: &Referent) -> Option<String> {
    let all = cluster.api(&kind_of(referent), None);
    let page = all.list_metadata(&ListParams::default().limit(1)).await;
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
