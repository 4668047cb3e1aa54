"""`disable` stops just what it is asked to, and nothing but `enable` undoes that."""

import pytest

from harness import MUTATIONS, POLICIES, admitctl, objects, wait_for
from mutations.writing import annotate, map_
from policies.writing import config, ingress, kyverno, rule, vap, write

APPLY = {"client-side": [], "server-side": ["--server-side"]}
FOR_POLICIES = (f"--webhook={POLICIES}",)
EVERY = {"objectSelector": {}}
INGRESSES = rule("ingresses", "networking.k8s.io")
NEEDS_FUNCTION = "time.now().getFullYear() < 2000"
WITH_PARAMETER = {
    "paramKind": {"apiVersion": "example.com/v1", "kind": "Absent"},
    "bind": {"paramRef": {"name": "absent", "parameterNotFoundAction": "Deny"}},
}


@pytest.fixture
def ctl(cluster):
    def ctl(command, *args, code=0):
        flags = ("--kubeconfig", cluster.admin_kubeconfig, *["--watch=0"] * (command == "disable"))
        result = admitctl(command, *flags, *args, check=False)
        assert result.code == code, result.stdout + result.stderr
        cluster.await_registrations()
        return result.stdout + result.stderr

    return ctl


@pytest.fixture
def install(stack):
    """Runs these policies, and applies their manifests with these flags."""

    def install(documents, *flags, placement="function", webhooks=FOR_POLICIES):
        stack.placement = placement
        stack.run_policies([write(stack.folder / "p.yaml", documents)])
        stack.cluster.kubectl.apply(stack.manifests(*webhooks), *flags)
        stack.cluster.await_policies()
        stack.cluster.await_registrations()

    stack.unregister()
    yield install
    stack.gateway.routes |= stack.functions
    stack.placement = "auto"
    stack.unregister()
    stack.cluster.api.delete("/api/v1/namespaces/lambda-admission/configmaps")


def refusal(cluster, obj):
    answer = cluster.api.post(obj, dry_run=True)
    return "" if answer.ok else answer.body["message"]


def saying(name):
    return {"expression": "false", "message": f"{name} says no"}


@pytest.mark.parametrize("apply", APPLY)
def test_one_policy_in_the_function_stops_alone(stack, cluster, ctl, install, apply):
    documents = [
        *vap("p", saying("p"), match=EVERY | {"resourceRules": [rule(), INGRESSES]}),
        *vap("q", saying("q")),
        *vap("r", saying("r"), on=INGRESSES, bind={"validationActions": ["Warn"]}, match=EVERY),
    ]
    install(documents, *APPLY[apply])
    name = f"validatingwebhookconfigurations/lambda-admission-{POLICIES}"
    before = cluster.kubectl.get(name)["webhooks"]
    assert "p says no" in refusal(cluster, config("other"))

    assert f"p in lambda-admission-{POLICIES} disabled" in ctl("disable", "--policy=p")
    install(documents, *APPLY[apply])

    assert refusal(cluster, config("other")) == ""
    assert "q says no" in refusal(cluster, config("q"))
    assert "p says no" not in refusal(cluster, config("q"))
    warned = cluster.api.post(ingress("i", "a.example.com"), dry_run=True)
    assert warned.ok and ["r says no" in it for it in warned.warnings] == [True]
    rows = admitctl("status", "--kubeconfig", cluster.admin_kubeconfig, "-ojson").json()
    states = {it["policy"]: (it["disabled"], it["edited"]) for it in rows["clusters"][0]["entries"]}
    assert states == dict.fromkeys([None, "q", "r"], (False, False)) | {"p": (True, False)}
    report = ctl("doctor", code=1)
    assert "p is disabled in policy-validate" in report and "1 failure," in report

    del stack.gateway.routes[POLICIES]
    assert refusal(cluster, config("other")) == refusal(cluster, ingress("i", "a.b")) == ""
    assert "failed calling webhook" in refusal(cluster, config("q"))
    assert "stays disabled" in ctl("enable", "--policy=p", code=1)
    stack.gateway.routes |= stack.functions
    ctl("enable", "--policy=p")
    assert cluster.kubectl.get(name)["webhooks"] == before
    ctl("doctor")


@pytest.mark.parametrize("apply", APPLY)
def test_the_other_mutations_keep_their_order(stack, cluster, ctl, install, apply):
    def appending(name, **spec):
        so_far = "object.metadata.?annotations.?order.orValue('')"
        return map_(name, annotate("order", f"{so_far} + '{name}'"), on=rule(), label="", **spec)

    def order():
        stored = cluster.api.post(config("x"), dry_run=True).checked()
        return stored["metadata"].get("annotations", {}).get("order", "")

    documents = [*appending("a"), *appending("b"), *appending("c", failurePolicy="Ignore")]
    documents += appending("d")
    only = (f"--webhook={MUTATIONS}",)
    install(documents, *APPLY[apply], webhooks=only)
    assert order() == "abcd"
    ctl("disable", "--policy=a")
    install(documents, *APPLY[apply], webhooks=only)
    assert order() == "bcd"
    ctl("disable", "--policy=b", "--policy=d")
    assert order() == "c"
    del stack.gateway.routes[MUTATIONS]
    assert order() == ""
    stack.gateway.routes |= stack.functions
    ctl("enable")
    assert order() == "abcd"


