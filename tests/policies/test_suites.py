"""Each key of Kyverno's test files has its effect in `admitctl test`, or is named as an error."""

import pytest

from harness import admitctl, objects
from policies.writing import config, kyverno, rule, write

CONFIG = config("c")
LIVE = objects.namespace("default") | {"metadata": {"name": "default", "labels": {"Tier": "live"}}}
MICE = objects.manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "mice.zoo.example",
    spec={
        "group": "zoo.example",
        "scope": "Cluster",
        "names": {"kind": "Mouse", "plural": "mice"},
        "versions": [{"name": "v1"}],
    },
)


@pytest.fixture
def run(tmp_path):
    """Runs a suite in which the policy is expected to fail, so that a skip shows too."""

    def run(policy, objects=(CONFIG,), result=None, files=None, **keys):
        files = {"p.yaml": [policy], "o.yaml": objects} | (files or {})
        for name, documents in files.items():
            write(tmp_path / name, documents)
        results = [{"policy": "p", "kind": objects[0]["kind"], "result": "fail"} | (result or {})]
        test = {"policies": ["p.yaml"], "resources": ["o.yaml"], "results": results} | keys
        return admitctl("test", write(tmp_path / "kyverno-test.yaml", [test]), check=False)

    return run


def fails_if(condition, on=None, **more):
    return kyverno("p", f"!({condition})", on=on or rule(), **more)


@pytest.mark.parametrize(
    "keys",
    [
        {"values": {"namespaces": [LIVE]}},
        {"values": {"namespaceSelector": [{"name": "default", "labels": {"Tier": "live"}}]}},
        {"context": "cluster.yaml"},
        {"clusterResources": ["cluster.yaml"]},
    ],
    ids=str,
)
def test_a_namespace_has_its_labels(run, keys):
    policy = fails_if("true", match={"namespaceSelector": {"matchLabels": {"Tier": "live"}}})
    assert run(policy, files={"cluster.yaml": [{"spec": {"resources": [LIVE]}}]}, **keys).code == 0


@pytest.mark.parametrize("operation", ["UPDATE", "DELETE"])
def test_a_result_or_the_values_choose_the_operation(run, operation):
    policy = fails_if(f"request.operation == '{operation}' && oldObject.metadata.name == 'c'")
    assert run(policy).code == 1
    assert run(policy, result={"operation": operation}).code == 0
    own = {"name": "p", "resources": [{"name": "c", "values": {"request.operation": operation}}]}
    assert run(policy, values={"policies": [own]}).code == 0


def test_lookups_find_the_cluster_resources_by_their_crds_plurals(run):
    cluster = {
        "crds": ["crd.yaml"],
        "resources": [objects.manifest("zoo.example/v1", "Mouse", "m")],
    }
    files = {"cluster.yaml": [{"kind": "ClusterResource", "spec": cluster}], "crd.yaml": [MICE]}
    policy = fails_if("size(dyn(resource.List('zoo.example/v1', 'mice', '')).items) == 1")
    assert run(policy, files=files, clusterResources=["cluster.yaml"]).code == 0


@pytest.mark.parametrize("key", ["policies", "resources"])
def test_a_crd_gives_the_plural(run, key):
    policy = fails_if("true", on=rule("mice", "zoo.example"))
    mouse = [objects.manifest("zoo.example/v1", "Mouse", "m")]
    assert "add its CRD" in run(policy, mouse).stdout
    keys = {key: [{"policies": "p.yaml", "resources": "o.yaml"}[key], "crd.yaml"]}
    assert run(policy, mouse, files={"crd.yaml": [MICE]}, **keys).code == 0


def test_the_user_has_a_uid_and_extras(run):
    user = {"userInfo": {"uid": "7", "extra": {"Scopes": ["a"]}}, "clusterRoles": ["view"]}
    policy = fails_if("request.userInfo.uid == '7' && request.userInfo.extra.Scopes == ['a']")
    assert run(policy, files={"u.yaml": [user]}, userinfo="u.yaml").code == 0


def test_resource_specs_choose_the_objects(run):
    both, policy = [config("c"), config("c", "shop")], fails_if("request.namespace == 'shop'")
    chosen = {"resourceSpecs": [{"kind": "ConfigMap", "namespace": "shop", "name": "c"}]}
    assert "1 passed, 0 failed" in run(policy, both, chosen).stderr


def test_the_values_send_a_kind_to_a_subresource(run):
    mapping = {
        "subresource": {"name": "pods/eviction", "kind": "Eviction", "group": "policy"},
        "parentResource": {"name": "pods", "kind": "Pod", "version": "v1"},
    }
    eviction = [objects.manifest("policy/v1", "Eviction", "web")]
    policy = fails_if("true", on=rule("pods/eviction"))
    assert run(policy, eviction, values={"subresources": [mapping]}).code == 0


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"userInfos": "u.yaml"}, "userInfos: unknown field"),
        ({"result": {"Operaton": "DELETE"}}, "results[0].Operaton: unknown field"),
        ({"result": {"operation": "PATCH"}}, "results[0].operation: unknown variant"),
        ({"values": {"namespaceSelectors": []}}, "values.namespaceSelectors: unknown field"),
        ({"variables": "x.yaml"}, "x.yaml:3: misSpelt: unknown field"),
        ({"userinfo": "x.yaml"}, "x.yaml:3: misSpelt: unknown field"),
        ({"context": "x.yaml"}, "x.yaml:3: misSpelt: unknown field"),
        ({"clusterResources": ["x.yaml"]}, "x.yaml:3: misSpelt: unknown field"),
        ({"checks": [{"assert": {}}]}, "checks: it is not supported"),
        ({"result": {"generatedResource": "x.yaml"}}, "generatedResource: it is not supported"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_key_that_would_have_no_effect_is_named(run, keys, said):
    result = run(fails_if("true"), files={"x.yaml": [{"misSpelt": 1}]}, **keys)
    assert result.code == 2
    assert said in result.stderr
