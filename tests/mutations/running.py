"""Puts mutating policies in force, in the API server or in the function."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import MUTATIONS, Api, Cluster, Json, Stack, wait_for
from policies.writing import labelled, write

from .writing import BETA, annotate, map_, pod

CHANGING = ("uid", "creationTimestamp", "managedFields")


def await_natives(cluster: Cluster) -> None:
    """Policies take effect in order."""
    name = f"marker{secrets.token_hex(6)}"
    marker = map_(name, annotate(name, "''"))
    cluster.load(*marker)
    probe = labelled(pod("marker"), name)

    def is_marked() -> bool:
        answer = cluster.api.post(probe, dry_run=True)
        return answer.ok and name in answer.body["metadata"].get("annotations", {})

    wait_for(is_marked, "the policies to take effect")
    for document in reversed(marker):
        cluster.api.delete(document)


def delete_natives(cluster: Cluster) -> None:
    for plural in ("mutatingadmissionpolicybindings", "mutatingadmissionpolicies"):
        cluster.api.delete(f"/apis/{BETA}/{plural}")
    await_natives(cluster)


@contextmanager
def in_api_server(cluster: Cluster, documents: list[Json]) -> Iterator[None]:
    cluster.load(*documents)
    await_natives(cluster)
    try:
        yield
    finally:
        delete_natives(cluster)


@contextmanager
def in_function(
    stack: Stack, *policies: Json | Path, settings: Json | None = None
) -> Iterator[None]:
    """Registered as for an API server that runs no mutation by itself."""
    written = write(stack.folder / "policies.yaml", [it for it in policies if isinstance(it, dict)])
    stack.settings = {"placement": "auto"} | (settings or {})
    stack.run_policies([written, *(it for it in policies if isinstance(it, Path))])
    stack.register("--webhook", MUTATIONS)
    try:
        yield
    finally:
        stack.unregister()


def stored(api: Api, obj: Json) -> Json | str:
    """What would be stored, or why not."""
    answer = api.post(obj, dry_run=True)
    if not answer.ok:
        return str(answer.body["message"])
    found: Json = answer.body
    for key in CHANGING:
        found["metadata"].pop(key, None)
    return found
