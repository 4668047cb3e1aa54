"""The same 25 policies upstream: kube-apiserver, and `kyverno apply`."""

import json
import statistics
from pathlib import Path

import yaml

from harness import POLICIES, Cluster, Json, objects, run, tool
from policies.writing import KYVERNO, write

from . import targets
from .bundles import POLICY_COUNT, SIZE, USUAL, policies, series
from .functions import time_batch
from .samples import figure, table
from .tool import children_cpu
from .workloads import SIZES, compact, payload, review

ROUNDS, WRITES, OBJECTS = 15, 40, 100
REVIEW = review("deployment-validate", size=SIZES[SIZE])


def deployment(name: str, namespace: str, is_denied: bool = False) -> Json:
    text = compact(REVIEW["request"]["object"])
    found: Json = json.loads(
        text.replace('"image":"', '"image":"denied-7.example/') if is_denied else text
    )
    return found | {"metadata": {"name": name, "namespace": namespace}}


def in_the_api_server(binaries: Path, folder: Path) -> tuple[float, float]:
    """Its CPU for a create in the bindings' namespace, less that in another. And ours."""
    flags = policies(folder, "deployments")
    documents = list(yaml.safe_load_all(Path(flags[1]).read_text()))
    selector = {"matchLabels": {"kubernetes.io/metadata.name": "evaluated"}}
    for binding in documents[1::2]:
        binding["spec"]["matchResources"] = {"namespaceSelector": selector}
    ours, event = (
        series(binaries, folder, "ours", POLICIES, flags),
        payload(POLICIES, compact(REVIEW)),
    )
    with Cluster(folder / "cluster") as cluster, ours.start() as program:
        cluster.load(objects.namespace("evaluated"), *documents)
        cluster.await_policies()
        assert "policy-7" in str(
            cluster.api.post(deployment("a", "evaluated", True), dry_run=True).body
        )

        def cost(namespace: str) -> float:
            obj, before = deployment("a", namespace), cluster.cpu_seconds()
            for _ in range(WRITES):
                cluster.api.post(obj, dry_run=True).checked()
            return (cluster.cpu_seconds() - before) / WRITES * 1e3

        theirs = []
        for _ in range(ROUNDS):
            theirs.append(cost("evaluated") - cost("default"))
            time_batch(ours, program, event)
    return statistics.median(theirs), statistics.median(ours.cpu_us) / 1e3


def cpu_ms(runs: int, home: Path, said: str, *command: str | Path) -> float:
    """The median CPU time of a command, which must print `said`."""
    costs = []
    for _ in range(runs):
        before = children_cpu()
        result = run(*command, env={"HOME": str(home)}, check=False, timeout=600)
        assert said in result.stdout + result.stderr, result.stdout[-500:] + result.stderr[-500:]
        costs.append((children_cpu() - before) * 1e3)
    return statistics.median(costs)


def in_kyverno(binaries: Path, folder: Path) -> tuple[float, float]:
    documents = yaml.safe_load_all(Path(policies(folder, "deployments")[1]).read_text())
    converted = [
        it | {"apiVersion": KYVERNO, "kind": "ValidatingPolicy"} for it in list(documents)[::2]
    ]
    file = write(folder / "kyverno.yaml", converted)
    manifests = (deployment(f"app-{n}", "default", n % 10 == 0) for n in range(OBJECTS))
    sent = write(folder / "objects.yaml", manifests)

    passed = f"pass: {OBJECTS * POLICY_COUNT - 10}, fail: 10,"
    check = (binaries / "admitctl", "check", sent, "--policies", file, "--webhook", POLICIES)
    return (
        cpu_ms(3, folder, passed, tool("kyverno"), "apply", file, "--resource", sent),
        cpu_ms(ROUNDS, folder, "90 allowed, 10 denied", *check),
    )


def measure(binaries: Path, folder: Path) -> str:
    server, kyverno = in_the_api_server(binaries, folder), in_kyverno(binaries, folder)
    targets.check(f"{USUAL}: CPU ÷ kube-apiserver's", server[1] / server[0], at_most=1 / 30)
    targets.check(f"{USUAL}: `check` ÷ `kyverno apply`", kyverno[1] / kyverno[0], at_most=1 / 100)
    costs = {
        "One review: kube-apiserver, and the function": server,
        f"{OBJECTS} manifests: `kyverno apply`, and `check`": kyverno,
    }
    rows = (
        [work, figure(theirs), figure(ours), f"1/{theirs / ours:.0f}"]
        for work, (theirs, ours) in costs.items()
    )
    return table(["CPU for", "Theirs, ms", "Ours, ms", "Ours ÷ theirs"], rows)
