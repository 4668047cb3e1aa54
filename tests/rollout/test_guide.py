"""The rollout page, from audit to deny, on a cluster whose workloads already break the policy."""

import json

import pytest
import yaml

from harness import POLICIES, Cluster, Stack, objects
from policies.writing import kyverno, rule, vap, write
from rollout.guide import Guide
from rollout.shop import CONTROLLERS, Shop

BAD, GOOD = "shop.example/app:latest", "shop.example/app:1"
CHECK = {
    "expression": "object.spec.containers.all(c, !c.image.endsWith(':latest'))",
    "message": "pin the tag",
}
# Kyverno's is for the workloads too, by autogen. Kubernetes' sees only their Pods.
FORMS = {
    "kyverno": [kyverno("pinned", CHECK, validationActions=["Audit"])],
    "kubernetes": vap(
        "pinned",
        CHECK,
        on=rule("pods", operations="CREATE UPDATE"),
        match={"objectSelector": {}},
        bind={"validationActions": ["Audit"]},
    ),
}
SETS = {"Deployment": ("web", 3), "StatefulSet": ("db", 2), "DaemonSet": ("agent", 1)}


@pytest.fixture
def shop(tmp_path, form):
    """The two forms also differ in who the controllers are."""
    with Cluster(tmp_path / "cluster") as cluster:
        cluster.install_project()
        cluster.load(objects.namespace("shop"), objects.node("worker"))
        cluster.api.patch("/api/v1/nodes/worker", {"spec": {"taints": None}})
        cluster.start_controllers(CONTROLLERS, with_service_accounts=form == "kyverno")
        shop = Shop(cluster, "shop")
        for kind, (name, replicas) in SETS.items():
            shop.create(kind, name, BAD, replicas)
        shop.create("CronJob", "backup", BAD)
        shop.create("CronJob", "never-ran", BAD)
        shop.run_cron_job("backup")
        for name, count in [*SETS.values(), ("backup", 1)]:
            shop.await_pods(name, count, BAD)
        yield shop


@pytest.fixture
def guide(shop, tmp_path, form):
    write(tmp_path / "team/policies/pinned.yaml", FORMS[form])
    return Guide(tmp_path / "team", shop.cluster.admin_kubeconfig)


@pytest.fixture
def roll_out(shop, guide, tmp_path, placement):
    """`deploy` itself for the API server, and what it would make on AWS for the function."""

    def deploy(*flags):
        done = guide.admitctl("deploy", "--settings=settings.yaml", f"--webhook={POLICIES}", *flags)
        assert done.code == 0, done.stderr

    def register(*_):
        stack.settings = guide.settings | {"policies": []}
        stack.run_policies([guide.folder / "policies"])
        stack.register(f"--webhook={POLICIES}")

    if placement == "auto":
        yield deploy
        return
    with Stack(shop.cluster, tmp_path / "stack") as stack:
        yield register


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("placement", ["auto", "function"])
def test_nothing_sticks_and_a_new_violation_is_denied(shop, guide, roll_out, placement, form):
    guide.set(placement=placement)
    follow_the_guide(shop, guide, roll_out)
    users_are_denied(shop)
    what_is_not_exempt_can_be_fixed_or_deleted(shop)
    for kind, (name, replicas) in SETS.items():
        an_exempt_workload_lives_on(shop, kind, name, replicas)
    an_exempt_cron_job_lives_on(shop)

    shop.kubectl("delete", "deployments,cronjobs", "--all", "--cascade=foreground", "--wait=false")
    shop.kubectl("delete", "statefulset/db", "daemonset/agent", "--cascade=orphan", "--timeout=1m")
    shop.kubectl("delete", "pods", "--all", "--wait=false")
    for path in ("apis/apps/v1/deployments", "apis/batch/v1/cronjobs", "api/v1/pods"):
        shop.wait_for(lambda path=path: not shop.items(path), f"{path} to go")


