//! Settings files: several at once, and which webhooks they install.

use serde_json::json;

use crate::command::{Folder, admitctl, each, read, root};
use crate::objects::{bad_deployment, yaml};
use crate::policies::vap;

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
