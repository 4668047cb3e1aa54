"""Gives generated policies to `check`, the function and the API server, and compares them."""

import json
import random
import re
from pathlib import Path

from harness import POLICIES, Cluster, Json, Stack, admitctl
from harness.api import collection_path, object_path
from policies.writing import write

from .tally import Tally
from .whole_policies import NAMES, Round, Write, generate, namespace, to_store

ONLY = f"--webhook={POLICIES}"
VERSION = "--kube-version=1.34"
# The start of a policy's warning, in the API server's words and in Kyverno's.
WARNING = re.compile(r"Policy '?whole-\d+")


def store_objects(cluster: Cluster) -> None:
    for name in NAMES:
        cluster.load(namespace(name), *to_store(name))


def compare_whole_policies(stack: Stack, chance: random.Random, tally: Tally) -> None:
    api = stack.cluster.api
    made = generate(chance, {name: [api.get(it) for it in to_store(name)] for name in NAMES})
    documents = [it for each in made.documents.values() for it in each]
    files = write(stack.folder / "policies.yaml", documents)
    settings = write(stack.folder / "whole.yaml", [made.settings])
    flags = (f"--policies={files}", f"--settings={settings}")
    verdicts = {"check": by_check(made, stack.folder, flags)}

    before = stack.settings, stack.placement
    stack.settings = made.settings
    stack.run_policies([files])
    for stack.placement in ("function", "auto"):
        stack.register(ONLY, VERSION)
        verdicts[stack.placement] = [by_cluster(stack.cluster, it) for it in made.writes]
        stack.unregister()
    stack.settings, stack.placement = before

    listed = admitctl("policies", *flags, VERSION, "-ojson").json()["policies"]
    native = {it["name"] for it in listed if it["placement"] == "apiserver"}
    for number, it in enumerate(made.writes):
        found = {place: each[number] for place, each in verdicts.items()}
        tally.outcomes[found["function"]] += 1
        tally.cases += 1
        tally.skipped += it.policy not in native
        if len(set(found.values())) > 1:
            exemptions = [e for e in made.settings["exemptions"] if it.policy in e["rules"]]
            case = {"verdicts": found, "settings": made.settings | {"exemptions": exemptions}}
            case |= {"policy": made.documents[it.policy], "write": vars(it)}
            tally.differences.append(json.dumps(case))


def verdict(is_allowed: bool, warnings: list[str]) -> str:
    if not is_allowed:
        return "denied"
    return "warned" if any(map(WARNING.search, warnings)) else "allowed"


def by_cluster(cluster: Cluster, it: Write) -> str:
    method, path = ("PUT", object_path(it.obj)) if it.old else ("POST", collection_path(it.obj))
    answer = cluster.api.impersonating(it.user).request(method, f"{path}?dryRun=All", it.obj)
    if not answer.ok and not re.search("denied|expression", answer.body["message"]):
        answer.checked()
    return verdict(answer.ok, answer.warnings)


def by_check(made: Round, folder: Path, flags: tuple[str, str]) -> list[str]:
    old = write(folder / "old.yaml", [it.old for it in made.writes if it.old])
    namespaces = write(folder / "namespaces.yaml", map(namespace, NAMES))
    results: dict[str, list[Json]] = {}
    for user in {it.user for it in made.writes}:
        new = write(folder / "new.yaml", [it.obj for it in made.writes if it.user == user])
        given = (f"--old={old}", f"--lookup-from={namespaces}", f"--as={user}", *flags)
        report = admitctl("check", new, ONLY, *given, "-ojson", check=False).json()
        assert not report["errors"] and not report["summary"]["notChecked"], report
        results[user] = report["results"]

    def next_of(it: Write) -> str:
        """`check` lists no object of a kind that no policy is for."""
        waiting, wanted = results[it.user], (it.policy, it.obj["kind"])
        if not waiting or (waiting[0]["namespace"], waiting[0]["kind"]) != wanted:
            return "allowed"
        result = waiting.pop(0)
        return verdict(result["allowed"], result["warnings"])

    return [next_of(it) for it in made.writes]
