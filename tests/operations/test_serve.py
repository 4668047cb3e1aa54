"""Background work in two replicas of `admitctl serve`."""

import json
import time
from contextlib import ExitStack
from datetime import datetime, timezone

from admitctl.server import Server
from harness import admitctl, objects, wait_for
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

LEASE = (
    "/apis/coordination.k8s.io/v1/namespaces/lambda-admission/leases/lambda-admission-background"
)
HINTS = "/api/v1/namespaces/lambda-admission/configmaps/lambda-admission-record-hints"


def test_only_the_leader_works_and_it_hands_over_when_it_ends(bare_cluster, tmp_path):
    cluster = bare_cluster
    cluster.load(objects.deployment("legacy"))
    given = flags(
        tmp_path,
        generating(),
        needs_team("deployments", "apps"),
        reports=True,
        placement="function",
    )
    worker = ("--kubeconfig", cluster.kubeconfig("worker", [WRITERS]), "--sweep-interval=600")

    def start(name):
        folder = tmp_path / name
        return running.enter_context(
            Server(folder, *given, *worker, "--ca-out", folder / "admitctl-ca.crt")
        )

    def register(url, *more):
        manifests = admitctl("manifests", "--url", url, *more, *given).stdout
        cluster.kubectl.apply(manifests)
        cluster.await_registrations()
        await_roles(cluster, manifests)

    def counted(server, webhook, policy, result):
        labels = f'policy="{policy}",result="{result}",webhook="{webhook}"'
        return (
            f"lambda_admission_policy_results_total{{{labels}}}"
            in server.call("GET", "/metrics")[1]
        )

    with ExitStack() as running:
        register("https://127.0.0.1:9")
        first = start("first")
        wait_for(lambda: counted(first, "policy-background", "team", "fail"), "a scan")
        assert results(reports(cluster, "default")["Deployment legacy"]) == {"team": "fail"}

        second = start("second")
        register(second.url, "--ca-bundle", second.ca)
        first_status = admitctl("status", "--kubeconfig", cluster.admin_kubeconfig, "-o", "json")
        assert first_status.json()["clusters"][0]["background"]["lastSweep"]
        assert not cluster.api.post(objects.deployment("new"), dry_run=True).ok
        assert counted(second, "policy-validate", "team", "fail")

        # The second gets the review, and no sweep is due.
        cluster.api.create(objects.namespace("shop"))
        wait_for(lambda: cluster.api.exists(generated("shop")), "the ConfigMap", timeout=5)
        wait_for(lambda: counted(first, "policy-background", "defaults", "created"), "its count")
        assert not any("outcome" in it for it in second.logs())
        assert not counted(second, "policy-background", "team", "fail")

        first.popen.terminate()
        assert first.popen.wait() == 0
        # Sooner than a Lease that was left behind would expire.
        wait_for(lambda: counted(second, "policy-background", "team", "fail"), "a scan", timeout=9)

        # A leader that finds its Lease taken stops working, and goes on once that has expired.
        renewed = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        cluster.api.patch(LEASE, {"spec": {"holderIdentity": "another", "renewTime": renewed}})

        def forwards_a_hint():
            labels = {"touched": str(time.monotonic_ns())}
            cluster.api.patch(objects.namespace("shop"), {"metadata": {"labels": labels}})
            return json.loads(cluster.api.get(HINTS)["data"]["hints"])

        wait_for(forwards_a_hint, "it to stop leading")
        cluster.api.create(objects.namespace("waiting"))
        assert cluster.api.get(LEASE)["spec"]["holderIdentity"] == "another"
        cluster.api.patch(LEASE, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
        wait_for(lambda: cluster.api.exists(generated("waiting")), "the ConfigMap")
