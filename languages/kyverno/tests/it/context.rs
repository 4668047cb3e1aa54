use admission_policy::Phase;

use crate::harness::*;

/// A rule that denies with `message`, which can read `entries`.
fn showing(entries: &str, message: &str) -> String {
    let condition = format!("{{key: '-{message}', operator: NotEquals, value: ''}}");
    for_pods(&format!(
        "context: [{entries}], validate: {{message: '{message}', deny: {{conditions: [{condition}]}}}}"
    ))
}

fn config_map(namespace: &str, name: &str) -> serde_json::Value {
    let rest = format!(
        "metadata: {{namespace: {namespace}, name: {name}, labels: {{a: {name}}}}}, data: {{key: {name}}}"
    );
    object("v1", "ConfigMap", &rest)
}

fn review(spec: &str) -> Review {
    let review = Review::create(pod(&format!("spec: {spec}")));
    let objects = [
        config_map("shop", "one"),
        config_map("shop", "two"),
        config_map("bank", "three"),
    ];
    objects.into_iter().fold(review, Review::in_cluster_with)
}

fn api_call(path: &str, rest: &str) -> String {
    format!("{{name: found, apiCall: {{urlPath: '{path}', {rest}}}}}")
}

#[test]
fn an_entry_sees_those_before_it() {
    let entries = "{name: a, variable: {value: {x: 1}}}, {name: a, variable: {jmesPath: a.x}}, \
                   {name: b, variable: {jmesPath: request.object.absent, default: '{{ a }}!'}}";
    check(&showing(entries, "{{ b }}"), pod(""), "deny: 1!");
    let undefined = "{name: a, variable: {jmesPath: absent.x, default: none}}";
    check(&showing(undefined, "{{ a }}"), pod(""), "deny: none");
    let key = "{name: key, variable: {value: kind}}";
    check(
        &showing(key, "{{ request.object.{{ key }} }}"),
        pod(""),
        "deny: Pod",
    );
}

#[test]
fn reading_a_later_entry_is_a_warning() {
    let entries = "{name: a, variable: {value: '{{ b }}'}}, {name: b, variable: {value: set}}";
    let policy = showing(entries, "{{ b }} {{ a }}");
    check(&policy, pod(""), "deny: set set");
    check(&showing(entries, "{{ a }}"), pod(""), "error");
    let warnings = load(&policy, Phase::Validate).unwrap().warnings;
    assert!(warnings[0].to_string().contains("move its entry up"));
}

#[test]
fn nothing_is_looked_up_until_it_is_read() {
    let mut review = Review::create(pod(""));
    review.cluster.is_complete = false;
    let entry = "{name: settings, configMap: {name: one, namespace: shop}}";
    assert!(
        review
            .run(&showing(entry, "unread"), Phase::Validate)
            .0
            .wanted
            .is_empty()
    );
    let (round, _) = review.run(
        &showing(entry, "{{ settings.data.key || `1` }}"),
        Phase::Validate,
    );
    assert_eq!(
        (describe(&round.results).as_str(), round.wanted.len()),
        ("not checked", 1)
    );
}

#[test]
fn the_lookups_of_all_elements_are_fetched_together() {
    let mut review = Review::create(pod("spec: {names: [one, two, three]}"));
    review.cluster.is_complete = false;
    let policy = for_pods(
        "validate: {foreach: [{list: request.object.spec.names, context: [{name: it, configMap: {name: '{{ element }}'}}], \
         deny: {conditions: [{key: '{{ it.data }}', operator: Equals, value: {}}]}}]}",
    );
    assert_eq!(review.run(&policy, Phase::Validate).0.wanted.len(), 3);
}

#[test]
fn an_api_call_gets_and_lists() {
    let shows = |path, rest, expected| {
        check_review(
            &showing(&api_call(path, rest), "{{ found }}"),
            &review("{}"),
            expected,
        )
    };
    let names = "jmesPath: 'items[].metadata.name'";
    shows(
        "/api/v1/namespaces/{{ request.namespace }}/configmaps",
        names,
        r#"deny: ["one","two"]"#,
    );
    shows(
        "/api/v1/configmaps?labelSelector=a%20in%20(two,three)",
        names,
        r#"deny: ["three","two"]"#,
    );
    shows(
        "/api/v1/configmaps?fieldSelector=metadata.namespace!=bank&limit=1",
        names,
        r#"deny: ["one"]"#,
    );
    shows(
        "/api/v1/namespaces/bank/configmaps/three",
        "jmesPath: data.key",
        "deny: three",
    );
    shows(
        "/api/v1/namespaces/bank/configmaps/absent",
        "default: none",
        "deny: none",
    );
    shows("/api/v1/namespaces/bank/configmaps/absent", "", "error");
}

