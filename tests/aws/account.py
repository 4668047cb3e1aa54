"""An AWS account on loopback, for `admitctl deploy`.

`sam` is a stand-in, but the SAM CLI's own parser reads its arguments, the real transform reads its
template, and the real binaries run with the environment that comes out. moto holds the secrets.
"""

import functools
import io
import json
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from samcli.yamlhelper import yaml_dump

from aws import cloudformation
from aws.bucket import Bucket, bootstrap
from aws.candidate import Candidate
from aws.cloudformation import (
    CANDIDATE,
    FUNCTIONS,
    REGION,
    STACK,
    Json,
    Refused,
    Stack,
    functions_of,
    logical_id,
)
from aws.moto_server import client
from aws.sam import parse, unbuilt_template
from aws.services import Services
from aws.stack_api import ApiError, Reply, StackApi
from harness import Cluster, Function, Gateway, Process, Result, binary, run

SECRET_REFERENCE = re.compile(r"\{\{resolve:secretsmanager:(.+?):SecretString:::([\w-]*)\}\}")


class Account:
    """Use it as a context manager.

    `source[function]` is the text that a build of it gives; "broken" deploys as a binary that
    crashes, "broken when live" as one that does so only after its try-out, and "lenient" as one
    that denies nothing. `calls` has each `sam` command with its options. The `before_` and
    `after_` hooks are called inside that command, which fails if they raise Refused.
    """

    def __init__(self, cluster: Cluster, moto_url: str, folder: Path) -> None:
        self.cluster, self.folder = cluster, folder
        self.source = dict.fromkeys(FUNCTIONS, "first")
        # What a build is for, if it is not what the stack asks for.
        self.builds_for: str | None = None
        self.admitctl = binary("admitctl")
        self.folder_of_run = cloudformation.ROOT
        self.services = Services()
        self.calls: list[tuple[str, Json]] = []
        self.before_build: Callable[[], object] = lambda: None
        self.before_deploy: Callable[[], object] = lambda: None
        self.after_deploy: Callable[[], object] = lambda: None
        self.before_delete: Callable[[], object] = lambda: None
        self.after_candidate: Callable[[], object] = lambda: None
        self.candidate: Candidate | None = None
        # With this, a deleted candidate stays among `deleting`, as one in a VPC does.
        self.deletes_slowly = False
        self.deleting: dict[str, Candidate] = {}
        self.stack: Stack | None = None
        self.template: Json = {}
        self.outputs: dict[str, str] = {}
        self.tags: dict[str, str] = {}
        # What the next reads find: statuses, or errors. The last one stays.
        self.statuses: list[str | ApiError] = ["CREATE_COMPLETE"]
        self.secrets = client("secretsmanager", moto_url)
        self.gateway = Gateway(folder)
        self.moto_url = moto_url
        # What a Ref gives, for the resources that a test makes itself.
        self.references: dict[str, str] = {}
        self._arns: dict[str, str] = {}
        self._bucket = Bucket()
        self._faults: list[str] = []
        self._parts = ExitStack()

    def __enter__(self) -> "Account":
        self._parts.enter_context(self.gateway)
        self.api = StackApi(self._query, self._get, self._invoke, self._sam)
        self._parts.callback(self.api.close)
        program = self.folder / "bin/sam"
        program.parent.mkdir()
        script = Path(__file__).with_name("stand_in_sam.py")
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{script}" "$@"\n')
        program.chmod(0o755)
        scratch = self.folder / "temporary files"
        scratch.mkdir()
        self.env = {
            "AWS_ENDPOINT_URL": self.moto_url,
            "AWS_ENDPOINT_URL_CLOUDFORMATION": self.api.url,
            "AWS_ENDPOINT_URL_EKS": self.api.url,
            "AWS_ENDPOINT_URL_LAMBDA": self.api.url,
            "AWS_REGION": REGION,
            "KUBECONFIG": str(self.cluster.admin_kubeconfig),
            "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
            "STAND_IN_SAM_URL": f"{self.api.url}/sam",
            "TMPDIR": str(scratch),
        }
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()
        assert not self._faults, "\n".join(self._faults)

    def run(self, command: str, *args: str | Path, code: int = 0, trust: bool = True) -> Result:
        """Run admitctl, and require this exit code. Without `trust`, only admitctl knows the CA."""
        flags, env = self._invocation(trust)
        result = run(
            self.admitctl, command, *flags, *args, env=env, cwd=self.folder_of_run, check=False
        )
        assert result.code == code, result.stdout + result.stderr + "".join(self._faults)
        for secret in self.accepted_secrets():
            assert secret not in result.stdout + result.stderr + json.dumps(self.calls, default=str)
        return result

    def start(self, *args: str | Path, trust: bool = True) -> Process:
        """Start `admitctl deploy`, to be interrupted."""
        flags, env = self._invocation(trust)
        command = [binary("admitctl"), "deploy", "--source", cloudformation.ROOT, *flags, *args]
        return self._parts.enter_context(Process(command, self.folder / "admitctl.log", env))

    def begin_with(
        self, template: Json, parameters: dict[str, str], source: str, **bundles: str
    ) -> None:
        """Deploy a packaged template by other means, with this text as each function's code."""
        for function in functions_of(template):
            address = self._address(function, template)
            self._bucket.programs[address] = source
            if function in bundles:
                self._bucket.bundles[address] = bundles[function]
        self._update(template, parameters)

    def commands(self) -> list[str]:
        """What `sam` was asked since the last look, such as `build NeosetMutate` or `deploy`."""
        calls, self.calls = self.calls, []
        return [
            "try out"
            if options.get("stack_name", "").startswith(CANDIDATE)
            else f"{name} {options.get('resource_logical_id', '')}".strip()
            for name, options in calls
        ]

    def function(self, name: str) -> Function:
        running = self.gateway.routes[name]
        assert isinstance(running, Function)
        return running

    def settings(self, function: str) -> Any:
        return json.loads(self.function(function).env["ADMISSION_SETTINGS"])

    def bundle(self, function: str) -> str:
        """Empty if its code has none."""
        return self._bucket.bundles.get(self._address(function), "")

    def replace_bundle(self, function: str, text: str) -> None:
        """In its stored code, as if another release had deployed it."""
        self._bucket.bundles[self._address(function)] = text

    def accepted_secrets(self) -> list[str]:
        lists = {
            self.function(f).env.get("ADMISSION_PATH_SECRETS", "") for f in self.gateway.routes
        }
        assert len(lists) <= 1, "the functions accept different secrets"
        return [secret for text in lists for secret in text.split(",") if secret]

    def code(self, function: str) -> str:
        return self._bucket.programs[self._address(function)]

    def _address(self, function: str, template: Json | None = None) -> str:
        resources = (template or self.template)["Resources"]
        return str(resources[logical_id(function)]["Properties"]["CodeUri"])

    def _invoke(self, name: str, event: bytes) -> Reply:
        if self.candidate is None:
            raise ApiError("ResourceNotFoundException", f"Function not found: {name}")
        return self.candidate.invoke(name, event)

    def _get(self, path: str) -> Json | bytes:
        match path.partition("?")[0].strip("/").split("/"):
            case [_, "functions", name] if not self.services.denied:
                function = name.removeprefix(f"{STACK}-")
                return {"Code": {"Location": f"{self.api.url}/code/{function}?signature=x"}}
            case ["code", function]:
                with ZipFile(archive := io.BytesIO(), "w", ZIP_DEFLATED) as code:
                    code.writestr("bootstrap", self.code(function))
                    code.writestr("bundle.json", self.bundle(function))
                return archive.getvalue()
        return self.services.get(path, self.stack)

    def _invocation(self, trust: bool) -> tuple[list[str], dict[str, str]]:
        ca = str(self.gateway.ca.cert)
        return (["--ca-bundle", ca], self.env) if trust else ([], self.env | {"SSL_CERT_FILE": ca})

    def _query(self, form: dict[str, str]) -> Json:
        if form["StackName"].startswith(CANDIDATE):
            return self._query_candidate(form["StackName"], form["Action"])
        status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
        if isinstance(status, ApiError):
            raise status
        if status == "REVIEW_IN_PROGRESS" and form["StackName"] == STACK:
            return self._query_in_review(form["Action"])
        if self.stack is None or form["StackName"] != STACK:
            raise ApiError("ValidationError", f"Stack with id {form['StackName']} does not exist")
        if form["Action"] == "GetTemplate":
            assert form["TemplateStage"] == "Original"
            return {"TemplateBody": _yaml(json.dumps(self.template))}
        parameters, outputs = self.stack.parameters.items(), self.outputs.items()
        description = {
            "StackName": STACK,
            "StackStatus": status,
            "EnableTerminationProtection": "false",
            "Parameters": [{"ParameterKey": k, "ParameterValue": v} for k, v in parameters],
            "Tags": [{"Key": k, "Value": v} for k, v in self.tags.items()],
            "Outputs": [{"OutputKey": k, "OutputValue": v} for k, v in outputs],
        }
        return {"Stacks": [description]}

    def _query_candidate(self, name: str, action: str) -> Json:
        if going := self.deleting.get(name):
            assert action == "DescribeStacks"
            return going.describe()
        if self.candidate is None or self.candidate.name != name:
            raise ApiError("ValidationError", f"Stack with id {name} does not exist")
        if action == "DescribeStacks":
            return self.candidate.describe()
        assert action == "DeleteStack"
        self.candidate.stop()
        if self.deletes_slowly:
            self.candidate.status = "DELETE_IN_PROGRESS"
            self.deleting[name] = self.candidate
        self.candidate = None
        return {}

    def _query_in_review(self, action: str) -> Json:
        """A stack whose first change set was never run has no parameters and no template."""
        if action == "DeleteStack":
            self._remove()
        stack = {"StackName": STACK, "StackStatus": "REVIEW_IN_PROGRESS"}
        return {"Stacks": [stack]} if action == "DescribeStacks" else {}

    def _sam(self, args: list[str]) -> str:
        try:
            options = parse(args)
            assert options["region"] == REGION
            self.calls.append((args[0], options))
            {"build": self._build, "deploy": self._deploy, "delete": self._delete}[args[0]](options)
        except Refused as refusal:
            return str(refusal)
        except Exception:
            self._faults.append(traceback.format_exc())
            return "the stand-in failed"
        return ""

    def _build(self, options: Json) -> None:
        self.before_build()
        name, folder = options["resource_logical_id"], Path(options["build_dir"])
        (function,) = (function for function in FUNCTIONS if logical_id(function) == name)
        if self.source[function] == "does not compile":
            raise Refused("Build Failed")
        (folder / name).mkdir(parents=True)
        architecture = self.builds_for or options["parameter_overrides"]["Architecture"]
        (folder / name / "bootstrap").write_bytes(bootstrap(self.source[function], architecture))
        template = unbuilt_template(Path(options["template_file"]), folder)
        template["Resources"][name]["Properties"]["CodeUri"] = name
        (folder / "template.yaml").write_text(json.dumps(template))

    def _deploy(self, options: Json) -> None:
        assert options["stack_name"] == STACK or options["stack_name"].startswith(CANDIDATE)
        assert not options["confirm_changeset"] and not options["fail_on_empty_changeset"]
        assert {"CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"} <= set(options["capabilities"])
        assert bool(options["resolve_s3"]) != bool(options["s3_bucket"])
        if self.stack and self.statuses[-1] == "ROLLBACK_COMPLETE":
            raise Refused("the stack is in ROLLBACK_COMPLETE state and can not be updated")
        folder = f"{options['s3_bucket'] or 'managed'}/{options['s3_prefix']}"
        template = self._bucket.package(Path(options["template_file"]), folder)
        if options["stack_name"] != STACK:
            self._create_candidate(template, options["parameter_overrides"], options["stack_name"])
            return
        self.tags = dict(options["tags"] or {})
        self._update(template, options["parameter_overrides"])

    def _program(self, function: str, address: str, is_live: bool) -> Path:
        is_broken = self._bucket.programs[address] in ("broken", "broken when live" * is_live)
        return Path("/bin/false") if is_broken else binary(function)

    def _start(self, name: str, template: Json, stack: Stack, arns: dict[str, str]) -> Function:
        address = self._address(name, template)
        env = {key: self._resolve(value, arns) for key, value in stack.environment(name).items()}
        env |= {"AWS_ENDPOINT_URL": self.moto_url, "AWS_REGION": REGION}
        if self._bucket.programs.get(address) == "lenient":
            env["ADMISSION_SETTINGS"] = json.dumps({"mode": "audit"})
        program = self._program(name, address, stack is self.stack)
        task_root = Path(tempfile.mkdtemp(dir=self.folder))
        if bundle := self._bucket.bundles.get(address):
            (task_root / "bundle.json").write_text(bundle)
        return self._parts.enter_context(Function(name, task_root, env=env, program=program))

    def _create_candidate(
        self, template: Json, parameters: dict[str, str], stack_name: str = CANDIDATE
    ) -> None:
        assert self.stack and self.candidate is None and stack_name not in self.deleting
        stack = cloudformation.create(template, stack_name, **parameters)
        if stack.role_names() & self.stack.role_names():
            raise Refused("the role already exists")
        for policy in stack.of_type("AWS::IAM::Policy").values():
            if not set(policy["Roles"]) <= self.stack.role_names():
                raise Refused("the role cannot be found")
        arns = self._create_secrets(stack, {})
        functions = {
            stack.properties(logical_id(it))["FunctionName"]: self._start(it, template, stack, arns)
            for it in stack.installed()
        }
        outputs = {name: self._resolve(value, arns) for name, value in stack.outputs.items()}
        self.candidate = Candidate(stack_name, stack, outputs, functions)
        self.after_candidate()

    def _update(self, template: Json, parameters: dict[str, str]) -> None:
        if self.stack is None:
            self.statuses = ["REVIEW_IN_PROGRESS"]
        self.before_deploy()
        kept = self.stack.parameters.items() if self.stack else {}.items()
        previous = {name: value for name, value in kept if name in template["Parameters"]}
        stack = cloudformation.create(template, **previous | parameters)
        candidates = filter(None, [self.candidate, *self.deleting.values()])
        if any(it.stack.role_names() & stack.role_names() for it in candidates):
            raise Refused("the role already exists")
        self.services.update(self.stack, stack)
        if self.stack is None:
            self.statuses = ["CREATE_COMPLETE"]
        self._arns = self._create_secrets(stack, self._arns)
        versions = self.stack.versions() if self.stack else {}
        self.stack, self.template = stack, template
        self.outputs = {
            name: self._resolve(value, self._arns) for name, value in stack.outputs.items()
        }
        for name in set(self.gateway.routes) - set(stack.installed()):
            del self.gateway.routes[name]
        for name, version in stack.versions().items():
            if versions.get(name) != version:
                # The old version keeps running, as in Lambda, for the calls that it has begun.
                self.gateway.routes[name] = self._start(name, template, stack, self._arns)
        self.after_deploy()

    def _delete(self, options: Json) -> None:
        assert options["stack_name"] == STACK and options["no_prompts"]
        self._remove()

    def _remove(self) -> None:
        self.before_delete()
        self.stack, self.statuses = None, ["CREATE_COMPLETE"]
        self.gateway.routes.clear()
        self._arns.clear()
        self.services.forget()

    def _create_secrets(self, stack: Stack, before: dict[str, str]) -> dict[str, str]:
        arns = {name: arn for name, arn in before.items() if name in stack.resources}
        for name, properties in stack.of_type("AWS::SecretsManager::Secret").items():
            if name not in arns:
                secret = {"Name": f"{name}-{os.urandom(6).hex()}"}
                if recipe := properties.get("GenerateSecretString"):
                    generated = self.secrets.get_random_password(**recipe)
                    secret["SecretString"] = generated["RandomPassword"]
                arns[name] = self.secrets.create_secret(**secret)["ARN"]
        return arns

    def _resolve(self, text: str, arns: dict[str, str]) -> str:
        def secret(reference: re.Match[str]) -> str:
            version = {"VersionId": reference[2]} if reference[2] else {}
            found = self.secrets.get_secret_value(SecretId=reference[1], **version)
            return str(found["SecretString"])

        text = text.replace(f"https://<Api>.execute-api.{REGION}.amazonaws.com", self.gateway.url)
        for name, value in (arns | self.references).items():
            text = text.replace(f"<{name}>", value)
        return SECRET_REFERENCE.sub(secret, text)


@functools.cache
def _yaml(template: str) -> str:
    return str(yaml_dump(json.loads(template)))
