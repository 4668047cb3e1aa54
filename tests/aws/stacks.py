"""The stack with every function in it, for the tests of the template."""

import functools

from aws import cloudformation
from aws.cloudformation import ROOT, Stack

SECRET = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:kubeconfig-AbCdEf"
DOMAIN = {"DomainName": "admission.example.com", "HostedZoneId": "Z0123456789"}
WITH_POLICIES = {f"Policy{it}Enabled": "true" for it in ("Mutate", "Validate", "Background")}

packaged = functools.cache(cloudformation.packaged)


@functools.cache
def stack(**parameters: str) -> Stack:
    return cloudformation.create(packaged(), **WITH_POLICIES | parameters)


def new_versions(before: Stack, after: Stack) -> list[str]:
    return [
        name for name, version in before.versions().items() if after.versions()[name] != version
    ]


def rust_source(*folders: str) -> str:
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.rs")]
    return "".join(file.read_text() for file in files)
