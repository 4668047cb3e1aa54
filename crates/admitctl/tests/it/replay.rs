//! `admitctl replay`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::command::{Folder, admitctl, root};
use crate::objects::*;

fn denied_review() -> Value {
    review(&bad_deployment("bad"))
}

fn allowing_response() -> Value {
    json!({"response": {"uid": denied_review()["request"]["uid"], "allowed": true}})
}

#[test]
fn every_captured_event_gets_its_expected_answer() {
    let entries = |folder| {
        std::fs::read_dir(folder)
            .unwrap()
            .map(|it| it.unwrap().path())
    };
    let files = entries(root().join("events"))
        .filter(|it| it.is_dir())
        .flat_map(entries);
    let total = files
        .filter(|it| it.to_string_lossy().ends_with(".expected.json"))
        .count();
    let output = admitctl(&root(), "replay events").exits(0);
    assert_eq!(output.stdout, "");
    assert!(
        output
            .stderr
            .starts_with(&format!("{total} reviews: {total} the same")),
        "{output:#?}"
    );
}

#[test]
fn shows_what_differs_from_the_expected_answer() {
    let body = BASE64_STANDARD.encode(denied_review().text());
    let folder = Folder::new()
        .with(
            "case.json",
            json!({"rawPath": "/validate", "body": body, "isBase64Encoded": true}),
        )
        .with("case.expected.json", allowing_response());
    let output = folder.run("replay case.json").exits(1);
    let start = "case.json: deployment-validate: allow -> deny\n  + status: ";
    assert!(output.stdout.starts_with(start), "{output:#?}");
    assert_eq!(
        folder.run("replay case.json --output json").json()["differs"],
        true
    );
}

#[test]
fn a_bare_review_goes_to_each_webhook_for_its_kind() {
    assert_eq!(
        Folder::new()
            .pipe(denied_review().text(), "replay -")
            .exits(0)
            .stdout,
        "-: deployment-mutate: patch\n-: deployment-validate: deny\n  need to set RunAsNonRoot\n"
    );
}

#[test]
fn a_bare_review_may_hold_its_own_expected_answer() {
    let folder = Folder::new().with("r.yaml", denied_review().merge(allowing_response()));
    folder.run("replay r.yaml").stderr_has("pass --webhook");
    folder
        .run("replay r.yaml --webhook deployment-validate")
        .stdout_has("allow -> deny");
}

#[test]
fn compares_two_settings_files() {
    Folder::new()
        .with("a.json", denied_review())
        .with("b.json", review(&neoset("db")))
        .with("warn.yaml", "mode: warn")
        .with("deny.yaml", "mode: deny")
        .run("replay a.json b.json --settings warn.yaml --compare deny.yaml")
        .exits(1)
        .stdout_has("deployment-validate: allow -> deny")
        .stderr_has("4 reviews: 2 the same, 2 different");
}

#[test]
fn a_node_maintenance_needs_a_cluster() {
    let folder = Folder::new().with("m.json", review(&node_maintenance("worker")));
    folder
        .run("replay m.json")
        .stderr_has("its rules need a cluster");
    let folder = folder.with(
        "m.cluster.json",
        json!({"kind": "List", "items": [object("v1", "Node", "worker")]}),
    );
    assert_eq!(
        folder.run("replay m.json").stdout,
        "m.json: nodemaintenance-validate: allow\n"
    );
}

#[test]
fn a_file_that_is_no_review_is_named_and_the_rest_replayed() {
    Folder::new()
        .with("manifest.yaml", deployment("web"))
        .with("review.json", denied_review())
        .run("replay manifest.yaml review.json")
        .exits(2)
        .stderr_has("cannot replay manifest.yaml: it is neither an AdmissionReview")
        .stdout_has("deployment-validate: deny");
}

#[test]
fn finding_nothing_is_an_error() {
    Folder::new()
        .run("replay .")
        .exits(2)
        .stderr_has("nothing to replay");
}
