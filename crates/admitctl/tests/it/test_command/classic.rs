//! Tests of classic policies, whose results are about single rules.

use super::*;

/// A ClusterPolicy for ConfigMaps, with these rules.
fn classic(name: &str, rules: &[&str]) -> Value {
    let matching = yaml("match: {any: [{resources: {kinds: [ConfigMap]}}]}");
    let rules = Vec::from_iter(rules.iter().map(|it| matching.clone().with(it)));
    object("kyverno.io/v1", "ClusterPolicy", name).merge(json!({"spec": {"rules": rules}}))
}

fn classic_files(policies: Vec<Value>) -> Folder {
    Folder::new()
        .with("p.yaml", policies)
        .with("o.yaml", config_map("c"))
}

/// The rule `r`, which fails if a variable is `Yes`.
fn fails_if_yes(variable: &str) -> Folder {
    let rule = format!(
        "name: r
context: [{{name: Teams, configMap: {{name: teams, namespace: default}}}}]
validate: {{deny: {{conditions: [{{key: \"{{{{ {variable} || '' }}}}\", operator: Equals, value: 'Yes'}}]}}}}"
    );
    classic_files(vec![classic("p", &[&rule])])
}

#[test]
fn a_result_is_about_one_rule_and_fail_is_strict() {
    let rules = [
        "{name: denies, validate: {deny: {}}}",
        "{name: allows, validate: {pattern: {kind: '*'}}}",
    ];
    let folder = classic_files(vec![classic("p", &rules)]);
    run(&folder, "rule: denies", "{}").exits(0);
    run(&folder, "{rule: allows, result: pass}", "{}").exits(0);
    run(&folder, "rule: allows", "{}")
        .exits(1)
        .stdout_has("p/allows on ConfigMap default/c: expected fail, got pass")
        .stdout_has("`kyverno test` accepts any result where `fail` is expected");
    run(&folder, "{rule: denys, result: skip}", "{}")
        .exits(1)
        .stdout_has("the policy has no rule of that name");
}

#[test]
fn the_values_stand_in_for_a_context_entry() {
    let folder = fails_if_yes("Teams.data.Open");
    let (yes, no) = ("{Teams.data.Open: 'Yes'}", "{Teams.data.Open: 'No'}");
    for (values, code) in [
        (format!("globalValues: {yes}"), 0),
        (
            format!(
                "globalValues: {no}, policies: [{{name: p, resources: [{{name: c, values: {yes}}}]}}]"
            ),
            0,
        ),
        (
            format!(
                "globalValues: {no}, policies: [{{name: p, rules: [{{name: r, values: {yes}}}]}}]"
            ),
            0,
        ),
        (
            "policies: [{name: p, rules: [{name: r, foreachValues: {Teams.data.Open: ['Yes']}}]}]"
                .to_owned(),
            0,
        ),
        (
            format!("policies: [{{name: p, resources: [{{name: other, values: {yes}}}]}}]"),
            1,
        ),
        (
            format!("policies: [{{name: p, rules: [{{name: other, values: {yes}}}]}}]"),
            1,
        ),
        (
            format!("policies: [{{name: other, rules: [{{name: r, values: {yes}}}]}}]"),
            1,
        ),
    ] {
        run(&folder, "rule: r", &format!("values: {{{values}}}")).exits(code);
    }
}

#[test]
fn the_values_and_the_user_set_parts_of_the_request() {
    let update =
        "values: {globalValues: {request.operation: UPDATE, request.oldObject.data.a: 'Yes'}}";
    run(&fails_if_yes("request.oldObject.data.a"), "rule: r", update).exits(0);
    run(&fails_if_yes("request.object.data.a"), "rule: r", update).exits(1);
    let folder =
        fails_if_yes("request.clusterRoles[0]").with("u.yaml", yaml("clusterRoles: ['Yes']"));
    run(&folder, "rule: r", "userinfo: u.yaml").exits(0);
}

#[test]
fn a_patched_resource_is_what_its_policy_leaves_in_the_order_of_the_file() {
    let setting = |name| {
        let rule =
            format!("{{name: r, mutate: {{patchStrategicMerge: {{data: {{last: {name}}}}}}}}}");
        classic(name, &[&rule])
    };
    let folder = classic_files(vec![setting("q"), setting("p"), setting("a")])
        .with("patched.yaml", config_map("c").with("data: {last: p}"));
    let result = "{rule: r, result: pass, patchedResources: patched.yaml}";
    run(&folder, result, "{}").exits(0);
}
