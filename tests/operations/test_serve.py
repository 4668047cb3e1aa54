"""Background work in two replicas of `admitctl serve`."""

from contextlib import ExitStack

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


def test_either_follows_a_hint_and_one_at_a_time_runs_the_schedule(bare_cluster, tmp_path):
    cluster = bare_cluster
    cluster.load(objects.deployment("legacy"))
    given = flags(
        tmp_path,
        generating(),
        needs_team("deployments", "apps"),
        reports=True,
        placement="function",
    )
    worker = ("--kubeconfig", cluster.kubeconfig("worker", [WRITERS]), "--sweep-interval=2")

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

        # The Lease outlasts the first replica, so until it expires nothing sweeps.
        first.stop()
        cluster.api.create(objects.namespace("shop"))
        wait_for(lambda: cluster.api.exists(generated("shop")), "the ConfigMap", timeout=5)
        assert not counted(second, "policy-background", "team", "fail")
        wait_for(lambda: counted(second, "policy-background", "team", "fail"), "its own scan")
