//! Harmless requests that show whether a webhook is reached.

use admission::{PROBE_LABEL, REPORT_LABEL, Report, Role};
use admission_compiler::review::{Subject, User};
use admission_compiler::webhooks::{self, Hook};
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result};
use http::StatusCode;
use kube::Resource;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::cluster::{Cluster, DryRun, resource_of};
use crate::configuration::{Configuration, is_entry_of, url_of};
use crate::own;
use crate::path_secret::redact;

/// What came of a server-side dry run.
#[derive(Debug, PartialEq)]
pub enum Probe {
    /// The function signed its answer. A function of the first release adds no report.
    Reached(Option<Report>),
    /// No answer and no error: the webhook configuration does not match, or a failed call was ignored.
    NotCalled,
    /// No answer, and a denial from another webhook that has the same name.
    Namesake,
    /// The API server could not call this webhook, for this reason.
    CallFailed(String),
    /// Something else stopped the request first: RBAC, or another webhook.
    Refused(String),
    /// The cluster does not serve the probe's kind.
    KindMissing,
}

impl Probe {
    /// Why this is no proof that the function is reached.
    pub fn failure(&self) -> Option<String> {
        Some(match self {
            Self::Reached(_) => return None,
            Self::NotCalled => {
                "it let a dry run through with no answer from the webhook".to_owned()
            }
            Self::Namesake => {
                "another webhook of the same name answered, and this one did not".to_owned()
            }
            Self::CallFailed(reason) => reason.clone(),
            Self::Refused(reason) => format!("something else refused the dry run: {reason}"),
            Self::KindMissing => "it does not serve the webhook's kind".to_owned(),
        })
    }
}

/// An object that passes its schema, and asks for a [`Report`].
pub fn object(hook: &Hook) -> Value {
    let kind = &hook.probe.spec;
    let labels = json!({PROBE_LABEL: hook.function(), REPORT_LABEL: ""});
    let mut object = json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": {"name": own::PROBE, "labels": labels}});
    if !hook.probe.object_spec.is_empty() {
        object["spec"] =
            serde_json::from_str(hook.probe.object_spec).expect("a probe's spec is constant JSON");
    }
    object
}

/// The review that [`dry_run`] leads to, for calling [`url`] directly.
pub fn review(hook: &Hook) -> Value {
    let kind = &Kind::from(&hook.probe.spec);
    let subject = Subject {
        kind,
        object: object(hook),
        old: None,
        namespace: kind.is_namespaced.then_some("default"),
    };
    json!(subject.review(&User::default(), true))
}

/// The URL at which a probe's review is answered.
pub fn url(base: &str, hook: &Hook, secret: Option<&str>) -> String {
    url_of(base, &hook.spec, hook.probe.entry_id, secret)
}

/// Has the API server pretend to create a probe object. A function signs its answer with a warning.
pub async fn dry_run(
    cluster: &Cluster,
    hook: &Hook,
    registered: &Configuration,
    namespace: &str,
) -> Result<Probe> {
    dry_run_of(&object(hook), cluster, hook, registered, namespace).await
}

/// As [`dry_run`], for a changed copy of the probe's [`object`].
pub async fn dry_run_of(
    object: &Value,
    cluster: &Cluster,
    hook: &Hook,
    registered: &Configuration,
    namespace: &str,
) -> Result<Probe> {
    if !cluster.serves(hook).await? {
        return Ok(Probe::KindMissing);
    }
    let kind = Kind::from(&hook.probe.spec);
    let path =
        DynamicObject::url_path(&resource_of(&kind), kind.is_namespaced.then_some(namespace));
    let reply = cluster.dry_run(&path, object).await;
    let DryRun {
        status,
        warnings,
        body,
    } = reply.with_context(|| format!("cannot send a dry run to {cluster}"))?;
    let message = body["message"].as_str().unwrap_or(status.as_str());
    let refusal = (status != StatusCode::CREATED).then_some(message);
    let answer = Answer { warnings, refusal };
    Ok(answer.interpret(hook, &registered.address()))
}

