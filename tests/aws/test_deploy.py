"""`admitctl deploy` against the real API server: installs, updates, and going back."""

import json
import threading

import pytest

from aws.cloudformation import FUNCTIONS, STACK, Refused, logical_id
from aws.moto_server import client
from aws.registrations import (
    LOOKUPS,
    MUTATE,
    ONE,
    TWO,
    VALIDATE,
    is_enforcing,
    registered,
    settings_flag,
    steady_writes,
    try_violator,
    webhooks,
)
from aws.stack_api import ApiError
from harness import PATHS, admitctl, objects, wait_for

WARN = {"mode": "warn"}


def refuse():
    raise Refused("UPDATE_ROLLBACK_COMPLETE")


def test_one_function_is_updated_and_the_others_stay(account, bare_cluster):
    account.run("deploy", *TWO, "--parameter", "MemorySize=512")
    before, registrations = account.stack, registered(bare_cluster)
    account.commands()
    account.source = dict.fromkeys(FUNCTIONS, "second")

    with steady_writes(bare_cluster):
        account.run("deploy", *ONE, *settings_flag(account.folder, WARN))

    assert account.commands() == ["build DeploymentValidate", "try out", "deploy"]
    assert (account.code(VALIDATE), account.code(MUTATE)) == ("second", "first")
    changed = [k for k, v in account.stack.resources.items() if before.resources.get(k) != v]
    assert changed and all(name.startswith("DeploymentValidate") for name in changed)
    assert registered(bare_cluster)[MUTATE] == registrations[MUTATE]
    assert webhooks(bare_cluster)[VALIDATE]["failurePolicy"] == "Ignore"
    assert "need to set RunAsNonRoot" in "".join(try_violator(bare_cluster).warnings)


def test_a_run_with_no_settings_file_keeps_the_deployed_settings(account, bare_cluster):
    settings = {
        VALIDATE: WARN | {"failurePolicy": "Fail"},
        "exemptions": [{"reason": "the probes' own namespace", "namespaces": ["def*"]}],
    }
    account.run("deploy", *ONE, *settings_flag(account.folder, settings))
    before = account.stack, registered(bare_cluster)
    account.run("deploy", *ONE)
    assert (account.stack, registered(bare_cluster)) == before
    assert webhooks(bare_cluster)[VALIDATE]["failurePolicy"] == "Fail"


def test_a_bare_deploy_leaves_out_the_webhooks_whose_crds_are_missing(account, bare_cluster):
    plan = account.run("deploy").stdout
    assert "leave out neoset-validate: the cluster has no CRD for NeoSet v1alpha1\n" in plan
    assert sorted(registered(bare_cluster)) == account.stack.installed() == [MUTATE, VALIDATE]
    assert is_enforcing(bare_cluster)


def test_the_plan_says_what_changes_from_what_to_what(account):
    account.run("deploy", *ONE, *settings_flag(account.folder, {VALIDATE: {"requireTrue": True}}))
    settings = WARN | {"exemptions": [{"reason": "two\nlines", "namespaces": ["shop"]}]}
    flags = [*settings_flag(account.folder, settings), "--parameter", "MemorySize=512"]
    assert account.run("deploy", *ONE, *flags, "--dry-run").stdout.splitlines() == [
        'set MemorySize = 512 (was "256")',
        f"update {VALIDATE}, probe it, and bring its webhook configuration up to date",
        "    code: built from .",
        '    configuration.vdeployment.kb.io.failurePolicy: "Fail" -> "Ignore"',
        "    configuration.vdeployment.kb.io.namespaceSelector.matchExpressions[0].values:"
        ' + "shop"',
        "    settings.deployment-validate.requireTrue: true -> (none)",
        '    settings.exemptions: + {"namespaces":["shop"],"reason":"two\\nlines"}',
        '    settings.mode: (none) -> "warn"',
    ]


def test_a_dry_run_shows_the_plan_and_changes_nothing(account, bare_cluster):
    plan = account.run("deploy", *ONE, "--dry-run", "--parameter", "MemorySize=512").stdout
    assert "set MemorySize = 512\n" in plan
    assert f"install {VALIDATE}, probe it, and register it" in plan
    assert (account.commands(), registered(bare_cluster)) == ([], {})


