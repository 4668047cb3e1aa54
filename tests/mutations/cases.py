"""Mutations, each with an object. The API server says what becomes of it."""

from dataclasses import dataclass
from typing import Any

from harness import Json, objects
from policies.writing import labelled, rule

from .writing import annotate, apply, map_, op, patch, pod

BIG = 2**53 + 1
ANY: Json = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TEXT = {"type": "string"}


def crd(kind: str, spec: Json) -> Json:
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    definition = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return objects.manifest(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"{plural}.example.com",
        spec=definition,
    )


PART = {"id": TEXT, "side": TEXT | {"default": "left"}, "size": {"type": "integer"}}
WIDGET = {
    "parts": {
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["id", "side"],
        "items": {"type": "object", "required": ["id"], "properties": PART},
    },
    "tags": {"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
    "steps": {"type": "array", "items": TEXT},
    "owner": {"type": "object", "properties": {"a": TEXT}, "x-kubernetes-map-type": "atomic"},
    "lists": {"type": "object", "additionalProperties": {"type": "array", "items": TEXT}},
    "free": ANY,
    "serial": {"type": "integer"},
    "ratio": {"type": "number"},
}
WIDGETS = crd("Widget", {"type": "object", "properties": WIDGET})
GADGETS = crd("Gadget", ANY)


@dataclass(frozen=True)
class Case:
    documents: list[Json]
    obj: Json


CASES: dict[str, Case] = {}


def case(name: str, *mutations: Json, obj: Json | None = None, **spec: Any) -> None:
    obj = labelled(obj, name) if obj else pod(name)
    on = rule(f"{obj['kind'].lower()}s", obj["apiVersion"].rpartition("/")[0], "CREATE")
    CASES[name] = Case(map_(name, *mutations, on=on, **spec), obj)


def dns(**fields: Any) -> Json:
    return apply(spec={"containers": [{"name": "'dns'", **fields}]})


def containers(*names: str) -> Json:
    return apply(spec={"containers": [{"name": repr(it), "image": "'new:1'"} for it in names]})


def custom(kind: str = "Widget") -> Json:
    spec = {
        "parts": [{"id": "a", "size": 1}, {"id": "a", "side": "right", "size": 2}],
        "tags": ["x", "y"],
        "steps": ["one"],
        "lists": {"k": ["v"]},
        "free": {"list": [1, 2], "map": {"a": 1}, "big": BIG, "text": "t"},
        "serial": BIG,
    }
    return objects.manifest("example.com/v1", kind, "one", "default", spec=spec)


# Keyed lists and sets
case("port-by-default-protocol", dns(ports=[{"containerPort": 53, "name": "'tcp'"}]))
case("port-by-protocol", dns(ports=[{"containerPort": 53, "protocol": "'UDP'", "name": "'u'"}]))
case("port-new", dns(ports=[{"containerPort": 53, "protocol": "'SCTP'"}]))
case("port-with-no-key", dns(ports=[{"name": "'p'"}]))
case("item-with-no-key", apply(spec={"containers": [{"image": "'a'"}]}))
case("item-twice", containers("new", "new"))
for order in ("new", "app", "new app", "app new", "log dns", "log new dns", "app n1 log n2"):
    case(f"order-{order.replace(' ', '-')}", containers(*order.split()))
case("env", dns(env=[{"name": "'B'", "value": "'3'"}, {"name": "'C'"}]))
case("set", apply(metadata={"finalizers": ["'x.io/c'", "'x.io/a'"]}))
case("set-twice", apply(metadata={"finalizers": ["'x.io/c'", "'x.io/c'"]}))
case("empty-list", apply(spec={"containers": [], "initContainers": []}))
twice = pod()
twice["spec"]["containers"][0]["env"] += [{"name": "A", "value": "3"}]
case("repeat-in-the-object", annotate("a", "'b'"), obj=twice)
case("repeat-in-the-list", dns(env=[{"name": "'C'"}]), obj=twice)
case("repeat-patched", patch(op("add", "/spec/hostname", "'h'")), obj=twice)

# Atomic fields
case("atomic-list", dns(args=["'-b'"]))
case("atomic-list-unchanged", dns(args=["'-a'"]))
case("atomic-list-empty", dns(command=[]))
case("atomic-list-absent", apply(spec={"tolerations": [{"operator": "'Exists'"}]}))
case("atomic-map", apply(spec={"nodeSelector": "{'zone': 'a'}"}))
field_ref = {"fieldRef": {"fieldPath": "'metadata.name'"}}
case("atomic-struct", dns(env=[{"name": "'C'", "valueFrom": field_ref}]))
case("atomic-null", apply(spec={"nodeSelector": None}))

# Maps, types and names
case("map", apply(metadata={"labels": "{'x.io/team': 'a'}", "annotations": "{'a': '~/'}"}))
case("missing-parents", dns(resources={"requests": "{'cpu': '0.1', 'memory': '1024Mi'}"}))
case("quantity-as-number", dns(resources={"limits": {"cpu": 1}}))
case("int-or-string", dns(livenessProbe={"tcpSocket": {"port": "'p'"}}))
case("plain-map-as-struct", apply(spec={"securityContext": "{'runAsUser': 1}"}))
case("unknown-field", apply(spec={"hostnam": "'h'"}))
case("unknown-top-field", apply(spek={}))
case("wrong-type", apply(spec={"hostname": 1}))
case("wrong-type-for-map", apply(spec="'a'"))
case("wrong-type-in-map", apply(metadata={"labels": "{'a': 1}"}))
case("fraction", apply(spec={"activeDeadlineSeconds": 1.5}))
case("whole-double", apply(spec={"activeDeadlineSeconds": "2.0"}))
case("unsigned", apply(spec={"activeDeadlineSeconds": "2u"}))
case("null-scalar", dns(env=[{"name": "'A'", "value": None}]))
case("null-list", dns(env=None))
case("null-map", apply(metadata={"labels": None}))
case("wrong-type-name", apply("Object{spec: Object.status{hostname: 'h'}}"))
case("optional-fields", apply("Object{spec: Object.spec{?hostname: object.spec.?subdomain}}"))
case("copied-item", apply(spec={"containers": "[object.spec.containers[1]]"}))
case("other-kind", apply(kind="'Secret'", spec={"hostname": "'h'"}))
case("reads-a-struct", annotate("a", "Object.spec{hostname: 'h'}.hostname"))
case("nothing", apply())

# JSON Patch
ANNOTATIONS = op("add", "/metadata/annotations", "{}")
escaped = "JSONPatch{op: 'add', path: '/spec/free/' + jsonpatch.escapeKey('a/b~c'), value: 1}"
case("escaped-key", patch(escaped), obj=custom())
case("slash", patch(ANNOTATIONS, op("add", "/metadata/annotations/x.io~1a", "'b'")))
case("missing-parent", patch(op("add", "/metadata/annotations/a", "'b'")))
HOSTNAME = op("add", "/spec/hostname", "'h'")
case("test-holds", patch(op("test", "/spec/containers/0/name", "'dns'"), HOSTNAME))
case("test-fails", patch(HOSTNAME, op("test", "/spec/containers/0/name", "'x'")))
case("test-of-absent", patch(op("test", "/spec/subdomain", "'x'"), HOSTNAME))
case("test-of-absent-for-null", patch(op("test", "/spec/subdomain", "null"), HOSTNAME))
case("test-below-absent", patch(op("test", "/spec/os/name", "'x'"), HOSTNAME))
case("test-past-the-end", patch(op("test", "/spec/containers/7", "'x'"), HOSTNAME))
case("test-of-a-map", patch(op("test", "/spec/nodeSelector", "{'disk': 'ssd'}"), HOSTNAME))
case("test-of-a-double", patch(op("test", "/spec/terminationGracePeriodSeconds", "30.0"), HOSTNAME))
case("test-then-more", patch(op("test", "/kind", "'x'")), patch(HOSTNAME))
case("remove", patch(op("remove", "/spec/containers/1"), op("remove", "/spec/nodeSelector")))
case("remove-absent", patch(op("remove", "/spec/hostname")))
case("replace", patch(op("replace", "/spec/containers/0/args/0", "'-b'")))
case("replace-absent", patch(op("replace", "/spec/hostname", "'h'")))
case("replace-past-the-end", patch(op("replace", "/spec/containers/0/args/1", "'-b'")))
for index in ("0", "1", "2", "-", "-1", "-2", "-3", "01", "x"):
    name = f"insert-at-{index.replace('-', 'end')}"
    case(name, patch(op("add", f"/spec/containers/0/args/{index}", "'-b'")))
case("last-item", patch(op("replace", "/spec/containers/-1/image", "'new:1'")))
case("remove-last", patch(op("remove", "/spec/containers/-1")))
case("move", patch(op("move", "/spec/containers/2", source="/spec/containers/0")))
case("move-absent", patch(op("move", "/spec/hostname", source="/spec/subdomain")))
case("copy", patch(op("copy", "/spec/containers/1/env", source="/spec/containers/0/env")))
case("copy-absent", patch(op("copy", "/spec/hostname", source="/spec/subdomain")))
case("add-with-no-value", patch(op("add", "/spec/nodeSelector")))
case("unknown-op", patch(op("merge", "/spec/hostname", "'h'")))
case("no-leading-slash", patch(op("add", "spec/hostname", "'h'")))
case("add-root", patch(op("add", "", "object")))
case("replace-root", patch(op("replace", "", "object")))
case("patch-unknown-field", patch(op("add", "/spec/hostnam", "'h'")))
case("patch-wrong-type", patch(op("add", "/spec/hostname", "1")))
case("patch-fraction", patch(op("add", "/spec/activeDeadlineSeconds", "1.5")))
case("patch-struct", patch(op("add", "/spec/os", "Object.spec.os{name: 'linux'}")))
case("patch-bytes", patch(op("add", "/spec/containers/0/args/-", "b'hi'")))
case("patch-duration", patch(op("add", "/spec/containers/0/args/-", "duration('90s')")))
case("patch-time", patch(op("add", "/spec/containers/0/args/-", "timestamp(1)")))
case("patch-quantity", patch(op("add", "/spec/containers/0/args/-", "quantity('1')")))
case("no-operations", patch(expression=f"false ? [{HOSTNAME}] : []"))

# Order, and errors
SEEN = "object.metadata.?annotations.?a.orValue('none')"
case("sees-the-one-before", annotate("a", "'1'"), annotate("b", SEEN))
case(
    "variables",
    annotate("a", "variables.v + '1'"),
    annotate("b", "variables.v"),
    variables=[{"name": "v", "expression": SEEN}],
)
case("error", annotate("a", "object.nothing"))
ERRING = annotate("a", "'1'"), annotate("b", "object.nothing"), annotate("c", "'3'")
case("error-ignored", *ERRING, failurePolicy="Ignore")
case("unknown-field-ignored", apply(spek={}), patch(HOSTNAME), failurePolicy="Ignore")
case("patch-unknown-ignored", patch(op("add", "/spec/hostnam", "'h'")), failurePolicy="Ignore")
for outcome in ("true", "false", "object.nothing"):
    conditions = [{"name": "c", "expression": f"{outcome} == true"}]
    case(f"condition-{outcome}", patch(HOSTNAME), matchConditions=conditions)
case("reinvoked", annotate("a", f"{SEEN} + '1'"), reinvocationPolicy="IfNeeded")
case("two-on-one-field", annotate("a", "'same'"))
CASES["two-on-one-field"].documents.extend(
    map_(
        "two-on-one-field-too",
        annotate("a", "'same'"),
        annotate("b", SEEN),
        label="two-on-one-field",
    )
)
case("selected-later", apply(metadata={"labels": "{'for': 'selected-later-too'}"}))
CASES["selected-later"].documents.extend(map_("selected-later-too", patch(HOSTNAME)))
case("namespace-object", annotate("a", "namespaceObject.metadata.name + request.operation"))
PARAMETER = objects.manifest("v1", "ConfigMap", "defaults", "default", data={"a": "b"})
for name in ("defaults", "absent"):
    reference = {"name": name, "namespace": "default", "parameterNotFoundAction": "Deny"}
    case(
        f"parameter-{name}",
        annotate("a", "params.data.a"),
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        bind={"paramRef": reference},
    )

# The cost limit. Each search costs 10,000.
for name, searches in {"within": 90, "beyond": 110}.items():
    search = f"'{'a' * 1000}'.contains('{'b' * 1000}')"
    case(f"cost-{name}", annotate("a", f"string({list(range(searches))}.exists(i, {search}))"))

# Custom kinds
for name, spec in {
    "keyed": {"parts": [{"id": "'a'", "size": 3}, {"id": "'b'"}]},
    "set": {"tags": ["'z'", "'x'"]},
    "list": {"steps": ["'two'"]},
    "atomic": {"owner": {"a": "'b'"}},
    "list-in-a-map": {"lists": "{'k': ['w']}"},
    "free-map": {"free": {"map": "{'b': 2}"}},
    "free-list": {"free": {"list": [3]}},
    "free-other-type": {"free": {"text": {"a": 1}, "map": 1}},
    "free-null": {"free": {"text": None, "map": None}},
    "unknown": {"colour": "'red'"},
    "numbers": {"serial": BIG + 2, "ratio": 0.5},
}.items():
    case(f"custom-{name}", apply(spec=spec), obj=custom())
    case(f"schemaless-{name}", apply(spec=spec), obj=custom("Gadget"))
case("schemaless-metadata", apply(metadata={"finalizers": ["'x.io/a'"]}), obj=custom("Gadget"))
case("custom-patch-unknown", patch(op("add", "/spec/colour", "'red'")), obj=custom())
case("custom-patch-big", patch(op("add", "/spec/serial", str(BIG + 2))), obj=custom())
