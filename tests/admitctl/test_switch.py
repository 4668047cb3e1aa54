"""`admitctl disable` and `enable`. No endpoint runs: they need only the kubeconfig."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import admitctl, free_port, objects, wait_for

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
NAME = "lambda-admission-deployment-validate"


@pytest.fixture
def configuration(cluster):
    url = f"https://127.0.0.1:{free_port()}"
    printed = admitctl("manifests", "--url", url, "--webhook", "deployment-validate").stdout
    yield yaml.safe_load(printed)
    cluster.api.delete(CONFIGURATIONS)


def writes_work(cluster):
    cluster.await_registrations()
    return cluster.api.post(objects.deployment("web"), dry_run=True).ok


def test_says_when_nothing_is_registered(ctl):
    result = ctl("disable")
    assert result.code == 2
    assert "Is it the right cluster?" in result.stderr


def test_twice_is_once_and_edits_by_hand_survive(cluster, ctl, configuration):
    del configuration["webhooks"][0]["matchConditions"]
    configuration["webhooks"][0]["timeoutSeconds"] = 3
    before = cluster.api.create(configuration)["webhooks"]
    assert ctl("disable", "--watch=0").stdout == f"{NAME} disabled\n"
    assert ctl("disable", "--watch=0").stdout == f"{NAME} was disabled already\n"
    assert ctl("enable", "--force").stdout == f"{NAME} enabled\n"
    assert ctl("enable").stdout == f"{NAME} was enabled already\n"
    assert cluster.api.get(configuration)["webhooks"] == before


def test_finds_a_renamed_configuration_and_no_one_elses(cluster, ctl, configuration):
    configuration["metadata"]["name"] = "prefixed-by-kustomize"
    cluster.api.create(configuration)
    cluster.api.create(configuration | {"metadata": {"name": "someone-elses"}})
    assert ctl("disable", "--watch=0").stdout == "prefixed-by-kustomize disabled\n"


@pytest.mark.parametrize("flags", [[], ["--server-side", "--force-conflicts"]])
def test_applying_the_manifests_again_does_not_undo_it(cluster, kubectl, ctl, configuration, flags):
    kubectl.apply(configuration, *flags)
    assert not writes_work(cluster)
    ctl("disable", "--watch=0")
    kubectl.apply(configuration, *flags)
    assert writes_work(cluster)


def test_notices_a_controller_that_undoes_it(cluster, kubectl, ctl, configuration):
    cluster.api.create(configuration)
    with ThreadPoolExecutor() as pool:
        disable = pool.submit(ctl, "disable", "--watch=100")
        wait_for(lambda: "disabled" in str(cluster.api.get(configuration)), "disable's change")
        kubectl("replace", "-f", "-", stdin=configuration)
    assert disable.result().code == 2
    assert f"{NAME} is enabled again" in disable.result().stderr
    assert "last writer" not in disable.result().stderr


@pytest.mark.parametrize("policy", ["Fail", "Ignore"])
def test_enable_stays_disabled_while_the_endpoint_is_down(cluster, ctl, configuration, policy):
    configuration["webhooks"][0]["failurePolicy"] = policy
    cluster.api.create(configuration)
    ctl("disable", "--watch=0")
    before = cluster.api.get(configuration)["webhooks"]
    with ThreadPoolExecutor() as pool:
        enable = pool.submit(ctl, "enable")
        while not enable.done():
            assert cluster.api.post(objects.deployment("web"), dry_run=True).ok
    assert (enable.result().code, enable.result().stdout) == (1, "")
    assert f"{NAME} stays disabled" in enable.result().stderr
    assert cluster.api.get(configuration)["webhooks"] == before

    assert ctl("enable", "--force").code == 0
    assert writes_work(cluster) == (policy == "Ignore")


def test_says_which_webhooks_still_check_writes(cluster, kubectl, ctl, configuration):
    kubectl.apply(
        admitctl("manifests", "--url=https://127.0.0.1:1", "--webhook=neoset-validate").stdout
    )
    cluster.api.create(configuration)
    one = ctl("disable", "--watch=0", "--webhook=deployment-validate")
    assert "Writes are still checked by neoset-validate." in one.stderr
    assert "Writes are no longer checked" in ctl("disable", "--watch=0").stderr


def test_the_namespace_of_a_service_can_be_repaired_while_it_is_down(
    cluster, kubectl, configuration
):
    cluster.load(objects.namespace("admission"))
    kubectl.apply(
        admitctl("manifests", "--service=admission/ctl", "--webhook=deployment-validate").stdout
    )
    assert not writes_work(cluster)
    assert cluster.api.post(objects.deployment("ctl", "admission"), dry_run=True).ok


def test_names_the_missing_right(cluster):
    result = admitctl("disable", "--kubeconfig", cluster.kubeconfig("intern"), check=False)
    assert result.code == 2
    assert 'User "intern" cannot list resource' in result.stderr


def test_an_unknown_context_changes_nothing(ctl):
    result = ctl("disable", "--context", "typo")
    assert result.code == 2
    assert 'no context "typo"' in result.stderr
