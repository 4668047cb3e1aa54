"""Of the files behind `--policies`, what is only for a test is not loaded, and no Secret is."""

import json
import shutil

import pytest

from admitctl.server import Server
from chart.release import helm
from harness import ROOT, admitctl, objects, wait_for
from policies.writing import KYVERNO, config, kyverno, rule, vap, write

POLICY = kyverno("p", "false", on=rule())
SECRET = objects.manifest("v1", "Secret", "keys", "default", stringData={"token": "hunter2"})


def exception(**spec):
    references = [{"name": "p", "kind": "ValidatingPolicy"}]
    return objects.manifest(KYVERNO, "PolicyException", "e", spec={"policyRefs": references} | spec)


def suite(**keys):
    return {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", **keys}


def lay_out(root, files):
    for name, document in files.items():
        write(root / name, document if isinstance(document, list) else [document])
    return root


def policies(*paths):
    return admitctl("policies", *(f"--policies={it}" for it in paths), "-ojson", check=False)


def is_allowed(tmp_path, *paths):
    file = write(tmp_path / "object.yaml", [config("c")])
    result = admitctl("check", file, *(f"--policies={it}" for it in paths), check=False)
    assert result.code < 2, result
    return result.code == 0


@pytest.mark.parametrize(
    ("files", "left_out"),
    [
        (
            {"tests/kyverno-test.yaml": suite(), "tests/deeper/e.yaml": exception()},
            ["tests/deeper/e.yaml", "tests/kyverno-test.yaml"],
        ),
        (
            {"tests/any-name.yaml": suite(), "tests/e.yaml": exception()},
            ["tests/any-name.yaml", "tests/e.yaml"],
        ),
        ({"kyverno-test.yaml": suite(resources=["e.yaml"]), "e.yaml": exception()}, ["e.yaml"]),
        (
            {".test/kyverno-test.yaml": suite(resources=["../e.yaml"]), "e.yaml": exception()},
            ["e.yaml"],
        ),
        (
            {".test/kyverno-test.yml": suite(RESOURCES=["../data"]), "data/e.yaml": exception()},
            ["data/e.yaml"],
        ),
        (
            {
                "kyverno-test.yaml": suite(results=[{"patchedResources": "s.yaml"}]),
                "s.yaml": SECRET,
            },
            ["s.yaml"],
        ),
    ],
    ids=["folder", "other name", "resources", "hidden test", "other folder", "patched"],
)
def test_a_tests_files_are_left_out_and_listed(tmp_path, files, left_out):
    root = lay_out(tmp_path / "policies", {"policy.yaml": POLICY} | files)
    assert not is_allowed(tmp_path, root)
    listed = policies(root).json()["leftOut"]
    assert [it["file"] for it in listed] == [str(root / it) for it in left_out]
    assert f"left out {root / left_out[0]}: " in admitctl("policies", "--policies", root).stderr


def test_a_tests_parameter_does_not_replace_the_clusters(tmp_path):
    reference = {"name": "c", "namespace": "default", "parameterNotFoundAction": "Deny"}
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    files = {
        "policy.yaml": vap(
            "p", "params.data.max == '1'", paramKind=kind, bind={"paramRef": reference}
        ),
        "tests/kyverno-test.yaml": suite(paramResources=["c.yaml"]),
        "tests/c.yaml": config("c", max="from-the-test"),
    }
    printed = admitctl(
        "bundle", "--webhook=policy-validate", "--policies", lay_out(tmp_path, files)
    ).stdout
    assert "params.data.max" in printed
    assert "from-the-test" not in printed


def test_an_exception_beside_its_policy_or_named_outright_is_loaded(tmp_path):
    test = suite(exceptions=["e.yaml"])
    files = {"policy.yaml": POLICY, "tests/kyverno-test.yaml": test, "tests/e.yaml": exception()}
    root = lay_out(tmp_path / "named", files)
    assert is_allowed(tmp_path, root, root / "tests/e.yaml")
    files = {"policy.yaml": POLICY, "kyverno-test.yaml": test, "e.yaml": exception()}
    assert is_allowed(tmp_path, lay_out(tmp_path / "beside", files))


def test_the_plan_names_each_exception_and_parameter_with_its_file(bare_cluster, tmp_path):
    reference = {"name": "c", "namespace": "default", "parameterNotFoundAction": "Deny"}
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    files = {
        "policy.yaml": [POLICY, *vap("v", "true", paramKind=kind, bind={"paramRef": reference})],
        "e.yaml": exception(),
        "c.yaml": config("c"),
    }
    flags = ("--kubeconfig", bare_cluster.admin_kubeconfig, "--webhook=policy-validate")
    plan = admitctl("deploy", *flags, "--dry-run", "--policies", lay_out(tmp_path, files)).stdout
    assert f"use PolicyException e, from {tmp_path}/e.yaml\n" in plan
    assert f"use the parameter ConfigMap default/c, from {tmp_path}/c.yaml\n" in plan


def test_a_tests_exception_in_a_third_folder_is_loaded_with_a_warning(tmp_path):
    test = suite(exceptions=["../b/e.yaml"])
    files = {"a/policy.yaml": POLICY, "a/kyverno-test.yaml": test, "b/e.yaml": exception()}
    assert "uses it, and it is loaded too" in policies(lay_out(tmp_path, files)).stderr


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("{", "{["),
        ("ValidatingPolicy", "validatingpolicy"),
        ('"kind"', '"Kind"'),
        ("policies.kyverno.io", "\u00a0policies.kyverno.io"),
    ],
)
def test_a_broken_policy_beside_its_test_is_refused_and_not_left_out(tmp_path, right, wrong):
    files = {"fine.yaml": kyverno("fine", "true"), "p/kyverno-test.yaml": suite()}
    broken = lay_out(tmp_path, files) / "p/policy.yaml"
    broken.write_text(json.dumps(POLICY).replace(right, wrong, 1))
    result = policies(tmp_path)
    assert result.code == 2
    assert f"{broken}:1: " in result.stderr


