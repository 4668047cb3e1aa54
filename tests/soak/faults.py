"""What goes wrong during the soak."""

import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from aws.account import Account
from aws.worker import Worker
from images.registry import Registry
from soak.deployer import Deployer, TwoEnvironments

# Calls that queued behind a fault, or reach an API server that is still warming up, may yet fail.
AFTERMATH_SECONDS = 3.0


@dataclass
class Parts:
    """All that a fault can be done to."""

    account: Account
    gateway: TwoEnvironments
    deployer: Deployer
    worker: Worker
    registry: Registry


class Faults:
    def __init__(self, parts: Parts, rng: random.Random) -> None:
        self.counts: Counter[str] = Counter()
        self._parts, self._rng = parts, rng
        self._excused_until = 0.0
        self._schedule: Iterator[Callable[[], None]] = itertools.cycle(
            [
                self._kill,
                self._redeploy,
                self._freeze,
                self._restart,
                self._kill_the_worker,
                self._kill,
                self._long_freeze,
                self._redeploy,
                self._fail_the_registry,
                self._kill,
            ]
        )

    def inject_next(self) -> None:
        next(self._schedule)()

    def excuse(self, started: float) -> bool:
        """Whether what began at `started`, and has just failed, overlapped a fault."""
        return started < self._excused_until

    @contextmanager
    def _fault(self, name: str) -> Iterator[None]:
        self._excused_until = math.inf
        yield
        self._excused_until = time.monotonic() + AFTERMATH_SECONDS
        self.counts[name] += 1

    def _any_function(self) -> str:
        return self._rng.choice(sorted(self._parts.gateway.survivors))

    def _kill(self) -> None:
        with self._fault("functions killed"):
            self._parts.account.function(self._any_function()).kill()

    def _kill_the_worker(self) -> None:
        with self._fault("workers killed"):
            self._parts.worker.environment("queue").kill()

    def _freeze(self, name: str = "short freezes", seconds: int = 1) -> None:
        with self._fault(name), self._parts.gateway.survivors[self._any_function()].frozen():
            time.sleep(seconds)

    def _long_freeze(self) -> None:
        self._freeze("freezes past the webhook's timeout", 16)

    def _fail_the_registry(self) -> None:
        with self._fault("registry outages"), self._parts.registry.behaving(failure=503):
            time.sleep(1)

    def _restart(self) -> None:
        with self._fault("API server restarts"):
            self._parts.account.cluster.restart_apiserver()

    def _redeploy(self) -> None:
        """It excuses no failure."""
        self._parts.deployer.deploy()
        self.counts["redeploys"] += 1
