"""What is written for the default `--kube-version` works on an API server of that version."""

import pytest

from harness import POLICIES, ROOT, Cluster, admitctl, objects
from policies.writing import label_rules, write

FILES = ["examples/classic/pod-security", "tests/policies/lowered.yaml"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), apiserver="oldest-kube-apiserver") as cluster:
        assert cluster.api.get("/version")["minor"] == "30"
        cluster.load(objects.namespace("shop"))
        yield cluster


def denial(cluster, obj):
    cluster.await_policies()
    answer = cluster.api.post(obj, dry_run=True)
    return "" if answer.ok else answer.body["message"]


def test_it_runs_what_convert_prints(cluster):
    printed = admitctl("convert", *(f"--policies={ROOT / it}" for it in FILES)).stdout
    cluster.kubectl.apply(printed, "--server-side")
    spec = {"containers": [{"name": "app", "image": "app:1"}], "hostPID": True}
    pod = objects.manifest("v1", "Pod", "web", "default", spec=spec)
    assert "validation error" in denial(cluster, pod)
    assert denial(cluster, objects.manifest("v1", "ConfigMap", "plain", "default")) == ""


def test_it_lets_a_rule_of_a_shared_policy_be_disabled(cluster, tmp_path):
    files = ["--policies", write(tmp_path / "p.yaml", [label_rules("team", "tier")])]
    cluster.kubectl.apply(admitctl("manifests", "--webhook", POLICIES, *files).stdout)
    unlabelled = objects.manifest("v1", "ConfigMap", "plain", "shop")
    assert "rule team failed" in denial(cluster, unlabelled)
    kubeconfig = ("--kubeconfig", cluster.admin_kubeconfig)
    admitctl("disable", *kubeconfig, "--policy=labels/team", "--watch=0")
    assert "rule tier failed" in denial(cluster, unlabelled)
