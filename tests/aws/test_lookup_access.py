"""A function keeps its access to the cluster while a deploy gives it another role or secret.

Nothing here enforces IAM, so the permissions are read from the templates. CloudFormation updates
a role before the functions that use it, and deletes a resource only once the update is complete.
"""

import json
from itertools import pairwise

import cfnlint
import pytest
from cfnlint.config import ManualArgs

from aws import cloudformation
from aws.cloudformation import REGION, Stack
from aws.registrations import LOOKUPS, always
from aws.test_release import TEMPLATE as FIRST_TEMPLATE
from harness import objects

ONLY = ["--webhook", LOOKUPS]
OLD_ROLE, NEW_ROLE = (f"arn:aws:iam::123456789012:role/{name}" for name in ("old", "new"))
WRITE = objects.node_maintenance("upgrade", "worker")


def permitted(resources: dict) -> set[str]:
    """The ARNs that the lookups' role may assume or read."""
    policies = list(resources["NodemaintenanceValidateRole"]["Properties"]["Policies"])
    policies += [it["Properties"] for it in resources.values() if it["Type"] == "AWS::IAM::Policy"]
    return {
        statement["Resource"]
        for policy in policies
        for statement in policy["PolicyDocument"]["Statement"]
        if statement["Action"] in ("sts:AssumeRole", "secretsmanager:GetSecretValue")
    }


def needed(stack: Stack) -> set[str]:
    variables = stack.environment(LOOKUPS)
    return {variables[name] for name in ("EKS_ROLE_ARN", "KUBECONFIG_SECRET_ARN")}


def deploy_and_watch(account, *flags):
    """Deploy under load, and check each update of the stack from its start to its end."""
    cluster, stacks = account.cluster, [account.stack]

    def after_deploy():
        stacks.append(account.stack)
        answers.append(cluster.api.post(WRITE, dry_run=True))

    account.after_deploy = after_deploy
    with always(cluster, WRITE, allowed=True) as answers:
        account.run("deploy", *ONLY, *flags)
    account.after_deploy = lambda: None

    assert needed(stacks[0]) != needed(stacks[-1])
    for before, after in pairwise(stacks):
        assert needed(before) | needed(after) <= permitted(before.resources | after.resources)
    assert permitted(stacks[-1].resources) == needed(stacks[-1])
    return stacks


@pytest.fixture
def secret(account, cluster):
    """Makes a secret of the user's own, with a kubeconfig that works."""
    cluster.kubectl.apply(objects.node("worker"))

    def make(name):
        text = cluster.reader_kubeconfig.read_text()
        return account.secrets.create_secret(Name=account.folder.name + name, SecretString=text)[
            "ARN"
        ]

    return make


def flags_for(**parameters):
    return [f"--parameter={name}={value}" for name, value in parameters.items()]


def test_a_new_role_and_a_new_secret_fail_no_write(account, cluster, secret):
    first = flags_for(EksClusterName="prod", KubeconfigSecret=secret("old"))
    account.run("deploy", *ONLY, *first)

    _, prepared, _ = deploy_and_watch(account, *flags_for(EksRoleArn=NEW_ROLE))
    assert NEW_ROLE in permitted(prepared.resources)
    deploy_and_watch(account, *flags_for(KubeconfigSecret=secret("new")))
    own = ["--lookup-kubeconfig", cluster.reader_kubeconfig]
    deploy_and_watch(account, *flags_for(KubeconfigSecret="create"), *own)


def test_a_stack_of_the_first_release_gets_both_in_its_first_update(account, cluster, secret):
    functions = cloudformation.functions_of(FIRST_TEMPLATE)
    parameters = {
        f"{cloudformation.logical_id(it)}Enabled": str(it == LOOKUPS).lower() for it in functions
    }
    parameters |= {"EksClusterName": "prod", "EksRoleArn": OLD_ROLE}
    account.begin_with(FIRST_TEMPLATE, parameters | {"KubeconfigSecret": secret("old")}, "released")

    templates = []
    account.before_deploy = lambda: templates.append(account.template)
    new = flags_for(EksRoleArn=NEW_ROLE, KubeconfigSecret="create")
    deploy_and_watch(account, *new, "--lookup-kubeconfig", cluster.reader_kubeconfig)

    config = ManualArgs(regions=[REGION])
    problems = cfnlint.lint(json.dumps(templates[-1]), config=config)
    assert [it for it in problems if it.rule.severity == "error"] == []
