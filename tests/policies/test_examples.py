"""The example policies do what their names say, in a cluster that already has objects."""

from harness import POLICIES, ROOT, Stack, objects

EXAMPLES = ROOT / "examples/policies"
GOOD = {"name": "good", "image": "registry.example.com/web:1"}
BAD = {
    "no-privileged": GOOD | {"name": "bad", "securityContext": {"privileged": True}},
    "allowed-registries": {"name": "bad", "image": "busybox:1"},
    "no-latest-tag": {"name": "bad", "image": "registry.example.com/web"},
}


def test_a_rule_for_containers_covers_kubectl_debug(cluster, tmp_path):
    def debug(container):
        path = "/api/v1/namespaces/default/pods/web/ephemeralcontainers?dryRun=All"
        patch = {"spec": {"ephemeralContainers": [container]}}
        return cluster.api.request("PATCH", path, patch, "application/strategic-merge-patch+json")

    cluster.load(objects.manifest("v1", "Pod", "web", "default", spec={"containers": [GOOD]}))
    with Stack(cluster, tmp_path) as stack:
        stack.run_policies([EXAMPLES / it for it in BAD])
        stack.register("--webhook", POLICIES)
        assert debug(GOOD | {"name": "debugger"}).ok
        for example, container in BAD.items():
            assert f"{example}-ephemeral" in debug(container).body.get("message", "")
