"""Prints the table of what the API server does to each field of Kubernetes' own kinds.

OpenAPI says neither which zero values Go leaves out nor most of the defaults. So each type is sent
to a real API server twice, empty and with every field at its zero value, and a mutating webhook
reports what arrives.
"""

import base64
import json
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import Cluster, Json, objects, wait_for
from oracle import kinds
from oracle.schemas import schemas

ADMISSION = "admissionregistration.k8s.io/v1"
DENIAL = "denied the request: "
ZEROS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}
RESPELLED = ("api.resource.Quantity", "bytes", "meta.v1.MicroTime", "meta.v1.Time")
# These would add to what the types do.
WITHOUT_PLUGINS = (
    "--disable-admission-plugins=DefaultTolerationSeconds,Priority,RuntimeClass,"
    "StorageObjectInUseProtection,TaintNodesByCondition",
)
# An empty object gets these defaults, but not every object does. crates/manifest has the rules.
CONDITIONAL = {
    "apps.v1.DaemonSetUpdateStrategy": "rollingUpdate",
    "apps.v1.DeploymentStrategy": "rollingUpdate",
    "apps.v1.StatefulSetUpdateStrategy": "rollingUpdate",
    "core.v1.ServiceSpec": "internalTrafficPolicy",
    "core.v1.Volume": "emptyDir",
    "resource.v1.DeviceSubRequest": "count",
    "resource.v1.DeviceTaint": "timeAdded",
    "resource.v1.ExactDeviceRequest": "count",
}

# A field's name, and whether it is a "list" or a "map" of the next type.
Step = tuple[str, str | None]


class Echo(BaseHTTPRequestHandler):
    """Denies each write, with the object as the reason."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        status = {"message": json.dumps(request["object"])}
        review["response"] = {"uid": request["uid"], "allowed": False, "status": status}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def echoing(cluster: Cluster) -> Iterator[None]:
    """Meanwhile each dry run is answered by `Echo`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Echo)
    server.socket = (
        cluster.ca.server().server_context().wrap_socket(server.socket, server_side=True)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    everything = {key: ["*"] for key in ("apiGroups", "apiVersions", "resources")}
    webhook = {
        "name": "echo.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [everything | {"operations": ["CREATE"]}],
        "matchConditions": [{"name": "dry-run", "expression": "request.dryRun"}],
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.server_port}",
            "caBundle": base64.b64encode(cluster.ca.cert.read_bytes()).decode(),
        },
    }
    hook = objects.manifest(ADMISSION, "MutatingWebhookConfiguration", "echo", webhooks=[webhook])

    def is_echoing() -> bool:
        return not cluster.api.post(objects.namespace("echo"), dry_run=True).ok

    cluster.api.create(hook)
    try:
        wait_for(is_echoing, "the webhook to be called")
        yield
    finally:
        cluster.api.delete(hook)
        wait_for(lambda: not is_echoing(), "the webhook to go")
        server.shutdown()
        server.server_close()


def collections(cluster: Cluster) -> dict[str, str]:
    """The path of each kind whose writes admission control sees, by "apiVersion kind"."""
    found = {}
    for row in kinds.table(cluster.api).splitlines():
        version, kind, resource, scope = row.split("\t")
        namespace = "/namespaces/default" if scope == "Namespaced" else ""
        prefix = "apis" if "/" in version else "api"
        if version != ADMISSION and kind != "ComponentStatus":
            found[f"{version} {kind}"] = f"/{prefix}/{version}{namespace}/{resource}"
    return found


def echoed(cluster: Cluster, path: str, obj: Json) -> Json:
    """`obj` as a mutating webhook is sent it."""
    message = cluster.api.request("POST", f"{path}?dryRun=All", obj).body["message"]
    assert DENIAL in message, (obj, message)
    seen: Json = json.loads(message.partition(DENIAL)[2])
    return seen


