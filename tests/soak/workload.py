"""Writes whose verdicts are known beforehand, and a check of what ends up stored."""

import http.client
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from harness import Api, Json, Response, events, objects
from harness.api import collection_path, object_path
from policies.writing import config, labelled

NEEDED_NODE, SPARE_NODE = "master-needed", "master-spare"
OWNER = "owner"


@dataclass(frozen=True)
class Write:
    method: str
    path: str
    body: Json | None = None
    denial: str | None = None

    def send(self, api: Api) -> Response:
        media = "application/merge-patch+json" if self.method == "PATCH" else "application/json"
        try:
            return api.request(self.method, self.path, self.body, media)
        except (OSError, http.client.HTTPException) as error:
            return Response(503, {"message": repr(error)}, [])

    def outcome(self, response: Response) -> str:
        """`allowed` or `denied` as expected, `wrong`, or `failed closed` with no verdict."""
        if response.ok:
            return "wrong" if self.denial else "allowed"
        text = response.body["message"] if isinstance(response.body, dict) else response.body
        # Stories run side by side, and the control plane has one claim for them all.
        if "has just claimed the control plane" in text:
            return "denied"
        if not re.search("denied (the )?request", text) or "please try again" in text:
            return "failed closed"
        return "denied" if self.denial and self.denial in text else "wrong"


def create(obj: Json, denial: str | None = None, query: str = "") -> Write:
    return Write("POST", collection_path(obj) + query, obj, denial)


def edit(obj: Json, spec: Json, denial: str | None = None, subresource: str = "") -> Write:
    return Write("PATCH", object_path(obj) + subresource, {"spec": spec}, denial)


def deployment_story(name: str, rng: random.Random) -> Iterator[Write]:
    unset = "need to set RunAsNonRoot"
    good = objects.deployment(name, run_as_non_root=rng.choice([True, False]))
    good["metadata"]["annotations"] = {"padding": "x" * rng.choice([0, 0, 0, 3_000, 30_000])}
    yield create(objects.deployment(name, run_as_non_root=None), unset)
    yield create(good, query="?dryRun=All")
    yield create(good)
    yield edit(good, {"replicas": rng.randint(2, 9)})
    yield edit(good, {"template": {"spec": {"securityContext": None}}}, unset)
    yield Write("DELETE", object_path(good))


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
    yield Write("DELETE", object_path(good))


def maintenance_story(name: str, _: random.Random) -> Iterator[Write]:
    node, good = objects.node(name), objects.node_maintenance(name, name)
    yield create(good, f"no node with name {name} found")
    yield create(objects.node_maintenance(name, NEEDED_NODE), "will violate etcd quorum")
    yield create(objects.node_maintenance(name, SPARE_NODE), query="?dryRun=All")
    yield create(node)
    yield create(good)
    yield create(objects.node_maintenance(f"{name}-again", name), "already exists")
    yield edit(good, {"nodeName": NEEDED_NODE}, "updating spec.NodeName isn't allowed")
    yield Write("DELETE", object_path(good))
    yield Write("DELETE", object_path(node))


def policy_story(name: str, _: random.Random) -> Iterator[Write]:
    def owned_by(owner: str, **more: str) -> Json:
        return labelled(config(name, owner=owner, **more), "soak")

    good, too_many = owned_by(OWNER), dict.fromkeys("abc", "")
    yield create(owned_by("nobody"), "no such owner")
    yield create(owned_by(OWNER, **too_many), "too many keys")
    yield create(good)
    yield Write("PATCH", object_path(good), {"data": too_many}, "too many keys")
    yield Write("PATCH", object_path(good), {"metadata": {"annotations": None}})
    yield Write("DELETE", object_path(good))


STORIES = [deployment_story, neoset_story, maintenance_story, policy_story, policy_story]


def is_valid(obj: Json) -> bool:
    """Whether an object that the API server stored keeps the rules that the stories break."""
    spec, name = obj.get("spec", {}), obj["metadata"].get("name")
    if obj["kind"] == "Deployment":
        stamped = "deployment_timestamp" in obj["metadata"].get("annotations", {})
        return stamped and "runAsNonRoot" in spec["template"]["spec"]["securityContext"]
    if obj["kind"] == "ConfigMap":
        noted = obj["metadata"].get("annotations", {}).get("owner")
        return bool(len(obj["data"]) <= 3 and obj["data"]["owner"] == noted == OWNER)
    if obj["kind"] == "NeoSet":
        return bool(
            spec["replicas"] <= 100
            and spec["selector"] == {"matchLabels": {"app": name}}
            and spec["template"]["spec"]["containers"] == [objects.container()]
            and spec.get("revisionHistoryLimit") == 10
        )
    return True


def invalid_leftovers(api: Api) -> tuple[int, list[Json]]:
    """How many objects the interrupted stories left behind, and the invalid ones among them."""
    workloads = [
        {"kind": sample["kind"]} | item
        for sample in (objects.deployment("any"), objects.neoset("any"), config("any"))
        for item in api.get(collection_path(sample))["items"]
    ]
    maintenances = api.get(events.MAINTENANCES)["items"]
    available = {node["metadata"]["name"] for node in api.get(events.NODES)["items"]}
    available.remove(NEEDED_NODE)
    claimed = Counter(item["spec"]["nodeName"] for item in maintenances)
    rightful = {node for node in available if claimed[node] == 1}
    invalid = [item for item in workloads if not is_valid(item)]
    invalid += [item for item in maintenances if item["spec"]["nodeName"] not in rightful]
    return len(workloads) + len(maintenances), invalid
