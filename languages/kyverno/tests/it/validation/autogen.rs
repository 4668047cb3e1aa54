//! What autogen makes of a rule for Pods.

use super::*;

#[test]
fn autogen_is_not_for_the_other_kinds_that_a_rule_names() {
    let beside_pods = |filter: &str| {
        let pods = "{resources: {kinds: [Pod]}}";
        policy(&format!("match: {{any: [{pods}, {filter}]}}, {NEEDS_TEAM}"))
    };
    let labelled = "metadata: {labels: {team: a}}";
    let with_template =
        format!("{labelled}, spec: {{jobTemplate: {{spec: {{template: {{{labelled}}}}}}}}}");
    for kinds in ["[Service, CronJob, Job]", "['*']"] {
        let policy = beside_pods(&format!("{{resources: {{kinds: {kinds}}}}}"));
        check(&policy, object("v1", "Service", labelled), "pass");
        check(&policy, pod(labelled), "pass");
        check(
            &policy,
            object("batch/v1", "CronJob", &with_template),
            "pass",
        );
        let job = object("batch/v1", "Job", &format!("{labelled}, spec: {{}}"));
        let denial =
            "deny: validation error: name a team. rule autogen-r failed at path /spec/template/";
        check(&policy, job, denial);
    }
}

#[test]
fn autogen_moves_the_rule_to_the_template_and_renames_it() {
    let deployment = object(
        "apps/v1",
        "Deployment",
        "metadata: {labels: {team: a}}, spec: {template: {metadata: {}}}",
    );
    let expected = "deny: validation error: name a team. rule autogen-r failed at path /spec/template/metadata/labels/";
    check(&for_pods(NEEDS_TEAM), deployment.clone(), expected);
    let cron_job = object(
        "batch/v1",
        "CronJob",
        "spec: {jobTemplate: {spec: {template: {spec: {a: 1}}}}}",
    );
    let quoting = for_pods(
        r#"validate: {message: '{{ request.object.spec.a }} {{ request.object."metadata".name }}', deny: {}}"#,
    );
    let (round, _) = Review::create(cron_job).run(&quoting, Phase::Validate);
    assert_eq!(describe(&round.results), "deny: 1 web");
    assert_eq!(round.results[0].rule.rule(), "autogen-cronjob-r");

    let annotated =
        "metadata: {name: p, annotations: {pod-policies.kyverno.io/autogen-controllers: Job}}";
    check(
        &for_pods(NEEDS_TEAM).replace("metadata: {name: p}", annotated),
        deployment.clone(),
        "skip",
    );
    check(
        &for_pods(NEEDS_TEAM).replace("[Pod]", "[Pod], names: ['*']"),
        deployment,
        "skip",
    );
}
