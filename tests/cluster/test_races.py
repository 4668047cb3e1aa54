"""Concurrent creates through separate processes: both races, and `claims` closing them."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from cluster.reviews import (
    FUNCTION,
    LIST_STEP,
    MAINTENANCES,
    QUORUM_STEP,
    duplicate,
    no_quorum,
    registered,
    verdict,
)
from harness import Function, objects, openshift, wait_for

NO_CLAIMS = {FUNCTION: {"claims": False}}
LEASES = "/apis/coordination.k8s.io/v1/namespaces/lambda-admission/leases"
MASTERS = ["master-0", "master-1", "master-2"]
NODE_CLAIMED = LIST_STEP + "another NodeMaintenance has just claimed this node"
PLANE_CLAIMED = QUORUM_STEP + "another NodeMaintenance has just claimed the control plane"
CREATES, ROUNDS = 20, 50


class Fleet:
    """Gives each call a process of its own, as Lambda does."""

    def __init__(self, functions):
        self.idle = queue.Queue()
        self.barrier = None
        for function in functions:
            self.idle.put(function)

    def invoke(self, event):
        function = self.idle.get()
        reply = function.invoke(event)
        if self.barrier:
            self.barrier.wait(timeout=60)
        self.idle.put(function)
        return reply

    @contextmanager
    def in_step(self, calls):
        """The worst case: nothing is stored until all of these calls are decided."""
        self.barrier = threading.Barrier(calls)
        try:
            yield
        finally:
            self.barrier = None


@contextmanager
def deployed(cluster, folder, size, settings):
    env = {"KUBECONFIG": cluster.reader_kubeconfig}
    with ExitStack() as stack:
        functions = [
            stack.enter_context(Function(FUNCTION, folder, settings, env)) for _ in range(size)
        ]
        for function in functions:
            verdict(function, "absent")
        fleet = Fleet(functions)
        stack.enter_context(registered(cluster, folder, fleet, settings))
        yield fleet


@pytest.fixture(scope="module", autouse=True)
def openshift_cluster(cluster):
    openshift.install(cluster)
    cluster.load(objects.node("worker"), openshift.budget(1))
    for name in MASTERS:
        cluster.load(objects.node(name, objects.CONTROL_PLANE), openshift.guard_pod(name))


@pytest.fixture(autouse=True)
def clean_slate(cluster):
    cluster.api.delete(MAINTENANCES)
    cluster.api.delete(LEASES)


@pytest.fixture(scope="module")
def clients():
    with ThreadPoolExecutor(CREATES) as pool:
        yield pool


def create(cluster, name, node, dry_run=False):
    """The webhook's denial, or None."""
    response = cluster.api.post(objects.node_maintenance(name, node), dry_run)
    if response.ok:
        return None
    return response.body["message"].split("denied the request: ", 1)[-1]


def create_at_once(cluster, clients, nodes):
    return list(clients.map(lambda i: create(cluster, f"nm-{i}", nodes[i]), range(len(nodes))))


def stored(cluster):
    return sorted(item["spec"]["nodeName"] for item in cluster.api.get(MAINTENANCES)["items"])


def leases(cluster):
    return cluster.api.get(LEASES)["items"]


def holders(cluster):
    return [holder for lease in leases(cluster) if (holder := lease["spec"].get("holderIdentity"))]


def let_claims_lapse(cluster):
    for lease in leases(cluster):
        long_ago = {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}
        cluster.api.patch(f"{LEASES}/{lease['metadata']['name']}", long_ago)


@pytest.mark.parametrize("nodes", [["worker"] * 2, MASTERS[:2]], ids=["duplicate", "quorum"])
def test_without_claims_both_are_stored(cluster, clients, tmp_path, nodes):
    with deployed(cluster, tmp_path, 2, NO_CLAIMS) as fleet, fleet.in_step(2):
        assert create_at_once(cluster, clients, nodes) == [None, None]
    assert stored(cluster) == nodes
    assert leases(cluster) == []


class TestByDefault:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def fleet(cluster, openshift_cluster, tmp_path_factory):
        with deployed(cluster, tmp_path_factory.mktemp("fleet"), CREATES, {}) as fleet:
            yield fleet

    @pytest.mark.parametrize("nodes", [["worker"], MASTERS], ids=["duplicate", "quorum"])
    def test_exactly_one_is_stored_in_every_round(self, cluster, clients, fleet, nodes):
        wanted = [nodes[i % len(nodes)] for i in range(CREATES)]
        for round_number in range(ROUNDS):
            # In every other round, the winner's write lands while the rest are being judged.
            with fleet.in_step(CREATES if round_number % 2 else 1):
                denials = create_at_once(cluster, clients, wanted)
            assert len(stored(cluster)) == denials.count(None) == 1, (round_number, denials)
            assert set(denials) <= {None, NODE_CLAIMED, PLANE_CLAIMED, *map(duplicate, nodes)}
            cluster.api.delete(MAINTENANCES)
            let_claims_lapse(cluster)
        assert len(leases(cluster)) <= len(nodes) + 1

    def test_the_registration_declares_the_side_effect(self, cluster):
        found = cluster.kubectl.get(
            "validatingwebhookconfiguration", f"lambda-admission-{FUNCTION}"
        )
        assert found["webhooks"][0]["sideEffects"] == "NoneOnDryRun"

    def test_a_dry_run_writes_nothing_and_sees_claims(self, cluster):
        assert create(cluster, "a", "master-0", dry_run=True) is None
        assert leases(cluster) == []
        assert create(cluster, "a", "master-0") is None
        before = leases(cluster)
        assert create(cluster, "b", "master-1", dry_run=True) == PLANE_CLAIMED
        assert leases(cluster) == before

    def test_a_retry_under_the_same_name_passes(self, cluster):
        assert create(cluster, "a", "worker") is None
        cluster.api.delete(MAINTENANCES)
        assert create(cluster, "b", "worker") == NODE_CLAIMED
        assert create(cluster, "a", "worker") is None

    def test_a_generated_name_is_the_holder(self, cluster):
        manifest = objects.node_maintenance("", "worker") | {"metadata": {"generateName": "nm-"}}
        name = cluster.api.create(manifest)["metadata"]["name"]
        assert holders(cluster) == [name]

    def test_once_the_claims_lapse_the_stored_object_decides(self, cluster):
        assert create(cluster, "a", "master-0") is None
        let_claims_lapse(cluster)
        assert create(cluster, "b", "master-0") == duplicate("master-0")
        # The budget still says 1, since nothing has drained master-0 yet.
        assert create(cluster, "b", "master-1") == no_quorum("master-1")
        assert holders(cluster) == []

    def test_missing_rbac_is_named(self, cluster, start_function):
        settings = {FUNCTION: {"claims": True, "claimsNamespace": "default"}}
        env = {"KUBECONFIG": cluster.reader_kubeconfig}
        assert verdict(start_function(FUNCTION, settings=settings, env=env)) == LIST_STEP + (
            "missing permission to get leases.coordination.k8s.io in namespace default (403)"
        )

    def test_a_lease_goes_with_its_node_even_one_with_the_longest_name(self, cluster):
        cluster.load(node := objects.node("n" * 253))
        assert create(cluster, "a", "n" * 253) is None
        assert holders(cluster) == ["a"]
        cluster.start_controllers(["garbagecollector"])
        cluster.api.delete(node)
        wait_for(lambda: leases(cluster) == [], "the Lease to be collected")