def test_doctor_notices_newer_manifests_and_disable_catches_up(cluster, ctl, install):
    install([*vap("p", "false"), *vap("q", saying("q"))])
    ctl("disable", "--policy=p")
    install([*vap("p", "false"), *vap("q", saying("q")), *vap("new", saying("new"))])
    assert "has changed since policies were disabled" in ctl("doctor", code=1)
    ctl("disable", "--policy=p")
    assert "has changed since" not in ctl("doctor", code=1)
    assert "new says no" in refusal(cluster, config("new"))


def test_the_functions_stop_and_native_policies_stay(stack, cluster, ctl, install):
    install([*vap("native", "false"), *vap("clock", NEEDS_FUNCTION)], placement="auto")
    del stack.gateway.routes[POLICIES]
    assert "still checked by native policies" in ctl("disable", "--functions")
    assert refusal(cluster, config("clock")) == "" != refusal(cluster, config("native"))
    ctl("disable", "--policy=native")
    stack.gateway.routes |= stack.functions
    ctl("enable", "--functions")
    cluster.await_policies()
    assert refusal(cluster, config("native")) == "" != refusal(cluster, config("clock"))


@pytest.mark.parametrize("name", ["absent", "p/../x", "p,q", "'"])
def test_a_name_that_no_policy_has_changes_nothing(cluster, ctl, install, name):
    install(vap("p", "false"))
    assert "no policy" in ctl("disable", "--policy=p", f"--policy={name}", code=2)
    assert refusal(cluster, config("p"))


@pytest.mark.parametrize("flags", [*APPLY.values(), ["--server-side", "--force-conflicts"]])
def test_applying_again_leaves_native_policies_of_every_shape_disabled(
    cluster, ctl, install, flags
):
    excluding = {"excludeResourceRules": [rule(resourceNames=["z"])]}
    selecting = {"objectSelector": {"matchLabels": {"for": "kyverno"}}}
    shapes = {
        "plain": vap("plain", "false"),
        "excluding": vap("excluding", "false", match=excluding),
        "wildcard": vap("wildcard", "false", on=rule("*", "*")),
        "conditional": vap(
            "conditional", "false", matchConditions=[{"name": "c", "expression": "true"}]
        ),
        "kyverno": [kyverno("kyverno", "false", on=rule(), match=excluding | selecting)],
        "lost-parameter": vap("lost-parameter", "false", **WITH_PARAMETER),
    }
    documents = [it for shape in shapes.values() for it in shape]
    install(documents, *flags, placement="auto")
    assert all(refusal(cluster, config(it)) for it in shapes)
    ctl("disable")
    install(documents, *flags, placement="auto")
    assert [it for it in shapes if refusal(cluster, config(it))] == []
    assert "edited" not in ctl("status")
    ctl("enable", "--force")
    wait_for(lambda: all(refusal(cluster, config(it)) for it in shapes), "the policies")


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize(("before", "after"), [("auto", "function"), ("function", "auto")])
def test_doctor_reports_a_disabled_policy_that_manifests_have_moved(
    stack, cluster, ctl, install, before, after, is_pruned
):
    install(vap("p", "false"), placement=before)
    ctl("disable", "--policy=p")
    if is_pruned:
        stack.unregister()
    install(vap("p", "false"), placement=after)
    assert "p was disabled, but has moved" in ctl("doctor", code=1)
    ctl("enable", "--policy=p")
    ctl("doctor")


def test_no_policy_stops_the_probes_of_enable(stack, cluster, ctl, install):
    probed = {"resourceRules": [rule(), rule("deployments", "apps")]}
    documents = [*vap("native", "false", match=EVERY | probed), *vap("clock", NEEDS_FUNCTION)]
    install(documents, placement="auto", webhooks=(*FOR_POLICIES, "--webhook=deployment-validate"))
    ctl("disable", "--functions")
    ctl("enable")
    assert "0 failures, 0 warnings" in ctl("doctor", *FOR_POLICIES)
    assert "'native'" in refusal(cluster, objects.deployment("web"))


def test_one_function_is_enabled_while_the_other_is_down(stack, ctl, install):
    documents = [*vap("v", "false"), *map_("m", annotate("a", "''"), on=rule(), label="")]
    install(documents, webhooks=(*FOR_POLICIES, f"--webhook={MUTATIONS}"))
    del stack.gateway.routes[MUTATIONS]
    ctl("disable", *FOR_POLICIES)
    assert f"lambda-admission-{POLICIES} enabled" in ctl("enable", *FOR_POLICIES)