#[test]
fn a_variable_stays_within_its_part_of_the_path() {
    let shows = |path, text: &str, expected| {
        let policy = showing(
            &api_call(path, "jmesPath: 'data.key || items[].data.key'"),
            "{{ found }}",
        );
        check_review(&policy, &review(&format!("{{a: '{text}'}}")), expected);
    };
    let by_name = "/api/v1/namespaces/shop/configmaps/{{ request.object.spec.a }}";
    shows(by_name, "one", "deny: one");
    shows(by_name, "../../bank/configmaps/three", "error");
    shows(by_name, "", "error");
    shows(
        "/api/v1/namespaces/{{ request.object.spec.a }}/configmaps",
        "",
        "error",
    );
    shows(
        "/api/v1/configmaps?labelSelector=a={{ request.object.spec.a }}",
        "one&labelSelector=",
        "error",
    );
}

#[test]
fn a_policy_reads_and_matches_only_in_its_namespace() {
    let namespaced = |entry: &str| {
        let policy = showing(entry, "{{ found.data.key }}").replace("ClusterPolicy", "Policy");
        policy.replace("{name: p}", "{name: p, namespace: shop}")
    };
    let chosen = namespaced(&api_call(
        "/api/v1/namespaces/{{ request.object.spec.a }}/configmaps/one",
        "default: {data: {key: b}}",
    ));
    check_review(&chosen, &review("{a: shop}"), "deny: one");
    check_review(
        &chosen,
        &review("{a: bank}"),
        "error: a Policy in the namespace shop cannot read outside",
    );
    check(&chosen, pod("metadata: {namespace: bank}"), "skip");
    check_review(
        &namespaced("{name: found, configMap: {name: two}}"),
        &review("{}"),
        "deny: two",
    );
    for entry in [
        "{name: found, configMap: {name: three, namespace: bank}}",
        &api_call("/api/v1/configmaps", ""),
    ] {
        let error = load(&namespaced(entry), Phase::Validate).err().unwrap();
        assert!(error.contains("cannot read outside"), "{error}");
    }
}

#[test]
fn a_global_reference_lists_its_entrys_resource() {
    let policies = showing(
        "{name: found, globalReference: {name: maps, jmesPath: '[].data.key'}}",
        "{{ found }}",
    ) + "---\n{apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: maps}, \
           spec: {kubernetesResource: {version: v1, resource: configmaps, namespace: bank}}}";
    check_review(&policies, &review("{}"), r#"deny: ["three"]"#);
}

#[test]
fn images_and_the_service_account_are_variables() {
    let user = serde_json::json!({"username": "system:serviceaccount:ci:deployer"});
    let review = review("{containers: [{name: a, image: nginx}]}").with("userInfo", user);
    let message = "{{ images.containers.a.reference }} {{ serviceAccountNamespace }}/{{ serviceAccountName }}";
    check_review(
        &showing("", message),
        &review,
        "deny: docker.io/nginx:latest ci/deployer",
    );
}

#[test]
fn a_status_is_its_whole_object() {
    let entry = api_call(
        "/api/v1/namespaces/shop/configmaps/one/status",
        "jmesPath: data.key",
    );
    check_review(&showing(&entry, "{{ found }}"), &review("{}"), "deny: one");
}

#[test]
fn the_version_and_discovery_are_lookups_of_a_url() {
    for (written, url) in [("/version", "/version"), ("apis/apps/v1/", "/apis/apps/v1")] {
        let policy = showing(&api_call(written, "jmesPath: kind"), "{{ found }}");
        let loaded = load(&policy, Phase::Validate).unwrap();
        let rbac = Vec::from_iter(loaded.set.rules().flat_map(|it| it.rbac()));
        assert_eq!(rbac, [admission::RbacRule::new("get", "", url)]);
        check(&policy, pod(""), "not checked");
        let namespaced = policy.replace("ClusterPolicy", "Policy");
        assert!(load(&namespaced, Phase::Validate).is_err());
    }
}
