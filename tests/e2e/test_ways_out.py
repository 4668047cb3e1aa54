"""The two denials that the rollout page warns of, and the way out that it gives for each."""

import pytest

from e2e.messages import RUN_AS_NON_ROOT
from harness import objects, wait_for


@pytest.fixture(scope="module", autouse=True)
def controllers(cluster):
    cluster.start_controllers()


def test_a_rollback_to_a_release_from_before_the_rule(stack, kubectl):
    def await_revisions(count):
        wait_for(lambda: len(kubectl.get("replicasets")["items"]) == count, "the ReplicaSet")

    with stack.unregistered():
        kubectl.apply(objects.deployment("web", run_as_non_root=None))
        await_revisions(1)
    kubectl.apply(objects.deployment("web"))
    await_revisions(2)
    assert RUN_AS_NON_ROOT in kubectl.refused("rollout", "undo", "deployment/web")

    exemption = {
        "reason": "rollback",
        "namespaces": ["default"],
        "names": ["web"],
        "rules": ["run-as-non-root"],
        "expires": "2999-01-01",
    }
    with stack.configured({"exemptions": [exemption]}):
        assert "rolled back" in kubectl("rollout", "undo", "deployment/web").stdout


def test_the_restore_of_a_neoset_that_was_scaled_below_its_partition(stack, kubectl):
    strategy = {"type": "RollingUpdate", "partition": 3}
    kubectl.apply(objects.neoset("db", replicas=5, updateStrategy=strategy))
    kubectl("scale", "neoset/db", "--replicas=2")
    backup = objects.neoset("db") | {"spec": kubectl.get("neoset/db")["spec"]}
    kubectl("delete", "neoset/db")
    restorer = ("--as=system:serviceaccount:velero:velero", "--as-group=system:masters")
    assert "partition" in kubectl.refused("create", *restorer, "-f", "-", stdin=backup)

    exemption = {
        "reason": "restores",
        "serviceAccounts": ["velero/velero"],
    }
    with stack.configured({"exemptions": [exemption]}):
        assert "partition" in kubectl.refused("create", "-f", "-", stdin=backup)
        assert "created" in kubectl("create", *restorer, "-f", "-", stdin=backup).stdout
