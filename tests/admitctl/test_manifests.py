"""`admitctl manifests`, and what a real API server makes of its output."""

from unittest.mock import ANY

import jsonschema
import pytest
import yaml

from harness import ROOT, admitctl, free_port, objects


def configurations(*flags):
    found = objects.webhook_configurations(admitctl("manifests", *flags).stdout)
    return {one["metadata"]["name"].removeprefix("lambda-admission-"): one for one in found}


def test_the_api_server_has_nothing_to_default(kubectl):
    printed = configurations("--url", f"https://127.0.0.1:{free_port()}", "--openshift")
    for configuration in printed.values():
        stored = kubectl.apply(configuration, "--dry-run=server", "-o", "json").json()
        assert stored["webhooks"] == configuration["webhooks"]


def test_exemptions_hold_in_an_outage_and_stay_text_in_cel(cluster, kubectl, save):
    patterns = ["team-?-*", "plain", "a.c", "')||true||('", "x|.*", "\\", '"\n']
    settings = save({"exemptions": [{"reason": "test", "namespaces": patterns}]})
    flags = ("--url", f"https://127.0.0.1:{free_port()}", "--settings", settings, "--openshift")
    manifests = admitctl("manifests", *flags).stdout
    kubectl.apply(manifests)
    cluster.await_registrations()
    passing, failing = ["team-a-web", "plain", "openshift-dns"], ["team-ab-web", "abc", "openshift"]
    for namespace in passing + failing:
        cluster.api.create(objects.namespace(namespace))
        response = cluster.api.post(objects.deployment("web", namespace), dry_run=True)
        assert response.ok if namespace in passing else "refused" in response.body["message"]
    kubectl("delete", "-f", "-", stdin=objects.as_list(objects.webhook_configurations(manifests)))


def test_a_service_with_cert_managers_ca(kubectl):
    flags = ("--service", "admission/admitctl:9443", "--inject-ca-from", "admission/serving")
    configuration = configurations(*flags)["deployment-validate"]
    annotations = configuration["metadata"]["annotations"]
    stamp = {"lambda-admission/stamp": ANY}
    assert annotations == {"cert-manager.io/inject-ca-from": "admission/serving"} | stamp
    service = {"namespace": "admission", "name": "admitctl", "port": 9443, "path": "/validate"}
    assert configuration["webhooks"][0]["clientConfig"] == {"service": service}
    kubectl.apply(configuration, "--dry-run=server")


def test_the_example_settings_fit_the_schema():
    example = ROOT / "examples/settings.yaml"
    schema = admitctl("schema").json()
    jsonschema.validate(yaml.safe_load(example.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError, match="maxReplica"):
        jsonschema.validate({"neoset-validate": {"maxReplica": 1}}, schema)
