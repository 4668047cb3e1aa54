"""The function reads the cluster as the user `reader`, who has the shipped RBAC and no more."""

import pytest

from e2e.messages import denied
from harness import Kubectl, events, objects, openshift
from harness.openshift import budget, guard_pod

MASTER = "master-1"
QUORUM = (
    "can not put master/control-plane node into maintenance at this moment, "
    f"disrupting node {MASTER} will violate etcd quorum"
)
BY_EXPRESSION = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["guard"]}]}


@pytest.fixture
def furnish(stack):
    """Gives the cluster two nodes and these objects, and nothing else."""

    def furnish(*more):
        nodes = [objects.node("worker-1"), objects.node(MASTER, objects.CONTROL_PLANE)]
        events.restore(stack.cluster, [*nodes, *more])
        stack.functions["nodemaintenance-validate"].restart()

    return furnish


def assert_created(kubectl, node, *flags):
    result = kubectl.apply(objects.node_maintenance("new", node), *flags)
    assert result.stderr == ""
    assert kubectl.get("nm", "new")["spec"]["nodeName"] == node


def assert_denied(kubectl, node, message):
    stderr = kubectl.refused("create", "-f", "-", stdin=objects.node_maintenance("new", node))
    prefix = 'Error from server (Forbidden): error when creating "STDIN": '
    assert stderr == f"{prefix}{denied('vnodemaintenance', message)}\n"


def test_the_reader_can_do_little_else(cluster):
    reader = Kubectl(cluster.reader_kubeconfig)

    for action in ("list secrets", "list nodes", "list pods", "create nodemaintenances"):
        assert reader("auth", "can-i", *action.split(), check=False).stdout == "no\n"


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_accepts_an_existing_node(kubectl, furnish, flags):
    furnish()

    assert_created(kubectl, "worker-1", *flags)


@pytest.mark.parametrize("node", ["worker-9", "", "..", "a/b", "worker-1?x=y", "worker-1/status"])
def test_rejects_an_unknown_node(kubectl, furnish, node):
    furnish()

    assert_denied(kubectl, node, f"invalid nodeName, no node with name {node} found")


def test_rejects_a_duplicate_even_of_one_that_is_terminating(kubectl, api, furnish):
    first = objects.node_maintenance("first", "worker-1")
    first["metadata"]["finalizers"] = ["example.com/uncordon"]
    furnish(first)
    message = "invalid nodeName, a NodeMaintenance for node worker-1 already exists"

    assert_denied(kubectl, "worker-1", message)
    api.delete(first)
    assert_denied(kubectl, "worker-1", message)
    api.patch(first, {"metadata": {"finalizers": None}})
    api.delete(events.LEASES)  # As if its claim had lapsed.
    assert_created(kubectl, "worker-1")


def test_an_update_may_change_the_reason_but_not_the_node(kubectl, furnish):
    furnish(objects.node_maintenance("first", "worker-1"))
    patch = ("patch", "nm/first", "--type=merge", "--patch")

    kubectl(*patch, '{"spec": {"reason": "new disk"}}')
    stderr = kubectl.refused(*patch, '{"spec": {"nodeName": "master-1"}}')

    message = denied("vnodemaintenance", "updating spec.NodeName isn't allowed")
    assert stderr == f"Error from server (Forbidden): {message}\n"
    assert kubectl.get("nm", "first")["spec"] == {"nodeName": "worker-1", "reason": "new disk"}


def test_the_quorum_rule_is_for_openshift_alone(kubectl, furnish):
    furnish()

    assert_created(kubectl, MASTER)


def test_the_quorum_rule_is_for_control_plane_nodes_alone(kubectl, furnish):
    furnish(openshift.cluster_version_crd())

    assert_created(kubectl, "worker-1")


NEEDED = {
    "no budget": [],
    "two budgets": [budget(1), budget(1, "etcd-quorum-guard")],
    "its pod is ready": [budget(0), guard_pod(MASTER, "True")],
    "its pod's state is unknown": [budget(0), guard_pod(MASTER, "Unknown")],
    "selected by expression": [budget(0, selector=BY_EXPRESSION), guard_pod(MASTER)],
    "no selector": [budget(0, selector=None), guard_pod(MASTER, labels={"app": "other"})],
}
SPARE = {
    "a disruption is allowed": [budget(1), guard_pod(MASTER)],
    "its pod is not ready": [budget(0), guard_pod(MASTER, "False")],
    "its pod has no Ready condition": [budget(0), guard_pod(MASTER, None)],
    "it has no pod": [budget(0), guard_pod("master-2")],
    "its pod is not selected": [budget(0), guard_pod(MASTER, labels={"app": "other"})],
}


@pytest.mark.parametrize("etcd", NEEDED.values(), ids=NEEDED)
def test_rejects_a_node_that_etcd_needs(kubectl, furnish, etcd):
    furnish(openshift.cluster_version_crd(), *etcd)

    assert_denied(kubectl, MASTER, QUORUM)


@pytest.mark.parametrize("etcd", SPARE.values(), ids=SPARE)
def test_accepts_a_node_that_etcd_can_spare(kubectl, furnish, etcd):
    furnish(openshift.cluster_version_crd(), *etcd)

    assert_created(kubectl, MASTER)


def test_the_older_master_label_counts_with_any_value(kubectl, api, furnish):
    furnish(openshift.cluster_version_crd(), budget(0), guard_pod(MASTER))
    labels = dict.fromkeys(objects.CONTROL_PLANE) | {"node-role.kubernetes.io/master": "false"}
    api.patch(objects.node(MASTER), {"metadata": {"labels": labels}})

    assert_denied(kubectl, MASTER, QUORUM)
