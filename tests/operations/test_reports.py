"""Scans and their reports, by `admitctl reconcile` with only the derived RBAC."""

import base64
import json

import pytest
import yaml

from harness import admitctl, objects, wait_for
from harness.api import collection_path
from operations.rules import (
    WRITERS,
    await_roles,
    classic,
    flags,
    gatekeeper,
    generating,
    may,
    needs_team,
    reports,
    results,
)
from policies.writing import kyverno, rule, vap

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OPEN_REPORTS = "/apis/openreports.io/v1alpha1/reports"
PASSWORD = "hunter2-in-a-secret"


def with_team(obj):
    obj["metadata"]["labels"] = {"team": "a"}
    return obj


def config(name, namespace="shop"):
    return objects.manifest("v1", "ConfigMap", name, namespace)


@pytest.fixture(scope="module")
def cluster(bare_cluster):
    bare_cluster.load(*map(objects.namespace, ("shop", "shop-2", "exempt")))
    bare_cluster.load(config("bad"), with_team(config("good")), config("bad", "exempt"))
    bare_cluster.load(config("bad", "kube-system"))
    return bare_cluster


@pytest.fixture
def scan(cluster, tmp_path):
    def run(*policies, args=(), code=0, **settings):
        given = flags(tmp_path, *policies, reports=True, **settings)
        manifests = admitctl("manifests", "--url", "https://127.0.0.1:9", *given).stdout
        rbac = [
            it for it in yaml.safe_load_all(manifests) if "admissionreg" not in it["apiVersion"]
        ]
        cluster.kubectl.apply(objects.as_list(rbac))
        await_roles(cluster, manifests)
        worker = ("--kubeconfig", cluster.kubeconfig("worker", [WRITERS]))
        result = admitctl("reconcile", *given, *worker, *args, check=False)
        assert result.code == code, result.stdout + result.stderr
        return result

    return run


def test_a_dry_run_lists_the_reports_and_installs_nothing(scan, cluster):
    listed = scan(needs_team(), args=["--dry-run"]).stdout
    assert listed.count("policyreports.wgpolicyk8s.io shop/lambda-admission-") == 2
    assert cluster.api.get(CRDS)["items"] == []


def test_each_object_has_one_with_a_result_for_each_rule(scan, cluster):
    policy = needs_team()
    notes = {"severity": "High", "category": "Ownership"}
    policy["metadata"]["annotations"] = {f"policies.kyverno.io/{k}": v for k, v in notes.items()}
    broken = kyverno("broken", "object.data.absent == 'x'", on=rule(operations="CREATE"))
    fine = vap("fine", "true", match={"objectSelector": {}})
    exemptions = [{"reason": "old", "namespaces": ["exempt"], "rules": ["team"]}]
    scan(policy, broken, *fine, mode="warn", exemptions=exemptions)

    found, stored = reports(cluster, "shop"), cluster.api.get(config("bad"))
    bad = found["ConfigMap bad"]
    assert results(bad) == {"broken": "error", "fine": "pass", "team": "fail"}
    assert bad["summary"] == {"pass": 1, "fail": 1, "warn": 0, "error": 1, "skip": 0}
    failed = bad["results"][2]
    assert (failed["message"], failed["severity"], failed["category"]) == (
        "name a team",
        "high",
        "Ownership",
    )
    assert bad["metadata"]["ownerReferences"][0]["uid"] == stored["metadata"]["uid"]
    assert bad["metadata"]["name"] != stored["metadata"]["uid"]
    assert results(found["ConfigMap good"])["team"] == "pass"
    assert results(reports(cluster, "exempt")["ConfigMap bad"])["team"] == "skip"
    assert reports(cluster, "kube-system") == reports(cluster, "lambda-admission") == {}


def test_one_is_written_only_when_it_differs(scan, cluster):
    scan(needs_team())
    before = reports(cluster, "shop")
    assert "Reports: 0 created, 0 updated, 0 deleted" in scan(needs_team()).stderr
    assert reports(cluster, "shop") == before

    cluster.api.patch(before["ConfigMap bad"], {"results": [{"policy": "team", "result": "pass"}]})
    cluster.api.patch(config("good"), {"metadata": {"labels": None}})
    assert "0 created, 2 updated" in scan(needs_team()).stderr
    assert [results(it) for it in reports(cluster, "shop").values()] == [{"team": "fail"}] * 2


