"""policy-background in the template, and in `admitctl deploy`."""

import functools
import re

from aws import cloudformation
from aws.cloudformation import READER_TEMPLATE
from harness import BACKGROUND, admitctl, objects
from operations.rules import (
    WRITERS,
    flags,
    generated,
    generating,
    may,
    needs_team,
    reports,
    results,
)
from policies.writing import write

ROLE = "arn:aws:iam::210987654321:role/writer"
SECRET = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:writer-AbCdEf"


@functools.cache
def stack(**parameters):
    return cloudformation.create(
        cloudformation.packaged(), PolicyBackgroundEnabled="true", **parameters
    )


def rights(made, role="PolicyBackgroundRole"):
    (policy,) = made.properties(role)["Policies"]
    return {it["Resource"]: it["Action"] for it in policy["PolicyDocument"]["Statement"]}


def test_a_stack_has_none_of_it_by_default():
    made = cloudformation.create(cloudformation.packaged(), EksClusterName="prod")
    assert [name for name in made.resources if "Background" in name] == []


def test_its_queue_and_its_schedules_call_the_live_version():
    made = stack(SweepMinutes="5")
    function, queue, consumer = (
        made.properties(f"PolicyBackground{it}") for it in ("", "Queue", "Consumer")
    )
    assert queue["VisibilityTimeout"] > function["Timeout"]
    assert queue["RedrivePolicy"]["deadLetterTargetArn"] == "<PolicyBackgroundDeadLetters.Arn>"
    assert function["RecursiveLoop"] == "Allow"
    assert consumer["FunctionName"] == "<PolicyBackgroundAliaslive>"
    assert consumer["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    sweep = made.properties("PolicyBackgroundSweep")
    assert sweep["ScheduleExpression"] == "rate(5 minutes)"
    assert sweep["Targets"][0]["Arn"] == "<PolicyBackgroundAliaslive>"


def test_it_shares_no_credentials_with_the_readers():
    made = stack(EksClusterName="prod", KubeconfigSecret="create")
    entry = made.properties("PolicyBackgroundAccessEntry")
    assert (entry["PrincipalArn"], entry["KubernetesGroups"]) == (
        "<PolicyBackgroundRole.Arn>",
        [WRITERS],
    )
    assert not {"KUBECONFIG_SECRET_ARN", "EKS_ROLE_ARN"} & made.environment(BACKGROUND).keys()
    readers = rights(made, "NodemaintenanceValidateRole")
    assert readers.keys() & rights(made).keys() == {"<FunctionLog.Arn>"}

    for parameter, arn, action in [
        ("BackgroundEksRoleArn", ROLE, "sts:AssumeRole"),
        ("BackgroundKubeconfigSecret", SECRET, "secretsmanager:GetSecretValue"),
    ]:
        made = stack(EksClusterName="prod", **{parameter: arn})
        assert "PolicyBackgroundAccessEntry" not in made.resources
        assert rights(made)[arn] == action and arn in made.environment(BACKGROUND).values()

    template = cloudformation.load(READER_TEMPLATE)
    other = cloudformation.create(template, ClusterName="prod", FunctionRoleArn=ROLE, Group=WRITERS)
    assert other.properties("AccessEntry")["KubernetesGroups"] == [WRITERS]


def test_it_is_deployed_while_something_needs_it(account, bare_cluster):
    cluster, folder = bare_cluster, account.folder
    policies = generating(), needs_team("deployments", "apps")
    assert (
        "credentials of its own" in account.run("deploy", *flags(folder, *policies), code=2).stderr
    )

    kubeconfig = cluster.kubeconfig("worker", [WRITERS]).read_text()
    arn = account.secrets.create_secret(Name="writer", SecretString=kubeconfig)["ARN"]
    access = ("--parameter", f"BackgroundKubeconfigSecret={arn}")
    plan = account.run("deploy", *flags(folder, *policies), *access).stdout
    assert (
        "let policy-background create configmaps, by the ClusterRole lambda-admission-background"
        in plan
    )
    assert account.stack.installed() == [BACKGROUND]
    assert may(cluster, verb="create", resource="configmaps")
    account.run("smoke-test")

    # With no --policies, scans take the validating policies that are deployed.
    settings = write(folder / "reports.yaml", [{"builtins": False, "reports": True}])
    plan = account.run("deploy", "--settings", settings).stdout
    assert "let policy-background list deployments.apps" in plan
    deployment = objects.deployment("fine")
    deployment["metadata"]["labels"] = {"team": "a"}
    cluster.load(deployment)
    assert account.function(BACKGROUND).call({"type": "scan"}) == {}
    assert results(reports(cluster, "default")["Deployment fine"]) == {"team": "pass"}

    def reconcile(policy):
        admitctl("reconcile", *flags(folder, policy), "--kubeconfig", cluster.admin_kubeconfig)

    # An earlier text of the rule generated another name. A user has since taken that in `taken`.
    earlier = generating()
    earlier["spec"]["rules"][0]["generate"]["name"] = "earlier"
    reconcile(earlier)
    cluster.load(objects.namespace("shop"), objects.namespace("taken"))
    reconcile(earlier)
    reconcile(generating())
    cluster.api.delete(generated("taken", "earlier"))
    cluster.load(generated("taken", "earlier"))
    plan = account.run("deploy", "--settings", settings, "--prune-generated").stdout
    assert re.findall(r"delete configmaps (\S+),", plan) == ["shop/earlier"]
    left = [generated("shop", "earlier"), generated("shop"), generated("taken", "earlier")]
    assert [cluster.api.exists(it) for it in left] == [False, True, True]

    without = flags(folder, policies[1])
    assert "--prune-generated" in account.run("deploy", *without).stderr
    assert account.stack is None and cluster.api.exists(generated("shop"))
    assert not may(cluster, verb="create", resource="configmaps")
    plan = account.run("deploy", *without, "--prune-generated", "--dry-run").stdout
    assert "delete configmaps shop/defaults" in plan and cluster.api.exists(generated("shop"))
    account.run("deploy", *without, "--prune-generated")
    assert not cluster.api.exists(generated("shop"))
