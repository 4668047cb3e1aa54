"""Policies and settings for the tests of policy-background, and what they leave in a cluster."""

from pathlib import Path
from typing import Any

import yaml

from harness import Cluster, Json, objects, wait_for
from policies.writing import kyverno, rule, write

WRITERS = "lambda-admission:background"
REPORTS = "/apis/wgpolicyk8s.io/v1alpha2/policyreports"
RECORD = "/api/v1/namespaces/lambda-admission/configmaps/lambda-admission-record-rules"


def generating(name: str = "defaults") -> Json:
    """Keeps a ConfigMap of this name in each new Namespace."""
    generate = {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "synchronize": True}
    generate |= {
        "namespace": "{{request.object.metadata.name}}",
        "data": {"data": {"tier": "free"}},
    }
    match = {"any": [{"resources": {"kinds": ["Namespace"]}}]}
    spec = {"rules": [{"name": "config", "match": match, "generate": generate}]}
    return objects.manifest("kyverno.io/v1", "ClusterPolicy", name, spec=spec)


def generated(namespace: str, name: str = "defaults") -> Json:
    return objects.manifest("v1", "ConfigMap", name, namespace)


def needs_team(resources: str = "configmaps", group: str = "", name: str = "team") -> Json:
    """The API server can run it."""
    check = {
        "expression": "'team' in object.metadata.?labels.orValue({})",
        "message": "name a team",
    }
    return kyverno(name, check, on=rule(resources, group, "CREATE UPDATE"))


def classic(name: str, kind: str, message: str = "name a team") -> Json:
    """A ClusterPolicy that asks for the label `team`."""
    validate = {"message": message, "pattern": {"metadata": {"labels": {"team": "?*"}}}}
    match = {"any": [{"resources": {"kinds": [kind]}}]}
    spec = {"rules": [{"name": "label", "match": match, "validate": validate}]}
    return objects.manifest("kyverno.io/v1", "ClusterPolicy", name, spec=spec)


def gatekeeper(name: str, kind: str, message: str = '"name a team"') -> list[Json]:
    """A template and a constraint that ask the same. `message` is Rego."""
    rego = f'package {name}\nviolation[{{"msg": {message}}}] {{\n'
    rego += "  not input.review.object.metadata.labels.team\n}"
    target = {"target": "admission.k8s.gatekeeper.sh", "rego": rego}
    spec = {"crd": {"spec": {"names": {"kind": name.title()}}}, "targets": [target]}
    match = {"match": {"kinds": [{"apiGroups": ["*"], "kinds": [kind]}]}}
    return [
        objects.manifest("templates.gatekeeper.sh/v1", "ConstraintTemplate", name, spec=spec),
        objects.manifest("constraints.gatekeeper.sh/v1beta1", name.title(), name, spec=match),
    ]


def flags(folder: Path, *policies: Json, **settings: Any) -> list[str | Path]:
    file = write(folder / "settings.yaml", [{"builtins": False} | settings])
    return ["--settings", file, "--policies", write(folder / "policies.yaml", policies)]


def await_roles(cluster: Cluster, manifests: str) -> None:
    """Waits until the authorizer knows the last rule of each role among them."""
    for role in (it for it in yaml.safe_load_all(manifests) if it.get("rules")):
        last = role["rules"][-1]
        attributes = {
            "namespace": role["metadata"].get("namespace", ""),
            "verb": last["verbs"][0],
            "group": last["apiGroups"][0],
            "resource": last["resources"][0],
            "name": last.get("resourceNames", [""])[0],
        }
        if role["metadata"]["name"] in ("lambda-admission-background", "lambda-admission-records"):
            await_permission(cluster, attributes)


def await_permission(cluster: Cluster, attributes: dict[str, str]) -> None:
    wait_for(lambda: may(cluster, **attributes), str(attributes))


def may(cluster: Cluster, groups: str = WRITERS, **attributes: str) -> bool:
    spec = {"groups": [groups], "resourceAttributes": attributes}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
    return bool(cluster.api.create(review | {"metadata": {}, "spec": spec})["status"]["allowed"])


def reports(cluster: Cluster, namespace: str, collection: str = REPORTS) -> dict[str, Json]:
    """By the kind and the name of their objects. There are none before the CRD is installed."""
    response = cluster.api.request("GET", collection)
    found = [] if response.status == 404 else response.checked()["items"]
    return {
        "{kind} {name}".format(**it["scope"]): it
        for it in found
        if it["metadata"].get("namespace", "") == namespace
    }


def results(report: Json) -> dict[str, str]:
    return {it["policy"]: it["result"] for it in report["results"]}
