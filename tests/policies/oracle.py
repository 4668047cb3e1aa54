"""Makes the same requests under the API server's own policies, and then under the function's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from harness import POLICIES, Api, Json, Response, Stack, wait_for

from .writing import KUBERNETES, config, vap, write

Request = Callable[[Api], Response]
PREFIX = "ValidatingAdmissionPolicy '"


@dataclass(frozen=True)
class Answer:
    code: int
    denial: str
    warnings: list[str]

    @staticmethod
    def of(response: Response) -> "Answer":
        """Without the words in front of a denial, which name the object or the webhook."""
        message = "" if response.ok else response.body["message"]
        return Answer(
            response.status, message[max(message.find(PREFIX), 0) :], sorted(response.warnings)
        )


def create(obj: Json) -> Request:
    return lambda api: api.post(obj, dry_run=True)


def ask_both(
    stack: Stack, documents: list[Json], requests: Mapping[str, Request]
) -> dict[str, tuple[Answer, Answer]]:
    """Each request's answer from the API server, and from the function."""
    api = stack.cluster.api
    stack.unregister()
    # Policies take effect in order, and one with a parameter only once those have been read.
    reference = {"name": "last", "namespace": "default", "parameterNotFoundAction": "Allow"}
    last = vap(
        "last",
        "false",
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        bind={"paramRef": reference},
    )
    for document in [*documents, *last, config("last")]:
        api.create(document)

    def is_in_force() -> bool:
        return "failed expression" in str(api.post(config("last"), dry_run=True).body)

    wait_for(is_in_force, "the policies to take effect")
    theirs = {name: Answer.of(request(api)) for name, request in requests.items()}

    for document in [*documents, *last]:
        if document["apiVersion"] == KUBERNETES:
            api.delete(document)
    wait_for(lambda: not is_in_force(), "the policies to go")
    stack.run_policies([write(stack.folder / "policies.yaml", documents)])
    stack.register("--webhook", POLICIES)
    return {name: (theirs[name], Answer.of(request(api))) for name, request in requests.items()}
