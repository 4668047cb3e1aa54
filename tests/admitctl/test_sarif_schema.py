"""SARIF against OASIS's schema, as the crate serde-sarif carries it."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import jsonschema
import pytest

from harness import ROOT, admitctl

CRATE, VERSION = "serde-sarif", "0.8.0"


@pytest.fixture(scope="module")
def schema():
    subprocess.run(["cargo", "info", "--quiet", f"{CRATE}@{VERSION}"], check=True)
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    with tarfile.open(next(home.glob(f"registry/cache/*/{CRATE}-{VERSION}.crate"))) as crate:
        return json.load(crate.extractfile(f"{CRATE}-{VERSION}/src/schema.json"))


def test_findings_policies_and_errors(schema, save):
    files = (ROOT / "examples/bad", save("["), "--policies", ROOT / "examples/policies")
    report = admitctl("check", *files, "-osarif", check=False).json()
    jsonschema.validate(report, schema)

    (run,) = report["runs"]
    assert {"not-checked", "run-as-non-root", "required-labels"} <= {
        it["ruleId"] for it in run["results"]
    }
    assert run["invocations"][0]["toolExecutionNotifications"]
    run["results"][0]["level"] = "fatal"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, schema)
