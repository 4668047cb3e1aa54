"""A loopback server for what moto cannot play: this stack and its account, and calls to `sam`."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

NAMESPACE = "http://cloudformation.amazonaws.com/doc/2010-05-15/"
# A body, and headers.
Reply = tuple[object, dict[str, str]]


class ApiError(Exception):
    """Its arguments are AWS's error code and message."""


def xml(value: object) -> str:
    if isinstance(value, dict):
        return "".join(f"<{name}>{xml(item)}</{name}>\n" for name, item in value.items())
    if isinstance(value, list):
        return "".join(xml({"member": item}) for item in value)
    return escape(str(value), {'"': "&quot;"})


class StackApi(ThreadingHTTPServer):
    """`query` answers CloudFormation, `get` and `invoke` the others. `sam` says why it failed."""

    def __init__(
        self,
        query: Callable[[dict[str, str]], object],
        get: Callable[[str], object],
        invoke: Callable[[str, bytes], Reply],
        sam: Callable[[list[str]], str],
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.query, self.get, self.invoke, self.sam = query, get, invoke, sam
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: StackApi

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/sam":
            self.reply(200, self.server.sam(json.loads(body)).encode())
        elif self.path.endswith("/invocations"):
            self.answer(lambda: self.server.invoke(self.path.split("/")[-2], body))
        else:
            self.reply(*self.query(body))

    def do_GET(self) -> None:
        self.answer(lambda: (self.server.get(self.path), {}))

    def answer(self, call: Callable[[], Reply]) -> None:
        try:
            status, (found, headers) = 200, call()
        except ApiError as error:
            status, found, headers = 400, {"__type": error.args[0], "message": error.args[1]}, {}
        self.reply(
            status, found if isinstance(found, bytes) else json.dumps(found).encode(), headers
        )

    def reply(self, status: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        # The caller of an interrupted run is gone.
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def query(self, body: bytes) -> tuple[int, bytes]:
        form = dict(parse_qsl(body.decode(), keep_blank_values=True))
        try:
            status, root = 200, f"{form['Action']}Response"
            content = {f"{form['Action']}Result": self.server.query(form)}
        except ApiError as error:
            status, root = 400, "ErrorResponse"
            content = {"Error": {"Type": "Sender", "Code": error.args[0], "Message": error.args[1]}}
        return status, f'<{root} xmlns="{NAMESPACE}">{xml(content)}</{root}>'.encode()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""
