"""`admitctl test --registry` reaches what the settings let it reach."""

from harness import admitctl, objects
from images.policies import pod
from images.test_policies import reading_the_image
from policies.writing import write


def test_a_suite_reaches_a_private_registry_that_the_settings_list(registry, tmp_path):
    write(tmp_path / "policy.yaml", [reading_the_image("{{ data.configData.config.User }}")])
    write(tmp_path / "pods.yaml", [pod("p", registry.push("read/listed", User="app").tagged)])
    settings = write(tmp_path / "settings.yaml", [{"registries": [registry.host]}])
    files = {"policies": ["policy.yaml"], "resources": ["pods.yaml"]}
    results = [{"policy": "read", "rule": "read", "kind": "Pod", "result": "fail"}]
    test = objects.manifest("cli.kyverno.io/v1alpha1", "Test", "read", results=results, **files)
    write(tmp_path / "kyverno-test.yaml", [test])

    def message(*flags):
        tested = admitctl("test", tmp_path, "--registry", "-ojson", *flags, check=False)
        return tested.json()["results"][0]["message"]

    assert message("--settings", settings) == "validation failure: app"
    assert message() != "validation failure: app"
