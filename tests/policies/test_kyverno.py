"""Kyverno's own program says what its policies and its test files mean."""

import json

import pytest
import yaml

from harness import ROOT, admitctl, run, tool
from policies.workloads import EXCEPTION, KYVERNO_POLICIES, workloads
from policies.writing import KYVERNO, write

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
