"""`allowSecrets`, in the Lambda binary under the generated RBAC."""

import base64

import pytest

from harness import POLICIES, admitctl, objects
from policies.writing import config, vap, write

ONLY = f"--webhook={POLICIES}"
VALUE = base64.b64encode(b"hunter2").decode()
ALLOWED = ["vault/token", "open/*"]
LITERAL = "resource.Get('v1', 'secrets', 'vault', 'token')"
NAMED = "resource.Get('v1', 'secrets', object.data.space, object.data.name)"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def quoting(name, text):
    return vap(name, {"expression": "false", "messageExpression": f"'it is ' + {text}"})


POLICY_FILE = [
    *vap("literal", f"{LITERAL}.data.key == object.data.key"),
    *vap("type", f"{NAMED}.type == 'Opaque'"),
    *vap("data", f"{NAMED}.?data.?key.orValue('') != '{VALUE}'"),
    *vap("both", f"{LITERAL}.type != '' && {NAMED}.data.key == '{VALUE}'"),
    *quoting("annotation", f"{NAMED}.metadata.annotations['{LAST_APPLIED}']"),
]


@pytest.fixture(scope="module")
def refusal(stack):
    cluster = stack.cluster
    cluster.load(objects.namespace("vault"), objects.namespace("open"))
    for namespace, name in [("vault", "token"), ("vault", "other"), ("open", "any")]:
        cluster.kubectl.apply(
            objects.manifest("v1", "Secret", name, namespace, data={"key": VALUE})
        )
    stack.unregister()
    stack.settings = {"allowSecrets": ALLOWED}
    stack.run_policies([write(stack.folder / "p.yaml", POLICY_FILE)])
    stack.register(ONLY)
    for namespace in ("vault", "open"):
        cluster.await_permission(verb="get", resource="secrets", namespace=namespace, name="token")

    def refusal(policy, **data):
        answer = cluster.api.post(config(policy, **data), dry_run=True)
        return "" if answer.ok else answer.body["message"]

    return refusal


def test_a_secret_that_the_policy_spells_out_is_read(refusal):
    assert refusal("literal", key=VALUE) == ""
    assert "failed expression" in refusal("literal", key="another")


def test_a_secret_that_the_request_names_gives_no_values(refusal):
    assert refusal("type", space="open", name="any") == ""
    for policy in ("data", "both"):
        assert "a Secret that the request names" in refusal(policy, space="vault", name="token")
    said = refusal("annotation", space="open", name="any")
    assert said and VALUE not in said


def test_no_other_secret_is_read_or_granted(refusal, cluster):
    said = refusal("type", space="vault", name="other")
    assert "allowSecrets, in the settings, does not list" in said
    for verb, namespace, name in [
        ("get", "vault", "other"),
        ("get", "default", "token"),
        ("list", "open", ""),
    ]:
        cluster.await_permission(
            False, verb=verb, resource="secrets", namespace=namespace, name=name
        )
    admitctl("doctor", ONLY, "--kubeconfig", cluster.admin_kubeconfig)


@pytest.mark.parametrize("command", ["policies", "bundle", "chart-values"])
def test_a_policy_that_needs_a_secret_is_refused_without_the_setting(command, tmp_path):
    file = write(tmp_path / "p.yaml", vap("p", f"{LITERAL} != null"))
    flags = [ONLY] * (command == "bundle")
    result = admitctl(command, "--policies", file, *flags, check=False)
    assert result.code == 2
    assert f"allowSecrets: p, at {file}:" in result.stderr
