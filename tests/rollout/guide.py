"""The rollout page as steps that a test can take, so that it cannot drift from the product."""

import json
import re
import shlex
from pathlib import Path

import yaml

from harness import ROOT, Json, Result, admitctl


class Guide:
    """Works in `folder`, which has the user's `policies/`. Step 0 is the page's introduction."""

    def __init__(self, folder: Path, kubeconfig: Path) -> None:
        self.folder = folder
        self._kubeconfig = kubeconfig
        self._steps = re.split(r"\n## \d\. ", (ROOT / "docs/operating/rollout.md").read_text())
        self.settings: Json = yaml.safe_load((ROOT / "examples/settings.yaml").read_text())

    def first_block(self, step: int, language: str) -> str:
        return self._steps[step].split(f"```{language}\n")[1].partition("```")[0]

    def set_keys_of(self, step: int) -> None:
        self.set(**yaml.safe_load(self.first_block(step, "yaml")))

    def set(self, **keys: object) -> None:
        self.settings |= keys
        (self.folder / "settings.yaml").write_text(json.dumps(self.settings, default=str))

    def run_commands_of(self, step: int, *flags: str, stdin: str = "") -> list[Result]:
        """Only admitctl's part of each line: `stdin` stands for a pipe into it."""
        lines = self.first_block(step, "sh").splitlines()
        commands = (it.partition("admitctl ")[2].partition(" > ")[0] for it in lines)
        return [self.admitctl(*shlex.split(it), *flags, stdin=stdin) for it in commands]

    def admitctl(self, *args: str, stdin: str = "") -> Result:
        env = {"KUBECONFIG": str(self._kubeconfig)}
        return admitctl(*args, stdin=stdin, env=env, cwd=self.folder, check=False)
