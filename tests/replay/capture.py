"""`make events`: capture events/ again, from kubectl commands against a real API server.

Each case states its verdict, so a wrong one stops the capture instead of becoming the expectation.
"""

import json
import shutil
import tempfile
from pathlib import Path

from harness import PATHS, Cluster, Exchange, Json, Stack, events, objects, openshift

APPLY = "apply -f -"
CREATE = "create -f -"


def verdict(exchange: Exchange) -> str:
    if not exchange.response["allowed"]:
        return "deny"
    return "patch" if "patch" in exchange.response else "allow"


class Recorder:
    def __init__(self, stack: Stack, folder: Path) -> None:
        self.stack = stack
        self.api = stack.cluster.api
        self._folder = folder

    def case(self, name: str, command: str, stdin: Json | str = "", **verdicts: str) -> None:
        """Run kubectl, and keep the call to the `mutate` or `validate` function, or to both."""
        state = events.snapshot(self.stack.cluster)
        with self.stack.gateway.record() as exchanges:
            self.stack.cluster.kubectl(*command.split(), stdin=stdin, check=False)
        for role, expected in verdicts.items():
            exchange = next((e for e in exchanges if e.function.endswith(role)), None)
            assert exchange is not None, f"{name}: no {role} function was called"
            assert verdict(exchange) == expected, f"{name}: not {expected}: {exchange.body}"
            stem = self._folder / exchange.function / name
            self._write(stem.with_suffix(".json"), exchange.event)
            self._write(stem.with_suffix(".expected.json"), json.loads(exchange.body))
            if exchange.function == "nodemaintenance-validate":
                self._write(stem.with_suffix(".cluster.json"), state)

    def _write(self, file: Path, document: Json) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def deployments(r: Recorder) -> None:
    good, bad = objects.deployment("web"), objects.deployment("legacy", run_as_non_root=None)
    r.case("create-dry-run", f"{CREATE} --dry-run=server", good, mutate="patch", validate="allow")
    r.case("create", APPLY, good, mutate="patch", validate="allow")
    r.case("create-without-annotations", CREATE, objects.deployment("bare"), mutate="patch")
    r.case("create-as-root", CREATE, objects.deployment("root", "default", False), validate="allow")
    r.case("create-unset", APPLY, bad, validate="deny")
    r.case("create-unset-dry-run", f"{APPLY} --dry-run=server", bad, validate="deny")
    r.case("server-side-apply-unset", f"{APPLY} --server-side", bad, validate="deny")
    applied = objects.deployment("applied")
    r.case("server-side-apply", f"{APPLY} --server-side", applied, mutate="patch", validate="allow")
    r.case("update-image", "set image deploy/web app=nginx:1.28", mutate="patch", validate="allow")
    r.case("update-label", "label deploy/web team=shop", mutate="allow")
    r.case("update-drops-timestamp", "annotate deploy/web deployment_timestamp-", mutate="patch")
    r.case("update-unsets", APPLY, objects.deployment("web", "default", None), validate="deny")
    with r.stack.unregistered():
        r.api.create(bad)
    r.case("existing-restart", "rollout restart deploy/legacy", mutate="patch", validate="allow")
    r.case("existing-new-image", "set image deploy/legacy app=nginx:1.28", validate="deny")


