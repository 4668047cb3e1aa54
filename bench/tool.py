"""admitctl at scale: `check` against parsing alone, and the memory of `audit`."""

import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench.samples import table
from harness import Cluster, objects
from harness.process import clean_env
from harness.project import Json

OBJECTS = 10_000
FEW = 1_000
ROUNDS = 5


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def deployment(number: int) -> Json:
    """Of a usual size. Every other one breaks the rule."""
    found = objects.deployment(f"app-{number}", run_as_non_root=True if number % 2 else None)
    container = objects.container() | {
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": f"SETTING_{n}", "value": f"value-{number}-{n}"} for n in range(20)],
    }
    found["spec"]["template"]["spec"]["containers"] = [container]
    return found


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: list[str | Path], summary: str, until: Callable[[], bool] | None = None) -> Run:
    """Runs a command, which must end with `summary` on standard error. `until` has it killed."""
    started, cpu_before, peak_kib = time.perf_counter(), children_cpu(), 0
    with subprocess.Popen(
        command, env=clean_env(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        # Polled, because the rusage of a child starts from the memory of the Python that forked it.
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"VmHWM:\s+(\d+)", status):
                peak_kib = int(found[1])
            if until and until():
                process.kill()
            time.sleep(0.1 if until else 0.002)
        seconds = time.perf_counter() - started
        said = process.communicate()[1]
    if summary not in said:
        raise AssertionError(f"{command} did not say {summary!r}:\n{said}")
    return Run(seconds, children_cpu() - cpu_before, peak_kib / 1024)


def half_denied(count: int) -> str:
    return f"{count} objects: {count // 2} allowed, {count // 2} denied"


def audits(admitctl: Path, folder: Path) -> dict[int, Run]:
    runs, stored = {}, 0
    with Cluster(folder) as cluster, ThreadPoolExecutor(8) as pool:
        for count in (FEW, OBJECTS):
            list(pool.map(cluster.api.create, map(deployment, range(stored, count))))
            stored = count
            flags = ("--output", "json", "--kubeconfig", str(cluster.admin_kubeconfig))
            runs[count] = timed([admitctl, "audit", *flags], half_denied(count))
    return runs


def row(label: str, runs: list[Run]) -> list[str]:
    return [
        label,
        f"{statistics.median(run.seconds for run in runs):.2f} s",
        f"{statistics.median(run.cpu_seconds for run in runs):.2f} s",
        f"{max(run.peak_mib for run in runs):.0f} MiB",
    ]


def measure(admitctl: Path) -> str:
    """The figures, as a Markdown table."""
    admitctl = admitctl.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        evaluated, skipped = folder / "evaluated.yaml", folder / "skipped.yaml"
        text = yaml.dump_all(map(deployment, range(OBJECTS)), Dumper=yaml.CSafeDumper)
        evaluated.write_text(text)
        skipped.write_text(text.replace("kind: Deployment", "kind: DaemonSet"))
        checks, parses = [], []
        for _ in range(ROUNDS):
            checks.append(timed([admitctl, "check", evaluated], half_denied(OBJECTS)))
            parses.append(timed([admitctl, "check", skipped], f"{OBJECTS} of other kinds"))
        audited = audits(admitctl, folder)
    manifests = f"{OBJECTS:,} manifests ({len(text) / 2**20:.0f} MiB)"
    rows = {
        f"`check`, {manifests}": checks,
        "`check`, the same as a kind that is only parsed": parses,
        **{f"`audit`, {count:,} Deployments": [run] for count, run in audited.items()},
    }
    return table(["Command", "Time", "CPU", "Peak memory"], map(row, rows, rows.values()))


if __name__ == "__main__":
    print(measure(Path(sys.argv[1])))