@pytest.mark.parametrize("canary", ["false", "true"])
def test_a_failed_probe_restores_code_settings_and_registrations(account, bare_cluster, canary):
    account.run("deploy", *ONE, "--parameter", f"Canary={canary}")
    before = account.stack, registered(bare_cluster)
    account.commands()
    account.source[VALIDATE] = "broken when live"

    flags = [*TWO, *settings_flag(account.folder, WARN), "--wait", "0"]
    result = account.run("deploy", *flags, code=2)

    assert f"the probe of {VALIDATE} failed" in result.stderr and "HTTP 500" in result.stderr
    assert (account.stack, registered(bare_cluster)) == before
    assert account.code(VALIDATE) == "first"
    assert ("--parameter Canary=false" in result.stderr) == (canary == "true")
    deploys = [
        options["parameter_overrides"] for name, options in account.calls if name == "deploy"
    ]
    at_once = ["false"] if canary == "true" else []
    assert [parameters["Canary"] for parameters in deploys] == [canary, canary, *at_once, canary]
    assert is_enforcing(bare_cluster)


def test_a_function_that_ignores_its_settings_fails_the_probe(account, bare_cluster):
    def run_with_other_settings():
        account.function(VALIDATE).env["ADMISSION_SETTINGS"] = json.dumps(WARN)
        account.function(VALIDATE).restart()

    account.after_deploy = run_with_other_settings
    result = account.run("deploy", *ONE, "--wait", "0", code=2)
    assert "where admitctl answers" in result.stderr
    assert "Nothing is registered" in result.stderr
    assert registered(bare_cluster) == {}


def test_an_endpoint_that_the_control_plane_cannot_reach_blocks_no_write(account, bare_cluster):
    with steady_writes(bare_cluster):
        result = account.run("deploy", *TWO, "--wait", "3", trust=False, code=2)
    assert "the control plane does not reach deployment-" in result.stderr
    assert "certificate signed by unknown authority" in result.stderr
    assert registered(bare_cluster) == {}


def test_a_failed_confirmation_restores_the_registration_in_force(account, bare_cluster):
    account.run("deploy", *ONE)
    before = account.stack, webhooks(bare_cluster)
    account.source[VALIDATE] = "second"
    with steady_writes(bare_cluster):
        result = account.run("deploy", *ONE, "--wait", "3", trust=False, code=2)
    assert "certificate signed by unknown authority" in result.stderr
    assert (account.stack, webhooks(bare_cluster)) == before
    assert is_enforcing(bare_cluster)


def test_a_failed_build_or_stack_update_changes_nothing(account, bare_cluster):
    account.run("deploy", *ONE)
    before = account.stack, registered(bare_cluster)
    account.commands()
    account.source[VALIDATE] = "does not compile"
    assert "`sam build` failed" in account.run("deploy", *ONE, code=2).stderr
    account.source[VALIDATE], account.before_deploy = "second", refuse
    assert "`sam deploy` failed" in account.run("deploy", *ONE, code=2).stderr
    assert account.commands() == ["build DeploymentValidate"] * 2 + ["try out", "deploy"]
    assert (account.stack, registered(bare_cluster)) == before


def test_an_update_that_went_through_although_sam_failed_is_undone(account):
    account.run("deploy", *ONE)
    account.source[VALIDATE], outcomes = "second", [refuse, lambda: None]
    account.after_deploy = lambda: outcomes.pop(0)()
    assert "Restoring the previous code" in account.run("deploy", *ONE, code=2).stderr
    assert account.code(VALIDATE) == "first"


def test_someone_elses_deploy_during_the_build_is_not_overwritten(account):
    account.run("deploy", *ONE, "--no-register")
    account.commands()
    account.before_build = lambda: account.stack.parameters.update(PathSecretVersion="rotated")
    assert "was changed during the build" in account.run("deploy", *ONE, code=2).stderr
    assert account.commands() == ["build DeploymentValidate"]


def test_a_run_interrupted_in_the_stack_update_can_be_repeated(account, bare_cluster):
    deploying = threading.Event()
    account.after_deploy = lambda: deploying.set() or wait_for(lambda: run.popen.poll(), "its end")
    run = account.start(*ONE)
    run.wait_until(deploying.is_set, "sam deploy")
    run.stop()
    assert registered(bare_cluster) == {}

    account.after_deploy = lambda: None
    account.statuses = ["CREATE_IN_PROGRESS", ApiError("Throttling", "Slow"), "CREATE_COMPLETE"]
    assert "which is CREATE_IN_PROGRESS" in account.run("deploy", *ONE).stderr
    assert is_enforcing(bare_cluster)


