"""Policies that a release runs, in the API server and in its Pods."""

import pytest

from chart.release import NAMESPACE, Release, install
from harness import admitctl, objects
from policies.writing import config, labelled, rule, vap, write

# It must reach the API server and the Pods as it is.
MESSAGE = "{{ fail `run` }} <no value> ${HOME} --- é"


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    cluster.load(objects.namespace(NAMESPACE))
    release = Release(cluster, tmp_path_factory.mktemp("release"))
    yield release
    release.pod.stop()


def values(folder, placement, documents):
    settings = write(folder / "s.yaml", [{"builtins": False, "placement": placement}])
    return install("--settings", settings, "--policies", write(folder / "p.yaml", documents))


def refusal(cluster, obj):
    answer = cluster.api.post(obj, dry_run=True)
    return "" if answer.ok else answer.body["message"]


@pytest.mark.parametrize(
    ("placement", "denier"), [("auto", "ValidatingAdmissionPolicy"), ("function", "webhook")]
)
def test_text_stays_text_and_the_release_is_left_out(release, cluster, tmp_path, placement, denier):
    policy = vap("p", {"expression": "false", "message": MESSAGE})
    release.upgrade(values(tmp_path, placement, policy))
    assert MESSAGE in refusal(cluster, config("p")) and denier in refusal(cluster, config("p"))
    assert refusal(cluster, config("p", NAMESPACE)) == ""


@pytest.mark.parametrize("placement", ["auto", "function"])
def test_each_policy_gets_the_object_in_its_own_version(release, cluster, tmp_path, placement):
    def policy(version, expression):
        on = rule("horizontalpodautoscalers", "autoscaling", "CREATE", apiVersions=[version])
        check = {"expression": expression, "message": f"{version} says no"}
        return vap(version, check, on=on, match={"objectSelector": {}})

    def autoscaler(version, **spec):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        spec |= {"scaleTargetRef": target, "maxReplicas": 3}
        kind = "HorizontalPodAutoscaler"
        return objects.manifest(f"autoscaling/{version}", kind, "web", "default", spec=spec)

    def in_v2(percent):
        cpu = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}
        return autoscaler("v2", metrics=[{"type": "Resource", "resource": cpu}])

    policies = [
        *policy("v1", "object.spec.targetCPUUtilizationPercentage <= 90"),
        *policy("v2", "object.spec.metrics[0].resource.target.averageUtilization >= 10"),
    ]
    release.upgrade(values(tmp_path, placement, policies))
    assert refusal(cluster, in_v2(50)) == ""
    assert "v1 says no" in refusal(cluster, in_v2(95))
    assert "v2 says no" in refusal(cluster, autoscaler("v1", targetCPUUtilizationPercentage=5))


def test_a_disabled_native_policy_stays_so_through_an_upgrade(release, cluster, tmp_path):
    release.upgrade(values(tmp_path, "auto", vap("p", "false")))
    admitctl("disable", "--policy=p", "--watch=0", "--kubeconfig", cluster.admin_kubeconfig)
    release.upgrade(values(tmp_path, "auto", [*vap("p", "1 == 2"), *vap("q", "false")]))
    assert refusal(cluster, config("p")) == ""
    assert refusal(cluster, labelled(config("p"), "q")) != ""
