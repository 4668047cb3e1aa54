"""The function's binary between kubectl, the API server and its controllers."""

import base64
import json
from pathlib import Path

import pytest

from harness import MUTATIONS, ROOT, objects, wait_for
from mutations.running import in_function, stored
from mutations.writing import annotate, apply, kyverno, map_, op, patch, pod
from policies.writing import KYVERNO, rule

EXAMPLES = ROOT / "examples/mutations"
SHIP = {"logs.example.com/ship": "true"}
TRAIL = "object.metadata.?annotations.?trail.orValue('')"


@pytest.fixture(scope="module", autouse=True)
def world(bare_cluster):
    shop = objects.namespace("shop")
    shop["metadata"]["labels"] = {"team": "checkout"}
    bare_cluster.load(shop, objects.namespace("legacy"), objects.namespace("slow"))
    bare_cluster.start_controllers()


def trail(name, **options):
    """A policy that adds its name to an annotation."""
    return map_(name, annotate("trail", f"{TRAIL} + '{name}'"), label="web", **options)


def annotations(stack, obj):
    return stored(stack.cluster.api, obj)["metadata"].get("annotations", {})


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_applying_again_shows_no_drift_and_the_controller_settles(stack, flags):
    kubectl, name = stack.cluster.kubectl, f"web-{len(flags)}"
    deployment = objects.deployment(name, "shop")
    deployment["spec"]["template"]["metadata"]["annotations"] = SHIP
    on_update = kyverno("owner", annotate("owner", "request.userInfo.username"))

    def owned(kind):
        return kubectl.get(kind, "-nshop", f"-lapp={name}")["items"]

    with in_function(stack, EXAMPLES, on_update):
        kubectl.apply(deployment, *flags)
        (made,) = wait_for(lambda: owned("pods"), "a Pod")
        before = stack.cluster.api.get(deployment)
        kubectl("diff", *flags, "-f-", stdin=deployment)
        kubectl.apply(deployment, *flags)
        kubectl("scale", "-nshop", "deployment", name, "--replicas=2")
        wait_for(lambda: len(owned("pods")) == 2, "the controllers to act again")
        after = stack.cluster.api.get(deployment)

    assert len(owned("replicasets")) == 1 and "collisionCount" not in after["status"]
    assert after["spec"]["template"] == before["spec"]["template"]
    (app,), (sidecar,) = made["spec"]["containers"], made["spec"]["initContainers"]
    assert made["metadata"]["labels"]["team"] == "checkout"
    assert app["resources"] == {"requests": {"cpu": "100m", "memory": "128Mi"}}
    assert (app["image"], sidecar["image"]) == (
        "mirror.example.com/library/nginx:1.27",
        "mirror.example.com/fluent/fluent-bit:4.0",
    )


def test_a_sidecar_is_injected_once_when_another_webhook_causes_a_reinvocation(stack):
    deployment = objects.deployment("twice")
    deployment["spec"]["template"]["metadata"]["annotations"] = SHIP
    with in_function(stack, EXAMPLES / "log-sidecar"):
        # The API server goes by the configurations' names.
        later = stack.manifests("--webhook=deployment-mutate")
        stack.cluster.kubectl.apply(later.replace("name: lambda-admission-", "name: z-", 1))
        stack.cluster.await_registrations()
        with stack.gateway.record() as calls:
            spec = stored(stack.cluster.api, deployment)["spec"]["template"]["spec"]
    calls = [it for it in calls if it.request["name"] == "twice"]
    assert [(it.function, "patch" in it.response) for it in calls][:3] == [
        (MUTATIONS, True),
        ("deployment-mutate", True),
        (MUTATIONS, False),
    ]
    assert [it["name"] for it in spec["initContainers"] + spec["volumes"]] == [
        "log-shipper",
        "logs",
    ]


def test_the_order_of_the_names_holds_across_routes(stack):
    teams = {"namespaceSelector": {"matchLabels": {"team": "checkout"}}}
    policies = [
        *trail("e"),
        *trail("d", match=teams),
        *trail("c", failurePolicy="Ignore"),
        *trail("b", match=teams),
        *trail("a"),
    ]
    with in_function(stack, *policies):
        found = [annotations(stack, pod("web", it))["trail"] for it in ("shop", "default")]
    assert found == ["abcde", "ace"]


