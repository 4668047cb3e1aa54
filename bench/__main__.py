"""Measure the release binaries, and print the tables of docs/ as Markdown."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import ROOT

from . import (
    apiserver,
    bundles,
    chart,
    classic,
    functions,
    gatekeeper,
    images,
    instructions,
    limits,
    lists,
    lookups,
    lowering,
    maintenances,
    report,
    scans,
    serve,
    targets,
    tool,
    upstream,
)
from .samples import figure, table
from .workloads import SIZES

TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BINARIES = TARGET / "release"
# The release binaries of another commit, for `classic` to compare the start with.
EARLIER = Path(os.environ["BENCH_EARLIER"]) if "BENCH_EARLIER" in os.environ else None


def measure_functions(folder: Path, rounds: int) -> str:
    results = functions.measure(BINARIES, folder, rounds)
    report.check_targets(results)
    (TARGET / "performance.svg").write_text(chart.svg(results))
    print(f"bench: the chart is {TARGET / 'performance.svg'}", file=sys.stderr)
    tables = [f"Reviews of {size}:\n\n{report.size_table(results, size)}" for size in SIZES]
    return "\n\n".join([report.ratios(results), *tables])


def measure_zips() -> str:
    names = sorted(it.name for it in (ROOT / "functions").iterdir())
    rows = (
        [it, figure((BINARIES / it).stat().st_size / 1e6), figure(functions.zip_mb(BINARIES / it))]
        for it in names
    )
    return table(["Function", "Program, MB", "Zip, MB"], rows)


def measure_lookups() -> str:
    header = [
        "Source",
        "Cold: round trips",
        "ms",
        "Warm: round trips",
        "ms",
        "Slowest ms",
        "Peak MiB",
    ]
    rows = [
        [
            case.name,
            *(case.cold.round_trips, figure(case.cold.median_ms)),
            *(case.warm.round_trips, figure(case.warm.median_ms)),
            figure(max(case.cold.slowest_ms, case.warm.slowest_ms)),
            f"{case.peak_mib:.1f}",
        ]
        for case in lookups.measure(BINARIES / functions.LOOKUPS)
    ]
    return table(header, rows)


PARTS: dict[str, Callable[[Path, int], str]] = {
    "functions": measure_functions,
    "zips": lambda *_: measure_zips(),
    "bundles": lambda folder, rounds: bundles.measure(BINARIES, folder, rounds),
    "gatekeeper": lambda folder, rounds: gatekeeper.measure(BINARIES, folder, rounds),
    "classic": lambda folder, rounds: classic.measure(BINARIES, folder, rounds, EARLIER),
    "upstream": lambda folder, _: upstream.measure(BINARIES, folder),
    "maintenances": lambda folder, _: maintenances.measure(folder),
    "lists": lambda folder, _: lists.measure(BINARIES, folder),
    "instructions": lambda folder, _: instructions.measure(BINARIES, folder),
    "apiserver": lambda folder, rounds: apiserver.measure(BINARIES, folder, rounds * 20),
    "lowering": lambda folder, _: lowering.measure(BINARIES, folder),
    "lookups": lambda *_: measure_lookups(),
    "images": lambda folder, _: images.measure(BINARIES, folder),
    "admitctl": lambda *_: tool.measure(BINARIES / "admitctl"),
    "scans": lambda folder, _: scans.measure(BINARIES / "admitctl", folder),
    "limits": lambda folder, _: limits.measure(BINARIES, folder),
    "serve": lambda folder, _: serve.measure(BINARIES, folder),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="repeatable")
    parser.add_argument("--rounds", type=int, default=31, help="turns that each program gets")
    args = parser.parse_args()
    for name in args.only or PARTS:
        print(f"bench: {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            print(f"## {name}\n\n{PARTS[name](Path(folder), args.rounds)}\n", flush=True)
    if targets.CHECKED:
        print(f"## targets\n\n{targets.summary()}")


if __name__ == "__main__":
    main()
