"""Scans for reports: the first, which writes each report, and the next, which writes none."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.samples import table
from bench.tool import row, timed
from harness import Cluster, Json, objects
from operations.rules import flags, needs_team

COUNTS = (10_000, 100_000)
NAMESPACES = 100
POLICIES = 5


def config_map(number: int) -> Json:
    data = {f"key-{key}": f"value-{number}-{key}" for key in range(20)}
    namespace = f"team-{number % NAMESPACES}"
    return objects.manifest("v1", "ConfigMap", f"config-{number}", namespace, data=data)


def measure(admitctl: Path, folder: Path, counts: tuple[int, ...] = COUNTS) -> str:
    """The figures, as a Markdown table."""
    policies = [needs_team(name=f"policy-{number}") for number in range(POLICIES)]
    given, rows = flags(folder, *policies, reports=True), []
    for count in counts:
        (folder / str(count)).mkdir()
        with Cluster(folder / str(count)) as cluster, ThreadPoolExecutor(8) as pool:
            cluster.load(*(objects.namespace(f"team-{it}") for it in range(NAMESPACES)))
            for _ in pool.map(lambda it: bool(cluster.api.create(config_map(it))), range(count)):
                pass
            command = [admitctl, "reconcile", *given, "--kubeconfig", cluster.admin_kubeconfig]
            for label, written in (("first scan", count), ("next scan", 0)):
                run = timed(command, f"Reports: {written} created, 0 updated")
                rows.append(row(f"{count:,} ConfigMaps, {label}", [run]))
    return table([f"`reconcile`, with {POLICIES} policies", "Time", "CPU", "Peak memory"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(
            measure(
                Path(sys.argv[1]).resolve(), Path(name), tuple(map(int, sys.argv[2:])) or COUNTS
            )
        )
