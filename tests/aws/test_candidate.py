"""Under load, an update that is broken or interrupted fails no write and passes none unjudged."""

import json
import threading
from contextlib import ExitStack, contextmanager
from unittest.mock import ANY

import cfnlint
import pytest
from cfnlint.config import ManualArgs

from aws.cloudformation import CANDIDATE, EVERYTHING, REGION, Refused, logical_id
from aws.registrations import LOOKUPS, ONE, VALIDATE, always, registered, steady_writes
from harness import POLICIES, objects, wait_for
from policies.writing import config, vap, write

VIOLATOR = objects.deployment("root", run_as_non_root=None)
ROLE = "lambda-admission-eu-west-1-lookups"
LOOKS_UP = vap("p", "resource.Get('v1', 'configmaps', 'default', 'absent') == null")


@contextmanager
def untouched(account, *loads):
    def state():
        return account.stack, account.template, dict(account.gateway.routes)

    before = state(), registered(account.cluster)
    with ExitStack() as running:
        for load in loads:
            running.enter_context(load)
        yield
    assert (state(), registered(account.cluster)) == before


@pytest.mark.parametrize(
    ("source", "cause"), [("broken", "Runtime.ExitError"), ("lenient", "where admitctl answers")]
)
def test_a_function_that_cannot_start_or_has_the_wrong_verdict(account, cluster, source, cause):
    account.run("deploy", *ONE)
    account.commands()
    account.source[VALIDATE] = source
    with untouched(account, steady_writes(cluster), always(cluster, VIOLATOR, allowed=False)):
        result = account.run("deploy", *ONE, "--wait=2", code=2)
    assert cause in result.stderr and "never called the new version" in result.stderr
    assert (account.commands(), account.candidate) == (
        ["build DeploymentValidate", "try out"],
        None,
    )


@pytest.mark.parametrize("function", [LOOKUPS, POLICIES])
def test_a_function_that_has_lost_its_cluster_access(account, cluster, function):
    cluster.kubectl.apply(objects.node("worker"))
    flags, written = ["--webhook", function], objects.node_maintenance("m", "worker")
    if function == POLICIES:
        flags += ["--policies", write(account.folder / "p.yaml", LOOKS_UP)]
        written = config("p")
    account.run("deploy", *flags, "--lookup-kubeconfig", cluster.reader_kubeconfig)
    secret = {"SecretId": account.outputs["KubeconfigSecretArn"]}
    versions = account.secrets.list_secret_version_ids(**secret)["Versions"]

    nobody = ("--lookup-kubeconfig", cluster.kubeconfig("nobody"))
    with untouched(account, always(cluster, written, allowed=True)):
        assert "could not get" in account.run("deploy", *flags, *nobody, "--wait=2", code=2).stderr
    assert len(account.secrets.list_secret_version_ids(**secret)["Versions"]) == len(versions)

    tried = []
    account.source[function] = "second"
    account.after_candidate = lambda: tried.append(account.candidate.stack)
    with always(cluster, written, allowed=True):
        account.run("deploy", *flags)
    assert account.code(function) == "second"
    (lent,) = tried[0].of_type("AWS::IAM::Policy").values()
    assert lent["Roles"] == [ROLE]
    assert tried[0].properties(logical_id(function))["Role"] == account.outputs["LookupRoleArn"]


def test_a_first_lookup_is_tried_under_the_name_that_the_role_will_have(account, cluster):
    def deploy(policy, *flags):
        file = write(account.folder / "p.yaml", policy)
        account.run("deploy", "--webhook", POLICIES, "--policies", file, *flags)

    deploy(vap("p", "time.now().getHours() < 24"))
    tried = []
    account.after_candidate = lambda: tried.append(account.candidate.stack.role_names())
    with always(cluster, config("p"), allowed=True):
        deploy(LOOKS_UP, "--lookup-kubeconfig", cluster.reader_kubeconfig)
    assert tried == [{ROLE}] == [account.stack.role_names()]


@pytest.mark.parametrize("then", [ONE, ["--remove"]], ids=["deploy", "remove"])
def test_an_interrupted_run_leaves_only_a_stack_that_the_next_one_deletes(account, cluster, then):
    account.run("deploy", *ONE)
    account.source[VALIDATE], made = "broken", threading.Event()
    account.after_candidate = lambda: made.set() or wait_for(lambda: run.popen.poll(), "its end")
    with untouched(account, steady_writes(cluster), always(cluster, VIOLATOR, allowed=False)):
        run = account.start(*ONE)
        run.wait_until(made.is_set, "the candidate")
        run.stop()
    assert account.candidate

    account.source[VALIDATE], account.after_candidate = "mended", lambda: None
    account.run("deploy", *then)
    assert account.candidate is None


