"""The CloudFormation that SAM's real transform makes of template.yaml and infra/aws/."""

import functools
import json
import re

import pytest
import yaml

from aws import cloudformation
from aws.cloudformation import EVERYTHING, FUNCTIONS, READER_TEMPLATE, ROOT, Refused, logical_id
from harness import BACKGROUND, PATHS, POLICIES, admitctl

LOOKUPS = "nodemaintenance-validate"
FUNCTION_ROLE = "arn:aws:iam::123456789012:role/lambda-admission-eu-west-1-lookups"
ROLE = "arn:aws:iam::210987654321:role/reader"
SECRET = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:kubeconfig-AbCdEf"
CERTIFICATE = "arn:aws:acm:eu-west-1:123456789012:certificate/0123"
TOPIC = "arn:aws:sns:eu-west-1:123456789012:on-call"
DOMAIN = {"DomainName": "admission.example.com", "HostedZoneId": "Z0123456789"}
VPC = {"SubnetIds": "subnet-0123abcd,subnet-4567abcd", "SecurityGroupIds": "sg-0123abcd"}
WRITES_LOG = {
    "Effect": "Allow",
    "Action": ["logs:CreateLogStream", "logs:PutLogEvents"],
    "Resource": "<FunctionLog.Arn>",
}

WITH_POLICIES = {f"Policy{it}Enabled": "true" for it in ("Mutate", "Validate", "Background")}

packaged = functools.cache(cloudformation.packaged)


@functools.cache
def stack(**parameters):
    return cloudformation.create(packaged(), **WITH_POLICIES | parameters)


def statements(role):
    assert not role.get("ManagedPolicyArns")
    return [s for policy in role["Policies"] for s in policy["PolicyDocument"]["Statement"]]


def lookup_rights(**parameters):
    log, *others = statements(stack(**parameters).properties("NodemaintenanceValidateRole"))
    assert log == WRITES_LOG
    return others


def allow(action, resource):
    return {"Effect": "Allow", "Action": action, "Resource": resource}


def new_versions(before, after):
    return [
        name for name, version in before.versions().items() if after.versions()[name] != version
    ]


def rust_source(*folders):
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.rs")]
    return "".join(file.read_text() for file in files)


def watched_metrics(alarm):
    return [m["MetricStat"]["Metric"] for m in alarm.get("Metrics", []) if "MetricStat" in m] or [
        alarm
    ]


def test_routes_and_timeouts_equal_the_registrations(tmp_path):
    (tmp_path / "settings.yaml").write_text("reports: true")
    printed = admitctl(
        "manifests",
        "--url",
        "https://endpoint.test",
        "--settings",
        tmp_path / "settings.yaml",
        "--policies",
        ROOT / "examples/policies/unique-ingress-host",
        "--policies",
        ROOT / "examples/mutations/log-sidecar",
    ).stdout
    made, routes = stack(), stack().routes()
    registered = []
    for configuration in (it for it in yaml.safe_load_all(printed) if "webhooks" in it):
        function = configuration["metadata"]["name"].removeprefix("lambda-admission-")
        registered.append(function)
        name = logical_id(function)
        for webhook in configuration["webhooks"]:
            url = webhook["clientConfig"]["url"]
            path = url.removeprefix("https://endpoint.test").partition("/route-")[0]
            timeout = 300 if function == BACKGROUND else webhook["timeoutSeconds"]
            assert made.properties(name)["Timeout"] == timeout
            assert made.outputs[f"{name}Url"] == made.outputs["Endpoint"] + path
            variable = "{secret}" if function in PATHS else "{proxy+}"
            for key in (f"POST {path}", f"POST {path}/{variable}"):
                assert routes[key]["uri"].endswith(f"/<{name}Aliaslive>/invocations")
                assert routes[key]["payloadFormatVersion"] == "2.0"
    assert sorted(registered) == FUNCTIONS == made.installed()
    assert len(routes) == 2 * len(FUNCTIONS)
    assert made.properties("ApiApiGatewayDefaultStage")["StageName"] == "$default"


def test_no_invoke_permission_has_a_path_variable_left_in_it():
    permissions = stack().of_type("AWS::Lambda::Permission").values()
    assert len(permissions) >= 2 * len(FUNCTIONS)
    assert [it["SourceArn"] for it in permissions if "{" in it["SourceArn"]] == []


def test_each_function_is_built_from_its_own_folder():
    resources = cloudformation.load(cloudformation.TEMPLATE)["Resources"]
    for function in FUNCTIONS:
        resource = resources[logical_id(function)]
        assert resource["Properties"]["CodeUri"] == f"functions/{function}"
        assert resource["Properties"]["Runtime"] == "provided.al2023"
        assert resource["Metadata"]["BuildMethod"] == "rust-cargolambda"


