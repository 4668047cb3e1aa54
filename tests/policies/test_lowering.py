"""Classic rules inside a real API server, by `manifests` and by `convert`."""

import re

import pytest
import yaml

from harness import POLICIES, ROOT, admitctl, objects, wait_for
from harness.api import object_path
from policies.writing import label_rules, write

FILE = ROOT / "tests/policies/lowered.yaml"
POD_SECURITY = ROOT / "examples/classic/pod-security"
STANDARD = """
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: standard}
spec:
  rules:
    - name: restricted
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {failureAction: Enforce, podSecurity: {level: restricted, version: latest}}
"""


def labelled(obj, **labels):
    return obj | {"metadata": obj["metadata"] | {"labels": labels}}


def config_map(name):
    return objects.manifest("v1", "ConfigMap", name, "default")


def annotated(name, annotations):
    found = objects.manifest("v1", "ServiceAccount", name, "default")
    found["metadata"]["annotations"] = annotations
    return found


def pod(name, namespace, **images):
    containers = [{"name": key, "image": it} for key, it in images.items()]
    return objects.manifest("v1", "Pod", name, namespace, spec={"containers": containers})


def restricted_pod(namespace="default", containers=1, variables=0, **security):
    context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}} | security
    env = [{"name": f"V{it}", "value": "x" * 100} for it in range(variables)]
    found = pod("web", namespace, **{f"c{it}": "nginx:1" for it in range(containers)})
    for it in found["spec"]["containers"]:
        it |= {"securityContext": context, "env": env}
    profile = {"type": "RuntimeDefault"}
    found["spec"]["securityContext"] = {"runAsNonRoot": True, "seccompProfile": profile}
    return found


def privileged_pod(namespace="default"):
    return restricted_pod(namespace, privileged=True, allowPrivilegeEscalation=True)


def workload(name, namespace, like):
    found = objects.deployment(name, namespace)
    found["spec"]["template"]["spec"] = like["spec"]
    return found


def create(obj):
    return lambda api: api.post(obj, dry_run=True)


def patch(path, change):
    return lambda api: api.request(
        "PATCH", f"{path}?dryRun=All", change, "application/merge-patch+json"
    )


def request(method, path):
    return lambda api: api.request(method, path)


RUNNING = "/api/v1/namespaces/shop/pods/running"
DEBUG = {"name": "debug", "image": "busybox"}
UNTAGGED = "/api/v1/namespaces/shop/pods/untagged"
SCALE = "/apis/apps/v1/namespaces/default/deployments/scaled/scale"
HELD = "/api/v1/namespaces/default/configmaps/held"
# Each write, and what both places must say of it. An empty text is for one that is allowed.
WRITES = [
    (create(annotated("text-1", {"in": "x", "a.b": "(a+)[x]yy.z"})), ""),
    (create(annotated("text-2", {"a.b": "aax.z"})), "rule awkward failed"),
    (create(annotated("text-4", {"in": '") && ("\\'})), "rule awkward failed"),
    (create(annotated("text-3", {"a.b": "(a+)[x]yyzz"})), 'Say "no" + '),
    (create(labelled(config_map("variables-1"), tier="gold")), ""),
    (
        create(labelled(config_map("variables-2"), tier="tin")),
        'variables-2 in default has 1 labels, ["tier"], and not one of ["gold","silver"]; '
        "its tier is tin",
    ),
    (create(labelled(config_map("variables-3"), other="")), "failed to resolve"),
    (create(labelled(config_map("nested-1"), version="v1")), ""),
    (create(config_map("nested-2")), "No version."),
    (create(pod("a", "shop", app="a:1", log="b:1")), ""),
    (
        create(pod("a", "shop", app="a:1", log="b", more="c")),
        "validation failure: validation error: The container log has no tag. rule image failed",
    ),
    (create(workload("a", "shop", pod("a", "shop", app="a"))), "rule autogen-image failed"),
    (create(pod("a", "shop", log="b:1")), ""),
    (create(pod("a", "shop", log="b:1", app="a:1")), "The app comes first."),
    (create(workload("a", "shop", pod("a", "", log="b:1", app="a:1"))), "The app comes first."),
    (
        patch(f"{RUNNING}/ephemeralcontainers", {"spec": {"ephemeralContainers": [DEBUG]}}),
        "The container debug has no tag",
    ),
    # A violation that was there before is allowed, unless the rule is for a subresource.
    (patch(UNTAGGED, {"metadata": {"labels": {"a": "b"}}}), ""),
    (patch(f"{UNTAGGED}/ephemeralcontainers", {"spec": {"ephemeralContainers": [DEBUG]}}), ""),
    (patch(SCALE.replace("scaled", "large"), {"spec": {"replicas": 6}}), "Too many."),
    (create(objects.manifest("v1", "ServiceAccount", "a", "default")), ""),
    (create(objects.manifest("v1", "ServiceAccount", "a", "shop")), "rule owner failed"),
    (create(objects.namespace("other")), ""),
    (create(objects.namespace("team-a")), "validation error: rule namespace failed"),
    (patch(SCALE, {"spec": {"replicas": 5}}), ""),
    (patch(SCALE, {"spec": {"replicas": 6}}), "Too many. rule scale failed"),
    (request("POST", f"{RUNNING}/exec?stdout=true&command=sh"), "No shell in running."),
    (request("DELETE", f"{RUNNING}?dryRun=All"), "Keep running."),
    (request("DELETE", f"{HELD}?dryRun=All"), ""),
    (patch(HELD, {"metadata": {"finalizers": ["a.io/a"]}}), ""),
    (patch(HELD, {"data": {"a": "b"}}), "No finalizers."),
]


