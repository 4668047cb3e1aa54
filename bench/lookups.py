"""What a NodeMaintenance CREATE costs over a slow network, and in a large cluster.

A real API server authenticates the function's tokens, and moto plays AWS, behind TLS. Times are
taken around AWS's Lambda emulator, so a cold one includes the start of the process. They include
moto's own time too, and no DNS.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cluster.eks import NAME, ROLE, Eks, ca_data, role_user
from cluster.latency import SlowNetwork
from cluster.reviews import ALLOWED, FUNCTION, verdict
from harness import Function, Json, objects, openshift

DELAY_MS = 20
NODES, MAINTENANCES = 5000, 500
COLD_STARTS, WARM_CALLS = 7, 5


@dataclass(frozen=True)
class Calls:
    """`round_trips` are those waited for in turn, TCP's and TLS's handshakes included."""

    round_trips: int
    median_ms: float
    slowest_ms: float


@dataclass(frozen=True)
class Case:
    name: str
    cold: Calls
    warm: Calls
    peak_mib: float


def measure(binary: Path) -> list[Case]:
    """Takes about a minute. Every call's verdict is checked."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Eks(Path(folder)) as eks,
        SlowNetwork(DELAY_MS / 1000) as network,
    ):
        openshift.install(eks.cluster)
        eks.cluster.load(objects.node("worker"), objects.node("master", objects.CONTROL_PLANE))
        eks.cluster.load(openshift.budget(1), openshift.guard_pod("master"))
        aws, server = network.route_to(eks.aws.port), network.route_to(eks.cluster.port)
        eks.describe_as(server, ca_data(eks.cluster.ca.cert))
        kubeconfig = eks.kubeconfig(role_user(), server)
        by_file = {"KUBECONFIG": kubeconfig}

        def case(name: str, source: Mapping[str, str | Path], node: str = "worker") -> Case:
            print(f"lookups: {name}", file=sys.stderr)
            env = eks.env(AWS_ENDPOINT_URL=aws, **source)
            settings = {FUNCTION: {"claims": False}}
            with Function(
                FUNCTION, eks.folder, settings, env, program=binary.resolve()
            ) as function:
                return _run(name, function, node, network)

        cases = [
            case("assumed role", by_file),
            case("assumed role, OpenShift control plane", by_file, "master"),
            case("assumed role, DescribeCluster", {"EKS_CLUSTER_NAME": NAME, "EKS_ROLE_ARN": ROLE}),
            case("assumed role, in a secret", {"KUBECONFIG_SECRET_ARN": eks.secret(kubeconfig)}),
        ]
        _fill(eks)
        large = f"assumed role, {NODES:,} nodes and {MAINTENANCES} NodeMaintenances"
        return [*cases, case(large, by_file)]


def _run(name: str, function: Function, node: str, network: SlowNetwork) -> Case:
    def call() -> tuple[int, float]:
        before, start = network.round_trips, time.perf_counter()
        found = verdict(function, node)
        elapsed = time.perf_counter() - start
        assert found == ALLOWED, found
        return network.round_trips - before, elapsed * 1000

    cold, warm = [], []
    for _ in range(COLD_STARTS):
        function.restart()
        cold.append(call())
        warm += [call() for _ in range(WARM_CALLS)]
    return Case(name, _summary(cold), _summary(warm), function.memory_kib() / 1024)


def _summary(calls: list[tuple[int, float]]) -> Calls:
    round_trips, times = zip(*calls, strict=True)
    return Calls(statistics.median_low(round_trips), statistics.median(times), max(times))


def _fill(eks: Eks) -> None:
    print("lookups: filling the cluster", file=sys.stderr)
    items: list[Json] = [objects.node(f"node-{i}") for i in range(NODES - 2)]
    items += [objects.node_maintenance(f"nm-{i}", f"node-{i}") for i in range(MAINTENANCES)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(eks.cluster.api.create, items))


if __name__ == "__main__":
    for measured in measure(Path(sys.argv[1])):
        print(measured)
