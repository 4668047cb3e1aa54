"""What CloudFormation would create from a template: the real transforms, then its conditions."""

import copy
import functools
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import boto3
from samcli.lib.cfn_language_extensions.api import IntrinsicResolverProcessor
from samcli.lib.cfn_language_extensions.sam_integration import expand_language_extensions
from samcli.yamlhelper import yaml_parse
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator

ROOT = Path(__file__).resolve().parents[2]
TEMPLATE = ROOT / "template.yaml"
READER_TEMPLATE = ROOT / "infra/aws/reader-role.yaml"
FUNCTIONS = sorted(folder.name for folder in (ROOT / "functions").iterdir())
REGION = "eu-west-1"
ACCOUNT = "123456789012"
STACK = "lambda-admission"
CANDIDATE = f"{STACK}-candidate"
PSEUDO_PARAMETERS = {
    "AWS::AccountId": ACCOUNT,
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::StackName": STACK,
    "AWS::URLSuffix": "amazonaws.com",
}
# Parameters that turn on every optional part.
EVERYTHING = {
    "DomainName": "admission.example.com",
    "HostedZoneId": "Z0123456789",
    "PathSecretVersion": "0b9d7f1e-0000-4000-8000-000000000002",
    "PreviousPathSecretVersion": "0b9d7f1e-0000-4000-8000-000000000001",
    "PolicyBackgroundEnabled": "true",
    "PolicyMutateEnabled": "true",
    "PolicyMutateLooksUp": "true",
    "PolicyValidateEnabled": "true",
    "PolicyValidateLooksUp": "true",
    "PolicyMutateEcrRepositories": "arn:aws:ecr:eu-west-1:123456789012:repository/*",
    "PolicyValidateEcrRepositories": "arn:aws:ecr:eu-west-1:123456789012:repository/*",
    "PolicyBackgroundEcrRepositories": "arn:aws:ecr:eu-west-1:123456789012:repository/*",
    "PolicyValidateKmsKeys": "arn:aws:kms:eu-west-1:123456789012:key/1",
    "PolicyValidateKmsAliases": "alias/images",
    "EksClusterName": "prod",
    "EksExternalId": "external",
    "KubeconfigSecret": "create",
    "SubnetIds": "subnet-0123abcd",
    "SecurityGroupIds": "sg-0123abcd",
    "Architecture": "arm64",
    "ReservedConcurrency": "20",
    "ProvisionedConcurrency": "2",
    "Canary": "true",
    "AlarmTopicArn": "arn:aws:sns:eu-west-1:123456789012:on-call",
}
NO_VALUE = object()

logging.getLogger("samtranslator").setLevel(logging.ERROR)

Json = dict[str, Any]


class Refused(Exception):
    """CloudFormation would not make a change set."""


def logical_id(function: str) -> str:
    return function.title().replace("-", "")


def load(path: Path) -> Json:
    """The template with its YAML aliases expanded, as the SAM CLI uploads it."""
    template: Json = json.loads(as_json(path.read_text()))
    return template


@functools.cache
def as_json(template: str) -> str:
    """Cached, since the SAM CLI takes a quarter of a second to read our template's YAML."""
    return json.dumps(yaml_parse(template))


def functions_of(template: Json) -> list[str]:
    return [function for function in FUNCTIONS if logical_id(function) in template["Resources"]]


def packaged(path: Path = TEMPLATE) -> Json:
    """The template with S3 addresses for its local paths."""
    template = load(path)
    for function in functions_of(template):
        template["Resources"][logical_id(function)]["Properties"]["CodeUri"] = (
            f"s3://bucket/{function}"
        )
    template["Resources"]["Reader"]["Properties"]["Location"] = (
        "https://s3.amazonaws.com/bucket/reader"
    )
    return template


@dataclass
class Evaluator:
    """Intrinsic functions. What only AWS could know is shown as `<Resource.Attribute>`."""

    template: Json
    values: dict[str, str]

    def holds(self, condition: str | None) -> bool:
        return condition is None or bool(self.evaluate(self.template["Conditions"][condition]))

    def reference(self, name: str) -> Any:
        if name == "AWS::NoValue":
            return NO_VALUE
        if name in self.values:
            return self.values[name]
        resource = self.template["Resources"].get(name.partition(".")[0])
        if resource is None or not self.holds(resource.get("Condition")):
            raise Refused(f"{name} is used and not created")
        return f"<{name}>"

    def substitute(self, text: str, variables: Json) -> str:
        def value(match: re.Match[str]) -> str:
            return str(variables[match[1]] if match[1] in variables else self.reference(match[1]))

        return re.sub(r"\$\{([^}]+)\}", value, text)

    def evaluate(self, node: Any) -> Any:
        if isinstance(node, list):
            return [item for item in map(self.evaluate, node) if item is not NO_VALUE]
        if not isinstance(node, dict):
            return node
        if list(node) == ["Fn::If"]:
            condition, then, otherwise = node["Fn::If"]
            return self.evaluate(then if self.holds(condition) else otherwise)
        entries = {key: self.evaluate(value) for key, value in node.items()}
        match list(entries.items()):
            case [("Ref", name)]:
                return self.reference(name)
            case [("Condition", str(name))]:
                return self.holds(name)
            case [("Fn::GetAtt", path)]:
                return self.reference(".".join(path))
            case [("Fn::Sub", str(text))]:
                return self.substitute(text, {})
            case [("Fn::Sub", [text, variables])]:
                return self.substitute(text, variables)
            case [("Fn::Join", [separator, parts])]:
                return separator.join(parts)
            case [("Fn::Split", [separator, text])]:
                return text.split(separator)
            case [("Fn::Select", [index, items])]:
                return items[index]
            case [("Fn::Equals", [left, right])]:
                return str(left) == str(right)
            case [("Fn::Not", [operand])]:
                return not operand
            case [("Fn::And", operands)]:
                return all(operands)
            case [("Fn::Or", operands)]:
                return any(operands)
        return {key: value for key, value in entries.items() if value is not NO_VALUE}

    def section(self, name: str) -> Json:
        entries = self.template.get(name, {}).items()
        return {k: self.evaluate(v) for k, v in entries if self.holds(v.get("Condition"))}


