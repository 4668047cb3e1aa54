"""With a cluster, `check` evaluates the write that `kubectl apply` would make."""

import json

import pytest
import yaml

from harness import admitctl, objects
from policies.writing import KYVERNO, kyverno, rule, write

RBAC = "rbac.authorization.k8s.io/v1"
REDIS = objects.manifest("cache.example/v1", "Redis", "sessions", "default", spec={})
MOUSE = objects.manifest("cache.example/v1", "Mouse", "jerry", "default", spec={})


def crd(kind, plural):
    spec = {"type": "object", "properties": {"size": {"type": "integer", "default": 3}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    spec = {
        "group": "cache.example",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    name = f"{plural}.cache.example"
    return objects.manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def mutation(expression, resources):
    body = {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}
    constraints = {"resourceRules": [rule(resources, operations="CREATE UPDATE")]}
    spec = {"matchConstraints": constraints, "mutations": [body]}
    return objects.manifest(KYVERNO, "MutatingPolicy", "m", spec=spec)


@pytest.fixture
def check(tmp_path):
    def check(policies, documents, *flags):
        files = (write(tmp_path / "o.yaml", documents), "--policies", tmp_path / "p.yaml")
        write(tmp_path / "p.yaml", policies)
        return admitctl("check", *files, *flags, check=False)

    return check


def workload(**spec):
    deployment = objects.deployment("web")
    return deployment | {"spec": deployment["spec"] | spec}


def service(*ports):
    spec = {"type": "NodePort", "ports": [{"name": f"p{it}", "port": it} for it in ports]}
    return objects.manifest("v1", "Service", "web", "default", spec=spec)


def role(verb):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]}]
    return objects.manifest(RBAC, "ClusterRole", "team:a b", rules=rules)


def secret(name, **texts):
    return objects.manifest("v1", "Secret", name, "default", stringData=texts)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (workload(), workload(strategy={"type": "Recreate"})),
        (service(80, 81), service(80)),
        (role("get"), role("list")),
        (secret("keys", a="1", b="2"), secret("keys", a="3")),
    ],
    ids=lambda it: it["kind"],
)
def test_an_object_that_exists_is_an_update(cluster, kubectl, check, old, new):
    stored = kubectl.apply(old, "-ojson").json()
    kubectl("annotate", "-f", "-", "others=stays", stdin=old)
    theirs = kubectl.apply(new, "--dry-run=server", "-ojson").json()
    body = [key for key in theirs if key != "metadata"]
    same = [f"object.{key} == {json.dumps(theirs[key])}" for key in body]
    same += [
        f"oldObject.metadata.uid == '{stored['metadata']['uid']}'",
        f"object.metadata.?generation.orValue(0) == {theirs['metadata'].get('generation', 0)}",
        "object.metadata.annotations.others == 'stays'",
    ]
    policy = kyverno("same", *same, on=rule("* secrets", "*"))
    result = check([policy], [new], "--kubeconfig", cluster.admin_kubeconfig, "--strict")
    assert result.code == 0, result


def test_an_object_that_cannot_be_read_is_not_checked(cluster, check):
    policy = kyverno("p", "true", on=rule("secrets"))
    flags = ("--kubeconfig", cluster.kubeconfig("nobody"), "-ojson")
    (result,) = check([policy], [secret("hidden")], *flags).json()["results"]
    assert result["allowed"] is None
    assert "forbidden" in result["messages"][0]


def test_what_is_printed_holds_nothing_from_the_cluster(cluster, check):
    cluster.load(secret("shared", theirs="hunter2"))
    label = mutation(
        "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': 'b'}}]", "secrets"
    )
    new = secret("shared", mine="1")
    flags = ("--kubeconfig", cluster.admin_kubeconfig, "--print-mutated")
    printed = yaml.safe_load(check([label], [new], *flags).stdout)
    assert printed == new | {"metadata": new["metadata"] | {"labels": {"a": "b"}}}


def test_a_mutation_of_what_only_the_api_server_adds_reaches_the_validations(check):
    removal = mutation("[JSONPatch{op: 'remove', path: '/data/password'}]", "secrets")
    policy = kyverno("p", "object.data == {'user': 'YQ=='}", on=rule("secrets"))
    assert check([removal, policy], [secret("s", user="a", password="b")]).code == 0


@pytest.mark.parametrize("source", ["input", "policies", "cluster"])
def test_a_crd_gives_the_plural_and_the_defaults(cluster, check, source):
    policies = [kyverno("p", "object.spec.size < 3", on=rule("mice", "cache.example"))]
    documents, flags = [MOUSE], ["-ojson"]
    if source == "cluster":
        cluster.kubectl.apply(crd("Mouse", "mice"))
        cluster.kubectl("wait", "--for=condition=Established", "crd/mice.cache.example")
        flags += ["--kubeconfig", cluster.admin_kubeconfig]
    else:
        (documents if source == "input" else policies).append(crd("Mouse", "mice"))
    (result,) = check(policies, documents, *flags).json()["results"]
    assert (result["allowed"], result["warnings"]) == (False, [])
    assert "no such key" not in result["messages"][0]


@pytest.mark.parametrize("others", [[], [kyverno("all", "true", on=rule("*", "*"))]])
def test_an_irregular_plural_is_evaluated_or_reported_as_not_checked(check, others):
    policies = [kyverno("p", "false", on=rule("redis mice", "cache.example")), *others]
    redis, mouse = check(policies, [REDIS, MOUSE], "-ojson").json()["results"]
    assert (redis["allowed"], mouse["allowed"]) == (False, None)
    assert "add its CRD" in mouse["messages"][0]
    assert check(policies, [MOUSE], "--strict").code == 2


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("kind: Deployment", "kind: DEPLOYMENT"),
        ("kind: Deployment", "kind: deployment"),
        ("kind: Deployment", "kind: Deploymnet"),
        ("kind: Deployment", "kind: Deployments"),
        ("kind: Deployment", "kind: Deployment\u200b"),
        ("kind: Deployment", "Kind: Deployment"),
        ("apiVersion: ", "apiVersion: \u00a0"),
        ("apiVersion: ", "apiversion: "),
        ("apiVersion: ", "\u00a0apiVersion: "),
        ("apps/v1", "apps/v1\u00a0"),
        ("apps/v1", "Apps/v1"),
        ("apps/v1", "apps/V1"),
        ("apps/v1", "app/v1"),
        ("apps/v1", "apps/v2"),
        ("apps/v1", "apps.k8s.io/v1"),
        ("apps/v1", "v1"),
    ],
)
def test_a_misspelt_type_is_an_error_as_in_kubectl(kubectl, save, tmp_path, right, wrong):
    file = save(yaml.dump(objects.deployment("web")).replace(right, wrong))
    kubectl.refused("create", "--dry-run=server", "-f", file)
    checked = admitctl("check", file, check=False)
    assert checked.code == 2
    assert f"error: {file}:" in checked.stderr
    write(tmp_path / "p.yaml", [kyverno("p", "true")])
    assert f"{file}:" in admitctl("policies", "--policies", tmp_path, check=False).stderr
