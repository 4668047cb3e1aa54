"""What a real API server sends to classic rules, whose kinds are not resources."""

import pytest

from harness import POLICIES, objects
from policies.writing import write

RBAC = "rbac.authorization.k8s.io/v1"
MICE = "/apis/example.com/v1/namespaces/default/mice"


def denying(name, resources):
    """It takes a lookup, and so runs in the function."""
    filters = {"match": {"resources": resources}, "exclude": {"clusterRoles": ["operator"]}}
    rule = {"name": "r", "validate": {"deny": {}}, **filters}
    spec = {"validationFailureAction": "Enforce", "rules": [rule]}
    return objects.manifest("kyverno.io/v1", "ClusterPolicy", name, spec=spec)


def mouse_definition():
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Mouse", "plural": "mice"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    kind = "CustomResourceDefinition"
    return objects.manifest("apiextensions.k8s.io/v1", kind, "mice.example.com", spec=spec)


@pytest.fixture(scope="module")
def api(stack, tmp_path_factory):
    live = objects.namespace("live")
    live["metadata"]["labels"] = {"stage": "live"}
    binding = objects.manifest(RBAC, "ClusterRoleBinding", "ann")
    binding["roleRef"] = {"kind": "ClusterRole", "name": "operator"}
    binding["subjects"] = [{"kind": "User", "name": "ann"}]
    stack.cluster.load(mouse_definition(), live, binding, objects.deployment("web"))
    selector = {"matchLabels": {"stage": "live"}}
    policies = [
        denying("mice", {"kinds": ["Mouse"]}),
        denying("scale", {"kinds": ["Deployment/scale"]}),
        denying("frozen", {"kinds": ["*"], "namespaceSelector": selector}),
    ]
    stack.placement = "auto"
    stack.run_policies([write(tmp_path_factory.mktemp("classic") / "policies.yaml", policies)])
    stack.register(f"--webhook={POLICIES}")
    stack.cluster.await_permission(
        verb="list", group="rbac.authorization.k8s.io", resource="clusterrolebindings"
    )
    return stack.cluster.api


def refusal(answer):
    return "" if answer.ok else answer.body["message"]


def config_map(namespace):
    return objects.manifest("v1", "ConfigMap", "a", namespace)


def test_a_kind_is_seen_whatever_its_plural(api):
    mouse = objects.manifest("example.com/v1", "Mouse", "jerry", "default")
    assert "\nmice:\n" in refusal(api.request("POST", MICE, mouse))


def test_a_subresource_is_seen_and_a_cluster_role_is_looked_up(api):
    def scale(user):
        path = "/apis/apps/v1/namespaces/default/deployments/web/scale?dryRun=All"
        patch, form = {"spec": {"replicas": 5}}, "application/merge-patch+json"
        return refusal(api.impersonating(user).request("PATCH", path, patch, form))

    assert "\nscale:\n" in scale("bob")
    assert scale("ann") == ""


def test_a_wildcard_goes_by_the_namespace_and_spares_replica_sets(api):
    assert "\nfrozen:\n" in refusal(api.post(config_map("live"), dry_run=True))
    assert refusal(api.post(config_map("default"), dry_run=True)) == ""
    replica_set = objects.deployment("web", "live") | {"kind": "ReplicaSet"}
    assert refusal(api.post(replica_set, dry_run=True)) == ""


def test_an_unknown_plural_sends_no_other_kind_to_the_function(api, stack):
    mouse = objects.manifest("example.com/v1", "Mouse", "jerry", "default")
    with stack.gateway.down():
        assert "failed calling webhook" in refusal(api.request("POST", MICE, mouse))
        assert refusal(api.post(config_map("default"), dry_run=True)) == ""
