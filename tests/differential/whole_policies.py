"""Whole validating policies, with their settings, and writes to try them on.

Each policy has a namespace of its own, so that a write shows the verdict of one policy alone.
"""

import copy
import random
from dataclasses import dataclass, field

from harness import POLICIES, Json, objects
from policies.writing import KYVERNO, kyverno, rule, vap

NAMES = [f"whole-{number}" for number in range(16)]
CONTROLLER = "system:serviceaccount:kube-system:{}".format
USERS = [
    "ann",
    "ann",
    "ann",
    "bob",
    CONTROLLER("deployment-controller"),
    CONTROLLER("replicaset-controller"),
    CONTROLLER("generic-garbage-collector"),
    "system:kube-controller-manager",
]
LABELS: list[Json] = [{"tier": "prod", "owner": "a"}, {"tier": "dev"}, {"owner": ""}, {}]
FINALIZERS = ["example.com/a", "example.com/b"]
HASH = "5d9c7"
# Some are errors for some objects, and some have no type that a type checker can see.
TESTS = [
    "true",
    "false",
    "object.metadata.labels.tier == 'prod'",
    "object.metadata.?labels.?owner.hasValue()",
    "object.metadata.?labels.?tier.orValue('') != 'dev'",
    "{'prod': dyn(true), 'dev': dyn(false)}[object.metadata.labels.tier]",
    "request.userInfo.username != 'bob'",
    "request.operation == 'CREATE'",
    "!request.name.startsWith('vendor')",
    "oldObject == null || object.metadata.?labels == oldObject.metadata.?labels",
    "'example.com/a' in object.metadata.?finalizers.orValue([])",
    "size(object.metadata.finalizers) > 1",
    "has(object.metadata.ownerReferences)",
]
WITH_VARIABLES = ["variables.holds", "!variables.holds", "variables.tier != 'dev'"]
OF_THE_NAMESPACE = "namespaceObject.metadata.labels.stage == 'live'"
RESOURCES = [
    rule("pods", operations="CREATE UPDATE", apiVersions=["v1"]),
    rule("pods", operations="CREATE UPDATE", apiVersions=["v1"]),
    rule("configmaps secrets", operations="CREATE UPDATE"),
    rule("deployments replicasets", "apps", "CREATE UPDATE"),
    rule("*", "*", "CREATE UPDATE"),
]


@dataclass
class Write:
    policy: str
    user: str
    obj: Json
    old: Json | None


@dataclass
class Round:
    documents: dict[str, list[Json]] = field(default_factory=dict)
    settings: Json = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)


def namespace(name: str) -> Json:
    labels = {"stage": "live" if NAMES.index(name) % 2 else "test"}
    return objects.namespace(name) | {"metadata": {"name": name, "labels": labels}}


def owned_by(kind: str, name: str) -> list[Json]:
    return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": True}]


def samples(name: str, space: str, labels: Json) -> list[Json]:
    deployment = objects.deployment(name, space)
    deployment["spec"]["template"]["metadata"]["labels"] |= labels
    pod = objects.manifest("v1", "Pod", name, space, spec=deployment["spec"]["template"]["spec"])
    pod["metadata"]["ownerReferences"] = owned_by("ReplicaSet", f"web-{HASH}")
    replica_set: Json = copy.deepcopy(deployment) | {"kind": "ReplicaSet"}
    replica_set["metadata"]["ownerReferences"] = owned_by("Deployment", "web")
    others = [objects.manifest("v1", kind, name, space) for kind in ("ConfigMap", "Secret")]
    made = [pod, deployment, replica_set, *others]
    for it in made:
        it["metadata"] |= {"labels": labels | {"pod-template-hash": HASH}, "finalizers": FINALIZERS}
    return made


def to_store(space: str) -> list[Json]:
    named = zip(("web", "vendor-a", "api"), LABELS, strict=False)
    return [it for name, labels in named for it in samples(name, space, labels)]


def named(key: str, expressions: list[str], field: str = "expression") -> list[Json]:
    return [{key: f"n{number}", field: it} for number, it in enumerate(expressions)]


