"""`admitctl serve` takes up changed files, and tells Prometheus."""

import json
import threading
from contextlib import suppress
from urllib.parse import quote
from urllib.request import urlopen

import pytest

from admitctl.server import Server
from harness import PATHS, Process, free_port, objects, tool, wait_for
from policies.writing import config, vap, write

VALIDATE = PATHS["deployment-validate"]
VIOLATOR = objects.review(objects.deployment("root", run_as_non_root=None))
RELOADED, KEPT = "Reloaded the settings", "keeping the previous settings"


@pytest.fixture
def server(tmp_path):
    write(tmp_path / "policies/a.yaml", vap("a", "false"))
    settings = write(tmp_path / "s.yaml", [{"policies": ["policies"]}])
    with Server(tmp_path / "serve", "--settings", settings) as server:
        yield server


def change(server, edit, remark):
    before = server.output().count(remark)
    edit()
    wait_for(lambda: server.output().count(remark) > before, remark)


def allows(server):
    reviews = [(VALIDATE, VIOLATOR)]
    reviews += [("/validate-policies", objects.review(config(it))) for it in "ab"]
    return [server.review(*it)["response"]["allowed"] for it in reviews]


def test_changes_are_taken_up_with_no_dropped_request(server, tmp_path):
    statuses, stop = [], threading.Event()

    def send():
        connection = server.connection()
        while not stop.is_set():
            body = json.dumps(VIOLATOR)
            connection.request("POST", VALIDATE, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            statuses.append((response.status, "response" in json.load(response)))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        assert allows(server) == [False, False, True]
        change(server, lambda: write(tmp_path / "policies/b.yaml", vap("b", "false")), RELOADED)
        assert allows(server) == [False, False, False]
        change(server, (tmp_path / "policies/a.yaml").unlink, RELOADED)
        settings = {"policies": ["policies"], "deployment-validate": {"mode": "warn"}}
        change(server, lambda: write(tmp_path / "s.yaml", [settings]), RELOADED)
        assert allows(server) == [True, True, False] and sender.is_alive()
    finally:
        stop.set()
        sender.join()
    assert set(statuses) == {(200, True)}


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("s.yaml", "mode: wran", "wran"),
        ("s.yaml", "", "is empty"),
        ("policies/a.yaml", "", "found no validating or mutating policy"),
        ("policies/a.yaml", json.dumps(vap("a", "1 +")[0]), "yntax error"),
    ],
    ids=["setting", "empty", "no-policy", "policy"],
)
def test_bad_files_leave_the_old_ones_in_force(server, tmp_path, file, text, cause):
    good = (tmp_path / file).read_text()
    change(server, lambda: (tmp_path / file).write_text(text), KEPT)
    assert cause in server.output() and allows(server) == [False, False, True]
    assert "configuration_is_current 0\n" in server.call("GET", "/metrics")[1]
    change(server, lambda: (tmp_path / file).write_text(good), RELOADED)
    assert "configuration_is_current 1\n" in server.call("GET", "/metrics")[1]


def test_prometheus_scrapes_it(server, tmp_path):
    allows(server)
    server.call("POST", "/nowhere")
    job = {"job_name": "serve", "scheme": "https", "scrape_interval": "1s"}
    job["tls_config"] = {"ca_file": str(server.ca)}
    job["static_configs"] = [{"targets": [f"127.0.0.1:{server.port}"]}]
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    port = free_port()

    def value(query):
        url = f"http://127.0.0.1:{port}/api/v1/query?query=lambda_admission_{quote(query)}"
        with suppress(OSError), urlopen(url) as reply:
            return [it["value"][1] for it in json.load(reply)["data"]["result"]]

    expected = {
        'reviews_total{verdict="deny",webhook="deployment-validate"}': ["1"],
        'reviews_total{verdict="allow",webhook="policy-validate"}': ["1"],
        'review_duration_seconds_count{webhook="policy-validate"}': ["2"],
        'lookup_failures_total{webhook="policy-validate"}': ["0"],
        'refusals_total{code="404"}': ["1"],
    }
    command = [tool("prometheus"), f"--web.listen-address=127.0.0.1:{port}"]
    with Process(command, tmp_path / "prometheus.log") as prometheus:
        prometheus.wait_until(lambda: value("configuration_is_current"), "a scrape")
        assert {query: value(query) for query in expected} == expected
