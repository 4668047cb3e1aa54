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


class ApiError(Exception):
    """Its arguments are AWS's error code and message."""


def xml(value: object) -> str:
    if isinstance(value, dict):
        return "".join(f"<{name}>{xml(item)}</{name}>\n" for name, item in value.items())
    if isinstance(value, list):
        return "".join(xml({"member": item}) for item in value)
    return escape(str(value), {'"': "&quot;"})


class StackApi(ThreadingHTTPServer):
    """`query` answers CloudFormation, `get` Lambda and EKS. `sam` returns why it failed, if so."""

    def __init__(
        self,
        query: Callable[[dict[str, str]], object],
        get: Callable[[str], object],
        sam: Callable[[list[str]], str],
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.query, self.get, self.sam = query, get, sam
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
        else:
            self.reply(*self.query(body))

    def do_GET(self) -> None:
        try:
            status, found = 200, self.server.get(self.path)
        except ApiError as error:
            status, found = 400, {"__type": error.args[0], "message": error.args[1]}
        self.reply(status, found if isinstance(found, bytes) else json.dumps(found).encode())

    def reply(self, status: int, body: bytes) -> None:
        # The caller of an interrupted run is gone.
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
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
