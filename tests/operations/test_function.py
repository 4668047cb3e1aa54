"""policy-background under the Lambda emulator, with moto's SQS and only its derived RBAC."""

import json
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from aws import cloudformation
from aws.moto_server import client, moto_server
from harness import BACKGROUND, Function, Gateway, admitctl, objects, wait_for
from operations.rules import (
    WRITERS,
    await_roles,
    flags,
    generated,
    generating,
    needs_team,
    reports,
    results,
)
from operations.sqs import Queue
from policies.writing import labelled, rule, vap


@dataclass
class Deployed:
    webhook: Function
    worker: Function
    gateway: Gateway
    queue: Queue
    flags: list

    def run_schedule(self, name="Sweep"):
        """With the template's own input."""
        events = cloudformation.load(cloudformation.TEMPLATE)["Resources"]["PolicyBackground"]
        event = events["Properties"]["Events"][name]["Properties"]["Input"]
        assert self.worker.call(json.loads(event)) == {}, self.worker.output()[-2000:]
        self.drain()

    def drain(self):
        wait_for(lambda: self.queue.size() == 0, "the queue to be empty")


@pytest.fixture(scope="module")
def deployed(bare_cluster, tmp_path_factory):
    cluster, folder = bare_cluster, tmp_path_factory.mktemp("function")
    cluster.load(objects.namespace("older"), objects.deployment("legacy", "older"))
    refuses = vap("refused", "false", on=rule("namespaces", operations="CREATE"))
    given = flags(folder, generating(), needs_team("deployments", "apps"), *refuses, reports=True)
    (folder / "bundle.json").write_text(admitctl("bundle", "--webhook", BACKGROUND, *given).stdout)
    with ExitStack() as parts:
        url = parts.enter_context(moto_server())
        queue = Queue(client("sqs", url), "background")
        env = queue.environment() | {
            "ADMISSION_BUNDLE": folder / "bundle.json",
            "AWS_ENDPOINT_URL": url,
            "AWS_REGION": cloudformation.REGION,
            "KUBECONFIG": cluster.kubeconfig("worker", [WRITERS]),
        }
        webhook, worker = (
            parts.enter_context(Function(BACKGROUND, folder, env=env, timeout=300)) for _ in "12"
        )
        gateway = parts.enter_context(Gateway(folder, {BACKGROUND: webhook}))
        address = ("--url", gateway.url, "--ca-bundle", gateway.ca.cert)
        manifests = admitctl("manifests", *address, *given).stdout
        cluster.kubectl.apply(manifests)
        cluster.await_registrations()
        cluster.await_policies()
        await_roles(cluster, manifests)
        queue.start(worker.call)
        parts.callback(queue.stop)
        yield Deployed(webhook, worker, gateway, queue, given)


@pytest.fixture
def ctl(bare_cluster):
    config = ("--kubeconfig", bare_cluster.admin_kubeconfig)
    return lambda *args: admitctl(*args, *config, check=False)


def status(ctl):
    return ctl("status", "-o", "json").json()["clusters"][0]["background"]


def test_a_new_namespace_has_its_objects_within_five_seconds(deployed, bare_cluster):
    bare_cluster.api.create(objects.namespace("shop"))
    wait_for(lambda: bare_cluster.api.exists(generated("shop")), "the ConfigMap", timeout=5)
    line = deployed.worker.log_line(outcome="created")
    assert (line["rule"], line["object"]) == ("defaults/config", "configmaps shop/defaults")
    assert deployed.worker.log_line(policy="defaults", result="created")["PolicyResults"] == 1


def test_a_deleted_object_comes_back_by_a_hint(deployed, bare_cluster):
    bare_cluster.api.delete(generated("shop"))
    wait_for(lambda: bare_cluster.api.exists(generated("shop")), "the ConfigMap")


def test_a_dry_run_and_a_denied_write_are_not_even_sent(deployed, bare_cluster):
    with deployed.gateway.record() as calls:
        assert bare_cluster.api.post(objects.namespace("tried"), dry_run=True).ok
        assert not bare_cluster.api.post(labelled(objects.namespace("denied"), "refused")).ok
    assert calls == []


def test_a_forged_review_leaves_a_reference_and_generates_nothing(deployed, bare_cluster):
    forged = objects.namespace("older")
    forged["metadata"] |= {"uid": "forged", "annotations": {"note": "a value of the object"}}
    assert deployed.webhook.review(objects.review(forged))["allowed"]
    wait_for(lambda: sum("forged" in it for it in deployed.queue.delivered) > 1, "a second look")
    assert not bare_cluster.api.exists(generated("older"))
    assert not any("a value of the object" in it for it in deployed.queue.delivered)
    deployed.queue.stop()
    deployed.queue.sqs.purge_queue(QueueUrl=deployed.queue.url)
    deployed.queue.start(deployed.worker.call)