def test_a_run_interrupted_in_the_trial_blocks_no_write_and_can_be_repeated(account, bare_cluster):
    run = account.start(*ONE, trust=False)
    trial = run.wait_until(lambda: webhooks(bare_cluster), "the trial")[VALIDATE]
    run.stop()
    assert trial["objectSelector"] == {"matchLabels": {"lambda-admission/probe": VALIDATE}}
    assert not is_enforcing(bare_cluster)
    assert "a deploy was interrupted" in account.run("smoke-test", code=1).stderr

    account.run("deploy", *ONE)
    assert webhooks(bare_cluster)[VALIDATE]["objectSelector"] == {}
    assert is_enforcing(bare_cluster)


def test_a_stack_that_failed_to_create_is_replaced(account, bare_cluster):
    account.run("deploy", *ONE, "--no-register")
    account.statuses = ["UPDATE_ROLLBACK_FAILED"]
    assert "is UPDATE_ROLLBACK_FAILED" in account.run("deploy", *ONE, code=2).stderr
    account.statuses = ["ROLLBACK_COMPLETE"]
    account.commands()
    account.run("deploy", *ONE)
    assert account.commands() == ["build DeploymentValidate", "delete", "deploy"]
    assert is_enforcing(bare_cluster)


def test_violators_stop_the_first_enforcing_deploy_unless_told_yes(account, bare_cluster):
    bare_cluster.api.create(objects.deployment("legacy", run_as_non_root=None))
    assert "1 object in the cluster would be denied" in account.run("deploy", *ONE, code=1).stderr
    assert account.commands() == []

    account.run("deploy", *ONE, *settings_flag(account.folder, WARN))
    deny = [*ONE, *settings_flag(account.folder, {"mode": "deny"})]
    account.run("deploy", *deny, code=1)
    assert not is_enforcing(bare_cluster)
    account.run("deploy", *deny, "--yes")
    assert is_enforcing(bare_cluster)
    assert "Auditing" not in account.run("deploy", *deny).stderr


@pytest.mark.parametrize(("source", "code"), [("second", 0), ("broken when live", 2)])
def test_a_webhook_disabled_during_an_update_stays_disabled(account, bare_cluster, source, code):
    account.run("deploy", *ONE)
    account.source[VALIDATE] = source
    once = [lambda: admitctl("disable", "--watch", "0", env=account.env), lambda: None]
    account.after_deploy = lambda: once.pop(0)()
    account.run("deploy", *ONE, "--wait", "0" if code else "60", code=code)
    assert not is_enforcing(bare_cluster)
    admitctl("enable", env=account.env)
    assert is_enforcing(bare_cluster)


def test_a_new_address_pauses_the_webhooks_and_locks_nobody_out(account, bare_cluster):
    account.run("deploy", *ONE)
    domain = f"localhost:{account.gateway.port}"
    move = [*ONE, "--parameter", f"DomainName={domain}", "--parameter", "CertificateArn=arn:c"]
    assert "writes go unchecked" in account.run("deploy", *move, code=1).stderr
    assert "unregister it first" in account.run("deploy", *move, "--no-register", code=2).stderr

    before = webhooks(bare_cluster)
    account.before_deploy = refuse
    account.run("deploy", *move, "--yes", code=2)
    assert webhooks(bare_cluster) == before

    during = []
    account.before_deploy = lambda: during.append(registered(bare_cluster))
    assert (
        "must point at <Domain.RegionalDomainName>" in account.run("deploy", *move, "--yes").stderr
    )
    assert during == [{}]
    url = webhooks(bare_cluster)[VALIDATE]["clientConfig"]["url"]
    assert url.startswith(f"https://{domain}{PATHS[VALIDATE]}/")
    assert is_enforcing(bare_cluster)


def test_users_text_reaches_the_function_as_it_was_written(account):
    value = """it's "a b" Canary=true ParameterKey=Canary,ParameterValue=true $(id) #: """
    reason = (
        value + r""" \ \" \' \\ {{resolve:secretsmanager:x}} ${Api} <&> 上限 🦀""" + "\u2028\t\\"
    )
    settings = {"exemptions": [{"reason": reason, "namespaces": ["team"]}]}
    flags = [*settings_flag(account.folder, settings), "--parameter", f"AlarmTopicArn={value}"]
    account.run("deploy", *ONE, *flags)
    account.run("deploy", *ONE)  # This one reads them back from CloudFormation.

    deployed = account.function(VALIDATE).env["ADMISSION_SETTINGS"]
    assert json.loads(deployed)["exemptions"][0]["reason"] == reason
    assert "{{" not in deployed
    (described,) = client("cloudformation", account.api.url).describe_stacks(StackName=STACK)[
        "Stacks"
    ]
    parameters = {p["ParameterKey"]: p["ParameterValue"] for p in described["Parameters"]}
    assert (parameters["AlarmTopicArn"], parameters["Canary"]) == (value, "false")


