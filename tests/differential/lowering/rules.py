"""Generated classic rules. Each is modelled on a sample object, so that its fields often exist."""

import json
import random
from typing import Any

from harness import Json

from .objects import AWKWARD, CAPABILITIES, NUMBERS, WORDS, Objects

USERS = ["alice", "system:serviceaccount:a:b"]
LEAVES = [
    "*",
    "?*",
    "!a",
    "a | b",
    "a* & !ab",
    "*:*",
    "!*:latest",
    "a?",
    "*a*",
    "ghcr.io/* | *:1.2",
]
LEAVES += [">0", "<=1", ">=500m", "<1Gi", "1-5", "1!-5", ">1h", "!5m", "0", "false", "!true", "1*"]
SETS = ["AnyIn", "AllIn", "AnyNotIn", "AllNotIn", "In", "NotIn"]
ORDERS = ["GreaterThan", "GreaterThanOrEquals", "LessThan", "LessThanOrEquals"]
ORDERS += ["DurationGreaterThan", "DurationLessThanOrEquals"]
IMAGE_PARTS = {
    "registry": ["docker.io", "localhost", "A"],
    "path": ["a/b", "a_b.c/d"],
    "name": ["nginx", "a"],
    "tag": ["latest"],
    "digest": ["sha256:*"],
    "reference": ["docker.io/nginx:*", "ghcr.io/a/b@*"],
    "referenceWithTag": ["*:", "*:1"],
}
CONTAINERS = "spec.containers[*]"
EXCLUSIONS: list[Json] = [
    *(
        {"controlName": it}
        for it in ["Seccomp", "Running as Non-root", "Volume Types", "HostPath Volumes", "Sysctls"]
    ),
    *({"controlName": it} for it in ["AppArmor", "SELinux", "Running as Non-root user"]),
    *(
        {"controlName": name, "images": [image]}
        for name in ["Seccomp", "Running as Non-root", "Capabilities", "Privilege Escalation"]
        for image in ["*", "nginx*"]
    ),
    *(
        {"controlName": name, "restrictedField": field, "values": values} | images
        for name, field, values, images in [
            ("HostPath Volumes", "spec.volumes[*].hostPath", ["/a"], {}),
            ("HostPath Volumes", "spec.volumes[*].hostPath", ["/a*"], {}),
            ("Volume Types", "spec.volumes[*].nfs", ["*"], {}),
            ("Sysctls", "spec.securityContext.sysctls[*].name", ["kernel.sem"], {}),
            ("Seccomp", "spec.securityContext.seccompProfile.type", ["Unconfined"], {}),
            *(
                (name, f"{CONTAINERS}.{field}", values, {"images": ["*"]})
                for name, field, values in [
                    ("Host Ports", "ports[*].hostPort", ["1000", "101?"]),
                    ("Capabilities", "securityContext.capabilities.add", ["NET_*"]),
                    ("Capabilities", "securityContext.capabilities.drop", ["CHOWN", "all"]),
                    ("Privilege Escalation", "securityContext.allowPrivilegeEscalation", ["nil"]),
                    ("Running as Non-root", "securityContext.runAsNonRoot", ["false"]),
                ]
            ),
        ]
    ),
]