def test_a_write_passes_in_an_outage_and_the_schedule_makes_it_good(deployed, bare_cluster, ctl):
    assert status(ctl)["lastSweep"] is None
    # A version that has never swept does so at the first call of either schedule.
    deployed.run_schedule("Schedules")
    assert status(ctl)["lastSweep"].startswith("20")
    with deployed.gateway.down():
        bare_cluster.api.create(objects.namespace("unheard"))
    deployed.run_schedule("Schedules")
    assert not bare_cluster.api.exists(generated("unheard"))
    deployed.run_schedule()
    assert bare_cluster.api.exists(generated("unheard"))
    assert not bare_cluster.api.exists(generated("older"))


def test_an_idle_sweep_writes_no_record_and_status_shows_its_time(deployed, bare_cluster, ctl):
    def config_maps():
        return bare_cluster.api.get("/api/v1/configmaps")["items"]

    def has_swept_again():
        deployed.run_schedule()
        return status(ctl)["lastSweep"] > last_sweep

    before, last_sweep = config_maps(), status(ctl)["lastSweep"]
    wait_for(has_swept_again, "a sweep in a later second")
    assert config_maps() == before


def test_its_reports_are_those_of_reconcile(deployed, bare_cluster, ctl):
    before = reports(bare_cluster, "older")
    assert results(before["Deployment legacy"]) == {"team": "fail"}
    assert deployed.worker.log_line(policy="team", result="fail")["PolicyResults"] == 1
    assert "Reports: 0 created, 0 updated, 0 deleted" in ctl("reconcile", *deployed.flags).stderr
    assert reports(bare_cluster, "older") == before


@pytest.mark.parametrize("choice", [(), ("--policy", "defaults")], ids=["all", "policy"])
def test_disable_stops_hints_and_schedules_until_enable(deployed, bare_cluster, ctl, choice):
    name = f"paused-{len(choice)}"
    assert ctl("disable", "--watch=0", *choice).code == 0
    bare_cluster.await_registrations()
    bare_cluster.api.create(objects.namespace(name))
    deployed.run_schedule()
    assert "disabled" in ctl("reconcile", *deployed.flags).stderr
    assert not bare_cluster.api.exists(generated(name))
    assert ctl("enable", *choice).code == 0
    deployed.run_schedule()
    assert bare_cluster.api.exists(generated(name))


def test_it_does_nothing_while_it_is_not_registered(deployed, bare_cluster):
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    configuration = bare_cluster.api.get(f"{path}/lambda-admission-{BACKGROUND}")
    bare_cluster.api.delete(configuration)
    bare_cluster.await_registrations()
    bare_cluster.api.create(objects.namespace("unregistered"))
    deployed.run_schedule()
    assert not bare_cluster.api.exists(generated("unregistered"))
    del configuration["metadata"]["resourceVersion"]
    bare_cluster.api.create(configuration)
    bare_cluster.await_registrations()


def test_doctor_and_status_see_dead_letters_and_missing_rights(deployed, bare_cluster, ctl):
    def doctor():
        return ctl("doctor", "--webhook", BACKGROUND)

    assert (doctor().code, ctl("status", *deployed.flags).code) == (0, 0), doctor().stdout
    deployed.queue.sqs.send_message(QueueUrl=deployed.queue.url, MessageBody="{}")
    wait_for(lambda: deployed.queue.size(deployed.queue.dead_letters), "a dead letter")
    deployed.run_schedule()
    assert status(ctl)["deadLetters"] == 1
    assert "DEAD LETTERS" in ctl("status").stdout
    assert "Dead letters: 1" in doctor().stdout

    bare_cluster.kubectl("delete", "clusterrolebinding", "lambda-admission-background")
    wait_for(lambda: f"{WRITERS} may not" in doctor().stdout, "doctor to see it")
    assert "errorMessage" in deployed.worker.call({"type": "sweep"})


def test_a_queue_that_is_gone_blocks_no_write_and_is_counted(deployed, bare_cluster):
    deployed.queue.stop()
    deployed.queue.sqs.delete_queue(QueueUrl=deployed.queue.url)
    assert bare_cluster.api.post(objects.namespace("late")).warnings == []
    line = deployed.webhook.log_line(name="late")
    assert (line["verdict"], line["LookupFailures"]) == ("allow", 1)
