"""The real SAM CLI builds, packages and deletes. The build is by far the slowest test."""

import json

import pytest

from aws.cloudformation import load, logical_id
from aws.real_sam import BUCKET, BUILD_TIMEOUT, RealSamAccount, build_environment
from aws.registrations import MUTATE, ONE, VALIDATE, is_enforcing, registered, settings_flag
from aws.sam import run_sam
from harness import PATHS, POLICIES, ROOT, events, objects


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sam")
    flags = ["--build-dir", folder / "build", "--cache-dir", folder / "cache"]
    run_sam(folder, "build", *flags, env=build_environment(), timeout=BUILD_TIMEOUT)
    return folder / "build"


@pytest.mark.parametrize("name", PATHS)
def test_each_bootstrap_answers_its_events(built, name, cluster, start_function):
    code = (
        built
        / load(built / "template.yaml")["Resources"][logical_id(name)]["Properties"]["CodeUri"]
    )
    assert [file.name for file in code.iterdir()] == ["bootstrap"]
    env = {"KUBECONFIG": cluster.reader_kubeconfig}
    function = start_function(name, program=code / "bootstrap", env=env)
    cases = events.cases(name)
    assert cases
    for case in cases:
        case.check(function, cluster)


@pytest.mark.usefixtures("built")
def test_admitctl_drives_the_real_sam_cli(cluster, moto_url, tmp_path):
    reason = """it's "quoted" \\ 上限"""
    settings = settings_flag(tmp_path, {"exemptions": [{"reason": reason, "namespaces": ["a"]}]})
    bucket = ["--s3-bucket", BUCKET]
    with RealSamAccount(cluster, moto_url, tmp_path) as account:
        account.run("deploy", *ONE, *settings, "--parameter", "EksClusterName=prod", *bucket)
        assert is_enforcing(cluster)
        deployed = json.loads(account.function(VALIDATE).env["ADMISSION_SETTINGS"])
        assert deployed["exemptions"][0]["reason"] == reason
        before = account.stack.versions()

        account.run("deploy", "--webhook", MUTATE)
        assert account.stack.installed() == [MUTATE, VALIDATE]
        assert account.stack.versions()[VALIDATE] == before[VALIDATE]
        assert account.uploads()

        account.run("deploy", "--remove")
        assert (account.stack, registered(cluster), account.uploads()) == (None, {}, [])


def test_the_policies_bootstrap_runs_a_bundle(built, start_function):
    env = {"ADMISSION_BUNDLE": ROOT / "tests/policies/bundle-v1.json"}
    function = start_function(POLICIES, program=built / "PolicyValidate/bootstrap", env=env)
    service = objects.manifest("v1", "Service", "s", "shop", spec={"type": "LoadBalancer"})
    assert (
        "may not be a LoadBalancer" in function.review(objects.review(service))["status"]["message"]
    )
