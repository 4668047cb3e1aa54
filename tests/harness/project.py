"""Where the project's programs are."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .process import Result, run

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]

# Stated apart from the code, so that a path cannot change without a test noticing.
PATHS = {
    "nodemaintenance-validate": "/validate-nodemaintenance-medik8s-io-v1beta1-nodemaintenance",
    "neoset-mutate": "/mutate-apps-neo-io-v1alpha1-neoset",
    "neoset-validate": "/validate-apps-neo-io-v1alpha1-neoset",
    "deployment-mutate": "/mutate",
    "deployment-validate": "/validate",
}
POLICIES = "policy-validate"
MUTATIONS = "policy-mutate"
BACKGROUND = "policy-background"
POLICY_PATHS = {MUTATIONS: "/mutate-policies", POLICIES: "/validate-policies"}


def path_of(function: str) -> str:
    return (PATHS | POLICY_PATHS | {BACKGROUND: "/background-policies"})[function]


def _existing(path: Path, remedy: str) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `{remedy}`")
    return path


def tool(name: str) -> Path:
    """A pinned third-party program."""
    return _existing(ROOT / ".tools" / "bin" / name, "make tools")


def binary(name: str) -> Path:
    """One of our programs: the dev build, unless ADMISSION_BINARIES names another folder."""
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    folder = ROOT / os.environ.get("ADMISSION_BINARIES", target / "debug")
    return _existing(folder / name, "make build")


def admitctl(
    *args: str | Path,
    stdin: str | bytes = "",
    env: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
    check: bool = True,
) -> Result:
    return run(binary("admitctl"), *args, stdin=stdin, env=env, cwd=cwd, check=check)
