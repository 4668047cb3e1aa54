"""A release whose Pods generate objects and keep reports, as their own service account."""

from chart.release import NAMESPACE, Release, helm, install
from harness import objects, wait_for
from operations.rules import flags, generated, generating, needs_team, reports, results


def test_it_generates_and_reports(bare_cluster, tmp_path):
    cluster = bare_cluster
    cluster.load(objects.namespace(NAMESPACE), objects.deployment("legacy"))
    release = Release(cluster, tmp_path)
    # They would deny the reports and the worker's Lease, if those were not exempt.
    on_reports = needs_team("*", "wgpolicyk8s.io", "reports")
    on_leases = needs_team("leases", "coordination.k8s.io", "leases")
    policies = generating(), needs_team("deployments", "apps"), on_reports, on_leases
    try:
        release.upgrade(install(*flags(tmp_path, *policies, reports=True)))
        report = wait_for(lambda: reports(cluster, "default").get("Deployment legacy"), "a report")
        assert results(report) == {"team": "fail"}
        cluster.api.create(objects.namespace("shop"))
        wait_for(lambda: cluster.api.exists(generated("shop")), "the ConfigMap")
    finally:
        if release.pod:
            release.pod.stop()


def test_a_namespace_selector_needs_compiled_values(tmp_path):
    exemption = {"reason": "r", "namespaceSelector": {"matchLabels": {"exempt": "yes"}}}
    values = {"settings": {"exemptions": [exemption]}}
    result = helm(tmp_path, tmp_path / "none", "template", values=values)
    assert "namespaceSelector must be compiled" in result.stderr


def test_reports_need_compiled_values(tmp_path):
    result = helm(tmp_path, tmp_path / "none", "template", values={"settings": {"reports": True}})
    assert "settings.reports needs policies" in result.stderr
