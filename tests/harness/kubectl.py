"""The real kubectl, bound to one kubeconfig."""

import json
from dataclasses import dataclass
from pathlib import Path

import yaml

from .objects import as_list
from .process import Result, run
from .project import ROOT, Json, tool


@dataclass(frozen=True)
class Kubectl:
    """Runs in the repository's root. A failure raises, unless `check=False`."""

    kubeconfig: Path

    def __call__(self, *args: str | Path, stdin: str | Json = "", check: bool = True) -> Result:
        env = {"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.kubeconfig.parent)}
        text = stdin if isinstance(stdin, str) else json.dumps(stdin)
        return run(tool("kubectl"), *args, stdin=text, env=env, cwd=ROOT, check=check)

    def apply(self, manifest: str | Json, *flags: str, check: bool = True) -> Result:
        return self("apply", *flags, "-f", "-", stdin=manifest, check=check)

    def delete_all_but_namespaces(self, manifests: str) -> None:
        """With no controller to empty it, a deleted namespace would stay Terminating."""
        items = [it for it in yaml.safe_load_all(manifests) if it["kind"] != "Namespace"]
        self("delete", "--ignore-not-found", "-f", "-", stdin=as_list(items))

    def get(self, *args: str) -> Json:
        found: Json = self("get", *args, "-o", "json").json()
        return found

    def refused(self, *args: str | Path, stdin: str | Json = "") -> str:
        """What the user reads on standard error, from a command that must fail."""
        result = self(*args, stdin=stdin, check=False)
        assert result.code != 0, f"kubectl {args} succeeded: {result.stdout}{result.stderr}"
        return result.stderr
