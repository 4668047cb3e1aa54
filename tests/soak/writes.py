"""A write whose verdict is known beforehand."""

import http.client
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import Api, Json, Response
from harness.api import collection_path, object_path


@dataclass(frozen=True)
class Write:
    method: str
    path: str
    body: Json | None = None
    denial: str | None = None

    def send(self, api: Api) -> Response:
        media = "application/merge-patch+json" if self.method == "PATCH" else "application/json"
        try:
            return api.request(self.method, self.path, self.body, media)
        except (OSError, http.client.HTTPException) as error:
            return Response(503, {"message": repr(error)}, [])

    def outcome(self, response: Response) -> str:
        """`allowed` or `denied` as expected, `wrong`, or `failed closed` with no verdict."""
        if response.ok:
            return "wrong" if self.denial else "allowed"
        text = response.body["message"] if isinstance(response.body, dict) else response.body
        # Stories run side by side, and the control plane has one claim for them all.
        # They also share the node whose maintenance is always denied.
        is_for_shared_node = self.denial and "has just claimed this node" in text
        if "has just claimed the control plane" in text or is_for_shared_node:
            return "denied"
        if not re.search("denied (the )?request", text) or "please try again" in text:
            return "failed closed"
        return "denied" if self.denial and self.denial in text else "wrong"


# The writes of one object's life, given its name.
Story = Callable[[str, random.Random], Iterator[Write]]


def create(obj: Json, denial: str | None = None, query: str = "") -> Write:
    return Write("POST", collection_path(obj) + query, obj, denial)


def edit(obj: Json, spec: Json, denial: str | None = None, subresource: str = "") -> Write:
    return Write("PATCH", object_path(obj) + subresource, {"spec": spec}, denial)


def delete(obj: Json) -> Write:
    return Write("DELETE", object_path(obj))
