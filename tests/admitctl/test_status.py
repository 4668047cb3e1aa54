"""`admitctl status`, and settings in layers."""

import json
import socket

import pytest

from harness import POLICIES, Cluster, admitctl, free_port
from policies.writing import kyverno, vap, write

URL = "--url=https://127.0.0.1:1"
VALIDATE = "deployment-validate"
SOON = {
    "reason": "a\nvendor",
    "namespaces": ["a"],
    "rules": ["clock"],
    "webhooks": [POLICIES],
    "expires": "2900-01-01",
}
LATER = {"reason": "later", "users": ["ann"], "expires": "2999-01-01"}
PAST = {"reason": "past", "users": ["bob"], "expires": "2020-01-01"}
WARNED = {"reason": "slow", "namespaces": ["slow"], "mode": "warn"}
SETTINGS = {"exemptions": [LATER, SOON, PAST, WARNED], "deployment-mutate": {"mode": "audit"}}
CLOCK = vap("clock", "time.now().getHours() < 24", bind={"validationActions": ["Warn"]})
NATIVE = [*vap("plain", "true"), kyverno("pods", "true")]


@pytest.fixture
def files(tmp_path):
    def files(settings=SETTINGS, policies=(*CLOCK, *NATIVE)):
        flags = ["--settings", write(tmp_path / "s.yaml", [settings])] if settings else []
        return flags + (["--policies", write(tmp_path / "p.yaml", policies)] if policies else [])

    return files


@pytest.fixture
def status(cluster, files):
    printed = admitctl("manifests", URL, *files()).stdout
    cluster.kubectl.apply(printed)

    def status(*flags, code=0):
        kubeconfig = ("--kubeconfig", cluster.admin_kubeconfig)
        result = admitctl("status", *kubeconfig, "-ojson", *flags, check=False)
        assert result.code == code, result.stdout + result.stderr
        return {it["policy"] or it["webhook"]: it for it in result.json()["clusters"][0]["entries"]}

    yield status
    cluster.kubectl.delete_all_but_namespaces(printed)


def differences(entries):
    return {name: it["differences"] for name, it in entries.items() if it["differences"]}


def test_it_shows_what_is_in_force(status):
    entries = status()
    assert {
        name: (it["place"], it["mode"], it["nextExpiry"]["reason"])
        for name, it in entries.items()
        if it["policy"] or name.startswith("deployment")
    } == {
        "deployment-mutate": ("function", "audit", "later"),
        VALIDATE: ("function", "deny", "later"),
        "clock": ("function", "warn", "a\nvendor"),
        "plain": ("apiserver", "deny", "later"),
        "pods": ("apiserver", "deny", "later"),
    }
    assert {it["version"] for it in entries.values()} == {admitctl("--version").stdout.split()[1]}
    assert not any(it["disabled"] or it["edited"] for it in entries.values())


def test_it_compares_what_it_is_given_and_no_more(status, files):
    for flags in files(), files(settings=None), files(policies=None):
        assert differences(status(*flags)) == {}
    other = SETTINGS | {VALIDATE: {"failurePolicy": "Ignore"}, "neoset-mutate": {"enabled": False}}
    assert differences(status(*files(other), code=1)) == {
        VALIDATE: ["settings"],
        "neoset-mutate": ["unwanted"],
    }
    warned = differences(status(*files(SETTINGS | {POLICIES: {"mode": "warn"}}), code=1))
    assert warned == dict.fromkeys([POLICIES, "clock", "plain", "pods"], ["settings"])
    changed = [*CLOCK, *vap("plain", "false"), *vap("new", "true")]
    assert differences(status(*files(None, changed), code=1)) == {
        "plain": ["policy"],
        "pods": ["unwanted"],
        "new": ["missing"],
    }


def test_it_sees_what_was_done_by_hand(status, files, cluster):
    kubectl, registration = cluster.kubectl, "validatingwebhookconfiguration/lambda-admission"
    patch = [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]
    kubectl("patch", f"{registration}-{VALIDATE}", "--type=json", "-p", json.dumps(patch))
    kubectl("annotate", f"{registration}-neoset-validate", "lambda-admission/stamp-")
    kubectl("delete", f"{registration}-nodemaintenance-validate")
    kubectl("delete", "validatingadmissionpolicybinding", "plain")
    switch = ("disable", "--kubeconfig", cluster.admin_kubeconfig, "--watch=0")
    admitctl(*switch, "--webhook=deployment-mutate")
    admitctl(*switch, "--policy=pods")
    assert status()["pods"]["disabled"]
    assert differences(status(*files(), code=1)) == {
        VALIDATE: ["edited"],
        "neoset-validate": ["unknown"],
        "nodemaintenance-validate": ["missing"],
        "plain": ["edited"],
        "deployment-mutate": ["disabled"],
        "pods": ["disabled"],
    }


@pytest.mark.usefixtures("status")
def test_a_cluster_that_does_not_answer_hides_no_other(cluster, files, tmp_path):
    config = json.loads(cluster.admin_kubeconfig.read_text())

    def add(name, server, user="local"):
        config["clusters"].append({"name": name, "cluster": server})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": user}})

    with socket.create_server(("127.0.0.1", 0)) as silent, Cluster(tmp_path) as empty:
        theirs = json.loads(empty.admin_kubeconfig.read_text())
        config["users"].append(theirs["users"][0] | {"name": "other"})
        add("empty", theirs["clusters"][0]["cluster"], "other")
        add("silent", {"server": f"https://127.0.0.1:{silent.getsockname()[1]}"})
        add("closed", {"server": f"https://127.0.0.1:{free_port()}"})
        contexts = [f"--context={it}" for it in ("silent", "closed", "typo", "empty", "local")]
        flags = ("--kubeconfig", write(tmp_path / "k", [config]), *contexts, "--timeout=5")
        table = admitctl("status", *flags, check=False)
        compared = admitctl("status", *flags[:2], *contexts[-2:], *files(), check=False)

    rows = [line.split() for line in table.stdout.splitlines()[1:]]
    assert [row[0] for row in rows] == ["silent", "closed", "typo", "empty"] + ["local"] * 9
    assert table.code == 2 and "silent: no answer in 5 s" in table.stderr
    assert "nothing installed" in table.stdout and 'has no context "typo"' in table.stderr
    assert compared.code == 1 and "1 as in the files, 1 different" in compared.stderr
