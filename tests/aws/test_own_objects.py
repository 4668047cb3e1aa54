"""admitctl keeps its objects in a namespace of its own, and users' policies cannot stop it."""

import pytest

from aws.registrations import registered
from harness import POLICIES, admitctl, objects, wait_for
from policies.writing import config, rule, vap, write

OURS = "lambda-admission"
EVERY = {"objectSelector": {}}
HAS_TEAM = "object.metadata.?labels.?team.hasValue()"
WRITES = rule("configmaps namespaces", operations="CREATE UPDATE")
RBAC = rule("*", "rbac.authorization.k8s.io", "CREATE UPDATE")


@pytest.fixture(scope="module")
def managed(bare_cluster):
    """Like GKE Autopilot, it refuses writes in kube-system, and wildcards that cover Nodes."""
    in_system = {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}
    is_narrow = (
        "!r.resources.exists(it, it.startsWith('*')) || !r.apiGroups.exists(it, it in ['', '*'])"
    )
    bare_cluster.load(
        *vap(
            "managed-namespaces",
            "object.metadata.name.startsWith('marker')",
            on=rule(operations="CREATE UPDATE"),
            match=EVERY | {"namespaceSelector": in_system},
        ),
        *vap(
            "narrow-webhooks",
            f"object.?webhooks.orValue([]).all(w, w.rules.all(r, {is_narrow}))",
            on=rule("*", "admissionregistration.k8s.io", "CREATE UPDATE"),
            match=EVERY,
        ),
    )
    bare_cluster.await_policies()
    return bare_cluster


@pytest.fixture
def files(tmp_path):
    path = tmp_path / "policies.yaml"
    return lambda *documents: ("--webhook", POLICIES, "--policies", write(path, documents))


def ctl(cluster, *args):
    return admitctl(*args, "--kubeconfig", cluster.admin_kubeconfig, check=False)


def is_allowed(api, obj):
    return api.post(obj, dry_run=True).ok


def test_only_our_own_objects_are_exempt(managed, files):
    given = files(*vap("team", HAS_TEAM, on=WRITES, match=EVERY))
    for args in ([*given, "--yes"], given, ["--webhook", POLICIES]):
        result = ctl(managed, "deploy", *args)
        assert result.code == 0, result.stderr
    kept = managed.kubectl.get("configmaps", "-A", f"-lapp.kubernetes.io/name={OURS}")["items"]
    assert [(it["metadata"]["namespace"], it["metadata"]["name"]) for it in kept] == [
        (OURS, f"{OURS}-policies")
    ]
    assert OURS not in ctl(managed, "audit", *given).stdout

    def forged(name, namespace=OURS):
        copy = objects.manifest("v1", "ConfigMap", name, namespace)
        copy["metadata"]["labels"] = kept[0]["metadata"]["labels"]
        return copy

    managed.kubectl("create", "clusterrole", "writer", "--verb=create", "--resource=configmaps")
    managed.kubectl("create", "clusterrolebinding", "writer", "--clusterrole=writer", "--user=eve")
    eve = managed.api.impersonating("eve", "tenants")
    mine = forged(f"{OURS}-mutations")
    assert is_allowed(managed.api, mine)
    wait_for(lambda: "'team'" in eve.post(mine, dry_run=True).body["message"], "the denial")
    assert not is_allowed(managed.api, forged(f"{OURS}-other"))
    assert not is_allowed(managed.api, forged(f"{OURS}-mutations", "default"))
    assert not is_allowed(managed.api, objects.namespace(f"{OURS}-2"))
    for command in (["disable", "--watch=0"], ["enable"], ["deploy", "--remove"]):
        result = ctl(managed, *command)
        assert result.code == 0 and "warning" not in result.stderr, result.stderr


def test_a_function_that_is_down_does_not_stop_the_deploy_that_replaces_it(managed, account, files):
    looks_up = "resource.Get('v1', 'services', 'default', 'absent') != null"
    in_function = vap("down", looks_up, match=EVERY | {"resourceRules": [WRITES, RBAC]})
    access = ("--lookup-kubeconfig", managed.reader_kubeconfig)
    account.run("deploy", *files(*in_function), *access, "--yes")
    del account.gateway.routes[POLICIES]
    assert "failed calling webhook" in managed.api.post(config("x"), dry_run=True).body["message"]
    account.run("deploy", *files(*vap("native", "false")))
    assert registered(managed) == {} and not is_allowed(managed.api, config("native"))
    account.run("deploy", "--remove")


def test_a_policy_that_has_lost_its_parameter_does_not_stop_the_deploy_that_drops_it(
    managed, files
):
    kind = {"apiVersion": "v1", "kind": "ServiceAccount"}
    reference = {"name": "p", "namespace": "default", "parameterNotFoundAction": "Deny"}
    managed.load(parameter := objects.manifest("v1", "ServiceAccount", "p", "default"))
    broken = vap("broken", "true", match=EVERY, paramKind=kind, bind={"paramRef": reference})
    assert ctl(managed, "deploy", *files(*broken)).code == 0
    managed.api.delete(parameter)
    wait_for(lambda: not is_allowed(managed.api, config("x")), "the lock-out")
    result = ctl(managed, "deploy", *files(*vap("other", "true")))
    assert result.code == 0, result.stderr
    assert ctl(managed, "deploy", "--webhook", POLICIES).stdout == "change nothing\n"
