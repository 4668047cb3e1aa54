"""Where a webhook only seems to be well, doctor and enable must not say that it is."""

import json
from base64 import b64encode
from dataclasses import dataclass

import pytest

from harness import PATHS, Gateway, admitctl, objects, wait_for

LOOKUPS, VALIDATE = "nodemaintenance-validate", "deployment-validate"


class Namesake:
    """Stands for medik8s's operator: our webhook's name and words, and no signature."""

    def invoke(self, event):
        status = {"message": "invalid nodeName, no node with name x found"}
        response = {
            "uid": json.loads(json.loads(event)["body"])["request"]["uid"],
            "allowed": False,
            "status": status,
        }
        review = {
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "response": response,
        }
        return {
            "statusCode": 200,
            "headers": {"content-type": "application/json"},
            "body": json.dumps(review),
        }


@dataclass
class Failing:
    status: int

    def invoke(self, event):
        return {
            "statusCode": self.status,
            "headers": {"content-type": "application/json"},
            "body": '{"message":"x"}',
        }


@pytest.fixture(autouse=True)
def restored(stack):
    yield
    stack.gateway.routes |= stack.functions
    stack.unregister()
    stack.register()


def test_a_namesakes_denial_is_not_our_answer(stack, ctl, tmp_path):
    stack.unregister()
    (ours,) = objects.webhook_configurations(stack.manifests("--webhook", LOOKUPS))
    with Gateway(tmp_path, {LOOKUPS: Namesake()}) as operator:
        address = {
            "url": operator.url + PATHS[LOOKUPS],
            "caBundle": b64encode(operator.ca.cert.read_bytes()).decode(),
        }
        theirs = ours | {
            "metadata": {"name": "medik8s"},
            "webhooks": [ours["webhooks"][0] | {"clientConfig": address}],
        }
        stack.cluster.load(ours, theirs)
        stack.cluster.await_registrations()
        assert "the API server reaches it" in ctl("doctor", "--webhook", LOOKUPS).stdout

        del stack.gateway.routes[LOOKUPS]
        doctor = ctl("doctor", "--webhook", LOOKUPS)
        assert (doctor.code, "the API server reaches it" in doctor.stdout) == (1, False)
        ctl("disable", "--watch=0")
        assert ctl("enable").code == 1


def test_enable_finds_a_namespace_to_probe_in(stack, ctl):
    stack.cluster.load(objects.namespace("shop"))
    with stack.configured({"exemptions": [{"reason": "r", "namespaces": ["default"]}]}):
        ctl("disable", "--watch=0")
        assert ctl("enable").stdout.count(" enabled\n") == len(PATHS)


@pytest.mark.parametrize(
    ("settings", "is_warned"),
    [({}, True), ({"mode": "warn"}, False), ({VALIDATE: {"failurePolicy": "Ignore"}}, False)],
)
def test_doctor_warns_of_an_ignore_that_nobody_asked_for(stack, kubectl, ctl, settings, is_warned):
    with stack.configured(settings):
        patch = '[{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]'
        kubectl(
            "patch",
            f"validatingwebhookconfiguration/lambda-admission-{VALIDATE}",
            "--type=json",
            "-p",
            patch,
        )
        doctor = ctl("doctor", "--webhook", VALIDATE)
    assert (doctor.code, "writes pass unchecked" in doctor.stdout) == (0, is_warned)


@pytest.mark.parametrize("status", [500, 503])
def test_doctor_says_that_a_5xx_may_be_a_throttled_function(stack, ctl, status):
    stack.gateway.routes[VALIDATE] = Failing(status)
    assert "Lambda throttled it" in ctl("doctor", "--webhook", VALIDATE).stdout


def test_audit_shows_what_the_mutators_would_change(stack, ctl, save):
    with stack.unregistered():
        stack.cluster.load(
            objects.deployment("root", run_as_non_root=None), objects.deployment("fine")
        )
    flags = ("--settings", save({"deployment-mutate": {"defaultRunAsNonRoot": True}}))
    report = ctl("audit", *flags, "-ojson").json()
    field = "spec.template.spec.securityContext.runAsNonRoot"
    change = {"webhook": "deployment-mutate", "field": field, "value": True}
    assert {it["name"]: it.get("changes") for it in report["results"]} == {
        "root": [change],
        "fine": None,
    }
    assert (
        f"would change: Deployment default/root: deployment-mutate sets {field}"
        in ctl("audit", *flags).stdout
    )


def test_a_webhook_that_is_not_enabled_is_left_out_of_every_command(stack, ctl, save):
    flags = ("--settings", save({VALIDATE: {"enabled": False}}))
    violator = save(objects.deployment("new", run_as_non_root=None))
    assert (ctl("check", violator).code, ctl("check", violator, *flags).code) == (1, 0)
    assert VALIDATE not in ctl("doctor", *flags).stdout
    assert VALIDATE not in admitctl("manifests", "--url=https://h", *flags).stdout
    assert "`enabled: false`" in ctl("audit", *flags, "--webhook", VALIDATE).stderr


def test_someone_who_may_not_list_native_policies_is_told_so_and_can_go_on(stack, kubectl):
    resources = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
    kubectl("create", "clusterrole", "on-call", "--verb=get,list,update", f"--resource={resources}")
    kubectl("create", "clusterrolebinding", "on-call", "--clusterrole=on-call", "--user=on-call")
    flags = ("--kubeconfig", stack.cluster.kubeconfig("on-call"))
    wait_for(lambda: admitctl("doctor", *flags, check=False).code != 2, "the right")
    assert (
        "not checked: cannot list each ValidatingAdmissionPolicy"
        in admitctl("doctor", *flags, check=False).stdout
    )
    disable = admitctl("disable", *flags, "--watch=0")
    assert disable.stdout.count(" disabled\n") == len(PATHS)
    assert "any native policies stay as they are" in disable.stderr
