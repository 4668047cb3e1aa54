"""A custom kind whose CRD is only in the cluster keeps the items of its lists."""

import pytest
import yaml

from admitctl.server import Server
from harness import MUTATIONS, admitctl, objects, wait_for
from mutations.cases import WIDGETS
from mutations.running import in_function, stored
from mutations.writing import apply, map_
from policies.writing import rule, write

ADD_A_PART = apply(spec={"parts": [{"id": "'new'"}]})


def policy(resource="widgets"):
    return map_("part", ADD_A_PART, on=rule(resource, "example.com", "CREATE UPDATE"), label="")


def widget(*parts):
    spec = {"parts": [{"id": it} for it in parts]}
    return objects.manifest("example.com/v1", "Widget", "w", "default", spec=spec)


def ids(obj):
    return [it["id"] for it in obj["spec"]["parts"]]


def check(tmp_path, obj, *flags, resource="widgets"):
    policies = ("--policies", write(tmp_path / "p.yaml", policy(resource)))
    manifest = write(tmp_path / "w.yaml", [obj])
    return admitctl("check", manifest, *policies, "--print-mutated", *flags, check=False)


@pytest.fixture
def cluster(bare_cluster):
    bare_cluster.load(WIDGETS)
    yield bare_cluster
    bare_cluster.kubectl("delete", "crd", "widgets.example.com")


def test_a_bundle_that_was_made_with_no_cluster_refuses_the_write(cluster, stack):
    with in_function(stack, *policy()):
        assert ".spec.parts: with no schema" in stored(cluster.api, widget("a", "b"))


@pytest.mark.parametrize("resource", ["widgets", "*"])
def test_check_asks_the_cluster(cluster, tmp_path, resource):
    flags = ("--kubeconfig", cluster.admin_kubeconfig)
    result = check(tmp_path, widget("a", "b"), *flags, resource=resource)
    assert ids(yaml.safe_load(result.stdout)) == ["a", "b", "new"]


def test_audit_asks_the_cluster(cluster, tmp_path):
    cluster.load(widget("a", "b"))
    flags = ("--kubeconfig", cluster.admin_kubeconfig, "--webhook", MUTATIONS, "-ojson")
    report = admitctl("audit", "--policies", write(tmp_path / "p.yaml", policy()), *flags)
    (result,) = report.json()["results"]
    assert [it["field"] for it in result["changes"]] == ["spec.parts[2]"]


def test_serve_asks_the_cluster_also_for_a_crd_that_comes_later(bare_cluster, tmp_path):
    policies = ("--policies", write(tmp_path / "p.yaml", policy()), "--webhook", MUTATIONS)
    with Server(tmp_path, *policies, "--kubeconfig", bare_cluster.admin_kubeconfig) as server:
        endpoint = ("--url", server.url, "--ca-bundle", server.ca)
        bare_cluster.kubectl.apply(admitctl("manifests", *endpoint, *policies).stdout)
        bare_cluster.await_registrations()
        bare_cluster.load(WIDGETS)
        try:
            wait_for(lambda: "Reloaded" in server.output(), "serve to find the CRD")
            assert ids(stored(bare_cluster.api, widget("a", "b"))) == ["a", "b", "new"]
        finally:
            bare_cluster.kubectl("delete", "mutatingwebhookconfigurations", "--all")
            bare_cluster.kubectl("delete", "crd", "widgets.example.com")


def test_a_crd_that_may_not_be_read_is_a_warning_and_then_the_error(cluster, tmp_path):
    flags = ("--policies", write(tmp_path / "p.yaml", policy()), "--webhook", MUTATIONS)
    with Server(tmp_path, *flags, "--kubeconfig", cluster.reader_kubeconfig) as server:
        assert "cannot read the CRD of widgets.example.com" in server.output()
        endpoint = ("--url", server.url, "--ca-bundle", server.ca)
        cluster.kubectl.apply(admitctl("manifests", *endpoint, *flags).stdout)
        cluster.await_registrations()
        answer = stored(cluster.api, widget("a", "b"))
        cluster.kubectl("delete", "mutatingwebhookconfigurations", "--all")
    assert ".spec.parts: with no schema" in answer