def test_the_code_reads_every_environment_variable():
    made = stack(
        EksClusterName="prod",
        EksExternalId="id",
        EksEndpoint="https://eks.test",
        EksCaData="Y2E=",
        KubeconfigSecret="create",
    )
    for function in FUNCTIONS:
        count = {LOOKUPS: 9, BACKGROUND: 9}.get(function, 3)
        own = ["crates/cluster/src", f"functions/{function}/src"] if count > 3 else []
        source = rust_source("crates/admission/src", "crates/runtime/src", *own)
        assert len(made.environment(function)) == count
        assert [name for name in made.environment(function) if f'"{name}"' not in source] == []


@pytest.mark.parametrize("canary", ["false", "true"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_one_function_can_be_installed_alone_or_left_out(function, canary):
    others = [name for name in FUNCTIONS if name != function]
    for installed, absent in (([function], others), (others, [function])):
        off = {f"{logical_id(name)}Enabled": "false" for name in absent}
        made = stack(Canary=canary, EksClusterName="prod", **off)
        assert made.installed() == installed
        assert len(made.routes()) == 2 * len(installed)
        assert list(made.of_type("AWS::ApiGatewayV2::Api")) == ["Api"]
        assert not [
            name for name in made.resources if name.startswith(tuple(map(logical_id, absent)))
        ]
        assert ("Reader" in made.resources) == (LOOKUPS in installed)
        assert ("CodeDeployServiceRole" in made.resources) == (canary == "true")
        assert new_versions(made, stack(EksClusterName="prod")) == []


@pytest.mark.parametrize("resolved", [True, False])
@pytest.mark.parametrize("extras", [{}, EVERYTHING], ids=["plain", "everything"])
@pytest.mark.parametrize("absent", [[LOOKUPS], [f for f in FUNCTIONS if f != LOOKUPS]])
def test_a_partial_install_is_the_same_whether_or_not_refs_are_dropped(absent, extras, resolved):
    parameters = WITH_POLICIES | extras | {f"{logical_id(name)}Enabled": "false" for name in absent}
    dropped = stack(**parameters)
    with cloudformation.keeping_refs(resolved):
        kept = cloudformation.create(packaged(), **parameters)
    assert kept.processed != dropped.processed
    assert (kept.resources, kept.outputs) == (dropped.resources, dropped.outputs)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_new_code_or_settings_publish_a_version_of_that_function_alone(function):
    name = logical_id(function)
    template = json.loads(json.dumps(packaged()))
    template["Resources"][name]["Properties"]["CodeUri"] += "-changed"
    for changed in (
        cloudformation.create(template, **WITH_POLICIES),
        stack(**{f"{name}Settings": '{"mode":"warn"}'}),
    ):
        assert new_versions(stack(), changed) == [function]
        differing = [k for k, v in changed.resources.items() if stack().resources.get(k) != v]
        assert all(key.startswith(name) for key in differing), differing


@pytest.mark.parametrize(
    ("parameter", "value", "functions"),
    [
        ("PathSecretVersion", "new", FUNCTIONS),
        ("PreviousPathSecretVersion", "old", FUNCTIONS),
        ("UsePathSecret", "false", FUNCTIONS),
        ("MemorySize", "512", FUNCTIONS),
        ("Architecture", "arm64", FUNCTIONS),
        ("ReservedConcurrency", "20", FUNCTIONS),
        ("EksClusterName", "prod", [LOOKUPS, BACKGROUND]),
        ("BackgroundKubeconfigSecret", SECRET, [BACKGROUND]),
        ("SweepMinutes", "5", []),
        ("KubeconfigSecret", SECRET, [LOOKUPS]),
        ("KubeconfigDigest", "abc", [LOOKUPS]),
        ("ProvisionedConcurrency", "2", []),
        ("LogRetentionDays", "7", []),
    ],
)
def test_a_version_is_published_exactly_when_lambda_has_one_to_publish(parameter, value, functions):
    def versioned(made, function):
        properties = made.properties(logical_id(function))
        return {k: v for k, v in properties.items() if k != "ReservedConcurrentExecutions"}

    before, after = stack(), stack(**{parameter: value})
    assert new_versions(before, after) == functions
    assert [f for f in FUNCTIONS if versioned(before, f) != versioned(after, f)] == functions


def test_concurrency_is_set_only_on_request():
    plain, tuned = stack(), stack(ReservedConcurrency="20", ProvisionedConcurrency="2")
    for name in map(logical_id, FUNCTIONS):
        assert "ReservedConcurrentExecutions" not in plain.properties(name)
        assert "ProvisionedConcurrencyConfig" not in plain.properties(f"{name}Aliaslive")
        assert int(tuned.properties(name)["ReservedConcurrentExecutions"]) == 20
        warm = tuned.properties(f"{name}Aliaslive")["ProvisionedConcurrencyConfig"]
        assert int(warm["ProvisionedConcurrentExecutions"]) == 2


def test_a_canary_rolls_back_on_the_functions_own_alarms():
    assert stack().of_type("AWS::CodeDeploy::DeploymentGroup") == {}
    made = stack(Canary="true", CanaryType="Linear10PercentEvery1Minute")
    for function in FUNCTIONS:
        name = logical_id(function)
        group = made.properties(f"{name}DeploymentGroup")
        alarms = [alarm["Name"] for alarm in group["AlarmConfiguration"]["Alarms"]]
        assert alarms == [f"<{name}ErrorsAlarm>"] + ["<LookupFailuresAlarm>"] * (
            function == LOOKUPS
        )
        assert "DEPLOYMENT_STOP_ON_ALARM" in group["AutoRollbackConfiguration"]["Events"]
        assert (
            group["DeploymentConfigName"] == "CodeDeployDefault.LambdaLinear10PercentEvery1Minute"
        )
        assert "CodeDeployLambdaAliasUpdate" in made.resources[f"{name}Aliaslive"]["UpdatePolicy"]


def test_the_canary_of_each_function_that_reads_the_cluster_watches_its_failed_lookups():
    made = stack(**EVERYTHING)
    readers = [it for it in FUNCTIONS if "EKS_CLUSTER_NAME" in made.environment(it)]
    # Its failed lookups are hints that SQS refused, whatever its version.
    readers.remove(BACKGROUND)
    assert len(readers) == 3
    for function in readers:
        group = made.properties(f"{logical_id(function)}DeploymentGroup")
        watched = [
            (metric["MetricName"], metric["Dimensions"][0]["Value"])
            for alarm in group["AlarmConfiguration"]["Alarms"]
            for metric in watched_metrics(made.properties(alarm["Name"].strip("<>")))
        ]
        assert ("LookupFailures", function) in watched


@pytest.mark.parametrize(
    ("parameters", "created", "certificate"),
    [
        ({}, set(), None),
        (DOMAIN, {"Certificate", "Domain", "DomainMapping", "Records"}, "<Certificate>"),
        (
            DOMAIN | {"CertificateArn": CERTIFICATE},
            {"Domain", "DomainMapping", "Records"},
            CERTIFICATE,
        ),
        (
            DOMAIN | {"CertificateArn": CERTIFICATE, "HostedZoneId": ""},
            {"Domain", "DomainMapping"},
            CERTIFICATE,
        ),
    ],
)
def test_a_domain_replaces_the_default_address(parameters, created, certificate):
    made = stack(**parameters)
    assert made.resources.keys() - stack().resources.keys() == created
    (server,) = made.properties("Api")["Body"]["servers"]
    # A server with no URL draws a warning on import.
    assert "url" in server or not made.properties("Api").get("FailOnWarnings")
    default_address = server["x-amazon-apigateway-endpoint-configuration"]
    assert default_address == {"disableExecuteApiEndpoint": bool(parameters)}
    if parameters:
        assert made.outputs["Endpoint"] == "https://admission.example.com"
        (configuration,) = made.properties("Domain")["DomainNameConfigurations"]
        assert configuration["CertificateArn"] == certificate
    else:
        assert made.outputs["Endpoint"] == "https://<Api>.execute-api.eu-west-1.amazonaws.com"


def test_the_certificate_is_validated_in_the_zone_that_gets_the_records():
    certificate, records = map(stack(**DOMAIN).properties, ("Certificate", "Records"))
    assert certificate["ValidationMethod"] == "DNS"
    assert certificate["DomainValidationOptions"] == [DOMAIN]
    assert records["HostedZoneId"] == DOMAIN["HostedZoneId"]
    assert [(r["Type"], r["AliasTarget"]["DNSName"]) for r in records["RecordSets"]] == [
        ("A", "<Domain.RegionalDomainName>"),
        ("AAAA", "<Domain.RegionalDomainName>"),
    ]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"DomainName": "admission.example.com"}, "DomainName needs HostedZoneId, CertificateArn"),
        ({"SubnetIds": "subnet-0123abcd"}, "SubnetIds needs SecurityGroupIds"),
        ({"KubeconfigSecret": "my-secret"}, "KubeconfigSecret does not match"),
        ({"KubeconfigSecret": SECRET[:-6] + "*"}, "KubeconfigSecret does not match"),
    ],
)
def test_incomplete_parameters_are_refused(parameters, message):
    with pytest.raises(Refused, match=message):
        stack(**parameters)