@dataclass
class Stack:
    """`processed` is the transforms' output. The rest has conditions and functions evaluated."""

    parameters: dict[str, str]
    processed: Json
    resources: Json
    outputs: dict[str, str]

    def of_type(self, kind: str) -> Json:
        return {k: v["Properties"] for k, v in self.resources.items() if v["Type"] == kind}

    def properties(self, name: str) -> Json:
        properties: Json = self.resources[name]["Properties"]
        return properties

    def installed(self) -> list[str]:
        return [function for function in FUNCTIONS if logical_id(function) in self.resources]

    def role_names(self) -> set[str]:
        return {
            it["RoleName"] for it in self.of_type("AWS::IAM::Role").values() if "RoleName" in it
        }

    def environment(self, function: str) -> dict[str, str]:
        return dict(self.properties(logical_id(function))["Environment"]["Variables"])

    def versions(self) -> dict[str, str]:
        """The version that each alias points at. A new logical id publishes a new version."""
        return {
            function: self.properties(f"{logical_id(function)}Aliaslive")["FunctionVersion"]
            for function in self.installed()
        }

    def routes(self) -> dict[str, Json]:
        """Each route's key and its integration."""
        return {
            f"{method.upper()} {path}": operation["x-amazon-apigateway-integration"]
            for path, methods in self.properties("Api")["Body"]["paths"].items()
            for method, operation in methods.items()
        }


def checked_parameters(template: Json, given: dict[str, str]) -> dict[str, str]:
    declared = template["Parameters"]
    if unknown := given.keys() - declared.keys():
        raise Refused(f"no such parameters: {sorted(unknown)}")
    values = {k: str(v["Default"]) for k, v in declared.items() if "Default" in v} | given
    for name, rules in declared.items():
        if values[name] not in map(str, rules.get("AllowedValues", [values[name]])):
            raise Refused(f"{name} is not one of its AllowedValues")
        if not re.fullmatch(rules.get("AllowedPattern", ".*"), values[name]):
            raise Refused(f"{name} does not match its AllowedPattern")
    evaluator = Evaluator(template, values)
    for rule in template.get("Rules", {}).values():
        for assertion in (
            rule["Assertions"] if evaluator.evaluate(rule.get("RuleCondition", True)) else []
        ):
            if not evaluator.evaluate(assertion["Assert"]):
                raise Refused(assertion["AssertDescription"])
    return values


def with_subs_restored(node: Any) -> Any:
    """The local expander drops the `Fn::Sub` around text that still names a resource."""
    if isinstance(node, dict) and "Fn::Sub" not in node:
        return {key: with_subs_restored(value) for key, value in node.items()}
    if isinstance(node, list):
        return [with_subs_restored(item) for item in node]
    return {"Fn::Sub": node} if isinstance(node, str) and "${" in node else node


@contextmanager
def keeping_refs(resolved: bool) -> Iterator[None]:
    """The local expander drops each Ref of a resource whose condition is false. The hosted one
    might resolve them as it does all others, or leave the resource as it is."""

    def keep(processor: Any, resource: Json) -> Any:
        return processor._resolver.resolve_value(resource) if resolved else resource

    with patch.object(IntrinsicResolverProcessor, "_partial_resolve", keep):
        yield


def create(template: Json, name: str = STACK, /, **given: str) -> Stack:
    parameters = checked_parameters(template, given)
    values = parameters | PSEUDO_PARAMETERS | {"AWS::StackName": name}
    processed = copy.deepcopy(template)
    if "Transform" in template:
        expanded = expand_language_extensions(processed, values, enabled=True).expanded_template
        translator = Translator(None, Parser(), boto_session=boto3.Session(region_name=REGION))
        processed = translator.translate(with_subs_restored(expanded), dict(values))
    evaluator = Evaluator(processed, values)
    outputs = {name: output["Value"] for name, output in evaluator.section("Outputs").items()}
    return Stack(parameters, processed, evaluator.section("Resources"), outputs)
