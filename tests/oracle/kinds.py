"""Prints the table of Kubernetes' own kinds, as a real API server lists them."""

import sys
import tempfile
from pathlib import Path

from harness import Api, Cluster


def table(api: Api) -> str:
    groups = api.get("/apis")["groups"]
    versions = [version["groupVersion"] for group in groups for version in group["versions"]]
    rows = [
        (version, it["kind"], it["name"], "Namespaced" if it["namespaced"] else "Cluster")
        for version in ["v1", *versions]
        for it in api.get(f"/apis/{version}" if "/" in version else "/api/v1")["resources"]
        if "/" not in it["name"]
    ]
    return "".join("\t".join(row) + "\n" for row in sorted(rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        sys.stdout.write(table(cluster.api))
