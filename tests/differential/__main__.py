"""`make differential`: generated policies get the same answers in the API server and in ours.

Each difference is a line of JSON on standard output, and makes it fail.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from differential.comparison import Tally, compare, furnish
from differential.families import FAMILIES
from harness import Cluster, Stack
from mutations.writing import FLAGS

SHARES = {"expressions": 0.7, "matching": 0.2, "mutations": 0.1}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make differential ARGS=", description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", action="append", choices=FAMILIES, help="repeatable")
    args = parser.parse_args()
    differences = 0
    with (
        tempfile.TemporaryDirectory(prefix="differential-") as folder,
        Cluster(Path(folder, "cluster"), FLAGS) as cluster,
        Stack(cluster, Path(folder, "stack")) as stack,
    ):
        furnish(cluster)
        for family in args.only or FAMILIES:
            chance, tally = random.Random(args.seed), Tally()
            while tally.outcomes.total() < args.cases * SHARES[family]:
                before = len(tally.differences)
                compare(stack, FAMILIES[family](chance), tally)
                for difference in tally.differences[before:]:
                    print(difference, flush=True)
            differences += len(tally.differences)
            print(
                f"{family}: {tally.outcomes.total()} cases {dict(tally.outcomes)}, "
                f"{len(tally.differences)} differ. {len(tally.refused)} policies were refused",
                file=sys.stderr,
            )
    sys.exit(differences > 0)


if __name__ == "__main__":
    main()
