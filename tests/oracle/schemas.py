"""Prints the OpenAPI schemas of Kubernetes' own kinds, as a real API server serves them."""

import json
import sys
import tempfile
from pathlib import Path

from harness import Cluster, Json


def schemas(cluster: Cluster) -> Json:
    def get(path: str) -> Json:
        document: Json = json.loads(cluster.kubectl("get", "--raw", path).stdout)
        return document

    found: Json = {}
    for name, group in sorted(get("/openapi/v3")["paths"].items()):
        if name.startswith("api"):
            found |= get(group["serverRelativeURL"])["components"].get("schemas", {})
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        json.dump(schemas(cluster), sys.stdout)
