"""`make differential`: generated policies get the same answers upstream and here.

Each difference is a line of JSON on standard output, and makes it fail. So does a family of which
too many cases are skipped.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from differential import classic, jmespath, rego
from differential.comparison import compare_next, furnish
from differential.pod_security import compare_pod_security
from differential.tally import Tally, most_skipped
from harness import Cluster, Stack
from harness.process import TUNING
from mutations.writing import FLAGS

SHARES = {
    "expressions": 0.5,
    "matching": 0.2,
    "mutations": 0.1,
    "policies": 0.2,
    "classic": 0.5,
    "classic-mutations": 0.1,
    "lowering": 1.0,
    "jmespath": 0.5,
    "pod-security": 0.25,
    "rego": 0.6,
}
# The families that the Kyverno CLI or OPA answers.
WITHOUT_A_CLUSTER = {
    "classic": classic.compare_validations,
    "classic-mutations": classic.compare_mutations,
    "jmespath": jmespath.compare_next,
    "rego": rego.compare_next,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make differential ARGS=", description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", action="append", choices=SHARES, help="repeatable")
    args = parser.parse_args()
    # By default, Go's programs spend much of their time here collecting garbage.
    TUNING["GOGC"] = os.environ["GOGC"] = "800"
    has_failed = False
    with (
        tempfile.TemporaryDirectory(prefix="differential-") as folder,
        Cluster(Path(folder, "cluster"), FLAGS) as cluster,
        Stack(cluster, Path(folder, "stack")) as stack,
    ):
        furnish(cluster)
        for family in args.only or SHARES:
            chance, tally, started = random.Random(args.seed), Tally(), time.monotonic()
            while tally.cases < args.cases * SHARES[family]:
                before = len(tally.differences)
                if family in WITHOUT_A_CLUSTER:
                    WITHOUT_A_CLUSTER[family](chance, tally)
                elif family == "pod-security":
                    compare_pod_security(cluster, Path(folder), chance, tally)
                else:
                    compare_next(stack, family, chance, tally)
                for difference in tally.differences[before:]:
                    print(difference, flush=True)
            print(f"{family}: {tally}, in {time.monotonic() - started:.0f} s", file=sys.stderr)
            if tally.skips_too_many(family):
                print(f"{family}: over {most_skipped(family):.0%} were skipped", file=sys.stderr)
            has_failed |= bool(tally.differences) or tally.skips_too_many(family)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
