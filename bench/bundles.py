"""Functions that start from a bundle: 25 policies, ten mutations, and 2,000 exemptions."""

import json
import random
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import MUTATIONS, POLICIES, run

from .functions import FLOOR, Series, time_batch, time_cold_start, zip_mb
from .programs import PEERS, Lambda
from .report import at_most, cold, cpu, ratio
from .samples import figure, spread, table
from .workloads import PATH_SECRET, SIZES, compact, payload, pod_review, review, verdict

VALIDATE = "deployment-validate"
SIZE = next(iter(SIZES))
POLICY_COUNT = 25


def copies(file: Path, text: str, count: int) -> list[str | Path]:
    """Of one policy, each with literals of its own so that nothing is shared."""
    file.write_text("---\n".join(text.replace("NUMBER", str(n)) for n in range(count)))
    return ["--policies", file]


def policies(folder: Path, resource: str, count: int = POLICY_COUNT) -> list[str | Path]:
    text = (PEERS / "sized-policy.yaml").read_text().replace("deployments", resource)
    return copies(folder / f"{count}-{resource}.yaml", text, count)


def mutations(folder: Path) -> list[str | Path]:
    return copies(folder / "mutations.yaml", (PEERS / "sized-mutation.yaml").read_text(), 10)


def exemptions(folder: Path) -> list[str | Path]:
    each = [
        {
            "reason": "predates the rules",
            "namespaces": [f"team-{n % 100}"],
            "names": [f"app-{n}"],
            "rules": ["run-as-non-root"],
        }
        for n in range(2000)
    ]
    (folder / "settings.json").write_text(json.dumps({"exemptions": each}))
    return ["--settings", folder / "settings.json"]


def measure(binaries: Path, folder: Path, rounds: int) -> str:
    def series(label: str, function: str, flags: list[str | Path]) -> Series:
        bundle, program = folder / f"{label}.json", binaries / (function if flags else FLOOR)
        bundle.write_text(
            run(binaries / "admitctl", "bundle", "--webhook", function, *flags).stdout
        )
        env = {"ADMISSION_PATH_SECRETS": PATH_SECRET, "ADMISSION_BUNDLE": str(bundle)}
        start = partial(Lambda, [program], env, folder / "program.log")
        return Series(label, function, SIZE, start, zip_mb(program))

    floor = series(FLOOR, VALIDATE, [])
    judging = series(f"{POLICY_COUNT} policies", POLICIES, policies(folder, "deployments"))
    mutating = series("10 mutations, on a Pod", MUTATIONS, mutations(folder))
    # Start, CPU and memory.
    targets = {
        judging.program: (2.5, 4, 10),
        mutating.program: (2.5, 4, 10),
        "2,000 exemptions": (3, None, None),
    }
    everyone = [
        floor,
        judging,
        series(
            f"{POLICY_COUNT} policies for other kinds",
            POLICIES,
            policies(folder, "controllerrevisions"),
        ),
        mutating,
        series("2,000 exemptions", VALIDATE, exemptions(folder)),
    ]
    good = review(VALIDATE, size=SIZES[SIZE])
    with judging.start() as program:
        bad = compact(good).replace('"image":"', '"image":"denied-7.example/')
        assert "policy-7" in str(program.response(program.call(payload(POLICIES, bad)))["status"])
    pod = pod_review(SIZES[SIZE])
    with mutating.start() as program:
        patched = verdict(program.response(program.call(payload(MUTATIONS, compact(pod)))))
        assert len(patched["patched"]) == 20, patched

    with ExitStack() as running:
        entrants = [
            (
                it,
                running.enter_context(it.start()),
                payload(it.function, compact(pod if it is mutating else good)),
            )
            for it in everyone
        ]
        for _, warm, event in entrants:
            warm.call(event)
        for _ in range(rounds):
            random.shuffle(entrants)
            for each, warm, event in entrants:
                time_cold_start(each, event)
                time_batch(each, warm, event)
        for each, warm, _ in entrants:
            each.peak_mib = warm.peak_mib()

    def row(each: Series) -> list[str]:
        values = ratio(each, floor, cold), ratio(each, floor, cpu), each.peak_mib
        pairs = zip(values, targets.get(each.program, (None,) * 3), strict=True)
        held = [figure(value) if most is None else at_most(value, most) for value, most in pairs]
        return [
            each.program,
            spread(each.cold_ms),
            spread(each.cpu_us),
            *held,
            f"{each.zip_mb:.2f}",
        ]

    header = [
        "Bundle",
        "Start, ms",
        "CPU per warm call, µs",
        "Start ÷ floor",
        "CPU ÷ floor",
        "Peak MiB",
        "Zip MB",
    ]
    return table(header, map(row, everyone))
