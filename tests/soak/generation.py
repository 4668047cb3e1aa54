"""Changes triggers and what was generated for them, and waits for exactly the right objects."""

import http.client
import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from aws.worker import Worker
from harness import Api, ApiError, FunctionError, Json, objects, wait_for
from harness.api import collection_path, object_path
from policies.writing import labelled
from soak.languages import classic_policy, classic_rule
from soak.writes import Write, create, delete

NAMESPACE = LABEL = "generation"
TRIGGERS, CHANGES_IN_A_ROUND = 30, 5
HINT_SECONDS = 20

# A ServiceAccount has a ConfigMap of its name, with its annotation `tier`.
GENERATE = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "name": "{{ request.object.metadata.name }}",
    "namespace": "{{ request.object.metadata.namespace }}",
    "synchronize": True,
    "data": {"data": {"tier": "{{ request.object.metadata.annotations.tier }}"}},
}
POLICY = classic_policy("tiers", classic_rule("tier", LABEL, "ServiceAccount", generate=GENERATE))


def named(kind: str, name: str = "") -> Json:
    return objects.manifest("v1", kind, name, NAMESPACE)


class Generation:
    """`excuse` says whether there has been a fault since a given time."""

    def __init__(
        self, api: Api, worker: Worker, excuse: Callable[[float], bool], rng: random.Random
    ) -> None:
        self.rounds: Counter[str] = Counter()
        self.problems: list[str] = []
        self._api, self._worker, self._excuse, self._rng = api, worker, excuse, rng

    def start(self) -> None:
        """As in AWS within a minute of a deploy. Older triggers than that sweep get nothing."""
        assert self._worker.run_schedule("Schedules") == {}
        self._await_the_queue()

    def run_round(self) -> None:
        """In one round of five the hints are lost, and in one a sweep runs beside them."""
        started, turn = time.monotonic(), self.rounds.total() % 5
        if turn == 2:
            self._change_and_lose_the_hints()
            self._sweep_until_right("by a sweep, with the hints lost")
            return
        if turn == 4:
            self._sweep()
        self._change()
        try:
            wait_for(self._is_right, "the hints", HINT_SECONDS)
            self.rounds["by hints, beside a sweep" if turn == 4 else "by hints"] += 1
        except TimeoutError:
            if not self._excuse(started):
                self.problems.append(f"with no fault, hints left this: {self._differences()}")
            self._sweep_until_right("by a sweep, after a fault")

    def finish(self) -> None:
        """With nothing to do, a sweep must write nothing."""
        queue = self._worker.queue
        # What is left are further looks for writes that were overtaken, over the next minute.
        with self._worker.paused():
            queue.sqs.purge_queue(QueueUrl=queue.url)
        before = self._list("ConfigMap")
        self._sweep()
        self._await_the_queue()
        if self._list("ConfigMap") != before or not self._is_right():
            self.problems.append(f"the last sweep changed objects, and left {self._differences()}")
        if dead := queue.size(queue.dead_letters):
            self.problems.append(f"{dead} messages went to the dead-letter queue")
        print(f"generation: {len(before)} objects at the end; rounds {dict(self.rounds)}")

    def _await_the_queue(self) -> None:
        wait_for(lambda: self._worker.queue.size() == 0, "the queue to be empty")

    def _change(self) -> None:
        """Many of these fail, since the object is there or is not, and that does no harm."""
        for _ in range(CHANGES_IN_A_ROUND):
            name, tier = f"t{self._rng.randrange(TRIGGERS)}", f"tier-{self._rng.randrange(1000)}"
            trigger, generated = named("ServiceAccount", name), named("ConfigMap", name)
            trigger["metadata"]["annotations"] = {"tier": tier}
            changes = [
                create(labelled(trigger, LABEL)),
                create(labelled(trigger, LABEL)),
                Write("PATCH", object_path(trigger), trigger),
                delete(trigger),
                Write("PATCH", object_path(generated), {"data": {"tier": "edited"}}),
                delete(generated),
            ]
            self._rng.choice(changes).send(self._api)

    def _change_and_lose_the_hints(self) -> None:
        queue = self._worker.queue
        with self._worker.paused():
            self._change()
            # SQS allows one purge a minute.
            while messages := queue.sqs.receive_message(QueueUrl=queue.url).get("Messages"):
                receipt = messages[0]["ReceiptHandle"]
                queue.sqs.delete_message(QueueUrl=queue.url, ReceiptHandle=receipt)

    def _sweep(self) -> None:
        with suppress(FunctionError):
            self._worker.run_schedule()

    def _sweep_until_right(self, outcome: str) -> None:
        """Only a fault may call for a second sweep."""
        while True:
            started = time.monotonic()
            self._sweep()
            try:
                wait_for(self._is_right, "the sweep", HINT_SECONDS)
                break
            except TimeoutError:
                if not self._excuse(started):
                    self.problems.append(f"with no fault, a sweep left {self._differences()}")
                    break
        self.rounds[outcome] += 1

    def _is_right(self) -> bool:
        try:
            return not self._differences()
        except (OSError, http.client.HTTPException, ApiError):
            return False

    def _differences(self) -> list[str]:
        wanted = {
            (it["metadata"]["name"], it["metadata"]["annotations"]["tier"])
            for it in self._list("ServiceAccount")
        }
        found = {(it["metadata"]["name"], it["data"]["tier"]) for it in self._list("ConfigMap")}
        missing = [f"{name} with {tier} is missing" for name, tier in wanted - found]
        return missing + [f"{name} with {tier} is not wanted" for name, tier in found - wanted]

    def _list(self, kind: str) -> list[Json]:
        return list(self._api.get(collection_path(named(kind)))["items"])
