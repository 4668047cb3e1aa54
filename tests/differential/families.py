"""Batches of generated policies, each with the requests to judge by them."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from harness import Api, Json, objects
from harness.api import object_path
from mutations.cases import GADGETS
from mutations.running import stored
from mutations.writing import apply, map_, op, patch, pod
from policies.writing import config, labelled, rule, vap

from . import expressions

GROUP = GADGETS["spec"]["group"]
GADGET_VERSION = f"{GROUP}/{GADGETS['spec']['versions'][0]['name']}"
LABELS: list[Json] = [{}, {"tier": "a"}, {"tier": "b"}, {"tier": "a", "zone": "x"}]
NAMESPACES = {f"space-{n}": labels for n, labels in enumerate(LABELS)}

# What came of one request, by policy: a class, which is `error` for any error, and the rest.
Outcomes = dict[str, tuple[str, object]]


@dataclass
class Request:
    ask: Callable[[Api], Outcomes]
    shown: object


@dataclass
class Batch:
    policies: dict[str, list[Json]] = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)


def of_expressions(chance: random.Random) -> Batch:
    """A message shows a value, so half of the policies always fail."""

    def ask(name: str, obj: Json, api: Api) -> Outcomes:
        answer = api.post(obj, dry_run=True)
        if answer.ok:
            return {name: ("true", "")}
        said = answer.body["message"].partition("denied request: ")[2] or answer.body["message"]
        is_error = "resulted in error" in said or said == "the message is an error"
        return {name: ("error", "") if is_error else ("false", said)}

    batch = Batch()
    for number in range(50):
        name, depth = f"e{number}", chance.randint(1, 4)
        text = expressions.expression(chance, "string" if number % 2 else "bool", depth)
        shown = {"expression": "false", "message": "the message is an error"}
        shown["messageExpression"] = f"'[' + ({text}) + ']'"
        check = shown if number % 2 else {"expression": text, "message": "it is false"}
        batch.policies[name] = vap(name, check, on=rule("gadgets", GROUP))
        for _ in range(4):
            spec = expressions.spec(chance)
            obj = labelled(
                objects.manifest(GADGET_VERSION, "Gadget", "g", "default", spec=spec), name
            )
            batch.requests.append(Request(partial(ask, name, obj), spec))
    return batch


def samples(name: str, namespace: str, labels: Json) -> list[Json]:
    target = {"kind": "Deployment", "name": "x", "apiVersion": "apps/v1"}
    scaler = {"scaleTargetRef": target, "maxReplicas": 2}
    made = [
        config(name, namespace),
        objects.deployment(name, namespace),
        objects.manifest(
            "autoscaling/v1", "HorizontalPodAutoscaler", f"{name}1", namespace, spec=scaler
        ),
        objects.manifest(
            "autoscaling/v2", "HorizontalPodAutoscaler", f"{name}2", namespace, spec=scaler
        ),
        objects.manifest("rbac.authorization.k8s.io/v1", "ClusterRole", f"{name}-{namespace}"),
        objects.namespace(f"{name}-{namespace}"),
    ]
    return [it | {"metadata": it["metadata"] | {"labels": labels}} for it in made]


STORED = [it for name, labels in NAMESPACES.items() for it in samples("old", name, labels)]


def selector(chance: random.Random, names: bool = False) -> Json:
    requirements: list[Json] = [
        {"key": "tier", "operator": "In", "values": ["a", "c"]},
        {"key": "tier", "operator": "NotIn", "values": ["b"]},
        {"key": "zone", "operator": "Exists"},
        {"key": "tier", "operator": "DoesNotExist"},
    ]
    if names:
        by_name = {"key": "kubernetes.io/metadata.name", "values": ["space-1", "space-3"]}
        requirements.append(by_name | {"operator": chance.choice(["In", "NotIn"])})
    options: list[Json] = [
        {"matchLabels": chance.choice(LABELS)},
        {"matchExpressions": [chance.choice(requirements)]},
    ]
    return chance.choice(options) if chance.random() < 0.4 else {}


def match_rule(chance: random.Random) -> Json:
    group, resources = chance.choice(
        [
            ("", ["configmaps", "namespaces", "*", "*/*"]),
            ("apps", ["deployments", "deployments/*", "*/scale", "deployments/status", "*"]),
            ("autoscaling", ["horizontalpodautoscalers"]),
            ("*", ["*", "*/*", "clusterroles", "*/status"]),
        ]
    )
    operations = chance.choice(["*", "*", "CREATE", "UPDATE", "CREATE UPDATE", "DELETE"])
    more = {
        "apiVersions": [chance.choice(["*", "*", "v1", "v2"])],
        "scope": chance.choice(["*", "*", "*", "Namespaced", "Cluster"]),
        "resourceNames": chance.choice([[], [], [], [], ["old", "new"]]),
    }
    return rule(chance.choice(resources), group, operations, **more)


def criteria(chance: random.Random, rules: int) -> Json:
    matched = [match_rule(chance) for _ in range(rules)]
    # Names beside a rule for another version are a known difference.
    if any(it["resourceNames"] for it in matched):
        matched = [it | {"apiVersions": matched[0]["apiVersions"]} for it in matched]
    return {
        "resourceRules": matched,
        "excludeResourceRules": [match_rule(chance) for _ in range(chance.random() < 0.25)],
        "namespaceSelector": selector(chance, names=True),
        "objectSelector": selector(chance),
        "matchPolicy": chance.choice(["Equivalent", "Equivalent", "Exact"]),
    }


def of_matching(chance: random.Random) -> Batch:
    """Each policy only warns, so one request shows which of them match it."""
    names = [f"m{number}" for number in range(20)]

    def ask(method: str, path: str, body: object, api: Api) -> Outcomes:
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        answer = api.request(method, f"{path}?dryRun=All", body, media)
        answer.checked()
        warned = re.findall(r"Policy '(m\d+)' with", " ".join(answer.warnings))
        return {it: ("false", warned.count(it)) if it in warned else ("true", "") for it in names}

    batch = Batch()
    for name in names:
        binding: Json = {"validationActions": ["Warn"]}
        if chance.random() < 0.3:
            binding["matchResources"] = criteria(chance, chance.randint(0, 1))
        check = {"expression": "false", "message": "m"}
        batch.policies[name] = vap(
            name, check, match=criteria(chance, chance.randint(1, 3)), bind=binding
        )
    for _ in range(10):
        old, labels = chance.choice(STORED), chance.choice(LABELS)
        new = chance.choice(samples("new", chance.choice(list(NAMESPACES)), labels))
        deployment = chance.choice([it for it in STORED if it["kind"] == "Deployment"])
        call = chance.choice(
            [
                ("POST", object_path(new).rpartition("/")[0], new),
                ("PATCH", object_path(old), {"metadata": {"labels": {"tier": None} | labels}}),
                ("DELETE", object_path(old), {"dryRun": ["All"]}),
                ("PATCH", f"{object_path(deployment)}/{chance.choice(['scale', 'status'])}", {}),
            ]
        )
        batch.requests.append(Request(partial(ask, *call), call))
    return batch


def configuration(chance: random.Random) -> Json:
    def some(*options: object) -> list[object]:
        return chance.sample(options, chance.randint(1, min(3, len(options))))

    def sometimes(**fields: object) -> Json:
        return {key: it for key, it in fields.items() if chance.random() < 0.4}

    def container(name: object) -> Json:
        return {"name": repr(name), "image": "'new:1'"} | sometimes(
            env=[{"name": repr(it), "value": "object.metadata.name"} for it in some("A", "B", "C")],
            ports=some(
                {"containerPort": 53, "protocol": "'UDP'"},
                {"containerPort": 53},
                {"containerPort": 80},
            ),
            resources={"limits": "{'cpu': '1500m'}"},
            securityContext={"runAsUser": chance.choice([0, 7]), "privileged": False},
        )

    spec = sometimes(
        containers=[container(it) for it in some("dns", "app", "log", "new", "more")],
        initContainers=[container(it) for it in some("first", "second")],
        volumes=[{"name": repr(it), "emptyDir": {"medium": "'Memory'"}} for it in some("v", "w")],
        hostname="'h'",
        activeDeadlineSeconds=chance.randint(1, 9),
    )
    if chance.random() < 0.1:
        spec |= chance.choice([{"nodeSelector": "{'a': 'b'}"}, {"hostnam": "'h'"}, {"hostname": 1}])
    metadata = sometimes(
        labels="{'x.io/a': 'b'}",
        annotations="{'a': string(size(object.spec.containers))}",
        finalizers=[repr(it) for it in some("x.io/a", "x.io/b", "x.io/c")],
    )
    return apply(spec=spec, metadata=metadata)


def operation(chance: random.Random) -> str:
    container = f"/spec/containers/{chance.choice([0, 0, 0, 1, 2, -1])}"
    path, value = chance.choice(
        [
            ("/spec/hostname", "'h'"),
            ("/spec/nodeSelector/disk", chance.choice(["'ssd'", "'hdd'"])),
            ("/metadata/labels/x.io~1a", "'b'"),
            (f"/metadata/finalizers/{chance.choice(['0', '1', '2', '-'])}", "'x.io/z'"),
            (f"{container}/image", "'new:1'"),
            (f"{container}/args", "['-x', '-y']"),
            (f"/spec/containers/0/env/{chance.randint(0, 1)}/value", "'1'"),
        ]
    )
    verb = chance.choice(["add", "add", "add", "replace", "remove", "test", "copy", "move"])
    if verb in ("copy", "move"):
        return op(verb, path, source="/spec/containers/0/env/0/value")
    return op(verb, path, "" if verb == "remove" else value)


def of_mutations(chance: random.Random) -> Batch:
    def ask(name: str, obj: Json, api: Api) -> Outcomes:
        found = stored(api, obj)
        return {name: ("error", "") if isinstance(found, str) else ("stored", found)}

    batch = Batch()
    for number in range(40):
        name, operations = f"u{number}", [operation(chance) for _ in range(chance.randint(1, 3))]
        batch.policies[name] = map_(
            name, configuration(chance) if number % 2 else patch(*operations)
        )
        for _ in range(3):
            obj = pod(name)
            first, *others = obj["spec"]["containers"]
            obj["spec"]["containers"] = [first, *chance.sample(others, chance.randint(1, 2))]
            chance.shuffle(first["env"])
            chance.shuffle(obj["metadata"]["finalizers"])
            batch.requests.append(Request(partial(ask, name, obj), obj))
    return batch


FAMILIES = {"expressions": of_expressions, "matching": of_matching, "mutations": of_mutations}
