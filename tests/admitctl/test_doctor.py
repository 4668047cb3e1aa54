"""`admitctl doctor` names each fault, with its fix."""

import json
from contextlib import contextmanager
from datetime import timedelta

import pytest

from harness import ROOT, Authority, admitctl, free_port, objects, wait_for

ONE = ("--webhook", "deployment-mutate")
LOOKUPS = ("--webhook", "nodemaintenance-validate")
MUTATOR = "mutatingwebhookconfiguration/lambda-admission-deployment-mutate"


@pytest.fixture(autouse=True)
def restored(stack):
    yield
    stack.register()


@contextmanager
def serving(gateway, certificate):
    before, gateway.certificate = gateway.certificate, certificate
    with gateway.down():
        pass
    try:
        yield
    finally:
        gateway.certificate = before
        with gateway.down():
            pass


def edit(cluster, **fields):
    patch = {"webhooks": [{"name": "mdeployment.kb.io", **fields}]}
    cluster.kubectl("patch", MUTATOR, "--patch", json.dumps(patch))
    cluster.await_registrations()


def assert_fails(result, *phrases):
    assert result.code == 1, result
    for phrase in phrases:
        assert phrase in result.stdout


def test_a_healthy_cluster(ctl, kubectl):
    result = ctl("doctor")
    assert result.code == 0
    assert result.stdout.count("the API server reaches it") == 5
    assert result.stderr.endswith("0 failures, 0 warnings\n")
    assert kubectl.get("deployments,neosets,nodemaintenances")["items"] == []


def test_a_function_that_sends_no_report_is_too_old_to_pass(stack, ctl, monkeypatch):
    function = stack.gateway.routes["deployment-mutate"]

    class WithoutReport:
        def invoke(self, event):
            reply = function.invoke(event)
            review = json.loads(reply["body"])
            review["response"]["warnings"] = ["probe reached deployment-mutate"]
            return reply | {"body": json.dumps(review)}

    monkeypatch.setitem(stack.gateway.routes, "deployment-mutate", WithoutReport())
    result = ctl("doctor", *ONE)
    assert "too old to report its mode and its lookups" in result.stdout
    assert result.stderr.endswith("0 failures, 1 warning\n")


def test_nothing_registered(stack, ctl):
    stack.unregister()
    assert_fails(ctl("doctor"), "not registered", "fix: register it")


def test_a_subset_is_a_choice(stack, ctl):
    stack.unregister()
    stack.register(*ONE)
    assert ctl("doctor").code == 0


def test_an_expired_certificate(stack, ctl):
    with serving(stack.gateway, stack.gateway.ca.server(lifetime=timedelta(days=-1))):
        assert_fails(ctl("doctor", *ONE), "it expired at", "fix: renew the endpoint's certificate")


def test_a_certificate_about_to_expire(stack, ctl):
    with serving(stack.gateway, stack.gateway.ca.server(lifetime=timedelta(days=3))):
        result = ctl("doctor", *ONE)
    assert result.code == 0
    assert "trusted, but it expires at" in result.stdout


def test_an_untrusted_certificate(stack, ctl, tmp_path):
    with serving(stack.gateway, Authority(tmp_path, "stranger").server()):
        assert_fails(ctl("doctor", *ONE), "it is not trusted", "unknown authority", "--ca-bundle")


def test_a_certificate_for_another_host(stack, ctl):
    with serving(stack.gateway, stack.gateway.ca.server(hosts=["elsewhere.example"])):
        assert_fails(ctl("doctor", *ONE), "not valid for name", "that the certificate covers")


def test_a_wrong_secret_is_named_and_not_shown(stack, ctl):
    stack.register("--path-secret-placeholder", "hunter2")
    result = ctl("doctor", *ONE)
    assert_fails(result, "/mutate/***", "the path or its secret is wrong")
    with stack.gateway.down():
        assert "hunter2" not in result.stdout + ctl("doctor").stdout


def test_an_outage_hidden_by_failure_policy_ignore(stack, cluster, ctl):
    edit(cluster, failurePolicy="Ignore")
    assert ctl("doctor", *ONE).code == 0
    with stack.gateway.down():
        assert_fails(ctl("doctor", *ONE), "failurePolicy Ignore let the write through")