def neosets(r: Recorder) -> None:
    good = objects.neoset("mysql", replicas=3, volumeClaimTemplates=[objects.claim()])
    huge = objects.neoset("huge", replicas=200)
    r.case("create-dry-run", f"{CREATE} --dry-run=server", good, mutate="patch", validate="allow")
    r.case("create", APPLY, good, mutate="patch", validate="allow")
    zeros = objects.neoset("idle", replicas=0, revisionHistoryLimit=0)
    r.case("create-explicit-zeros", CREATE, zeros, mutate="patch", validate="allow")
    mistyped = objects.neoset("mistyped", updateStrategy="fast")
    r.case("create-mistyped", CREATE, mistyped, mutate="patch")
    r.case("create-invalid", "apply -f examples/bad/neoset.yaml", validate="deny")
    r.case("create-invalid-dry-run", f"{CREATE} --dry-run=server", huge, validate="deny")
    pair = {"containers": [objects.container(name, cpu="5") for name in ("db", "proxy")]}
    r.case("create-over-pod-cap", CREATE, objects.neoset("pair", pod=pair), validate="deny")
    typo = {"containers": [objects.container(memory="1GB")]}
    r.case("create-malformed-quantity", CREATE, objects.neoset("typo", pod=typo), validate="deny")
    paused = objects.neoset("paused", replicas=2, updateStrategy={"partition": 2})
    r.case("create-with-warning", CREATE, paused, validate="allow")
    applied = objects.neoset("applied")
    r.case("server-side-apply", f"{APPLY} --server-side", applied, mutate="patch", validate="allow")
    r.case("server-side-apply-invalid", f"{APPLY} --server-side", huge, validate="deny")
    r.case("scale", "scale neoset/mysql --replicas=5", validate="allow")
    r.case("scale-to-zero", "scale neoset/applied --replicas=0", validate="allow")
    r.case("scale-over-cap", "scale neoset/mysql --replicas=101", validate="deny")
    r.case("update-label", "label neoset/mysql team=shop", mutate="allow", validate="allow")

    def edit(name: str, spec: Json, **verdicts: str) -> None:
        patch = "patch neoset/mysql --type=merge --patch-file=/dev/stdin"
        r.case(name, patch, {"spec": spec}, **verdicts)

    edit("update-drops-strategy", {"updateStrategy": None}, mutate="patch")
    edit("update-selector", {"selector": {"matchLabels": {"app": "other"}}}, validate="deny")
    edit("update-claims", {"volumeClaimTemplates": [objects.claim("20Gi")]}, validate="deny")
    respelled = {"volumeClaimTemplates": [objects.claim("10240Mi")]}
    edit("update-claims-respelled", respelled, validate="allow")
    status = "/apis/apps.neo.io/v1alpha1/namespaces/default/neosets/mysql/status"
    r.api.patch(status, {"status": {"replicas": 5, "updatedReplicas": 4}})
    edit("update-below-updated", {"replicas": 2}, validate="deny")
    with r.stack.unregistered():
        r.api.create(huge)
    r.case("existing-label", "label neoset/huge team=shop", validate="allow")


def node_maintenances(r: Recorder) -> None:
    def create(name: str, node: str, expected: str, command: str = APPLY) -> None:
        r.case(name, command, objects.node_maintenance(name, node), validate=expected)
        r.api.delete(f"{events.MAINTENANCES}/{name}")
        r.api.delete(events.LEASES)

    cluster = r.stack.cluster
    cluster.load(objects.node("worker-1"), objects.node("master-1", objects.CONTROL_PLANE))
    create("create", "worker-1", "allow")
    create("create-dry-run", "worker-1", "allow", f"{APPLY} --dry-run=server")
    create("server-side-apply", "worker-1", "allow", f"{APPLY} --server-side")
    create("create-unknown-node", "worker-9", "deny")
    create("create-unknown-node-dry-run", "worker-9", "deny", f"{APPLY} --dry-run=server")
    create("create-impossible-name", "../secrets", "deny")
    create("create-control-plane", "master-1", "allow")
    first = r.api.create(objects.node_maintenance("first", "worker-1"))
    create("create-duplicate", "worker-1", "deny")
    r.case("update-label", "label nm/first ticket=1234", validate="allow")
    r.case("update-node", APPLY, objects.node_maintenance("first", "master-1"), validate="deny")
    r.api.delete(first)

    openshift.install(cluster)
    r.stack.functions["nodemaintenance-validate"].restart()
    budget, guard = openshift.budget, openshift.guard_pod
    for name, etcd, expected in [
        ("quorum-no-budget", [], "deny"),
        ("quorum-two-budgets", [budget(1), budget(1, "etcd-quorum-guard")], "deny"),
        ("quorum-spare", [budget(1), guard("master-1")], "allow"),
        ("quorum-needed", [budget(0), guard("master-1")], "deny"),
        ("quorum-already-disrupted", [budget(0), guard("master-1", ready="False")], "allow"),
    ]:
        openshift.set_etcd(cluster, *etcd)
        create(name, "master-1", expected)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="lambda-admission-") as scratch:
        captured = Path(scratch, "events")
        with Cluster(Path(scratch, "cluster")) as cluster:
            cluster.install_project()
            with Stack(cluster, Path(scratch, "functions")) as stack:
                stack.register()
                for scenario in (deployments, neosets, node_maintenances):
                    print(f"capturing {scenario.__name__}", flush=True)
                    scenario(Recorder(stack, captured))
        # Only now, so that a failed capture leaves the old events as they were.
        for function in PATHS:
            shutil.rmtree(events.FOLDER / function, ignore_errors=True)
            shutil.copytree(captured / function, events.FOLDER / function)
    print(f"wrote {len(events.cases())} events to {events.FOLDER}")


if __name__ == "__main__":
    main()
