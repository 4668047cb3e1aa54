"""Policies for tests. Each matches only objects that carry its name, so many can run at once."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness import Json, objects

KUBERNETES = "admissionregistration.k8s.io/v1"
KYVERNO = "policies.kyverno.io/v1"


def rule(
    resources: str = "configmaps", group: str = "", operations: str = "*", **more: Any
) -> Json:
    lists = {"resources": resources.split(), "operations": operations.split()}
    return {"apiGroups": [group], "apiVersions": ["*"], **lists, **more}


def _validations(checks: Iterable[str | Json]) -> list[Json]:
    return [{"expression": it} if isinstance(it, str) else it for it in checks]


def vap(
    name: str,
    *checks: str | Json,
    on: Json | None = None,
    bind: Json | None = None,
    match: Json | None = None,
    **spec: Any,
) -> list[Json]:
    """A ValidatingAdmissionPolicy and its binding. `match` adds to the constraints, or replaces."""
    constraints = {
        "resourceRules": [on or rule()],
        "objectSelector": {"matchLabels": {"for": name}},
    }
    spec |= {"matchConstraints": constraints | (match or {}), "validations": _validations(checks)}
    binding = {"policyName": name, "validationActions": ["Deny"]} | (bind or {})
    return [
        objects.manifest(KUBERNETES, "ValidatingAdmissionPolicy", name, spec=spec),
        objects.manifest(KUBERNETES, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


def kyverno(
    name: str, *checks: str | Json, on: Json | None = None, match: Json | None = None, **spec: Any
) -> Json:
    """It has no selector, which would turn autogen off."""
    constraints = {
        "resourceRules": [on or rule("pods", operations="CREATE UPDATE", apiVersions=["v1"])]
    }
    spec |= {"matchConstraints": constraints | (match or {}), "validations": _validations(checks)}
    return objects.manifest(KYVERNO, "ValidatingPolicy", name, spec=spec)


def labelled(obj: Json, policy: str) -> Json:
    return obj | {"metadata": obj["metadata"] | {"labels": {"for": policy}}}


def config(policy: str, namespace: str = "default", **data: str) -> Json:
    return labelled(objects.manifest("v1", "ConfigMap", policy, namespace, data=data), policy)


def write(path: Path, documents: Iterable[Json]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"---\n{json.dumps(it, indent=1)}\n" for it in documents))
    return path


def in_function(folder: Path) -> tuple[str, Path]:
    return "--settings", write(folder / "in-function.yaml", [{"placement": "function"}])


def ingress(name: str, host: str, namespace: str = "default") -> Json:
    return objects.manifest(
        "networking.k8s.io/v1", "Ingress", name, namespace, spec={"rules": [{"host": host}]}
    )


def label_rules(*labels: str) -> Json:
    """A ClusterPolicy with a rule for each label, which a ConfigMap in `shop` must have."""
    match = {"any": [{"resources": {"kinds": ["ConfigMap"], "namespaces": ["shop"]}}]}
    rules = [
        {"name": it, "match": match, "validate": {"pattern": {"metadata": {"labels": {it: "?*"}}}}}
        for it in labels
    ]
    spec = {"validationFailureAction": "Enforce", "rules": rules}
    return objects.manifest("kyverno.io/v1", "ClusterPolicy", "labels", spec=spec)
