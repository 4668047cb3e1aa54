"""Policies that read the cluster, in the Lambda binary under the generated RBAC, and in check."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import POLICIES, ROOT, admitctl, objects
from policies.writing import config, ingress, vap, write

ONLY = f"--webhook={POLICIES}"
EXAMPLES = ROOT / "examples/policies"
LOOKING_UP = [EXAMPLES / it for it in ("unique-ingress-host", "references-exist", "known-team")]
ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/lambda-admission-policies"


def run(stack, paths, **right):
    stack.unregister()
    stack.run_policies(paths)
    stack.register(ONLY)
    stack.cluster.await_permission(**right)
    return stack.cluster.api


@pytest.fixture(scope="module")
def examples(stack):
    for folder in LOOKING_UP:
        stack.cluster.load(
            *yaml.safe_load((folder / "context.yaml").read_text())["spec"]["resources"]
        )
    return lambda: run(
        stack, LOOKING_UP, verb="list", group="networking.k8s.io", resource="ingresses"
    )


def test_the_examples_give_their_tests_results_everywhere(stack, examples):
    api = examples()
    for folder in LOOKING_UP:
        results = yaml.safe_load((folder / "kyverno-test.yaml").read_text())["results"]
        expected = {name for it in results if it["result"] == "fail" for name in it["resources"]}
        applied = stack.cluster.kubectl(
            "apply", "--dry-run=server", "-f", folder / "objects.yaml", check=False
        )
        assert applied.stderr.count(f"Policy {folder.name} failed") == len(expected), applied.stderr
        flags = (
            ONLY,
            "--policies",
            folder,
            "--kubeconfig",
            stack.cluster.admin_kubeconfig,
            "-ojson",
        )
        report = admitctl("check", folder / "objects.yaml", *flags, check=False).json()
        assert {it["name"] for it in report["results"] if not it["allowed"]} == expected
    granted = [(it["resources"], it["verbs"]) for it in api.get(ROLE)["rules"]]
    assert granted == [
        (["configmaps"], ["get"]),
        (["serviceaccounts"], ["get"]),
        (["ingresses"], ["list"]),
        (["priorityclasses"], ["get"]),
    ]


def test_a_refused_lookup_is_a_try_again_and_doctor_names_it(stack, examples):
    api = examples()

    def doctor():
        return admitctl("doctor", ONLY, "--kubeconfig", stack.cluster.admin_kubeconfig, check=False)

    assert doctor().code == 0
    api.delete(ROLE)
    stack.cluster.await_permission(
        False, verb="list", group="networking.k8s.io", resource="ingresses"
    )
    message = api.post(ingress("new", "new.example.com"), dry_run=True).body["message"]
    assert (
        "could not list ingresses.networking.k8s.io, please try again: missing permission"
        in message
    )
    assert stack.functions[POLICIES].log_line(name="new")["LookupFailures"] == 1
    said = doctor().stdout
    assert "may not get configmaps" in said and "cannot read the cluster" in said


@pytest.mark.parametrize("name", ["..", "a/b", "a?b=c", "a b#", "%2e", ""])
def test_a_name_from_the_object_stays_a_name(stack, name):
    finds = (
        "resource.Get('v1', 'configmaps', object.data.?ns.orValue('default'), "
        "object.data.name) == null"
    )
    stack.cluster.api.post(config("a"))
    api = run(
        stack, [write(stack.folder / "p.yaml", vap("p", finds))], verb="get", resource="configmaps"
    )
    assert api.post(config("p", name=name), dry_run=True).ok
    assert api.post(config("p", ns=name or "/", name="a"), dry_run=True).ok
    assert not api.post(config("p", name="a"), dry_run=True).ok


def test_the_namespace_and_parameters_are_looked_up(stack):
    reference = {"name": "limit", "parameterNotFoundAction": "Deny"}
    check = "params.data.owner == namespaceObject.metadata.name"
    policy = vap(
        "p",
        check,
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        bind={"paramRef": reference},
    )
    stack.cluster.load(
        *map(objects.namespace, "abc"),
        config("limit", "a", owner="a"),
        config("limit", "b", owner="a"),
    )
    api = run(stack, [write(stack.folder / "p.yaml", policy)], verb="get", resource="namespaces")
    a, b, c = (api.post(config("p", it), dry_run=True) for it in "abc")
    assert (
        a.ok and "failed expression" in b.body["message"] and "no params found" in c.body["message"]
    )


def test_five_thousand_objects_are_judged_and_audited(stack, examples):
    stack.unregister()
    stack.cluster.load(objects.namespace("crowd"))
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                stack.cluster.api.create,
                (ingress(f"i-{n}", f"h{n}.example.com", "crowd") for n in range(5000)),
            )
        )
    api = examples()
    assert (
        "crowd/i-999 has that host"
        in api.post(ingress("new", "h999.example.com"), dry_run=True).body["message"]
    )
    assert api.post(ingress("new", "free.example.com"), dry_run=True).ok
    flags = (ONLY, "--policies", LOOKING_UP[0], "--kubeconfig", stack.cluster.admin_kubeconfig)
    assert "1 allowed, 0 denied" in admitctl("audit", "--namespace=default", *flags).stderr
