"""The costliest shapes of review, at the limit on a body, in each function that takes them."""

import time
from collections.abc import Callable
from pathlib import Path

from harness import MUTATIONS, POLICIES, Json
from mutations.writing import apply, map_
from policies.writing import rule, vap, write

from .bundles import series
from .programs import Lambda, Program
from .samples import figure, table
from .workloads import PATH_SECRET, compact, payload, review

BUILT_IN = ("neoset-validate", "neoset-mutate", "deployment-validate", "deployment-mutate")
SIZE = (7 << 20) - 10_000
LONGEST_LIST = 1 << 17
# `?timeout=2s`, which leaves a function 700 ms.
TIMEOUT = 2
CONTAINER = '{"resources":{"requests":{"cpu":"1n","memory":"1"}},"readinessProbe":{}}'
LONG_SUM = f'{{"resources":{{"limits":{{"cpu":"0.{"7" * 1000}","memory":"1e-900"}}}}}}'
SETTINGS: Json = {
    "deployment-validate": {"requireTrue": True, "acceptContainerLevel": True},
    "deployment-mutate": {"defaultRunAsNonRoot": True},
}


def repeated(item: str, size: int, most: int = SIZE) -> str:
    return f"[{','.join([item] * min(most, size // (len(item) + 1)))}]"


def lists_of(item: str, most: int = SIZE) -> Callable[[int, int], str]:
    def pod(size: int, _: int) -> str:
        each = repeated(item, size // 2, most)
        return f'{{"containers":{each},"initContainers":{each}}}'

    return pod


def beside_a_violation(extra: Callable[[int, int], str]) -> Callable[[int, int], str]:
    """So that the two Pod specs of an update must be compared."""
    return lambda size, version: f'{{"containers":[{{}}],"extra":{extra(size, version)}}}'


def keys(size: int, version: int) -> str:
    return "{" + "".join(f'"{n:06}":0,' for n in range(size // 11)) + f'"z":{version}}}'


# Each makes a Pod's spec of a size, in a version. No Python value could nest so deep.
SHAPES: dict[str, Callable[[int, int], str]] = {
    "Valid containers": lists_of(CONTAINER),
    "Empty containers": lists_of("{}"),
    "The longest lists of them that are read": lists_of("{}", LONGEST_LIST),
    "The same, of numbers": lists_of("0", LONGEST_LIST),
    "Quantities of 1,000 digits": lists_of(LONG_SUM),
    "Nesting": beside_a_violation(lambda size, it: f"{'[' * (size // 2)}{it}{']' * (size // 2)}"),
    "Keys of one object": beside_a_violation(keys),
    "Items of one list": beside_a_violation(lambda size, it: f"[{repeated('{}', size)},{it}]"),
}


def bodies(function: str, shape: Callable[[int, int], str]) -> list[str]:
    """A create, and an update."""
    found = review(function if function in BUILT_IN else "deployment-validate")
    request = found["request"]
    request["object"]["spec"]["template"]["spec"] = "NEW"
    create = compact(found).replace('"NEW"', shape(SIZE, 1))
    old_spec = request["object"]["spec"] | {"template": {"spec": "OLD"}}
    request |= {"operation": "UPDATE", "oldObject": request["object"] | {"spec": old_spec}}
    new, old = (shape(SIZE // 2, version) for version in (1, 2))
    return [create, compact(found).replace('"NEW"', new).replace('"OLD"', old)]


def cost(
    program: Program, function: str, body: str, timeout: int = 10
) -> tuple[float, float, float]:
    """Seconds of CPU and of time, and MiB."""
    event = payload(function, body, timeout)
    with program:
        program.settle()
        cpu, started = program.cpu_seconds(), time.perf_counter()
        assert "allowed" in program.response(program.call(event))
        return program.cpu_seconds() - cpu, time.perf_counter() - started, program.peak_mib()


def measure(binaries: Path, folder: Path) -> str:
    on = rule("deployments", "apps", "CREATE UPDATE")
    each = "object.spec.template.spec.containers"
    endless = f"object == oldObject || {each}.all(a, {each}.all(b, a == b && object != oldObject))"
    copy = apply(
        spec={"template": {"spec": {"initContainers": each, "volumes": "[{'name': 'v'}]"}}}
    )
    documents = [
        it for n in range(25) for it in vap(f"p{n}", endless, on=on, match={"objectSelector": {}})
    ]
    documents += [it for n in range(25) for it in map_(f"p{n}", copy, on=on, label="")]
    flags: list[str | Path] = ["--policies", write(folder / "policies.yaml", documents)]
    with_policies = [series(binaries, folder, it, it, flags) for it in (POLICIES, MUTATIONS)]
    env = {"ADMISSION_PATH_SECRETS": PATH_SECRET, "ADMISSION_SETTINGS": compact(SETTINGS)}

    rows = []
    for name, shape in SHAPES.items():
        ours = [
            cost(Lambda([binaries / it], env, folder / "limits.log"), it, body)
            for it in BUILT_IN
            for body in bodies(it, shape)
        ]
        validations, mutations = (
            [cost(it.start(), it.function, body, TIMEOUT) for body in bodies(it.function, shape)]
            for it in with_policies
        )
        (cpu, _, built_in), (_, seconds, validating), (*_, mutating) = (
            map(max, zip(*it, strict=True)) for it in (ours, validations, mutations)
        )
        peaks = [f"{it:.0f}" for it in (built_in, validating, mutating)]
        rows.append([name, figure(cpu), peaks[0], figure(seconds), *peaks[1:]])
    header = ["Built-in: CPU, s", "Peak MiB", "25 greedy validations: time, s", "Peak MiB"]
    return table(["7 MiB of", *header, "25 greedy mutations: peak MiB"], rows)
