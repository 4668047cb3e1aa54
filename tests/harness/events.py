"""The captured events in events/, and replaying them through a function."""

import base64
import json
import re
from dataclasses import dataclass
from pathlib import Path

from . import openshift
from .api import object_path
from .cluster import Cluster
from .function import Function
from .process import wait_for
from .project import ROOT, Json

FOLDER = ROOT / "events"
NODES = "/api/v1/nodes"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/lambda-admission/leases"
MAINTENANCES = "/apis/nodemaintenance.medik8s.io/v1beta1/nodemaintenances"
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")


@dataclass(frozen=True)
class Case:
    file: Path

    @property
    def function(self) -> str:
        return self.file.parent.name

    def __str__(self) -> str:
        return f"{self.function}/{self.file.stem}"

    def read(self, suffix: str = ".json") -> Json:
        document: Json = json.loads(self.file.with_suffix(suffix).read_text())
        return document

    def masked(self, review: Json) -> Json:
        """The review with its patch decoded, and any timestamp that the event lacks hidden.

        A stored timestamp that the mutator puts back is in the event, so it must match exactly.
        """
        response = dict(review["response"])
        if "patch" in response:
            known = set(TIMESTAMP.findall(self.read()["body"]))
            patch = base64.b64decode(response["patch"], validate=True).decode()
            patch = TIMESTAMP.sub(lambda time: time[0] if time[0] in known else "<now>", patch)
            response["patch"] = json.loads(patch)
        return review | {"response": response}

    def check(self, function: Function, cluster: Cluster | None = None) -> None:
        """Replay the event, and require the expected answer.

        A NodeMaintenance case needs `cluster`: the one that `function` reads, with the shipped
        CRDs and no webhook. Its nodes and NodeMaintenances are replaced by the case's.
        """
        if self.file.with_suffix(".cluster.json").exists():
            assert cluster is not None, f"{self} needs a cluster"
            restore(cluster, self.read(".cluster.json")["items"])
            function.restart()  # It remembers whether the cluster is OpenShift.
        reply = function.invoke(self.file.read_bytes())
        assert reply["statusCode"] == 200, reply
        actual = self.masked(json.loads(reply["body"]))
        expected = self.masked(self.read(".expected.json"))
        assert actual == expected, f"{self} was answered\n{actual}\ninstead of\n{expected}"


def cases(function: str = "*") -> list[Case]:
    files = sorted(FOLDER.glob(f"{function}/*.json"))
    return [Case(file) for file in files if len(file.suffixes) == 1]


def snapshot(cluster: Cluster) -> Json:
    """All that the NodeMaintenance rules can see, as a v1 List that `restore` can create again."""
    items = []
    if cluster.api.exists(crd := openshift.cluster_version_crd()):
        items.append(crd)
    for collection in (NODES, MAINTENANCES, openshift.BUDGETS, openshift.PODS):
        found = cluster.api.get(collection)
        kind = {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
        for item in found["items"]:
            kept = ("name", "namespace", "labels")
            metadata = {key: item["metadata"][key] for key in kept if key in item["metadata"]}
            items.append(kind | item | {"metadata": metadata})
    return {"apiVersion": "v1", "kind": "List", "items": items}


def restore(cluster: Cluster, items: list[Json]) -> None:
    crd = openshift.cluster_version_crd()
    if crd not in items:
        cluster.api.delete(crd)
        gone = (object_path(crd), "/apis/config.openshift.io/v1")
        wait_for(lambda: not any(map(cluster.api.exists, gone)), "OpenShift's API to go")
    elif not cluster.api.exists(crd):
        openshift.install(cluster)
    for collection in (NODES, MAINTENANCES, LEASES, openshift.BUDGETS, openshift.PODS):
        cluster.api.delete(collection)
    cluster.load(*(item for item in items if item != crd))
