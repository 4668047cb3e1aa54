"""Functions that start from a bundle: policies, mutations, a lookup and exemptions."""

import json
import random
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import MUTATIONS, POLICIES, Cluster, Json, run
from policies.writing import config, kyverno, rule, write

from . import targets
from .functions import FLOOR, Series, time_batch, time_cold_start, zip_mb
from .programs import PEERS, Lambda, Payload
from .report import cold, cpu, ratio
from .samples import figure, spread, table
from .workloads import PATH_SECRET, SIZES, compact, payload, pod_review, review, verdict

VALIDATE = "deployment-validate"
SIZE = next(iter(SIZES))
POLICY_COUNT = 25
USUAL, MANY, FEW_OF_MANY = "25 policies", "250 policies", "250 policies, of which 25 match"
LARGER, PATCHING, EXEMPTING = f"{USUAL}, on 30 KB", "10 mutations, on a Pod", "2,000 exemptions"


def copies(file: Path, text: str, count: int) -> list[str | Path]:
    """Of one policy, each with literals of its own so that nothing is shared."""
    file.write_text("---\n".join(text.replace("NUMBER", str(n)) for n in range(count)))
    return ["--policies", file]


def policies(folder: Path, resource: str, count: int = POLICY_COUNT) -> list[str | Path]:
    text = (PEERS / "sized-policy.yaml").read_text().replace("deployments", resource)
    return copies(folder / f"{count}-{resource}.yaml", text, count)


def mostly_for_other_kinds(folder: Path, count: int = 250) -> list[str | Path]:
    """One in ten is for Deployments, and those are spread evenly among the others."""
    text = (PEERS / "sized-policy.yaml").read_text()
    others = text.replace("deployments", "controllerrevisions")
    each = ((text if n % 10 == 7 else others).replace("NUMBER", str(n)) for n in range(count))
    (folder / "mixed.yaml").write_text("---\n".join(each))
    return ["--policies", folder / "mixed.yaml"]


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


def series(
    binaries: Path,
    folder: Path,
    label: str,
    function: str,
    flags: list[str | Path],
    **more_env: str,
) -> Series:
    """With no flags, it is the floor."""
    bundle, program = folder / f"{label}.json", binaries / (function if flags else FLOOR)
    bundle.write_text(run(binaries / "admitctl", "bundle", "--webhook", function, *flags).stdout)
    env = {"ADMISSION_PATH_SECRETS": PATH_SECRET, "ADMISSION_BUNDLE": str(bundle)} | more_env
    start = partial(Lambda, [program], env, folder / "program.log")
    return Series(label, function, SIZE, start, zip_mb(program))


def contenders(binaries: Path, cluster: Cluster) -> list[tuple[Series, Payload]]:
    """Each has shown first that it denies or patches what it must."""
    folder, good = cluster.folder, review(VALIDATE, size=SIZES[SIZE])
    lookup = "resource.Get('v1', 'configmaps', 'default', 'registries').data.denied"
    check = f"object.spec.template.spec.containers.all(c, !c.image.startsWith({lookup}))"
    looking = kyverno("policy-7", check, on=rule("deployments", "apps"))
    cluster.load(config("registries", denied="denied-7"))
    usual, found = policies(folder, "deployments"), []
    rows: list[tuple[str, str, list[str | Path], Json]] = [
        (FLOOR, VALIDATE, [], good),
        (USUAL, POLICIES, usual, good),
        (MANY, POLICIES, policies(folder, "deployments", 250), good),
        (FEW_OF_MANY, POLICIES, mostly_for_other_kinds(folder), good),
        (LARGER, POLICIES, usual, review(VALIDATE, size=30_000)),
        (f"{USUAL} for other kinds", POLICIES, policies(folder, "controllerrevisions"), good),
        (PATCHING, MUTATIONS, mutations(folder), pod_review(SIZES[SIZE])),
        ("A lookup", POLICIES, ["--policies", write(folder / "lookup.yaml", [looking])], good),
        (EXEMPTING, VALIDATE, exemptions(folder), good),
    ]
    for label, function, flags, sent in rows:
        each = series(
            binaries, folder, label, function, flags, KUBECONFIG=str(cluster.admin_kubeconfig)
        )
        bad = payload(function, compact(sent).replace('"image":"', '"image":"denied-7.example/'))
        with each.start() as program:
            response = program.response(program.call(bad))
        assert ("policy-7" in str(response)) == (function == POLICIES and "other" not in label)
        assert len(verdict(response)["patched"]) == 20 * (function == MUTATIONS), response
        found.append((each, payload(function, compact(sent))))
    return found


def take_turns(
    everyone: list[tuple[Series, Payload]], rounds: int
) -> dict[str, tuple[float, float]]:
    """Times each program's start and its warm calls. Gives its peak and its private memory."""
    with ExitStack() as running:
        entrants = [(it, running.enter_context(it.start()), event) for it, event in everyone]
        for _, warm, event in entrants:
            warm.call(event)
        for _ in range(rounds):
            random.shuffle(entrants)
            for each, warm, event in entrants:
                time_cold_start(each, event)
                time_batch(each, warm, event)
        return {it.program: (warm.peak_mib(), warm.private_mib()) for it, warm, _ in entrants}


def check_targets(by_label: dict[str, Series], peak_mib: float) -> None:
    for label, samples, base, at_most in [
        (USUAL, cold, FLOOR, 2),
        (USUAL, cpu, FLOOR, 3),
        (FEW_OF_MANY, cold, FLOOR, 2.5),
        (MANY, cpu, USUAL, 10),
        (LARGER, cpu, USUAL, 10),
        (PATCHING, cold, FLOOR, 2.5),
        (PATCHING, cpu, FLOOR, 4),
        (EXEMPTING, cold, FLOOR, 3),
    ]:
        what = f"{label}: {'start' if samples is cold else 'CPU'} ÷ {base}"
        targets.check(what, ratio(by_label[label], by_label[base], samples), at_most=at_most)
    targets.check(f"{USUAL}: peak MiB", peak_mib, at_most=9)


def measure(binaries: Path, folder: Path, rounds: int) -> str:
    with Cluster(folder) as cluster:
        everyone = contenders(binaries, cluster)
        memory = take_turns(everyone, rounds)
    check_targets({it.program: it for it, _ in everyone}, memory[USUAL][0])

    def row(each: Series) -> list[str]:
        floor = everyone[0][0]
        values = ratio(each, floor, cold), ratio(each, floor, cpu), *memory[each.program]
        return [each.program, spread(each.cold_ms), spread(each.cpu_us), *map(figure, values)]

    header = ["Bundle", "Start, ms", "CPU per warm call, µs", "Start ÷ floor", "CPU ÷ floor"]
    return table([*header, "Peak MiB", "Private MiB"], (row(it) for it, _ in everyone))
