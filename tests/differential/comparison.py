"""Puts a batch in force in the API server and then in the functions, and compares the answers."""

import json
from collections import Counter
from dataclasses import dataclass, field

from harness import MUTATIONS, POLICIES, Cluster, Stack, objects, wait_for
from mutations.cases import GADGETS
from mutations.running import await_natives, delete_natives
from policies.writing import write

from .families import GADGET_VERSION, NAMESPACES, STORED, Batch


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    refused: list[str] = field(default_factory=list)
    """Policies that the API server does not take, and so has no answer for."""
    differences: list[str] = field(default_factory=list)


def furnish(cluster: Cluster) -> None:
    cluster.load(GADGETS)
    for name, labels in NAMESPACES.items():
        cluster.load(objects.namespace(name) | {"metadata": {"name": name, "labels": labels}})
    cluster.load(*STORED)
    gadget = objects.manifest(GADGET_VERSION, "Gadget", "g", "default")
    wait_for(lambda: cluster.api.post(gadget, dry_run=True).ok, "the CRD")


def compare(stack: Stack, batch: Batch, tally: Tally) -> None:
    cluster, taken = stack.cluster, {}
    mutates = "Mutating" in next(iter(batch.policies.values()))[0]["kind"]
    for name, (policy, binding) in batch.policies.items():
        if (answer := cluster.api.post(policy)).ok:
            cluster.api.create(binding)
            taken[name] = [policy, binding]
        else:
            tally.refused.append(answer.body["message"])
    if mutates:
        await_natives(cluster)
    else:
        cluster.await_policies()
    theirs = [it.ask(cluster.api) for it in batch.requests]
    if mutates:
        delete_natives(cluster)
    else:
        cluster.delete_policies()

    documents = [it for pair in taken.values() for it in pair]
    stack.run_policies([write(stack.folder / "policies.yaml", documents)])
    stack.register("--webhook", MUTATIONS if mutates else POLICIES)
    ours = [it.ask(cluster.api) for it in batch.requests]
    stack.unregister()

    for request, expected, found in zip(batch.requests, theirs, ours, strict=True):
        for name in expected.keys() & taken.keys():
            tally.outcomes[expected[name][0]] += 1
            if found[name] != expected[name]:
                case = {"policy": [it["spec"] for it in taken[name]], "request": request.shown}
                case |= {"theirs": expected[name], "ours": found[name]}
                tally.differences.append(json.dumps(case, ensure_ascii=False))
