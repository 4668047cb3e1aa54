"""Programs under test: a Lambda bootstrap behind a loopback Runtime API, and OPA as a server.

AWS's emulator adds milliseconds of its own to each call, which would drown what is measured here.
"""

import json
import select
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import Json, clean_env, free_port, tool
from harness.process import LOOPBACK, PATIENCE, cpu_seconds

PEERS = Path(__file__).parent / "peers"
FUNCTION_ARN = "arn:aws:lambda:us-east-1:123456789012:function:bench"
ACCEPTED = b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"


@dataclass(frozen=True)
class Payload:
    """One review, in the form that each kind of program takes."""

    function: str
    review: bytes
    event: bytes


def read_message(connection: socket.socket) -> tuple[bytes, bytes]:
    """The head and the body of one HTTP/1.1 message. Both are empty if the peer has hung up."""
    data = b""
    while b"\r\n\r\n" not in data:
        if not (chunk := connection.recv(1 << 16)):
            return b"", b""
        data += chunk
    head, _, start = data.partition(b"\r\n\r\n")
    headers = head.lower()
    if b"transfer-encoding: chunked" in headers:
        raise RuntimeError(f"unexpected chunked message: {head!r}")
    length = int(headers.partition(b"content-length:")[2].partition(b"\r\n")[0] or 0)
    body = bytearray(start)
    while len(body) < length:
        if not (chunk := connection.recv(1 << 20)):
            return b"", b""
        body += chunk
    return head, bytes(body)


class Program:
    """A running process that answers reviews. Use it as a context manager."""

    def __init__(self, command: Sequence[str | Path], env: Mapping[str, str], log: Path) -> None:
        self.log = log
        environment = clean_env(env)
        with log.open("wb") as output:
            self.started = time.perf_counter()
            self.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)

    def call(self, payload: Payload) -> bytes:
        raise NotImplementedError

    def settle(self) -> None:
        """Wait until it has nothing left to do for the last call."""

    def response(self, reply: bytes) -> Json:
        """The AdmissionResponse in what `call` returned."""
        response: Json = json.loads(reply)["response"]
        return response

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def peak_mib(self) -> float:
        return self._mib("VmHWM")

    def private_mib(self) -> float:
        """Without the pages of its binary, of which each kernel maps a different share."""
        return self._mib("RssAnon")

    def _mib(self, key: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{key}:")[2].split()[0]) / 1024

    def failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{self.process.args!r} {what}:\n{self.log.read_text()[-2000:]}")

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()


class Lambda(Program):
    def __init__(self, command: Sequence[str | Path], env: Mapping[str, str], log: Path) -> None:
        self._listener = socket.create_server((LOOPBACK, 0))
        self._sockets = [self._listener]
        self._waiting: socket.socket | None = None
        runtime = {
            "AWS_LAMBDA_RUNTIME_API": f"{LOOPBACK}:{self._listener.getsockname()[1]}",
            "AWS_LAMBDA_FUNCTION_NAME": "bench",
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "128",
        }
        super().__init__(command, {**runtime, **env}, log)

    def call(self, payload: Payload) -> bytes:
        """Wait for the function to ask for an event, hand it over, and read the reply."""
        head = (
            "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
            "Lambda-Runtime-Aws-Request-Id: bench\r\n"
            f"Lambda-Runtime-Invoked-Function-Arn: {FUNCTION_ARN}\r\n"
            f"Lambda-Runtime-Deadline-Ms: {int(time.time() * 1000) + 30_000}\r\n"
            f"Content-Length: {len(payload.event)}\r\n\r\n"
        )
        self._next().sendall(head.encode() + payload.event)
        self._waiting = None
        connection, reply = self._expect(b"/response ")
        connection.sendall(ACCEPTED)
        return reply

    def settle(self) -> None:
        self._next()

    def _next(self) -> socket.socket:
        """The connection on which the function has asked for its next event."""
        if self._waiting is None:
            self._waiting, _ = self._expect(b"/next ")
        return self._waiting

    def response(self, reply: bytes) -> Json:
        return super().response(json.loads(reply)["body"])

    def _expect(self, path_end: bytes) -> tuple[socket.socket, bytes]:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            ready, _, _ = select.select(self._sockets, [], [], 1)
            if not ready and self.process.poll() is not None:
                raise self.failure(f"exited {self.process.returncode}")
            for connection in ready:
                if connection is self._listener:
                    self._sockets.append(connection.accept()[0])
                    self._sockets[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    continue
                head, body = read_message(connection)
                if path_end in head:
                    return connection, body
                if head:
                    raise self.failure(f"sent {head!r} {body[:500]!r}")
                self._sockets.remove(connection)
                connection.close()
        raise self.failure("did not answer")

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        for each in self._sockets:
            each.close()


BUILT_IN_RULES = PEERS / "policy.rego"


def opa_command(port: int, *flags: str | Path) -> list[str | Path]:
    """With no request log, which is in OPA's favour: ours is on."""
    server = ("--server", f"--addr={LOOPBACK}:{port}", "--skip-version-check", "--log-level=error")
    return [tool("opa"), "run", *server, *flags]


def opa_path(function: str) -> str:
    return f"/v0/data/admission/{function.replace('-', '_')}"


class Opa(Program):
    def __init__(self, log: Path, arguments: Sequence[str | Path] = (BUILT_IN_RULES,)) -> None:
        self._port = free_port()
        self._connection: socket.socket | None = None
        super().__init__(opa_command(self._port, *arguments), {}, log)

    def call(self, payload: Payload) -> bytes:
        head = (
            f"POST {opa_path(payload.function)} HTTP/1.1\r\nHost: {LOOPBACK}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(payload.review)}\r\n\r\n"
        )
        connection = self._connection or self._connect()
        connection.sendall(head.encode() + payload.review)
        status, reply = read_message(connection)
        if b" 200 " not in status:
            raise self.failure(f"answered {status!r} {reply[:500]!r}")
        return reply

    def _connect(self) -> socket.socket:
        while self.process.poll() is None:
            try:
                self._connection = socket.create_connection((LOOPBACK, self._port))
            except ConnectionRefusedError:
                time.sleep(0.0005)
                continue
            self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self._connection
        raise self.failure(f"exited {self.process.returncode}")

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        if self._connection is not None:
            self._connection.close()
