"""The real SAM CLI: as a program, and as a parser of arguments."""

import importlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
from samcli.cli.context import Context
from samcli.commands._utils.template import _update_relative_paths

from aws.cloudformation import Json, as_json, load
from harness import ROOT, Result, run, tool


def sam_environment(folder: Path) -> dict[str, str]:
    """Keeps the SAM CLI's state in `folder`, and stops it from asking PyPI for a newer version."""
    state = folder / "sam-state"
    if not state.exists():
        state.mkdir(exist_ok=True)
        (state / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    return {
        "__SAM_CLI_APP_DIR": str(state),
        "AWS_DEFAULT_REGION": "eu-west-1",
        "PATH": f"{tool('sam').parent}{os.pathsep}{os.environ['PATH']}",
    }


def run_sam(
    folder: Path, *args: str | Path, env: Mapping[str, str] | None = None, timeout: float = 300
) -> Result:
    environment = sam_environment(folder) | dict(env or {})
    return run(tool("sam"), *args, env=environment, cwd=ROOT, timeout=timeout)


def parse(args: Sequence[str]) -> dict[str, Any]:
    """The options that `sam ARGS` would run with. Raises on a flag or value that it refuses."""
    name, *rest = args
    command = importlib.import_module(f"samcli.commands.{name}.command").cli
    with (
        patch("samcli.commands._utils.template.yaml_parse", lambda it: json.loads(as_json(it))),
        click.Context(click.Group("sam"), info_name="sam", obj=Context()) as parent,
    ):
        context = command.make_context(name, rest, parent=parent)
        return {**context.params, "region": parent.obj.region, "profile": parent.obj.profile}


def unbuilt_template(source: Path, build_folder: Path) -> Json:
    """What `sam build` leaves for the resources that it was not asked to build."""
    template = load(source)
    moved: Json = _update_relative_paths(template, str(source.parent), str(build_folder))
    return moved