def test_a_candidate_that_is_slow_to_go_delays_neither_this_update_nor_the_next(account, cluster):
    flags = ("--webhook", LOOKUPS, "--lookup-kubeconfig", cluster.reader_kubeconfig)
    account.run("deploy", *flags)
    account.deletes_slowly = True
    for source in ("second", "third"):
        account.source[LOOKUPS] = source
        account.run("deploy", *flags)
        assert account.code(LOOKUPS) == source
    assert list(account.deleting) == [CANDIDATE, f"{CANDIDATE}-2"]
    lent = [it.stack.of_type("AWS::IAM::Policy") for it in account.deleting.values()]
    assert len({policy["PolicyName"] for each in lent for policy in each.values()}) == 2


def test_an_update_waits_for_a_candidate_that_holds_the_name_of_its_new_role(account, cluster):
    def flags(policy):
        return ["--webhook", POLICIES, "--policies", write(account.folder / "p.yaml", policy)]

    account.run("deploy", *flags(vap("p", "time.now().getHours() < 24")))
    account.deletes_slowly = True
    run = account.start(*flags(LOOKS_UP), "--lookup-kubeconfig", cluster.reader_kubeconfig)
    run.wait_until(lambda: "which is DELETE_IN_PROGRESS" in run.output(), "the wait")
    account.deleting.clear()
    assert run.popen.wait(timeout=60) == 0, run.output()
    assert account.stack.role_names() == {ROLE}


def test_a_renamed_route_is_permitted_before_the_api_has_it(account, cluster):
    flags = ["--webhook", POLICIES, "--policies", write(account.folder / "p.yaml", LOOKS_UP)]
    account.run("deploy", *flags, "--lookup-kubeconfig", cluster.reader_kubeconfig)
    released = json.loads(json.dumps(account.template).replace("{proxy+}", "{secret+}"))
    account.begin_with(released, account.stack.parameters, "first")
    versions, steps = account.stack.versions(), []

    def note():
        permissions = account.stack.of_type("AWS::Lambda::Permission").values()
        paths = [it["SourceArn"].partition("/validate-policies/")[2] for it in permissions]
        (route,) = (it.rpartition("/")[2] for it in account.stack.routes() if "{" in it)
        steps.append((route, sorted(filter(None, paths)), account.stack.versions()))

    account.after_deploy = note
    account.run("deploy", *flags)
    assert steps == [("{secret+}", ["*", "{secret+}"], versions), ("{proxy+}", ["*"], ANY)]


def test_a_stack_that_only_has_its_name_is_left_alone(account, cluster):
    account.run("deploy", *ONE)
    account.source[VALIDATE] = "second"
    account.after_candidate = lambda: account.candidate.stack.parameters.clear()
    account.run("deploy", *ONE)
    account.source[VALIDATE] = "third"
    assert f"{CANDIDATE} is someone else's" in account.run("deploy", *ONE, code=2).stderr
    assert account.candidate and account.code(VALIDATE) == "second"


def test_nothing_is_tried_out_when_nothing_changes(account, cluster):
    account.run("deploy", *ONE)
    account.commands()
    account.run("deploy", *ONE)
    assert account.commands() == ["build DeploymentValidate", "deploy"]


def test_its_template_fits_the_resource_schemas_and_takes_no_traffic(account, cluster):
    flags = ["--webhook", LOOKUPS, *ONE, "--lookup-kubeconfig", cluster.reader_kubeconfig]
    account.run("deploy", *flags)
    tried = []

    def stop():
        tried.append(account.candidate.stack)
        raise Refused("it has been seen")

    account.after_candidate = stop
    more = {k: v for k, v in EVERYTHING.items() if k.startswith(("Eks", "S", "Res", "Prov", "Can"))}
    account.run("deploy", *flags, *(f"--parameter={k}={v}" for k, v in more.items()), code=2)
    config = ManualArgs(regions=[REGION], ignore_checks=["W"])
    arn = f"arn:aws:iam::123456789012:role/{ROLE}"
    text = json.dumps(tried[0].processed, indent=1).replace(account.outputs["LookupRoleArn"], arn)
    assert cfnlint.lint(text, config=config) == []
    assert {it["Type"].split("::", 1)[1] for it in tried[0].resources.values()} == {
        "CloudFormation::Stack",
        "IAM::Policy",
        "IAM::Role",
        "Lambda::Function",
        "Logs::LogGroup",
        "SecretsManager::Secret",
    }
    assert tried[0].properties("Reader")["Parameters"]["FunctionRoleArn"].endswith(f"role/{ROLE}")
