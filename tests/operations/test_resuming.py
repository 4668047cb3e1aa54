"""A scan against an API server that throttles, and one that is cut off."""

import http.client
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Process, admitctl, binary, objects, wait_for
from harness.process import LOOPBACK
from operations.rules import RECORD, flags, needs_team, reports

# More than a page.
OBJECTS = 300


class Relay(BaseHTTPRequestHandler):
    """Stands before the API server. `server.intercept(method, path)` may have it answer 429."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, text = 429, b"{}"
        if not self.server.intercept(self.command, self.path):
            self.upstream.request(self.command, self.path, body, dict(self.headers))
            reply = self.upstream.getresponse()
            status, text = reply.status, reply.read()
        self.send_response(status)
        self.send_header("Retry-After", "1")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = do_PATCH = do_POST = do_DELETE = relay

    def setup(self):
        super().setup()
        cluster = self.server.cluster
        self.upstream = http.client.HTTPSConnection(
            LOOPBACK, cluster.port, context=cluster.ca.client_context()
        )

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def relay(bare_cluster):
    names = [f"config-{number:03}" for number in range(OBJECTS)]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                bare_cluster.api.create,
                (objects.manifest("v1", "ConfigMap", it, "default") for it in names),
            )
        )
    with ThreadingHTTPServer((LOOPBACK, 0), Relay) as server:
        pair, context = bare_cluster.ca.server(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pair.cert, pair.key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.cluster = bare_cluster
        url = f"https://{LOOPBACK}:{server.server_address[1]}"
        server.kubeconfig = bare_cluster.write_kubeconfig({"token": bare_cluster.admin_token}, url)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def is_a_report_write(method, path):
    return method == "PATCH" and "/policyreports/" in path


def test_it_waits_out_throttling_and_goes_on_where_it_was_killed(relay, bare_cluster, tmp_path):
    writes, throttled, is_killed = [], [], threading.Event()

    def intercept(method, path):
        if not is_a_report_write(method, path):
            return False
        # For more tries than a lookup would make, and for longer than the time between records.
        if len(writes) == OBJECTS - 30 and len(throttled) < 6:
            throttled.append(time.monotonic())
            return True
        if len(writes) == OBJECTS - 20:
            is_killed.wait()
        writes.append(path)
        return False

    relay.intercept = intercept
    command = [
        "reconcile",
        *flags(tmp_path, needs_team(), reports=True),
        "--kubeconfig",
        relay.kubeconfig,
    ]
    with Process([binary("admitctl"), *command], tmp_path / "log") as first:
        first.wait_until(lambda: len(writes) == OBJECTS - 20, "most of the reports")
    is_killed.set()
    assert (
        min(later - earlier for earlier, later in zip(throttled, throttled[1:], strict=False)) > 0.9
    )

    (position,) = json.loads(bare_cluster.api.get(RECORD)["data"]["scan"])["positions"]
    assert position["after"] == f"default/config-{OBJECTS - 30}"
    assert "Results: 0 pass, 29 fail" in admitctl(*command).stderr
    wait_for(lambda: len(reports(bare_cluster, "default")) == OBJECTS, "every report")
    again = admitctl(*command).stderr
    assert f"0 pass, {OBJECTS} fail" in again and "0 created, 0 updated" in again
