"""Classic rules give what `kyverno apply` gives: outcome, message and patched object."""

import json
import random
import re
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

from differential.classic_cases import NAMESPACES, OPERATIONS, Generator, Json
from differential.tally import Tally
from harness.project import binary, tool

VALIDATING_RULES, OBJECTS = 50, 6
MUTATING_RULES, OBJECTS_PER_MUTATION = 20, 3

FAILURES = ("fail", "error")
CLI = "cli.kyverno.io/v1alpha1"
USER = {"userInfo": {"username": "ann", "groups": ["staff"]}, "clusterRoles": ["edit"]}
# What follows this is in the words of the library that patches.
PATCH_ERROR = re.compile(r"(failed to patch resource).*", re.S)


class Answer(NamedTuple):
    outcome: str
    message: str = ""
    patched: Json = None


# By the names of a policy and of an object.
Answers = dict[tuple[str, str], Answer]
SKIP = Answer("skip")


def manifest(api_version: str, kind: str, name: str, **fields: Json) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def policy(name: str, rule: Json) -> Json:
    spec = {"background": False, "rules": [{"name": "r", **rule}]}
    return manifest("kyverno.io/v1", "ClusterPolicy", name, spec=spec)


@dataclass
class Batch:
    """What one run of each program is given."""

    pairs: list[tuple[Json, Json]]
    exceptions: list[Json] = field(default_factory=list)
    operation: str = "CREATE"

    def write(self, folder: Path) -> None:
        for file, side in [("policies.yaml", 0), ("objects.yaml", 1)]:
            write(folder / file, {name_of(it[side]): it[side] for it in self.pairs}.values())
        write(folder / "exceptions.yaml", self.exceptions)
        values = {"request.operation": self.operation}
        write(folder / "values.yaml", [manifest(CLI, "Values", "v", globalValues=values)])
        write(folder / "user.yaml", [manifest(CLI, "UserInfo", "u", **USER)])


def name_of(document: Json) -> str:
    return str(document["metadata"]["name"])


def write(file: Path, documents: Iterable[Json]) -> None:
    file.write_text("\n---\n".join(map(json.dumps, documents)))


def kyvernos(folder: Path) -> tuple[Answers, set[str]]:
    """Its answers, and the policies that it refuses. A rule that it does not report is skipped."""
    command = [str(tool("kyverno")), "apply", "policies.yaml", "--resource", "objects.yaml"]
    command += ["--exception", "exceptions.yaml", "-f", "values.yaml", "--userinfo", "user.yaml"]
    command += ["--continue-on-fail", "--policy-report", "--output-format", "json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    before, opening, report = done.stdout.rpartition('{"kind":"ClusterReport"')
    assert opening, done.stdout + done.stderr
    shown = re.findall(r"^policy (\S+) applied to \S+/(\S+):\n(.*?)\n---\n", before, re.M | re.S)
    patched = {
        (name, resource): yaml.load(text, yaml.CSafeLoader) for name, resource, text in shown
    }
    answers: Answers = {}
    for result in json.loads(opening + report).get("results", []):
        key, outcome = (result["policy"], result["resources"][0]["name"]), result["result"]
        message = result.get("message", "") if outcome in FAILURES else ""
        if outcome == "skip" and "policy exception" not in result.get("message", ""):
            continue
        # Where autogen's rule matches too, the first result stands unless only a later one fails.
        if key not in answers or (outcome in FAILURES and answers[key].outcome not in FAILURES):
            answers[key] = Answer(outcome, message, patched.get(key) if outcome == "pass" else None)
    return answers, set(re.findall(r"^\d+\. (\S+)$", before, re.M))


def ours(folder: Path, expected: Answers) -> Answers:
    """`admitctl test` prints no patched object, so it is given Kyverno's to compare with."""
    results = []
    for (name, resource), answer in expected.items():
        results.append({"policy": name, "rule": "r", "resources": [resource], "result": "error"})
        if answer.patched:
            write(folder / f"{resource}.yaml", [answer.patched])
            results[-1]["patchedResources"] = f"{resource}.yaml"
    test: Json = {"policies": ["policies.yaml"], "resources": ["objects.yaml"], "results": results}
    test |= {"exceptions": ["exceptions.yaml"], "variables": "values.yaml", "userinfo": "user.yaml"}
    write(folder / "kyverno-test.yaml", [test])
    command = [str(binary("admitctl")), "test", "kyverno-test.yaml", "--output", "json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    found = json.loads(done.stdout)["results"]
    assert len(found) == len(expected), done.stdout + done.stderr
    return {
        key: Answer(it["actual"], it.get("diff") or it["message"], expected[key].patched)
        if it["actual"] in FAILURES
        else Answer(it["actual"], "", expected[key].patched)
        for key, it in zip(expected, found, strict=True)
    }


def agree(our: Answer, their: Answer) -> bool:
    # Where Kyverno cannot fill in a message it gives none, and we give it as it was written.
    if (our.outcome, their.outcome) == ("fail", "fail") and not their.message:
        return "{{" in our.message
    # In a DELETE the CLI has no `request.object`, where the controller's is null.
    if 'Unknown key "object"' in their.message:
        return our.outcome == their.outcome
    first, second = ((it.outcome, PATCH_ERROR.sub(r"\1", it.message)) for it in (our, their))
    return first == second


def compare(batch: Batch, tally: Tally) -> None:
    keys = [(name_of(rule), name_of(it)) for rule, it in batch.pairs]
    with tempfile.TemporaryDirectory() as name:
        batch.write(Path(name))
        reported, refused = kyvernos(Path(name))
        theirs = {key: reported.get(key, SKIP) for key in keys}
        answers = ours(Path(name), theirs)
    for key, (rule, resource) in zip(keys, batch.pairs, strict=True):
        tally.cases += 1
        if key[0] in refused:
            tally.skipped += 1
            continue
        our, their = answers[key], theirs[key]
        tally.outcomes["patched" if their.patched else their.outcome] += 1
        if not agree(our, their):
            case = {"rule": rule["spec"]["rules"][0], "object": resource}
            case["exceptions"] = [it["spec"] for it in batch.exceptions if name_of(it) == key[0]]
            case |= {"operation": batch.operation, "ours": our[:2], "kyverno": their[:2]}
            tally.differences.append(json.dumps(case))


def compare_validations(chance: random.Random, tally: Tally) -> None:
    make = Generator(chance)
    operation = make.one("CREATE", "CREATE", *OPERATIONS)
    policies = [policy(f"p{it}", make.validating_rule(operation)) for it in range(VALIDATING_RULES)]
    objects = [make.resource(f"o{index}", make.one(*NAMESPACES)) for index in range(OBJECTS)]
    exceptions = [
        manifest("kyverno.io/v2", "PolicyException", name, spec=make.exception(name))
        for name in map(name_of, policies[::10])
    ]
    pairs = [(rule, it) for rule in policies for it in objects]
    compare(Batch(pairs, exceptions, operation), tally)


def compare_mutations(chance: random.Random, tally: Tally) -> None:
    """Each rule has a namespace of its own, or it would patch what the others have patched."""
    make, pairs = Generator(chance), []
    for name in (f"p{index}" for index in range(MUTATING_RULES)):
        rule = policy(name, make.mutating_rule(name))
        names = (f"{name}-{index}" for index in range(OBJECTS_PER_MUTATION))
        pairs += [(rule, make.resource(it, name)) for it in names]
    compare(Batch(pairs), tally)