class Types:
    """The OpenAPI schemas, by the names that the table uses."""

    def __init__(self, by_reference: Json) -> None:
        self.names = {key: self.name_of(key, it) for key, it in by_reference.items()}
        self.schemas = {self.names[key]: it for key, it in by_reference.items()}

    @staticmethod
    def name_of(reference: str, schema: Json) -> str:
        match schema.get("x-kubernetes-group-version-kind"):
            case [it]:
                return f"{it['group']}/{it['version']} {it['kind']}".lstrip("/")
            case _:
                return ".".join(reference.split(".")[-3:])

    def fields(self, name: str | None) -> Json:
        """Without those that the API server sets whatever it is sent."""
        found = self.schemas.get(name or "", {}).get("properties", {})
        left_out = ("apiVersion", "kind") if " " in (name or "") else ("managedFields",)
        return {key: it for key, it in found.items() if key not in left_out}

    def content(self, field: Json) -> tuple[str | None, str | None]:
        """Whether a field is a list or a map, and the name of the type in it."""
        holder = {"array": "list", "object": "map"}.get(field.get("type", ""))
        inner = field.get("items") or field.get("additionalProperties") or field
        reference = inner.get("allOf", [inner])[0].get("$ref", "").rpartition("/")[2]
        if inner.get("type") == "string":
            return holder, "bytes" if inner.get("format") == "byte" else "string"
        return holder, self.names.get(reference)

    def zeros(self, name: str) -> Json:
        fields = self.fields(name).items()
        return {key: ZEROS[it["type"]] for key, it in fields if "type" in it}


def observe(cluster: Cluster, collection: str, kind: str, steps: list[Step], value: Json) -> Any:
    """What becomes of `value` at that place in an otherwise empty object, or None if it is lost."""
    for key, holder in reversed(steps):
        value = {key: {"list": [value], "map": {"key": value}}.get(holder or "", value)}
    types = dict(zip(("apiVersion", "kind"), kind.split(), strict=True))
    seen: Any = echoed(cluster, collection, value | types)
    for key, holder in steps:
        seen = (seen or {}).get(key)
        if seen and holder:
            seen = seen[0 if holder == "list" else "key"]
    return seen


def row(types: Types, name: str, observations: list[tuple[Json, Json]]) -> Json:
    """Only what holds wherever the type is used."""
    fields, zeros = {}, types.zeros(name)
    for key, schema in sorted(types.fields(name).items()):
        holder, content = types.content(schema)
        is_struct, field = bool(types.fields(content)), dict[str, Any]()
        if is_struct or content in RESPELLED or (holder and content):
            field["type"] = content
        if holder == "map":
            field["isMap"] = True
        if key in zeros and all(it.get(key) != zeros[key] for _, it in observations):
            field["omitsZero"] = True
        defaults = [empty[key] for empty, _ in observations if key in empty]
        defaults = [{} if is_struct and isinstance(it, dict) else it for it in defaults]
        if (
            key != CONDITIONAL.get(name)
            and defaults
            and defaults == defaults[:1] * len(observations)
        ):
            field["default"] = defaults[0]
        if strategy := schema.get("x-kubernetes-patch-strategy"):
            field["patchStrategy"] = strategy.split(",")
        if merge_key := schema.get("x-kubernetes-patch-merge-key"):
            field["mergeKey"] = merge_key
        if field:
            fields[key] = field
    return fields


def table(cluster: Cluster) -> str:
    types, paths = Types(schemas(cluster)), collections(cluster)
    pending = deque((kind, kind, list[Step]()) for kind in paths)
    observations: dict[str, list[tuple[Json, Json]]] = {}
    with echoing(cluster):
        while pending:
            name, kind, steps = pending.popleft()
            empty, zeroed = (
                observe(cluster, paths[kind], kind, steps, it) for it in ({}, types.zeros(name))
            )
            if empty is None or zeroed is None:
                continue
            if name not in observations:
                for key, schema in types.fields(name).items():
                    holder, content = types.content(schema)
                    if content and types.fields(content):
                        pending.append((content, kind, [*steps, (key, holder)]))
            observations.setdefault(name, []).append((empty, zeroed))
    rows = ((name, row(types, name, it)) for name, it in sorted(observations.items()))
    return "".join(f"{name}\t{json.dumps(it, separators=(',', ':'))}\n" for name, it in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), WITHOUT_PLUGINS) as cluster:
        sys.stdout.write(table(cluster))
