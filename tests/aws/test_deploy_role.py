"""Whom the fleet's deploy role trusts, and whether it may make all that the templates hold."""

from fnmatch import fnmatchcase

import pytest
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from aws import cloudformation
from aws.cloudformation import ACCOUNT, EVERYTHING, REGION, ROOT, Refused

# AWS's schemas list what a handler may need for any property. The templates set none of these.
FOR_OTHER_PROPERTIES = [
    "acm-pca:*",
    "codedeploy:RegisterOnPremisesInstance",
    "eks:*ssociateAccessPolicy",
    "elasticfilesystem:*",
    "firehose:*",
    "iam:*GroupPolicy",
    "iam:*PermissionsBoundary",
    "iam:*UserPolicy",
    "kms:*",
    "s3files:*",
]


def role(repository="acme/policies"):
    template = cloudformation.load(ROOT / "examples/fleet/deploy-role.yaml")
    made = cloudformation.create(template, Repository=repository, ClusterName="prod")
    return made.properties("Role")


def matches(text, patterns):
    patterns = [patterns] if isinstance(patterns, str) else patterns
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def statements_allowing(action):
    (policy,) = role()["Policies"]
    for statement in policy["PolicyDocument"]["Statement"]:
        actions = statement["Action"]
        actions = [actions] if isinstance(actions, str) else actions
        if matches(action.lower(), [it.lower() for it in actions]):
            yield statement


@pytest.mark.parametrize(
    ("repository", "subject", "is_trusted"),
    [
        ("acme/policies", "acme/policies:environment:prod", True),
        ("acme/policies", "acme@12/policies@34:environment:prod", True),
        ("acme/policies", "acme@12/policies@34:environment:staging", False),
        ("acme/policies", "acme@12/policies-fork@34:environment:prod", False),
        ("acme/policies", "acme-inc@12/policies@34:environment:prod", False),
        ("acme/policies", "acme@12/policies@34:pull_request", False),
        ("acme@12/policies@34", "acme@12/policies@34:environment:prod", True),
        ("acme@12/policies@34", "acme@12/policies@345:environment:prod", False),
    ],
)
def test_it_trusts_one_environment_under_either_form_of_subject(repository, subject, is_trusted):
    (statement,) = role(repository)["AssumeRolePolicyDocument"]["Statement"]
    trusted = statement["Condition"]["StringLike"]["token.actions.githubusercontent.com:sub"]
    assert matches(f"repo:{subject}", trusted) == is_trusted


def test_the_repository_cannot_be_a_wildcard():
    with pytest.raises(Refused, match="Repository"):
        role("acme/*")


def test_it_has_each_action_that_awss_schemas_list_for_the_templates_resources():
    made = cloudformation.create(cloudformation.packaged(), **EVERYTHING)
    # The reader's template adds the first, and a candidate the second.
    types = {"AWS::EKS::AccessEntry", "AWS::IAM::Policy"}
    types |= {resource["Type"] for resource in made.resources.values()}
    needed = set()
    for name in types:
        schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, name).schema
        for operation, handler in schema.get("handlers", {}).items():
            needed.update(handler["permissions"] if operation != "list" else [])
    assert "iam:AttachRolePolicy" in needed
    needed = {action for action in needed if not matches(action, FOR_OTHER_PROPERTIES)}
    assert sorted(action for action in needed if not any(statements_allowing(action))) == []


def test_it_may_attach_codedeploys_policy_and_no_other():
    made = cloudformation.create(cloudformation.packaged(), **EVERYTHING)
    roles = made.of_type("AWS::IAM::Role").values()
    (attached,) = (arn for it in roles for arn in it.get("ManagedPolicyArns", []))
    (statement,) = statements_allowing("iam:AttachRolePolicy")
    allowed = statement["Condition"]["ArnLike"]["iam:PolicyARN"]
    assert matches(attached, allowed)
    assert not matches("arn:aws:iam::aws:policy/AdministratorAccess", allowed)


def test_it_may_make_the_role_that_a_first_custom_domain_needs():
    (statement,) = statements_allowing("iam:CreateServiceLinkedRole")
    path = "aws-service-role/ops.apigateway.amazonaws.com/AWSServiceRoleForAPIGateway"
    assert matches(f"arn:aws:iam::{ACCOUNT}:role/{path}", statement["Resource"])
