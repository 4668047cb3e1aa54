//! What holds for all five webhooks, whatever the object. `PROPTEST_CASES` runs more cases.
#![allow(
    clippy::unwrap_used,
    reason = "a failed unwrap fails the test, as it should"
)]

mod objects;

use std::time::{Duration, Instant};

use admission::testing::{NOW, create, reviewer, update};
use admission::{Request, Reviewer, Role};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deployment_mutate::DeploymentMutate;
use deployment_validate::DeploymentValidate;
use neoset_mutate::NeoSetMutate;
use neoset_validate::NeoSetValidate;
use nodemaintenance_validate::{NodeMaintenanceValidate, Snapshot};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

const OWN_FIELDS: [(&str, &[&str]); 2] = [
    (
        "deployment-mutate",
        &[
            "/metadata/annotations/deployment_timestamp",
            "/spec/template/spec/securityContext/runAsNonRoot",
        ],
    ),
    (
        "neoset-mutate",
        &[
            "/spec/replicas",
            "/spec/revisionHistoryLimit",
            "/spec/updateStrategy/type",
            "/spec/updateStrategy/maxUnavailable",
            "/spec/updateStrategy/partition",
            "/spec/updateStrategy/inPlaceUpdateStrategy/readiness",
            "/spec/updateStrategy/inPlaceUpdateStrategy/readinessTimeoutSeconds",
        ],
    ),
];

/// All five in `mode`, with or without the opt-in Deployment settings.
fn webhooks(mode: &str, opt_in: bool) -> [Reviewer; 5] {
    let named = |function: &str| json!({function: {"mode": mode}});
    let stamp = json!({"deployment-mutate": {"mode": mode, "defaultRunAsNonRoot": opt_in}});
    let root = json!({"deployment-validate": {"mode": mode, "requireTrue": opt_in, "acceptContainerLevel": opt_in}});
    let offline = |own| NodeMaintenanceValidate::from_snapshot(own, Snapshot::default());
    [
        reviewer(named("neoset-mutate"), NeoSetMutate::new),
        reviewer(named("neoset-validate"), NeoSetValidate::new),
        reviewer(stamp, DeploymentMutate::new),
        reviewer(root, DeploymentValidate::new),
        reviewer(named("nodemaintenance-validate"), offline),
    ]
    .map(Result::unwrap)
}

/// The whole reply, as the API server would get it.
fn reply(webhook: &Reviewer, uid: &str, old: Option<&Value>, object: &Value) -> Value {
    let mut review = match old {
        Some(old) => update(webhook.spec(), old.clone(), object.clone()),
        None => create(webhook.spec(), object.clone()),
    };
    review["request"]["uid"] = json!(uid);
    let body = review.to_string();
    let request = Request::parse(&body).unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let decision = runtime.block_on(webhook.review(&request, NOW.parse().unwrap(), deadline));
    assert!(!decision.violations().any(|it| it.is_panic()));
    serde_json::from_str(&decision.to_review(request.uid())).unwrap()
}

fn response(webhook: &Reviewer, old: Option<&Value>, object: &Value) -> Value {
    reply(webhook, "uid", old, object)["response"].take()
}

/// Applies the reply's patch with another implementation of RFC 6902.
fn mutated(webhook: &Reviewer, old: Option<&Value>, object: &Value) -> Value {
    let mut result = object.clone();
    if let Some(encoded) = response(webhook, old, object)["patch"].as_str() {
        let patch: json_patch::Patch =
            serde_json::from_slice(&STANDARD.decode(encoded).unwrap()).unwrap();
        json_patch::patch(&mut result, &patch).unwrap();
    }
    result
}

/// The pointers at which `after` is not `before`, not counting parents that were created.
fn changes(pointer: &str, before: &Value, after: &Value) -> Vec<String> {
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Object(_) | Value::Null, Value::Object(members)) if !members.is_empty() => {
            let kept = before
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, _)| members.contains_key(key));
            assert!(kept, "a field of {pointer} was dropped");
            let below = |(key, value)| changes(&format!("{pointer}/{key}"), &before[key], value);
            members.iter().flat_map(below).collect()
        }
        _ => vec![pointer.to_owned()],
    }
}

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_reply_is_valid_and_echoes_the_uid(
        (old, object) in objects::write(),
        uid in ".+",
        mode in prop::sample::select(vec!["deny", "warn", "audit"]),
        opt_in: bool,
    ) {
        for webhook in webhooks(mode, opt_in) {
            let reply = reply(&webhook, &uid, old.as_ref(), &object);
            let response = &reply["response"];
            prop_assert_eq!(&reply["apiVersion"], "admission.k8s.io/v1");
            prop_assert_eq!(&reply["kind"], "AdmissionReview");
            prop_assert_eq!(&response["uid"], &uid);

            let is_allowed = response["allowed"].as_bool().unwrap();
            let code = response["status"]["code"].as_u64();
            prop_assert_eq!(is_allowed, code.is_none());
            prop_assert!(code.is_none_or(|code| [400, 403, 422].contains(&code)));

            let is_patched = response.get("patch").is_some();
            prop_assert_eq!(is_patched, response["patchType"] == "JSONPatch");
            prop_assert!(!is_patched || (is_allowed && webhook.spec().role != Role::Validate));

            for warning in response["warnings"].as_array().into_iter().flatten() {
                let warning = warning.as_str().unwrap();
                prop_assert!(warning.chars().count() <= 256 && !warning.contains(char::is_control));
            }
        }
    }

    #[test]
    fn a_patch_applies_touches_only_its_own_fields_and_is_idempotent(
        (old, object) in objects::write(),
        opt_in: bool,
    ) {
        let webhooks = webhooks("deny", opt_in);
        for (function, own_fields) in OWN_FIELDS {
            let mutator = webhooks.iter().find(|each| each.spec().function == function).unwrap();
            let once = mutated(mutator, old.as_ref(), &object);
            for pointer in changes("", &object, &once) {
                prop_assert!(own_fields.contains(&&*pointer), "{function} changed {pointer}");
            }
            prop_assert_eq!(&response(mutator, old.as_ref(), &once)["patch"], &Value::Null);
        }
    }

    #[test]
    fn validating_a_mutated_neoset_equals_validating_it_bare((old, object) in objects::write()) {
        let [mutator, validator, ..] = webhooks("deny", false);
        let old = old.as_ref();
        let defaulted = mutated(&mutator, old, &object);
        prop_assert_eq!(response(&validator, old, &defaulted), response(&validator, old, &object));
    }

    #[test]
    fn warn_never_denies_or_patches_where_the_webhook_is_named(
        (old, object) in objects::write(),
        opt_in: bool,
    ) {
        for webhook in webhooks("warn", opt_in) {
            let response = response(&webhook, old.as_ref(), &object);
            prop_assert_eq!(&response["allowed"], true);
            prop_assert_eq!(&response["patch"], &Value::Null);
        }
    }

    #[test]
    fn no_stored_object_is_trapped((_, object) in objects::write(), opt_in: bool) {
        prop_assume!(object.is_object());
        for webhook in webhooks("deny", opt_in) {
            prop_assert_eq!(&response(&webhook, Some(&object), &object)["status"], &Value::Null);
        }
    }
}
