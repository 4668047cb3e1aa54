mod autogen;

use admission_policy::Phase;

use crate::harness::*;

const NEEDS_TEAM: &str =
    "validate: {message: name a team, pattern: {metadata: {labels: {team: '?*'}}}}";

#[track_caller]
fn check_pattern(pattern: &str, spec: &str, expected: &str) {
    let policy = for_pods(&format!("validate: {{pattern: {{spec: {pattern}}}}}"));
    check(&policy, pod(&format!("spec: {spec}")), expected);
}

#[test]
fn each_anchor_passes_fails_and_skips() {
    let failed_at = |path| format!("deny: validation error: rule r failed at path /spec/{path}");
    check_pattern("{(a): 1, b: 2}", "{a: 1, b: 2}", "pass");
    check_pattern("{(a): 1, b: 2}", "{a: 1, b: 3}", &failed_at("b/"));
    check_pattern("{(a): 1, b: 2}", "{a: 0, b: 3}", "skip");
    check_pattern("{(a): 1, b: 2}", "{b: 3}", "skip");
    check_pattern("{<(a): 1, b: 2}", "{a: 0, b: 3}", "skip");
    check_pattern("{<(a): 1, b: 2}", "{b: 3}", &failed_at("b/"));
    check_pattern("{=(a): 1}", "{}", "pass");
    check_pattern("{=(a): 1}", "{a: 2}", &failed_at("a/"));
    check_pattern("{X(a): 'null'}", "{}", "pass");
    check_pattern("{X(a): 'null'}", "{a: null}", &failed_at("a/"));
    check_pattern("{^(a): [{b: 1}]}", "{a: [{b: 2}, {b: 1}]}", "pass");
    check_pattern("{^(a): [{b: 1}]}", "{a: [{b: 2}]}", &failed_at("a/"));
    check_pattern(
        "{a: [{(b): 1, c: 1}]}",
        "{a: [{b: 2}, {b: 1, c: 2}]}",
        &failed_at("a/1/c/"),
    );
    check_pattern("{a: [{(b): 1, c: 1}]}", "{a: [{b: 2}]}", "skip");
    check_pattern("{=(a): {(b): 1}, =(c): 1}", "{a: {b: 2}, c: 1}", "pass");
    check_pattern("{=(a): {<(b): 1}, =(c): 1}", "{a: {b: 2}, c: 1}", "skip");
}

#[test]
fn a_string_is_a_duration_then_a_quantity_then_a_wildcard() {
    check_pattern("{a: '<=1h'}", "{a: 60m}", "pass");
    check_pattern("{a: '>1m'}", "{a: 30s}", "deny");
    check_pattern("{a: 1Gi}", "{a: 1024Mi}", "pass");
    check_pattern("{a: '<1'}", "{}", "pass");
    check_pattern("{a: '!web'}", "{}", "deny");
    check_pattern("{a: '1-3 | w?b & !wab'}", "{a: web}", "pass");
    check_pattern("{a: '1!-3'}", "{a: 2}", "deny");
    check_pattern("{a: '$(<=./../b)', b: 2}", "{a: 3, b: 2}", "deny");
}

#[test]
fn a_wildcard_key_holds_for_every_label_that_it_names() {
    let policy = for_pods("validate: {pattern: {metadata: {labels: {=(a/*): good}}}}");
    check(
        &policy,
        pod("metadata: {labels: {a/x: good, b/y: bad}}"),
        "pass",
    );
    check(
        &policy,
        pod("metadata: {labels: {a/x: good, a/y: bad}}"),
        "deny",
    );
}

#[test]
fn a_requests_text_is_never_evaluated() {
    let policy = for_pods("validate: {message: 'not {{ request.object.spec.a }}', deny: {}}");
    check(
        &policy,
        pod("spec: {a: '{{ request.userInfo }}'}"),
        "deny: not {{ request.userInfo }}",
    );
    // Kyverno takes an error with these words for a skip.
    check_pattern("{a: b}", "{a: conditional anchor mismatch}", "deny");
}

