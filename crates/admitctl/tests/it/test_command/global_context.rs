//! A test's `globalContextEntries`.

use super::{fails_if, files, run};
use crate::objects::*;

/// One rule `r`, which fails if the entry `teams` has the team `Blue`.
const READS_AN_ENTRY: &str =
    "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [
    {name: r, match: {resources: {kinds: [ConfigMap]}},
     context: [{name: found, globalReference: {name: teams, jmesPath: '[].Team'}}],
     validate: {deny: {conditions: [{key: Blue, operator: AnyIn, value: '{{ found }}'}]}}}]}}";

#[test]
fn global_context_entries_stand_in_for_the_clusters() {
    let real = "{apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: teams},
        spec: {apiCall: {service: {url: 'https://example.com'}}}}";
    let classic = files(fails_if("true"))
        .with("p.yaml", documents![yaml(READS_AN_ENTRY), yaml(real)])
        .with("teams.yaml", "Team: Blue");
    for (entry, code) in [
        ("resources: [{Team: Blue}]", 0),
        ("resourceFiles: [teams.yaml]", 0),
        ("data: {Items: [{Team: Blue}]}, fieldPath: Items", 0),
        ("resources: [{Team: Red}]", 1),
        ("data: {}, resources: []", 2),
    ] {
        let keys = format!("globalContextEntries: [{{name: teams, {entry}}}]");
        run(&classic, "rule: r", &keys).exits(code);
    }

    let in_cel = files(fails_if("globalContext.Get('teams', 'first') == 'Blue'"));
    let keys = "globalContextEntries: [{name: teams, data: {a: [Blue]}, projections: [{name: first, path: 'a[0]'}]}]";
    run(&in_cel, "{}", keys).exits(0);
    run(&in_cel, "{}", "{}")
        .exits(1)
        .stdout_has("globalContextEntries have no entry");
}

#[test]
fn a_named_rule_that_never_failed_has_no_index() {
    let folder = files(fails_if("true")).with("p.yaml", yaml(READS_AN_ENTRY));
    let keys = "globalContextEntries: [{name: teams, resources: []}]";
    run(&folder, "{rule: r, result: pass}", keys)
        .exits(0)
        .stderr_has(": p/r never failed in any test");
}
