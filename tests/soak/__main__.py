"""`make soak`: mixed writes through a real API server, while things are killed and redeployed.

It fails on a wrong verdict, an invalid stored object, a failure that no fault explains, a generated
object that is missing, stale or left over, or memory that grows.
"""

import argparse
import gc
import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from aws.account import Account
from aws.moto_server import moto_server
from aws.worker import Worker
from harness import Cluster, Json, Response, objects
from harness.api import collection_path
from images.cosign import Cosign
from images.registry import Registry
from mutations.writing import FLAGS
from policies.writing import config
from soak import built_in, generation, languages
from soak.deployer import Deployer, TwoEnvironments
from soak.faults import Faults, Parts
from soak.languages import LANGUAGES, Language
from soak.signatures import Images
from soak.writes import Write

CLIENTS = 4
GIVE_UP_AFTER_PROBLEMS = 50
WARM_AFTER = 0.2
ALLOWED_GROWTH_KIB = 1024
BUILT_IN = "built-in"


class Soak:
    def __init__(self, parts: Parts, all_languages: Sequence[Language], seed: int) -> None:
        self.api, self.gateway = parts.account.cluster.api, parts.gateway
        self.languages = {it.name: it for it in all_languages}
        self.stories = [(BUILT_IN, it) for it in built_in.STORIES]
        self.stories += [(it.name, it.story) for it in all_languages]
        self.seed = seed
        self.faults = Faults(parts, random.Random(seed))
        self.generation = generation.Generation(
            self.api, parts.worker, self.faults.excuse, random.Random(seed)
        )
        self.outcomes: Counter[str] = Counter()
        # By language, and by what denied.
        self.denials: Counter[tuple[str, str]] = Counter()
        self.problems: list[str] = []
        self.memory: list[dict[str, int]] = []
        self._done = threading.Event()
        self._counting = threading.Lock()

    def reviews(self) -> int:
        return self.gateway.calls.total()

    def run(self, reviews: int, steps: int) -> None:
        """Inject one fault between each two steps."""
        self.generation.start()
        with ThreadPoolExecutor(CLIENTS + 1) as pool:
            clients = [pool.submit(self._client, number) for number in range(CLIENTS)]
            clients.append(pool.submit(self._generate))
            try:
                for step in range(1, steps + 1):
                    self._await_reviews(reviews * step // steps, clients)
                    survivors = self.gateway.survivors.items()
                    self.memory.append({name: it.memory_kib("RssAnon") for name, it in survivors})
                    print(f"{self.reviews():>7} reviews  {dict(self.outcomes)}", file=sys.stderr)
                    if step < steps:
                        self.faults.inject_next()
            finally:
                self._done.set()
        for client in clients:
            client.result()

    def report(self) -> None:
        print(f"reviews: {self.reviews()} {dict(self.gateway.calls)}")
        print(f"writes: {dict(self.outcomes)}")
        print(f"faults: {dict(self.faults.counts)}")
        self._report_denials()
        self._report_leftovers()
        self.generation.finish()
        self.problems += self.generation.problems
        for name, last in self.memory[-1].items():
            warm = self.memory[int(len(self.memory) * WARM_AFTER)][name]
            print(f"{name}: {warm} KiB of heap and stack when warm, {last} KiB at the end")
            if last - warm > ALLOWED_GROWTH_KIB:
                self.problems.append(f"{name} grew by {last - warm} KiB")

    def _report_denials(self) -> None:
        for (language, place), count in sorted(self.denials.items()):
            print(f"{language}: {count} denials by {place}")
        if self.faults.counts["redeploys"]:
            never = [it.name for it in LANGUAGES if not self.denials[it.name, "the API server"]]
            self.problems += [f"no policy in {it} ever ran in the API server" for it in never]

    def _report_leftovers(self) -> None:
        samples = objects.deployment(""), objects.neoset(""), config(""), languages.pod("", "")
        stored = [
            {"kind": sample["kind"]} | item
            for sample in samples
            for item in self.api.get(collection_path(sample))["items"]
        ]
        invalid = [it for it in stored if not self._is_valid(it)]
        invalid += built_in.invalid_maintenances(self.api)
        print(f"stored at the end: {len(stored)} objects, {len(invalid)} invalid")
        self.problems += [f"stored, and invalid: {it}" for it in invalid]

    def _is_valid(self, stored: Json) -> bool:
        language = self.languages.get(stored["metadata"].get("labels", {}).get("for"))
        return language.is_valid(stored) if language else built_in.is_valid(stored)

    def _await_reviews(self, count: int, clients: list[Future[None]]) -> None:
        """And until each survivor has been called, which starts its process."""
        while self.reviews() < count or not self.gateway.has_called_each_survivor():
            if len(self.problems) > GIVE_UP_AFTER_PROBLEMS:
                sys.exit("\n".join(self.problems))
            for client in filter(Future.done, clients):
                client.result()
            time.sleep(0.1)

    def _generate(self) -> None:
        while not self._done.wait(1):
            self.generation.run_round()

    def _client(self, number: int) -> None:
        rng = random.Random(f"{self.seed}/{number}")
        for serial in itertools.takewhile(lambda _: not self._done.is_set(), itertools.count()):
            language, story = rng.choice(self.stories)
            # After a failure the object's state is unknown, so it is left for the last check.
            if not all(self._attempt(language, it) for it in story(f"soak-{number}-{serial}", rng)):
                time.sleep(0.5)

    def _attempt(self, language: str, write: Write) -> bool:
        started = time.monotonic()
        response = write.send(self.api)
        outcome = write.outcome(response)
        if outcome == "allowed" and not self._is_valid(response.body):
            outcome = "stored an invalid object"
        if outcome == "failed closed" and not self.faults.excuse(started):
            outcome = "failed with no fault"
        if outcome not in ("allowed", "denied", "failed closed"):
            self.problems.append(f"{outcome}: {write.method} {write.path}: {response}")
        with self._counting:
            self.outcomes[outcome] += 1
            if outcome == "denied":
                self.denials[language, denier(response)] += 1
        return outcome in ("allowed", "denied")


def denier(denial: Response) -> str:
    return "a function" if "admission webhook" in denial.body["message"] else "the API server"


def start(folder: Path, running: ExitStack) -> tuple[Parts, list[Language]]:
    cluster = running.enter_context(Cluster(folder / "cluster", FLAGS))
    built_in.furnish(cluster)
    languages.furnish(cluster)
    cluster.load(objects.namespace(generation.NAMESPACE))
    registry = running.enter_context(Registry(folder))
    all_languages = [*LANGUAGES, Images(registry, Cosign(folder))]

    account = Account(cluster, running.enter_context(moto_server()), folder)
    account.gateway = gateway = TwoEnvironments(folder)
    running.enter_context(account)
    worker = running.enter_context(Worker(account))
    deployer = Deployer(account, gateway, all_languages)
    deployer.install(worker, running)
    return Parts(account, gateway, deployer, worker, registry), all_languages


def main() -> None:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--reviews", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    # The clients share this process with moto and the SAM CLI, whose objects are many.
    gc.set_threshold(50_000)
    with ExitStack() as running:
        folder = running.enter_context(tempfile.TemporaryDirectory(prefix="lambda-admission-"))
        soak = Soak(*start(Path(folder), running), arguments.seed)
        soak.run(arguments.reviews, steps=arguments.faults + 1)
        soak.report()
    sys.exit("\n".join(soak.problems) or None)


if __name__ == "__main__":
    main()