#[test]
fn a_requests_text_cannot_close_the_quotes_of_an_expression() {
    let policy = for_pods(
        "context: [{name: hidden, variable: {value: s3cret}}], \
         validate: {message: \"not {{ to_upper('{{ request.object.spec.a }}') }}\", deny: {conditions: \
         [{key: \"{{ starts_with('{{ request.object.spec.a }}', 'ok') }}\", operator: Equals, value: false}]}}",
    );
    let with = |text: &str| pod(&format!("spec: {{a: {}}}", serde_json::json!(text)));
    check(&policy, with("ok \"`\\d"), "pass");
    check(&policy, with(r"it\'s"), "deny: not IT'S");
    for injected in ["bad' && 'ok", "bad' && hidden || '"] {
        let found = Review::create(with(injected)).validate(&policy);
        assert!(found.starts_with("error: "), "{found}");
        assert!(
            found.contains("would close the quotes around it"),
            "{found}"
        );
    }
    let found = Review::create(with("it's")).validate(&policy);
    assert!(found.contains("incorrect query"), "{found}");

    let by_name = for_pods(
        "validate: {deny: {conditions: [{key: '{{ request.object.spec.b.\"{{ request.object.spec.a }}\" }}', \
         operator: NotEquals, value: ok}]}}",
    );
    check(&by_name, pod("spec: {a: c, b: {c: ok}}"), "pass");
    check(
        &by_name,
        pod(r#"spec: {a: 'c" || ''ok'' || "d', b: {}}"#),
        "error",
    );
}

#[test]
fn a_context_entry_sees_a_later_one_that_has_been_read() {
    let showing = |message: &str| {
        for_pods(&format!(
            "context: [{{name: a, variable: {{jmesPath: b, default: unset}}}}, {{name: b, variable: {{value: set}}}}], \
             validate: {{message: '{message}', deny: {{}}}}"
        ))
    };
    check(&showing("{{ a }} {{ b }}"), pod(""), "deny: unset set");
    check(&showing("{{ b }} {{ a }}"), pod(""), "deny: set set");
    check(&showing("{{ b && a }}"), pod(""), "deny: unset");
}

#[test]
fn a_chain_of_context_entries_cannot_overflow_the_stack() {
    let chain = |length: usize| {
        let link = |it| {
            format!(
                "{{name: v{it}, variable: {{jmesPath: v{}, default: a}}}}",
                it - 1
            )
        };
        for_pods(&format!(
            "context: [{{name: v1, variable: {{value: b}}}}, {}], \
             validate: {{deny: {{conditions: [{{key: '{{{{ v{length} }}}}', operator: Equals, value: b}}]}}}}",
            Vec::from_iter((2..=length).map(link)).join(", ")
        ))
    };
    check(&chain(64), pod(""), "deny");
    check(&chain(65), pod(""), "error: more than 64 context entries");
}

#[test]
fn the_default_action_is_audit_and_overrides_go_by_namespace() {
    let rule = format!("{PODS}, {NEEDS_TEAM}");
    check(&policy_with("background: true", &rule), pod(""), "audit");
    check(&policy_with("emitWarning: true", &rule), pod(""), "warn");
    let spec = "validationFailureActionOverrides: [{action: enforce, namespaces: ['sh*']}]";
    check(&policy_with(spec, &rule), pod(""), "deny");
    check(
        &policy_with(spec, &rule),
        pod("metadata: {namespace: bank}"),
        "audit",
    );
}

#[test]
fn an_error_denies_only_under_enforce_and_fail() {
    let rule = format!("{PODS}, validate: {{pattern: {{a: '{{{{ request.object.absent }}}}'}}}}");
    check(
        &policy(&rule),
        pod(""),
        "error: variable substitution failed",
    );
    check(
        &policy_with("background: true", &rule),
        pod(""),
        "ignored error",
    );
    let ignoring = policy_with(
        "validationFailureAction: Enforce, failurePolicy: Ignore",
        &rule,
    );
    check(&ignoring, pod(""), "ignored error");
}

#[test]
fn an_update_passes_if_the_old_object_fails_too() {
    let (bad, good) = (pod("spec: {a: 1}"), pod("metadata: {labels: {team: a}}"));
    let still_bad = Review::update(bad.clone(), pod("spec: {a: 2}"));
    check_review(&for_pods(NEEDS_TEAM), &still_bad, "existing");
    check_review(&for_pods(NEEDS_TEAM), &Review::update(good, bad), "deny");
    let strict = NEEDS_TEAM.replace("message:", "allowExistingViolations: false, message:");
    check_review(&for_pods(&strict), &still_bad, "deny");
    let guarded = format!("preconditions: [{{key: 1, operator: Equals, value: 1}}], {NEEDS_TEAM}");
    check_review(&for_pods(&guarded), &still_bad, "deny");
    check_review(
        &for_pods("validate: {cel: {expressions: [{expression: 'false'}]}}"),
        &still_bad,
        "deny",
    );
    for filter in [
        "resources: {kinds: [Pod], operations: [UPDATE]}",
        "resources: {kinds: [Pod]}, subjects: [{kind: User, name: ann}]",
    ] {
        check_review(
            &policy(&format!("match: {{{filter}}}, {NEEDS_TEAM}")),
            &still_bad,
            "deny",
        );
    }
}

#[test]
fn a_rule_for_a_subresource_allows_no_existing_violation() {
    let policy = policy("match: {resources: {kinds: [Pod/status]}}, validate: {deny: {}}");
    let review = Review::update(pod(""), pod("status: {phase: Failed}"));
    check_review(
        &policy,
        &review.with("subResource", "status".into()),
        "deny",
    );
}

#[test]
fn in_a_delete_variables_read_the_old_object() {
    let policy =
        for_pods("validate: {message: 'keep {{ request.object.metadata.name }}', deny: {}}");
    check_review(&policy, &Review::delete(pod("")), "deny: keep web");
    check_review(&for_pods(NEEDS_TEAM), &Review::delete(pod("")), "skip");
}

#[test]
fn foreach_passes_over_an_error_on_all_but_the_last_element() {
    let condition = "{key: '{{ element.a }}', operator: Equals, value: bad}";
    let policy = for_pods(&format!(
        "validate: {{foreach: [{{list: request.object.spec.list, deny: {{conditions: [{condition}]}}}}]}}"
    ));
    check(&policy, pod("spec: {list: [{}, {a: good}]}"), "pass");
    check(&policy, pod("spec: {list: [{a: good}, {}]}"), "error");
    check(
        &policy,
        pod("spec: {list: [{}, {a: bad}]}"),
        "deny: validation failure: ",
    );
    check(&policy, pod("spec: {}"), "skip");
}

#[test]
fn a_spent_budget_is_an_error_on_any_element() {
    let twice = |it| {
        format!(
            "{{name: v{it}, variable: {{value: '{{{{v{0}}}}}{{{{v{0}}}}}'}}}}",
            it - 1
        )
    };
    let policy = for_pods(&format!(
        "validate: {{foreach: [{{list: request.object.spec.list, \
         context: [{{name: v0, variable: {{jmesPath: element}}}}, {}], \
         deny: {{conditions: [{{key: '{{{{ v39 }}}}', operator: Equals, value: bad}}]}}}}]}}",
        Vec::from_iter((1..40).map(twice)).join(", ")
    ));
    check(&policy, pod("spec: {list: ['', '']}"), "pass");
    check(
        &policy,
        pod("spec: {list: [a, '']}"),
        "error: operation cancelled",
    );
}

#[test]
fn cel_has_its_preconditions_variables_and_the_rules_message() {
    let policy = for_pods(
        "celPreconditions: [{name: a, expression: 'has(object.spec.a)'}], validate: {message: too many, \
         cel: {variables: [{name: most, expression: '2'}], expressions: [{expression: 'object.spec.a <= variables.most'}]}}",
    );
    check(&policy, pod("spec: {a: 2}"), "pass");
    check(&policy, pod("spec: {a: 3}"), "deny: too many");
    check(&policy, pod("spec: {}"), "skip");
    check(
        &policy,
        object("apps/v1", "Deployment", "spec: {template: {spec: {a: 3}}}"),
        "deny: too many",
    );
}

#[test]
fn an_exception_lifts_the_rules_that_it_names() {
    let exception = |rest: &str| {
        format!(
            "---\n{{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {{name: e, namespace: ops}}, spec: {{\
             exceptions: [{{policyName: p, ruleNames: [r]}}], match: {{any: [{{resources: {{names: ['w*']}}}}]}}, {rest}}}}}"
        )
    };
    let policies = for_pods(NEEDS_TEAM) + &exception("");
    check(&policies, pod(""), "excepted by ops/e");
    check(&policies, pod("metadata: {name: db}"), "deny");
    check(&policies, object("apps/v1", "Deployment", ""), "deny");
    let erring = exception(
        "conditions: {all: [{key: '{{ request.object.absent }}', operator: NotEquals, value: a}]}",
    );
    check(&(for_pods(NEEDS_TEAM) + &erring), pod(""), "deny");

    let baseline = for_pods("validate: {podSecurity: {level: baseline, version: latest}}")
        + &exception("podSecurity: [{controlName: Host Namespaces}]");
    check(
        &baseline,
        pod("spec: {hostPID: true, containers: []}"),
        "excepted by ops/e",
    );
    let with_host_path =
        pod("spec: {hostPID: true, containers: [], volumes: [{name: a, hostPath: {path: /}}]}");
    check(
        &baseline,
        with_host_path,
        "deny: Validation rule 'r' failed. It violates PodSecurity",
    );
}

#[test]
fn apply_rules_one_stops_at_the_first_rule_that_applies() {
    let rules = format!(
        "{PODS}, validate: {{pattern: {{spec: {{(a): 1}}}}}}}}, {{name: s, {PODS}, validate: {{deny: {{}}}}"
    );
    let policy = policy_with("applyRules: One", &rules);
    assert_eq!(
        Review::create(pod("spec: {a: 1}")).validate(&policy),
        "pass"
    );
    check(
        &policy,
        pod("spec: {a: 2}"),
        "audit: validation error: rule s failed",
    );
}

#[test]
fn a_report_quotes_no_secret() {
    let secrets = |message: &str| {
        policy(&format!(
            "match: {{resources: {{kinds: [Secret]}}}}, validate: {{message: '{message}', deny: {{}}}}"
        ))
    };
    let secret = || object("v1", "Secret", "data: {key: aHVudGVyMg==}");
    check(
        &secrets("not {{ request.object.data.key }}"),
        secret(),
        "deny: (hidden",
    );
    check(
        &secrets("not {{ request.object.metadata.name }}"),
        secret(),
        "deny: not web",
    );
}
