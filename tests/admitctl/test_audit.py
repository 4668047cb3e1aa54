"""`admitctl audit` against a real API server with no webhook."""

import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import uuid4
from xml.etree import ElementTree

import pytest
import yaml

from harness import Cluster, admitctl, binary, objects, wait_for
from harness.process import clean_env

# More than a page, and more names than fit into 4 KB.
CROWD = 260


@pytest.fixture(scope="module")
def bare_cluster(tmp_path_factory):
    """Its lists expire within seconds."""
    flags = ["--etcd-compaction-interval=1s", "--watch-cache=false"]
    with Cluster(tmp_path_factory.mktemp("cluster"), flags=flags) as cluster:
        yield cluster


@pytest.fixture(scope="module", autouse=True)
def population(cluster):
    cluster.load(*map(objects.namespace, ("crowd", "shop")), objects.node("worker"))
    crowd = [objects.deployment(f"application-{n}", "crowd", None) for n in range(CROWD)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(cluster.api.create, crowd))
    cluster.load(
        objects.deployment("fine", "shop"),
        objects.deployment("legacy", "shop", None),
        objects.deployment("coredns", "kube-system", None),
        objects.neoset("huge", "shop", replicas=200),
        objects.node_maintenance("first", "worker"),
        objects.node_maintenance("second", "worker"),
        objects.node_maintenance("stale", "gone"),
        objects.node_maintenance("strange", "../x?y"),
    )


def test_judges_every_page(ctl):
    result = ctl("audit", "--output", "json")
    found = {one["name"]: one for one in result.json()["results"]}
    assert result.code == 1
    assert len(found) == CROWD + 8
    assert {name for name, one in found.items() if one["allowed"]} == {"fine", "coredns", "first"}
    assert found["stale"]["messages"] == ["invalid nodeName, no node with name gone found"]
    assert found["second"]["messages"] == [
        "invalid nodeName, a NodeMaintenance for node worker already exists"
    ]


def start_audit(cluster, stderr):
    command = [binary("admitctl"), "audit", "-o", "json", "--kubeconfig", cluster.admin_kubeconfig]
    env = clean_env({"TERM": "xterm"})
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env=env, text=True)


def test_goes_on_when_a_slow_reader_lets_the_list_expire(cluster):
    deployments = "/apis/apps/v1/deployments?limit=1"
    with start_audit(cluster, subprocess.PIPE) as audit:
        # The first page's results are more than a pipe holds, so the audit waits for us there.
        seen = ""
        while "application-" not in seen:
            seen += audit.stdout.readline()
        token = cluster.api.get(deployments)["metadata"]["continue"]

        def has_expired():
            cluster.api.patch(objects.node("worker"), {"metadata": {"labels": {"n": uuid4().hex}}})
            return cluster.api.request("GET", f"{deployments}&continue={token}").status == 410

        wait_for(has_expired, "the list to expire")
        assert len(json.loads(seen + audit.stdout.read())["results"]) == CROWD + 8
        assert "the list has expired" in audit.stderr.read()


def test_draws_its_progress_on_a_terminal_and_not_in_the_data(cluster):
    screen, terminal = pty.openpty()
    shown = bytearray()

    def watch():
        """A terminal that nobody reads blocks its writer. Once it is closed, reading it fails."""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown.extend(chunk)

    with ThreadPoolExecutor() as pool, start_audit(cluster, terminal) as audit:
        os.close(terminal)
        pool.submit(watch)
        assert json.load(audit.stdout)["summary"]["allowed"] == 3
    os.close(screen)
    assert b"objects: " in shown and "█".encode() in shown


def test_sums_up_by_namespace_and_rule(ctl):
    rows = [line.split() for line in ctl("audit").stderr.splitlines()]
    assert ["crowd", "run-as-non-root", str(CROWD)] in rows
    assert ["shop", "run-as-non-root", "1"] in rows
    assert ["(cluster)", "node-exists", "2"] in rows


