"""`admitctl manifests`, and what a real API server makes of its output."""

from unittest.mock import ANY

import jsonschema
import pytest
import yaml

from harness import PATHS, ROOT, Authority, admitctl, free_port, objects

URL = "https://admission.example.com"
MAINTENANCE = "nodemaintenance-validate"
SYSTEM = ["kube-node-lease", "kube-public", "kube-system"]


def configurations(*flags):
    found = objects.webhook_configurations(admitctl("manifests", *flags).stdout)
    return {one["metadata"]["name"].removeprefix("lambda-admission-"): one for one in found}


def webhooks(*flags):
    found = configurations("--url", URL, *flags)
    return {name: one["webhooks"][0] for name, one in found.items()}


def each(key, *flags):
    return {name: webhook.get(key) for name, webhook in webhooks(*flags).items()}


def left_out(*flags):
    selectors = each("namespaceSelector", *flags).items()
    return {name: found["matchExpressions"][0]["values"] for name, found in selectors if found}


def test_the_defaults():
    assert each("clientConfig") == {name: {"url": URL + path} for name, path in PATHS.items()}
    assert each("timeoutSeconds") == dict.fromkeys(PATHS, 10) | {"nodemaintenance-validate": 15}
    assert set(each("failurePolicy").values()) == {"Fail"}
    assert each("sideEffects") == dict.fromkeys(PATHS, "None") | {MAINTENANCE: "NoneOnDryRun"}
    assert each("reinvocationPolicy")["deployment-mutate"] == "IfNeeded"
    assert each("rules")["neoset-validate"][0]["resources"] == ["neosets", "neosets/scale"]
    assert left_out() == dict.fromkeys(set(PATHS) - {"nodemaintenance-validate"}, SYSTEM)


def test_the_api_server_has_nothing_to_default(kubectl):
    printed = configurations("--url", f"https://127.0.0.1:{free_port()}", "--openshift")
    for configuration in printed.values():
        stored = kubectl.apply(configuration, "--dry-run=server", "-o", "json").json()
        assert stored["webhooks"] == configuration["webhooks"]


def test_only_the_named_webhooks():
    named = webhooks("--webhook", "deployment-validate", "--webhook", "neoset-mutate")
    assert set(named) == {"deployment-validate", "neoset-mutate"}


def test_a_webhook_with_nothing_to_deny_or_patch_fails_open(save):
    settings = save({"mode": "warn", "deployment-mutate": {"failurePolicy": "Fail"}})
    expected = dict.fromkeys(PATHS, "Fail") | {"deployment-validate": "Ignore"}
    assert each("failurePolicy", "--settings", settings) == expected


def other_objects(*flags):
    printed = yaml.safe_load_all(admitctl("manifests", *flags).stdout)
    others = [it for it in printed if "webhooks" not in it]
    return [(it["kind"], it["metadata"].get("namespace", it["metadata"]["name"])) for it in others]


def test_claims_come_with_their_rbac_and_only_a_namespace_of_our_own(save):
    ours = [(kind, "lambda-admission") for kind in ("Namespace", "Role", "RoleBinding")]
    assert other_objects("--url", URL) == ours
    assert other_objects("--service", "lambda-admission/admitctl") == ours[1:]
    assert other_objects("--url", URL, "--webhook", "neoset-mutate") == []
    moved = ("--settings", save({MAINTENANCE: {"claimsNamespace": "ops"}}))
    assert other_objects("--url", URL, *moved) == [("Role", "ops"), ("RoleBinding", "ops")]


def test_without_claims_there_is_no_side_effect_and_no_rbac(save):
    settings = ("--settings", save("nodemaintenance-validate: {claims: no}"))
    assert each("sideEffects", *settings) == dict.fromkeys(PATHS, "None")
    assert other_objects("--url", URL, *settings) == []


def test_only_whole_and_lasting_exemptions_are_registered(save):
    exemptions = [
        {"namespaces": ["general"]},
        {"namespaces": ["named"], "webhooks": ["neoset-validate"]},
        {"namespaces": ["expiring"], "expires": "2999-01-01"},
        {"namespaces": ["partly"], "names": ["one"]},
    ]
    settings = save({"exemptions": [one | {"reason": "test"} for one in exemptions]})
    assert left_out("--settings", settings) == {
        "deployment-mutate": ["general", *SYSTEM],
        "deployment-validate": ["general", *SYSTEM],
        "neoset-mutate": SYSTEM,
        "neoset-validate": [*SYSTEM, "named"],
    }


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


def test_a_placeholder_for_the_secret():
    def url(*text):
        return each("clientConfig", "--path-secret-placeholder", *text)["deployment-mutate"]["url"]

    assert url() == URL + "/mutate/${ADMISSION_PATH_SECRET}"
    assert url("<path:a#b>") == URL + "/mutate/<path:a#b>"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--url", "http://example.com"], "only https:// URLs"),
        (["--url", "example.com"], "only https:// URLs"),
        (["--url", "https://example.com/?a=1"], "no user, query or fragment"),
        (["--service", "admitctl"], "expected NAMESPACE/NAME"),
        (["--url", URL, "--webhook", "nope"], "deployment-validate"),
        (["--url", URL, "--ca-bundle", "LICENSE"], "it holds no PEM certificate"),
        (["--url", URL, "--settings", "examples/good/neoset.yaml"], "apiVersion: unknown field"),
    ],
)
def test_bad_input_prints_nothing(flags, message):
    result = admitctl("manifests", *flags, check=False)
    assert (result.code, result.stdout) == (2, "")
    assert message in result.stderr


def test_never_publishes_a_private_key(tmp_path, save):
    pair = Authority(tmp_path).server()
    bundle = save(pair.cert.read_text() + pair.key.read_text())
    result = admitctl("manifests", "--url", URL, "--ca-bundle", bundle, check=False)
    assert "it holds a private key" in result.stderr


def test_the_example_settings():
    example = ROOT / "examples/settings.yaml"
    schema = admitctl("schema").json()
    jsonschema.validate(yaml.safe_load(example.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError, match="maxReplica"):
        jsonschema.validate({"neoset-validate": {"maxReplica": 1}}, schema)
    exempt = left_out("--settings", example)["deployment-validate"]
    assert exempt == ["argocd", "flux-system", "karpenter", *SYSTEM]
