"""A page of docs/migrating as steps that a test can take, in a cluster that has an engine."""

import re
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from aws.account import Account
from aws.worker import Worker
from harness import BACKGROUND, ROOT, Cluster, Json, Result, admitctl, objects, run, wait_for
from policies.writing import rule, vap

SETTINGS = "admission/settings.yaml"
# No engine's controller runs here. This denies in its place, until the engine is uninstalled.
STAND_IN = vap(
    "the-engine",
    "!object.spec.containers.exists(c, c.?securityContext.?privileged.orValue(false))",
    on=rule("pods", operations="CREATE"),
    match={"objectSelector": {}, "namespaceSelector": {"matchLabels": {"team": "shop"}}},
)


def crd(api_version: str, kind: str, scope: str = "Cluster") -> Json:
    group, version = api_version.split("/")
    plural = re.sub("y$", "ie", kind.lower()) + "e" * kind.endswith("s") + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema}
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [served | {"subresources": {"status": {}}}],
    }
    name = f"{plural}.{group}"
    return objects.manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def seed(cluster: Cluster, file: str, *crds: Json) -> None:
    cluster.load(*crds, *STAND_IN)
    cluster.install(Path(__file__).with_name(file))
    cluster.start_controllers(with_service_accounts=True)
    cluster.await_policies()


def pod(name: str, namespace: str = "shop", privileged: bool = False) -> Json:
    container = {"name": "app", "image": "app:1", "securityContext": {"privileged": privileged}}
    return objects.manifest("v1", "Pod", name, namespace, spec={"containers": [container]})


def denial_of_a_bare_replica_set(cluster: Cluster) -> str:
    """Creates one with a privileged Pod, and gives what its controller was told."""
    template = {"metadata": {"labels": {"app": "bare"}}, "spec": pod("", privileged=True)["spec"]}
    spec = {"selector": {"matchLabels": {"app": "bare"}}, "template": template}
    stored = cluster.api.create(
        objects.manifest("apps/v1", "ReplicaSet", "bare", "shop", spec=spec)
    )
    conditions: list[Json] = wait_for(
        lambda: cluster.api.get(stored)["status"].get("conditions"), "its controller's failure"
    )
    return str(conditions[0]["message"])


def failures(verified: Result) -> dict[str, str]:
    """What `migrate verify` failed for, by topic."""
    lines = (it.split(None, 2) for it in verified.stdout.splitlines() if it.startswith("  FAIL"))
    found: dict[str, str] = {}
    for _, topic, text in lines:
        found[topic] = f"{found.get(topic, '')}{text}\n"
    assert verified.code == (1 if found else 0), verified
    return found


class Journey:
    """Works in the account's folder, and deploys to that account."""

    def __init__(self, page: str, account: Account, worker: Worker) -> None:
        self.cluster, self.folder = account.cluster, account.folder
        self.account, self._worker = account, worker
        self._steps = re.split(r"\n## \d\. ", (ROOT / "docs/migrating" / page).read_text())
        account.folder_of_run = self.folder
        account.services.clusters["production"] = "API"

    def take_step(self, step: int) -> Result:
        """Runs its commands, and gives the result of the last."""
        block = self._steps[step].split("```sh\n")[1].partition("```")[0]
        return [self._run(*shlex.split(line)) for line in block.splitlines()][-1]

    def admitctl(self, *args: str) -> Result:
        env = {"KUBECONFIG": str(self.cluster.admin_kubeconfig)}
        return admitctl(*args, env=env, cwd=self.folder, check=False)

    def verify(self, *flags: str) -> Result:
        return self.admitctl("migrate", "verify", "--settings", SETTINGS, *flags)

    def settings(self) -> Any:
        return yaml.safe_load((self.folder / SETTINGS).read_text())

    def remove_the_stand_in(self) -> None:
        for it in STAND_IN:
            self.cluster.api.delete(it)
        self.cluster.await_policies()

    @contextmanager
    def with_steady_writes(self) -> Iterator[None]:
        """Meanwhile a privileged Pod is always denied, and an ordinary one never fails."""
        answers, is_over = [], threading.Event()

        def write() -> None:
            while not is_over.wait(0.1):
                pods = pod("intruder", privileged=True), pod("ordinary")
                answers.append([self.cluster.api.post(it, dry_run=True) for it in pods])

        writer = threading.Thread(target=write)
        writer.start()
        try:
            yield
        finally:
            is_over.set()
            writer.join()
        assert answers
        for privileged, ordinary in answers:
            assert not privileged.ok and "denied" in privileged.body["message"], privileged
            assert ordinary.ok, ordinary

    def _run(self, program: str, *args: str) -> Result:
        if program == "kubectl":
            done = self.cluster.kubectl(*args)
            if args[0] == "scale":
                scaled = objects.manifest("apps/v1", "Deployment", args[2], args[4])
                wait_for(
                    lambda: "replicas" not in self.cluster.api.get(scaled)["status"], "no Pods"
                )
            return done
        if program != "admitctl":
            return run(program, *args, cwd=self.folder)
        return self._deploy(args) if args[0] == "deploy" else self.admitctl(*args)

    def _deploy(self, args: tuple[str, ...]) -> Result:
        """The cluster is not one of EKS, so the functions are given kubeconfigs as well."""
        flags: list[str | Path] = ["--source", ROOT]
        if self.account.stack is None:
            readers = self.cluster.reader_kubeconfig
            flags += [self._worker.credentials(), "--lookup-kubeconfig", readers]
        deployed = self.account.run(*args, *flags)
        if BACKGROUND in self.account.gateway.routes:
            assert self._worker.run_schedule() == {}
            wait_for(lambda: self._worker.queue.size() == 0, "the new version's first sweep")
        return deployed


@contextmanager
def following(page: str, cluster: Cluster, moto_url: str, folder: Path) -> Iterator[Journey]:
    with Account(cluster, moto_url, folder) as account, Worker(account) as worker:
        yield Journey(page, account, worker)
