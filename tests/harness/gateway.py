"""A TLS front that plays an API Gateway HTTP API: request in, payload 2.0 event on, reply out."""

import base64
import json
import socket
import socketserver
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qsl

from .pki import Authority
from .process import LOOPBACK, free_port
from .project import PATHS, Json, path_of

LAMBDA_PAYLOAD_LIMIT = 6 * 1024 * 1024
API_ID = "abcde12345"
DOMAIN = f"{API_ID}.execute-api.us-east-1.amazonaws.com"


class FunctionError(Exception):
    """An invocation failed: the binary crashed, timed out, or returned no HTTP response."""


class Invocable(Protocol):
    def invoke(self, event: bytes, /) -> Json: ...


def http_event(
    path: str,
    body: bytes,
    query: str = "timeout=10s",
    method: str = "POST",
    headers: Mapping[str, str] | None = None,
) -> Json:
    """A payload 2.0 event. What only AWS could fill in has fixed example values."""
    sent = {"content-type": "application/json"} if headers is None else headers
    lowered = {name.lower(): value for name, value in sent.items()}
    try:
        text, is_base64 = body.decode(), False
    except UnicodeDecodeError:
        text, is_base64 = base64.b64encode(body).decode(), True
    return {
        "version": "2.0",
        "routeKey": f"{method} {path}",
        "rawPath": path,
        "rawQueryString": query,
        "headers": {**lowered, "content-length": str(len(body)), "host": DOMAIN},
        **({"queryStringParameters": dict(parse_qsl(query))} if query else {}),
        "requestContext": {
            "accountId": "123456789012",
            "apiId": API_ID,
            "domainName": DOMAIN,
            "domainPrefix": API_ID,
            "http": {
                "method": method,
                "path": path,
                "protocol": "HTTP/1.1",
                "sourceIp": "192.0.2.1",
                "userAgent": lowered.get("user-agent", ""),
            },
            "requestId": "example",
            "routeKey": f"{method} {path}",
            "stage": "$default",
            "time": "01/Jan/2026:00:00:00 +0000",
            "timeEpoch": 1767225600000,
        },
        "body": text,
        "isBase64Encoded": is_base64,
    }


@dataclass(frozen=True)
class Exchange:
    """One call that reached a route."""

    function: str
    event: Json
    status: int
    body: str

    @property
    def request(self) -> Any:
        return json.loads(self.event["body"])["request"]

    @property
    def response(self) -> Any:
        return json.loads(self.body)["response"]


class Gateway:
    """Sends each function's path, alone or with one more segment, to `routes[its name]`.

    Use it as a context manager. `routes` may be changed at any time.
    """

    def __init__(self, folder: Path, routes: Mapping[str, Invocable] | None = None) -> None:
        self.routes: dict[str, Invocable] = dict(routes or {})
        self.ca = Authority(folder, "gateway-ca")
        self.certificate = self.ca.server()
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self._server: _Server | None = None
        self._recording: list[Exchange] | None = None

    def __enter__(self) -> "Gateway":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Listen, on the same port as before, with `certificate` as it is now."""
        self._server = _Server(self)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        """Refuse new connections, and cut the open ones."""
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            self._server.cut_connections()
            self._server = None

    @contextmanager
    def down(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def record(self) -> Iterator[list[Exchange]]:
        self._recording = []
        try:
            yield self._recording
        finally:
            self._recording = None

    def target(self, name: str) -> Invocable:
        """What takes the next call of this function."""
        return self.routes[name]

    def answer(self, event: Json) -> Json:
        path = event["rawPath"]
        name = next((name for name in list(self.routes) if _has_route(name, path)), None)
        if name is None:
            return _own_reply(404, "Not Found")
        payload = json.dumps(event, ensure_ascii=False).encode()
        if len(payload) > LAMBDA_PAYLOAD_LIMIT:
            reply = _own_reply(413, "Request Entity Too Large")
        else:
            try:
                reply = self.target(name).invoke(payload)
            except FunctionError:
                reply = _own_reply(500, "Internal Server Error")
        if (recording := self._recording) is not None:
            recording.append(Exchange(name, event, reply["statusCode"], reply.get("body") or ""))
        return reply


def _has_route(function: str, path: str) -> bool:
    """As in the template: `{secret}` is one segment, and the policies' `{proxy+}` is more."""
    _, first, *rest = path.split("/")
    return f"/{first}" == path_of(function) and (len(rest) <= 1 or function not in PATHS)


def _own_reply(status: int, message: str) -> Json:
    headers = {"content-type": "application/json"}
    return {"statusCode": status, "headers": headers, "body": json.dumps({"message": message})}


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, gateway: Gateway) -> None:
        super().__init__((LOOPBACK, gateway.port), _Handler)
        self.gateway = gateway
        self._tls = gateway.certificate.server_context()
        self._connections: set[socket.socket] = set()

    def get_request(self) -> tuple[socket.socket, Any]:
        plain, address = self.socket.accept()
        # The handshake happens with the first read, on the connection's own thread.
        connection = self._tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        self._connections.add(connection)
        return connection, address

    def finish_request(self, request: Any, client_address: Any) -> None:
        # Callers hang up, or distrust the certificate, in the tests that mean them to.
        with suppress(OSError):
            super().finish_request(request, client_address)
        self._connections.discard(request)

    def cut_connections(self) -> None:
        for connection in self._connections.copy():
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def forward(self) -> None:
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        event = http_event(path, body, query, self.command, dict(self.headers))
        reply = self.server.gateway.answer(event)
        text = reply.get("body") or ""
        data = base64.b64decode(text) if reply.get("isBase64Encoded") else text.encode()
        self.send_response(reply["statusCode"])
        for name, value in reply.get("headers", {}).items():
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = forward

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""
