"""Generates templates and reviews from the forms in rego_forms.txt."""

import itertools
import random
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HOLE = re.compile(r"<([a-z_]+)>")
NOT_IN = {
    "v0": re.compile("#v1"),
    "v1": re.compile(r"#v0|(?<![\w.])(any|all|re_match|set_diff|cast_\w+|net.cidr_overlap)\("),
}
# Below a certain depth, only their forms without holes are chosen.
RECURSIVE = ("any", "string", "number", "int", "bool", "array", "strings", "set", "object")


def read_forms() -> dict[str, list[str]]:
    text = Path(__file__).with_name("rego_forms.txt").read_text()
    sections = re.split(r"^== (\w+)\n", text, flags=re.M)[1:]
    pairs = zip(sections[::2], sections[1::2], strict=True)
    return {name: re.split(r" ;; |\n(?=\S)", body.strip()) for name, body in pairs}


FORMS = read_forms()
LIB = "package lib.tools\n" + "\n".join(FORMS["lib"]).replace("\n  ", "\n") + "\n"


def stored(api_version: str, kind: str, namespace: str, name: str, **fields: object) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


INVENTORY = [
    stored("v1", "Namespace", "", "shop"),
    stored("storage.k8s.io/v1", "StorageClass", "", "fast"),
    stored("v1", "Service", "shop", "web", spec={"selector": {"app": "web"}}),
    stored("v1", "Service", "shop", "db", spec={"paused": False, "ports": [{"port": 2}, {}]}),
    stored("v1", "Service", "lab", "web", spec={}),
    stored("apps/v1", "Deployment", "shop", "web", spec={"replicas": 2, "hostNetwork": True}),
]


def in_version(text: str, version: str) -> str:
    """The forms are in v1, and mark what v0 writes otherwise."""
    if version == "v1":
        return re.sub(r"«(.*?)»", r"contains \1 if", text).replace("IF ", "if ")
    text = re.sub(r" «(.*?)»", r"[\1]", text).replace("IF ", "")
    return text.replace("\n", "\nimport future.keywords.every\n", 1)


class Generator:
    def __init__(self, chance: random.Random, version: str) -> None:
        self.chance, self.version = chance, version
        self.rules: list[str] = []
        self.numbers = itertools.count()

    def generate(self, sort: str, depth: int) -> str:
        forms = FORMS[sort]
        if sort in RECURSIVE and depth <= 0:
            forms = [it for it in forms if not HOLE.search(it)]
        if sort != "mistake":
            forms = [it for it in forms if not NOT_IN[self.version].search(it)]
        # A name that ends in @ is this use's own.
        form = re.sub(r"(?<=[a-z])@(?!\w)", str(next(self.numbers)), self.chance.choice(forms))

        def fill(hole: re.Match[str]) -> str:
            is_mistyped = hole[1] in RECURSIVE and self.chance.random() < 0.03
            return self.generate("field" if is_mistyped else hole[1], depth - 1)

        text, *rules = (HOLE.sub(fill, it) for it in form.split("\n  rule "))
        self.rules += rules
        return text

    def violation(self) -> str:
        count, depth = self.chance.choice([0, 0, 1, 1, 2]), self.chance.randint(1, 3)
        lines = [self.generate("statement", depth) for _ in range(count)]
        if self.chance.random() < 0.03:
            # It stands alone, since OPA's index decides whether a body that fails is evaluated.
            return f'violation «{{"msg": json.marshal({self.generate("conflict", 0)})}}» {{ true }}'
        if self.chance.random() < 0.015:
            lines.append(self.generate("mistake", 0))
        lines.insert(self.chance.randint(0, count), self.generate("message", depth))
        return self.generate("head", 0) + " {\n" + "\n".join(lines) + "\n}"


def template(chance: random.Random, version: str) -> str:
    generator = Generator(chance, version)
    violations = [generator.violation() for _ in range(chance.randint(1, 4))]
    header = ["package generated", "import data.lib.tools", "import data.lib.tools.has_key"]
    header += ["import input.review.object as pod", "import input.parameters"]
    return in_version("\n".join([*header, *violations, *generator.rules]) + "\n", version)


def review(chance: random.Random) -> Json:
    def some_of(**fields: list[object]) -> Json:
        return {key: chance.choice(it) for key, it in fields.items() if chance.random() < 0.85}

    def container(name: str) -> Json:
        limits = some_of(cpu=["100m", "0.1", "1.1", 2, 0.5], memory=["1Gi", "128M", "1e3", "2Ei"])
        return {"name": name} | some_of(
            image=["nginx", "registry.example.com/a/b:1.2", "é/ü@sha256:0"],
            securityContext=[{}, {"privileged": True}, {"privileged": False, "runAsUser": 0}],
            ports=[[], [{"containerPort": 80}, {"containerPort": 8443, "name": None}]],
            resources=[{"limits": limits}],
        )

    labels = some_of(app=["web", "db", ""], team=["a-b", 'x"<y>\n'])
    metadata = some_of(name=["web", "db"], namespace=["shop", "lab"], labels=[labels])
    spec = some_of(replicas=[0, 3, 1000000], hostNetwork=[True, False, None], ratio=[0.1, 2.5])
    spec["containers"] = [container(it) for it in ["app", "log", "app"][: chance.randint(0, 3)]]
    parameters = some_of(names=[[], ["app", "web"], ["team", "nginx", "app"]], limit=[1, 2.5, 80])
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    operation = chance.choice(["CREATE", "UPDATE"])
    return {"review": {"operation": operation, "object": pod}, "parameters": parameters}
