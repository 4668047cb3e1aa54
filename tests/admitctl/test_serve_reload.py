"""`admitctl serve` takes up changed files, and tells Prometheus."""

import json
import threading

import pytest

from admitctl.server import Server
from harness import PATHS, objects, run, tool, wait_for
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


def test_prometheus_reads_its_metrics(server):
    allows(server)
    server.call("POST", "/nowhere")
    status, text = server.call("GET", "/metrics")
    run(tool("promtool"), "check", "metrics", stdin=text)
    assert status == 200
    assert set(text.replace("lambda_admission_", "").splitlines()) >= {
        'reviews_total{verdict="deny",webhook="deployment-validate"} 1',
        'reviews_total{verdict="allow",webhook="policy-validate"} 1',
        'review_duration_seconds_count{webhook="policy-validate"} 2',
        'lookup_failures_total{webhook="policy-validate"} 0',
        'refusals_total{code="404"} 1',
    }
