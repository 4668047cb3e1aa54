//! The files that `check` reads, skips and refuses.

use serde_json::json;

use super::check;
use crate::command::{ADMITCTL, Folder, Output, command, each};
use crate::objects::*;

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn reads_files_as_people_save_them() {
    let (good, bad) = (deployment("good"), bad_deployment("bad"));
    let objects = documents![to_yaml(&good), to_yaml(&namespace("x")), to_yaml(&bad)];
    let stream = format!("---\n# nothing\n{objects}---\n");
    let crlf = stream.replace('\n', "\r\n");
    let bare = [&good, &bad].map(|it| it.clone().with("{apiVersion: null, kind: null}"));
    let encodings: [(&str, Vec<u8>); 10] = [
        ("documents", stream.clone().into()),
        ("CRLF", crlf.clone().into()),
        ("byte order mark", format!("\u{feff}{stream}").into()),
        (
            "PowerShell",
            utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        ),
        (
            "UTF-16BE",
            utf16(&format!("\u{feff}{stream}"), u16::to_be_bytes),
        ),
        ("Windows-1252", [b"# caf\xe9\n", stream.as_bytes()].concat()),
        ("yes for true", stream.replace("true", "yes").into()),
        (
            "JSON stream",
            format!("{good:#}{bad}").replace("  ", "\t").into(),
        ),
        (
            "List",
            json!({"apiVersion": "v1", "kind": "List", "items": [good, bad]})
                .text()
                .into(),
        ),
        (
            "the API's list",
            json!({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": bare})
                .text()
                .into(),
        ),
    ];
    for (name, bytes) in encodings {
        let folder = Folder::new();
        folder.write("o.yaml", &bytes);
        for output in [
            folder.run("check o.yaml -ojson"),
            folder.pipe(&bytes, "check - -ojson"),
        ] {
            assert_eq!(output.results("name"), json!(["good", "bad"]), "{name}");
            assert_eq!(output.results("allowed"), json!([true, false]), "{name}");
        }
    }
}

#[test]
fn walks_folders() {
    let folder = Folder::new()
        .with("k8s/a/b/good.JSON", deployment("good"))
        .with("k8s/bad.yml", bad_deployment("bad"))
        .with("k8s/.git/hidden.yaml", "not: [yaml")
        .with("k8s/notes.txt", "not: [yaml")
        .with("k8s/values.yaml", "replicaCount: 1");
    folder.link("k8s/a/loop", folder.path().join("k8s"));
    assert_eq!(
        folder.run("check k8s").stderr,
        "warning: k8s/values.yaml:1: skipped a document that has no kind\n\
         2 objects: 1 allowed, 1 denied; 1 of other kinds skipped\n"
    );
}

#[test]
fn a_broken_file_is_named_and_the_others_are_checked() {
    let output = Folder::new()
        .with(
            "broken.yaml",
            format!("a: 1\nb: c: d\n---\n{}", to_yaml(&deployment("good"))),
        )
        .with("bad.yaml", bad_deployment("bad"))
        .run("check broken.yaml absent.yaml bad.yaml -o json")
        .exits(2)
        .stderr_has("error: broken.yaml:2: ")
        .stderr_has("absent.yaml: No such file or directory");
    assert_eq!(output.results("allowed"), json!([true, false]));
    assert_eq!(each(&output.json()["errors"], "line"), json!([2, null]));
}

#[test]
fn what_kubectl_cannot_read_never_passes() {
    #[track_caller]
    fn refused(content: impl AsRef<[u8]>, message: &str) {
        let folder = Folder::new();
        folder.write("o.yaml", content);
        folder.run("check o.yaml").exits(2).stderr_has(message);
    }
    let bad = || bad_deployment("bad");
    refused(
        r#"{"kind": "Deployment"}"#,
        "this Deployment has no apiVersion",
    );
    refused(
        r#"{"apiVersion": "apps/v1"}"#,
        "this apps/v1 object has no kind",
    );
    refused(
        bad().with("kind: 'Deployment '").text(),
        r#""Deployment " is not the name of a kind"#,
    );
    refused(
        bad().with("metadata: {name: null, namespace: null}").text(),
        "this Deployment has no metadata.name",
    );
    refused(
        json!([bad()]).text(),
        "kubectl takes no bare array of objects",
    );
    refused(
        to_yaml(&bad()).replace("default", "no"),
        "metadata.namespace must be text",
    );
    refused(
        utf16(&to_yaml(&bad()), u16::to_le_bytes),
        "save it as UTF-8",
    );
    refused("[".repeat(5000), "nested more than 100 levels deep");
}

#[test]
fn refuses_a_file_over_the_limit() {
    let folder = Folder::new();
    let file = std::fs::File::create(folder.path().join("huge.yaml")).unwrap();
    file.set_len((128 << 20) + 1).unwrap();
    folder
        .run("check .")
        .stderr_has("larger than the limit of 128 MiB");
}

#[test]
fn a_removed_api_version_is_skipped_with_a_warning() {
    check(
        bad_deployment("bad").with("apiVersion: extensions/v1beta1"),
        "",
    )
    .exits(0)
    .stderr_has("skipped Deployment bad: extensions/v1beta1 Deployment is removed");
}

#[test]
fn another_groups_deployment_is_just_another_kind() {
    let other = bad_deployment("bad").with("apiVersion: example.com/v1");
    assert_eq!(
        check(vec![other, deployment("good")], "").stderr,
        "1 object: 1 allowed, 0 denied; 1 of other kinds skipped\n"
    );
}

#[test]
fn finding_nothing_gets_a_warning() {
    let output = Folder::new()
        .run("check - -o json")
        .stderr_has("warning: nothing to check");
    assert_eq!(output.json()["results"], json!([]));
}

#[test]
fn a_tag_that_panics_the_yaml_parser_is_only_an_error() {
    let output = check("a: 1\nb: [!c, d]\n", "")
        .exits(2)
        .stderr_has("what follows is not valid YAML")
        .lacks("panicked");
    assert!(output.stderr.starts_with("error: o.yaml:"), "{output:#?}");
}

#[test]
fn an_unreadable_old_file_stops_the_check() {
    let folder = Folder::new()
        .with("o.yaml", deployment("good"))
        .with("old.yaml", "a: [1");
    let output = folder
        .run("check o.yaml --old old.yaml")
        .exits(2)
        .stderr_has("cannot use --old");
    assert_eq!(output.stdout, "");
}

/// Linux alone counts all of a process's memory against `ulimit -d`.
#[cfg(target_os = "linux")]
mod half_a_gib_is_enough {
    use super::*;

    fn check(text: String) -> Output {
        let folder = Folder::new().with("o.yaml", text);
        let script = r#"ulimit -d 524288 && exec "$0" check --no-schema o.yaml"#;
        Output::of(command("/bin/sh", folder.path()).args(["-c", script, ADMITCTL]))
    }

    fn with_extra(value: &str) -> String {
        format!("{}extra: {value}\n", to_yaml(&deployment("good")))
    }

    fn list(item: &str, count: usize) -> String {
        format!("[{}]", vec![item; count].join(","))
    }

    #[track_caller]
    fn refused(text: String) {
        check(text).exits(2).stderr_has("more than");
    }

    #[test]
    fn to_allow_the_largest_object() {
        check(with_extra(&list("{a: 1}", 49_000))).exits(0);
    }

    #[test]
    fn to_refuse_the_largest_document() {
        refused(with_extra(&list("{a: 1}", 499_000)));
    }

    #[test]
    fn to_refuse_a_larger_document() {
        refused(with_extra(&list("[]", 3_000_000)));
    }

    #[test]
    fn to_refuse_a_larger_document_in_json() {
        let object = deployment("good").with("extra: LIST").to_string();
        refused(object.replace(r#""LIST""#, &list("{}", 3_000_000)));
    }

    #[test]
    fn to_refuse_one_long_string() {
        refused(with_extra(&"x".repeat(40 << 20)));
    }

    #[test]
    fn to_refuse_aliases_that_multiply() {
        let (anchor, aliases) = (list("{a: 1}", 1000), list("*a", 1000));
        refused(with_extra(&format!(
            "[{{a: 1}}]\na: &a {anchor}\nb: {aliases}"
        )));
    }
}