def test_edited_rules(cluster, ctl):
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["daemonsets"]}
    edit(cluster, rules=[rule | {"operations": ["CREATE"]}])
    assert_fails(ctl("doctor", *ONE), "has other rules", "it was not called")


def test_a_namespace_that_is_left_out(ctl):
    result = ctl("doctor", *ONE, "--namespace", "kube-system")
    assert "its webhook configuration leaves out the namespace kube-system" in result.stdout


def test_missing_rbac(cluster, kubectl, ctl):
    rbac = ROOT / "infra/rbac/reader.yaml"
    kubectl("delete", "-f", rbac)
    cluster.await_permission(False, verb="get", resource="nodes")
    result = ctl("doctor", *LOOKUPS)
    cluster.install(rbac)
    cluster.await_permission(verb="get", resource="nodes")
    assert_fails(
        result,
        "may not get nodes, list nodemaintenances",
        "fix: kubectl apply -f infra/rbac/reader.yaml",
        "it answers, but cannot read the cluster",
    )


@contextmanager
def reader_without(cluster, resource, **attributes):
    role = cluster.kubectl.get("clusterrole/lambda-admission-reader")
    rules = [rule for rule in role["rules"] if rule.get("resources") != [resource]]
    cluster.api.patch(role, {"rules": rules})
    cluster.await_permission(False, resource=resource, **attributes)
    try:
        yield
    finally:
        cluster.api.patch(role, {"rules": role["rules"]})
        cluster.await_permission(resource=resource, **attributes)


@pytest.mark.parametrize("mode", ["deny", "warn", "audit"])
def test_a_lookup_that_only_a_real_node_leads_to(stack, cluster, ctl, mode):
    cluster.load(objects.node(f"worker-{mode}"))
    listing = {"verb": "list", "group": "nodemaintenance.medik8s.io"}
    with stack.configured({"nodemaintenance-validate": {"mode": mode}}):
        assert ctl("doctor", *LOOKUPS).code == 0
        with reader_without(cluster, "nodemaintenances", **listing):
            result = ctl("doctor", *LOOKUPS)
    assert_fails(result, "FAIL  RBAC", "may not list nodemaintenances")
    assert "could not list NodeMaintenances" in result.stdout


def test_claims_without_their_rbac(stack, cluster, ctl):
    cluster.load(objects.node("claimed"))
    cluster.kubectl("delete", "rolebinding", "lambda-admission-claims", "-n", "lambda-admission")
    leases = {"group": "coordination.k8s.io", "resource": "leases"}
    cluster.await_permission(False, verb="get", namespace="lambda-admission", **leases)
    result = ctl("doctor", *LOOKUPS)
    stack.register()
    assert_fails(result, "cannot read the cluster", "infra/rbac/claims.yaml")


def test_a_namespace_that_a_glob_leaves_out(stack, cluster, ctl):
    cluster.load(objects.namespace("dev-a"))
    exemption = {"reason": "trials", "namespaces": ["dev-*"]}
    with stack.configured({"mode": "warn", "exemptions": [exemption]}):
        result = ctl("doctor", *ONE, "--namespace", "dev-a")
    assert result.code == 0
    assert "its webhook configuration leaves out the namespace dev-a" in result.stdout


def test_a_missing_crd(cluster, kubectl, ctl):
    kubectl("delete", "crd", "neosets.apps.neo.io")
    wait_for(lambda: not cluster.api.exists("/apis/apps.neo.io/v1alpha1"), "the API to go")
    result, audit = ctl("doctor"), ctl("audit")
    cluster.install("infra/crds/neoset.yaml")
    assert_fails(result, "does not serve apps.neo.io/v1alpha1 NeoSet", "infra/crds/neoset.yaml")
    assert audit.code == 0
    assert "This cluster has no NeoSet CRD" in audit.stderr


def test_an_unreachable_cluster(cluster):
    nowhere = cluster.write_kubeconfig({"token": "x"}, server=f"https://127.0.0.1:{free_port()}")
    result = admitctl("doctor", "--kubeconfig", nowhere, check=False)
    assert result.code == 2
    assert "connection refused" in result.stderr.lower()