def test_they_go_with_their_policy_and_others_stay(scan, cluster):
    foreign = objects.manifest("wgpolicyk8s.io/v1alpha2", "PolicyReport", "kyvernos", "shop-2")
    cluster.api.create(foreign | {"scope": {"kind": "ConfigMap", "name": "theirs"}})
    only_good = needs_team()
    only_good["spec"]["matchConditions"] = [
        {"name": "a", "expression": "object.metadata.name == 'good'"}
    ]
    scan(only_good)
    assert list(reports(cluster, "shop")) == ["ConfigMap good"]
    scan(needs_team("namespaces"))
    assert reports(cluster, "shop") == {}
    assert "Namespace shop" in reports(
        cluster, "", "/apis/wgpolicyk8s.io/v1alpha2/clusterpolicyreports"
    )
    assert cluster.api.exists(foreign)


def test_the_last_policy_takes_its_reports_along(scan, cluster):
    scan(needs_team())
    assert reports(cluster, "shop")
    scan(generating())
    assert reports(cluster, "shop") == {}


def test_each_constraint_has_a_result_whatever_its_action(scan, cluster):
    template, denying = gatekeeper("rego", "ConfigMap")

    def constraint(name, **spec):
        return denying | {"metadata": {"name": name}, "spec": denying["spec"] | spec}

    elsewhere = denying["spec"]["match"] | {"excludedNamespaces": ["shop"]}
    others = [constraint(it, enforcementAction=it) for it in ("warn", "dryrun")]
    scan(template, denying, *others, constraint("elsewhere", match=elsewhere))
    found = reports(cluster, "shop")["ConfigMap bad"]
    assert results(found) == {"dryrun": "fail", "rego": "fail", "warn": "fail"}
    assert found["results"][0]["message"].endswith("name a team")
    assert results(reports(cluster, "exempt")["ConfigMap bad"])["elsewhere"] == "fail"


def test_the_crd_refuses_a_field_that_upstreams_lacks(scan, cluster):
    """So every report of these tests has only upstream's fields."""
    report = objects.manifest("wgpolicyk8s.io/v1alpha2", "PolicyReport", "other", "shop")
    path = f"{collection_path(report)}?dryRun=All&fieldValidation=Strict"
    kyvernos = {
        "policy": "a",
        "timestamp": {"seconds": 1, "nanos": 0},
        "resources": [{"name": "a"}],
    }
    assert cluster.api.request("POST", path, report | {"results": [kyvernos]}).ok
    for result in ({"policy": "a", "title": "b"}, {"policy": "a", "severity": "urgent"}, {}):
        assert not cluster.api.request("POST", path, report | {"results": [result]}).ok


def test_only_allowed_secrets_are_scanned_and_no_value_is_reported(scan, cluster):
    for name in ("allowed", "other"):
        cluster.load(objects.manifest("v1", "Secret", name, "shop", stringData={"key": PASSWORD}))
    quotes = {"expression": "false", "messageExpression": "'it is ' + object.data.key"}
    policies = [
        kyverno("quotes", quotes, on=rule("secrets", operations="CREATE")),
        kyverno("fails", "int(object.data.key) > 0", on=rule("secrets", operations="CREATE")),
        classic("classic", "Secret", "it is {{request.object.data.key}}"),
        *gatekeeper("rego", "Secret", 'sprintf("it is %v", [input.review.object.data.key])'),
    ]
    scan(*policies, allowSecrets=["shop/allowed"])
    found = reports(cluster, "shop")
    assert {name: results(it) for name, it in found.items()} == {
        "Secret allowed": {"classic": "fail", "fails": "error", "quotes": "fail", "rego": "fail"}
    }
    assert base64.b64encode(PASSWORD.encode()).decode()[:12] not in json.dumps(found)
    assert not may(cluster, verb="list", resource="secrets", namespace="shop")
    assert "allowSecrets" in scan(*policies).stdout
    assert reports(cluster, "shop") == {}


def test_a_wildcard_grants_no_secret_and_reports_on_no_report(scan, cluster):
    scan(needs_team("*", "*"))
    assert "ConfigMap bad" in reports(cluster, "shop")
    assert "Reports: 0 created" in scan(needs_team("*", "*")).stderr
    for resource in ("secrets", "nodes"):
        assert not may(cluster, verb="list", resource=resource)
    assert not may(cluster, verb="patch", resource="configmaps", namespace="shop")
    crds = {"group": "apiextensions.k8s.io", "resource": "customresourcedefinitions"}
    assert not may(cluster, verb="create", **crds)
    assert not may(
        cluster,
        "lambda-admission:readers",
        verb="create",
        group="wgpolicyk8s.io",
        resource="policyreports",
    )


