"""`admitctl serve` in the background, on a free loopback port."""

import http.client
import json
import socket
import ssl
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from harness import Process, binary, free_port
from harness.process import LOOPBACK
from harness.project import Json


class Server(Process):
    """`redirect` is for the shell, such as `>FIFO`. What it leaves alone goes to the log."""

    def __init__(
        self,
        folder: Path,
        *flags: str | Path,
        env: Mapping[str, str] | None = None,
        ca: Path | None = None,
        redirect: str = "",
        program: Path | None = None,
    ) -> None:
        folder.mkdir(exist_ok=True)
        log = folder / "serve.log"
        log.unlink(missing_ok=True)
        self.ca = ca or folder / "admitctl-ca.crt"
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        shell = ("sh", "-c", f'exec "$@" {redirect}', "sh", program or binary("admitctl"))
        listen = ("--address", LOOPBACK, "--port", str(self.port))
        super().__init__([*shell, "serve", *listen, *flags], log, env)
        self.wait_until(self.is_healthy, "serve to answer")

    def is_healthy(self) -> bool:
        try:
            return self.call("GET", "/healthz") == (200, "ok\n")
        except OSError:
            return False

    def logs(self) -> list[Json]:
        lines = self.output().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def __enter__(self) -> "Server":
        return self

    def connection(self) -> http.client.HTTPSConnection:
        trust = ssl.create_default_context(cafile=self.ca)
        return http.client.HTTPSConnection(LOOPBACK, self.port, context=trust, timeout=10)

    def socket(self) -> socket.socket:
        return socket.create_connection((LOOPBACK, self.port), timeout=10)

    def call(
        self, method: str, path: str, body: str = "", content_type: str = "application/json"
    ) -> tuple[int, str]:
        with closing(self.connection()) as connection:
            connection.request(method, path, body.encode(), {"Content-Type": content_type})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def review(self, path: str, review: Json) -> Json:
        status, body = self.call("POST", path, json.dumps(review))
        assert status == 200, body
        reply: Json = json.loads(body)
        return reply
