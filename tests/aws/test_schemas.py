"""The templates against AWS's own schemas, as cfn-lint and the SAM CLI ship them."""

import fnmatch
import json
import re
from concurrent.futures import ThreadPoolExecutor

import cfnlint
from cfnlint.config import ManualArgs

from aws import cloudformation
from aws.cloudformation import EVERYTHING, READER_TEMPLATE, REGION, ROOT, TEMPLATE
from aws.sam import parse, run_sam


def test_sam_validate_lint_passes_on_every_template(tmp_path):
    templates = [TEMPLATE, *sorted((ROOT / "infra/aws").glob("*.yaml"))]
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda t: run_sam(tmp_path, "validate", "--lint", "-t", t), templates)
    assert ["is a valid SAM Template" in result.stdout for result in results] == [True, True]


def test_what_sam_generates_fits_the_resource_schemas_and_has_no_cycle():
    processed = cloudformation.create(cloudformation.packaged(), **EVERYTHING).processed
    # Warnings are about style: here, parameters and conditions that the transform has used up.
    config = ManualArgs(regions=[REGION], ignore_checks=["W"])
    assert cfnlint.lint(json.dumps(processed, indent=1), config=config) == []


def test_every_iam_action_exists_and_none_is_a_wildcard():
    services = cfnlint.helpers.load_resource("cfnlint.data.AdditionalSpecs", "Policies.json")
    actions = set()

    def collect(node):
        if "Effect" in node:
            actions.update([node["Action"]] if isinstance(node["Action"], str) else node["Action"])
        return node

    for template in (TEMPLATE, READER_TEMPLATE):
        json.loads(json.dumps(cloudformation.load(template)), object_hook=collect)
    assert {"sts:AssumeRole", "sqs:SendMessage", "eks:DescribeCluster"} <= actions
    for action in actions:
        assert re.fullmatch(r"[a-z0-9]+:[A-Za-z]+", action)
        service, name = action.lower().split(":")
        assert name in map(str.lower, services[service]["Actions"]), action


def test_samconfig_gives_plain_sam_deploy_what_it_needs():
    config = ["--config-file", str(ROOT / "samconfig.toml"), "-t", str(TEMPLATE)]
    assert parse(["build", *config])["cached"] is False
    options = parse(["deploy", *config])
    assert options["stack_name"] == options["s3_prefix"] == "lambda-admission"
    assert options["resolve_s3"]
    assert sorted(options["capabilities"]) == ["CAPABILITY_AUTO_EXPAND", "CAPABILITY_NAMED_IAM"]


def test_the_deploy_role_is_valid_and_names_only_actions_that_exist(tmp_path):
    file = ROOT / "examples/fleet/deploy-role.yaml"
    assert "is a valid" in run_sam(tmp_path, "validate", "--lint", "-t", file).stdout
    services = cfnlint.helpers.load_resource("cfnlint.data.AdditionalSpecs", "Policies.json")
    (policy,) = cloudformation.load(file)["Resources"]["Role"]["Properties"]["Policies"]
    for statement in policy["PolicyDocument"]["Statement"]:
        actions = statement["Action"]
        for action in [actions] if isinstance(actions, str) else actions:
            service, name = action.lower().split(":")
            assert fnmatch.filter(map(str.lower, services[service]["Actions"]), name), action


def test_admitctl_knows_each_of_the_templates_rules():
    """They are in crates/aws/src/declarations.rs too."""
    assert set(cloudformation.load(TEMPLATE)["Rules"]) == {
        "DomainHasACertificate",
        "SubnetsHaveSecurityGroups",
        "OnlyAdmitctlShipsBundles",
    }
