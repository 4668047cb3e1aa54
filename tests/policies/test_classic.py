"""Classic Kyverno policies through a real API server, in the Lambda binaries and in the chart."""

from contextlib import contextmanager

import pytest

from chart.release import NAMESPACE, Release, install
from harness import MUTATIONS, POLICIES, ROOT, admitctl, objects
from policies.writing import write

FILE = ROOT / "tests/policies/classic.yaml"
ONLY = (f"--webhook={MUTATIONS}", f"--webhook={POLICIES}")
SETTINGS = {"allowSecrets": ["shop/token"]}
RBAC = "/apis/rbac.authorization.k8s.io/v1"
NO_TEAM = "validation error: A Pod needs a team label. rule team failed at path /metadata/labels/"


def pod(name, namespace="default", **labels):
    found = objects.manifest(
        "v1", "Pod", name, namespace, spec={"containers": [objects.container()]}
    )
    found["metadata"]["labels"] = labels
    return found


def config_map(name, namespace="default", /, **data):
    return objects.manifest("v1", "ConfigMap", name, namespace, data=data)


def deploy(stack, settings):
    stack.unregister()
    stack.settings = SETTINGS | settings
    stack.run_policies([FILE])
    stack.register(*ONLY)


@contextmanager
def deployed_with(stack, settings):
    deploy(stack, settings)
    yield
    deploy(stack, {})


@pytest.fixture(scope="module")
def refusal(stack):
    """The policies come to a cluster that already has objects which violate them."""
    cluster = stack.cluster
    cluster.load(
        *map(objects.namespace, ["shop", "legacy", NAMESPACE]),
        pod("old"),
        pod("good", team="a"),
        config_map("tiers", only="gold"),
        config_map("tiers", "shop", only="silver"),
        objects.manifest("v1", "ServiceAccount", "robot", "shop"),
        objects.manifest("v1", "Secret", "token", "shop", stringData={"key": "hunter2"}),
    )
    deploy(stack, {})
    cluster.await_permission(verb="get", resource="secrets", namespace="shop", name="token")

    def refusal(obj):
        answer = cluster.api.post(obj, dry_run=True)
        return "" if answer.ok else answer.body["message"]

    return refusal


def ctl(cluster, *args):
    return admitctl(*args, "--kubeconfig", cluster.admin_kubeconfig, check=False)


def test_a_denial_has_kyvernos_wording(refusal):
    assert refusal(pod("web", team="a")) == ""
    heading = "resource Pod/default/web was blocked due to the following policies \n\nlabels:\n"
    assert f"{heading}  team: '{NO_TEAM}'" in refusal(pod("web"))


def test_autogen_covers_a_deployment(refusal):
    said = refusal(objects.deployment("web"))
    assert "rule autogen-team failed at path /spec/template/metadata/labels/team/" in said.replace(
        "\n   ", ""
    )


def test_an_update_may_keep_a_violation_and_may_not_add_one(refusal, cluster):
    def relabel(name, **labels):
        patch = {"metadata": {"labels": labels}}
        path = f"/api/v1/namespaces/default/pods/{name}?dryRun=All"
        return cluster.api.request("PATCH", path, patch, "application/merge-patch+json").ok

    assert relabel("old", tier="gold")
    assert not relabel("old", debug="true")
    assert not relabel("good", team=None)


def test_a_validation_sees_the_mutation(refusal, cluster):
    for labels, expected in [({}, "shop"), ({"team": "own"}, "own")]:
        stored = cluster.api.post(pod("web", "shop", **labels), dry_run=True).checked()
        assert stored["metadata"]["labels"] == {"team": expected}


def test_an_exception_covers_only_its_rule(refusal):
    assert refusal(pod("vendor-agent")) == ""
    said = refusal(pod("vendor-agent", debug="true"))
    assert "no-debug" in said and "team label" not in said


