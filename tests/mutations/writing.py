"""Mutating policies for tests."""

import json
from typing import Any

from harness import Json, objects
from policies.writing import KYVERNO, rule

BETA = "admissionregistration.k8s.io/v1beta1"
# What turns on kube-apiserver 1.34's own MutatingAdmissionPolicy.
FLAGS = ("--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={BETA}=true")


def cel(value: Any, name: str = "Object") -> str:
    """A dict is a typed object, and a string is CEL."""
    if isinstance(value, dict):
        fields = (f"{key}: {cel(it, f'{name}.{key}')}" for key, it in value.items())
        return f"{name}{{{', '.join(fields)}}}"
    if isinstance(value, list):
        return f"[{', '.join(cel(it, name) for it in value)}]"
    return value if isinstance(value, str) else json.dumps(value)


def apply(expression: str = "", **fields: Any) -> Json:
    body = {"expression": expression or cel(fields)}
    return {"patchType": "ApplyConfiguration", "applyConfiguration": body}


def op(name: str, path: str, value: str = "", source: str = "") -> str:
    fields = {"op": repr(name), "path": repr(path), "value": value, "from": source and repr(source)}
    return cel({key: it for key, it in fields.items() if it}, "JSONPatch")


def patch(*operations: str, expression: str = "") -> Json:
    body = {"expression": expression or cel(list(operations))}
    return {"patchType": "JSONPatch", "jsonPatch": body}


def annotate(key: str, value: str) -> Json:
    return apply(metadata={"annotations": f"{{'{key}': {value}}}"})


def map_(
    name: str,
    *mutations: Json,
    on: Json | None = None,
    label: str | None = None,
    bind: Json | None = None,
    match: Json | None = None,
    **spec: Any,
) -> list[Json]:
    """A MutatingAdmissionPolicy and its binding, for objects whose label `for` is `label`."""
    constraints = {
        "resourceRules": [on or rule("pods", operations="CREATE UPDATE")],
        "objectSelector": {} if label == "" else {"matchLabels": {"for": label or name}},
    }
    spec = {"reinvocationPolicy": "Never", "mutations": list(mutations)} | spec
    spec["matchConstraints"] = constraints | (match or {})
    binding = {"policyName": name} | (bind or {})
    return [
        objects.manifest(BETA, "MutatingAdmissionPolicy", name, spec=spec),
        objects.manifest(BETA, "MutatingAdmissionPolicyBinding", name, spec=binding),
    ]


def kyverno(name: str, *mutations: Json, on: Json | None = None, **spec: Any) -> Json:
    pods = rule("pods", operations="CREATE UPDATE", apiVersions=["v1"])
    spec = {"matchConstraints": {"resourceRules": [on or pods]}, "mutations": mutations} | spec
    return objects.manifest(KYVERNO, "MutatingPolicy", name, spec=spec)


def pod(name: str = "web", namespace: str = "default") -> Json:
    dns = {
        "name": "dns",
        "image": "coredns:1",
        "args": ["-a"],
        "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
        "ports": [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53}],
    }
    containers = [dns, {"name": "app", "image": "nginx:1"}, {"name": "log", "image": "fluent:1"}]
    spec = {"containers": containers, "nodeSelector": {"disk": "ssd"}}
    found = objects.manifest("v1", "Pod", name, namespace, spec=spec)
    found["metadata"] |= {"labels": {"for": name}, "finalizers": ["x.io/a", "x.io/b"]}
    return found
