"""Our functions beside the floor, Python and OPA: interleaved, on the same reviews."""

import io
import json
import random
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness import Cluster, events, tool

from .programs import PEERS, Lambda, Opa, Payload, Program
from .workloads import CASES, PATH_SECRET, SIZES, captured, verdict, workload

LOOKUPS = "nodemaintenance-validate"
LOOKED_UP = ["/api/v1/nodes", "/apis/nodemaintenance.medik8s.io/v1beta1/nodemaintenances"]
FLOOR, OURS, PYTHON, OPA = "floor", "ours", "Python", "OPA"
# A program that has waited for an API server wakes with cold caches, and is charged for that.
WAITING_FLOOR = "floor, waiting"
# A claim takes two of a NodeMaintenance review's four round trips.
WITHOUT_CLAIMS = "ours, with `claims: false`"
# How long each program is timed for in each round.
BATCH_SECONDS = 0.05


@dataclass
class Series:
    """One program on one function's review of one size."""

    program: str
    function: str
    size: str
    start: Callable[[], Program]
    zip_mb: float | None = None
    between_calls: Callable[[], object] = lambda: None
    cold_ms: list[float] = field(default_factory=list)
    cpu_us: list[float] = field(default_factory=list)
    latency_us: list[float] = field(default_factory=list)
    peak_mib: float = 0


def zip_mb(bootstrap: Path) -> float:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as package:
        package.write(bootstrap, "bootstrap")
    return len(archive.getvalue()) / 1e6


def contenders(binaries: Path, cluster: Cluster, size: str) -> list[Series]:
    log = cluster.folder / "program.log"
    env = environment(cluster)
    python: list[str | Path] = [tool("python"), "-m", "awslambdaric", "handler.handle"]
    # Lambda's own Python comes compiled, and ours was installed without its bytecode.
    python_env = {"PYTHONPATH": str(PEERS), "PYTHONPYCACHEPREFIX": str(cluster.folder / "pyc")}

    def native(program: str, function: str, name: str, **more_env: str) -> Series:
        start = partial(Lambda, [binaries / name], env | more_env, log)
        return Series(program, function, size, start, zip_mb(binaries / name))

    found = [native(FLOOR, "deployment-validate", "floor")]
    for function in CASES:
        if function != LOOKUPS:
            found.append(native(OURS, function, function))
            found.append(Series(PYTHON, function, size, partial(Lambda, python, python_env, log)))
            found.append(Series(OPA, function, size, partial(Opa, log)))
        elif size == next(iter(SIZES)):
            found.append(native(OURS, function, function))
            settings = json.dumps({function: {"claims": False}})
            found.append(native(WITHOUT_CLAIMS, function, function, ADMISSION_SETTINGS=settings))
            found.append(native(WAITING_FLOOR, function, "floor"))
            found[-1].between_calls = lambda: [cluster.api.get(path) for path in LOOKED_UP]
    return found


def check_verdicts(series: Series, program: Program) -> None:
    if series.program in (FLOOR, WAITING_FLOOR):
        return
    for case in CASES[series.function]:
        work = workload(series.function, case, SIZES[series.size])
        found = verdict(program.response(program.call(work.payload)))
        if found != work.expected:
            raise program.failure(f"gave {found} for {case}, and not {work.expected}")


def time_cold_start(series: Series, payload: Payload) -> None:
    with series.start() as program:
        reply = program.call(payload)
        series.cold_ms.append((time.perf_counter() - program.started) * 1e3)
        assert program.response(reply)["allowed"]


def time_batch(series: Series, program: Program, payload: Payload) -> None:
    """The CPU time includes asking for the next event, and the latency does not."""
    program.settle()
    cpu, ends, calls = program.cpu_seconds(), time.perf_counter() + BATCH_SECONDS, 0
    while calls < 3 or time.perf_counter() < ends:
        started = time.perf_counter()
        reply = program.call(payload)
        series.latency_us.append((time.perf_counter() - started) * 1e6)
        program.settle()
        series.between_calls()
        calls += 1
        assert program.response(reply)["allowed"]
    series.cpu_us.append((program.cpu_seconds() - cpu) / calls * 1e6)


@contextmanager
def captured_cluster(folder: Path) -> Iterator[Cluster]:
    """The cluster as it was when the NodeMaintenance review was captured."""
    with Cluster(folder) as cluster:
        cluster.install_project()
        events.restore(cluster, captured(LOOKUPS, "create", ".cluster")["items"])
        yield cluster


def environment(cluster: Cluster) -> dict[str, str]:
    return {"ADMISSION_PATH_SECRETS": PATH_SECRET, "KUBECONFIG": str(cluster.reader_kubeconfig)}


def measure(binaries: Path, folder: Path, rounds: int) -> list[Series]:
    with captured_cluster(folder) as cluster, ExitStack() as running:
        all_series = [series for size in SIZES for series in contenders(binaries, cluster, size)]
        entrants = []
        for series in all_series:
            # On a process of its own, which also lets Python write its bytecode.
            with series.start() as program:
                check_verdicts(series, program)
            program = running.enter_context(series.start())
            payload = workload(series.function, size=SIZES[series.size]).payload
            program.call(payload)
            entrants.append((series, program, payload))
        for turn in range(rounds):
            print(f"bench: round {turn + 1} of {rounds}", file=sys.stderr)
            random.shuffle(entrants)
            for series, program, payload in entrants:
                time_cold_start(series, payload)
                time_batch(series, program, payload)
        for series, program, _ in entrants:
            series.peak_mib = program.peak_mib()
        return all_series
