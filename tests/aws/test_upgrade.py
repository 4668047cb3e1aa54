"""A stack and a cluster that version 0.1.0 installed lose nothing to this build."""

import base64
import json
from types import SimpleNamespace

import pytest
import yaml

from aws import cloudformation
from aws.account import Account
from aws.cloudformation import logical_id
from aws.registrations import always
from harness import MUTATIONS, POLICIES, Cluster, admitctl, objects, wait_for
from mutations.writing import FLAGS
from promises.capture_cluster import FILES, RELEASE, WEBHOOKS
from promises.observe import URL

INSTALLED = ["deployment-validate", MUTATIONS, POLICIES]
SETTINGS = yaml.safe_load((RELEASE / "settings.yaml").read_text())
AS_INSTALLED = {
    "owned": "owned says no",
    "forbidden-key": "forbidden-key says no",
    "few-keys": "few-keys says no",
    "frozen": "frozen says no",
    "no-accounts": "no-accounts says no",
    "paused": "allowed",
    "exempt": "allowed",
    "as-root": "allowed",
    "noted": "yes",
}


def config(namespace="default", **data):
    obj = objects.manifest("v1", "ConfigMap", "c", namespace, data=data)
    obj["metadata"]["labels"] = {"owner": "shop"}
    return obj


def verdicts(cluster):
    writes = {
        "owned": objects.namespace("unowned"),
        "forbidden-key": config(password=""),
        "few-keys": config(a="", b="", c=""),
        "frozen": config(frozen=""),
        "no-accounts": objects.manifest("v1", "ServiceAccount", "s", "default"),
        "paused": config(paused=""),
        "exempt": config("legacy", password="", frozen=""),
        "as-root": objects.deployment("root", run_as_non_root=None),
        "noted": config(),
    }

    def verdict(name):
        answer = cluster.api.post(writes[name], dry_run=True)
        if not answer.ok:
            return answer.body["message"].rpartition(": ")[2]
        annotations = answer.body["metadata"].get("annotations", {})
        return annotations.get(name, "allowed")

    return {name: verdict(name) for name in writes}


def settle(cluster, expected):
    """An API server takes up to 30 seconds to learn of a parameter's CRD."""
    try:
        wait_for(lambda: verdicts(cluster) == expected, "the verdicts")
    finally:
        assert verdicts(cluster) == expected


@pytest.fixture
def account(moto_url, tmp_path):
    """The release's stack and cluster. This build's functions run the bundles that it made."""
    template = cloudformation.packaged(RELEASE / "template.yaml")
    # As its `deploy` did, once it had added them.
    del template["Rules"]["OnlyAdmitctlShipsBundles"]
    bundles = {it: (RELEASE / f"{it}.bundle.json").read_text() for it in (MUTATIONS, POLICIES)}
    parameters = {
        f"{logical_id(it)}Enabled": str(it in INSTALLED).lower()
        for it in cloudformation.functions_of(template)
    }
    parameters |= {f"{logical_id(it)}Settings": "bundled" for it in bundles}
    parameters["DeploymentValidateSettings"] = json.dumps(SETTINGS)
    with (
        Cluster(tmp_path / "cluster", FLAGS) as cluster,
        Account(cluster, moto_url, tmp_path) as account,
    ):
        cluster_id = cluster.api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
        account.begin_with(template, parameters | {"ClusterId": cluster_id}, "released", **bundles)
        (secret,) = account.accepted_secrets()
        stored = json.loads((RELEASE / "cluster.json").read_text())["items"]
        for entry in (entry for it in stored for entry in it.get("webhooks", [])):
            entry["clientConfig"] = {
                "url": f"{entry['clientConfig']['url'].replace(URL, account.gateway.url)}/{secret}",
                "caBundle": base64.b64encode(account.gateway.ca.cert.read_bytes()).decode(),
            }
        cluster.load(objects.namespace("legacy"), *stored)
        settle(cluster, AS_INSTALLED)
        yield account


@pytest.fixture
def cluster(account):
    return account.cluster


def ctl(cluster, *args, code=0):
    result = admitctl(*args, "--kubeconfig", cluster.admin_kubeconfig, check=False)
    assert result.code == code, result.stdout + result.stderr
    return result


def states(cluster):
    (report,) = ctl(cluster, "status", "-ojson").json()["clusters"]
    assert [it for it in report["entries"] if it["edited"]] == []
    return {
        it["policy"] or it["webhook"]: (it["place"], it["disabled"]) for it in report["entries"]
    }