def policy(chance: random.Random, name: str) -> list[Json]:
    def some(options: list[str], most: int) -> list[str]:
        return chance.sample(options, chance.randint(0, most))

    is_kyverno = chance.random() < 0.6
    checks: list[str | Json] = [
        {"expression": it, "message": "no"}
        | chance.choice([{}, {"messageExpression": "'tier ' + object.metadata.labels.tier"}])
        for it in chance.sample([*TESTS, *WITH_VARIABLES, OF_THE_NAMESPACE], chance.randint(1, 3))
        # Kubernetes' own format wants a bool of the type checker.
        if is_kyverno or not it.startswith(("{", "variables.holds"))
    ] or ["false"]
    if chance.random() < 0.4:
        checks.append("false")
    if chance.random() < 0.08:
        checks.append("time.now() > timestamp('2000-01-01T00:00:00Z')")
    conditions = some(TESTS + [OF_THE_NAMESPACE] * is_kyverno, chance.choice([0, 0, 1, 1, 2]))
    annotations = some(["'seen'", "'by ' + object.metadata.labels.owner"], chance.choice([0, 2]))
    spec: Json = {
        "matchConditions": named("name", conditions),
        "variables": [
            {"name": "tier", "expression": "object.metadata.labels.tier"},
            {"name": "holds", "expression": chance.choice(TESTS)},
        ],
        "auditAnnotations": named("key", annotations, "valueExpression"),
        "failurePolicy": chance.choice(["Fail"] * 4 + ["Ignore"]),
    }
    actions = chance.choice([["Deny"], ["Deny"], ["Deny"], ["Warn"], ["Audit"], ["Warn", "Audit"]])
    on = chance.choice(RESOURCES)
    selector = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    match: Json = {"namespaceSelector": selector, "objectSelector": {}}
    if chance.random() < 0.1:
        match["excludeResourceRules"] = [on | {"resourceNames": ["vendor-a"]}]
    if not is_kyverno:
        made = vap(name, *checks, on=on, match=match, bind={"validationActions": actions}, **spec)
        if chance.random() < 0.3:
            second = {"policyName": name, "validationActions": [chance.choice(["Warn", "Audit"])]}
            made.append(made[1] | {"metadata": {"name": f"{name}-second"}, "spec": second})
        return made
    made = [kyverno(name, *checks, on=on, match=match, validationActions=actions, **spec)]
    if chance.random() < 0.3:
        exception = {
            "policyRefs": [{"name": name, "kind": "ValidatingPolicy"}],
            "matchConditions": named("name", chance.sample(TESTS[2:], chance.randint(1, 2))),
        }
        made.append(objects.manifest(KYVERNO, "PolicyException", name, spec=exception))
    return made


def exemption(chance: random.Random, name: str) -> Json:
    subject: Json = chance.choice(
        [
            {"names": ["vendor-*"]},
            {"names": ["web"]},
            {"names": ["web"], "kinds": ["Deployment"]},
            {"kinds": ["ReplicaSet"]},
            {"users": ["bob"]},
            {},
        ]
    )
    terms: Json = chance.choice(
        [{}, {}, {"mode": "warn"}, {"expires": "2999-01-01"}, {"expires": "2020-01-01"}]
    )
    return {"reason": "r", "namespaces": [name], "rules": [name], **subject, **terms}


def write(chance: random.Random, name: str, stored: list[Json], kinds: list[str]) -> Write:
    user, kind = chance.choice(USERS), chance.choice(kinds)
    if chance.random() < 0.4:
        made = samples(chance.choice(["new", "vendor-b"]), name, chance.choice(LABELS))
        return Write(name, user, next(it for it in made if it["kind"] == kind), None)
    old = chance.choice([it for it in stored if it["kind"] == kind])
    changes: list[Json] = [
        {"finalizers": FINALIZERS[:1]},
        {"finalizers": FINALIZERS[1:]},
        {"finalizers": ["example.com/c"]},
        {"ownerReferences": owned_by("ReplicaSet", "other")},
        {"labels": old["metadata"]["labels"] | chance.choice(LABELS[:2])},
    ]
    obj = copy.deepcopy(old)
    for change in chance.sample(changes, chance.choice([1, 1, 1, 2])):
        obj["metadata"] |= change
    return Write(name, user, obj, old)


def generate(chance: random.Random, stored: dict[str, list[Json]]) -> Round:
    made = Round(documents={name: policy(chance, name) for name in NAMES})
    made.settings = {
        "mode": chance.choice(["deny"] * 4 + ["warn", "audit"]),
        "exemptions": [exemption(chance, it) for it in chance.choices(NAMES, k=len(NAMES))],
        POLICIES: {"modes": {chance.choice(NAMES): chance.choice(["deny", "warn", "audit"])}},
    }
    for name, (written, *_) in made.documents.items():
        (resources, *_) = written["spec"]["matchConstraints"]["resourceRules"][0]["resources"]
        kinds = {
            "pods": ["Pod", "Pod", "Deployment", "ReplicaSet"],
            "configmaps": ["ConfigMap", "Secret"],
            "deployments": ["Deployment", "ReplicaSet"],
        }.get(resources, ["Pod", "ReplicaSet", "ConfigMap", "Secret"])
        made.writes += [write(chance, name, stored[name], kinds) for _ in range(12)]
    return made
