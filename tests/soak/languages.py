"""Policies in each language, with writes for them.

Each language's policies select the objects whose label `for` is its name. One of them, at least,
can run in the API server, and one only in a function. `edition` shows in a message of each.
"""

import random
from collections.abc import Iterator
from typing import Any, Protocol

from harness import Cluster, Json, objects
from harness.api import object_path
from mutations.writing import annotate, map_
from policies.writing import config, kyverno, labelled, rule, vap
from soak.writes import Write, create, delete

OWNER = "owner"
SPOT = {"key": "spot", "operator": "Exists"}


class Language(Protocol):
    name: str

    def policies(self, edition: int) -> list[Json]: ...

    def story(self, name: str, rng: random.Random, /) -> Iterator[Write]: ...

    def is_valid(self, stored: Json) -> bool:
        """Whether it keeps the rules that the story breaks, and has had each mutation once."""


def furnish(cluster: Cluster) -> None:
    cluster.load(objects.manifest("v1", "ServiceAccount", OWNER, "default"))
    cluster.load(objects.manifest("v1", "ConfigMap", "owners", "default", data={"only": OWNER}))


def selector(language: str) -> Json:
    return {"matchLabels": {"for": language}}


def pod(
    name: str, language: str, owner: str = OWNER, image: str = "app:1", privileged: bool = False
) -> Json:
    container = {"name": "app", "image": image, "securityContext": {"privileged": privileged}}
    made = objects.manifest("v1", "Pod", name, "default", spec={"containers": [container]})
    made["metadata"]["labels"] = {"for": language, "owner": owner}
    return made


def relabel(obj: Json, denial: str | None = None, **labels: str | None) -> Write:
    return Write("PATCH", object_path(obj), {"metadata": {"labels": labels}}, denial)


def pod_story(name: str, language: str) -> Iterator[Write]:
    good = pod(name, language)
    yield create(pod(name, language, privileged=True), "is privileged")
    yield create(pod(name, language, owner="nobody"), "no such owner")
    yield create(good, query="?dryRun=All")
    yield create(good)
    yield relabel(good, "no such owner", owner="nobody")
    yield relabel(good, pool=None)
    yield delete(good)


def is_valid_pod(stored: Json) -> bool:
    (container,) = stored["spec"]["containers"]
    labels = stored["metadata"]["labels"]
    return (
        not container["securityContext"]["privileged"]
        and (labels["owner"], labels.get("pool")) == (OWNER, "spot")
        and stored["spec"]["tolerations"].count(SPOT) == 1
    )


class Cel:
    """Kubernetes' own kinds, and Kyverno's ValidatingPolicy."""

    name = "cel"

    def policies(self, edition: int) -> list[Json]:
        writes, ours = rule(operations="CREATE UPDATE"), {"objectSelector": selector(self.name)}
        small = {"expression": "size(object.data) <= 3", "message": f"too many keys ({edition})"}
        owner = "resource.Get('v1', 'serviceaccounts', request.namespace, object.data.owner)"
        owned = {"expression": f"{owner} != null", "message": f"no such owner ({edition})"}
        return [
            *vap("small", small, on=writes, match=ours),
            kyverno("owned", owned, on=writes, match=ours),
            *map_("noted", annotate("owner", "object.data.owner"), on=writes, label=self.name),
        ]

    def story(self, name: str, _: random.Random) -> Iterator[Write]:
        def owned_by(owner: str, **more: str) -> Json:
            return labelled(config(name, owner=owner, **more), self.name)

        good, too_many = owned_by(OWNER), dict.fromkeys("abc", "")
        yield create(owned_by("nobody"), "no such owner")
        yield create(owned_by(OWNER, **too_many), "too many keys")
        yield create(good)
        yield Write("PATCH", object_path(good), {"data": too_many}, "too many keys")
        yield Write("PATCH", object_path(good), {"metadata": {"annotations": None}})
        yield delete(good)

    def is_valid(self, stored: Json) -> bool:
        noted = stored["metadata"].get("annotations", {}).get("owner")
        return bool(len(stored["data"]) <= 3 and stored["data"]["owner"] == noted == OWNER)


def classic_rule(name: str, label: str, kind: str = "Pod", on: str = "", **parts: Any) -> Json:
    resources = {"kinds": [kind], "selector": selector(label)}
    if on:
        resources["operations"] = on.split()
    return {"name": name, "match": {"any": [{"resources": resources}]}, **parts}


