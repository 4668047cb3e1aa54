//! Each form of report. Users' text stays text in all of them.

use roxmltree::{Document, Node};
use serde_json::{Value, json};

use super::{DENIAL, check};
use crate::command::{Folder, Output, admitctl, assert_contains, read, root};
use crate::objects::*;

const MARKUP: &str = "a\x1b[2J<b>&\"]]>\n\u{202e}[x](https://example.com)";
const ODD_FILE: &str = "a <b> #1.yaml";

/// An object that is allowed, one that is denied, one that is not checked, and a broken file.
fn check_every_outcome(flags: &str) -> (Folder, Output) {
    let denied = bad_deployment("bad").merge(json!({"metadata": {"name": MARKUP}}));
    let objects = [deployment("good"), denied, node_maintenance("worker")];
    let folder = Folder::new()
        .with(ODD_FILE, objects.iter().map(to_yaml).collect::<Vec<_>>())
        .with("broken.yaml", "a: [1");
    let output = Output::of(
        folder
            .command("check")
            .args([ODD_FILE, "broken.yaml", flags]),
    );
    (folder, output)
}

fn children<'a>(node: Node<'a, 'a>, tag: &str) -> Vec<Node<'a, 'a>> {
    node.children().filter(|it| it.has_tag_name(tag)).collect()
}

#[test]
fn a_finding_has_the_file_line_object_field_and_fix() {
    let file = "examples/bad/deployment.yaml";
    let line = read(file).lines().position(|it| it == "    spec:").unwrap() + 1;
    let output = admitctl(&root(), &format!("check {file}")).exits(1);
    assert_eq!(
        output.stdout,
        format!(
            "{file}:{line}: denied: Deployment default/legacy: {DENIAL}
  field: spec.template.spec.securityContext.runAsNonRoot
  fix:   set it to true, or to false if the pod must run as root
"
        )
    );
    assert_eq!(output.stderr, "1 object: 0 allowed, 1 denied\n");
}

#[test]
fn json_has_the_documented_keys() {
    let output = check(bad_deployment("bad"), "--output json");
    let documented = json!({
        "file": "o.yaml", "kind": "Deployment", "namespace": "default", "name": "bad",
        "allowed": false, "messages": [DENIAL],
    });
    for (key, value) in documented.as_object().unwrap() {
        assert_eq!(output.results(key), json!([value]));
    }
    assert_contains(
        &output.results("warnings")[0][0],
        "runAsNonRoot: set it to true",
    );
}