def follow_the_guide(shop, guide, roll_out):
    only = f"--webhook={POLICIES}"
    guide.set_keys_of(0)
    (audit,) = guide.run_commands_of(1, "--output=json")
    denied = [it["name"] for it in audit.json()["results"] if not it["allowed"]]
    assert (audit.code, sorted(denied)) == (1, ["agent", "backup", "db", "never-ran", "web"])
    roll_out()

    guide.set_keys_of(2)
    roll_out()
    pod = shop.manifest("Pod", "new", BAD)
    assert "pin the tag" in shop.kubectl("create", "--dry-run=server", "-f-", stdin=pod).stderr

    (guide.folder / "ci.yaml").write_text(guide.first_block(3, "yaml"))
    for image, code in [(BAD, 1), (GOOD, 0)]:
        (check,) = guide.run_commands_of(3, stdin=json.dumps(shop.manifest("Pod", "new", image)))
        assert check.code == code, check.stdout + check.stderr

    (suggested,) = guide.run_commands_of(4)
    guide.set(exemptions=yaml.safe_load(suggested.stdout)["exemptions"])
    assert [it.code for it in guide.run_commands_of(1)] == [0]

    # These come after the audit, and so have no exemption.
    shop.create("Deployment", "web-late", BAD, 2)
    shop.create("Job", "late-job", BAD)
    shop.await_pods("web-late", 2, BAD)
    shop.await_pods("late-job", 1, BAD)
    guide.set_keys_of(5)
    roll_out("--yes")
    for result in guide.run_commands_of(5, only):
        assert result.code == 0, result.stdout + result.stderr


def users_are_denied(shop):
    (exempt, *_) = shop.pods("web")
    forged = shop.manifest("Pod", "web-forged", BAD)
    forged["metadata"] |= {key: exempt["metadata"][key] for key in ("labels", "ownerReferences")}
    for pod in (shop.manifest("Pod", "web", BAD), forged):
        assert "pin the tag" in shop.kubectl("create", "-f-", stdin=pod, check=False).stderr


def what_is_not_exempt_can_be_fixed_or_deleted(shop):
    (gone, _) = shop.pods("web-late")
    shop.cluster.api.delete(gone)

    def has_failed():
        (replica_set,) = shop.items("apis/apps/v1/replicasets", "web-late")
        return "pin the tag" in str(replica_set["status"])

    shop.wait_for(has_failed, "a Pod of a workload with no exemption to be denied")
    shop.kubectl("set", "image", "deployment/web-late", f"app={GOOD}")
    shop.await_pods("web-late", 2, GOOD)

    (pod,) = shop.pods("late-job")
    assert pod["metadata"]["finalizers"] == ["batch.kubernetes.io/job-tracking"]
    shop.cluster.api.delete(pod)
    shop.await_pods("late-job", 0, BAD)
    shop.kubectl("delete", "job/late-job", "--cascade=foreground", "--timeout=1m")


def an_exempt_workload_lives_on(shop, kind, name, count):
    def after(*command, image):
        before = shop.uids(name)
        shop.kubectl(*command)
        shop.await_pods(name, count, image, replacing=before)

    workload = f"{kind}/{name}"
    if kind != "DaemonSet":
        count += 1
        shop.kubectl("scale", workload, f"--replicas={count}")
        shop.await_pods(name, count, BAD)
    after("delete", "pods", f"--selector=app={name}", "--wait=false", image=BAD)
    after("rollout", "restart", workload, image=BAD)
    after("set", "image", workload, f"app={GOOD}", image=GOOD)
    after("rollout", "undo", workload, image=BAD)


def an_exempt_cron_job_lives_on(shop):
    before = shop.uids("backup")
    shop.run_cron_job("backup")
    shop.await_pods("backup", 1, BAD, replacing=before)
    shop.run_cron_job("never-ran")
    shop.await_pods("never-ran", 1, BAD)
    shop.kubectl("set", "image", "cronjob/backup", f"app={GOOD}")
    shop.run_cron_job("backup")
    shop.await_pods("backup", 1, GOOD)