def test_only_a_policy_that_asks_is_reinvoked(stack):
    def copying(name, reinvocation):
        return map_(name, annotate(name, TRAIL), label="web", reinvocationPolicy=reinvocation)

    with in_function(stack, *copying("a", "IfNeeded"), *copying("b", "Never"), *trail("c")):
        assert annotations(stack, pod()) == {"a": "c", "b": "", "trail": "c"}


@pytest.mark.parametrize("mode", ["warn", "audit"])
def test_what_is_withheld_is_logged_by_its_paths_alone(stack, mode):
    secret = map_("a", apply(spec={"hostname": "'hunter2'"}), label="web")
    copy = map_("b", annotate("seen", "object.spec.?hostname.orValue('nothing')"), label="web")
    with in_function(stack, *secret, *copy, settings={MUTATIONS: {"modes": {"a": mode}}}):
        with stack.gateway.record() as calls:
            answer = stack.cluster.api.post(pod(), dry_run=True)
        function = stack.functions[MUTATIONS]
        line = function.log_line(uid=calls[0].request["uid"])
    assert "hostname" not in answer.body["spec"]
    assert answer.body["metadata"]["annotations"] == {"seen": "nothing"}
    assert "/spec/hostname" in line["paths"] and "a" in line["rules"]
    assert ["/spec/hostname" in it for it in answer.warnings] == [True] * (mode == "warn")
    assert "hunter2" not in function.output() + calls[0].body


def test_exemptions_and_exceptions_spare_one_policy_at_a_time(stack):
    exemptions = [
        {"reason": "r", "namespaces": ["legacy"], "rules": ["a"]},
        {"reason": "r", "namespaces": ["slow"], "mode": "warn"},
    ]
    spec = {
        "policyRefs": [{"name": "c", "kind": "MutatingPolicy"}],
        "matchConditions": [{"name": "n", "expression": "request.namespace == 'shop'"}],
    }
    exception = objects.manifest(KYVERNO, "PolicyException", "spare", "default", spec=spec)
    policies = [*trail("a"), *trail("b"), kyverno("c", annotate("trail", f"{TRAIL} + 'c'"))]
    with in_function(stack, *policies, exception, settings={"exemptions": exemptions}):
        namespaces = ("default", "legacy", "shop", "slow", "kube-system")
        found = [annotations(stack, pod("web", it)).get("trail") for it in namespaces]
    assert found == ["abc", "bc", "ab", None, None]


def test_a_lookup_may_build_on_a_mutation_and_a_failed_one_denies(stack):
    cluster = stack.cluster
    cluster.load(objects.manifest("v1", "ConfigMap", "a", "default", data={"zone": "north"}))
    lookup = f"resource.Get('v1', 'configmaps', 'default', {TRAIL}).data.zone"
    with in_function(stack, *trail("a"), kyverno("zone", annotate("zone", lookup))):
        cluster.await_permission(verb="get", resource="configmaps")
        assert annotations(stack, pod())["zone"] == "north"
        cluster.kubectl("delete", "clusterrole", "lambda-admission-mutations")
        cluster.await_permission(False, verb="get", resource="configmaps")
        assert "please try again" in stored(cluster.api, pod())


def test_an_outage_blocks_only_what_a_policy_in_force_would_change(stack):
    policies = [*trail("a"), *map_("b", annotate("b", "''"), failurePolicy="Ignore")]
    with in_function(stack, *policies), stack.gateway.down():
        answers = [stack.cluster.api.post(pod(it), dry_run=True) for it in ("web", "b", "other")]
    assert [it.ok for it in answers] == [False, True, True]


def test_the_patch_names_only_what_changed(stack):
    widget = objects.manifest("example.com/v1", "Widget", "w", "default")
    widget["spec"] = {"serial": 2**63 - 1, "ratio": 1e-7, "odd/key~": [3, 1, 2], "size": 1}
    resize = patch(op("replace", "/spec/size", "2"))
    with in_function(stack, kyverno("p", resize, on=rule("widgets", "example.com"))):
        response = stack.functions[MUTATIONS].review(objects.review(widget))
    assert json.loads(base64.b64decode(response["patch"])) == [
        {"op": "replace", "path": "/spec/size", "value": 2}
    ]


def test_a_bundle_of_version_1_is_still_run(start_function):
    stored_bundle = Path(__file__).with_name("bundle-v1.json")
    function = start_function(MUTATIONS, env={"ADMISSION_BUNDLE": stored_bundle})
    response = function.review(objects.review(objects.deployment("web")))
    (operation,) = json.loads(base64.b64decode(response["patch"]))
    assert operation["value"] == {"requests": {"cpu": "100m", "memory": "128Mi"}}
