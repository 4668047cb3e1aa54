"""`admitctl serve`: HTTPS, its limits, and its life cycle."""

import json
import re
import shutil
import signal
import ssl
import stat
from contextlib import ExitStack

import pytest

from admitctl.server import Server
from harness import PATHS, Authority, Function, Process, admitctl, binary, events, objects, wait_for
from harness.process import accepts_connections

BAD = objects.deployment("bad", run_as_non_root=None)
DENIAL = "need to set RunAsNonRoot"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("serve")) as server:
        yield server


def begin_review(server):
    """Sends the start of a review, once the server is reading it, and returns the rest too."""
    body = json.dumps(objects.review(BAD)).encode()
    connection = server.connection()
    connection.putrequest("POST", "/validate")
    connection.putheader("Content-Type", "application/json")
    connection.putheader("Content-Length", len(body))
    connection.putheader("Expect", "100-continue")
    connection.endheaders()
    assert connection.sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.send(body[:10])
    return connection, body[10:]


@pytest.mark.parametrize("name", PATHS)
def test_answers_every_event_as_the_lambda_binary_does(cluster, tmp_path, name):
    env = {"KUBECONFIG": str(cluster.reader_kubeconfig)}
    cases = events.cases(name)
    assert cases
    with Function(name, tmp_path, env=env) as function, ExitStack() as servers:
        server = servers.enter_context(Server(tmp_path, env=env))
        for case in cases:
            if case.file.with_suffix(".cluster.json").exists():
                events.restore(cluster, case.read(".cluster.json")["items"])
                # Both remember whether the cluster is OpenShift.
                function.restart()
                servers.close()
                server = servers.enter_context(Server(tmp_path, env=env))
            event = case.read()
            served = server.review(event["rawPath"], json.loads(event["body"]))
            invoked = json.loads(function.invoke(event)["body"])
            expected = case.read(".expected.json")
            assert case.masked(served) == case.masked(invoked) == case.masked(expected), case


def test_a_real_api_server_trusts_the_self_signed_certificate(cluster, kubectl, ctl, tmp_path):
    with Server(tmp_path, "--kubeconfig", cluster.reader_kubeconfig) as server:
        manifests = admitctl("manifests", "--url", server.url, "--ca-bundle", server.ca).stdout
        kubectl.apply(manifests)
        cluster.await_registrations()
        refusal = kubectl.refused("apply", "-f", "-", stdin=BAD)
        doctor = ctl("doctor")
        kubectl(
            "delete", "-f", "-", stdin=objects.as_list(objects.webhook_configurations(manifests))
        )
        cluster.await_registrations()
        lines = server.logs()
    assert DENIAL in refusal
    assert doctor.stdout.count("the API server reaches it") == 5
    assert {"name": "bad", "verdict": "deny"}.items() <= lines[1].items()


def test_says_which_port_it_picked(tmp_path):
    command = [binary("admitctl"), "serve", "--address", "127.0.0.1", "--port", "0"]
    listening = re.compile(r"Listening on https://127.0.0.1:(\d+)\n")
    with Process(command, tmp_path / "serve.log") as process:
        found = process.wait_until(lambda: listening.search(process.output()), "serve to listen")
        assert accepts_connections(int(found[1]))


def test_http_refusals(server):
    assert server.call("POST", "/nowhere") == (404, "no webhook has this path\n")
    assert server.call("GET", "/validate")[0] == 405
    assert server.call("POST", "/validate", "{}", "text/plain")[0] == 415
    assert server.call("POST", "/validate", "{}")[0] == 400


def test_the_limit_on_a_body(server):
    review = json.dumps(objects.review(BAD))
    assert server.call("POST", "/validate", review.ljust(7 << 20))[0] == 200
    for size in ((7 << 20) + 1, 20 << 20):
        refusal = server.call("POST", "/validate", review.ljust(size))
        assert refusal == (413, "the body is over the limit of 7 MiB\n")
    headers = {"Content-Type": "application/json"}
    chunked, announced = server.connection(), server.connection()
    chunked.request("POST", "/validate", iter([b" " * (1 << 20)] * 8), headers)
    announced.request("POST", "/validate", None, headers | {"Content-Length": str(1 << 40)})
    assert chunked.getresponse().status == announced.getresponse().status == 413


