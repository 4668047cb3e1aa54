"""The example policies do what their names say, in a cluster that already has objects."""

import pytest
import yaml

from harness import POLICIES, ROOT, Stack, admitctl, objects
from policies.writing import ingress, kyverno, rule, write

EXAMPLES = ROOT / "examples/policies"
GOOD = {"name": "good", "image": "registry.example.com/web:1"}
BAD = {
    "no-privileged": GOOD | {"name": "bad", "securityContext": {"privileged": True}},
    "allowed-registries": {"name": "bad", "image": "busybox:1"},
    "no-latest-tag": {"name": "bad", "image": "registry.example.com/web"},
}
RBAC = "rbac.authorization.k8s.io"


def workloads(pod):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    job = {"template": {"spec": pod | {"restartPolicy": "Never"}}}
    cron = {"schedule": "* * * * *", "jobTemplate": {"spec": job}}
    return [
        *(
            objects.manifest("apps/v1", kind, "web", "default", spec=spec)
            for kind in ("Deployment", "StatefulSet", "DaemonSet")
        ),
        objects.manifest("batch/v1", "Job", "web", "default", spec=job),
        objects.manifest("batch/v1", "CronJob", "web", "default", spec=cron),
    ]


def verdicts(tmp_path, example, new, *flags):
    file = write(tmp_path / "new.yaml", new)
    flags += ("--policies", EXAMPLES / example, f"--webhook={POLICIES}", "-ojson")
    report = admitctl("check", file, *flags, check=False).json()
    return [it["allowed"] for it in report["results"]]


@pytest.mark.parametrize("example", BAD)
@pytest.mark.parametrize("key", ["containers", "initContainers"])
def test_a_rule_for_containers_covers_every_workload(tmp_path, example, key):
    pod = {"containers": [GOOD]}
    both = workloads(pod) + workloads(pod | {key: [BAD[example]]})
    assert verdicts(tmp_path, example, both) == [True] * 5 + [False] * 5


def test_a_rule_for_containers_covers_kubectl_debug(cluster, tmp_path):
    def debug(container):
        path = "/api/v1/namespaces/default/pods/web/ephemeralcontainers?dryRun=All"
        patch = {"spec": {"ephemeralContainers": [container]}}
        return cluster.api.request("PATCH", path, patch, "application/strategic-merge-patch+json")

    cluster.load(objects.manifest("v1", "Pod", "web", "default", spec={"containers": [GOOD]}))
    with Stack(cluster, tmp_path) as stack:
        stack.run_policies([EXAMPLES / it for it in BAD])
        stack.register("--webhook", POLICIES)
        assert debug(GOOD | {"name": "debugger"}).ok
        for example, container in BAD.items():
            assert f"{example}-ephemeral" in debug(container).body.get("message", "")


def test_a_missing_reference_is_found_in_every_workload(tmp_path):
    new = workloads({"containers": [GOOD], "serviceAccountName": "gone"})
    context = ("--lookup-from", write(tmp_path / "none.yaml", []))
    assert verdicts(tmp_path, "references-exist", new, *context) == [False] * 5


def team(name):
    return objects.namespace("shop") | {"metadata": {"name": "shop", "labels": {"team": name}}}


def admins(*users):
    return objects.manifest(
        f"{RBAC}/v1",
        "ClusterRoleBinding",
        "admins",
        roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        subjects=[{"kind": "User", "name": it} for it in users],
    )


def running_as(account):
    return workloads({"containers": [GOOD], "serviceAccountName": account})[0]


@pytest.mark.parametrize(
    ("example", "old", "worse"),
    [
        ("unique-ingress-host", ingress("mine", "a.example"), ingress("mine", "b.example")),
        ("references-exist", running_as("gone"), running_as("absent")),
        ("known-team", team("gone"), team("absent")),
        ("no-new-cluster-admins", admins("ann"), admins("ann", "bob")),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_relabelling_passes_and_a_new_violation_does_not(tmp_path, example, old, worse):
    teams = objects.manifest("v1", "ConfigMap", "teams", "default", data={"shop": ""})
    others = [ingress("a", "a.example"), ingress("b", "b.example"), teams]
    flags = ("--old", write(tmp_path / "old.yaml", [old]))
    flags += ("--lookup-from", write(tmp_path / "others.yaml", others))
    labels = old["metadata"].get("labels", {}) | {"new": "label"}
    relabelled = old | {"metadata": old["metadata"] | {"labels": labels}}
    assert verdicts(tmp_path, example, [relabelled], *flags) == [True]
    assert verdicts(tmp_path, example, [worse], *flags) == [False]


def test_default_requests_reach_init_containers(tmp_path):
    pod = {"containers": [GOOD], "initContainers": [GOOD | {"name": "setup"}]}
    file = write(tmp_path / "new.yaml", workloads(pod)[:1])
    flags = ("--policies", ROOT / "examples/mutations/default-requests", "--print-mutated")
    mutated = yaml.safe_load(admitctl("check", file, "--webhook=policy-mutate", *flags).stdout)
    (setup,) = mutated["spec"]["template"]["spec"]["initContainers"]
    assert setup["resources"] == {"requests": {"cpu": "100m", "memory": "128Mi"}}


@pytest.mark.parametrize(
    ("resources", "spec", "warns"),
    [
        (["pods pods/ephemeralcontainers"], {}, True),
        (["pods", "pods/resize"], {}, True),
        (["pods pods/resize"], {"autogen": {"podControllers": {"controllers": []}}}, False),
        (["pods/exec"], {}, False),
        (["pods"], {}, False),
    ],
)
def test_a_subresource_that_turns_autogen_off_gets_a_warning(tmp_path, resources, spec, warns):
    rules = [rule(it, apiVersions=["v1"]) for it in resources]
    file = write(
        tmp_path / "p.yaml", [kyverno("p", "true", match={"resourceRules": rules}, **spec)]
    )
    assert ("turns autogen off" in admitctl("policies", "--policies", file).stderr) is warns


def test_the_examples_load_with_no_warning():
    assert "warning" not in admitctl("policies", "--policies", EXAMPLES).stderr