def test_the_path_secret_is_on_by_default_and_only_ever_a_reference():
    def accepted(**parameters):
        made = stack(**parameters)
        (text,) = {made.environment(name).get("ADMISSION_PATH_SECRETS") for name in FUNCTIONS}
        return text

    reference = "{{resolve:secretsmanager:<PathSecret>:SecretString:::%s}}"
    assert accepted() == reference % ""
    assert accepted(PathSecretVersion="new") == reference % "new"
    both = accepted(PathSecretVersion="new", PreviousPathSecretVersion="old")
    assert both == f"{reference % 'new'},{reference % 'old'}"
    assert accepted(UsePathSecret="false") is None
    assert "PathSecret" in stack(UsePathSecret="false").resources
    assert stack().outputs["PathSecretArn"] == "<PathSecret>"
    assert "resolve:" not in json.dumps(stack().outputs)
    assert stack().properties("PathSecret")["GenerateSecretString"]["ExcludePunctuation"]


def test_the_access_log_has_no_path_and_routes_are_throttled():
    stage = stack().properties("ApiApiGatewayDefaultStage")
    assert set(json.loads(stage["AccessLogSettings"]["Format"]).values()) == {
        "$context.requestTime",
        "$context.requestId",
        "$context.identity.sourceIp",
        "$context.routeKey",
        "$context.status",
        "$context.responseLatency",
        "$context.error.responseType",
        "$context.integrationErrorMessage",
    }
    group = stage["AccessLogSettings"]["DestinationArn"].strip("<>").removesuffix(".Arn")
    assert stack().properties(group)["LogGroupName"].startswith("/aws/vendedlogs/")
    limits = {name: int(limit) for name, limit in stage["DefaultRouteSettings"].items()}
    assert limits == {"ThrottlingRateLimit": 1000, "ThrottlingBurstLimit": 1000}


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


