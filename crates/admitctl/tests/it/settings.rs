//! Settings files: several at once, and which webhooks they install.

use serde_json::json;

use crate::command::{Folder, admitctl, each, read, root};
use crate::objects::{Documents, bad_deployment, documents, yaml};
use crate::policies::{Policy, annotate, mutating, validating, vap};

#[test]
fn a_later_file_wins_and_exemptions_and_policies_add_up() {
    let base = "
        mode: warn
        neoset-validate: {maxReplicas: 5, maxCpu: '1'}
        exemptions: [{reason: later, namespaces: [old], expires: 2999-01-01}]
        policies: [p.yaml]";
    let own = "
        mode: audit
        neoset-validate: {maxCpu: '2'}
        exemptions: [{reason: slow, namespaces: [slow], mode: warn}]
        policies: [p.yaml]";
    let folder = Folder::new()
        .with("base/s.yaml", base)
        .with("base/p.yaml", vap("base", &["true"]))
        .with("own/s.yaml", own)
        .with("own/p.yaml", vap("own", &["true"]))
        .with("bad.yaml", "mode: wran");
    let run = |command| {
        folder.run(&format!(
            "{command} --settings base/s.yaml --settings own/s.yaml"
        ))
    };

    let settings = yaml("{mode: audit, neoset-validate: {maxReplicas: 5, maxCpu: '2'}}");
    assert_eq!(
        run("bundle --webhook neoset-validate").exits(0).json()["settings"],
        settings
    );
    let bundle = run("bundle --webhook policy-validate").exits(0).json();
    assert_eq!(
        each(&bundle["exemptions"], "reason"),
        json!(["later", "slow"])
    );
    let names = each(&each(&bundle["sources"], "metadata"), "name");
    let mut names: Vec<String> = serde_json::from_value(names).unwrap();
    names.sort();
    names.dedup();
    assert_eq!(names, ["base", "own"]);
    run("policies --settings bad.yaml")
        .exits(2)
        .stderr_has("bad.yaml");
}

#[test]
fn a_namespace_selector_covers_the_built_in_webhooks_where_the_labels_are_known() {
    let labelled =
        "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {trusted: a}}}";
    let folder = Folder::new()
        .with(
            "s.yaml",
            "exemptions: [{reason: r, namespaceSelector: {matchLabels: {trusted: a}}}]",
        )
        .with("namespace.yaml", labelled)
        .with("o.yaml", bad_deployment("web"));
    folder.run("check o.yaml --settings s.yaml").exits(1);
    folder
        .run("check o.yaml namespace.yaml --settings s.yaml")
        .exits(0);
}

#[test]
fn the_fleet_example_loads_for_each_cluster() {
    let mut workflow = yaml(&read("examples/fleet/workflow.yml"));
    let clusters = workflow["jobs"]["deploy"]["strategy"]["matrix"]["cluster"].take();
    for cluster in serde_json::from_value::<Vec<String>>(clusters).unwrap() {
        let command = format!("policies --settings base.yaml --settings clusters/{cluster}.yaml");
        admitctl(&root().join("examples/fleet"), &command)
            .exits(0)
            .stderr_has("2 policies loaded");
    }
}

#[test]
fn builtins_false_leaves_out_each_built_in_webhook_that_is_not_enabled_by_name() {
    let settings = "{builtins: off, placement: function, neoset-mutate: {enabled: true}}";
    let folder = Folder::new()
        .with("s.yaml", settings)
        .with("p.yaml", vap("own", &["true"]));
    let command = "manifests --url https://example.com --settings s.yaml --policies p.yaml";

    let printed = json!(folder.run(command).exits(0).yaml());
    assert_eq!(
        each(&each(&printed, "metadata"), "name"),
        json!([
            "lambda-admission-neoset-mutate",
            "lambda-admission-policy-validate"
        ])
    );
    folder
        .run(&format!("{command} --webhook deployment-validate"))
        .exits(2)
        .stderr_has("deployment-validate is left out by `builtins: false`");
}

/// Two policies, of two phases, that read a Secret.
fn readers_of_secrets() -> Vec<Policy> {
    let secret = "resource.Get('v1', 'secrets', 'a', 'b')";
    vec![
        validating("checks", &[&format!("{secret} != null")]),
        mutating("copies", &[annotate("k", &format!("{secret}.type"))]),
    ]
}

#[test]
fn one_run_reports_every_problem_of_the_settings_and_the_policies() {
    let settings = "
        mode: wran
        exemptions: [{reason: r, namespace: [a]}, {reason: r, mode: loud}]
        neoset-validate: {maxReplica: 1}
        policies: [p.yaml]";
    let policies = documents![readers_of_secrets(), validating("broken", &["1 +"])];
    Folder::new()
        .with("s.yaml", settings)
        .with("p.yaml", policies)
        .run("policies --settings s.yaml")
        .exits(2)
        .stderr_has("bad settings in s.yaml: mode: unknown variant `wran`")
        .stderr_has("bad settings in s.yaml: exemptions[0].namespace: unknown field")
        .stderr_has("bad settings in s.yaml: exemptions[1].mode: unknown variant `loud`")
        .stderr_has("bad settings in s.yaml: neoset-validate.maxReplica: unknown field")
        .stderr_has("yntax error")
        .stderr_has("checks, at p.yaml:")
        .stderr_has("copies, at p.yaml:");
}

#[test]
fn a_secret_is_not_called_missing_from_settings_that_cannot_be_read() {
    for (settings, cause) in [
        ("allowSecrets: a/b", "allowSecrets: invalid type"),
        ("allowSecrets: [a/b]\nmode: warn\nmode: deny", "given twice"),
    ] {
        let policies = documents![readers_of_secrets(), validating("broken", &["1 +"])];
        Folder::new()
            .with("s.yaml", settings)
            .with("p.yaml", policies)
            .run("policies --settings s.yaml --policies p.yaml")
            .exits(2)
            .stderr_has(cause)
            .stderr_has("yntax error")
            .lacks("needs to");
    }
}

#[test]
fn the_missing_secrets_of_every_phase_are_named_at_once() {
    let folder = Folder::new()
        .with("p.yaml", readers_of_secrets())
        .with("o.yaml", bad_deployment("d"));
    for command in ["check o.yaml", "bundle --webhook policy-validate"] {
        (folder.run(&format!("{command} --policies p.yaml")).exits(2))
            .stderr_has("checks, at p.yaml:")
            .stderr_has("copies, at p.yaml:");
    }
}
