"""All five functions, from a cluster with no CRD to their removal."""

import pytest

from aws.account import Account
from aws.cloudformation import logical_id
from aws.registrations import (
    LOOKUPS,
    is_enforcing,
    registered,
    settings_flag,
    steady_writes,
    webhooks,
)
from harness import PATHS, admitctl, objects, openshift

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OURS = "app.kubernetes.io/name=lambda-admission"
CLAIMS = {LOOKUPS: {"claims": True, "claimsNamespace": "claims"}}


def rbac(cluster):
    kinds = "clusterroles,clusterrolebindings,roles,rolebindings"
    items = cluster.kubectl.get(kinds, "-A", "-l", OURS)["items"]
    return {(i["kind"], i["metadata"].get("namespace"), i["metadata"]["name"]): i for i in items}


@pytest.fixture(scope="module")
def first_install(bare_cluster, moto_url, tmp_path_factory):
    """The tests below share it, and the one that removes it comes last."""
    bare_cluster.install("infra/crds/nodemaintenance.yaml")
    operators = {"spec": {"names": {"shortNames": ["theirs"]}}}
    bare_cluster.api.patch(f"{CRDS}/nodemaintenances.nodemaintenance.medik8s.io", operators)
    openshift.install(bare_cluster)
    with Account(bare_cluster, moto_url, tmp_path_factory.mktemp("account")) as account:
        flags = ["--install-crds", "--lookup-kubeconfig", bare_cluster.reader_kubeconfig]
        flags += settings_flag(account.folder, CLAIMS)
        with steady_writes(bare_cluster):
            result = account.run("deploy", *flags)
        yield account, flags, result, account.commands()


@pytest.fixture
def account(first_install):
    first_install[0].commands()
    return first_install[0]


def test_one_command_gives_five_working_webhooks(first_install, bare_cluster):
    account, _, result, commands = first_install
    assert sorted(commands[:-1]) == [f"build {logical_id(name)}" for name in sorted(PATHS)]
    assert commands[-1] == "deploy"
    assert bare_cluster.url in result.stderr

    endpoint = ["--url", account.gateway.url, "--ca-bundle", account.gateway.ca.cert, "--openshift"]
    secret = ["--path-secret-arn", account.outputs["PathSecretArn"]]
    settings = settings_flag(account.folder, CLAIMS)
    manifests = admitctl("manifests", *endpoint, *secret, *settings, env=account.env).stdout
    configurations = objects.as_list(objects.webhook_configurations(manifests))
    stored = bare_cluster.kubectl.apply(configurations, "--dry-run=server", "-o", "json").json()
    assert [item["webhooks"][0] for item in stored["items"]] == [
        webhooks(bare_cluster)[item["metadata"]["name"].removeprefix("lambda-admission-")]
        for item in stored["items"]
    ]
    assert sorted(registered(bare_cluster)) == sorted(PATHS)

    assert is_enforcing(bare_cluster)
    assert bare_cluster.api.create(objects.neoset("db"))["spec"]["revisionHistoryLimit"] == 10
    bare_cluster.api.create(objects.node("worker"))
    bare_cluster.api.create(objects.node_maintenance("upgrade", "worker"))
    assert bare_cluster.kubectl.get("leases", "-n", "claims")["items"]
    assert ("Role", "openshift-etcd", "lambda-admission-etcd-reader") in rbac(bare_cluster)
    (path_secret,) = account.accepted_secrets()
    assert not any(path_secret in account.function(name).output() for name in sorted(PATHS))


def test_only_the_missing_crd_is_installed(first_install, bare_cluster):
    stderr = first_install[2].stderr
    assert "installed the CRD neosets.apps.neo.io, but no controller" in stderr
    assert stderr.count("installed the CRD") == 1
    theirs = bare_cluster.api.get(f"{CRDS}/nodemaintenances.nodemaintenance.medik8s.io")
    assert theirs["spec"]["names"]["shortNames"] == ["theirs"]


