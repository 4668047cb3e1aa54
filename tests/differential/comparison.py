"""Puts a batch in force in the API server and then in the functions, and compares the answers."""

import json
import random

from harness import MUTATIONS, POLICIES, Cluster, Stack, objects, wait_for
from mutations.cases import GADGETS
from mutations.running import await_natives, delete_natives
from policies.writing import write

from .families import FAMILIES, GADGET_VERSION, NAMESPACES, STORED, Batch
from .lowering import comparison as lowering
from .tally import Tally
from .three_ways import compare_whole_policies, store_objects


def furnish(cluster: Cluster) -> None:
    cluster.load(GADGETS)
    for name, labels in NAMESPACES.items():
        cluster.load(objects.namespace(name) | {"metadata": {"name": name, "labels": labels}})
    cluster.load(*STORED)
    store_objects(cluster)
    lowering.furnish(cluster)
    gadget = objects.manifest(GADGET_VERSION, "Gadget", "g", "default")
    wait_for(lambda: cluster.api.post(gadget, dry_run=True).ok, "the CRD")


def compare_next(stack: Stack, family: str, chance: random.Random, tally: Tally) -> None:
    if family == "policies":
        compare_whole_policies(stack, chance, tally)
    elif family == "lowering":
        lowering.compare_next(stack, chance, tally)
    else:
        compare(stack, FAMILIES[family](chance), tally)


def compare(stack: Stack, batch: Batch, tally: Tally) -> None:
    cluster, taken = stack.cluster, {}
    mutates = "Mutating" in next(iter(batch.policies.values()))[0]["kind"]
    for name, (policy, binding) in batch.policies.items():
        if cluster.api.post(policy).ok:
            cluster.api.create(binding)
            taken[name] = [policy, binding]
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
        tally.cases += len(expected)
        tally.skipped += len(expected.keys() - taken.keys())
        for name in expected.keys() & taken.keys():
            tally.outcomes[expected[name][0]] += 1
            if found[name] != expected[name]:
                case = {"policy": [it["spec"] for it in taken[name]], "request": request.shown}
                case |= {"theirs": expected[name], "ours": found[name]}
                tally.differences.append(json.dumps(case, ensure_ascii=False))
