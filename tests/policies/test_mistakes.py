"""A policy that can never fail is pointed out."""

import pytest
import yaml

from harness import ROOT, admitctl
from policies.writing import config, kyverno, rule, vap, write

PODS = rule("pods")
NEOSET_CRD = yaml.safe_load((ROOT / "infra/crds/neoset.yaml").read_text())
ALL = "object.spec.containers + object.spec.?initContainers.orValue([])"


def warnings(tmp_path, documents):
    stderr = admitctl("policies", "--policies", write(tmp_path / "p.yaml", documents)).stderr
    return [it for it in stderr.splitlines() if "no matched kind" in it]


@pytest.mark.parametrize(
    ("documents", "wrong", "advice"),
    [
        (vap("p", "!has(object.spec.hostNetwrok)", on=PODS), "hostNetwrok", '"hostNetwork"'),
        ([kyverno("p", "!object.spec.?hostPid.orValue(false)")], "hostPid", '"hostPID"'),
        (vap("p", "oldObject['Spec'] != null", on=PODS), "Spec", '"spec"'),
        (vap("p", f"({ALL}).filter(c, true).all(i, c, has(c.imag))", on=PODS), "imag", '"image"'),
        (vap("p", "object.spec.containers[0].?tyt.hasValue()", on=PODS), "tyt", '"tty"'),
        (vap("p", "has(object.spec.containers.image)", on=PODS), "image", "has no fields"),
        (vap("p", "has(namespaceObject.metadata.lables)"), "lables", '"labels"'),
        (
            vap(
                "p",
                "variables.all.map(c, c.securityContext).all(s, !has(s.priviliged))",
                on=rule("pods pods/ephemeralcontainers"),
                variables=[{"name": "all", "expression": ALL}],
            ),
            "priviliged",
            '"privileged"',
        ),
        (
            [NEOSET_CRD, *vap("p", "has(object.spec.replica)", on=rule("neosets", "apps.neo.io"))],
            "replica",
            '"replicas"',
        ),
    ],
)
def test_a_field_that_no_matched_kind_has_gets_the_nearest_name(tmp_path, documents, wrong, advice):
    (warning,) = warnings(tmp_path, documents)
    assert "p.yaml:" in warning and f'a field "{wrong}"' in warning and warning.endswith(advice)


@pytest.mark.parametrize(
    ("expression", "on"),
    [
        (
            "has(object.spec.hostNetwork) || has(object.spec.template)",
            rule("pods deployments", "*"),
        ),
        ("has(object.metadata.labels.anything) && has(object.data.key)", rule()),
        ("object.metadata.labels.all(k, k.size() > 1)", PODS),
        ("has(object.spec.anything)", rule("*", "*")),
        ("has(object.spec.anything)", rule("mice", "zoo.example")),
        ("has(object.spec.traffic)", rule("services", apiGroups=["", "serving.knative.dev"])),
        ("has(object.command)", rule("pods/exec")),
        ("object.spec.containers.map(c, {'own': c}).all(it, has(it.own))", PODS),
        ("(object.spec.containers + [{'own': 1}]).exists(it, has(it.own))", PODS),
    ],
)
def test_nothing_is_said_of_what_may_be_there(tmp_path, expression, on):
    assert warnings(tmp_path, vap("p", expression, on=on)) == []


def test_the_examples_get_no_warning():
    folders = [f"--policies={ROOT}/examples/{it}" for it in ("policies", "mutations")]
    assert "no matched kind" not in admitctl("policies", *folders).stderr


def test_test_names_the_validations_that_no_suite_saw_fail(tmp_path):
    checks = ("!has(object.data.a)", "!has(object.dta)", "!has(object.data.b)")
    write(tmp_path / "p.yaml", [kyverno("p", *checks, on=rule())])
    for key in "ab":
        write(tmp_path / key / "r.yaml", [config("c", **{key: ""})])
        result = {"policy": "p", "kind": "ConfigMap", "resources": ["c"], "result": "fail"}
        test = {"policies": ["../p.yaml"], "resources": ["r.yaml"], "results": [result]}
        write(tmp_path / key / "kyverno-test.yaml", [test])

    def never_failed(path):
        return [it["index"] for it in admitctl("test", path, "-ojson").json()["neverFailed"]]

    assert (never_failed(tmp_path), never_failed(tmp_path / "a")) == ([1], [1, 2])
    assert "p: spec.validations[1] never failed in any test" in admitctl("test", tmp_path).stderr
