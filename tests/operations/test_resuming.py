"""Work that is throttled, killed or out of time goes on where it stopped."""

import http.client
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aws.cloudformation import REGION
from aws.moto_server import client, moto_server
from background.writing import config, generating, matching, policy
from harness import BACKGROUND, Function, Process, admitctl, binary, objects, wait_for
from harness.process import LOOPBACK
from operations.rules import RECORD, flags, needs_team, reports
from operations.sqs import Queue

# More than a page.
OBJECTS = 300
FIRST_PAGE = "/api/v1/configmaps?"
# The function keeps 2 s to answer, and hands the rest of its work over after half of the others.
SHORT_TIMEOUT, HAND_OVER = 10, 4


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


class Workers:
    """One function that is short of time, and one that has enough."""

    def __init__(self, relay, queue, hurried, patient):
        self.relay, self.queue, self.hurried, self.patient = relay, queue, hurried, patient

    def scheduled(self, kind):
        """The message of this type among those that the schedule queues."""
        self.relay.intercept = lambda *_: False
        assert self.patient.call({"type": "sweep"}) == {}
        (message,) = [it for it in map(json.loads, self.queue.take()) if it["type"] == kind]
        return message

    def cut_off(self, message):
        """Delays the first page until the time is up. Returns the message with the rest."""
        until = []

        def intercept(_, path):
            if path.startswith(FIRST_PAGE):
                until.append(time.monotonic() + HAND_OVER)
                time.sleep(max(0, until[0] - time.monotonic()))

        self.relay.intercept = intercept
        assert self.hurried.call(message) == {}
        (rest,) = self.queue.take()
        return json.loads(rest)

    def finish(self, message):
        """Returns, for each page of ConfigMaps that it read, whether that was a later one."""
        paths = []
        self.relay.intercept = lambda _, path: paths.append(path)
        assert self.patient.call(message) == {}
        assert self.queue.take() == []
        return ["continue=" in it for it in paths if it.startswith(FIRST_PAGE)]


@pytest.fixture(scope="module")
def workers(relay, bare_cluster, tmp_path_factory):
    """Each rule is for one ConfigMap on the first page, and one on the second."""
    folder = tmp_path_factory.mktemp("workers")
    copies = generating("", generateExisting=True, namespace="kube-public")
    copies["match"] = matching("ConfigMap", names=["config-001", "config-291"], namespaces=["d*"])
    cleanup = {"match": matching("ConfigMap", names=["config-002", "config-292"])}
    cleanup["schedule"] = "0 0 29 2 *"
    policies = [
        policy("copies", copies),
        objects.manifest("kyverno.io/v2", "ClusterCleanupPolicy", "old", spec=cleanup),
        needs_team(name="resumed"),
    ]
    given = flags(folder, *policies, reports=True)
    only = ("--webhook", BACKGROUND)
    (folder / "bundle.json").write_text(admitctl("bundle", *only, *given).stdout)
    unreachable = ("--url", f"https://{LOOPBACK}:9")
    bare_cluster.kubectl.apply(admitctl("manifests", *only, *unreachable, *given).stdout)
    with ExitStack() as parts:
        url = parts.enter_context(moto_server())
        queue = Queue(client("sqs", url), "resuming")
        env = {"ADMISSION_BUNDLE": folder / "bundle.json", "KUBECONFIG": relay.kubeconfig}
        env |= queue.environment() | {"AWS_ENDPOINT_URL": url, "AWS_REGION": REGION}
        functions = (
            Function(BACKGROUND, folder, env=env, timeout=it) for it in (SHORT_TIMEOUT, 300)
        )
        yield Workers(relay, queue, *map(parts.enter_context, functions))


def existing(cluster, namespace, *names):
    return [cluster.api.exists(config(it, namespace)) for it in names]


def test_a_scan_goes_on_in_the_next_message(workers, bare_cluster):
    def reported():
        found = reports(bare_cluster, "default").values()
        return sum(it["results"][0]["policy"] == "resumed" for it in found)

    rest = workers.cut_off(workers.scheduled("scan"))
    assert reported() == 1
    workers.finish(rest)
    assert reported() == OBJECTS
    assert workers.patient.log_line(policy="resumed", result="fail")["PolicyResults"] == OBJECTS - 1


def test_a_sweep_goes_on_in_the_next_message_and_deletes_only_then(workers, bare_cluster):
    def copies():
        return existing(bare_cluster, "kube-public", "config-001", "config-291")

    assert workers.finish(workers.scheduled("sweepResources")) == [False, True]
    assert copies() == [True, True]
    bare_cluster.api.delete(config("config-001", "default"))
    bare_cluster.api.delete(config("config-291", "kube-public"))

    rest = workers.cut_off(workers.scheduled("sweepResources"))
    assert copies() == [True, False]
    assert workers.finish(rest) == [True]
    assert copies() == [False, True]


def test_a_cleanup_goes_on_in_the_next_message_unless_it_was_edited(workers, bare_cluster):
    def left():
        return existing(bare_cluster, "default", "config-002", "config-292")

    workers.scheduled("scan")
    state = json.loads(bare_cluster.api.get(RECORD)["data"]["state"])
    for last_run in state["schedules"].values():
        last_run["time"] = "2020-01-01T00:00:00Z"
    bare_cluster.api.patch(RECORD, {"data": {"state": json.dumps(state)}})

    rest = workers.cut_off(workers.scheduled("cleanup"))
    assert left() == [False, True]
    assert workers.finish(rest | {"digest": "of an earlier text"}) == []
    assert workers.finish(rest) == [True]
    assert left() == [False, False]
