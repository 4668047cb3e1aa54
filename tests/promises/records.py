"""Stores the records that a release's worker leaves in a cluster, with the objects that they list.

    ADMISSION_BINARIES=FOLDER python -m promises.records

`background.yaml` beside the result is its input. Run it only on the binaries of the release that
the folder is named after.
"""

import json
import tempfile
from pathlib import Path

from harness import Cluster, Json, admitctl, objects

RELEASE = Path(__file__).parent / "release-0.2.0"
NAMESPACE = "recorded"
RECORDS = "/api/v1/namespaces/lambda-admission/configmaps"
# Each before those that hold its uid.
COLLECTIONS = [
    ("ServiceAccount", f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts"),
    ("ConfigMap", f"/api/v1/namespaces/{NAMESPACE}/configmaps"),
    ("ConfigMap", RECORDS),
]


def trigger(name: str) -> Json:
    return objects.manifest("v1", "ServiceAccount", name, NAMESPACE)


def config(name: str) -> Json:
    return objects.manifest("v1", "ConfigMap", name, NAMESPACE)


def sweep(cluster: Cluster) -> set[str]:
    """What it did, as `created configmaps recorded/NAME`."""
    given = ("--policies", RELEASE / "background.yaml", "--kubeconfig", cluster.admin_kubeconfig)
    results = admitctl("reconcile", "-ojson", *given).json()["results"]
    return {"{result} {object}".format(**it) for it in results}


def load(cluster: Cluster) -> None:
    """Creates the stored objects. Their new uids replace the old, or it would be a restore."""
    for name in (NAMESPACE, "lambda-admission"):
        cluster.api.post(objects.namespace(name))
    text = (RELEASE / "records.json").read_text()
    for number in range(len(json.loads(text))):
        stored = json.loads(text)[number]
        old_uid = stored["metadata"].pop("uid")
        uid = cluster.api.create(stored)["metadata"]["uid"]
        text = text.replace(old_uid, uid)
        if "uid" in stored.get("data", {}):
            cluster.api.patch(stored, {"data": {"uid": uid}})


def capture(cluster: Cluster) -> list[Json]:
    cluster.load(objects.namespace(NAMESPACE), trigger("kept"), trigger("leaving"))
    sweep(cluster)
    cluster.api.delete(config("kept-once"))
    found = []
    for kind, path in COLLECTIONS:
        for item in cluster.api.get(path)["items"]:
            for key in ("creationTimestamp", "managedFields", "resourceVersion"):
                item["metadata"].pop(key, None)
            found.append({"apiVersion": "v1", "kind": kind} | item)
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as started:
        lines = ",\n".join(map(json.dumps, capture(started)))
    (RELEASE / "records.json").write_text(f"[\n{lines}\n]\n")
