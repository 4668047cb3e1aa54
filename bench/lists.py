"""A policy that lists every Ingress: its time and memory, for small objects and for large ones."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import POLICIES, ROOT, Cluster, objects, run
from policies.writing import ingress

from . import targets
from .programs import Lambda
from .samples import spread, table
from .workloads import PATH_SECRET, compact, payload

OBJECTS = 5000
CALLS = 7
# What each has in an annotation, which the policy does not read.
PADDINGS = (0, 2900)


def measure(binaries: Path, folder: Path) -> str:
    bundle, policy = folder / "bundle.json", ROOT / "examples/policies/unique-ingress-host"
    bundle.write_text(
        run(binaries / "admitctl", "bundle", "--webhook", POLICIES, "--policies", policy).stdout
    )
    review = objects.review(ingress("new", "h4999.example.com"))
    review["request"]["resource"]["resource"] = "ingresses"
    event, rows, peaks = payload(POLICIES, compact(review)), [], []
    with Cluster(folder / "cluster") as cluster, ThreadPoolExecutor(8) as pool:
        env = {
            "ADMISSION_BUNDLE": str(bundle),
            "ADMISSION_PATH_SECRETS": PATH_SECRET,
            "KUBECONFIG": str(cluster.admin_kubeconfig),
        }
        for padding in PADDINGS:
            stored = [ingress(f"i-{n}", f"h{n}.example.com") for n in range(OBJECTS)]
            if padding:
                patch = {"metadata": {"annotations": {"padding": "x" * padding}}}
                list(pool.map(cluster.api.patch, stored, [patch] * OBJECTS))
            else:
                list(pool.map(cluster.api.create, stored))
            with Lambda([binaries / POLICIES], env, folder / "program.log") as program:
                times = []
                for _ in range(CALLS):
                    started = time.perf_counter()
                    response = program.response(program.call(event))
                    times.append((time.perf_counter() - started) * 1e3)
                    assert "i-4999 has that host" in response["status"]["message"], response
                peaks.append(program.peak_mib())
            label = f"{OBJECTS:,}, with {padding:,} bytes more each"
            rows.append([label, spread(times), f"{peaks[-1]:.1f}"])
    targets.check(f"A list of {OBJECTS:,} objects: peak MiB", max(peaks), at_most=64)
    return table(["Ingresses", "Review, ms", "Peak MiB"], rows)