def test_slow_clients_are_dropped_and_hold_up_no_one(server):
    silent = server.socket()
    headless = server.connection()
    headless.connect()
    headless.send(b"POST /validate HTTP/1.1\r\nHost")
    halfway, _ = begin_review(server)
    assert server.is_healthy()
    assert halfway.getresponse().status == 408
    assert silent.recv(1) == b""
    assert headless.sock.recv(1) == b""


def test_connections_past_the_limit_are_closed(tmp_path):
    with Server(tmp_path) as server:
        with ExitStack() as held:
            while "closing new connections: 512 are open" not in server.output():
                held.enter_context(server.socket())
        wait_for(server.is_healthy, "the places to be free again")


def test_reloads_a_rotated_certificate(tmp_path):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    mounted, rotated = old.server(), new.server()
    with Server(tmp_path, "--cert", mounted.cert, "--key", mounted.key, ca=old.cert) as server:
        shutil.copy(rotated.cert, mounted.cert)
        server.wait_until(lambda: "keeping the previous" in server.output(), "the mismatch")
        assert server.is_healthy()
        shutil.copy(rotated.key, mounted.key)
        server.wait_until(lambda: "Reloaded" in server.output(), "the reload")
        with pytest.raises(ssl.SSLCertVerificationError):
            server.call("GET", "/healthz")
        server.ca = new.cert
        assert server.is_healthy()


def test_a_key_that_does_not_match_stops_the_start(tmp_path):
    one, other = (Authority(tmp_path, name).server() for name in "ab")
    flags = ("--address", "127.0.0.1", "--port", "0", "--cert", one.cert, "--key", other.key)
    result = admitctl("serve", *flags, check=False)
    assert result.code == 2
    assert f"cannot use the certificate {one.cert}" in result.stderr


def test_sigterm_finishes_the_review_in_progress(tmp_path):
    with Server(tmp_path) as server:
        connection, rest = begin_review(server)
        server.popen.send_signal(signal.SIGTERM)
        wait_for(lambda: not accepts_connections(server.port), "the listener to close")
        connection.send(rest)
        assert DENIAL in connection.getresponse().read().decode()
        assert server.popen.wait(60) == 0


def test_is_not_ready_but_still_answers_while_it_drains(tmp_path):
    with Server(tmp_path, "--drain-delay", "600") as server:
        assert server.call("GET", "/readyz") == (200, "ok\n")
        server.popen.send_signal(signal.SIGTERM)
        wait_for(lambda: server.call("GET", "/readyz") == (503, "draining\n"), "readiness to end")
        assert server.is_healthy()
        assert server.review("/validate", objects.review(BAD))["response"]["allowed"] is False


def test_reads_the_functions_environment_and_records_events(tmp_path, save, start_function):
    secret, settings = "s" * 32, {"mode": "warn"}
    env = {"ADMISSION_SETTINGS": json.dumps(settings), "ADMISSION_PATH_SECRETS": secret}
    review = objects.review(BAD)
    review["request"]["uid"] = "../../escape"
    with Server(tmp_path, "--record", tmp_path / "recorded", env=env) as server:
        assert server.call("POST", "/validate", json.dumps(review))[0] == 404
        reply = server.review(f"/validate/{secret}", review)
    assert DENIAL in reply["response"]["warnings"][0]

    expected, event = sorted((tmp_path / "recorded/deployment-validate").iterdir())
    assert json.loads(expected.read_text()) == reply
    assert secret not in event.read_text()
    assert stat.S_IMODE(event.stat().st_mode) == 0o600
    function = start_function("deployment-validate", settings=settings)
    assert json.loads(function.invoke(event.read_bytes())["body"]) == reply
    replayed = admitctl("replay", tmp_path / "recorded", "--settings", save(settings))
    assert "1 review: 1 the same" in replayed.stderr
