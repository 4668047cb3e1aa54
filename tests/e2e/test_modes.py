"""Modes, as the user, the API server's audit log and the function's own log each see them."""

import json

import pytest

from e2e.messages import RUN_AS_NON_ROOT, warnings
from harness import ApiError, Cluster, objects, wait_for

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "verbs": ["create"], "resources": [{"group": "apps"}]}],
}


@pytest.fixture(scope="module")
def bare_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "policy.json").write_text(json.dumps(AUDIT_POLICY))
    flags = [f"--audit-policy-file={folder}/policy.json", f"--audit-log-path={folder}/audit.log"]
    with Cluster(folder, flags) as cluster:
        yield cluster


def audit_annotations(cluster, name):
    def find():
        entries = map(json.loads, (cluster.folder / "audit.log").read_text().split("\n")[:-1])
        return next((e["annotations"] for e in entries if e["objectRef"].get("name") == name), None)

    return wait_for(find, f"{name} in the audit log")


@pytest.mark.parametrize("mode", ["warn", "audit"])
def test_a_violator_is_stored_unchanged_and_recorded(stack, cluster, kubectl, api, name, mode):
    deployment = objects.deployment(name, run_as_non_root=None)

    with stack.configured({"mode": mode}):
        result = kubectl("create", "-f", "-", stdin=deployment)
        line = stack.functions["deployment-validate"].log_line(name=name)

    if mode == "warn":
        (would_deny,) = warnings(result.stderr)
        assert would_deny.startswith("would be denied: ")
        assert "need to set RunAsNonRoot" in would_deny
    else:
        assert result.stderr == ""
    assert "annotations" not in api.get(deployment)["metadata"]
    assert (line["verdict"], line["wouldBe"], line["mode"]) == ("allow", "deny", mode)
    recorded = audit_annotations(cluster, name)
    assert recorded["vdeployment.kb.io/mode"] == mode
    assert recorded["vdeployment.kb.io/would-be"] == "deny"
    assert recorded["vdeployment.kb.io/message"] == "need to set RunAsNonRoot"
    assert recorded["mdeployment.kb.io/would-be"] == "patch"
    assert "deployment_timestamp" in recorded["mdeployment.kb.io/patch"]


def test_a_webhooks_own_mode_overrides_the_general_one(stack, api, name):
    with stack.configured({"mode": "audit", "deployment-validate": {"mode": "deny"}}):
        deployment = api.post(objects.deployment(name, run_as_non_root=None))
        neoset = api.post(objects.neoset(name, replicas=200))

    assert deployment.body["message"] == RUN_AS_NON_ROOT
    assert neoset.status == 201


@pytest.mark.parametrize(
    "settings",
    [{"mode": "warn"}, {"exemptions": [{"reason": "break glass", "users": ["admin"]}]}],
    ids=["mode", "exemption"],
)
def test_nothing_general_relaxes_what_guards_etcd_and_data(stack, api, name, settings):
    with stack.configured(settings):
        maintenance = api.post(objects.node_maintenance(name, "absent"))
        neoset = api.create(objects.neoset(name, replicas=200))
        with pytest.raises(ApiError, match="selector is immutable"):
            api.patch(neoset, {"spec": {"selector": {"matchLabels": {"app": "other"}}}})

    assert "no node with name absent found" in maintenance.body["message"]
    assert neoset["spec"]["revisionHistoryLimit"] == 10


def test_naming_a_webhook_relaxes_all_its_rules(stack, kubectl, name):
    with stack.configured({"nodemaintenance-validate": {"mode": "warn"}}):
        result = kubectl.apply(objects.node_maintenance(name, "absent"))

    [warning] = warnings(result.stderr)
    assert "no node with name absent found" in warning


def test_trying_it_out_puts_nothing_at_risk_in_an_outage(stack, api, name):
    with stack.configured({"mode": "warn"}), stack.gateway.down():
        deployment = api.post(objects.deployment(name))
        maintenance = api.post(objects.node_maintenance(name, "absent"))

    assert deployment.status == 201
    assert 'failed calling webhook "vnodemaintenance.kb.io"' in maintenance.body["message"]
