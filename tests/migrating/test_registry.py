"""`migrate verify` reaches a registry only when it is told to."""

from harness import admitctl, objects
from images.registry import Registry
from migrating.journey import crd


def reading(image):
    is_root = {"key": "{{ data.configData.config.User }}", "operator": "Equals", "value": "root"}
    rule = {
        "name": "user",
        "match": {"any": [{"resources": {"kinds": ["ConfigMap"]}}]},
        "context": [{"name": "data", "imageRegistry": {"reference": image}}],
        "validate": {"deny": {"conditions": [is_root]}},
    }
    return objects.manifest("kyverno.io/v1", "ClusterPolicy", "reading", spec={"rules": [rule]})


def test_without_the_flag_a_rule_is_named_as_not_compared(bare_cluster, tmp_path, tmp_path_factory):
    bare_cluster.load(crd("kyverno.io/v1", "ClusterPolicy"))

    def migrate(*args):
        kubeconfig = ("--kubeconfig", bare_cluster.admin_kubeconfig)
        return admitctl("migrate", *args, *kubeconfig, cwd=tmp_path, check=False).stdout

    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        policy = reading(registry.push("shop/app", User="app").tagged)
        bare_cluster.load(policy, objects.manifest("v1", "ConfigMap", "stored", "default"))
        migrate("export", "admission")
        registry.requests.clear()

        verify = ("verify", "--settings", "admission/settings.yaml")
        assert "reading/user was not compared" in migrate(*verify)
        assert registry.requests == []
        assert "reading/user was not compared" not in migrate(*verify, "--registry")
        assert registry.requests