@pytest.mark.parametrize(
    "document",
    [
        SECRET,
        {"apiVersion": "v1", "kind": "List", "items": [SECRET]},
        {"apiVersion": "v1", "kind": "SecretList", "items": [{"stringData": {"a": "hunter2"}}]},
    ],
    ids=lambda it: it["kind"],
)
def test_a_secret_is_refused_and_not_quoted(tmp_path, document):
    file = write(tmp_path / "p.yaml", [POLICY, document])
    result = policies(file)
    assert result.code == 2
    assert "a Secret may not be among the policy files" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr
    values = {"policies": {"p": file.read_text()}}
    refusal = helm(tmp_path, tmp_path / "none", "template", values=values).stderr
    assert "policies.p holds a Secret" in refusal
    assert "hunter2" not in refusal


def test_the_chart_refuses_a_test(tmp_path):
    values = {"policies": {"p": json.dumps(POLICY), "t": json.dumps(suite())}}
    refusal = helm(tmp_path, tmp_path / "none", "template", values=values).stderr
    assert "policies.t is a test" in refusal


def test_serve_leaves_a_file_out_once_a_hidden_test_names_it(tmp_path):
    root = lay_out(tmp_path / "policies", {"policy.yaml": POLICY, "e.yaml": exception()})
    with Server(tmp_path / "serve", "--policies", root) as server:

        def allows():
            answer = server.review("/validate-policies", objects.review(config("c")))
            return answer["response"]["allowed"]

        assert allows()
        lay_out(root, {".test/kyverno-test.yaml": suite(resources=["../e.yaml"])})
        wait_for(lambda: not allows(), "the exception to be left out")


def test_the_newer_keys_of_an_exception_load(tmp_path):
    newer = exception(properties={"ticket": "42"}, evaluationMode="Kubernetes")
    assert is_allowed(tmp_path, write(tmp_path / "p.yaml", [POLICY, newer]))
    other = write(tmp_path / "p.yaml", [POLICY, exception(evaluationMode="JSON")])
    assert "spec.evaluationMode: only Kubernetes" in policies(other).stderr


def test_a_mutating_policy_may_have_audit_annotations(tmp_path):
    file = shutil.copy(ROOT / "examples/mutations/log-sidecar/policy.yaml", tmp_path / "p.yaml")
    annotations = "  auditAnnotations: [{key: pod, valueExpression: object.metadata.name}]\n"
    file.write_text(file.read_text() + annotations)
    flags = ("--policies", file, "--kube-version=1.36", "--webhook=policy-mutate")
    printed = admitctl("manifests", *flags).stdout
    assert "kind: MutatingAdmissionPolicy\n" in printed
    assert "\n  auditAnnotations" not in printed, "the API server's kind has no such field"
