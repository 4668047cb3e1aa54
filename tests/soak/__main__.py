"""`make soak`: mixed writes through a real API server, while things are killed and redeployed.

It fails on a wrong verdict, an invalid stored object, a failure that no fault explains, or memory
that grows.
"""

import argparse
import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from harness import Cluster, Stack, objects, openshift
from soak import workload
from soak.faults import Faults, Pair
from soak.policies import Deployer

CLIENTS = 4
GIVE_UP_AFTER_PROBLEMS = 50
WARM_AFTER = 0.2
ALLOWED_GROWTH_KIB = 1024


class Soak:
    def __init__(
        self, cluster: Cluster, pairs: dict[str, Pair], deployer: Deployer, seed: int
    ) -> None:
        self.api = cluster.api
        self.pairs = pairs
        self.seed = seed
        self.faults = Faults(cluster, list(pairs.values()), deployer, random.Random(seed))
        self.outcomes: Counter[str] = Counter()
        self.problems: list[str] = []
        self.memory: list[dict[str, int]] = []
        self._done = threading.Event()
        self._counting = threading.Lock()

    def reviews(self) -> int:
        return sum(pair.reviews for pair in self.pairs.values())

    def run(self, reviews: int, steps: int) -> None:
        """Inject one fault between each two steps."""
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self._client, number) for number in range(CLIENTS)]
            try:
                for step in range(1, steps + 1):
                    self._await_reviews(reviews * step // steps, clients)
                    self.memory.append(
                        {name: p.survivor.memory_kib("RssAnon") for name, p in self.pairs.items()}
                    )
                    print(f"{self.reviews():>7} reviews  {dict(self.outcomes)}", file=sys.stderr)
                    if step < steps:
                        self.faults.inject_next()
            finally:
                self._done.set()

    def report(self) -> None:
        stored, invalid = workload.invalid_leftovers(self.api)
        self.problems += [f"stored, and invalid: {item}" for item in invalid]
        print(f"reviews: {self.reviews()}")
        print(f"writes: {dict(self.outcomes)}")
        print(f"faults: {dict(self.faults.counts)}")
        print(f"left by interrupted clients: {stored} objects, {len(invalid)} invalid")
        for name, last in self.memory[-1].items():
            warm = self.memory[int(len(self.memory) * WARM_AFTER)][name]
            print(f"{name}: {warm} KiB of heap and stack when warm, {last} KiB at the end")
            if last - warm > ALLOWED_GROWTH_KIB:
                self.problems.append(f"{name} grew by {last - warm} KiB")

    def _await_reviews(self, count: int, clients: list[Future[None]]) -> None:
        while self.reviews() < count:
            if len(self.problems) > GIVE_UP_AFTER_PROBLEMS:
                sys.exit("\n".join(self.problems))
            for client in filter(Future.done, clients):
                client.result()
            time.sleep(0.1)

    def _client(self, number: int) -> None:
        rng = random.Random(f"{self.seed}/{number}")
        for serial in itertools.takewhile(lambda _: not self._done.is_set(), itertools.count()):
            story = rng.choice(workload.STORIES)(f"soak-{number}-{serial}", rng)
            # After a failure the object's state is unknown, so it is left for the last check.
            if not all(map(self._attempt, story)):
                time.sleep(0.5)

    def _attempt(self, write: workload.Write) -> bool:
        started = time.monotonic()
        response = write.send(self.api)
        outcome = write.outcome(response)
        if outcome == "allowed" and not workload.is_valid(response.body):
            outcome = "stored an invalid object"
        if outcome == "failed closed" and not self.faults.excuse(started):
            outcome = "failed with no fault"
        if outcome not in ("allowed", "denied", "failed closed"):
            self.problems.append(f"{outcome}: {write.method} {write.path}: {response}")
        with self._counting:
            self.outcomes[outcome] += 1
        return outcome in ("allowed", "denied")


def furnish(cluster: Cluster) -> None:
    cluster.install_project()
    openshift.install(cluster)
    cluster.load(objects.manifest("v1", "ServiceAccount", workload.OWNER, "default"))
    cluster.load(openshift.budget(disruptions_allowed=0))
    for node, ready in [(workload.NEEDED_NODE, "True"), (workload.SPARE_NODE, "False")]:
        cluster.load(objects.node(node, objects.CONTROL_PLANE), openshift.guard_pod(node, ready))


def main() -> None:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--reviews", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with ExitStack() as parts:
        folder = Path(parts.enter_context(tempfile.TemporaryDirectory(prefix="lambda-admission-")))
        cluster = parts.enter_context(Cluster(folder / "cluster"))
        furnish(cluster)
        stack = parts.enter_context(Stack(cluster, folder / "survivors"))
        victims = parts.enter_context(Stack(cluster, folder / "victims"))
        stack.register()
        deployer = Deployer(stack, victims)
        deployer.redeploy()
        pairs = {name: Pair(it, victims.functions[name]) for name, it in stack.functions.items()}
        stack.gateway.routes.update(pairs)
        soak = Soak(cluster, pairs, deployer, arguments.seed)
        soak.run(arguments.reviews, steps=arguments.faults + 1)
        soak.report()
    sys.exit("\n".join(soak.problems) or None)


if __name__ == "__main__":
    main()
