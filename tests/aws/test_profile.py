"""What `sam build` passes to rustc, seen on a tiny function under the project's own manifest."""

import json
import os
import re

import pytest

from aws.cloudformation import ROOT
from aws.sam import sam_environment
from harness import run, tool

MAIN = "fn main() { std::panic::catch_unwind(|| panic!()).unwrap_err(); }"
# Plays an ARM host, and notes how the function is compiled. Only x86_64 is sure to be installed.
RUSTC = """#!/bin/sh
case " $* " in
  *" -vV "*) rustc -vV | sed 's/^host: .*/host: aarch64-unknown-linux-gnu/'; exit ;;
  *" --crate-name tiny "*) echo "$*" > "$0.arguments"; case "$*" in *aarch64*) exit 1 ;; esac ;;
esac
exec rustc "$@"
"""


@pytest.fixture
def build(tmp_path):
    manifest = (ROOT / "Cargo.toml").read_text()
    manifest = re.sub(r"(?m)^((?:default-)?members) = \[[^]]*]", r'\1 = ["tiny"]', manifest)
    for name, text in {
        "Cargo.toml": manifest,
        "tiny/Cargo.toml": '[package]\nname = "tiny"\nedition = "2024"\n',
        "tiny/CargoLambda.toml": "[build]\nskip_target_check = true\n",
        "tiny/src/main.rs": MAIN,
        "rustc": RUSTC,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "rustc").chmod(0o755)

    def build(architecture):
        function = {
            "Type": "AWS::Serverless::Function",
            "Metadata": {"BuildMethod": "rust-cargolambda"},
            "Properties": {
                "CodeUri": "tiny",
                "Handler": "bootstrap",
                "Runtime": "provided.al2023",
                "Architectures": [architecture],
            },
        }
        (tmp_path / "template.yaml").write_text(json.dumps({"Resources": {"Tiny": function}}))
        env = {k: v for k, v in os.environ.items() if k in ("HOME", "CARGO_HOME", "RUSTUP_HOME")}
        env |= sam_environment(tmp_path) | {"RUSTC": str(tmp_path / "rustc")}
        result = run(tool("sam"), "build", env=env, cwd=tmp_path, check=False, timeout=1200)
        assert (tmp_path / "rustc.arguments").exists(), result.stdout + result.stderr
        return (tmp_path / "rustc.arguments").read_text()

    return build


def test_an_arm_host_builds_for_x86_64_with_our_profile_and_panics_unwind(build, tmp_path):
    arguments = build("x86_64")
    assert "--target x86_64-unknown-linux-gnu " in arguments
    options = set(re.findall(r"-C ?(\S+)", arguments))
    assert {"opt-level=3", "lto=fat", "codegen-units=1", "strip=symbols"} <= options
    assert "panic=abort" not in options
    assert run(tmp_path / ".aws-sam/build/Tiny/bootstrap").code == 0


def test_arm64_is_still_built_on_request(build):
    assert "--target aarch64-unknown-linux-gnu " in build("arm64")
