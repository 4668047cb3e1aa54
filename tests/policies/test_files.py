"""Of the files behind `--policies`, what is only for a test is not loaded, and no Secret is."""

import pytest

from admitctl.server import Server
from harness import admitctl, objects, wait_for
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


@pytest.mark.parametrize(
    "document",
    [
        SECRET,
        {"apiVersion": "v1", "kind": "List", "items": [SECRET]},
        {"apiVersion": "v1", "kind": "SecretList", "items": [{"stringData": {"a": "hunter2"}}]},
    ],
    ids=lambda it: it["kind"],
)
def test_the_charts_values_leave_out_a_secret_and_say_so(tmp_path, document):
    file = write(tmp_path / "p.yaml", [POLICY, document])
    result = admitctl("chart-values", "--policies", file)
    alone = admitctl("chart-values", "--policies", write(file, [POLICY]))
    assert result.stdout == alone.stdout
    assert "Secret" in result.stderr and "hunter2" not in result.stderr


def test_the_charts_values_leave_out_what_belongs_to_a_test(tmp_path):
    files = {"policy.yaml": POLICY, "e.yaml": exception()}
    root = lay_out(tmp_path, files | {".test/kyverno-test.yaml": suite(resources=["../e.yaml"])})
    printed = admitctl("chart-values", "--policies", root).stdout
    assert "ValidatingPolicy" in printed and "PolicyException" not in printed


def test_serve_leaves_a_file_out_once_a_hidden_test_names_it(tmp_path):
    root = lay_out(tmp_path / "policies", {"policy.yaml": POLICY, "e.yaml": exception()})
    with Server(tmp_path / "serve", "--policies", root) as server:

        def allows():
            answer = server.review("/validate-policies", objects.review(config("c")))
            return answer["response"]["allowed"]

        assert allows()
        lay_out(root, {".test/kyverno-test.yaml": suite(resources=["../e.yaml"])})
        wait_for(lambda: not allows(), "the exception to be left out")