def test_a_custom_kind_whose_plural_is_unknown_is_scanned_alone(scan, cluster):
    cluster.install("infra/crds/neoset.yaml")
    cluster.load(objects.neoset("bad", "shop"), with_team(objects.neoset("good", "shop")))
    scan(classic("classic", "NeoSet"), *gatekeeper("rego", "NeoSet"))
    assert {name: results(it) for name, it in reports(cluster, "shop").items()} == {
        "NeoSet bad": {"classic": "fail", "rego": "fail"},
        "NeoSet good": {"classic": "pass", "rego": "pass"},
    }
    assert not may(cluster, verb="list", resource="configmaps")
    cluster.api.delete(f"{CRDS}/neosets.apps.neo.io")


def test_a_refused_report_is_an_error_and_holds_up_no_other(scan, cluster):
    scan(needs_team("namespaces"))
    in_exempt = {
        "objectSelector": {},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "exempt"}},
    }
    cluster.load(
        *vap("no", "false", on=rule("policyreports", "wgpolicyk8s.io", "CREATE"), match=in_exempt)
    )
    cluster.await_policies()
    assert "denied request" in scan(needs_team(), code=2).stdout
    assert len(reports(cluster, "shop")) == 2
    cluster.delete_policies()


def test_a_workload_is_reported_for_its_pods_and_its_report_goes_with_it(scan, cluster):
    cluster.start_controllers()
    for namespace in ("shop", "shop-2"):
        cluster.load(objects.manifest("v1", "ServiceAccount", "default", namespace))
        deployment = objects.deployment("web", namespace)
        deployment["spec"]["replicas"] = 2
        cluster.load(deployment)
    pod = {"containers": [{"name": "app", "image": "nginx"}]}
    cluster.load(with_team(objects.manifest("v1", "Pod", "alone", "shop", spec=pod)))
    wait_for(lambda: len(cluster.api.get("/api/v1/pods")["items"]) == 5, "the Pods")
    scan(
        *vap(
            "pods",
            "'team' in object.metadata.labels",
            on=rule("pods"),
            match={"objectSelector": {}},
        )
    )
    assert {name: results(it) for name, it in reports(cluster, "shop").items()} == {
        "Deployment web": {"pods": "fail"},
        "Pod alone": {"pods": "pass"},
    }
    assert results(reports(cluster, "shop-2")["Deployment web"]) == {"pods": "fail"}

    # Its first ReplicaSet stays, and still breaks the rule.
    labelled = {"metadata": {"labels": {"team": "a"}}}
    repair = {"template": labelled, "strategy": {"type": "Recreate", "rollingUpdate": None}}
    cluster.api.patch(objects.deployment("web", "shop"), {"spec": repair})
    pods = "/api/v1/namespaces/shop/pods?labelSelector=app,team"
    wait_for(lambda: len(cluster.api.get(pods)["items"]) == 2, "the new Pods")
    scan(classic("classic", "Pod"))
    (result,) = reports(cluster, "shop")["Deployment web"]["results"]
    assert (result["rule"], result["result"]) == ("autogen-label", "pass")

    cluster.api.delete(objects.deployment("web", "shop"))
    wait_for(lambda: list(reports(cluster, "shop")) == ["Pod alone"], "the report to go")


def test_they_move_to_openreports_once_the_cluster_serves_that(scan, cluster):
    for plural in ("policyreports", "clusterpolicyreports"):
        crd = cluster.api.get(f"{CRDS}/{plural}.wgpolicyk8s.io")
        kind = crd["spec"]["names"]["kind"].replace("Policy", "")
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        version = crd["spec"]["versions"][0] | {"name": "v1alpha1"}
        spec = crd["spec"] | {"group": "openreports.io", "names": names, "versions": [version]}
        cluster.load(
            objects.manifest(
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                f"{names['plural']}.openreports.io",
                spec=spec,
            )
        )
    scan(needs_team())
    assert results(reports(cluster, "shop", OPEN_REPORTS)["ConfigMap bad"]) == {"team": "fail"}
    assert reports(cluster, "shop") == {}
