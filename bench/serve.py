"""`admitctl serve` with every connection full: its peak memory, and how soon it answers probes."""

import http.client
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path

from admitctl.server import Server
from harness import PATHS

from .limits import BUILT_IN, SHAPES, bodies
from .samples import figure, table
from .workloads import compact, review

BOUND_MIB = 384
LARGEST = (7 << 20) - 10_000
LARGEST_ORDINARY = 128 << 10
# Two of the 512 connections are left for the probes.
CLIENTS = 510
FUNCTION = BUILT_IN[0]


def loads() -> dict[str, list[bytes]]:
    large = compact(review(FUNCTION)).ljust(LARGEST).encode()
    ordinary = compact(review(FUNCTION)).ljust(LARGEST_ORDINARY).encode()
    costliest = bodies(FUNCTION, SHAPES["Keys of one object"])[1].encode()
    return {
        f"{CLIENTS} reviews of 128 KiB": [ordinary] * CLIENTS,
        f"{CLIENTS} reviews of 7 MiB": [large] * CLIENTS,
        "The costliest review, and half of each": [costliest]
        + [large, ordinary] * (CLIENTS // 2 - 1),
    }


def send(connection: http.client.HTTPSConnection, body: bytes) -> int:
    with suppress(OSError):
        connection.request("POST", PATHS[FUNCTION], body, {"Content-Type": "application/json"})
        return connection.getresponse().status
    return 0


def endure(admitctl: Path, folder: Path, bodies: list[bytes]) -> list[object]:
    with (
        Server(folder, program=admitctl) as server,
        ThreadPoolExecutor(CLIENTS) as pool,
        closing(server.connection()) as probe,
    ):
        connections = [server.connection() for _ in bodies]
        for connection in connections:
            connection.timeout = 600
        calls = [pool.submit(send, *call) for call in zip(connections, bodies, strict=True)]
        probe.timeout = 600
        slowest = 0.0
        while True:
            started = time.perf_counter()
            probe.request("GET", "/healthz")
            assert probe.getresponse().read() == b"ok\n"
            slowest = max(slowest, time.perf_counter() - started)
            if not wait(calls, timeout=0.1).not_done:
                break
        status = Path(f"/proc/{server.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    assert peak < BOUND_MIB, f"serve took {peak:.0f} MiB"
    evaluated = sum(call.result() == 200 for call in calls)
    return [f"{peak:.0f}", figure(slowest * 1e3), evaluated, len(calls) - evaluated]


def measure(binaries: Path, folder: Path) -> str:
    rows = [[name, *endure(binaries / "admitctl", folder, load)] for name, load in loads().items()]
    return table(["At once", "Peak MiB", "Slowest probe, ms", "Evaluated", "Turned away"], rows)
