"""Scans for reports: the first, which is killed and resumed, and the next, which writes none."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from bench import targets
from bench.samples import table
from bench.tool import Run, timed
from harness import Cluster, Json, objects
from harness.process import TUNING
from operations.rules import RECORD, flags, needs_team

COUNTS = (10_000, 100_000)
PER_NAMESPACE = 1_000
POLICIES = 5
# Most of the time is the API server's and etcd's. These save them about a third of it.
API_SERVER_FLAGS = ["--watch-cache=false"]
GO_TUNING = {"GOGC": "400"}


def config_map(number: int) -> Json:
    """The API server lists them in the order of their numbers."""
    data = {f"key-{key}": f"value-{number}-{key}" for key in range(20)}
    name = f"config-{number:06}"
    return objects.manifest("v1", "ConfigMap", name, namespace(number), data=data)


def namespace(number: int) -> str:
    return f"team-{number // PER_NAMESPACE:04}"


def recorded(cluster: Cluster) -> int:
    """How many of the objects an unfinished scan has recorded as done."""
    record = cluster.api.request("GET", RECORD)
    progress = json.loads(record.body["data"].get("scan", "{}")) if record.ok else {}
    last = [it["after"] for it in progress.get("positions", []) if "/config-" in it["after"]]
    return int(last[0].rsplit("-", 1)[1]) + 1 if last else 0


def scans(command: list[str | Path], cluster: Cluster, count: int) -> dict[str, tuple[int, Run]]:
    """Each run, with the number of objects that it stands for."""
    killed = timed(command, "", until=lambda: recorded(cluster) > 0)
    done = recorded(cluster)
    if not done:
        raise AssertionError(f"a scan of {count} objects ended before it could be cut off")
    # It must evaluate exactly the rest, and leave the next scan nothing to write.
    resumed = timed(command, f"Results: 0 pass, {(count - done) * POLICIES} fail")
    results = f"Results: 0 pass, {count * POLICIES} fail, 0 error, 0 skip"
    again = timed(command, f"{results}\nReports: 0 created, 0 updated")
    return {
        f"first scan, killed after {done:,}": (done, killed),
        "resumed": (count - done, resumed),
        "next scan, which writes nothing": (count, again),
    }


@mock.patch.dict(TUNING, GO_TUNING)
def measure(admitctl: Path, folder: Path, counts: tuple[int, ...] = COUNTS) -> str:
    """The figures, as a Markdown table."""
    policies = [needs_team(name=f"policy-{number}") for number in range(POLICIES)]
    given, rows = flags(folder, *policies, reports=True), []
    seconds_each, peak_mib = [], 0.0
    for count in counts:
        (folder / str(count)).mkdir()
        with (
            Cluster(folder / str(count), API_SERVER_FLAGS) as cluster,
            ThreadPoolExecutor(8) as pool,
        ):
            cluster.load(
                *(objects.namespace(namespace(it)) for it in range(0, count, PER_NAMESPACE))
            )
            list(pool.map(lambda it: bool(cluster.api.create(config_map(it))), range(count)))
            command = [admitctl, "reconcile", *given, "--kubeconfig", cluster.admin_kubeconfig]
            runs = scans(command, cluster, count)
            seconds_each.append(sum(run.seconds for _, run in runs.values()) / count)
            for label, (evaluated, run) in runs.items():
                peak_mib = max(peak_mib, run.peak_mib)
                each = f"{run.seconds / evaluated * 1000:.2f} ms"
                figures = [f"{run.seconds:.1f} s", each, f"{run.cpu_seconds:.1f} s"]
                rows.append([f"{count:,} ConfigMaps, {label}", *figures, f"{run.peak_mib:.0f} MiB"])
    # In exact proportion it would be 1. The rest allows for noise.
    growth = f"Scans: time for each object, of {counts[-1]:,} ÷ of {counts[0]:,}"
    targets.check(growth, seconds_each[-1] / seconds_each[0], at_most=1.25)
    targets.check("Scans: peak MiB", peak_mib, at_most=128)
    heading = f"`reconcile`, with {POLICIES} policies"
    return table([heading, "Time", "For each object", "CPU", "Peak memory"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        chosen = tuple(map(int, sys.argv[2:])) or COUNTS
        print(measure(Path(sys.argv[1]).resolve(), Path(name), chosen))