@pytest.fixture(scope="module")
def standards(stack, tmp_path_factory):
    """The Pod Security policies. The cluster already has objects that violate them."""
    held = config_map("held")
    held["metadata"]["finalizers"] = ["a.io/a", "a.io/b"]
    large = objects.deployment("large")
    large["spec"]["replicas"] = 7
    stack.unregister()
    stack.cluster.load(
        labelled(objects.namespace("shop"), tier="prod"),
        objects.namespace("legacy"),
        labelled(pod("running", "shop", app="a:1"), keep="true"),
        pod("untagged", "shop", app="a"),
        objects.deployment("scaled"),
        large,
        held,
    )
    standard = write(tmp_path_factory.mktemp("policy") / "p.yaml", [yaml.safe_load(STANDARD)])
    return [POD_SECURITY, standard]


@pytest.fixture(autouse=True)
def clean_up(stack, standards):
    yield
    stack.placement = "auto"
    stack.unregister()


def deploy(stack, paths, placement):
    stack.placement = placement
    stack.run_policies(paths)
    stack.register(f"--webhook={POLICIES}")


@pytest.mark.parametrize("placement", ["function", "auto"])
def test_both_places_give_the_same_verdicts_and_messages(stack, placement):
    deploy(stack, [FILE], placement)
    heading = "was blocked due to" if placement == "function" else "ValidatingAdmissionPolicy"
    for send, expected in WRITES:
        answer = send(stack.cluster.api)
        said = "" if answer.ok else re.sub(r"\n {4,}", " ", answer.body["message"])
        assert bool(said) == bool(expected), (expected, said)
        assert not said or (expected in said and heading in said), (expected, said)


def test_pod_security_needs_no_endpoint_and_fits_the_cost_limit(stack, standards):
    deploy(stack, standards, "auto")
    api = stack.cluster.api
    with stack.gateway.down():
        api.post(restricted_pod(containers=50, variables=100), dry_run=True).checked()
        assert "denied request" in api.post(privileged_pod(), dry_run=True).body["message"]
        deployment = workload("web", "default", restricted_pod(runAsUser=0))
        assert re.search("rule '?autogen-", api.post(deployment, dry_run=True).body["message"])


@pytest.mark.parametrize("installer", ["deploy", "apply", "apply --server-side"])
def test_a_rule_that_shares_a_native_policy_is_disabled_by_itself(stack, installer, tmp_path):
    cluster, labels = stack.cluster, ["team", "tier", "cost"]

    def ctl(*args, check=True):
        return admitctl(*args, "--kubeconfig", cluster.admin_kubeconfig, check=check)

    def install(*rules):
        files = [
            "--webhook",
            POLICIES,
            "--policies",
            write(tmp_path / "p.yaml", [label_rules(*rules)]),
        ]
        if installer == "deploy":
            ctl("deploy", "--yes", *files)
        else:
            cluster.kubectl.apply(admitctl("manifests", *files).stdout, *installer.split()[1:])

    def required():
        cluster.await_policies()
        rows = ctl("status", "-ojson").json()["clusters"][0]["entries"]
        assert not any(it["edited"] for it in rows)
        denied = set()
        for label in labels:
            others = {it: "x" for it in labels if it != label}
            made = labelled(objects.manifest("v1", "ConfigMap", "a", "shop"), **others)
            if not (answer := cluster.api.post(made, dry_run=True)).ok:
                assert f"rule {label} failed" in answer.body["message"]
                denied.add(label)
        assert {f"labels/{it}" for it in denied} == {
            it["policy"] for it in rows if not it["disabled"]
        }
        return denied

    install("team", "tier")
    ctl("disable", "--policy=labels/team", "--watch=0")
    assert required() == {"tier"}
    install("cost", "team", "tier")
    assert len(cluster.kubectl.get("validatingadmissionpolicies")["items"]) == 1
    assert required() == {"cost", "tier"}
    assert "labels/team is disabled in labels" in ctl("doctor", check=False).stdout

    ctl("disable", "--policy=labels", "--watch=0")
    assert required() == set()
    ctl("enable", "--policy=labels/team")
    assert required() == {"team"}
    ctl("enable")
    assert required() == set(labels)


def test_converted_policies_keep_every_exclusion(stack, standards, tmp_path):
    cluster = stack.cluster
    cluster.start_controllers()
    old = cluster.api.create(workload("old", "default", privileged_pod()))
    replica_sets = "/apis/apps/v1/namespaces/default/replicasets"

    def replicas():
        found = cluster.api.get(replica_sets)["items"]
        return sorted(it["status"]["replicas"] for it in found if "old" in it["metadata"]["name"])

    wait_for(lambda: replicas() == [1], "the ReplicaSet")
    exemption = {"namespaces": ["legacy"], "reason": "it is being moved"}
    settings = write(tmp_path / "settings.yaml", [{"exemptions": [exemption]}])
    flags = [f"--policies={it}" for it in standards]
    cluster.kubectl.apply(admitctl("convert", *flags, f"--settings={settings}").stdout)
    cluster.await_policies()

    allowed = {
        it: cluster.api.post(privileged_pod(it), dry_run=True).ok
        for it in ("default", "kube-system", "legacy")
    }
    assert allowed == {"default": False, "kube-system": True, "legacy": True}
    fixed = workload("old", "default", restricted_pod())
    fixed["spec"]["strategy"] = {"type": "Recreate"}
    cluster.api.request("PUT", object_path(old), fixed).checked()
    wait_for(lambda: replicas() == [0, 1], "the old ReplicaSet to scale down")
