"""What each way of looking for a node's NodeMaintenance costs the API server."""

from pathlib import Path

from harness import Cluster, events, objects

from .samples import figure, table

STORED, CALLS = 100, 200
WAYS = {
    "The whole list, as the function asks for it": "limit=500",
    "Filtered by the server, so that nothing is sent": "labelSelector=absent",
    "One object, which cannot show that there is no other": "limit=1",
    "The whole list from the API server's cache, which may be stale": "resourceVersion=0",
}


def measure(folder: Path) -> str:
    rows = []
    with Cluster(folder) as cluster:
        cluster.install_project()
        cluster.load(*(objects.node_maintenance(f"m{n}", f"node-{n}") for n in range(STORED)))
        for way, query in WAYS.items():
            before = cluster.cpu_seconds()
            for _ in range(CALLS):
                cluster.api.get(f"{events.MAINTENANCES}?{query}")
            rows.append([way, figure((cluster.cpu_seconds() - before) / CALLS * 1e3)])
    return table([f"Of {STORED} NodeMaintenances", "kube-apiserver's CPU, ms"], rows)
