"""A function's real binary under AWS's Lambda Runtime Interface Emulator."""

import http.client
import json
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from .gateway import FunctionError, http_event
from .process import LOOPBACK, PATIENCE, Process, accepts_connections, free_port, wait_for
from .project import Json, binary, path_of, tool

INVOKE = "/2015-03-31/functions/function/invocations"


class Function:
    """One execution environment. Use it as a context manager.

    As in Lambda, the binary starts with the first call and handles one call at a time.
    `folder` stands for /var/task, where it starts.
    `program` replaces the dev build of `name`, for example with what `sam build` made.
    """

    def __init__(
        self,
        name: str,
        folder: Path,
        settings: Json | None = None,
        env: Mapping[str, str | Path] | None = None,
        program: Path | None = None,
        timeout: int = 30,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.name = name
        self.env = {"AWS_LAMBDA_FUNCTION_TIMEOUT": str(timeout)}
        self.env |= {key: str(value) for key, value in (env or {}).items()}
        if settings is not None:
            self.env["ADMISSION_SETTINGS"] = json.dumps(settings)
        self._program = program or binary(name)
        self._port = free_port()
        self.log = folder / f"{name}-{self._port}.log"
        # Overlapping calls can crash the emulator.
        self._turn = threading.RLock()
        self._emulator: Process | None = None

    def __enter__(self) -> "Function":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        ports = (self._port, free_port())
        command = [
            str(tool("aws-lambda-rie")),
            f"--runtime-interface-emulator-address={LOOPBACK}:{ports[0]}",
            f"--runtime-api-address={LOOPBACK}:{ports[1]}",
            str(self._program),
        ]
        self._emulator = Process(command, self.log, self.env)
        # It may take calls before it serves the Runtime API, and the binary then fails to start.
        self._emulator.wait_until(lambda: all(map(accepts_connections, ports)), "the emulator")

    def another(self) -> "Function":
        """One more execution environment of the same version, which is not started yet."""
        return Function(self.name, self.log.parent, env=self.env, program=self._program)

    def stop(self) -> None:
        """Kill the emulator and the binary, even in the middle of a call."""
        if self._emulator is not None:
            self._emulator.stop()

    def restart(self) -> None:
        """A new execution environment, with `env` as it is now: the next call is cold."""
        with self._turn:
            self.stop()
            self.start()

    def invoke(self, event: Json | bytes) -> Json:
        """The function's reply to an HTTP event: `statusCode`, `headers` and `body`."""
        reply = self.call(event)
        if "statusCode" not in reply:
            raise FunctionError(f"{self.name} failed: {str(reply)[:500]}\n{self.output()[-2000:]}")
        return reply

    def call(self, event: Json | bytes) -> Json:
        """Its reply to any event. A failed invocation has an `errorMessage`."""
        payload = event if isinstance(event, bytes) else json.dumps(event).encode()
        connection = http.client.HTTPConnection(LOOPBACK, self._port, timeout=PATIENCE)
        with self._turn, closing(connection):
            try:
                connection.request("POST", INVOKE, payload)
                text = connection.getresponse().read()
            except (OSError, http.client.HTTPException) as error:
                raise FunctionError(f"{self.name} did not answer: {error}") from error
        with suppress(ValueError):
            reply: Json = json.loads(text)
            return reply
        return {"errorMessage": text.decode(errors="replace")}

    def review(self, review: Json, query: str = "timeout=10s") -> Json:
        """Send an AdmissionReview as the API server would, and return the reply's `response`."""
        reply = self.invoke(http_event(path_of(self.name), json.dumps(review).encode(), query))
        assert reply["statusCode"] == 200, reply
        response: Json = json.loads(reply["body"])["response"]
        assert response["uid"] == review["request"]["uid"]
        return response

    def output(self) -> str:
        """All that the emulator and the binary have written."""
        return self.log.read_text(errors="replace")

    def logs(self) -> list[Json]:
        """The binary's JSON log lines so far."""
        lines = self.output().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def log_line(self, **fields: object) -> Json:
        """The latest line with these values. The emulator relays output late, so this waits."""

        def find() -> Json | None:
            matching = (x for x in self.logs()[::-1] if all(x.get(k) == fields[k] for k in fields))
            return next(matching, None)

        return wait_for(find, f"a line with {fields} in {self.log}", timeout=20)

    def pid(self) -> int:
        """The binary's process, which exists from the first call on."""
        assert self._emulator is not None
        children = self._emulator.children()
        assert children, f"{self.name} has not been called yet, or has exited"
        return children[0]

    def memory_kib(self, field: str = "VmHWM") -> int:
        """The binary's peak resident memory, or with `VmRSS` its present one."""
        status = Path(f"/proc/{self.pid()}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0])

    def kill(self) -> None:
        """Crash the binary, even in the middle of a call. Lambda then starts a new one."""
        self.stop()
        self.restart()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Stop the binary's process for the length of the block, as Lambda does between calls."""
        pid = self.pid()
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
