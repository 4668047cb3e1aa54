"""`admitctl serve` through restarts, with nobody reading its output, and under large reviews."""

import json
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from admitctl.server import Server
from admitctl.service import Service
from harness import PATHS, Authority, admitctl, objects, wait_for
from harness.process import accepts_connections

JSON = {"Content-Type": "application/json"}
REVIEW = json.dumps(objects.review(objects.deployment("web")))
# Each log line of this is over 1 KB, so that 5,000 overflow the pipe and the queue behind it.
WORDY = json.dumps(objects.review(objects.deployment("w" * 500)))
LARGE_AT_ONCE = 8


def ask(connection, body=REVIEW):
    connection.request("POST", "/validate", body, JSON)
    response = connection.getresponse()
    assert json.loads(response.read())["response"]["allowed"]
    return response


def announce(server, body):
    """Sends the headers alone. The server says "100 Continue" once it has room for the body."""
    connection = server.connection()
    headers = JSON | {"Content-Length": str(len(body)), "Expect": "100-continue"}
    connection.request("POST", "/validate", None, headers)
    return connection


@pytest.fixture
def pipe(tmp_path):
    """The reading end of the named pipe `pipe`."""
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(
        os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0
    ) as end:
        yield end


def test_says_connection_close_only_while_it_drains(tmp_path):
    with Server(tmp_path, "--drain-delay", "600") as server:
        connection = server.connection()
        assert not ask(connection).will_close
        server.popen.send_signal(signal.SIGTERM)
        wait_for(lambda: server.call("GET", "/readyz")[0] == 503, "readiness to end")
        assert ask(connection).headers["Connection"] == "close"


def test_an_open_connection_gets_a_last_answer_after_the_listener_has_closed(tmp_path):
    with Server(tmp_path) as server:
        connection = server.connection()
        ask(connection)
        server.popen.send_signal(signal.SIGTERM)
        wait_for(lambda: not accepts_connections(server.port), "the listener to close")
        assert ask(connection).will_close
        assert server.popen.wait(60) == 0


def test_an_idle_connection_does_not_keep_it_from_ending(tmp_path):
    with Server(tmp_path) as server:
        ask(idle := server.connection())
        server.popen.send_signal(signal.SIGTERM)
        assert server.popen.wait(60) == 0
        assert idle.sock.recv(1) == b""
        assert "gave up" not in server.output()


def test_ten_rolling_restarts_fail_no_write(cluster, kubectl, tmp_path):
    ca = Authority(tmp_path, "ca")
    pair = ca.server()
    flags = ("--cert", pair.cert, "--key", pair.key, "--drain-delay", "1")
    done = threading.Event()

    def write():
        responses = []
        while not done.is_set():
            responses.append(cluster.api.post(objects.deployment("web"), dry_run=True))
        return responses

    with ExitStack() as started, ThreadPoolExecutor() as pool:
        started.callback(done.set)
        pod = started.enter_context(Server(tmp_path / "0", *flags, ca=ca.cert))
        service = started.enter_context(Service(pod.port))
        kubectl.apply(admitctl("manifests", "--url", service.url, "--ca-bundle", ca.cert).stdout)
        cluster.await_registrations()
        writers = [pool.submit(write) for _ in range(4)]
        try:
            for number in range(1, 11):
                pod.wait_until(pod.logs, "the API server to call this one")
                new = started.enter_context(Server(tmp_path / str(number), *flags, ca=ca.cert))
                service.endpoint = new.port
                pod.popen.send_signal(signal.SIGTERM)
                assert pod.popen.wait(60) == 0
                pod = new
        finally:
            done.set()
        responses = [response for writer in writers for response in writer.result()]
    assert [response.body["message"] for response in responses if not response.ok] == []


@pytest.mark.parametrize("redirect", [">pipe", ">pipe 2>&1"])
def test_answers_and_ends_while_nobody_reads_its_output(tmp_path, pipe, redirect):
    with Server(tmp_path, redirect=redirect) as server:
        connection = server.connection()
        for _ in range(300):
            ask(connection, WORDY)
        connection.close()
        server.popen.send_signal(signal.SIGTERM)
        assert server.popen.wait(60) == 0
    if redirect == ">pipe":
        lost = int(re.search(r"(\d+) log lines were dropped", server.output())[1])
        assert len(pipe.read().splitlines()) + lost == 300


def test_counts_the_dropped_lines_in_the_log_once_it_is_read_again(tmp_path, pipe):
    received = bytearray()

    def accounted():
        received.extend(pipe.read() or b"")
        lines = [json.loads(line) for line in received.split(b"\n")[:-1]]
        return sum(line.get("droppedLines", 1) for line in lines)

    with Server(tmp_path, redirect=">pipe") as server:
        connection = server.connection()
        for _ in range(5000):
            ask(connection, WORDY)
        wait_for(lambda: "dropping log lines" in server.output(), "the warning")
        wait_for(lambda: accounted() == 5000, "each review to be logged or counted")
    assert b"droppedLines" in received
    assert server.output().count("dropping log lines") == 1


def test_counts_the_lines_that_a_closed_pipe_refuses(tmp_path, pipe):
    with Server(tmp_path, redirect=">pipe") as server:
        pipe.close()
        for _ in range(3):
            server.review("/validate", json.loads(REVIEW))
        server.popen.send_signal(signal.SIGTERM)
        assert server.popen.wait(60) == 0
    assert "3 log lines were dropped" in server.output()


def test_a_slow_review_holds_up_neither_probes_nor_ordinary_reviews(tmp_path):
    neoset = objects.neoset("db", pod={"containers": [{}] * 1_500_000})
    with Server(tmp_path, env={"TOKIO_WORKER_THREADS": "1"}) as server:
        slow = server.connection()
        slow.request("POST", PATHS["neoset-validate"], json.dumps(objects.review(neoset)), JSON)
        for _ in range(10):
            assert server.call("GET", "/readyz") == (200, "ok\n")
            ask(server.connection())
        assert "neoset-validate" not in server.output()


def test_a_large_review_waits_for_room_and_then_is_told_to_come_back(tmp_path):
    large = REVIEW.ljust(1 << 20).encode()
    with Server(tmp_path) as server:
        holders = [announce(server, large) for _ in range(LARGE_AT_ONCE)]
        for holder in holders:
            assert holder.sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        ask(server.connection())

        refused = server.connection()
        refused.request("POST", "/validate", large, JSON)
        response = refused.getresponse()
        assert (response.status, response.headers["Retry-After"]) == (503, "1")

        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(ask, server.connection(), large)
            holders[0].close()
            assert waiting.result().status == 200


def test_many_large_reviews_each_get_their_own_answer(tmp_path):
    def review(number):
        sent = objects.review(objects.deployment("web"))
        body = json.dumps(sent).rjust(200_000 + number % 5 * 100_000)
        status, reply = server.call("POST", "/validate", body)
        return status == 200 and json.loads(reply)["response"]["uid"] == sent["request"]["uid"]

    with Server(tmp_path) as server, ThreadPoolExecutor(3 * LARGE_AT_ONCE) as pool:
        assert all(pool.map(review, range(60)))
