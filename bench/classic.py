"""Kyverno's classic policies: the 17 in examples/classic/pod-security, on a 3 KB Deployment."""

from pathlib import Path

import yaml

from harness import POLICIES, ROOT, Json, tool

from . import targets
from .bundles import SIZE, VALIDATE, policies, series, take_turns
from .functions import FLOOR
from .report import cold, cpu, ratio
from .samples import figure, spread, table
from .upstream import cpu_ms
from .workloads import SIZES, compact, payload, review, variables

EXAMPLES = ROOT / "examples/classic/pod-security"
FILES = [EXAMPLES / "baseline.yaml", EXAMPLES / "restricted.yaml"]
FLAGS: list[str | Path] = [f"--policies={it}" for it in FILES]
OBJECTS, RULES = 100, 19


def hardened(is_privileged: bool = False) -> Json:
    """The review of a Deployment that passes every rule, or all but one."""
    found = review(VALIDATE)
    pod = found["request"]["object"]["spec"]["template"]["spec"]
    pod["securityContext"] = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    container = pod["containers"][0]
    container["securityContext"] = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "privileged": is_privileged,
    }
    container["env"] = variables(SIZES[SIZE] - len(compact(found)))
    return found


def in_a_function(binaries: Path, folder: Path, rounds: int, earlier: Path | None) -> str:
    """`earlier` has the binaries of another commit, to compare the start with CEL policies."""
    cel = policies(folder, "deployments")
    everyone = [
        series(binaries, folder, FLOOR, VALIDATE, []),
        series(binaries, folder, "17 classic policies", POLICIES, FLAGS),
        series(binaries, folder, "25 CEL policies", POLICIES, cel),
    ]
    if earlier:
        everyone.append(series(earlier, folder, "The same, in BENCH_EARLIER", POLICIES, cel))
    with everyone[1].start() as program:
        denial = program.response(program.call(payload(POLICIES, compact(hardened(True)))))
        assert denial["status"]["message"].count("validation error") == 1, denial
    take_turns([(it, payload(it.function, compact(hardened()))) for it in everyone], rounds)
    floor, classic, now, *before = everyone
    targets.check(f"{classic.program}: start ÷ floor", ratio(classic, floor, cold), at_most=2.5)
    targets.check(f"{classic.program}: CPU ÷ floor", ratio(classic, floor, cpu), at_most=3)
    for it in before:
        targets.check(f"{now.program}: start ÷ BENCH_EARLIER's", ratio(now, it, cold), at_most=1.1)
    rows = (
        [it.program, spread(it.cold_ms), spread(it.cpu_us)]
        + [figure(ratio(it, floor, samples)) for samples in (cold, cpu)]
        for it in everyone
    )
    header = ["Bundle", "Start, ms", "CPU per warm call, µs", "Start ÷ floor", "CPU ÷ floor"]
    return table(header, rows)


def in_files(binaries: Path, folder: Path) -> str:
    manifests = []
    for n in range(OBJECTS):
        manifest = hardened(n % 10 == 0)["request"]["object"]
        manifests.append(manifest | {"metadata": {"name": f"app-{n}", "namespace": "default"}})
    sent = folder / "objects.yaml"
    sent.write_text(yaml.safe_dump_all(manifests))

    passed = f"pass: {OBJECTS * RULES - 10}, fail: 10,"
    theirs = cpu_ms(3, folder, passed, tool("kyverno"), "apply", *FILES, "--resource", sent)
    check = (binaries / "admitctl", "check", sent, *FLAGS, "--webhook", POLICIES)
    ours = cpu_ms(15, folder, "90 allowed, 10 denied", *check)
    targets.check("Classic policies: `check` ÷ `kyverno apply`", ours / theirs, at_most=1 / 50)
    row = [f"{OBJECTS} manifests", figure(theirs), figure(ours), f"1/{theirs / ours:.0f}"]
    return table(["CPU for", "`kyverno apply`, ms", "`check`, ms", "Ours ÷ theirs"], [row])


def measure(binaries: Path, folder: Path, rounds: int, earlier: Path | None = None) -> str:
    return f"{in_a_function(binaries, folder, rounds, earlier)}\n\n{in_files(binaries, folder)}"
