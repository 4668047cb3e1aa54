"""Writes for the five built-in webhooks, and a check of what ends up stored."""

import random
from collections import Counter
from collections.abc import Iterator

from harness import Api, Cluster, Json, events, objects, openshift
from soak.writes import Story, Write, create, delete, edit

NEEDED_NODE, SPARE_NODE = "master-needed", "master-spare"


def furnish(cluster: Cluster) -> None:
    cluster.install("infra/crds/neoset.yaml", "infra/crds/nodemaintenance.yaml")
    openshift.install(cluster)
    cluster.load(openshift.budget(disruptions_allowed=0))
    for node, ready in [(NEEDED_NODE, "True"), (SPARE_NODE, "False")]:
        cluster.load(objects.node(node, objects.CONTROL_PLANE), openshift.guard_pod(node, ready))


def deployment_story(name: str, rng: random.Random) -> Iterator[Write]:
    unset = "need to set RunAsNonRoot"
    good = objects.deployment(name, run_as_non_root=rng.choice([True, False]))
    good["metadata"]["annotations"] = {"padding": "x" * rng.choice([0, 0, 0, 3_000, 30_000])}
    yield create(objects.deployment(name, run_as_non_root=None), unset)
    yield create(good, query="?dryRun=All")
    yield create(good)
    yield edit(good, {"replicas": rng.randint(2, 9)})
    yield edit(good, {"template": {"spec": {"securityContext": None}}}, unset)
    yield delete(good)


def neoset_story(name: str, rng: random.Random) -> Iterator[Write]:
    over, limit = rng.randint(101, 2**31 - 1), "exceeds the limit of 100"
    greedy = {"containers": [objects.container(cpu=f"{rng.randint(8001, 10**12)}m")]}
    good = objects.neoset(name, replicas=rng.randint(1, 100))
    yield create(objects.neoset(name, replicas=over), limit)
    yield create(objects.neoset(name, pod=greedy), "exceeds the per-Pod limit of 8 cores")
    yield create(good)
    yield edit(good, {"replicas": rng.randint(1, 100)}, subresource="/scale")
    yield edit(good, {"replicas": over}, limit, subresource="/scale")
    yield edit(good, {"selector": {"matchLabels": {"app": "other"}}}, "selector is immutable")
    yield delete(good)


def maintenance_story(name: str, _: random.Random) -> Iterator[Write]:
    node, good = objects.node(name), objects.node_maintenance(name, name)
    yield create(good, f"no node with name {name} found")
    yield create(objects.node_maintenance(name, NEEDED_NODE), "will violate etcd quorum")
    yield create(objects.node_maintenance(name, SPARE_NODE), query="?dryRun=All")
    yield create(node)
    yield create(good)
    yield create(objects.node_maintenance(f"{name}-again", name), "already exists")
    yield edit(good, {"nodeName": NEEDED_NODE}, "updating spec.NodeName isn't allowed")
    yield delete(good)
    yield delete(node)


STORIES: list[Story] = [deployment_story, neoset_story, maintenance_story]


def is_valid(obj: Json) -> bool:
    """Whether an object that the API server stored keeps the rules that the stories break."""
    spec, name = obj.get("spec", {}), obj["metadata"].get("name")
    if obj["kind"] == "Deployment":
        stamped = "deployment_timestamp" in obj["metadata"].get("annotations", {})
        return stamped and "runAsNonRoot" in spec["template"]["spec"]["securityContext"]
    if obj["kind"] == "NeoSet":
        return bool(
            spec["replicas"] <= 100
            and spec["selector"] == {"matchLabels": {"app": name}}
            and spec["template"]["spec"]["containers"] == [objects.container()]
            and spec.get("revisionHistoryLimit") == 10
        )
    return True


def invalid_maintenances(api: Api) -> list[Json]:
    """Those for a node that is missing, that etcd needs, or that has another."""
    maintenances = api.get(events.MAINTENANCES)["items"]
    available = {node["metadata"]["name"] for node in api.get(events.NODES)["items"]}
    available.remove(NEEDED_NODE)
    claimed = Counter(item["spec"]["nodeName"] for item in maintenances)
    rightful = {node for node in available if claimed[node] == 1}
    return [item for item in maintenances if item["spec"]["nodeName"] not in rightful]