/// The API server's answer to a dry run.
struct Answer<'a> {
    warnings: Vec<String>,
    refusal: Option<&'a str>,
}

impl Answer<'_> {
    /// A name proves nothing: medik8s's operator gives its webhook ours, and our messages too.
    fn interpret(&self, hook: &Hook, address: &str) -> Probe {
        let denial = self.after("admission webhook ", hook);
        let function = hook.function();
        if self.warnings.contains(&format!("probe reached {function}")) {
            let prefix = format!("probe report {function} ");
            let reports = self.warnings.iter().flat_map(|it| it.strip_prefix(&prefix));
            return Probe::Reached(reports.flat_map(serde_json::from_str).next());
        }
        let path = format!("{}/", hook.spec.path);
        let origin = address.split(&path).next().unwrap_or(address);
        let is_our_call = |reason: &&str| !reason.contains("Post \"") || reason.contains(origin);
        let failure = self.after("failed calling webhook ", hook);
        if let Some(reason) = failure.filter(is_our_call) {
            let reason = reason.trim_start_matches(": ");
            let reason = reason.trim_start_matches("failed to call webhook: ");
            return Probe::CallFailed(redact(reason));
        }
        match self.refusal {
            _ if denial.is_some() => Probe::Namesake,
            Some(refusal) if !self.went_past(hook) => Probe::Refused(redact(refusal)),
            _ => Probe::NotCalled,
        }
    }

    /// What the refusal says after `phrase` and the quoted name of one of `hook`'s entries.
    fn after(&self, phrase: &str, hook: &Hook) -> Option<&str> {
        let (_, rest) = self.refusal?.split_once(phrase)?;
        let (name, rest) = rest.strip_prefix('"')?.split_once('"')?;
        is_entry_of(name, &hook.spec).then_some(rest)
    }

    /// A request that one of our validators stopped has been past every mutator.
    fn went_past(&self, hook: &Hook) -> bool {
        let is_validator = |hook: &Hook| hook.spec.role == Role::Validate;
        !is_validator(hook)
            && webhooks::ALL
                .iter()
                .any(|other| is_validator(other) && self.after("webhook ", other).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "\"vnodemaintenance.kb.io\"";

    fn interpret(refusal: &str, warnings: &[&str]) -> Probe {
        let hook = webhooks::named("nodemaintenance-validate").unwrap();
        let answer = Answer {
            warnings: warnings.iter().map(|&it| it.to_owned()).collect(),
            refusal: Some(refusal),
        };
        answer.interpret(hook, &url("https://ours", hook, Some("secret")))
    }

    #[test]
    fn only_the_signature_counts_as_an_answer() {
        let denial =
            format!("admission webhook {NAME} denied the request: no node, please try again");
        assert_eq!(interpret(&denial, &[]), Probe::Namesake);
        assert_eq!(
            interpret(&denial, &["probe reached neoset-validate"]),
            Probe::Namesake
        );
        assert_eq!(
            interpret(&denial, &["probe reached nodemaintenance-validate"]),
            Probe::Reached(None)
        );
    }

    #[test]
    fn a_namesakes_failure_is_not_ours() {
        let failure = |host| {
            interpret(
                &format!("failed calling webhook {NAME}: Post \"https://{host}/x\": EOF"),
                &[],
            )
        };
        assert!(matches!(failure("ours"), Probe::CallFailed(_)));
        assert!(matches!(failure("theirs"), Probe::Refused(_)));
    }

    #[test]
    fn every_webhook_has_a_probe() {
        for hook in webhooks::ALL {
            assert_eq!(
                review(hook)["request"]["object"]["metadata"]["labels"][PROBE_LABEL],
                hook.function()
            );
        }
    }
}
