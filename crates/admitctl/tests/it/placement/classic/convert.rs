//! What `convert` prints, and what it leaves out.

use super::*;

#[test]
fn convert_prints_what_people_can_keep() {
    let output = admitctl(
        &root(),
        "convert --policies examples/classic/pinned-images/policy.yaml",
    )
    .exits(0);
    expect_test::expect_file!["converted.snap"].assert_eq(&output.stdout);
    output.lacks("lambda-admission");
}

#[test]
fn convert_names_each_rule_that_it_leaves() {
    let folder = policy(&[
        &format!("{PODS}, {NO_HOST_PID}"),
        &format!("{PODS}, {LOOKUP}"),
    ]);
    let output = folder
        .with("s.yaml", "placement: function")
        .run("convert --policies p.yaml --settings s.yaml");
    let output = output
        .exits(1)
        .stderr_has("p/r1 is not converted: it looks up configmaps");
    assert_eq!(
        names(&output.stderr_has("1 of 2 rules converted").yaml()),
        ["p.r0"]
    );
}

#[test]
fn convert_does_not_make_an_exemption_last_for_ever() {
    let settings = "exemptions: [{namespaces: [a], reason: moving, expires: 2999-01-01T00:00:00Z}]";
    let folder = policy(&[&format!("{PODS}, {NO_HOST_PID}")]).with("s.yaml", settings);
    let output = folder
        .run("convert --policies p.yaml --settings s.yaml")
        .exits(1);
    assert_eq!(output.stderr_has("an exemption that expires").stdout, "");
}

#[test]
fn convert_takes_every_language_that_has_a_native_form() {
    let policies =
        "--policies examples/policies/no-host-paths --policies examples/policies/no-load-balancer";
    let printed = admitctl(&root(), &format!("convert {policies}"))
        .exits(0)
        .yaml();
    assert_eq!(names(&printed), ["no-host-paths", "no-load-balancer"]);
}
