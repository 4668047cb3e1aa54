"""Background policies and their triggers, in few words."""

import base64
from typing import Any

from harness import Json, objects

NAME = "{{request.object.metadata.name}}"
NAMESPACE = "{{request.object.metadata.namespace}}"


def matching(kind: str, **more: Any) -> Json:
    return {"any": [{"resources": {"kinds": [kind], **more}}]}


def labelled(kind: str, case: str) -> Json:
    """Matches the triggers of one test."""
    return matching(kind, selector={"matchLabels": {"case": case}})


def policy(name: str, *rules: Json, namespace: str = "", **spec: Any) -> Json:
    kind = "Policy" if namespace else "ClusterPolicy"
    named = [{"name": "main", **it} for it in rules]
    return objects.manifest("kyverno.io/v1", kind, name, namespace, spec={"rules": named, **spec})


def generating(case: str, synchronize: bool = True, value: str = "1", **generate: Any) -> Json:
    """A rule that makes a ConfigMap in `out`, named after each ServiceAccount of the test."""
    target = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "out", "name": NAME}
    if not {"clone", "cloneList"} & set(generate):
        target["data"] = {"data": {"key": value}}  # type: ignore[assignment]
    generate = {**target, "synchronize": synchronize, **generate}
    return {"match": labelled("ServiceAccount", case), "generate": generate}


def cel(kind: str, name: str, resource: str, case: str, namespace: str = "", **spec: Any) -> Json:
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}
    constraints = {
        "resourceRules": [{**rule, "operations": ["CREATE", "UPDATE"]}],
        "objectSelector": {"matchLabels": {"case": case}},
    }
    spec = {"matchConstraints": constraints, **spec}
    return objects.manifest("policies.kyverno.io/v1", kind, name, namespace, spec=spec)


def with_labels(obj: Json, **labels: str) -> Json:
    obj["metadata"].setdefault("labels", {}).update(labels)
    return obj


def trigger(case: str, name: str = "", namespace: str = "in") -> Json:
    return with_labels(objects.manifest("v1", "ServiceAccount", name or case, namespace), case=case)


def config(name: str, namespace: str = "out", **data: str) -> Json:
    return objects.manifest("v1", "ConfigMap", name, namespace, data=data)


def secret(name: str, namespace: str, **data: str) -> Json:
    encoded = {key: base64.b64encode(it.encode()).decode() for key, it in data.items()}
    return objects.manifest("v1", "Secret", name, namespace, data=encoded)