def test_alarms_watch_failures_and_not_denials():
    alarms = stack(AlarmTopicArn=TOPIC).of_type("AWS::CloudWatch::Alarm").values()
    assert all(alarm["AlarmActions"] == [TOPIC] for alarm in alarms)
    assert not any("AlarmActions" in a for a in stack().of_type("AWS::CloudWatch::Alarm").values())
    watched = {
        (metric["Namespace"], metric["MetricName"], dimension["Value"])
        for alarm in alarms
        for metric in watched_metrics(alarm)
        for dimension in metric["Dimensions"]
    }
    ours = stack().environment(LOOKUPS)["ADMISSION_METRICS_NAMESPACE"]
    assert watched == {
        *(("AWS/ApiGateway", name, "<Api>") for name in ("4xx", "5xx", "Latency")),
        *(
            ("AWS/Lambda", m, f"<{logical_id(f)}>")
            for f in FUNCTIONS
            for m in ("Errors", "Throttles")
        ),
        *((ours, "Panics", function) for function in FUNCTIONS),
        (ours, "LookupFailures", LOOKUPS),
        (ours, "LookupFailures", BACKGROUND),
        (ours, "HeldDeletions", BACKGROUND),
        (
            "AWS/SQS",
            "ApproximateNumberOfMessagesVisible",
            "<PolicyBackgroundDeadLetters.QueueName>",
        ),
    }


def test_the_dashboard_and_the_queries_use_what_the_functions_log():
    source = rust_source("crates/runtime/src")
    widgets = json.loads(stack().properties("Dashboard")["DashboardBody"])["widgets"]
    searches = " ".join(
        line[0]["expression"]
        for widget in widgets
        for line in widget["properties"]["metrics"]
        if isinstance(line[0], dict)
    )
    metrics = re.findall(r'"lambda-admission/lambda-admission",\S+ MetricName="(\w+)"', searches)
    assert len(metrics) == 7
    queries = stack().of_type("AWS::Logs::QueryDefinition").values()
    lists = re.findall(r"(?:display|by) (.*)", "".join(query["QueryString"] for query in queries))
    fields = {field for names in lists for field in names.split(", ")} - {"@timestamp", "failed"}
    assert {"user", "cause", "exemption"} <= fields
    assert [name for name in [*metrics, *fields] if not re.search(rf"\b{name}\b", source)] == []


def test_logs_expire_and_deleting_the_stack_keeps_nothing():
    made = stack(LogRetentionDays="7", EksClusterName="prod", KubeconfigSecret="create", **DOMAIN)
    groups = made.of_type("AWS::Logs::LogGroup").values()
    assert [int(group["RetentionInDays"]) for group in groups] == [7, 7, 7]
    assert [name for name, r in made.resources.items() if r.get("DeletionPolicy") == "Retain"] == []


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
