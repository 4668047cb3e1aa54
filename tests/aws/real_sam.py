"""An Account for the real SAM CLI, which talks to moto's S3 and to a CloudFormation of ours."""

import io
import os
import uuid
import zipfile
from datetime import datetime, timezone
from pathlib import Path

from samcli.yamlhelper import yaml_parse

from aws.account import Account
from aws.cloudformation import CANDIDATE, REGION, ROOT, STACK, Json
from aws.moto_server import client
from aws.sam import sam_environment

BUCKET = "artifacts"
BUILD_TIMEOUT = 3600


def build_environment() -> dict[str, str]:
    """The developer's toolchain and proxies. The optimiser is not under test, so it is off."""
    kept = {
        k: v for k, v in os.environ.items() if k != "PATH" and not k.startswith(("AWS_", "KUBE"))
    }
    return kept | {
        "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "256",
        "CARGO_PROFILE_RELEASE_LTO": "off",
        "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
        # For the packages that have a level of their own.
        "RUSTFLAGS": "-Copt-level=0",
        "CARGO_TARGET_DIR": str(ROOT / "target/sam"),
    }


class RealSamAccount(Account):
    """Its functions run the zip files that `sam deploy` uploaded."""

    def __enter__(self) -> "RealSamAccount":
        super().__enter__()
        self.env = build_environment() | self.env | sam_environment(self.folder)
        self.env |= {"SAM_CLI_POLL_DELAY": "0.1", "SAM_CLI_TELEMETRY": "0"}
        self.env["NO_PROXY"] = self.env["no_proxy"] = ",".join(
            ["127.0.0.1", os.environ.get("NO_PROXY", os.environ.get("no_proxy", ""))]
        ).rstrip(",")
        self._s3 = client("s3", self.moto_url)
        self._s3.create_bucket(
            Bucket=BUCKET, CreateBucketConfiguration={"LocationConstraint": REGION}
        )
        self._change_set: dict[str, str] = {}
        self._changed_at = datetime.now(timezone.utc)
        return self

    def uploads(self) -> list[str]:
        return [item["Key"] for item in self._s3.list_objects_v2(Bucket=BUCKET).get("Contents", [])]

    def _download(self, address: str) -> bytes:
        key = address.partition(f"/{BUCKET}/")[2]
        return bytes(self._s3.get_object(Bucket=BUCKET, Key=key)["Body"].read())

    def _program(self, function: str, address: str, is_live: bool) -> Path:
        archive = zipfile.ZipFile(io.BytesIO(self._download(address)))
        assert set(archive.namelist()) - {"bundle.json"} == {"bootstrap"}
        if "bundle.json" in archive.namelist():
            self._bucket.bundles[address] = archive.read("bundle.json").decode()
        program = Path(archive.extract("bootstrap", self.folder / uuid.uuid4().hex))
        program.chmod(archive.getinfo("bootstrap").external_attr >> 16)
        return program

    def _query(self, form: dict[str, str]) -> Json:
        match form["Action"]:
            case "GetTemplateSummary":
                return {"Parameters": [{"ParameterKey": k} for k in self.template["Parameters"]]}
            case "CreateChangeSet":
                self._change_set = form
                return {"Id": "change-set", "StackId": STACK}
            case "DescribeChangeSet":
                return {"Status": "CREATE_COMPLETE", "Changes": []}
            case "ExecuteChangeSet":
                self._execute(self._change_set)
            case "DescribeStackEvents":
                names = ("StackId", "StackName", "LogicalResourceId", "PhysicalResourceId")
                event = dict.fromkeys(names, form["StackName"]) | {
                    "EventId": str(self._changed_at),
                    "Timestamp": self._changed_at.isoformat(),
                    "ResourceType": "AWS::CloudFormation::Stack",
                    "ResourceStatus": f"{self._change_set.get('ChangeSetType', 'CREATE')}_COMPLETE",
                }
                return {"StackEvents": [event]}
            case "DeleteStack" if form["StackName"] == STACK:
                self._remove()
            case _:
                return super()._query(form)
        return {}

    def _execute(self, change_set: dict[str, str]) -> None:
        template = yaml_parse(self._download(change_set["TemplateURL"]).decode())
        reader = template["Resources"]["Reader"]["Properties"]
        assert b"AWS::EKS::AccessEntry" in self._download(reader["Location"])
        # SAM makes this address from S3's endpoint, and can read back only AWS's own.
        reader["Location"] = reader["Location"].replace(self.moto_url, "https://s3.amazonaws.com")
        parameters = {
            name: change_set[field.replace("ParameterKey", "ParameterValue")]
            for field, name in change_set.items()
            if field.endswith(".ParameterKey")
        }
        if change_set["StackName"] == CANDIDATE:
            self._create_candidate(template, parameters)
        else:
            self._update(template, parameters)
            self.statuses = [f"{change_set['ChangeSetType']}_COMPLETE"]
        self._changed_at = datetime.now(timezone.utc)