def classic_policy(name: str, *rules: Json) -> Json:
    spec = {"validationFailureAction": "Enforce", "rules": list(rules)}
    return objects.manifest("kyverno.io/v1", "ClusterPolicy", name, spec=spec)


class Classic:
    name = "classic"

    def policies(self, edition: int) -> list[Json]:
        container = {"=(securityContext)": {"=(privileged)": "false"}}
        unprivileged = {
            "message": f"a container is privileged ({edition})",
            "pattern": {"spec": {"containers": [container]}},
        }
        is_unknown = {
            "key": "{{ request.object.metadata.labels.owner }}",
            "operator": "NotEquals",
            "value": "{{ owners.data.only }}",
        }
        owned = {
            "message": f"no such owner ({edition})",
            "deny": {"conditions": {"all": [is_unknown]}},
        }
        owners = [{"name": "owners", "configMap": {"name": "owners", "namespace": "default"}}]
        label = {"patchStrategicMerge": {"metadata": {"labels": {"+(pool)": "spot"}}}}
        append = {"patchesJson6902": f"- {{op: add, path: /spec/tolerations/-, value: {SPOT}}}"}
        rules = [
            classic_rule("unprivileged", self.name, validate=unprivileged),
            classic_rule("owned", self.name, on="CREATE UPDATE", context=owners, validate=owned),
            classic_rule("label", self.name, mutate=label),
            classic_rule("append", self.name, on="CREATE", mutate=append),
        ]
        return [classic_policy("classic", *rules)]

    def story(self, name: str, _: random.Random) -> Iterator[Write]:
        return pod_story(name, self.name)

    def is_valid(self, stored: Json) -> bool:
        return is_valid_pod(stored)


OWNED_IN_REGO = """package owned
violation[{"msg": sprintf("no such owner (%v)", [input.parameters.edition])}] {
  owner := input.review.object.metadata.labels.owner
  not data.inventory.namespace[input.review.namespace].v1.ServiceAccount[owner]
}"""


class Gatekeeper:
    name = "gatekeeper"

    def policies(self, edition: int) -> list[Json]:
        check = {
            "expression": "!object.spec.containers.exists(c, c.securityContext.privileged)",
            "message": f"a container is privileged ({edition})",
        }
        in_cel = [{"engine": "K8sNativeValidation", "source": {"validations": [check]}}]
        tolerate = {"operation": "merge", "values": {"fromList": [SPOT]}}
        pull = "spec.containers[name: *].imagePullPolicy"
        return [
            *self._constraint("Unprivileged", {}, code=in_cel),
            *self._constraint("HasOwner", {"edition": edition}, rego=OWNED_IN_REGO),
            self._mutator("AssignMetadata", "metadata.labels.pool", {"assign": {"value": "spot"}}),
            self._mutator("Assign", pull, {"assign": {"value": "Always"}}),
            self._mutator("ModifySet", "spec.tolerations", tolerate),
        ]

    def story(self, name: str, _: random.Random) -> Iterator[Write]:
        return pod_story(name, self.name)

    def is_valid(self, stored: Json) -> bool:
        (container,) = stored["spec"]["containers"]
        return is_valid_pod(stored) and container["imagePullPolicy"] == "Always"

    def _match(self) -> Json:
        pods = {"apiGroups": [""], "kinds": ["Pod"]}
        return {"kinds": [pods], "labelSelector": selector(self.name)}

    def _constraint(self, kind: str, parameters: Json, **source: Any) -> list[Json]:
        """With its template."""
        schema = {"type": "object", "properties": {"edition": {"type": "integer"}}}
        crd = {"spec": {"names": {"kind": kind}, "validation": {"openAPIV3Schema": schema}}}
        template = {"crd": crd, "targets": [{"target": "admission.k8s.gatekeeper.sh", **source}]}
        spec = {"match": self._match(), "parameters": parameters}
        name = kind.lower()
        return [
            objects.manifest(
                "templates.gatekeeper.sh/v1", "ConstraintTemplate", name, spec=template
            ),
            objects.manifest("constraints.gatekeeper.sh/v1beta1", kind, name, spec=spec),
        ]

    def _mutator(self, kind: str, location: str, parameters: Json) -> Json:
        spec: Json = {"match": self._match(), "location": location, "parameters": parameters}
        if kind != "AssignMetadata":
            spec["applyTo"] = [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}]
        return objects.manifest("mutations.gatekeeper.sh/v1", kind, kind.lower(), spec=spec)


LANGUAGES: list[Language] = [Cel(), Classic(), Gatekeeper()]
