"""25 of Gatekeeper's templates on a Pod: the function, and `opa run --server`."""

import json
import random
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from harness import POLICIES, Json, objects
from policies.writing import write

from . import targets
from .bundles import POLICY_COUNT, SIZE, series
from .functions import Series, time_batch, time_cold_start
from .programs import PEERS, Opa, Payload
from .samples import figure, table
from .workloads import SIZES, compact, payload, pod_review

TEMPLATES = PEERS / "templates"
NAMES = ["hosts", "images", "metadata", "resources", "security"]
# As in Gatekeeper, each template is evaluated with its constraint's parameters.
REVIEW = """package admission
policy_validate = {{"response": {{"allowed": count(denials) == 0, "status": {{"message": text}}}}}}
text = concat("\\n", denials)
{}"""
DENIAL = """denials[sprintf("[policy-{0}] %v", [it.msg])] {{
  data.t{0}.violation[it] with input as {{"review": input.request, "parameters": {1}}}
}}
"""


def parameters(number: int) -> Json:
    return {
        "waivedImages": [f"tools.example/debug-{number}", f"mesh-{number}.example/*"],
        "hostPaths": ["/var/log", f"/opt/{number}"],
        "secretSuffixes": ["_PASSWORD", f"_TOKEN_{number}"],
        "deniedRegistries": ["denied-7.example", f"*.mirror-{number}.example"],
        "deniedTags": ["latest", f"nightly-{number}"],
        "labels": [{"key": "app", "required": True, "pattern": f"^[a-z0-9-]{{1,{40 + number}}}$"}],
        "reservedPrefixes": [f"internal-{number}.example/"],
        "most": {"cpu": f"{8 + number}", "memory": f"{16 + number}Gi"},
        "ratio": 50 + number,
        "userRanges": [{"min": 1, "max": 70000 + number}],
        "capabilities": ["NET_BIND_SERVICE"],
    }


def write_policies(folder: Path) -> tuple[Path, Path]:
    """Ours, and OPA's. Each of the five modules is used five times, with other parameters."""
    lib, documents, for_opa = (TEMPLATES / "lib.rego").read_text(), [], folder / "opa"
    for_opa.mkdir()
    for number in range(POLICY_COUNT):
        name, kind = NAMES[number % len(NAMES)], f"T{number}"
        rego = (TEMPLATES / f"{name}.rego").read_text()
        rego = rego.replace(f"package {name}", f"package t{number}")
        (for_opa / f"{number}.rego").write_text(rego)
        target = {"target": "admission.k8s.gatekeeper.sh", "rego": rego, "libs": [lib]}
        template = {"crd": {"spec": {"names": {"kind": kind}}}, "targets": [target]}
        match = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
        constraint = {"match": match, "parameters": parameters(number)}
        documents += [
            objects.manifest(
                "templates.gatekeeper.sh/v1", "ConstraintTemplate", kind.lower(), spec=template
            ),
            objects.manifest(
                "constraints.gatekeeper.sh/v1beta1", kind, f"policy-{number}", spec=constraint
            ),
        ]
    denials = (DENIAL.format(it, json.dumps(parameters(it))) for it in range(POLICY_COUNT))
    (for_opa / "review.rego").write_text(REVIEW.format("".join(denials)))
    (for_opa / "lib.rego").write_text(lib)
    return write(folder / "gatekeeper.yaml", documents), for_opa


def denials(each: Series, bad: Payload) -> list[str]:
    with each.start() as program:
        return sorted(program.response(program.call(bad))["status"]["message"].split("\n"))


def measure(binaries: Path, folder: Path, rounds: int) -> str:
    file, for_opa = write_policies(folder)
    ours = series(binaries, folder, "ours", POLICIES, ["--policies", file])
    opa = Series(
        "OPA", POLICIES, SIZE, partial(Opa, folder / "opa.log", ["--v0-compatible", for_opa])
    )
    review = compact(pod_review(SIZES[SIZE]))
    good = payload(POLICIES, review)
    bad = payload(POLICIES, review.replace('"image":"', '"image":"denied-7.example/'))
    assert denials(ours, bad) == denials(opa, bad) != []
    with ExitStack() as running:
        entrants = [(it, running.enter_context(it.start())) for it in (ours, opa)]
        for _, warm in entrants:
            warm.call(good)
        for _ in range(rounds):
            random.shuffle(entrants)
            for each, warm in entrants:
                time_cold_start(each, good)
                time_batch(each, warm, good)
                each.peak_mib = warm.peak_mib()
    measures = {
        "Start to first verdict, ms": [median(it.cold_ms) for it in (opa, ours)],
        "CPU per warm review, µs": [median(it.cpu_us) for it in (opa, ours)],
        "Peak MiB": [it.peak_mib for it in (opa, ours)],
    }
    for name, (theirs, own) in zip(("start", "CPU", "peak memory"), measures.values(), strict=True):
        targets.check(f"{POLICY_COUNT} Rego templates: {name} ÷ OPA's", own / theirs, at_most=1 / 2)
    rows = (
        [name, figure(theirs), figure(own), f"1/{theirs / own:.1f}"]
        for name, (theirs, own) in measures.items()
    )
    return table([f"{POLICY_COUNT} templates", "OPA", "Ours", "Ours ÷ OPA"], rows)
