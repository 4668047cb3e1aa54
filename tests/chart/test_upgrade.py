"""A release of version 0.1.0, whose Pods are down. The tests are its steps, in order."""

import json

import pytest
import yaml

from chart.release import CHART, IMAGE, NAME, NAMESPACE, Release, helm, install
from harness import ROOT, admitctl, objects
from policies.writing import config, labelled, write

STORED = ROOT / "tests/promises/release-0.1.0/chart"
VALUES = yaml.safe_load((STORED / "values.yaml").read_text())
DOCUMENTS = list(yaml.safe_load_all(VALUES["policies"]["all"]))
MAP = config("no-maps")
ACCOUNT = labelled(objects.manifest("v1", "ServiceAccount", "a", "default"), "no-accounts")
VIOLATOR = objects.deployment("root", run_as_non_root=None)


@pytest.fixture(scope="module")
def release(bare_cluster, tmp_path_factory):
    bare_cluster.load(objects.namespace(NAMESPACE))
    release = Release(bare_cluster, tmp_path_factory.mktemp("release"))
    release.helm("install", NAME, str(STORED), f"--values={STORED / 'values.yaml'}")
    yield release
    if release.pod:
        release.pod.stop()


@pytest.fixture
def files(tmp_path):
    settings = write(tmp_path / "s.yaml", [VALUES["settings"]])
    return f"--settings={settings}", f"--policies={write(tmp_path / 'p.yaml', DOCUMENTS)}"


def ctl(release, *args):
    result = admitctl(*args, "--kubeconfig", release.cluster.admin_kubeconfig)
    release.cluster.await_registrations()
    return result


def places(release, files):
    (report,) = json.loads(ctl(release, "status", "--output=json", *files).stdout)["clusters"]
    return {it["policy"] or it["webhook"]: (it["place"], it["version"]) for it in report["entries"]}


def refusal(release, obj):
    answer = release.cluster.api.post(obj, dry_run=True)
    return "" if answer.ok else answer.body["message"]


def test_status_finds_it_as_its_files_say(release, files):
    names = ["deployment-validate", "policy-validate", "no-maps", "no-accounts"]
    assert places(release, files) == dict.fromkeys(names, ("service", "0.1.0"))


def test_disable_stops_one_policy_or_a_whole_webhook(release):
    assert all("failed calling" in refusal(release, it) for it in (MAP, ACCOUNT, VIOLATOR))
    ctl(release, "disable", "--policy=no-maps", "--watch=0")
    ctl(release, "disable", "--webhook=deployment-validate", "--watch=0")
    assert refusal(release, MAP) == refusal(release, VIOLATOR) == ""
    assert "failed calling" in refusal(release, ACCOUNT)
    ctl(release, "enable", "--policy=no-maps", "--force")
    assert "failed calling" in refusal(release, MAP)


def test_an_upgrade_that_keeps_the_old_value_is_refused_and_changes_nothing(release):
    kubeconfig = release.cluster.admin_kubeconfig
    flags = (*IMAGE, "--reset-then-reuse-values")
    result = helm(release.folder, kubeconfig, "upgrade", NAME, CHART, *flags)
    assert result.code != 0 and "admitctl chart-values" in result.stderr
    assert "policy-all.yaml" in release.get("configmap")["data"]


def test_the_upgrade_step_moves_the_policies_to_the_api_server(release, files):
    release.upgrade({"settings": VALUES["settings"]} | install(*files))
    assert "no ConfigMaps" in refusal(release, MAP)
    assert "no ServiceAccounts" in refusal(release, ACCOUNT)
    assert refusal(release, VIOLATOR) == ""
    ctl(release, "enable")
    assert "RunAsNonRoot" in refusal(release, VIOLATOR)
    assert {name: place for name, (place, _) in places(release, files).items()} == {
        "deployment-validate": "service",
        "no-maps": "apiserver",
        "no-accounts": "apiserver",
    }