def test_a_second_run_changes_nothing(first_install, account, bare_cluster):
    def state():
        arns = [account.outputs[name] for name in ("PathSecretArn", "KubeconfigSecretArn")]
        versions = [account.secrets.get_secret_value(SecretId=arn)["VersionId"] for arn in arns]
        cluster = registered(bare_cluster), rbac(bare_cluster), bare_cluster.api.get(CRDS)["items"]
        return account.stack, account.template, dict(account.gateway.routes), versions, cluster

    before = state()
    assert "set " not in account.run("deploy", *first_install[1]).stdout
    assert state() == before


def test_the_smoke_test_passes_and_names_what_breaks(account):
    lines = account.run("smoke-test").stdout.splitlines()
    assert len(lines) == 3 * len(PATHS) and all(line.startswith("ok ") for line in lines)
    assert account.commands() == []

    function = account.gateway.routes.pop("neoset-validate")
    lines = account.run("smoke-test", code=1).stdout.splitlines()
    account.gateway.routes["neoset-validate"] = function
    assert [line for line in lines if not line.startswith("ok ")] == [
        "FAIL neoset-validate answers as admitctl does",
        "FAIL neoset-validate is called by the control plane",
    ]


def test_lookups_that_fail_restore_the_previous_kubeconfig(account, bare_cluster):
    flags = ["--webhook", LOOKUPS, "--lookup-kubeconfig", bare_cluster.kubeconfig("nobody")]
    result = account.run("deploy", *flags, "--wait", "0", code=2)
    assert "could not get node for validating spec.NodeName" in result.stderr
    assert "no node with name" in result.stderr
    stored = account.secrets.get_secret_value(SecretId=account.outputs["KubeconfigSecretArn"])
    assert stored["SecretString"] == bare_cluster.reader_kubeconfig.read_text()
    absent = bare_cluster.api.post(objects.node_maintenance("absent", "absent"), dry_run=True)
    assert "no node with name absent found" in absent.body["message"]


def test_a_failed_move_to_another_secret_brings_the_kubeconfig_back(account, bare_cluster):
    empty = account.secrets.create_secret(Name="empty")["ARN"]
    flags = ["--webhook", LOOKUPS, "--parameter", f"KubeconfigSecret={empty}", "--wait", "0"]
    assert "as they were" in account.run("deploy", *flags, code=2).stderr
    absent = bare_cluster.api.post(objects.node_maintenance("absent", "absent"), dry_run=True)
    assert "no node with name absent found" in absent.body["message"]


def test_removal_unregisters_first_and_keeps_the_crds(account, bare_cluster):
    plan = account.run("deploy", "--remove", "--dry-run").stdout
    assert plan.startswith("unregister ") and "delete the stack lambda-admission" in plan
    assert "remove it from Git" in account.run("deploy", "--remove", "--no-register", code=2).stderr
    assert (account.commands(), sorted(registered(bare_cluster))) == ([], sorted(PATHS))

    seen = []
    account.before_deploy = account.before_delete = lambda: seen.append(set(webhooks(bare_cluster)))
    versions = account.stack.versions()
    with steady_writes(bare_cluster):
        account.run("deploy", "--remove", "--webhook", "deployment-mutate")
        del versions["deployment-mutate"]
        assert account.stack.versions() == versions
        assert is_enforcing(bare_cluster)
        account.run("deploy", "--remove")

    assert seen == [PATHS.keys() - {"deployment-mutate"}, set()]
    assert account.commands() == ["deploy", "delete"]
    assert rbac(bare_cluster) == {}
    assert bare_cluster.api.post(objects.neoset("unchecked"), dry_run=True).ok
    assert bare_cluster.api.post(objects.node_maintenance("unchecked", "absent"), dry_run=True).ok
    assert "no stack to remove" in account.run("deploy", "--remove").stderr
