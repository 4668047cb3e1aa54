"""What the template lets each function do, and how those that need it reach the cluster."""

import pytest
import yaml

from aws import cloudformation
from aws.cloudformation import FUNCTIONS, READER_TEMPLATE, ROOT, logical_id
from aws.registrations import LOOKUPS
from aws.stacks import SECRET, new_versions, stack
from harness import BACKGROUND, POLICIES

FUNCTION_ROLE = "arn:aws:iam::123456789012:role/lambda-admission-eu-west-1-lookups"
ROLE = "arn:aws:iam::210987654321:role/reader"
VPC = {"SubnetIds": "subnet-0123abcd,subnet-4567abcd", "SecurityGroupIds": "sg-0123abcd"}
WRITES_LOG = {
    "Effect": "Allow",
    "Action": ["logs:CreateLogStream", "logs:PutLogEvents"],
    "Resource": "<FunctionLog.Arn>",
}


def statements(role):
    assert not role.get("ManagedPolicyArns")
    return [s for policy in role["Policies"] for s in policy["PolicyDocument"]["Statement"]]


def lookup_rights(**parameters):
    log, *others = statements(stack(**parameters).properties("NodemaintenanceValidateRole"))
    assert log == WRITES_LOG
    return others


def allow(action, resource):
    return {"Effect": "Allow", "Action": action, "Resource": resource}


def test_the_other_functions_can_do_nothing_but_log():
    made = stack(EksClusterName="prod", KubeconfigSecret="create", **VPC)
    for function in FUNCTIONS:
        name = logical_id(function)
        assert made.properties(name)["Role"] == f"<{name}Role.Arn>"
        if function not in (LOOKUPS, BACKGROUND):
            assert statements(made.properties(f"{name}Role")) == [WRITES_LOG]
            assert "VpcConfig" not in made.properties(name)


@pytest.mark.parametrize(
    ("parameters", "environment", "rights"),
    [
        ({}, {}, []),
        (
            {"EksClusterName": "prod"},
            {"EKS_CLUSTER_NAME": "prod", "EKS_ROLE_ARN": "<Reader.Outputs.RoleArn>"},
            [allow("sts:AssumeRole", "<Reader.Outputs.RoleArn>")],
        ),
        (
            {"EksClusterName": "prod", "EksRoleArn": ROLE, "EksExternalId": "id"},
            {"EKS_CLUSTER_NAME": "prod", "EKS_ROLE_ARN": ROLE, "EKS_EXTERNAL_ID": "id"},
            [allow("sts:AssumeRole", ROLE)],
        ),
        (
            {"KubeconfigSecret": "create"},
            {"KUBECONFIG_SECRET_ARN": "<Kubeconfig>"},
            [allow("secretsmanager:GetSecretValue", "<Kubeconfig>")],
        ),
        (
            {"KubeconfigSecret": SECRET, "EksRoleArn": ROLE},
            {"KUBECONFIG_SECRET_ARN": SECRET},
            [allow("sts:AssumeRole", ROLE), allow("secretsmanager:GetSecretValue", SECRET)],
        ),
    ],
)
def test_each_way_to_the_cluster_gets_only_its_own_rights(parameters, environment, rights):
    variables = stack(**parameters).environment(LOOKUPS).items()
    assert {k: v for k, v in variables if not k.startswith("ADMISSION_")} == environment
    assert lookup_rights(**parameters) == rights


def test_a_vpc_function_is_kept_active_and_its_code_cannot_touch_the_network():
    assert "VpcConfig" not in stack().properties("NodemaintenanceValidate")
    assert stack().properties("NodemaintenanceValidateKeepActive")["State"] == "DISABLED"
    made = stack(**VPC)
    assert made.properties("NodemaintenanceValidate")["VpcConfig"] == {
        "SubnetIds": ["subnet-0123abcd", "subnet-4567abcd"],
        "SecurityGroupIds": ["sg-0123abcd"],
    }
    assert made.properties("NodemaintenanceValidateKeepActive")["State"] == "ENABLED"
    allowed, denied = lookup_rights(**VPC)
    assert (denied["Effect"], denied["Action"]) == ("Deny", allowed["Action"])
    assert denied["Condition"] == {"Null": {"lambda:SourceFunctionArn": "false"}}


def test_the_keep_active_event_is_answered_without_an_error(start_function):
    (target,) = stack(**VPC).properties("NodemaintenanceValidateKeepActive")["Targets"]
    assert target["Arn"] == "<NodemaintenanceValidateAliaslive>"
    assert start_function(LOOKUPS).invoke(target["Input"].encode())["statusCode"] == 404


@pytest.mark.parametrize("external_id", ["", "id"])
def test_the_reader_role_trusts_that_one_function(external_id):
    main = stack(EksClusterName="prod", EksExternalId=external_id)
    assert FUNCTION_ROLE.endswith("/" + main.properties("NodemaintenanceValidateRole")["RoleName"])
    parameters = main.properties("Reader")["Parameters"]
    reader = cloudformation.create(cloudformation.load(READER_TEMPLATE), **parameters)
    (trust,) = reader.properties("Role")["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"AWS": "123456789012"}
    assert trust["Condition"] == {"ArnEquals": {"aws:PrincipalArn": FUNCTION_ROLE}} | (
        {"StringEquals": {"sts:ExternalId": "id"}} if external_id else {}
    )
    cluster = "arn:aws:eks:eu-west-1:123456789012:cluster/prod"
    assert statements(reader.properties("Role")) == [allow("eks:DescribeCluster", cluster)]
    entry = reader.properties("AccessEntry")
    *_, binding = yaml.safe_load_all((ROOT / "infra/rbac/reader.yaml").read_text())
    assert entry["KubernetesGroups"] == [subject["name"] for subject in binding["subjects"]]
    assert "AccessPolicies" not in entry


def test_the_policies_get_cluster_access_only_if_they_look_something_up():
    access = {"EksClusterName": "prod", "NodemaintenanceValidateEnabled": "false", **VPC}
    without, made = stack(**access), stack(PolicyValidateLooksUp="true", **access)
    assert not {"Reader", "NodemaintenanceValidateRole", "PolicyLookupFailuresAlarm"} & set(
        without.resources
    )
    assert made.properties("PolicyValidate")["Role"] == "<NodemaintenanceValidateRole.Arn>"
    assert made.environment(POLICIES)["EKS_ROLE_ARN"] == "<Reader.Outputs.RoleArn>"
    assert made.properties("PolicyValidate")["VpcConfig"]["SecurityGroupIds"] == ["sg-0123abcd"]
    assert new_versions(without, made) == [POLICIES]
