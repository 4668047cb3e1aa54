"""Kyverno's namespaced CEL kinds and `globalContext`, in a real API server."""

from harness import POLICIES, admitctl, objects
from policies.writing import KYVERNO, kyverno, rule, write

ONLY = f"--webhook={POLICIES}"


def confined(name, namespace, expression, on):
    spec = kyverno(name, expression, on=on)["spec"]
    return objects.manifest(KYVERNO, "NamespacedValidatingPolicy", name, namespace, spec=spec)


def account(name, namespace):
    return objects.manifest("v1", "ServiceAccount", name, namespace)


def test_they_match_and_read_only_what_they_should(stack, tmp_path):
    api, accounts = stack.cluster.api, rule("serviceaccounts", operations="CREATE")
    for name in ("team-a", "team-b"):
        stack.cluster.load(
            objects.manifest("v1", "Namespace", name),
            objects.manifest("v1", "ConfigMap", f"of-{name}", name),
        )
    entry = {
        "kubernetesResource": {"version": "v1", "resource": "configmaps", "namespace": "team-b"},
        "projections": [{"name": "names", "jmesPath": "[].metadata.name"}],
    }
    has_a_config_map = "resource.Get('v1', 'configmaps', object.metadata.name) != null"
    is_not_taken = "!(object.metadata.name in globalContext.Get('taken', 'names'))"
    policies = write(
        tmp_path / "policies.yaml",
        [
            confined("native", "team-b", "object.metadata.name != 'banned'", rule("*", "*")),
            confined("paired", "team-a", has_a_config_map, accounts),
            kyverno("free", is_not_taken, on=accounts),
            objects.manifest("kyverno.io/v2beta1", "GlobalContextEntry", "taken", spec=entry),
        ],
    )
    listed = admitctl("policies", "--policies", policies, "-ojson").json()["policies"]
    assert {it["name"] for it in listed if it["placement"] == "apiserver"} == {"native"}
    stack.run_policies([policies])
    stack.register(ONLY)
    stack.cluster.await_permission(verb="list", group="", resource="configmaps")

    def denial(obj):
        answer = api.post(obj, dry_run=True)
        return "" if answer.ok else answer.body["message"]

    assert denial(account("of-team-a", "team-a")) == ""
    assert "Policy paired failed" in denial(account("of-team-b", "team-a"))
    assert "Policy free failed" in denial(account("of-team-b", "default"))
    assert denial(account("banned", "team-b")) != ""
    assert denial(account("banned", "default")) == ""
    assert denial(objects.manifest("v1", "Namespace", "banned")) == ""
