"""What goes wrong during the soak."""

import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness import Cluster, Function, Json
from soak.policies import Deployer

# Calls that queued behind a fault, or reach an API server that is still warming up, may yet fail.
AFTERMATH_SECONDS = 3.0


class Pair:
    """Two execution environments of one function, called in turn.

    Only `victim` is ever killed, so `survivor` lives long enough to show a leak.
    """

    def __init__(self, survivor: Function, victim: Function) -> None:
        self.survivor, self.victim = survivor, victim
        self.reviews = 0
        self._turns = itertools.cycle([survivor, victim])

    def invoke(self, event: bytes, /) -> Json:
        reply = next(self._turns).invoke(event)
        self.reviews += 1
        return reply


class Faults:
    def __init__(
        self, cluster: Cluster, pairs: list[Pair], deployer: Deployer, rng: random.Random
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._cluster, self._pairs, self._rng = cluster, pairs, rng
        self._deployer = deployer
        self._excused_until = 0.0
        kill, freeze, redeploy = self._kill, self._freeze, self._redeploy
        self._schedule: Iterator[Callable[[], None]] = itertools.cycle(
            [
                kill,
                redeploy,
                freeze,
                self._restart,
                redeploy,
                kill,
                self._long_freeze,
                redeploy,
                kill,
                kill,
            ]
        )

    def inject_next(self) -> None:
        next(self._schedule)()

    def excuse(self, started: float) -> bool:
        """Whether a write that began at `started`, and has just failed, overlapped a fault."""
        return started < self._excused_until

    @contextmanager
    def _fault(self, name: str) -> Iterator[None]:
        self._excused_until = math.inf
        yield
        self._excused_until = time.monotonic() + AFTERMATH_SECONDS
        self.counts[name] += 1

    def _kill(self) -> None:
        with self._fault("functions killed"):
            self._rng.choice(self._pairs).victim.kill()

    def _freeze(self) -> None:
        with self._fault("short freezes"), self._rng.choice(self._pairs).survivor.frozen():
            time.sleep(1)

    def _long_freeze(self) -> None:
        survivor = self._rng.choice(self._pairs).survivor
        with self._fault("freezes past the webhook's timeout"), survivor.frozen():
            time.sleep(16)

    def _redeploy(self) -> None:
        """It excuses no failure."""
        self._deployer.redeploy()
        self.counts["redeploys"] += 1

    def _restart(self) -> None:
        with self._fault("API server restarts"):
            self._cluster.restart_apiserver()