class Rules:
    def __init__(self, chance: random.Random, kind: str, namespace: str) -> None:
        self.chance, self.kind, self.namespace = chance, kind, namespace
        self.pick = chance.choice
        self.objects = Objects(chance)
        self.some, self.several = self.objects.some, self.objects.several

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    def sample(self) -> Json:
        made = self.objects.of_kind(self.kind, "a", self.namespace)
        del made["metadata"]["namespace"], made["apiVersion"], made["kind"]
        return made if len(made) == 1 or self.sometimes(0.3) else without(made, "metadata")

    def pattern(self, like: Any) -> Any:
        if isinstance(like, list) and like:
            item = self.pattern(self.pick(like))
            return item if not isinstance(item, dict) and self.sometimes(0.3) else [item]
        if not isinstance(like, dict) or not like:
            own = like if isinstance(like, str | int | float) else "*"
            pools: list[list[Any]] = [LEAVES, LEAVES, WORDS, AWKWARD, [*NUMBERS, True, False, None]]
            others = self.pick(pools)
            return self.pick([own, self.pick(others), self.pick(LEAVES)])
        pattern = {}
        for key in self.chance.sample(list(like), min(len(like), self.pick([1, 1, 2, 3]))):
            inner = self.pattern(like[key])
            anchors = ["{}", "{}", "{}", "=({})", "=({})", "=({})", "({})", "({})", "<({})"]
            anchors += [] if isinstance(inner, dict) else ["X({})"]
            anchors += ["^({})"] * 3 * (isinstance(inner, list) and isinstance(inner[0], dict))
            name = "team.io/*" if key.startswith("team.io/") and self.sometimes(0.7) else key
            pattern[self.pick(anchors).format(name)] = inner
        return pattern

    def anchored(self, like: Any) -> Any:
        """A pattern with many anchors, and with leaves that hold about as often as not."""
        if isinstance(like, list) and like:
            return [self.anchored(self.pick(like))]
        if not isinstance(like, dict) or not like:
            return self.pick(["*", "*", "?*", "!a", "?", "a | b | 1 | 5 | true"])
        anchors = ["{}", "=({})", "=({})", "=({})", "({})", "<({})"]
        pattern = {}
        for key, value in self.some(like, 0.7).items():
            inner = self.anchored(value)
            is_for_items = isinstance(inner, list) and isinstance(inner[0], dict)
            pattern[self.pick(anchors + ["^({})"] * is_for_items).format(key)] = inner
        return pattern

    def path(self, start: str, like: Any, wants_list: bool = False) -> tuple[str, Any]:
        """A path into `like`, and what it finds there."""
        is_projected = False
        while isinstance(like, dict | list) and like and not self.sometimes(0.05):
            if isinstance(like, dict):
                lists = [key for key in like if "[" in json.dumps(like[key]) and wants_list]
                key = self.pick(lists or list(like))
                start += f".{key}" if key.isalpha() else f'."{key}"'
                like = like[key]
            elif self.sometimes(0.7 if wants_list else 0.2):
                break
            else:
                like = self.pick(like)
                steps = ["[]", "[]", "[*]", f"[?{self.test(like)}]"]
                step = self.pick(steps + ["[0]", "[-1]"] * (not is_projected))
                start, is_projected = start + step, is_projected or step in steps
        return start, [like] if is_projected else like

    def test(self, like: Any) -> str:
        path, found = self.path("@", like) if isinstance(like, dict) else ("@", like)
        constant = f"`{json.dumps(self.pick([found, self.objects.anything(0)]))}`"
        number = f"`{self.pick(NUMBERS)}`"
        tests = ["{0}", "!({0})", "{0} == {1}", "{0} != {1}", "{0} > {2}", "contains({0}, 'a')"]
        return self.pick(tests).format(path, constant, number)

    def expression(self, start: str, like: Any) -> tuple[str, Any]:
        path, found = self.path(start, like)
        forms: list[tuple[str, Any]] = [("{}", found), ("{} || ''", found), ("{} || `[]`", found)]
        forms += [("not_null({}, 'a')", found), ("{} && 'a'", "a"), ("type({})", "string")]
        if isinstance(found, list | dict | str):
            forms += [("length({})", 1), ("{} || `[]` | length(@)", 1), ("contains({}, 'a')", True)]
        if isinstance(found, dict):
            forms += [("keys({})", list(found)), ("{}.*", ["a"]), ("{}.[x, y][]", ["a"])] * 2
        if isinstance(found, str):
            forms += [("starts_with({}, 'a')", True), ("regex_match('^[a-z]+$', {} || '')", True)]
            forms += [("to_upper({})", "A"), ("split({} || '', ':')", ["a"])]
            forms += [("pattern_match('*a*', {})", True), ("trim_prefix({}, 'a')", "b")]
            forms += [("starts_with('{{{{ {} }}}}', 'a')", True), ("subtract(length({}), `1`)", 1)]
        if isinstance(found, list):
            forms += [("join(' ', {})", "a b"), ("{} | [0]", "a"), ("{} | [-1]", "a")]
        form, result = self.pick(forms[:3] if self.sometimes(0.4) else forms)
        return form.format(path), result

    def condition(self, start: str, like: Any) -> Json:
        if self.sometimes(0.12):
            key, value = self.pick(
                [
                    ("request.operation", self.pick(["CREATE", "UPDATE", "DELETE"])),
                    ("serviceAccountName", "?*"),
                    ("request.userInfo.username", "alice"),
                    ("request.oldObject.metadata.labels.app || 'a'", "a"),
                    ("tier", self.pick(WORDS)),
                    ("request.options.kind", "UpdateOptions"),
                ]
            )
            return condition(variable(key), self.pick(["Equals", "NotEquals"]), value)
        if self.kind == "Pod" and self.sometimes(0.15):
            lists = self.pick(
                ["containers.*", "containers.a", "[containers, initContainers][].*[]"]
            )
            part = self.pick(list(IMAGE_PARTS))
            key = variable(f"images.{lists}.{part}")
            return condition(key, self.pick(SETS[:4]), IMAGE_PARTS[part])
        text, found = self.expression(start, like)
        key = variable(text)
        if isinstance(found, list) or self.sometimes(0.2):
            known = [it for it in flattened(found) if not isinstance(it, dict | None)]
            pool = [*known * 8, *WORDS, *AWKWARD, *CAPABILITIES, 1, 1.5, True]
            others = self.several(lambda: self.pick(pool), 1)
            given = self.pick([others, others, others[0], "1-5", '["a", "1"]'])
            operands = self.pick([(key, given), (key, given), (given, key)])
            return condition(operands[0], self.pick(SETS), operands[1])
        if not isinstance(found, bool) and self.sometimes(0.4):
            return condition(key, self.pick(ORDERS), self.pick([*NUMBERS, *WORDS[5:], "500m"]))
        other = variable(self.expression(start, like)[0])
        value = self.pick([found, found, self.objects.anything(0), self.pick(LEAVES[:8]), other])
        return condition(key, self.pick(["Equals", "NotEquals"]), "" if value is None else value)

    def conditions(self, start: str, like: Any) -> Json:
        lists = self.pick([["any"], ["all"], ["any"], ["all"], ["any", "all"]])
        count = self.pick([1, 1, 2])
        return {it: [self.condition(start, like) for _ in range(count)] for it in lists}

    def check(self, start: str, like: Any, depth: int = 0) -> Json:
        choice = self.chance.random()
        if choice < 0.17 and self.kind == "Thing" and isinstance(like, dict):
            return {"pattern": self.anchored(like)}
        if choice < 0.35 and isinstance(like, dict) and like:
            return {"pattern": self.pattern(like)}
        if choice < 0.43 and isinstance(like, dict) and like:
            return {"anyPattern": [self.pattern(like), self.pattern(like)]}
        if choice < 0.72 or depth == 2 or "[" not in json.dumps(like):
            return {"deny": {"conditions": self.conditions(start, like)}}
        loops = []
        for _ in range(self.pick([1, 1, 2])):
            path, found = self.path(start, like, wants_list=True)
            element = self.pick(found) if isinstance(found, list) and found else found
            loop = {"list": path} | self.check("element", element, depth + 1)
            loops.append(
                loop | self.some({"preconditions": self.conditions("element", element)}, 0.2)
            )
        return {"foreach": loops}

    def exclusions(self) -> list[Json]:
        return self.chance.sample(EXCLUSIONS, self.chance.randint(1, 6))

    def pod_security(self) -> Json:
        standard = {
            "level": self.pick(["baseline", "restricted", "restricted"]),
            "version": self.pick(["latest", "v1.24", "v1.29"]),
        }
        return {"podSecurity": standard | self.some({"exclude": self.exclusions()}, 0.8)}

    def cel(self) -> Json:
        tests = [
            "object.metadata.?labels.?app.orValue('') != 'a'",
            "object.metadata.labels.tier.size() < 2",
            "size(variables.labels) < 3",
        ]
        labels = {"name": "labels", "expression": "object.metadata.?labels.orValue({})"}
        expression = {"expression": self.pick(tests), "message": "no"}
        return {"cel": {"variables": [labels], "expressions": [expression]}}

    def narrowing(self) -> Json:
        """A part of a filter."""
        requirement = {"key": "app", "operator": self.pick(["In", "NotIn"]), "values": WORDS[:6]}
        by_resource: list[Json] = [
            {"operations": self.chance.sample(["CREATE", "UPDATE", "DELETE"], 2)},
            {"names": ["a*", "?-b*"]},
            {"annotations": {self.pick(["app", "team.io/*"]): self.pick(["?*", "1*"])}},
            {"selector": {"matchLabels": {self.pick(["tier", "team.io/*"]): "*"}}},
            {"selector": {"matchExpressions": [requirement]}},
        ]
        subjects = [
            {"kind": "User", "name": "ali*"},
            {"kind": "ServiceAccount", "name": "b", "namespace": "a"},
        ]
        return self.pick(
            [{"resources": self.pick(by_resource)}] * 3 + [{"subjects": [self.pick(subjects)]}]
        )

    def policy(self, name: str, is_pod_security: bool, failure_policy: str) -> list[Json]:
        """A ClusterPolicy of one rule, and perhaps a PolicyException."""
        if is_pod_security:
            check = self.pod_security()
        else:
            check = (
                self.cel() if self.sometimes(0.05) else self.check("request.object", self.sample())
            )
        group = {
            "ConfigMap": "/*/",
            "Deployment": "apps/v1/",
            "Role": "rbac.authorization.k8s.io/v1/",
        }
        kind = self.pick(["", group.get(self.kind, "")]) + self.kind
        scope = {"resources": {"kinds": [kind], "namespaces": [self.namespace]}}
        even: Json = {"namespaceSelector": {"matchLabels": {"parity": "even"}}}
        places: list[Json] = [even, {"namespaces": ["*-1*"]}]
        override = {"action": "Audit"} | self.pick(places)
        validate = {"message": "no", "failureAction": self.pick(["Enforce"] * 9 + ["Audit"])}
        validate |= self.some(
            {"allowExistingViolations": False, "failureActionOverrides": [override]}, 0.12
        )
        tier = {"jmesPath": "request.object.metadata.labels.tier"} | self.some({"default": "a"})
        rule: Json = {"name": "r", "match": {"any": [scope]}, "validate": validate | check}
        rule["context"] = [{"name": "tier", "variable": tier}]
        optional = {
            "match": {"all": [scope, self.narrowing()]},
            "exclude": {"any": [self.pick([self.narrowing()] * 4 + [{"resources": even}])]},
            "preconditions": self.conditions("request.object", self.sample()),
        }
        spec = {"background": False, "emitWarning": True, "failurePolicy": failure_policy}
        spec["rules"] = [rule | self.some(optional, 0.15)]
        documents = [document("v1", "ClusterPolicy", name, spec)]
        if self.sometimes(0.25):
            rules = self.pick([["r"], ["r", "autogen-r"], ["*"]])
            exception: Json = {"background": False, "match": {"any": [self.narrowing()]}}
            exception["exceptions"] = [{"policyName": name, "ruleNames": rules}]
            exception |= self.some(
                {"conditions": self.conditions("request.object", self.sample())}, 0.3
            )
            exception |= self.some({"podSecurity": self.exclusions()}, 0.8 * is_pod_security)
            documents.append(document("v2", "PolicyException", name, exception))
            documents[-1]["metadata"]["namespace"] = "default"
        return documents


def document(version: str, kind: str, name: str, spec: Json) -> Json:
    header = {"apiVersion": f"kyverno.io/{version}", "kind": kind}
    return header | {"metadata": {"name": name}, "spec": spec}


def condition(key: Any, operator: str, value: Any) -> Json:
    return {"key": key, "operator": operator, "value": value}


def variable(expression: str) -> str:
    return "{{ " + expression + " }}"


def without(fields: Json, key: str) -> Json:
    return {name: it for name, it in fields.items() if name != key}


def flattened(value: Any) -> list[Any]:
    return [it for item in value for it in flattened(item)] if isinstance(value, list) else [value]
