//! `check .` on what a whole repository holds.

use serde_json::json;

use super::check;
use crate::command::Folder;
use crate::objects::*;

/// The folder has something that must be rendered first. That gets one line of advice.
#[track_caller]
fn check_advice(folder: Folder, advice: &str) -> Folder {
    let folder = folder.with("good.yaml", deployment("good"));
    let output = folder.run("check .").exits(0);
    let lines: Vec<_> = output.stderr.lines().collect();
    assert!(
        matches!(lines[..], [warning, _summary] if warning.contains(advice)),
        "{output:#?}"
    );
    folder.run("check . --strict").exits(2);
    folder
}

#[test]
fn a_chart_is_skipped_unless_its_file_is_named() {
    let chart = Folder::new()
        .with("chart/Chart.yaml", "name: c")
        .with("chart/values.yaml", "on: true")
        .with(
            "chart/templates/x.yaml",
            "{{- if .Values.on }}\nkind: Deployment\n{{- end }}\n",
        );
    check_advice(chart, "helm template")
        .run("check chart/templates/x.yaml")
        .exits(2);
}

#[test]
fn a_kustomize_patch_is_skipped_unless_it_is_named() {
    let overlay = Folder::new()
        .with("prod/kustomization.yaml", "patches: [{path: x.yaml}]")
        .with("prod/x.yaml", bad_deployment("bad"));
    check_advice(overlay, "kustomize build")
        .run("check prod/x.yaml")
        .exits(1);
}

#[test]
fn an_openshift_template_is_skipped() {
    let template = object("template.openshift.io/v1", "Template", "t")
        .merge(json!({"objects": [bad_deployment("bad")]}));
    check_advice(Folder::new().with("x.yaml", template), "oc process");
}

#[test]
fn a_linked_file_is_read_once_and_an_excluded_one_only_if_it_is_named() {
    let folder = Folder::new()
        .with("apps/bad.yaml", bad_deployment("bad"))
        .with("vendor/lib/broken.yaml", "[");
    folder.link("again.yaml", "apps/bad.yaml");
    folder.link("more", "apps");
    folder.link("gone.yaml", "nothing");
    folder.link("loop", ".");
    folder.run("check .").exits(2);
    assert_eq!(
        folder.run("check . --exclude vendor").stderr,
        "1 object: 0 allowed, 1 denied\n"
    );
    folder
        .run("check vendor/lib/broken.yaml --exclude *.yaml")
        .exits(2);
}

#[test]
fn strict_fails_on_what_was_not_evaluated() {
    #[track_caller]
    fn check_codes(document: impl Documents, plain: i32, strict: i32) {
        check(&document, "").exits(plain);
        check(&document, "--strict").exits(strict);
    }
    check_codes(deployment("good"), 0, 0);
    check_codes(bad_deployment("bad"), 1, 1);
    check_codes(object("v1", "ConfigMap", "c"), 0, 0);
    check_codes(object("serving.knative.dev/v1", "Service", "s"), 0, 0);
    check_codes("# nothing", 0, 2);
    check_codes(deployment("good").with("kind: Unheard"), 0, 2);
    check_codes(
        deployment("good").with("apiVersion: extensions/v1beta1"),
        0,
        2,
    );
    check_codes(object("batch/v1beta1", "CronJob", "c"), 0, 2);
    check_codes(node_maintenance("n"), 0, 2);
}
