"""Generates Kyverno's classic rules, and objects that they partly match.

Objects and patterns draw on the same few keys and values, so that every outcome is common.
"""

import json
import random
from collections.abc import Callable
from typing import Any

Json = Any
KEYS = ["a", "b", "c"]
WORDS = ["web", "db", "web-1", "", "a b", "true", "é", "1.2.3", "1.10.0", "x*"]
AMOUNTS = ["1", "2", "0", "1.5", "500m", "1Gi", "1024Mi", "2G", "1h", "60m", "30s", "-1"]
# The CLI reads an object's numbers as floats, and the controller does not. That would show for a 0
# against a duration, and for a number against the wildcard `?`, so neither is generated.
NUMBERS = [1, 2, 3, 30, 3600, -1, 1.5]
WILDCARDS = ["*", "?*", "web*", "w?b", "*b"]
LABELS = ["app", "tier", "example.com/team"]
IMAGES = ["nginx", "nginx:1.25", "ghcr.io/a/b:latest", "localhost:5000/c@sha256:" + "0" * 64]
OPERATIONS = ["CREATE", "UPDATE", "DELETE"]
NAMESPACES = ["shop", "shop-test", "bank"]
OPERATORS = [
    *["Equals", "NotEquals", "AnyIn", "AllIn", "AnyNotIn", "AllNotIn"] * 3,
    *["In", "NotIn", "GreaterThan", "GreaterThanOrEquals", "LessThan", "LessThanOrEquals"],
    *["DurationGreaterThan", "DurationLessThanOrEquals"],
]
TEMPLATES = {"Pod": [], "Deployment": ["template"], "CronJob": ["jobTemplate", "template"]}
API_VERSIONS = {"Pod": "v1", "Deployment": "apps/v1", "CronJob": "batch/v1"}


