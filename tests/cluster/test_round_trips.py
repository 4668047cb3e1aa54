"""What a review costs on the wire."""

import pytest

from cluster.eks import role_user
from cluster.latency import SlowNetwork
from cluster.reviews import ALLOWED, FUNCTION, MAINTENANCES, no_node, verdict
from harness import objects


def paths(eks):
    calls, eks.api.calls = eks.api.calls, []
    return sorted(call.path.replace("?&", "?") for call in calls)


@pytest.mark.parametrize(
    ("claims", "node", "cold", "warm"),
    [(False, "worker", 4, 1), (False, "master", 6, 2), (True, "worker", 7, 4)],
)
def test_round_trips_by_assumed_role(eks, start, claims, node, cold, warm):
    """Cold: TCP, TLS and AssumeRole, while the cluster's two handshakes run beside them."""
    with SlowNetwork(delay=0.1) as network:
        kubeconfig = eks.kubeconfig(role_user(), network.route_to(eks.cluster.port))
        aws = network.route_to(eks.aws.port)
        function = start(
            {FUNCTION: {"claims": claims}}, KUBECONFIG=kubeconfig, AWS_ENDPOINT_URL=aws
        )

        def count():
            before = network.round_trips
            assert verdict(function, node) == ALLOWED
            return network.round_trips - before

        def is_as_expected():
            function.restart()
            counts.append((count(), count()))
            return counts[-1] == (cold, warm)

        # A busy machine can keep requests from overlapping, which only ever adds to the count.
        counts = []
        assert any(is_as_expected() for _ in range(8)), counts


def test_only_what_is_needed_is_asked_for(eks, start):
    function = start({FUNCTION: {"claims": False}}, KUBECONFIG=eks.kubeconfig(role_user()))
    maintenances = f"{MAINTENANCES}?limit=500"
    assert verdict(function, "worker") == ALLOWED
    (node,) = [call for call in eks.api.calls if "/nodes/" in call.path]
    assert "as=PartialObjectMetadata" in node.headers["accept"]
    assert paths(eks) == ["/api/v1/nodes/worker", maintenances]

    quorum = [
        "/api/v1/namespaces/openshift-etcd/pods?fieldSelector=spec.nodeName%3Dmaster&limit=500",
        "/api/v1/nodes/master",
        maintenances,
        "/apis/policy/v1/namespaces/openshift-etcd/poddisruptionbudgets?limit=500",
    ]
    for discovery in (["/apis/config.openshift.io/v1"], []):
        assert verdict(function, "master") == ALLOWED
        assert paths(eks) == sorted(quorum + discovery)


def test_an_update_touches_neither_aws_nor_the_cluster(eks, function):
    old = objects.node_maintenance("example", "worker")
    assert function.review(objects.review(old, old))["allowed"]
    moved = function.review(objects.review(objects.node_maintenance("example", "busy"), old))
    assert moved["status"]["message"] == "updating spec.NodeName isn't allowed"
    assert eks.aws.calls + eks.api.calls == []


def test_an_impossible_name_never_reaches_a_url(eks, function):
    for name in ["", "..", "a/b", "worker/status", "worker?watch=1", "%77orker", "a,b=c", "Worker"]:
        assert verdict(function, name) == no_node(name)
    assert eks.aws.calls + eks.api.calls == []