def check_lookups(refusal):
    assert refusal(config_map("tier", tier="gold")) == ""
    assert "The tier must be gold" in refusal(config_map("tier", tier="tin"))
    assert refusal(config_map("accounts", "legacy")) == ""
    assert "There are 1 service accounts" in refusal(config_map("accounts", "shop"))
    assert refusal(config_map("access", group="system:masters")) == ""
    assert "may not delete nodes" in refusal(config_map("access", group="interns"))
    assert "Found 1, APIResourceList and none" in refusal(config_map("discovery"))
    assert refusal(config_map("literal-secret", key="hunter2")) == ""
    assert "The key is wrong" in refusal(config_map("literal-secret", key="guess"))


def test_a_context_reads_the_cluster(refusal):
    check_lookups(refusal)


def test_the_data_of_a_secret_that_the_request_names_cannot_be_read(refusal):
    assert "a Secret that the request names" in refusal(config_map("named-secret", name="token"))


def test_a_namespaced_policy_stays_in_its_namespace(refusal):
    assert "It says silver" in refusal(config_map("peek", "shop", space="shop"))
    for space in ("default", "shop/../default"):
        said = refusal(config_map("peek", "shop", space=space))
        assert said and "gold" not in said
    assert refusal(config_map("peek", space="default")) == ""


def test_the_rbac_is_what_the_lookups_need(refusal, cluster):
    def granted(path):
        rules = cluster.api.get(f"{RBAC}/{path}/lambda-admission-policies")["rules"]
        keys = ("verbs", "resources", "nonResourceURLs", "resourceNames")
        return {tuple(part for key in keys for part in it.get(key, [])) for it in rules}

    assert granted("clusterroles") == {
        ("get", "configmaps"),
        ("list", "serviceaccounts"),
        ("create", "subjectaccessreviews"),
        ("get", "/version"),
        ("get", "/apis/apps/v1"),
        ("get", "/apis/absent.example/v1"),
    }
    assert granted("namespaces/shop/roles") == {("get", "secrets", "token")}
    doctor = ctl(cluster, "doctor", *ONLY)
    assert doctor.code == 0, doctor.stdout + doctor.stderr


def test_an_audit_finds_what_was_there_first(refusal, cluster):
    settings = write(cluster.folder / "s.yaml", [SETTINGS])
    report = ctl(
        cluster, "audit", *ONLY, "--policies", FILE, "--settings", settings, "-ojson"
    ).json()
    assert [it["name"] for it in report["results"] if not it["allowed"]] == ["old"]


def test_one_rule_can_be_disabled(refusal, cluster):
    assert ctl(cluster, "disable", "--policy=labels/team", "--watch=0").code == 0
    cluster.await_registrations()
    assert refusal(pod("web")) == refusal(objects.deployment("web")) == ""
    assert "no-debug" in refusal(pod("web", debug="true"))
    assert ctl(cluster, "enable", "--policy=labels/team").code == 0
    cluster.await_registrations()
    assert NO_TEAM in refusal(pod("web"))


def test_a_mode_and_an_exemption_take_one_rule(refusal, stack):
    exemption = {"reason": "it is old", "namespaces": ["legacy"], "rules": ["labels/team"]}
    settings = {POLICIES: {"modes": {"labels/no-debug": "warn"}}, "exemptions": [exemption]}
    with deployed_with(stack, settings):
        answer = stack.cluster.api.post(pod("web", "legacy", debug="true"), dry_run=True)
        assert answer.ok and "The debug label" in str(answer.warnings)
        assert NO_TEAM in refusal(pod("web"))


def test_the_chart_serves_the_same_rules(refusal, stack, tmp_path):
    stack.unregister()
    settings = write(tmp_path / "s.yaml", [SETTINGS | {"builtins": False, "placement": "function"}])
    release = Release(stack.cluster, tmp_path)
    try:
        release.upgrade(install("--settings", settings, "--policies", FILE))
        assert NO_TEAM in refusal(pod("web"))
        assert refusal(pod("web", "shop")) == ""
        check_lookups(refusal)
    finally:
        release.helm("uninstall", "lambda-admission")
        if release.pod:
            release.pod.stop()
        stack.register(*ONLY)
