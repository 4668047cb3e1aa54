"""Sends the same writes past the function and past the native policies.

The function's denial names every policy that fails, and the API server's only one. So the native
bindings warn, and one write tests several rules. Nothing else of the native form is changed.
"""

import json
import random
import re
from dataclasses import dataclass

import yaml

from harness import POLICIES, Cluster, Json, Stack, objects, wait_for
from harness.api import Response, collection_path, object_path
from policies.writing import write

from ..tally import Tally
from .objects import THINGS, Objects
from .rules import USERS, Rules

# What the rules in each namespace are for: a kind, or Pods by podSecurity.
SUBJECTS = ["Pod"] * 3 + ["Thing"] * 4 + ["Deployment", "ConfigMap", "Role"] + ["podSecurity"] * 2
# The API server drops the warnings after the first 4,096 characters.
RULES_IN_A_NAMESPACE, WITH_POD_SECURITY, MOST_WARNING_TEXT = 8, 2, 4000
STORED_IN_A_NAMESPACE, CREATED_IN_A_NAMESPACE = 5, 9
NATIVE_WARNING = re.compile(r"with binding '(lowered-\d+-\d+)([^']*)'")
FUNCTION_WARNING = re.compile(r"policy (lowered-\d+-\d+)\.")
FUNCTION_DENIAL = re.compile(r"^(lowered-\d+-\d+):$", re.MULTILINE)


@dataclass
class Write:
    user: str
    method: str
    obj: Json
    old: Json | None = None

    def send(self, cluster: Cluster) -> Response:
        path = object_path(self.obj) if self.method != "POST" else collection_path(self.obj)
        body = None if self.method == "DELETE" else self.obj
        answer = cluster.api.impersonating(self.user).request(
            self.method, f"{path}?dryRun=All", body
        )
        if not answer.ok and "was blocked" not in answer.body["message"]:
            answer.checked()
        assert sum(map(len, answer.warnings)) < MOST_WARNING_TEXT, answer.warnings
        return answer


def furnish(cluster: Cluster) -> None:
    cluster.load(THINGS)
    for number in range(len(SUBJECTS)):
        namespace = objects.namespace(f"lowering-{number}")
        namespace["metadata"]["labels"] = {"parity": "odd" if number % 2 else "even"}
        cluster.load(
            namespace, objects.manifest("v1", "ServiceAccount", "default", f"lowering-{number}")
        )
    thing = objects.manifest("lowering.test/v1", "Thing", "a", "default")
    wait_for(lambda: cluster.api.post(thing, dry_run=True).ok, "the CRD")


def compare_next(
    stack: Stack, chance: random.Random, tally: Tally, subjects: list[str] = SUBJECTS
) -> None:
    cluster = stack.cluster
    policies: dict[str, list[Json]] = {}
    writes: list[tuple[Write, list[str]]] = []
    failure_policy = chance.choice(["Fail", "Fail", "Ignore"])
    for number, subject in enumerate(subjects):
        namespace, is_pod_security = f"lowering-{number}", subject == "podSecurity"
        kind = "Pod" if is_pod_security else subject
        count = WITH_POD_SECURITY if is_pod_security else RULES_IN_A_NAMESPACE
        names = [f"lowered-{number}-{it}" for it in range(count)]
        rules = Rules(chance, kind, namespace)
        policies |= {it: rules.policy(it, is_pod_security, failure_policy) for it in names}
        writes += [(it, names) for it in generate_writes(cluster, chance, kind, namespace)]
    documents = [it for each in policies.values() for it in each] + [THINGS] * chance.randint(0, 1)
    stack.run_policies([write(stack.folder / "policies.yaml", documents)])

    stack.register(f"--webhook={POLICIES}")
    interpreted = [interpret(stack, it) for it, _ in writes]
    stack.unregister()

    actions = apply_natives(stack)
    lowered = [it.send(cluster) for it, _ in writes]
    cluster.delete_policies()

    native = {it.split(".")[0] for it in actions}
    for (sent, names), expected, ours in zip(writes, interpreted, lowered, strict=True):
        bindings = NATIVE_WARNING.findall("\n".join(ours.warnings))
        found = {name: actions[name + rest] for name, rest in bindings}
        tally.skipped += len(set(names) - native)
        for name in native.intersection(names):
            tally.cases += 1
            tally.outcomes[expected.get(name, "Allow")] += 1
            # The validations that are generated have no errors, even where those would deny too.
            errors = [
                it
                for it in ours.warnings
                if re.search(f"'{name}[.']", it) and "resulted in error" in it
            ]
            is_written_in_cel = "cel" in policies[name][0]["spec"]["rules"][0]["validate"]
            if found.get(name) != expected.get(name) or (errors and not is_written_in_cel):
                case = {
                    "interpreter": expected.get(name),
                    "native": found.get(name),
                    "errors": errors,
                }
                tally.differences.append(
                    json.dumps(case | {"policy": policies[name], **vars(sent)})
                )
    for sent, _ in writes:
        if sent.method == "DELETE":
            cluster.api.delete(sent.obj)


def interpret(stack: Stack, sent: Write) -> dict[str, str]:
    """The action of each policy that fails in the function.

    The API server calls all of a webhook's entries at once, and passes on only the denial that
    comes first. So the denials are read at the gateway.
    """
    with stack.gateway.record() as calls:
        answer = sent.send(stack.cluster)
    denials = [it.response["status"]["message"] for it in calls if not it.response["allowed"]]
    assert answer.ok == (not denials), answer.body
    warned = FUNCTION_WARNING.findall("\n".join(answer.warnings))
    denied = FUNCTION_DENIAL.findall("\n".join(denials))
    return dict.fromkeys(warned, "Warn") | dict.fromkeys(denied, "Deny")


def generate_writes(
    cluster: Cluster, chance: random.Random, kind: str, namespace: str
) -> list[Write]:
    """It stores the objects that they update and delete."""
    made, writes = Objects(chance), []

    def new(number: int) -> Json:
        own_kind = chance.choice(["Pod", "Pod", "Deployment", "CronJob"]) if kind == "Pod" else kind
        return made.of_kind(
            own_kind, f"{chance.choice('ab')}-{chance.choice('ab')}{number}", namespace
        )

    for number in range(STORED_IN_A_NAMESPACE):
        old = cluster.api.create(new(number))
        writes += [Write(chance.choice(USERS), "PUT", made.update_of(old), old) for _ in range(2)]
        writes.append(Write(chance.choice(USERS), "DELETE", old))
    numbers = range(STORED_IN_A_NAMESPACE, STORED_IN_A_NAMESPACE + CREATED_IN_A_NAMESPACE)
    return writes + [Write(chance.choice(USERS), "POST", new(it)) for it in numbers]


def apply_natives(stack: Stack) -> dict[str, str]:
    """Gives the action that each binding had."""
    before, stack.placement = stack.placement, "auto"
    printed = yaml.load_all(stack.manifests(f"--webhook={POLICIES}"), yaml.CSafeLoader)
    stack.placement, actions = before, {}
    for it in printed:
        if it["kind"] == "ValidatingAdmissionPolicyBinding":
            actions[it["metadata"]["name"]] = it["spec"]["validationActions"][0]
            it["spec"]["validationActions"] = ["Warn"]
        if it["kind"].startswith("ValidatingAdmissionPolicy"):
            stack.cluster.api.create(it)
    stack.cluster.await_policies()
    return actions
