"""`excludeResources`, and exemptions by a Namespace's labels, wherever a policy runs."""

import json

import pytest

from harness import POLICIES, admitctl, objects
from harness.api import object_path
from policies.writing import config, kyverno, rule, write

DENIES = kyverno("p", "false", on=rule("configmaps namespaces serviceaccounts/token"))
LABELS = {"open": {"trusted": "yes", "team": "a"}, "half": {"trusted": "yes"}, "shop": {}}
TRUSTED = {"matchLabels": {"trusted": "yes"}}
TEMPLATE = {"spec": {"containers": [{"name": "app", "image": "app:1"}]}}
NO_TEAM = {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}


def namespace(name, labels):
    return objects.namespace(name) | {"metadata": {"name": name, "labels": labels}}


@pytest.fixture(scope="module", autouse=True)
def namespaces(cluster):
    cluster.load(*(namespace(*it) for it in LABELS.items()))


@pytest.fixture(params=["auto", "function"])
def install(request, stack):
    """Gives a function for a write's verdict, which `check` must share."""

    def install(**settings):
        stack.placement, stack.settings = request.param, settings
        stack.run_policies([write(stack.folder / "p.yaml", [DENIES])])
        stack.register(f"--webhook={POLICIES}")
        stack.cluster.await_policies()
        return allows

    def allows(obj):
        answer = stack.cluster.api.post(obj, dry_run=True)
        assert answer.ok or "denied" in answer.body["message"]
        flags = [f"--settings={stack.folder}/settings.json", f"--webhook={POLICIES}"]
        flags += [f"--kubeconfig={stack.cluster.admin_kubeconfig}", *stack.policies]
        checked = admitctl("check", "-", *flags, stdin=json.dumps(obj), check=False)
        assert checked.code == (0 if answer.ok else 1), (checked, answer)
        return answer.ok

    yield install
    stack.unregister()


@pytest.mark.parametrize(
    ("keys", "exempt"),
    [
        ({"namespaceSelector": TRUSTED}, ["open", "half"]),
        ({"namespaceSelector": NO_TEAM, "rules": ["p"]}, ["half", "shop"]),
        ({"namespaceSelector": TRUSTED | NO_TEAM}, ["half"]),
    ],
)
def test_an_exemption_selects_namespaces_by_their_labels(install, keys, exempt):
    allows = install(exemptions=[{"reason": "labelled", **keys}])
    assert [it for it in LABELS if allows(config("c", it))] == exempt
    assert [it for it in LABELS if allows(namespace("new", LABELS[it]))] == exempt


def test_an_excluded_resource_is_seen_by_no_policy(install, stack):
    api = stack.cluster.api
    account = objects.manifest("v1", "ServiceAccount", "robot", "half")
    for where in ("half", "shop"):
        api.post(account | {"metadata": {"name": "robot", "namespace": where}})
    excluded = [
        {"kinds": ["v1/ConfigMap"], "namespaces": ["sh*"], "names": ["kept-*"]},
        "[*/*,open,*]",
        {"kinds": ["ServiceAccount/?*"], "namespaces": ["half"]},
    ]
    allows = install(excludeResources=excluded)
    writes = [("kept-1", "shop"), ("other", "shop"), ("kept-1", "half"), ("other", "open")]
    assert [allows(config(*it)) for it in writes] == [True, False, False, True]
    token = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
    path = f"{object_path(account)}/token"
    assert api.request("POST", path, token).ok
    assert not api.request("POST", path.replace("half", "shop"), token).ok


def test_scans_and_background_rules_leave_out_the_same_objects(cluster, tmp_path):
    for where in LABELS:
        for name in ("kept", "other"):
            cluster.load(objects.manifest("v1", "PodTemplate", name, where, template=TEMPLATE))
    made = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"data": {}}, "generateExisting": True}
    made |= {f: f"{{{{request.object.metadata.{f}}}}}" for f in ("name", "namespace")}
    match = {"any": [{"resources": {"kinds": ["PodTemplate"]}}]}
    rules = [
        {"name": "denies", "match": match, "validate": {"deny": {}}},
        {"name": "generates", "match": match, "generate": made},
    ]
    policy = objects.manifest("kyverno.io/v1", "ClusterPolicy", "p", spec={"rules": rules})
    settings = {
        "builtins": False,
        "exemptions": [{"reason": "labelled", "namespaceSelector": TRUSTED}],
        "excludeResources": [{"kinds": ["PodTemplate"], "names": ["kept"]}],
    }
    flags = ["--policies", write(tmp_path / "p.yaml", [policy])]
    flags += ["--settings", write(tmp_path / "s.yaml", [settings])]
    flags += ["--kubeconfig", cluster.admin_kubeconfig]

    def named(items):
        return [(it["namespace"], it["name"]) for it in items]

    audited = admitctl("audit", "-ojson", *flags, check=False).json()["results"]
    assert named(it for it in audited if not it["allowed"]) == [("shop", "other")]
    admitctl("reconcile", *flags)
    generated = cluster.api.get("/api/v1/configmaps?labelSelector=generate.kyverno.io/policy-name")
    assert named(it["metadata"] for it in generated["items"]) == [("shop", "other")]