def test_shows_what_a_lenient_mode_hides(ctl, save):
    settings = save({"mode": "warn", "deployment-validate": {"mode": "audit"}})
    result = ctl("audit", "--settings", settings, "--namespace", "shop")
    assert "3 objects: 1 allowed, 2 denied" in result.stderr


def test_follows_an_exemption_of_node_maintenances(ctl, save):
    webhook = "nodemaintenance-validate"
    exemption = {"reason": "known", "names": ["first", "stale"], "webhooks": [webhook]}
    settings = save({"exemptions": [exemption]})
    result = ctl("audit", "--webhook", webhook, "--settings", settings, "-o", "json")
    assert {
        one["name"]: (one["allowed"], one["exemption"]) for one in result.json()["results"]
    } == {
        "first": (True, "known"),
        "second": (False, None),
        "stale": (True, "known"),
        "strange": (False, None),
    }


def test_junit_and_sarif(ctl):
    suites = ElementTree.fromstring(ctl("audit", "-n", "shop", "-o", "junit").stdout)
    assert (suites.get("tests"), suites.get("failures")) == ("3", "2")
    [run] = ctl("audit", "-n", "shop", "-o", "sarif").json()["runs"]
    places = [
        one["locations"][0]["logicalLocations"][0]
        for one in run["results"]
        if one["level"] == "error"
    ]
    names = [place["fullyQualifiedName"] for place in places]
    assert names == ["NeoSet shop/huge", "Deployment shop/legacy"]


def test_policy_reports(ctl, cluster):
    printed = yaml.safe_load_all(ctl("audit", "--output", "policy-report").stdout)
    reports = {report["scope"]["name"]: report for report in printed}
    legacy, uid = reports["legacy"], cluster.api.get(objects.deployment("legacy", "shop"))
    assert (legacy["kind"], legacy["metadata"]["namespace"]) == ("PolicyReport", "shop")
    assert legacy["metadata"]["ownerReferences"][0]["uid"] == uid["metadata"]["uid"]
    assert legacy["summary"] == {"pass": 0, "fail": 1, "warn": 0, "error": 0, "skip": 0}
    assert legacy["results"][0]["rule"] == "run-as-non-root"
    assert reports["stale"]["kind"] == "ClusterPolicyReport"
    assert [reports[name]["results"][0]["result"] for name in ("fine", "coredns")] == [
        "pass",
        "skip",
    ]


def test_suggested_exemptions_cover_the_violations_and_no_more(ctl, save):
    mine = {"reason": "mine", "namespaces": ["argocd"]}
    current = save({"language": "zh", "exemptions": [mine]})
    result = ctl("audit", "--settings", current, "--suggest-exemptions")
    suggested = yaml.safe_load(result.stdout)
    assert suggested["language"] == "zh"
    kept, crowd, legacy, huge = suggested["exemptions"]
    assert (kept, crowd["namespaces"], len(crowd["names"]) > 250) == (mine, ["crowd"], True)
    assert legacy == {
        "reason": "predates the rules",
        "namespaces": ["shop"],
        "names": ["legacy"],
        "rules": ["run-as-non-root"],
        "webhooks": ["deployment-validate"],
    }
    assert (huge["names"], huge["webhooks"]) == (["huge"], ["neoset-validate"])
    after = ctl("audit", "--settings", save(result.stdout), "--output", "json").json()["results"]
    assert {one["kind"] for one in after if not one["allowed"]} == {"NodeMaintenance"}


def test_a_kind_that_it_may_not_list_is_an_error(cluster):
    reader = ("--kubeconfig", cluster.reader_kubeconfig)
    result = admitctl("audit", *reader, check=False)
    assert result.code == 2
    assert "cannot audit deployments: deployments.apps is forbidden" in result.stderr
    assert "NodeMaintenance stale" in result.stdout
    assert admitctl("audit", *reader, "--suggest-exemptions", check=False).stdout == ""
