"""The API server's CPU for the Pod Security examples: lowered, and written in CEL by hand."""

import statistics
from pathlib import Path

import yaml

from harness import POLICIES, ROOT, Cluster, Json, objects, run
from policies.writing import rule, vap

from . import targets
from .programs import PEERS
from .samples import spread, table

EXAMPLES = ROOT / "examples/classic/pod-security"
# A garbage collection costs as much as ten writes, so each turn must be long enough for several.
WRITES, TURNS = 200, 5
CONTAINERS = (
    "object.spec.containers + object.spec.?initContainers.orValue([])"
    " + object.spec.?ephemeralContainers.orValue([])"
)
VARIABLES = {"containers": CONTAINERS, "all": "[object.spec] + variables.containers"}
# Each has a namespace of its own, so that they can take turns in one cluster.
CONTENDERS = {"by-hand": "Written by hand, with no match conditions", "lowered": "Lowered"}


def pod(namespace: str, is_privileged: bool = False) -> Json:
    """It meets the restricted standard, unless it is privileged."""
    security = {"allowPrivilegeEscalation": is_privileged, "privileged": is_privileged}
    container = {
        "env": [{"name": f"SETTING_{it}", "value": "on"} for it in range(10)],
        "ports": [{"containerPort": 8080}],
        "securityContext": security | {"capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "containers": [objects.container(it) | container for it in ("app", "proxy")],
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }
    return objects.manifest("v1", "Pod", "web", namespace, spec=spec)


def by_hand() -> list[Json]:
    documents = []
    for name, expression in yaml.safe_load((PEERS / "pod-security.yaml").read_text()).items():
        policy, binding = vap(f"by-hand.{name}", expression, on=rule("pods"))
        policy["spec"]["matchConstraints"].pop("objectSelector", None)
        policy["spec"]["variables"] = [{"name": k, "expression": it} for k, it in VARIABLES.items()]
        documents += [policy, binding]
    return documents


def lowered(admitctl: Path) -> list[Json]:
    printed = run(admitctl, "manifests", f"--webhook={POLICIES}", f"--policies={EXAMPLES}").stdout
    return list(yaml.safe_load_all(printed))


def install(cluster: Cluster, namespace: str, documents: list[Json]) -> None:
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    for it in documents:
        if it["kind"].endswith("Binding"):
            it["spec"]["matchResources"] = {"namespaceSelector": selector}
    cluster.load(objects.namespace(namespace), *documents)


def measure(binaries: Path, folder: Path) -> str:
    policies = {"by-hand": by_hand(), "lowered": lowered(binaries / "admitctl")}
    rule_count = len(policies["by-hand"]) // 2
    listed = run(binaries / "admitctl", "policies", f"--policies={EXAMPLES}", "-ojson").json()
    assert [it["placement"] for it in listed["policies"]] == ["apiserver"] * rule_count
    costs: dict[str, list[float]] = {it: [] for it in CONTENDERS}
    with Cluster(folder / "cluster") as cluster:
        for namespace, documents in policies.items():
            install(cluster, namespace, documents)
        cluster.await_policies()
        for namespace in CONTENDERS:
            refusal = cluster.api.post(pod(namespace, is_privileged=True), dry_run=True)
            assert "denied request" in refusal.body["message"], refusal.body

        def cost(namespace: str) -> float:
            obj, before = pod(namespace), cluster.cpu_seconds()
            for _ in range(WRITES):
                cluster.api.post(obj, dry_run=True).checked()
            return (cluster.cpu_seconds() - before) / WRITES * 1e3

        for _ in range(TURNS):
            without = cost("default")
            for namespace, samples in costs.items():
                samples.append(cost(namespace) - without)
    base = statistics.median(costs["by-hand"])
    ours = statistics.median(costs["lowered"])
    targets.check("Lowered Pod Security: the API server's CPU ÷ by hand", ours / base, at_most=1.5)
    rows = (
        [
            CONTENDERS[name],
            spread(samples),
            f"{statistics.median(samples) / base:.2f}",
        ]
        for name, samples in costs.items()
    )
    return table([f"{rule_count} rules", "CPU for a Pod, ms", "Ratio"], rows)
