"""Hints from real and from forged reviews, with `admitctl serve` as the worker."""

import random
from contextlib import contextmanager

import pytest
import yaml

from admitctl.server import Server
from background.writing import NAME, config, generating, labelled, policy, with_labels
from harness import Process, admitctl, binary, objects, wait_for

ONLY = "--webhook=policy-background"
PATH = "/background-policies"
ONE = {"key": "1"}


def team(name, case):
    return with_labels(objects.namespace(name), case=case)


def for_namespaces(case, name="main", **generate):
    return generating(case, **generate) | {"name": name, "match": labelled("Namespace", case)}


@contextmanager
def serving(sweeper, folder):
    """It sweeps once, when it starts."""
    with Server(folder, ONLY, *sweeper.flags, "--kubeconfig", sweeper.kubeconfig) as server:
        yield server


@pytest.fixture
def server(sweeper, cluster, tmp_path):
    """Registered, with a rule that clones a ConfigMap into `out` for each Namespace of the case."""
    cluster.api.post(config("hinted", "sources", **ONE))
    clone = {"namespace": "sources", "name": "hinted"}
    sweeper.deploy(policy("hinted", for_namespaces("hinted", clone=clone)))
    cluster.api.post(team("older", "hinted"))
    sweeper.sweep()
    with serving(sweeper, tmp_path) as server:
        address = ("--url", server.url, "--ca-bundle", server.ca)
        manifests = yaml.safe_load_all(admitctl("manifests", ONLY, *sweeper.flags, *address).stdout)
        (configuration,) = [it for it in manifests if "webhooks" in it]
        cluster.load(configuration)
        cluster.await_registrations()
        yield server
        cluster.api.delete(configuration)


def test_objects_follow_their_trigger_and_their_source_within_seconds(server, sweeper, api):
    def becomes(data):
        wait_for(lambda: sweeper.data("quick") == data, f"the object to be {data}", timeout=5)

    api.create(team("quick", "hinted"))
    becomes(ONE)
    api.patch(config("quick"), {"data": {"key": "edited"}, "metadata": {"labels": None}})
    becomes(ONE)
    api.delete(config("quick"))
    becomes(ONE)
    api.patch(config("hinted", "sources"), {"data": {"key": "2"}})
    becomes({"key": "2"})
    api.patch(objects.namespace("quick"), {"metadata": {"labels": {"case": None}}})
    becomes(None)


def test_nothing_is_written_on_a_reviews_word(server, sweeper, cluster, api):
    def forge(new, old=None, operation=None):
        review = objects.review(new, old)
        if operation:
            review["request"] |= {"operation": operation, "object": None}
        assert server.review(PATH, review)["response"]["allowed"]

    api.create(team("real", "hinted"))
    wait_for(lambda: sweeper.data("real"), "the object of a real Namespace")
    real, older = (api.get(objects.namespace(it)) for it in ("real", "older"))
    unlabelled = api.create(objects.namespace("unlabelled"))
    forge(team("invented", "hinted"))
    forge(with_labels(unlabelled, case="hinted"))
    forge(older)
    forge(older, {**older, "metadata": {**older["metadata"], "resourceVersion": "1"}})
    forge(real, real, "DELETE")
    forge(real, {**real, "metadata": {**real["metadata"], "uid": "another"}}, "DELETE")
    assert api.post(team("dry-run", "hinted"), dry_run=True).ok

    # Validating webhooks are called side by side, so ours hears of a write that this one denies.
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces"]}
    denying = {
        "name": "denying.example.com",
        "clientConfig": {"url": f"{server.url}/with-an-untrusted-certificate"},
        "rules": [{**rule, "operations": ["CREATE"]}],
        "objectSelector": {"matchLabels": {"kubernetes.io/metadata.name": "denied"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    cluster.load(objects.manifest(*kind, "denying", webhooks=[denying]))
    cluster.await_registrations()
    assert not api.post(team("denied", "hinted")).ok
    assert "denied" in [it.get("name") for it in server.logs()]

    api.create(team("last", "hinted"))
    wait_for(lambda: sweeper.data("last"), "the hints to be handled")
    assert sweeper.sweep().results == []
    for name in ("invented", "unlabelled", "older", "dry-run", "denied"):
        assert sweeper.data(name) is None
    assert sweeper.data("real")


def test_a_thousand_namespaces_end_with_the_right_objects_whatever_is_lost(sweeper, api, tmp_path):
    def generated(rule):
        selector = f"generate.kyverno.io/policy-name=teams,generate.kyverno.io/rule-name={rule}"
        items = api.get(f"/api/v1/configmaps?labelSelector={selector}")["items"]
        return {it["data"]["key"]: it["metadata"]["resourceVersion"] for it in items}

    def delete(name):
        api.delete(objects.namespace(name))
        terminating = {**api.get(objects.namespace(name)), "spec": {}}
        api.request("PUT", f"/api/v1/namespaces/{name}/finalize", terminating).checked()

    once = for_namespaces("teams", "once", synchronize=False, value=NAME, namespace=NAME)
    sweeper.deploy(policy("teams", for_namespaces("teams", value=NAME), once))
    sweeper.sweep()
    shuffled = random.Random(1)
    with serving(sweeper, tmp_path) as server:
        namespaces = [api.create(team(f"team-{it}", "teams")) for it in range(1000)]
        hinted = shuffled.sample(namespaces, 100)
        for namespace in shuffled.sample(hinted + hinted[:50], 150):
            server.review(PATH, objects.review(namespace))
        wait_for(lambda: len(generated("main")) >= 50, "the worker to be well on its way")

    names = [it["metadata"]["name"] for it in hinted[:80]]
    for name in names[:40]:
        api.patch(objects.namespace(name), {"metadata": {"labels": {"case": None}}})
    for name in names[40:]:
        delete(name)
    command = [binary("admitctl"), "reconcile", *sweeper.flags, "--kubeconfig", sweeper.kubeconfig]
    with Process(command, tmp_path / "killed.log") as killed:
        killed.wait_until(lambda: len(generated("main")) >= 300, "the sweep to be well on its way")
    assert len(generated("main")) < 920

    sweeper.sweep()
    synchronized, made_once = generated("main"), generated("once")
    expected = {it["metadata"]["name"] for it in namespaces} - set(names)
    assert set(synchronized) == expected
    assert expected <= set(made_once) <= expected | set(names)
    before = api.get("/api/v1/configmaps")["items"]
    assert sweeper.sweep().results == []
    assert api.get("/api/v1/configmaps")["items"] == before
