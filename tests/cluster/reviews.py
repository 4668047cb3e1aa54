"""Asking the function, directly or through the API server."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Cluster, Function, Gateway, Invocable, Json, admitctl, objects

FUNCTION = "nodemaintenance-validate"
MAINTENANCES = "/apis/nodemaintenance.medik8s.io/v1beta1/nodemaintenances"

ALLOWED = "allowed"
NODE_STEP = "could not get node for validating spec.NodeName, please try again: "
LIST_STEP = "could not list NodeMaintenances for validating spec.NodeName, please try again: "
QUORUM_STEP = "could not validate master/control-plane quorum, please try again: "


def no_node(node: str) -> str:
    return f"invalid nodeName, no node with name {node} found"


def duplicate(node: str) -> str:
    return f"invalid nodeName, a NodeMaintenance for node {node} already exists"


def no_quorum(node: str) -> str:
    return (
        "can not put master/control-plane node into maintenance at this moment, "
        f"disrupting node {node} will violate etcd quorum"
    )


def verdict(function: Function, node: str = "worker", timeout: int = 15) -> str:
    """`ALLOWED`, or the denial's message, for a CREATE."""
    review = objects.review(objects.node_maintenance("example", node))
    response = function.review(review, f"timeout={timeout}s")
    if response["allowed"]:
        return ALLOWED
    assert (response["status"]["code"], response["status"]["reason"]) == (403, "Forbidden")
    return str(response["status"]["message"])


@contextmanager
def registered(
    cluster: Cluster, folder: Path, function: Invocable | None = None, settings: Json | None = None
) -> Iterator[Gateway]:
    """Have the API server call this one webhook, for the length of the block."""
    file = folder / "settings.json"
    file.write_text(json.dumps(settings or {}))
    with Gateway(folder, {FUNCTION: function} if function else {}) as gateway:
        endpoint = ("--url", gateway.url, "--ca-bundle", str(gateway.ca.cert))
        manifests = admitctl("manifests", *endpoint, "--webhook", FUNCTION, "--settings", file)
        cluster.kubectl.apply(manifests.stdout)
        cluster.await_registrations()
        try:
            yield gateway
        finally:
            configurations = objects.webhook_configurations(manifests.stdout)
            cluster.kubectl("delete", "-f", "-", stdin=objects.as_list(configurations))
            cluster.await_registrations()