#[test]
fn text_escapes_what_a_terminal_would_obey() {
    let (_, output) = check_every_outcome("-otext");
    output
        .stdout_has(r#"a\u{1b}[2J<b>&"]]>\n\u{202e}"#)
        .lacks("\x1b");
}

#[test]
fn junit_counts_each_outcome() {
    let (_, output) = check_every_outcome("-ojunit");
    let document = Document::parse(&output.stdout).unwrap();
    let suite = children(document.root_element(), "testsuite")[0];
    let counts =
        ["tests", "failures", "errors", "skipped"].map(|key| suite.attribute(key).unwrap());
    assert_eq!(counts, ["4", "1", "1", "1"]);

    let failures: Vec<_> = suite
        .descendants()
        .filter(|it| it.has_tag_name("failure"))
        .collect();
    assert_eq!(failures.len(), 1);
    let case = failures[0].parent().unwrap();
    assert_eq!(case.attribute("classname"), Some(ODD_FILE));
    assert!(case.attribute("name").unwrap().contains("<b>&\"]]>"));
    let message = failures[0].attribute("message").unwrap();
    assert!(
        message.starts_with(&format!("{DENIAL}; metadata.name")),
        "{message}"
    );
}

#[test]
fn junit_has_times_and_the_name_of_standard_input() {
    let output = Folder::new().pipe(
        bad_deployment("bad").text(),
        "check - --stdin-name=chart.yaml -ojunit",
    );
    let document = Document::parse(&output.stdout).unwrap();
    let suite = children(document.root_element(), "testsuite")[0];
    let case = children(suite, "testcase")[0];
    let time = |node: Node| node.attribute("time").unwrap().parse::<f64>().unwrap();
    assert!(time(suite) >= time(case) && time(case) >= 0.0);
    assert_eq!(case.attribute("classname"), Some("chart.yaml"));
}

#[test]
fn sarif_has_rules_levels_and_locations() {
    let (folder, output) = check_every_outcome("-osarif");
    let [run]: [Value; 1] = serde_json::from_value(output.json()["runs"].take()).unwrap();
    let [denied, _bad_name, not_checked]: [Value; 3] =
        serde_json::from_value(run["results"].clone()).unwrap();
    assert_eq!(denied["ruleId"], "run-as-non-root");
    assert_eq!(denied["level"], "error");
    assert_eq!(not_checked["level"], "note");
    assert!(!denied["message"]["text"].as_str().unwrap().contains("]("));

    let location = &denied["locations"][0]["physicalLocation"];
    assert_eq!(
        location["artifactLocation"]["uri"],
        "a%20%3Cb%3E%20%231.yaml"
    );
    let line = location["region"]["startLine"].as_u64().unwrap();
    assert_eq!(folder.line(ODD_FILE, line), "    spec:");
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.contains(&json!({"id": "run-as-non-root"})));
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn sarif_has_paths_from_the_repositorys_root_and_fingerprints_that_survive_an_edit() {
    let folder = Folder::new().with(".git/HEAD", "");
    let results = |names: &[&str]| {
        let objects: Vec<_> = names
            .iter()
            .map(|name| to_yaml(&bad_deployment(name)))
            .collect();
        folder.write("k8s/my app.yaml", objects.text());
        let k8s = folder.path().join("k8s");
        let mut command = folder.command("check -osarif");
        Output::of(command.arg(k8s.join("my app.yaml")).current_dir(k8s)).json()["runs"][0]["results"].take()
    };
    let [before]: [Value; 1] = serde_json::from_value(results(&["bad"])).unwrap();
    let [other, after]: [Value; 2] = serde_json::from_value(results(&["b", "bad"])).unwrap();
    assert_eq!(
        after["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "k8s/my%20app.yaml"
    );
    assert_eq!(before["partialFingerprints"], after["partialFingerprints"]);
    assert_ne!(other["partialFingerprints"], after["partialFingerprints"]);
}

#[test]
fn a_fingerprint_stays_with_its_rule_when_another_of_the_policy_is_met() {
    let needing = |label: &str| {
        let pattern = json!({"metadata": {"labels": {label: "?*"}}});
        let matches = json!({"resources": {"kinds": ["ConfigMap"]}});
        json!({"name": label, "match": matches, "validate": {"pattern": pattern}})
    };
    let spec = json!({"spec": {"rules": [needing("app"), needing("team")]}});
    let policy = object("kyverno.io/v1", "ClusterPolicy", "p").merge(spec);
    let last_fingerprint = |labels: &str| {
        let sarif = (Folder::new().with("p.yaml", policy.clone()))
            .with("o.yaml", config_map("c").with(labels))
            .run("check o.yaml --policies p.yaml -osarif")
            .json();
        let results = sarif["runs"][0]["results"].as_array().unwrap();
        results.last().unwrap()["partialFingerprints"].clone()
    };
    let with_one_met = last_fingerprint("metadata: {labels: {app: a}}");
    assert_eq!(last_fingerprint("{}"), with_one_met);
}

#[test]
fn a_closed_pipe_is_no_error_and_keeps_the_verdict() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = Folder::new().with("o.yaml", bad_deployment("bad"));
    let output = Output::of(folder.command("check o.yaml").stdout(writer)).exits(1);
    assert_eq!(output.stderr, "1 object: 0 allowed, 1 denied\n");
}

const LOG_COMMANDS: &str =
    "a\n::error::b\n  ::warning::c ##[error]d ##vso[e] \x1b[2J\u{9b}\u{202e}\u{200f}\u{2028} {0}";

/// Checks files that have `LOG_COMMANDS` in their names, in a finding, a warning and an error.
fn check_log_commands(flag: &str) -> Output {
    let annotations = json!({"::error::key": LOG_COMMANDS});
    let denied =
        bad_deployment(LOG_COMMANDS).merge(json!({"metadata": {"annotations": annotations}}));
    let removed = denied.clone().with("apiVersion: extensions/v1beta1");
    let files = ["::error::##[error].yaml", &format!("{LOG_COMMANDS}.yaml")];
    let folder = Folder::new()
        .with(files[0], vec![to_yaml(&denied), to_yaml(&removed)])
        .with(files[1], "a: [1");
    Output::of(folder.command("check").arg(flag).args(files))
}

/// Whether a terminal, GitHub Actions or Azure Pipelines would act on a line.
fn is_obeyed(line: &str) -> bool {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let mut after_hashes = line
        .match_indices('#')
        .filter_map(|(at, _)| line[at..].strip_prefix("##"));
    line.trim_start().starts_with("::")
        || after_hashes.any(|rest| rest.trim_start_matches(is_word).starts_with('['))
        || line.contains(|it: char| it.is_control() || "\u{200f}\u{2028}\u{202e}".contains(it))
}

#[test]
fn no_output_holds_what_a_terminal_or_a_ci_log_obeys() {
    assert!(
        ["  ::warning::c", "a ###vso[e]", "\x1b[2J", "\u{202e}"]
            .into_iter()
            .all(is_obeyed)
    );
    for flag in ["-otext", "-ojson", "-ojunit", "-osarif", "--print-mutated"] {
        let output = check_log_commands(flag)
            .stdout_has("::warning::c")
            .stderr_has(":warning::c");
        assert_eq!(output.both().split('\n').find(|line| is_obeyed(line)), None);
    }
}

#[test]
fn json_keeps_the_text() {
    assert_eq!(
        check_log_commands("-ojson").results("name")[0],
        LOG_COMMANDS
    );
}

#[test]
fn sarif_messages_have_no_placeholders() {
    let [run]: [Value; 1] =
        serde_json::from_value(check_log_commands("-osarif").json()["runs"].take()).unwrap();
    assert_contains(&run["results"][0]["message"]["text"], " {{0}}: ");
}
