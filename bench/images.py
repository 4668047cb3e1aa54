"""What verifying a Pod's images costs, with a registry that answers each request late."""

import json
import statistics
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from harness import POLICIES, objects, run
from images.cosign import LAYOUTS, Cosign
from images.policies import CLASSIC, flags, pod, signed_by
from images.registry import Image, Registry

from . import targets
from .programs import Lambda, Program
from .samples import figure, table
from .workloads import PATH_SECRET, compact, payload

DELAY_MS = 50
STARTS = 7


class Call(NamedTuple):
    """One review: the requests that the registry got for it, and its time."""

    requests: int
    ms: float


def measure(binaries: Path, folder: Path) -> str:
    cosign, rows = Cosign(folder), []
    key = cosign.key()
    with Registry(folder) as registry:
        options = flags(folder, [signed_by(CLASSIC, f"{registry.host}/*", key.public)])
        bundle = folder / "bundle.json"
        bundle.write_text(
            run(binaries / "admitctl", "bundle", "--webhook", POLICIES, *options).stdout
        )
        env = {"ADMISSION_PATH_SECRETS": PATH_SECRET, "ADMISSION_BUNDLE": str(bundle)}
        for layout in LAYOUTS:
            pushed = (registry.push(f"{layout}/app-{it}") for it in range(5))
            images = [cosign.sign(it, key, layout) for it in pushed]
            first, again = {}, {}
            for count in 1, 5:
                calls = []
                for _ in range(STARTS):
                    with Lambda([binaries / POLICIES], env, folder / "program.log") as function:
                        calls.append(
                            [_review(function, registry, images[:count]) for _ in range(2)]
                        )
                first[count], again[count] = map(_medians, zip(*calls, strict=True))
                cells = ([it.requests, figure(it.ms)] for it in (first[count], again[count]))
                rows.append([layout, count, *chain(*cells)])
            label = f"Images, {layout}"
            targets.check(f"{label}: five ÷ one", first[5].ms / first[1].ms, at_most=1.3)
            targets.check(f"{label}: requests for known digests", again[5].requests, at_most=0)
    return table(["Layout", "Images", "First: requests", "ms", "Again: requests", "ms"], rows)


def _medians(calls: Sequence[Call]) -> Call:
    requests, times = zip(*calls, strict=True)
    return Call(statistics.median_low(requests), statistics.median(times))


def _review(function: Program, registry: Registry, images: list[Image]) -> Call:
    review = payload(POLICIES, compact(objects.review(pod("app", *(it.pinned for it in images)))))
    function.settle()
    with registry.behaving(delay=DELAY_MS / 1000, requests=[]):
        start = time.perf_counter()
        reply = function.call(review)
        elapsed = time.perf_counter() - start
        assert function.response(reply)["allowed"], json.loads(reply)
        return Call(len(registry.requests), elapsed * 1000)
