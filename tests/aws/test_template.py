"""The functions, versions and routes that SAM's real transform makes of template.yaml."""

import json

import pytest
import yaml

from aws import cloudformation
from aws.cloudformation import EVERYTHING, FUNCTIONS, ROOT, Refused, logical_id
from aws.registrations import LOOKUPS
from aws.stacks import DOMAIN, SECRET, WITH_POLICIES, new_versions, packaged, rust_source, stack
from harness import BACKGROUND, PATHS, admitctl

CERTIFICATE = "arn:aws:acm:eu-west-1:123456789012:certificate/0123"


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
