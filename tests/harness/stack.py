"""The functions behind the gateway, and their registration with a cluster."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .cluster import Cluster
from .function import Function
from .gateway import Gateway
from .project import PATHS, POLICY_PATHS, Json, admitctl

CONFIGURATIONS = [
    f"/apis/admissionregistration.k8s.io/v1/{role}webhookconfigurations"
    for role in ("mutating", "validating")
]


class Stack:
    """What `sam deploy` would have made. Use it as a context manager, then call `register`.

    The NodeMaintenance function reads the cluster under the shipped RBAC, and no more.
    """

    def __init__(
        self,
        cluster: Cluster,
        folder: Path,
        settings: Json | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.cluster = cluster
        self.folder = folder
        self.settings = settings or {}
        self.policies: list[str] = []
        self.placement = "function"
        self.functions = {name: Function(name, folder, settings, env) for name in PATHS}
        lookups = self.functions["nodemaintenance-validate"]
        lookups.env["KUBECONFIG"] = str(cluster.reader_kubeconfig)
        self.gateway = Gateway(folder, self.functions)

    def __enter__(self) -> "Stack":
        with ExitStack() as parts:
            for function in self.functions.values():
                parts.enter_context(function)
            parts.enter_context(self.gateway)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def configure(self, settings: Json) -> None:
        """Restart the functions with these settings. The registrations stay as they are."""
        self.settings = settings
        for function in self.functions.values():
            function.env["ADMISSION_SETTINGS"] = json.dumps(settings)
            function.restart()

    def run_policies(self, paths: Sequence[Path]) -> None:
        """Start each function that these policies need anew, with the present settings."""
        self.policies = [f"--policies={path}" for path in paths]
        for name in POLICY_PATHS:
            flags = ("--webhook", name, "--settings", self._settings_file(), *self.policies)
            made, bundle = admitctl("bundle", *flags, check=False), self.folder / f"{name}.json"
            if "has no policies" in made.stderr:
                continue
            assert made.code == 0, made.stderr
            bundle.write_text(made.stdout)
            if name in self.functions:
                self.functions[name].restart()
            else:
                env = {"ADMISSION_BUNDLE": bundle, "KUBECONFIG": self.cluster.reader_kubeconfig}
                function = self._parts.enter_context(Function(name, self.folder, env=env))
                self.functions[name] = self.gateway.routes[name] = function

    def _settings_file(self) -> str:
        (self.folder / "settings.json").write_text(
            json.dumps({"placement": self.placement} | self.settings)
        )
        return str(self.folder / "settings.json")

    def manifests(self, *flags: str) -> str:
        """What `admitctl manifests` prints for this endpoint and the present settings."""
        settings = ("--settings", self._settings_file(), *self.policies)
        endpoint = ("--url", self.gateway.url, "--ca-bundle", str(self.gateway.ca.cert))
        return admitctl("manifests", *endpoint, *settings, *flags).stdout

    def register(self, *flags: str) -> None:
        """Apply `admitctl manifests`, given these further flags, and wait until it is in force."""
        printed = self.manifests(*flags)
        self.cluster.kubectl.apply(
            printed, *["--server-side", "--force-conflicts"] * bool(self.policies)
        )
        if "ValidatingAdmissionPolicy" in printed:
            self.cluster.await_policies()
        self.cluster.await_registrations()

    def unregister(self) -> None:
        for collection in CONFIGURATIONS:
            self.cluster.api.delete(collection)
        if self.placement != "function":
            self.cluster.delete_policies()
        self.cluster.await_registrations()

    @contextmanager
    def unregistered(self) -> Iterator[None]:
        """For making objects that predate the webhooks."""
        self.unregister()
        try:
            yield
        finally:
            self.register()

    @contextmanager
    def configured(self, settings: Json) -> Iterator[None]:
        """Run and register the functions with these settings, for the length of the block."""
        before = self.settings
        self.configure(settings)
        self.register()
        try:
            yield
        finally:
            self.configure(before)
            self.register()
