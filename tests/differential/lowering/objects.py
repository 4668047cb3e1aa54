"""Generated objects. Their values come from small pools, so that generated rules often apply."""

import copy
import random
from collections.abc import Callable
from typing import Any

from harness import Json
from harness.objects import manifest

THINGS = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "things.lowering.test",
    spec={
        "group": "lowering.test",
        "scope": "Namespaced",
        "names": {"kind": "Thing", "plural": "things"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
)
WORDS = ["a", "b", "ab", "A", "true", "0", "1", "5", "1.5", "5m", "1h", "1Gi", "1e3"]
AWKWARD = ["", "*", "a*", "?", "a b", "a | b", "!a", "1-5", "it's", 'a"b', "a\\", "\\E", "é", "ſ"]
AWKWARD += ["a\nb", "-1", "1_0", "inf", "nan", "1e999", "9999999h", "90s", "[a]", "<nil>", "a.b"]
NUMBERS = [0, 1, 5, -1, 1000, 1_000_000, 1.5, 5.0, 0.0000001, 300]
IMAGES = ["nginx", "nginx:latest", "nginx:1.2", "ghcr.io/a/b:1", "ghcr.io/a/b@sha256:" + "0" * 64]
RARE_IMAGES = ["a/b", "localhost/a:1", "A/b", "a_b.c/d", "[::1]:80/a", "a:1@sha256:" + "0" * 64]
RARE_IMAGES += ["Nginx", "[ab]/c", "a//b", "a:-1", "a@sha256:0", "it's", "a.b/" + "c" * 256]
CAPABILITIES = ["ALL", "all", "NET_BIND_SERVICE", "CHOWN", "NET_RAW", "*", "NET_*"]


class Objects:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.pick = chance.choice

    def some(self, fields: Json, share: float = 0.5) -> Json:
        return {key: it for key, it in fields.items() if self.chance.random() < share}

    def several(self, make: Callable[[], Any], least: int = 0) -> list[Any]:
        return [make() for _ in range(self.chance.randint(least, 3))]

    def text(self) -> str:
        return self.pick(self.pick([WORDS, WORDS, AWKWARD]))

    def anything(self, depth: int = 2) -> Any:
        scalars = [self.text(), self.text(), self.pick(NUMBERS), self.pick([True, False, None])]
        if depth == 0 or self.chance.random() < 0.7:
            return self.pick(scalars)
        if self.chance.random() < 0.5:
            return self.several(lambda: self.anything(depth - 1))
        return self.some({key: self.anything(depth - 1) for key in "xy"})

    def damaged(self, value: Any) -> Any:
        """With some fields missing, null or of another type."""
        if self.chance.random() < 0.08:
            return self.anything()
        if isinstance(value, dict):
            return self.some({key: self.damaged(it) for key, it in value.items()}, 0.85)
        return list(map(self.damaged, value)) if isinstance(value, list) else value

    def metadata(self) -> Json:
        keys = ["app", "tier", "team.io/a", "team.io/b"]
        labels = self.some({key: self.pick([*WORDS, ""]) for key in keys})
        annotations = self.some({key: self.text() for key in keys})
        return self.some({"labels": labels, "annotations": annotations}, 0.85)

    def thing(self) -> Json:
        def part() -> Json:
            return {"x": self.anything(0), "y": self.anything(0), "tags": self.several(self.text)}

        spec = {"one": part(), "parts": self.several(part), "x": self.anything(0)}
        return {"spec": self.damaged(spec | {"hosts": self.several(self.text)})}

    def security(self, is_of_pod: bool) -> Json:
        """It meets the restricted standard, but for a field or two."""
        context: Json = self.some(
            {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}, 0.7
        )
        faults: Json = {
            "runAsUser": self.pick([0, 1, 1000]),
            "runAsNonRoot": False,
            "seccompProfile": {"type": "Unconfined"},
            "appArmorProfile": {"type": self.pick(["Unconfined", "RuntimeDefault"])},
            "seLinuxOptions": self.some({"type": self.pick(["spc_t", "container_t"]), "user": "a"}),
        }
        if is_of_pod:
            names = ["kernel.msgmax", "kernel.sem", "net.ipv4.tcp_rmem", "kernel.shm_rmid_forced"]
            faults["sysctls"] = [{"name": it, "value": "1"} for it in self.chance.sample(names, 2)]
            faults["supplementalGroups"] = self.several(lambda: self.pick([1, 5, 1000]))
        else:
            context |= {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
            lists = {key: self.several(lambda: self.pick(CAPABILITIES)) for key in ("add", "drop")}
            faults |= {"capabilities": lists, "allowPrivilegeEscalation": self.pick([True, None])}
        context |= self.some(faults, 0.1)
        if not is_of_pod and context["allowPrivilegeEscalation"] is not False:
            context |= self.some({"privileged": True})
        return {key: it for key, it in context.items() if it is not None}

    def container(self, number: int) -> Json:
        def variable() -> Json:
            secret = {"valueFrom": {"secretKeyRef": {"name": "a", "key": "a"}}}
            value: Json = self.pick([{"value": self.text()}, {"value": self.text()}, secret, {}])
            return {"name": self.pick("abc")} | value

        limits = {"cpu": self.pick(["500m", "1", "5"]), "memory": self.pick(["1Gi", "5Mi"])}
        ports = [
            {"containerPort": 80 + it} | self.some({"hostPort": 1000 + 10 * number + it}, 0.15)
            for it in range(self.chance.randint(1, 2))
        ]
        optional = {
            "env": self.several(variable),
            "args": self.several(self.text),
            "ports": ports,
            "resources": {"limits": self.some(limits, 0.8)},
        }
        image = self.pick(IMAGES * 12 + RARE_IMAGES)
        container = {"name": "abcde"[number], "image": image} | self.some(optional, 0.6)
        return container | self.some({"securityContext": self.security(False)}, 0.93)

    def pod(self) -> Json:
        sources: list[Json] = [{"emptyDir": {}}] * 4 + [{"nfs": {"server": "a", "path": "/a"}}]
        volumes = [
            {"name": name} | self.pick([*sources, {"hostPath": {"path": self.pick(["/a", "/b"])}}])
            for name in "ab"
        ]
        optional = {
            "initContainers": [self.container(4)],
            "volumes": volumes,
            "securityContext": self.security(True),
            "automountServiceAccountToken": self.pick([True, False]),
        }
        containers = [self.container(it) for it in range(self.chance.randint(1, 3))]
        spec = {"containers": containers} | self.some(optional, 0.6)
        return {"spec": spec | self.some({"hostPID": True}, 0.05)}

    def template(self, **spec: str) -> Json:
        metadata = self.metadata()
        metadata.setdefault("labels", {})["pod"] = "a"
        profile = {"container.apparmor.security.beta.kubernetes.io/a": "unconfined"}
        pod = self.pod()["spec"] | spec
        if "appArmorProfile" not in str(pod) and self.chance.random() < 0.1:
            metadata["annotations"] = profile
        return {"metadata": metadata, "spec": pod}

    def deployment(self) -> Json:
        spec = {"selector": {"matchLabels": {"pod": "a"}}, "template": self.template()}
        surge = {"rollingUpdate": {"maxSurge": self.pick([1, 5, "5%"])}}
        return {"spec": spec | {"replicas": self.pick([0, 1, 5]), "strategy": surge}}

    def cron_job(self) -> Json:
        job = {"spec": {"template": self.template(restartPolicy="Never")}}
        return {"spec": {"schedule": "0 0 * * *", "jobTemplate": job}}

    def config_map(self) -> Json:
        return self.some({"data": self.some({key: self.text() for key in "xyz"}, 0.8)}, 0.9)

    def role(self) -> Json:
        def rule() -> Json:
            lists = ["apiGroups", "resources", "verbs"]
            return {it: self.several(lambda: self.pick(["a", "b", "*"]), 1) for it in lists}

        return self.some({"rules": self.several(rule)}, 0.8)

    def of_kind(self, kind: str, name: str, namespace: str) -> Json:
        version, make = {
            "Pod": ("v1", self.pod),
            "Deployment": ("apps/v1", self.deployment),
            "CronJob": ("batch/v1", self.cron_job),
            "ConfigMap": ("v1", self.config_map),
            "Role": ("rbac.authorization.k8s.io/v1", self.role),
            "Thing": ("lowering.test/v1", self.thing),
        }[kind]
        made = manifest(version, kind, name, namespace, **make())
        made["metadata"] |= self.metadata()
        return made

    def update_of(self, stored: Json) -> Json:
        """Half of these, and all of a Pod's, change only labels and annotations."""
        metadata = stored["metadata"]
        other = self.of_kind(stored["kind"], metadata["name"], metadata["namespace"])
        if stored["kind"] == "Pod" or self.chance.random() < 0.5:
            return copy.deepcopy(stored) | {"metadata": other["metadata"] | versioned(stored)}
        return other | {"metadata": other["metadata"] | versioned(stored)}


def versioned(stored: Json) -> Json:
    return {"resourceVersion": stored["metadata"]["resourceVersion"]}
