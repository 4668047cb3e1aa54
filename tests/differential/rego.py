"""Generated templates give the messages that `opa eval` gives, in v0 and in v1."""

import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from differential.rego_cases import INVENTORY, LIB, in_version, review, template
from differential.tally import Tally
from harness.project import Json, binary, tool

TEMPLATES = 150
INPUTS = 4
# Gatekeeper takes `msg` and `details` of each violation, and puts those pairs into a set.
MESSAGES = """
messages := [pair[1] | pair := {[object.get(v, "details", {}), v.msg] | violation[v]}[_]]
"""


def ours(modules: list[str], version: str, inputs: list[Json]) -> list[list[Json]]:
    lib = in_version(LIB, version)
    cases = [{"modules": [it, lib], "version": version, "inputs": inputs} for it in modules]
    lines = "".join(json.dumps(it) + "\n" for it in [INVENTORY, *cases])
    program = binary("examples/rego")
    done = subprocess.run([program], input=lines, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def laid_out(objects: list[Json]) -> Json:
    """As Gatekeeper has them in `data`."""
    inventory: Json = {}
    for it in objects:
        namespace = it["metadata"].get("namespace")
        place = inventory
        for key in ["namespace", namespace] if namespace else ["cluster"]:
            place = place.setdefault(key, {})
        kinds = place.setdefault(it["apiVersion"], {})
        kinds.setdefault(it["kind"], {})[it["metadata"]["name"]] = it
    return {"inventory": inventory}


class Opa:
    """Each template is a file, whose package is its number."""

    def __init__(self, folder: Path, modules: list[str], version: str) -> None:
        self.folder, self.flags = folder, ["--v0-compatible"] * (version == "v0")
        (folder / "data.json").write_text(json.dumps(laid_out(INVENTORY)))
        (folder / "lib.rego").write_text(in_version(LIB, version))
        for number, text in enumerate(modules):
            text = text.replace("package generated", f"package t{number}")
            (folder / f"{number}.rego").write_text(text + MESSAGES)

    def run(self, *arguments: str, stdin: object = None) -> Any:
        command = [str(tool("opa")), *arguments, "--format=json", *self.flags]
        done = subprocess.run(
            command, cwd=self.folder, input=json.dumps(stdin), capture_output=True, text=True
        )
        reply = done.stdout or done.stderr or "{}"
        return {"panic": True} if reply.startswith("panic:") else json.loads(reply)

    def refusals(self) -> dict[int, Json]:
        """OPA stops after the first stage that has errors, so it is asked until there are none."""
        refused: dict[int, Json] = {}
        while errors := self.run("check", "--max-errors=-1", ".").get("errors"):
            for error in errors:
                file = self.folder / error["location"]["file"]
                refused.setdefault(int(file.stem), {"refused": error["code"]})
                file.unlink(missing_ok=True)
        return refused

    def panics(self, numbers: list[int]) -> list[int]:
        """Those on which OPA's compiler panics, as 1.17's index does for `input.a in [{}]`."""
        if "panic" not in self.run("check", "lib.rego", *map("{}.rego".format, numbers)):
            return []
        half = len(numbers) // 2
        return self.panics(numbers[:half]) + self.panics(numbers[half:]) if half else numbers

    def answers(self, numbers: list[int], inputs: list[Json]) -> list[list[Json]]:
        """One error ends a whole query, so the cases of such a query are asked in halves."""
        if not numbers:
            return []
        each = "[m | x := input[_]; m := data.t{}.messages with input as x]"
        query = "[" + ", ".join(each.format(it) for it in numbers) + "]"
        files = [
            f"--data={it}" for it in ["data.json", "lib.rego", *map("{}.rego".format, numbers)]
        ]
        reply = self.run("eval", "--stdin-input", *files, query, stdin=inputs)
        if "result" in reply:
            rows = reply["result"][0]["expressions"][0]["value"]
            return [[{"messages": it} for it in row] for row in rows]
        if half := len(numbers) // 2:
            return self.answers(numbers[:half], inputs) + self.answers(numbers[half:], inputs)
        if len(inputs) > 1:
            return [[self.answers(numbers, [it])[0][0] for it in inputs]]
        return [[{"error": reply["errors"][0]["code"]}]]


def opas(modules: list[str], version: str, inputs: list[Json], apart: set[int]) -> list[list[Json]]:
    """The templates that are `apart` are expected to fail, and are asked one by one."""
    with tempfile.TemporaryDirectory() as folder:
        opa = Opa(Path(folder), modules, version)
        answers = {number: [it] * len(inputs) for number, it in opa.refusals().items()}
        for number in opa.panics(sorted(set(range(len(modules))) - set(answers))):
            answers[number] = [{"panic": True}] * len(inputs)
        compiled = set(range(len(modules))) - set(answers)
        for numbers in [sorted(compiled - apart), *([it] for it in compiled & apart)]:
            answers |= dict(zip(numbers, opa.answers(numbers, inputs), strict=True))
    return [answers[number] for number in range(len(modules))]


def agree(our: Json, their: Json) -> bool:
    if "error" in our and "error" in their:
        return bool(our["error"].startswith(their["error"]))
    return our == their or ("refused" in our and "refused" in their)


def compare_next(chance: random.Random, tally: Tally) -> None:
    for version in ["v0", "v1"]:
        modules = [template(chance, version) for _ in range(TEMPLATES)]
        inputs = [review(chance) for _ in range(INPUTS)]
        own = ours(modules, version, inputs)
        failing = {number for number, row in enumerate(own) if any("error" in it for it in row)}
        rows = zip(modules, own, opas(modules, version, inputs, failing), strict=True)
        for module, our_row, their_row in rows:
            for document, our, their in zip(inputs, our_row, their_row, strict=True):
                tally.cases += 1
                # We check few types before evaluating. No cluster has a template that fails so.
                is_mistyped = their.get("refused") == "rego_type_error" and "refused" not in our
                if is_mistyped or "panic" in their:
                    tally.skipped += 1
                    continue
                tally.outcomes["allowed" if their.get("messages") == [] else next(iter(their))] += 1
                if not agree(our, their):
                    case = {"rego": module, "version": version, "input": document}
                    tally.differences.append(json.dumps(case | {"ours": our, "opa": their}))