def test_the_bucket_and_the_tags_outlast_the_run_that_set_them(account):
    tags = {"team": "platform", "cost centre": "a=b c/d@e", "empty": "", "部门": "平台"}
    flags = [f"--tag={key}={value}" for key, value in tags.items()]
    account.run(
        "deploy", *ONE, "--no-register", "--s3-bucket", "ours", "--role-arn", "arn:r", *flags
    )
    assert (account.tags, account.calls[-1][1]["role_arn"]) == (tags, "arn:r")
    versions = account.stack.versions()
    again = account.run(
        "deploy", *ONE, "--no-register", "--s3-bucket", "other", "--tag", "team=new"
    )
    assert "the code stays in its bucket" in again.stderr
    assert (account.tags, account.stack.versions()) == (tags | {"team": "new"}, versions)
    assert account.calls[-1][1]["s3_bucket"] == "ours"


def test_a_failed_move_registers_the_old_address_only_if_it_answers(account, bare_cluster):
    account.run("deploy", *ONE)
    before = webhooks(bare_cluster)
    account.source[VALIDATE] = "broken when live"
    flags = [*ONE, "--parameter", "UsePathSecret=false", "--yes", "--wait", "1"]
    assert "as they were" in account.run("deploy", *flags, code=2).stderr
    assert webhooks(bare_cluster) == before
    assert is_enforcing(bare_cluster)

    account.after_deploy = account.gateway.stop
    assert "the webhooks stay unregistered" in account.run("deploy", *flags, code=2).stderr
    assert registered(bare_cluster) == {}


def test_mistakes_are_named_before_anything_is_built(account, bare_cluster):
    account.run("deploy", *TWO, "--no-register")
    account.commands()
    flags = settings_flag(account.folder, {"mode": "wran"})
    assert "wran" in account.run("deploy", *ONE, *flags, code=2).stderr
    for flags, message in [
        ([*ONE, "--parameter", "Memory=512"], 'template.yaml has no parameter "Memory"'),
        ([*ONE, "--parameter", "Architecture=arm"], "it must be one of x86_64, arm64"),
        ([*ONE, "--parameter", "MemorySize=64"], "it must be at least 128"),
        ([*ONE, "--parameter", "MemorySize=10241"], "it must be at most 10240"),
        ([*ONE, "--parameter", "ThrottleRate=fast"], "it must be a whole number"),
        ([*ONE, "--parameter", "LogRetentionDays=2"], "it must be one of 1, 3, 5"),
        ([*ONE, "--parameter", "KubeconfigSecret=created"], "it must match |create|arn:"),
        ([*ONE, "--parameter", "DomainName=a"], "needs HostedZoneId or CertificateArn"),
        ([*ONE, "--parameter", "SubnetIds=a"], "SubnetIds needs SecurityGroupIds"),
        ([*ONE, "--parameter", "DomainName='a'"], "would strip the value's quotes"),
        ([*ONE, "--parameter", "Architecture=arm64"], f"changes {MUTATE} too"),
        (
            [*ONE, "--parameter", f"{logical_id(MUTATE)}Enabled=false"],
            "with --webhook and --remove",
        ),
        ([*ONE, "--source", account.folder], "run this in a checkout, or pass --source"),
        ([*ONE, "--stack-name", "a&Action=DeleteStack"], "expected a letter, then letters"),
        ([*ONE, "--region", "example.com/"], "is not the name of an AWS region"),
        (["--webhook", "neoset-validate"], "does not serve NeoSet: install its operator"),
        (["--webhook", LOOKUPS, "--install-crds"], "must read the cluster"),
        ([*ONE, "--", "--profile", "other"], "unexpected argument"),
        (["--remove", "--install-crds"], "cannot be used with"),
        (["--rotate-secret", *ONE], "cannot be used with"),
    ]:
        assert message in account.run("deploy", *flags, code=2).stderr
    account.stack.parameters["ClusterId"] = "another"
    for flags in (ONE, ["--remove"], ["--rotate-secret"]):
        assert "serves another cluster" in account.run("deploy", *flags, code=2).stderr
    account.stack.parameters = {"Unrelated": "stack"}
    assert "not made from this project's" in account.run("deploy", "--remove", code=2).stderr
    account.statuses = [ApiError("AccessDenied", "not authorized")]
    denied = account.run("deploy", *ONE, code=2).stderr
    assert "cloudformation:DescribeStacks for lambda-admission: AccessDenied" in denied
    assert (account.commands(), registered(bare_cluster)) == ([], {})
