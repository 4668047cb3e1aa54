"""Kyverno's own program says what its policies and its test files mean."""

import json
import shutil

import pytest
import yaml

from harness import ROOT, admitctl, run, tool
from policies.workloads import EXCEPTION, KYVERNO_POLICIES, workloads
from policies.writing import KYVERNO, kyverno, rule, write

EXAMPLES = ROOT / "examples/policies"
# Its CLI takes an absent object for an error, and lists nothing across namespaces.
READ_OTHERWISE = ("references-exist", "unique-ingress-host")
TESTED = [it.parent for it in sorted(EXAMPLES.glob("*/kyverno-test.yaml"))]


def run_kyverno(tmp_path, *args):
    return run(tool("kyverno"), *args, env={"HOME": str(tmp_path)}, check=False)


def test_the_same_objects_fail_with_the_same_messages(tmp_path):
    policies, exception = (
        write(tmp_path / "p.yaml", KYVERNO_POLICIES),
        write(tmp_path / "e.yaml", [EXCEPTION]),
    )
    resources = write(tmp_path / "r.yaml", workloads("nginx:1") + workloads("redis"))
    flags = (
        "--resource",
        resources,
        "--exception",
        exception,
        "--policy-report",
        "--output-format=json",
    )
    printed = run_kyverno(tmp_path, "apply", policies, *flags).stdout
    report = json.loads(printed[printed.index("{") :])
    theirs = {
        (it["policy"], it["resources"][0]["kind"], it["resources"][0]["name"], it["message"])
        for it in report["results"]
        if it["result"] in ("fail", "error")
    }
    flags = ("--policies", policies, "--policies", exception, "--webhook=policy-validate", "-ojson")
    ours = {
        (finding["rule"], entry["kind"], entry["name"], finding["message"])
        for entry in admitctl("check", resources, *flags, check=False).json()["results"]
        for finding in entry["findings"]
    }
    assert {policy for policy, *_ in theirs} == {it["metadata"]["name"] for it in KYVERNO_POLICIES}
    assert ours == theirs


def test_the_examples_pass_their_tests():
    report = admitctl("test", EXAMPLES, "-ojson").json()
    tested = {(it["policy"], it["expected"]) for it in report["results"]}
    assert tested >= {(it.name, result) for it in TESTED for result in ("pass", "fail")}
    assert report["summary"] == {"passed": len(report["results"]), "failed": 0, "errors": 0}


@pytest.mark.parametrize(
    "folder",
    [
        it
        for it in TESTED
        if KYVERNO in (it / "policy.yaml").read_text() and it.name not in READ_OTHERWISE
    ],
    ids=lambda it: it.name,
)
def test_the_examples_pass_in_kyverno_too(tmp_path, folder):
    result = run_kyverno(tmp_path, "test", folder)
    # It passes any expectation for an object that it calls "Excluded".
    judged = {line.split("│")[4] for line in result.stdout.splitlines() if " Ok " in line}
    assert (result.code, len(judged)) == (
        0,
        sum(
            len(it["resources"])
            for it in yaml.safe_load((folder / "kyverno-test.yaml").read_text())["results"]
        ),
    )


@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        ("result: fail", "result: pass", 1, "default/outside: expected pass, got fail"),
        ("[inside]", "[insid]", 1, "no such object"),
        ("policy: no-load", "policy: no-lad", 1, "no policy of the test has that name"),
        ("result: fail", "result: maybe", 2, "unknown variant `maybe`"),
        ("results:", "reslts:", 2, "it has no results"),
        ("[objects.yaml]", "[absent.yaml]", 2, "absent.yaml"),
        ("results:", "RESULTS:", 0, "2 passed"),
    ],
)
def test_a_wrong_test_does_not_pass(tmp_path, old, new, code, said):
    test = (
        shutil.copytree(EXAMPLES / "no-load-balancer", tmp_path / ".hidden") / "kyverno-test.yaml"
    )
    test.write_text(test.read_text().replace(old, new))
    result = admitctl("test", tmp_path, check=False)
    assert result.code == code
    assert said in result.stdout + result.stderr


def test_no_suite_is_an_error(tmp_path):
    assert admitctl("test", tmp_path, check=False).code == 2


def test_takes_variables_and_a_user_and_skips_what_is_not_matched(tmp_path):
    check = (
        "request.operation == 'DELETE' && request.userInfo.username == 'ann' "
        "&& namespaceObject.metadata.labels.Tier == 'a'"
    )
    write(
        tmp_path / "p.yaml",
        [
            kyverno(
                "p",
                check,
                on=rule("pods deployments"),
                match={"namespaceSelector": {"matchLabels": {"Tier": "a"}}},
            )
        ],
    )
    write(tmp_path / "r.yaml", workloads("nginx"))
    write(tmp_path / "u.yaml", [{"kind": "UserInfo", "userInfo": {"username": "ann"}}])
    values = {
        "globalValues": {"request.operation": "DELETE"},
        "namespaceSelector": [{"name": "shop", "labels": {"Tier": "a"}}],
    }
    write(tmp_path / "v.yaml", [{"kind": "Value", **values}])
    results = [
        {"policy": "p", "kind": kind, "resources": ["shop/nginx"], "result": "pass"}
        for kind in ("Pod", "Job")
    ]
    files = {
        "policies": ["p.yaml"],
        "resources": ["r.yaml"],
        "variables": "v.yaml",
        "userinfo": "u.yaml",
    }
    write(tmp_path / "kyverno-test.yaml", [files | {"results": results}])
    report = admitctl("test", tmp_path, "-ojson", check=False).json()
    assert [it["actual"] for it in report["results"]] == ["pass", "skip"]