STATES = (
    dict.fromkeys(["owned", "forbidden-key", "few-keys", "noted"], ("apiserver", False))
    | dict.fromkeys([MUTATIONS, POLICIES, "frozen", "no-accounts", "dated"], ("function", False))
    | {"paused": ("apiserver", True), "deployment-validate": ("function", True)}
)
ENABLED = AS_INSTALLED | {
    "paused": "paused says no",
    "as-root": "need to set RunAsNonRoot",
}


def test_status_doctor_and_the_switch_work_before_any_deploy(cluster):
    assert states(cluster) == STATES
    doctor = ctl(cluster, "doctor", code=1)
    failures = [line for line in doctor.stdout.splitlines() if "FAIL" in line]
    assert len(failures) == 2 and all("is disabled" in it for it in failures), doctor.stdout

    ctl(cluster, "disable", "--watch=0", "--policy=frozen", "--policy=few-keys")
    settle(cluster, AS_INSTALLED | dict.fromkeys(["frozen", "few-keys"], "allowed"))
    ctl(cluster, "disable", "--watch=0", "--functions")
    ctl(cluster, "enable", "--functions", f"--webhook={POLICIES}")
    ctl(cluster, "disable", "--watch=0")
    settle(cluster, dict.fromkeys(AS_INSTALLED, "allowed"))
    ctl(cluster, "enable")
    settle(cluster, ENABLED)
    assert not any(disabled for _, disabled in states(cluster).values())
    ctl(cluster, "doctor")


def test_no_write_goes_to_a_url_that_the_released_function_does_not_know(account, cluster):
    current = account.function(POLICIES)

    def as_released(event):
        return (
            {"statusCode": 404, "headers": {}, "body": ""}
            if b"/without/" in event
            else current.invoke(event)
        )

    account.gateway.routes[POLICIES] = SimpleNamespace(invoke=as_released)
    name = f"validatingwebhookconfigurations/lambda-admission-{POLICIES}"
    with always(cluster, config(), allowed=True):
        refused = ctl(cluster, "disable", "--watch=0", "--policy=frozen", code=2)
    assert "Upgrade it" in refused.stderr and "without" not in str(cluster.kubectl.get(name))

    # With all the policies of an entry disabled, no call is left to make.
    ctl(cluster, "disable", "--watch=0", "--policy=frozen", "--policy=no-accounts")
    settle(cluster, AS_INSTALLED | dict.fromkeys(["frozen", "no-accounts"], "allowed"))


@pytest.mark.parametrize("files", [(), FILES], ids=["as-recorded", "from-files"])
def test_a_deploy_moves_the_bundles_and_changes_no_verdict(account, cluster, files):
    def bundles():
        found = cluster.kubectl.get("configmaps", "-A", "-lapp.kubernetes.io/component=policy")
        return {(it["metadata"]["namespace"], it["metadata"]["name"]) for it in found["items"]}

    before = bundles()
    plan = account.run("deploy", *WEBHOOKS, *files, "--dry-run").stdout
    assert "delete ConfigMap kube-system/lambda-admission-policies\n" in plan
    assert bundles() == before
    secrets = account.accepted_secrets()
    with always(cluster, config(), allowed=True), always(cluster, config(frozen=""), allowed=False):
        assert account.run("deploy", *WEBHOOKS, *files).stdout == plan

    assert (account.stack.installed(), account.accepted_secrets()) == (INSTALLED, secrets)
    assert "released" not in map(account.code, INSTALLED)
    assert account.settings("deployment-validate") == SETTINGS

    assert bundles() == {
        ("lambda-admission", "lambda-admission-mutations"),
        ("lambda-admission", "lambda-admission-policies"),
    }
    settle(cluster, AS_INSTALLED)
    assert states(cluster) == STATES
    compared = ctl(
        cluster, "status", f"--webhook={MUTATIONS},{POLICIES}", *FILES, "-ojson", code=1
    ).json()
    differences = {it for row in compared["clusters"][0]["entries"] for it in row["differences"]}
    assert differences == {"disabled"}
    ctl(cluster, "enable")
    settle(cluster, ENABLED)
    ctl(cluster, "doctor")


def test_a_failed_update_brings_its_bundles_back(account, cluster):
    before = account.bundle(POLICIES)
    account.source[POLICIES] = "broken when live"
    assert "as they were" in account.run("deploy", *WEBHOOKS, "--wait=0", code=2).stderr
    assert (account.code(POLICIES), account.bundle(POLICIES)) == ("released", before)
    settle(cluster, AS_INSTALLED)
    assert states(cluster) == STATES
