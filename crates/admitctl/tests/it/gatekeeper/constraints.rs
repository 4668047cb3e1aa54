//! Which objects a constraint is for, what it reads, and where it runs.

use super::*;

fn listed(folder: Folder, key: &str) -> Value {
    let output = folder.run(&format!("policies -ojson {POLICIES}")).exits(0);
    crate::command::each(&output.json()["policies"], key)
}

#[test]
fn match_selects_the_same_objects_for_rego_and_for_cel() {
    let objects = vec![
        object("ConfigMap", "shop", "web").with("metadata: {labels: {tier: front}}"),
        object("ConfigMap", "lab-1", "db"),
        object("ServiceAccount", "shop", "web-2"),
        object("Namespace", "", "shop").with("metadata: {labels: {live: 'true'}}"),
        object("Namespace", "", "lab-1"),
        object("PersistentVolume", "", "disk"),
    ];
    for (criteria, expected) in [
        ("{}", "xxxxxx"),
        ("kinds: [{kinds: [ConfigMap, Namespace]}]", "xx-xx-"),
        ("kinds: [{apiGroups: [apps], kinds: ['*']}]", "------"),
        ("scope: Namespaced", "xxx---"),
        ("scope: Cluster", "---xxx"),
        ("namespaces: [shop]", "x-xx-x"),
        ("namespaces: ['*-1']", "-x--xx"),
        ("excludedNamespaces: ['lab-*']", "x-xx-x"),
        ("name: 'web*'", "x-x---"),
        ("labelSelector: {matchLabels: {tier: front}}", "x-----"),
        ("namespaceSelector: {matchLabels: {live: 'true'}}", "x-xx-x"),
        ("source: Generated", "------"),
    ] {
        for template in [template(SAYS_NO), cel_template()] {
            let constraint =
                constraint("c", "{}").merge(json!({"spec": {"match": yaml(criteria)}}));
            let output = check(
                folder(vec![template, constraint]),
                objects.clone(),
                "-ojson",
            );
            let results = output.json()["results"].take();
            let is_denied = |object: &Value| {
                let is_its = |it: &&Value| {
                    it["kind"] == object["kind"] && it["name"] == object["metadata"]["name"]
                };
                (results.as_array().unwrap().iter().find(is_its))
                    .is_some_and(|it| it["allowed"] == false)
            };
            let marks = objects
                .iter()
                .map(|it| if is_denied(it) { 'x' } else { '-' });
            assert_eq!(String::from_iter(marks), expected, "{criteria}");
        }
    }
}

#[test]
fn the_config_leaves_namespaces_out_of_its_own_processes() {
    for (processes, expected) in [
        ("webhook", json!([[]])),
        ("'*'", json!([[]])),
        ("audit, sync", json!([["no"]])),
    ] {
        let config = config(&format!(
            "match: [{{excludedNamespaces: ['sh*'], processes: [{processes}]}}]"
        ));
        let policies = folder(vec![template(SAYS_NO), constraint("c", ON_PODS), config]);
        assert_eq!(messages(policies, vec![shop_pod()], ""), expected);
    }
}

#[test]
fn actions_become_modes() {
    let scoped = |point| {
        format!(
            "{{enforcementAction: scoped, scopedEnforcementActions: [{{action: warn, enforcementPoints: [{{name: '{point}'}}]}}]}}"
        )
    };
    let policies = vec![
        template(SAYS_NO),
        constraint("a", "{}"),
        constraint("b", "enforcementAction: dryrun"),
        constraint("c", &scoped("*")),
        constraint("d", &scoped("audit.gatekeeper.sh")),
    ];
    let output = check(folder(policies), vec![shop_pod()], "-ojson").exits(1);
    assert_eq!(output.results("messages"), json!([["[a] no"]]));
    assert_eq!(output.results("warnings"), json!([["[c] no"]]));
    assert_eq!(
        crate::command::each(&output.results("findings")[0], "rule"),
        json!(["a", "b", "c"])
    );
}