class Generator:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance

    def one(self, *choices: Json) -> Json:
        """One of the choices, which is called if it is a function."""
        choice = self.chance.choice(choices)
        return choice() if callable(choice) else choice

    def some(self, make: Callable[[], Json], most: int, least: int = 0) -> list[Json]:
        return [make() for _ in range(self.chance.randint(least, most))]

    def keys(self, keys: list[str], least: int = 0) -> list[str]:
        return self.chance.sample(keys, self.chance.randint(least, len(keys)))

    def maybe(self, share: float, **fields: Json) -> dict[str, Json]:
        chosen = {key: it for key, it in fields.items() if self.chance.random() < share}
        return {key: self.one(it) for key, it in chosen.items()}

    # Objects

    def scalar(self) -> Json:
        return self.one(*WORDS, *AMOUNTS, *NUMBERS, True, False)

    def value(self) -> Json:
        return self.one(*[self.scalar] * 6, None, lambda: self.some(self.scalar, 3), {"a": "web"})

    def fields(self) -> Json:
        return {key: self.value() for key in self.keys(KEYS, 1)}

    def pod(self) -> Json:
        containers = [
            {"name": name, "image": self.one(*IMAGES), **self.maybe(0.4, env=self.env)}
            for name in self.keys(["web", "db", "log"], 1)
        ]
        labels = {key: self.one("web", "db", "1") for key in self.keys(LABELS)}
        spec = {"containers": containers, "map": self.fields(), "list": self.some(self.fields, 3)}
        return {"metadata": {"labels": labels} if labels else {}, "spec": spec | self.fields()}

    def env(self) -> Json:
        return [{"name": it, "value": self.one("web", "db")} for it in self.keys(["A", "B"], 1)]

    def resource(self, name: str, namespace: str) -> Json:
        kind, body = self.one("Pod", "Pod", "Pod", "Deployment", "CronJob"), self.pod()
        for key in reversed(TEMPLATES[kind]):
            body = {"spec": {key: body}}
        metadata = body.get("metadata", {}) | {"name": name, "namespace": namespace}
        return body | {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata}

    # Patterns

    def comparison(self) -> str:
        return str(
            self.one(
                lambda: self.one("", "", "!") + self.one(*WORDS, *WILDCARDS, *AMOUNTS),
                lambda: self.one(">", ">=", "<", "<= ") + self.one(*AMOUNTS, "web"),
                lambda: self.one("0", "1", "1m", "-1") + self.one("-", "!-") + self.one(*AMOUNTS),
                lambda: self.one(*WILDCARDS),
            )
        )

    def leaf(self) -> Json:
        return self.one(
            *[self.comparison] * 4,
            lambda: self.one(" | ", "|", " & ").join(self.some(self.comparison, 3, 2)),
            lambda: self.one(*NUMBERS, 0, True, False, None, ["?*"], {"a": "web"}),
            lambda: self.one("{{ request.object.spec.map.a || 'web' }}", "{{request.namespace}}*"),
        )

    def anchored(self, key: str) -> str:
        return str(self.one("{}", "{}", "=({})", "=({})", "({})", "<({})", "X({})").format(key))

    def map_pattern(self) -> Json:
        return {self.anchored(key): self.leaf() for key in self.keys(KEYS, 1)[:2]}

    def pattern(self) -> Json:
        container = {self.anchored("name"): self.one("web", "?*", "!db"), "image": "*:*"}
        parts = {
            self.anchored("map"): self.map_pattern(),
            self.one("list", "=(list)", "^(list)", "(list)"): [self.map_pattern()],
            self.one("containers", "^(containers)", "=(containers)", "<(containers)"): [container],
            self.one("^(absent)", "=(absent)"): [container],
            **self.map_pattern(),
        }
        spec = {key: parts[key] for key in self.keys(list(parts), 1)[: self.one(1, 1, 2, 3)]}
        labels = {self.anchored(self.one("app", "t??r", "example.com/*")): self.one("web", "?*")}
        return {"spec": spec, **self.maybe(0.15, metadata={"=(labels)": labels})}

    # Conditions

    def variable(self, roots: list[str]) -> str:
        path = f"{self.one(*roots)}.{self.one(*KEYS)}"
        return "{{ " + str(self.one(path, *[f"{path} || ''"] * 3, f"{path} || `[]`")) + " }}"

    def condition(self, roots: list[str]) -> Json:
        operator = self.one(*OPERATORS)
        # Kyverno panics if these are given a list of anything but strings.
        if operator in ("In", "NotIn"):
            key = self.one(self.scalar, "{{ request.object.spec.containers[].name }}")
        else:
            lists = [lambda: self.some(self.scalar, 2), "{{ images.containers.*.tag || `[]` }}"]
            key = self.one(*[lambda: self.variable(roots)] * 4, self.scalar, self.scalar, *lists)
            if "images" in str(key) and "In" not in operator:
                key = "{{ images.containers.web.registry || '' }}"
        value = self.one(
            *[self.scalar] * 3,
            lambda: self.one(*WILDCARDS, "0-2", "1m-2h", '["web", "1"]'),
            lambda: self.some(lambda: self.one(self.scalar, *WORDS, "web*", "latest"), 4),
            lambda: self.variable(roots),
        )
        extra = self.maybe(0.15, message="in {{ request.namespace }}")
        return {"key": key, "operator": operator, "value": value, **extra}

    def conditions(self, roots: list[str]) -> Json:
        def some() -> Json:
            return self.some(lambda: self.condition(roots), self.one(1, 1, 2), 1)

        return self.one(
            lambda: {"all": some()}, lambda: {"any": some()}, lambda: {"any": some(), "all": some()}
        )

    # Rules

    def loop(self, roots: list[str], depth: int = 0) -> Json:
        lists = (
            ["request.object.spec.list"] * 3 + ["request.object.spec.map"] + ["element.a"] * depth
        )
        roots = [*roots, *["element"] * 4, "element0"]
        body = self.one(
            lambda: {"pattern": self.map_pattern()},
            lambda: {"anyPattern": self.some(self.map_pattern, 2, 1)},
            *[lambda: {"deny": {"conditions": self.conditions(roots)}}] * 2,
            *[lambda: {"foreach": [self.loop(roots, 1)]}] * (depth == 0),
        )
        extra = self.maybe(0.15, preconditions=lambda: self.conditions(roots), elementScope=False)
        return {"list": self.one(*lists, "request.object.spec.absent"), **body, **extra}

    def narrowing(self) -> Json:
        """What a filter selects by, beside its kinds."""
        selector = {"matchLabels": {self.one("app", "t*"): self.one("web", "*")}}
        absent = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["db"]}]}
        return self.one(
            *[{"resources": {"namespaces": [it]}} for it in [*NAMESPACES, "shop*"]],
            {"resources": {"names": ["*1", "o?2", "o0"]}},
            {"resources": {"selector": self.one(selector, absent)}},
            {"subjects": [{"kind": self.one("User", "Group"), "name": self.one("ann", "sta*")}]},
            {"clusterRoles": [self.one("edit", "admin")]},
        )

    def filter(self) -> Json:
        kinds = self.one(
            ["Pod"], ["Pod"], ["v1/Pod"], ["Pod", "Job"], ["apps/*/Deployment", "CronJob"]
        )
        operations = self.maybe(0.2, operations=lambda: self.keys(OPERATIONS, 1))
        narrowing = self.one(self.narrowing, {})
        return narrowing | {
            "resources": narrowing.get("resources", {}) | {"kinds": kinds} | operations
        }

    def filters(self, make: Callable[[], Json]) -> Json:
        return self.one(make, lambda: {self.one("any", "all"): self.some(make, 2, 1)})

    def exception(self, policy: str) -> Json:
        rules = self.one(["r"], ["*"], ["r", "autogen-r"])
        key = self.variable(["request.object.spec"])
        conditions = {"any": [{"key": key, "operator": "NotEquals", "value": self.scalar()}]}
        return {
            "exceptions": [{"policyName": policy, "ruleNames": rules}],
            "match": {self.one("any", "all"): self.some(self.narrowing, 2, 1)},
            **self.maybe(0.3, conditions=conditions),
        }

    def cel(self) -> Json:
        tests = ["has(object.spec.a)", "object.spec.b == 'web'", "size(object.spec.list) > 1"]
        validation = {"expression": self.one(*tests), **self.maybe(0.3, message="not so")}
        return {"expressions": [validation]}

    def validating_rule(self, operation: str) -> Json:
        roots = ["request.object.spec", "request.object.spec.map"]
        rule: dict[str, Any] = {}
        if self.chance.random() < 0.2:
            query = f"request.object.spec.{self.one('map', 'list[0]', 'absent')}"
            variable = {"jmesPath": query, **self.maybe(0.5, default={"a": "web"})}
            rule["context"] = [{"name": "found", "variable": variable}]
            roots += ["found"] * 2
        patterns = [lambda: {"pattern": self.pattern()}] * 4
        patterns.append(lambda: {"anyPattern": self.some(self.pattern, 3, 1)})
        check = self.one(
            # A pattern is not sent deletions, so its preconditions cannot fail one.
            *(patterns if operation != "DELETE" else []),
            lambda: {"cel": self.cel()},
            *[lambda: {"deny": {"conditions": self.conditions(roots)}}] * 3,
            *[lambda: {"foreach": self.some(lambda: self.loop(roots), 2, 1)}] * 2,
        )
        messages = ["no", "not this.", "a {{request.object.kind}}: {{ request.object.spec.map }}"]
        rule["validate"] = check | self.maybe(0.6, message=lambda: self.one(*messages, r"\{{ a }}"))
        rule["match"] = {"any": [{"resources": {"kinds": ["Pod"]}}]}
        rule["validate"] |= self.maybe(0.3, failureAction="Enforce")
        return rule | self.maybe(
            0.12,
            match=lambda: self.filters(self.filter),
            exclude=lambda: self.filters(self.narrowing),
            preconditions=lambda: self.conditions(roots),
        )

    # Mutations

    def new_value(self) -> Json:
        variables = ["{{ request.object.spec.map }}", "in-{{ request.namespace }}"]
        return self.one(*[self.scalar] * 4, *variables, self.variable(["request.object.spec"]))

    def merge(self) -> Json:
        name = self.one(
            *[{"(name)": it} for it in ["*", "web", "!db"]], {"name": "web"}, {"name": "new"}
        )
        change = self.one(
            {"tty": True}, {"+(workingDir)": "/"}, {"env": [{"name": "A", "value": "new"}]}
        )
        values = {
            self.one("{}", "+({})").format(key): self.new_value() for key in self.keys(KEYS, 1)
        }
        labels = {self.one("{}", "+({})").format(self.one(*LABELS)): "{{ request.namespace }}"}
        return self.one(
            {"metadata": {"labels": labels}},
            {"spec": {"containers": [name | change]}},
            {"spec": {"containers": [{"<(image)": "nginx*"}], "+(hostname)": "a"}},
            {"spec": {"map": values}},
            {"spec": {"map": {f"({self.one(*KEYS)})": self.comparison(), "d": "new"}}},
            {"spec": {self.one(*KEYS): self.one(None, "{{ @ }}!")}},
        )

    def operation(self) -> Json:
        paths = [
            "a",
            "map/b",
            "list/0/a",
            "list/-1",
            "list/-",
            "list/1",
            "new/a",
            "new/0/a",
            "new/-",
        ]
        name, path = self.one("add", "add", "add", "remove", "replace", "test"), self.one(*paths)
        operation = {"op": name, "path": "/spec/" + path.removesuffix("/-" * (name != "add"))}
        return operation if name == "remove" else operation | {"value": self.new_value()}

    def mutation_loop(self) -> Json:
        container = {"name": "{{ element.name }}", "workingDir": "/{{ elementIndex }}"}
        operation = {"op": "add", "path": "/spec/containers/{{elementIndex}}/tty", "value": True}
        is_web = {"key": "{{ element.name }}", "operator": "NotEquals", "value": "web"}
        patch = self.one(
            {"patchStrategicMerge": {"spec": {"containers": [container]}}},
            {"patchStrategicMerge": {"metadata": {"labels": {"last": "{{ element.name }}"}}}},
            {"patchesJson6902": json.dumps([operation])},
        )
        order = self.one("Ascending", "Descending")
        extra = self.maybe(0.3, order=order, preconditions={"all": [is_web]})
        return {"list": "request.object.spec.containers", **patch, **extra}

    def mutating_rule(self, namespace: str) -> Json:
        mutate = self.one(
            *[lambda: {"patchStrategicMerge": self.merge()}] * 2,
            lambda: {"patchesJson6902": json.dumps(self.some(self.operation, 2, 1))},
            lambda: {"foreach": self.some(self.mutation_loop, 2, 1)},
        )
        match = {"any": [{"resources": {"kinds": ["Pod"], "namespaces": [namespace]}}]}
        extra = self.maybe(0.1, preconditions=lambda: self.conditions(["request.object.spec"]))
        return {"match": match, "mutate": mutate, **extra}
