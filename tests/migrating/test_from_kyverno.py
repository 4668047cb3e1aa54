"""docs/migrating/kyverno.md, from a cluster that has Kyverno's objects to one that has none."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from harness import objects, wait_for
from migrating.journey import (
    SETTINGS,
    crd,
    denial_of_a_bare_replica_set,
    failures,
    following,
    pod,
    seed,
)
from policies.writing import write

TTL = "cleanup.kyverno.io/ttl"
REPORT = "/apis/wgpolicyk8s.io/v1alpha2/namespaces/shop/policyreports/of-web"
POLICIES = "/apis/kyverno.io/v1/clusterpolicies"


@pytest.fixture(scope="module")
def cluster(bare_cluster):
    reports = "wgpolicyk8s.io/v1alpha2"
    seed(
        bare_cluster,
        "kyverno.yaml",
        crd("kyverno.io/v1", "ClusterPolicy"),
        crd("kyverno.io/v2", "PolicyException", "Namespaced"),
        crd(reports, "PolicyReport", "Namespaced"),
        crd(reports, "ClusterPolicyReport"),
        crd("example.com/v1", "Widget", "Namespaced"),
    )
    return bare_cluster


@pytest.fixture
def journey(cluster, moto_url, tmp_path):
    with following("kyverno.md", cluster, moto_url, tmp_path) as journey:
        yield journey


@contextmanager
def having(cluster, *more):
    cluster.load(*more)
    try:
        yield
    finally:
        for it in more:
            cluster.api.delete(it)


def policy(name, kind, **rule):
    rule |= {"name": "only", "match": {"any": [{"resources": {"kinds": [kind]}}]}}
    return objects.manifest("kyverno.io/v1", "ClusterPolicy", name, spec={"rules": [rule]})


def network_policy(namespace):
    return objects.manifest("networking.k8s.io/v1", "NetworkPolicy", "default-deny", namespace)


def assert_honours_the_ttl_label(journey):
    """`admitctl test` says `pass` for what a cleanup policy deletes."""
    created = (datetime.now(UTC) - timedelta(days=3)).strftime("%Y-%m-%dT%H:%M:%SZ")
    labels = {
        "pass": ["90m", "2d", "2020-01-01", "2020-01-01T120000Z"],
        "fail": ["100h", "4d", "1w", "2999-01-01", "2999-01-01T120000Z"],
    }
    resources, results = [], []
    for result, values in labels.items():
        for value in values:
            name = f"ttl-{value.lower()}"
            resources.append(objects.manifest("v1", "ConfigMap", name, "default"))
            resources[-1]["metadata"] |= {"creationTimestamp": created, "labels": {TTL: value}}
            expected = {"policy": "cleanup-ttl-label", "kind": "ConfigMap", "result": result}
            results.append(expected | {"resources": [name]})
    files = {"policies": ["admission/policies/ttl.yaml"], "resources": ["resources.yaml"]}
    test = objects.manifest("cli.kyverno.io/v1alpha1", "Test", "ttl", results=results, **files)
    write(journey.folder / "resources.yaml", resources)
    tested = journey.admitctl("test", str(write(journey.folder / "kyverno-test.yaml", [test])))
    assert tested.code == 0, tested


def test_export_says_what_it_cannot_carry_over(journey, cluster):
    call = [{"name": "answer", "apiCall": {"service": {"url": "https://approver.example"}}}]
    clone = {"apiVersion": "v1", "kind": "Secret", "name": "pull"}
    clone |= {"namespace": "{{request.namespace}}", "clone": {"namespace": "ops", "name": "pull"}}
    calling = policy("calling", "Pod", context=call, validate={"deny": {}})
    # Its Secret is no choice among those that the other may write.
    key = [{"name": "key", "apiCall": {"urlPath": "/api/v1/namespaces/keys/secrets/pull"}}]
    reading = policy("reading", "Service", context=key, validate={"deny": {}})
    with having(cluster, calling, reading, policy("cloning", "Widget", generate=clone)):
        exported = journey.take_step(1)
        lacking = failures(journey.verify())["files"]
    assert exported.code == 1
    assert "ClusterPolicy calling is not supported" in lacking
    assert "ClusterPolicy cloning needs the Secrets */pull" in lacking
    folder = journey.folder / "admission"
    (unsupported,) = (folder / "unsupported").iterdir()
    assert "apiCall.service" in unsupported.read_text().splitlines()[0]
    assert yaml.safe_load(unsupported.read_text())["spec"] == calling["spec"]
    assert journey.settings()["allowSecrets"] == ["keys/pull", "ops/pull"]
    migrated = journey.settings()["policy-background"]["migratedPolicies"]
    assert migrated == ["calling", "cloning", "default-deny"]
    assert '# - "*/pull"' in (journey.folder / SETTINGS).read_text()
    assert journey.admitctl("policies", "--settings", SETTINGS).code == 0
    assert "exists already" in journey.take_step(1).stderr


def test_verify_fails_for_each_thing_that_would_be_lost(journey, cluster):
    journey.take_step(1)
    assert "not deployed: " in failures(journey.verify())["rules"]

    lenient = {"exemptions": [{"reason": "ours", "namespaces": ["shop"]}]}
    lenient["policy-validate"] = {"modes": {"no-privileged": "audit"}}
    (journey.folder / "more.yaml").write_text(json.dumps(lenient))
    found = failures(journey.verify("--settings", "more.yaml"))
    assert "exemptions[3] of the settings lets through more" in found["files"]
    assert "`deny` in the engine, and `audit` here: no-privileged/containers" in found["rules"]

    results = cluster.api.get(REPORT)["results"]
    swapped = [results[0] | {"result": "fail"}, results[1] | {"result": "pass"}]
    cluster.api.patch(REPORT, {"results": swapped})
    cluster.api.patch(f"{POLICIES}/require-owner", {"spec": {"applyRules": "One"}})
    expiring = objects.manifest("v1", "ConfigMap", "scratch", "shop")
    expiring["metadata"]["labels"] = {TTL: "2d"}
    with having(cluster, expiring, policy("newer", "Service", validate={"deny": {}})):
        verified = journey.verify()
        (journey.folder / "admission/policies/ttl.yaml").write_text(verified.stdout.split("---")[1])
        assert "cleanup" not in failures(journey.verify())
    cluster.api.patch(REPORT, {"results": results})
    assert_honours_the_ttl_label(journey)
    cluster.api.patch(f"{POLICIES}/require-owner", {"spec": {"applyRules": None}})

    found = failures(verified)
    assert "Pod shop/web: no-privileged/containers passes here" in found["results"]
    assert "Pod shop/web: require-owner/label passes in the engine" in found["results"]
    assert "ClusterPolicy newer is not among the files" in found["files"]
    assert "spec.applyRules" in found["files"]
    assert "ConfigMap shop/scratch" in found["cleanup"]


def test_verify_fails_for_background_work_that_would_be_lost_or_repeated(journey, cluster):
    copy = {"apiVersion": "v1", "kind": "ConfigMap", "name": "copy", "namespace": "shop"}
    copy |= {"synchronize": True, "clone": {"namespace": "kyverno", "name": "kyverno"}}
    append = "[{op: add, path: /imagePullSecrets/-, value: {name: pull}}]"
    accounts = {"targets": [{"apiVersion": "v1", "kind": "ServiceAccount"}]}
    scanning = policy("scanning", "Service", validate={"deny": {}})
    scanning["spec"]["admission"] = False
    with having(
        cluster,
        policy("backfill", "ClusterPolicy", generate=copy),
        policy("copying", "Widget", generate=copy),
        policy("appending", "Widget", mutate=accounts | {"patchesJson6902": append}),
        scanning,
    ):
        assert "no ClusterPolicy is left to trigger it" in journey.take_step(1).stdout
        verified = journey.verify()
    found = failures(verified)
    assert "backfill/only has generated would be deleted with its trigger" in found["generated"]
    assert "copying/only clones from the namespace kyverno" in verified.stdout
    assert "appending/only appends to a list" in found["mutations"]
    assert re.search("not deployed: .*scanning/only", found["rules"])
    assert "some reach a system namespace" in verified.stdout


def test_verify_fails_for_a_ttl_label_that_the_cleanup_policy_does_not_reach(journey, cluster):
    namespaces = ["kube-public", "lab", "lambda-admission", "shop"]
    if not cluster.api.exists(objects.namespace("lambda-admission")):
        cluster.load(objects.namespace("lambda-admission"))
    expiring = [objects.manifest("v1", "ConfigMap", "scratch", it) for it in namespaces]
    for it in expiring:
        it["metadata"]["labels"] = {TTL: "2d"}
    journey.take_step(1)
    with having(cluster, *expiring):
        printed = journey.verify().stdout.split("---")[1]
        (journey.folder / "admission/policies/ttl.yaml").write_text(printed)
        unreached = failures(journey.verify())["cleanup"]
    assert re.findall(r"(\S+)/scratch", unreached) == ["kube-public", "lab", "lambda-admission"]


def test_verify_finds_controllers_of_any_name_or_fails(journey, cluster):
    api, deployments = cluster.api, "/apis/apps/v1/namespaces/kyverno/deployments"
    originals = api.get(deployments)["items"]

    def named(prefix):
        for it in originals:
            name = it["metadata"]["name"].replace("kyverno", prefix)
            spec = json.loads(json.dumps(it["spec"]).replace("kyverno:", f"{prefix}:"))
            yield objects.manifest("apps/v1", "Deployment", name, "kyverno", spec=spec)

    journey.take_step(1)
    api.delete(deployments)
    unseen = failures(journey.verify())
    with having(cluster, *named("guard")):
        renamed = journey.verify()
    cluster.load(*named("kyverno"))
    assert "Kyverno's Deployments were not found" in unseen["generated"]
    assert "kubectl scale deployment guard-background-controller" in renamed.stdout


def test_verify_fails_for_a_file_that_turns_autogen_off(journey):
    journey.take_step(1)
    file = journey.folder / "admission/policies/ClusterPolicy_no-privileged.yaml"
    changed = yaml.safe_load(file.read_text())
    changed["metadata"]["annotations"]["pod-policies.kyverno.io/autogen-controllers"] = "none"
    write(file, [changed])
    assert "autogen-controllers" in failures(journey.verify())["files"]


def test_the_whole_journey(journey, cluster):
    api = cluster.api
    generated = api.get(network_policy("shop"))

    with journey.with_steady_writes():
        exported = journey.take_step(1)
        assert exported.code == 0, exported
        assert "Helm release kyverno/guardrails" in exported.stdout
        assert "ignored: PolicyException shop/everything" in exported.stdout
        notes = [it for it in exported.stdout.splitlines() if " reaches " in it]
        assert notes == [
            "note: no-privileged/containers reaches kube-public, where nothing is checked here"
        ]
        assert "kyverno" not in json.dumps(journey.settings()["excludeResources"])

        journey.take_step(2)
        api.create(objects.namespace("meanwhile"))
        unchanged = api.post(pod("new"), dry_run=True).checked()
        assert "spot" not in json.dumps(unchanged)
        verified = journey.take_step(3)
        found = failures(verified)
        assert set(found) == {"mode", "mutations", "generated"}, verified
        assert "not enforcing yet" in found["mode"]
        assert found["mutations"].startswith("add-toleration/spot changes Pod shop/web again")
        assert "add-toleration/label" not in found["mutations"]
        assert "2 agree, 0 differ" in verified.stdout
        assert not api.exists(network_policy("meanwhile"))

        assert failures(journey.take_step(4)) == {}
        journey.remove_the_stand_in()
        doctor = journey.take_step(5)
        assert doctor.code == 0, doctor

    assert "privileged containers are not allowed" in denial_of_a_bare_replica_set(cluster)
    assert api.post(pod("debugger", privileged=True), dry_run=True).ok
    assert api.post(pod("anything", "lab", privileged=True), dry_run=True).ok
    tolerations = api.post(pod("new"), dry_run=True).checked()["spec"]["tolerations"]
    assert [it["key"] for it in tolerations].count("spot") == 1

    wait_for(lambda: api.exists(network_policy("meanwhile")), "what was due since the export")
    assert api.get(generated)["metadata"]["uid"] == generated["metadata"]["uid"]
    api.delete(generated)
    wait_for(lambda: api.exists(generated), "the adopted object to be restored")

    with having(cluster, policy("forgotten", "Service", validate={"deny": {}})):
        for flags in (["--settings", SETTINGS], []):
            assert (
                "ClusterPolicy forgotten is in the cluster"
                in journey.admitctl("doctor", *flags).stdout
            )
    assert "PolicyException shop/everything is in the cluster" in doctor.stdout
    assert "debugger" not in doctor.stdout