#[test]
fn parameters_get_their_defaults_and_only_a_legacy_schema_keeps_unknown_ones() {
    let schema = "{type: object, properties: {size: {type: integer, default: 3}}}";
    for (is_legacy, expected) in [
        (false, r#"{"size": 3}"#),
        (true, r#"{"other": 1, "size": 3}"#),
    ] {
        let validation = json!({"legacySchema": is_legacy, "openAPIV3Schema": yaml(schema)});
        let template = template(r#"msg := sprintf("%v", [input.parameters])"#)
            .merge(json!({"spec": {"crd": {"spec": {"validation": validation}}}}));
        let policies = folder(vec![template, constraint("c", "parameters: {other: 1}")]);
        assert_eq!(
            messages(policies, vec![shop_pod()], ""),
            json!([[expected]])
        );
    }
}

#[test]
fn a_kind_is_registered_with_its_subresources_and_an_unknown_one_with_its_group() {
    let unknown = "match: {kinds: [{apiGroups: [example.com], kinds: [Octopus]}]}";
    let policies = vec![
        template(SAYS_NO),
        constraint("a", ON_PODS),
        constraint("b", unknown),
    ];
    let matches = listed(folder(policies.clone()), "matches").to_string();
    for resource in [
        "pods in",
        "pods/ephemeralcontainers in",
        "CREATE,UPDATE * in example.com",
    ] {
        assert!(matches.contains(resource), "{matches}");
    }
    let settings = "policy-validate: {extraOperations: [DELETE]}";
    let with_delete = listed(folder(policies).with("settings.yaml", settings), "matches");
    assert!(!matches.contains("DELETE") && with_delete.to_string().contains("DELETE pods in"));
}

#[test]
fn cel_runs_in_the_api_server_unless_it_is_expanded() {
    for (more, placement) in [
        (vec![], "apiserver"),
        (vec![deployments_to_pods()], "function"),
    ] {
        let policies = [vec![cel_template(), constraint("c", ON_PODS)], more].concat();
        assert_eq!(listed(folder(policies), "placement"), json!([placement]));
    }
}

#[test]
fn rbac_is_derived_from_each_reference_to_the_inventory() {
    let synced = config(
        "sync: {syncOnly: [{group: apps, version: v1, kind: Deployment}, {group: extensions, version: v1beta1, kind: Ingress}]}",
    );
    for (reference, expected) in [
        (
            "cluster.v1.Node[input.review.name]",
            json!([["get"], ["nodes"]]),
        ),
        (
            "namespace[input.review.namespace][_].Ingress[_]",
            json!([["list"], ["ingresses"]]),
        ),
        (
            "namespace[_][_][input.review.kind.kind].web",
            json!([["list"], ["deployments"]]),
        ),
    ] {
        let template = template(&format!("msg := data.inventory.{reference}.kind"));
        let policies = folder(vec![template, constraint("c", ON_PODS), synced.clone()]);
        let manifests = policies
            .run(&format!("manifests --url https://h {POLICIES}"))
            .yaml();
        let rules = manifests.iter().filter(|it| it["kind"] == "ClusterRole");
        let rules = rules.flat_map(|it| it["rules"].as_array().unwrap());
        let rules = Vec::from_iter(rules.map(|it| json!([it["verbs"], it["resources"]])));
        assert_eq!(rules, [expected], "{reference}");
    }
}

#[test]
fn an_inventory_that_cannot_be_read_is_never_an_empty_one() {
    let body = r#"not data.inventory.namespace.shop.v1[KIND].settings; msg := "missing""#;
    let with_kind = |kind| {
        folder(vec![
            template(&body.replace("KIND", kind)),
            constraint("c", ON_PODS),
        ])
    };
    let literal = || with_kind(r#""ConfigMap""#);
    check(literal(), vec![shop_pod()], "--strict")
        .exits(2)
        .stdout_has("not checked");
    for (name, expected) in [("settings", json!([[]])), ("other", json!([["missing"]]))] {
        let policies = literal().with("cluster.yaml", object("ConfigMap", "shop", name));
        assert_eq!(
            messages(policies, vec![shop_pod()], "--lookup-from cluster.yaml"),
            expected
        );
    }
    let output = check(with_kind("input.review.kind.kind"), vec![shop_pod()], "").exits(1);
    output
        .stdout_has("no Config or SyncSet")
        .stderr_has("no Config or SyncSet");
}

#[test]
fn a_report_quotes_none_of_a_secrets_values() {
    let template = template(r#"msg := [input.review.object.data.key, "it has no owner"][_]"#);
    let policies = folder(vec![
        template,
        constraint("c", "match: {kinds: [{kinds: [Secret]}]}"),
    ]);
    let secret = object("Secret", "shop", "token").with("data: {key: aHVudGVyMg==}");
    let output = check(policies, vec![secret], "").exits(1);
    output
        .stdout_has("it has no owner")
        .stdout_has("hidden")
        .lacks("aHVudGVyMg");
}

#[test]
fn an_object_that_already_breaks_a_constraint_can_lose_its_finalizers() {
    let old = shop_pod().with("metadata: {finalizers: [example.com/a]}");
    for (new, expected) in [
        (shop_pod().with("metadata: {finalizers: []}"), json!([[]])),
        (
            old.clone().with("metadata: {labels: {a: b}}"),
            json!([["no"]]),
        ),
    ] {
        let policies =
            folder(vec![template(SAYS_NO), constraint("c", ON_PODS)]).with("old.yaml", &old);
        assert_eq!(messages(policies, vec![new], "--old old.yaml"), expected);
    }
}

#[test]
fn a_denial_keeps_its_line_breaks_and_nothing_else_that_a_terminal_obeys() {
    let body = r#"msg := "No.\n\tAsk us.\n::error::\u001b""#;
    let policies = folder(vec![template(body), constraint("c", ON_PODS)]);
    assert_eq!(
        check(policies, vec![shop_pod()], "-ojson").results("messages"),
        json!([["[c] No.\n\tAsk us.\n\\u{3a}:error::\\u{1b}"]])
    );
}

#[test]
fn a_guess_that_an_object_to_look_up_is_in_a_namespace_gets_one_warning() {
    let body = r#"not data.inventory.cluster["example.com/v1"].Team.shop; msg := "no""#;
    let team = |namespace, name| object("Team", namespace, name).with("apiVersion: example.com/v1");
    for (namespace, warnings) in [("", 1), ("shop", 0)] {
        let policies = folder(vec![template(body), constraint("c", ON_PODS)]).with(
            "teams.yaml",
            vec![team(namespace, "shop"), team(namespace, "lab")],
        );
        let said = check(policies, vec![shop_pod()], "--lookup-from teams.yaml").stderr;
        assert_eq!(
            said.matches("guessed that a Team is in a namespace")
                .count(),
            warnings
        );
    }
}
