"""What cannot be honoured is refused, and what loads becomes a registration and a bundle."""

from pathlib import Path

import pytest
import yaml

from harness import POLICIES, FunctionError, admitctl, objects, wait_for
from policies.writing import KYVERNO, config, in_function, kyverno, rule, vap, write

STORED = Path(__file__).with_name("bundle-v1.json")


@pytest.mark.parametrize(
    ("documents", "at", "said"),
    [
        (vap("p", "true", validatoins=[]), "validatoins", "unknown field"),
        (vap("p", "1 +"), "1 +", "yntax error"),
        (vap("p", "nope(1)"), "nope(1)", "undeclared reference to 'nope'"),
        (vap("p", "variables.nope"), "variables.nope", "nope"),
        (vap("p", "params.x"), "params.x", "paramKind"),
        (vap("p", "'a'.matches('(')"), "matches(", "regex"),
        ([kyverno("p", "resource.Get('v1', 'secrets', 'a', 'b') != null")], "secrets", "Secrets"),
        ([kyverno("p", "resource.Get('v1', object.kind, 'a', 'b') != null")], "Get", "literal"),
        (vap("p", "true")[1:], "policyName", "p"),
        (vap("p", "true") + vap("p", "false"), '"name": "p"', "duplicate name"),
        ([kyverno("p", "resource.List('v1', 'pods') != null")], "resource.List", "takes an"),
        ([kyverno("p", "http.Get('https://example.com') != null")], "http.Get", "not supported"),
        ([objects.manifest("kyverno.io/v1", "ClusterPolicy", "p")], "", "ValidatingPolicy"),
        ([objects.manifest(KYVERNO, "GeneratingPolicy", "p")], "", "GeneratingPolicy"),
        (
            [objects.manifest("templates.gatekeeper.sh/v1", "ConstraintTemplate", "p")],
            "",
            "ConstraintTemplate",
        ),
    ],
)
def test_a_refusal_has_its_file_and_line(tmp_path, documents, at, said):
    file = write(tmp_path / "p.yaml", [kyverno("fine", "true"), *documents])
    result = admitctl("policies", "--policies", tmp_path, check=False)
    line, _, message = result.stderr.split(f"{file}:")[1].partition(": ")
    assert (result.code, result.stdout) == (2, "")
    assert at in file.read_text().splitlines()[int(line) - 1]
    assert said in message


def test_a_folder_with_no_policy_is_an_error_and_an_unbound_one_a_warning(tmp_path):
    write(tmp_path / "c.yaml", [config("c")])
    assert admitctl("policies", "--policies", tmp_path, check=False).code == 2
    write(tmp_path / "p.yaml", vap("p", "false")[:1])
    assert "no binding" in admitctl("policies", "--policies", tmp_path).stderr


def test_the_settings_policies_and_the_flags_add_up_and_modes_replace_actions(tmp_path):
    write(tmp_path / "in/own/a.yaml", vap("a", "true", on=rule("*", "*")))
    settings = write(
        tmp_path / "in/s.yaml",
        [{"placement": "function", "policies": ["own"], POLICIES: {"modes": {"b*": "audit"}}}],
    )
    flags = (
        "--settings",
        settings,
        "--policies",
        write(tmp_path / "b.yaml", [kyverno("b", "true")]),
    )
    a, b = admitctl("policies", *flags, "-ojson").json()["policies"]
    assert [(it["name"], it["actions"], it["placement"]) for it in (a, b)] == [
        ("a", ["deny"], "function"),
        ("b", ["audit"], "function"),
    ]
    assert "secrets" in a["reason"] and "secrets" not in b["reason"]


def test_it_is_registered_for_what_they_match_and_fails_closed_only_where_they_deny(tmp_path):
    warning = vap(
        "w", "true", on=rule("services", operations="DELETE"), bind={"validationActions": ["Warn"]}
    )
    file = write(tmp_path / "p.yaml", vap("d", "true") + warning)
    printed = admitctl(
        "manifests",
        "--url=https://h",
        "--policies",
        file,
        "--webhook",
        POLICIES,
        *in_function(tmp_path),
    ).stdout
    *routes, _probe = yaml.safe_load(printed)["webhooks"]
    found = {
        it["failurePolicy"]: [(r["resources"], r["operations"]) for r in it["rules"]]
        for it in routes
    }
    assert found == {"Fail": [(["configmaps"], ["*"])], "Ignore": [(["services"], ["DELETE"])]}
    assert POLICIES not in admitctl("manifests", "--url=https://h").stdout


def test_a_bundle_depends_on_neither_the_files_names_nor_their_order(tmp_path):
    documents = [*vap("a", "false"), kyverno("b", "true")]
    files = write(tmp_path / "1.yaml", documents), write(tmp_path / "2.yaml", documents[::-1])
    first, second = (
        admitctl("bundle", "--webhook", POLICIES, "--policies", it).stdout for it in files
    )
    assert first == second


def test_a_bundle_of_version_1_still_runs(start_function):
    function = start_function(POLICIES, env={"ADMISSION_BUNDLE": STORED})
    service = objects.manifest("v1", "Service", "s", "shop", spec={"type": "LoadBalancer"})
    assert (
        "may not be a LoadBalancer" in function.review(objects.review(service))["status"]["message"]
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:-20], "not a bundle"),
        (lambda text: text.replace('"bundleVersion":1', '"bundleVersion":2'), "found 2"),
        (lambda text: text.replace(f'"webhook":"{POLICIES}', '"webhook":"other'), "not for"),
    ],
)
def test_a_bundle_that_cannot_be_read_stops_the_function(start_function, tmp_path, edit, cause):
    (tmp_path / "b.json").write_text(edit(STORED.read_text()))
    function = start_function(POLICIES, env={"ADMISSION_BUNDLE": "b.json"})
    with pytest.raises(FunctionError):
        function.review(objects.review(config("c")))
    wait_for(lambda: cause in function.output(), "the cause in the log", timeout=20)
