"""Running programs: to their end, or in the background."""

import functools
import itertools
import json
import os
import random
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

from . import reaper

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
# Only a broken run waits this long, so it can be generous to a busy machine.
PATIENCE = 120.0
# Given to every program. The tests fill it, and the benchmarks leave it empty.
TUNING: dict[str, str] = {}


def clean_env(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """An environment that holds none of the developer's clusters, credentials or proxies."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": "/nonexistent",
        "LANG": "C.UTF-8",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{_refusing_socket().getsockname()[1]}",
        "SAM_CLI_TELEMETRY": "0",
        **TUNING,
        **(extra or {}),
    }


@functools.cache
def _refusing_socket() -> socket.socket:
    """Bound and never listening: connections are refused, and nobody else can take the port."""
    held = socket.socket()
    held.bind((LOOPBACK, 0))
    return held


# Each of pytest's workers has its own share, so none takes a port that another is about to use.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARE = range(15000 + _WORKER, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_ports: Iterator[int] = itertools.cycle(random.SystemRandom().sample(_SHARE, len(_SHARE)))


def free_port() -> int:
    """A port below the ephemeral range, so no outgoing connection takes it during a restart."""
    while True:
        port = next(_ports)
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        return port


def accepts_connections(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def cpu_seconds(pid: int) -> float:
    """Of all threads, user and system, from the process's own CPU clock."""
    return time.clock_gettime(~pid << 3 | 2)


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:.0f} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    def json(self) -> Any:
        return json.loads(self.stdout)


def run(
    *command: str | Path,
    stdin: str | bytes = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    check: bool = True,
    timeout: float = PATIENCE,
) -> Result:
    """Run a program to its end, with `env` added to a clean environment."""
    done = subprocess.run(
        command,
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        env=clean_env(env),
        cwd=cwd,
        capture_output=True,
        timeout=timeout,
    )
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    if check and result.code != 0:
        words = shlex.join(map(str, command))
        raise AssertionError(f"{words} exited {result.code}:\n{result.stdout}{result.stderr}")
    return result


@functools.cache
def _reaper() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-I", reaper.__file__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)


def _tell_reaper(line: str) -> None:
    pipe: IO[bytes] | None = _reaper().stdin
    assert pipe is not None
    pipe.write(f"{line}\n".encode())


class Process:
    """A background program that appends its output to `log`, and never outlives this one."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = Path(command[0]).name
        self.log = log
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                command,
                env=clean_env(env),
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self.popen.pid
        self._stopped = False
        _tell_reaper(f"+{self.pid}")

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], T | None], what: str) -> T:
        """Like `wait_for`, but fail at once, with the end of the log, if the program exits."""

        def check() -> T | None:
            if (code := self.popen.poll()) is not None:
                raise RuntimeError(f"{self.name} exited {code}:\n{self.output()[-3000:]}")
            return condition()

        return wait_for(check, f"{what} (see {self.log})")

    def children(self) -> list[int]:
        return [pid for pid in reaper.members(self.pid) if pid != self.pid]

    def stop(self) -> None:
        """Kill it and all that it started. Nothing here has state worth a graceful exit."""
        if not self._stopped:
            reaper.kill_session(self.pid)
            self.popen.wait()
            _tell_reaper(f"-{self.pid}")
            self._stopped = True

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
