"""Kubernetes objects for tests. Each workload is valid until its arguments make it otherwise."""

import uuid
from collections.abc import Mapping
from typing import Any

import yaml

from .project import Json

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> Json:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def namespace(name: str) -> Json:
    return manifest("v1", "Namespace", name)


def node(name: str, labels: Mapping[str, str] | None = None) -> Json:
    found = manifest("v1", "Node", name)
    found["metadata"]["labels"] = dict(labels or {})
    return found


def node_maintenance(name: str, node_name: str) -> Json:
    spec = {"nodeName": node_name, "reason": "kernel upgrade"}
    return manifest("nodemaintenance.medik8s.io/v1beta1", "NodeMaintenance", name, spec=spec)


def _workload(name: str, pod_spec: Json) -> Json:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec}
    return {"selector": {"matchLabels": {"app": name}}, "template": template}


def deployment(name: str, namespace: str = "default", run_as_non_root: bool | None = True) -> Json:
    """With `run_as_non_root=None` the field is absent, which breaks the rule."""
    pod_spec: Json = {"containers": [{"name": "app", "image": "nginx:1.27"}]}
    if run_as_non_root is not None:
        pod_spec["securityContext"] = {"runAsNonRoot": run_as_non_root}
    return manifest("apps/v1", "Deployment", name, namespace, spec=_workload(name, pod_spec))


def container(name: str = "app", cpu: object = "500m", memory: object = "1Gi") -> Json:
    return {
        "name": name,
        "image": "mysql:8.4",
        "resources": {"requests": {"cpu": cpu, "memory": memory}},
        "readinessProbe": {"tcpSocket": {"port": 3306}},
    }


def claim(storage: object = "10Gi") -> Json:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}}
    return {"metadata": {"name": "data"}, "spec": spec}


def neoset(name: str, namespace: str = "default", pod: Json | None = None, **spec: Any) -> Json:
    """`pod` replaces the Pod's spec, and the other keywords set fields of the NeoSet's."""
    spec = _workload(name, pod or {"containers": [container()]}) | spec
    return manifest("apps.neo.io/v1alpha1", "NeoSet", name, namespace, spec=spec)


def review(obj: Json, old: Json | None = None, dry_run: bool = False) -> Json:
    """An AdmissionReview for creating `obj`, or for updating `old` to it."""
    group, _, version = obj["apiVersion"].rpartition("/")
    request = {
        "uid": str(uuid.uuid4()),
        "kind": {"group": group, "version": version, "kind": obj["kind"]},
        "resource": {"group": group, "version": version, "resource": f"{obj['kind'].lower()}s"},
        **{key: obj["metadata"][key] for key in ("name", "namespace") if key in obj["metadata"]},
        "operation": "CREATE" if old is None else "UPDATE",
        "userInfo": {"username": "admin", "groups": ["system:authenticated"]},
        "object": obj,
        "oldObject": old,
        "dryRun": dry_run,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def webhook_configurations(manifests: str) -> list[Json]:
    """Those in what `admitctl manifests` printed."""
    return [it for it in yaml.safe_load_all(manifests) if "webhooks" in it]


def as_list(items: list[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": items}
