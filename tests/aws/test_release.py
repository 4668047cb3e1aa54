"""A stack that the first release deployed is updated in place.

The fixtures are that release's template, and the parameters and registrations that its admitctl
left. Its functions are played by this build's. The template of 0.1.0 is compared here too, and
`test_upgrade.py` updates its stack.
"""

import base64
import json
import string
from pathlib import Path

import pytest

from aws import cloudformation
from aws.cloudformation import EVERYTHING, Refused, logical_id
from aws.registrations import (
    LOOKUPS,
    ONE,
    VALIDATE,
    is_enforcing,
    registered,
    steady_writes,
    webhooks,
)
from harness import objects
from promises.capture_cluster import RELEASE as SECOND_RELEASE

RELEASE = Path(__file__).with_name("first-release")
TEMPLATE = cloudformation.packaged(RELEASE / "template.yaml")
SECOND_TEMPLATE = cloudformation.packaged(SECOND_RELEASE / "template.yaml")
EACH_TEMPLATE = pytest.mark.parametrize(
    "template", [TEMPLATE, SECOND_TEMPLATE], ids=["first-release", "0.1.0"]
)
FIVE = cloudformation.functions_of(TEMPLATE)


def deployed(**values):
    text = string.Template((RELEASE / "deployed.json").read_text()).safe_substitute(values)
    return json.loads(text)


@pytest.fixture(scope="module")
def cluster(bare_cluster):
    """As that release left it, with nothing for claims."""
    crds = ("infra/crds/neoset.yaml", "infra/crds/nodemaintenance.yaml")
    bare_cluster.install(*crds, "infra/rbac/reader.yaml")
    return bare_cluster


@pytest.fixture
def released(account, cluster):
    parameters = deployed(
        cluster=cluster.api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    )
    account.begin_with(TEMPLATE, parameters["parameters"], "released")
    account.secrets.put_secret_value(
        SecretId=account.outputs["KubeconfigSecretArn"],
        SecretString=cluster.reader_kubeconfig.read_text(),
    )
    ca = base64.b64encode(account.gateway.ca.cert.read_bytes()).decode()
    (secret,) = account.accepted_secrets()
    cluster.load(*deployed(endpoint=account.gateway.url, secret=secret, ca=ca)["registrations"])
    assert is_enforcing(cluster)
    return account


def what_users_hold(account):
    outputs = {name: account.outputs[name] for name in TEMPLATE["Outputs"] & account.outputs.keys()}
    settings = {function: account.settings(function) for function in FIVE}
    # An update turns claims on, which are a side effect.
    entries = {name: it | {"sideEffects": None} for name, it in webhooks(account.cluster).items()}
    return outputs, settings, account.accepted_secrets(), entries


@EACH_TEMPLATE
def test_its_parameters_are_declared_as_they_were(template):
    def rules(declaration):
        return {key: value for key, value in declaration.items() if key != "Description"}

    now = cloudformation.packaged()["Parameters"]
    for name, declaration in template["Parameters"].items():
        assert rules(now[name]) == rules(declaration), name


@pytest.mark.parametrize("parameters", [{}, EVERYTHING], ids=["plain", "everything"])
@EACH_TEMPLATE
def test_its_outputs_routes_and_resources_stay_and_none_is_replaced(template, parameters):
    def identity(resource):
        properties = resource.get("Properties", {}).items()
        names = {k: v for k, v in properties if k.endswith("Name") or k == "GenerateSecretString"}
        return resource["Type"], names

    parameters = {name: it for name, it in parameters.items() if name in template["Parameters"]}
    before = cloudformation.create(template, **parameters)
    after = cloudformation.create(cloudformation.packaged(), **parameters)
    assert before.outputs.items() <= after.outputs.items()
    # The name of a path variable changes no URL.
    routes = {key.replace("{secret+}", "{proxy+}"): it for key, it in before.routes().items()}
    assert routes == after.routes()
    for name, resource in before.resources.items():
        if resource["Type"] != "AWS::Lambda::Version":
            assert identity(after.resources[name]) == identity(resource), name


def test_it_is_updated_one_function_at_a_time_and_then_whole(released, cluster):
    held, before = what_users_hold(released), released.stack
    assert held[1]["neoset-validate"]["neoset-validate"] == {"maxReplicas": 7}

    with steady_writes(cluster):
        released.run("deploy", *ONE)
        assert [f for f in FIVE if released.code(f) != "released"] == [VALIDATE]
        versions = released.stack.versions()
        assert [f for f in FIVE if versions[f] != before.versions()[f]] == [VALIDATE]
        assert what_users_hold(released) == held

        released.run("deploy")

    assert [f for f in FIVE if released.code(f) == "released"] == []
    assert released.stack.installed() == FIVE
    assert what_users_hold(released) == held
    assert {int(released.stack.properties(logical_id(f))["MemorySize"]) for f in FIVE} == {512}
    assert is_enforcing(cluster)
    absent = cluster.api.post(objects.node_maintenance("absent", "absent"), dry_run=True)
    assert "no node with name absent found" in absent.body["message"]


def test_an_update_brings_claims_to_a_function_that_reads_as_a_service_account(released, cluster):
    kubectl, reader = cluster.kubectl, "--clusterrole=lambda-admission-reader"
    kubectl("create", "serviceaccount", "lookups")
    kubectl("create", "clusterrolebinding", "token", reader, "--serviceaccount=default:lookups")
    kubeconfig = cluster.token_kubeconfig(kubectl("create", "token", "lookups").stdout.strip())
    released.secrets.put_secret_value(
        SecretId=released.outputs["KubeconfigSecretArn"], SecretString=kubeconfig.read_text()
    )
    cluster.load(objects.node("worker"))

    released.run("deploy", "--webhook", LOOKUPS)

    assert webhooks(cluster)[LOOKUPS]["sideEffects"] == "NoneOnDryRun"
    cluster.api.create(objects.node_maintenance("upgrade", "worker"))
    (lease,) = kubectl.get("leases", "-n", "lambda-admission")["items"]
    assert lease["spec"]["holderIdentity"] == "upgrade"


def test_a_failed_update_of_it_goes_back_and_can_be_tried_again(released, cluster):
    held = what_users_hold(released)
    released.source[VALIDATE] = "broken when live"
    assert "as they were" in released.run("deploy", *ONE, "--wait", "0", code=2).stderr
    assert (released.code(VALIDATE), what_users_hold(released)) == ("released", held)
    assert is_enforcing(cluster)

    released.source[VALIDATE] = "mended"
    released.run("deploy", *ONE)
    assert released.code(VALIDATE) == "mended"


def test_it_is_tested_rotated_and_removed_without_an_update(released, cluster):
    def refuse_to_build():
        raise Refused("nothing is to be built")

    released.before_build = refuse_to_build
    (old,) = released.accepted_secrets()
    released.run("smoke-test")
    released.run("deploy", "--rotate-secret")
    assert old not in released.accepted_secrets() and is_enforcing(cluster)
    released.run("deploy", "--remove")
    assert (released.stack, registered(cluster)) == (None, {})
    cluster.install("infra/rbac/reader.yaml")
