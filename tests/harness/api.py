"""A small client for the Kubernetes API, for set-up and bulk work where kubectl is too slow."""

import http.client
import json
import select
import ssl
import threading
from dataclasses import dataclass
from typing import Any

from .process import LOOPBACK, PATIENCE
from .project import Json


@dataclass(frozen=True)
class Response:
    status: int
    body: Any
    warnings: list[str]

    @property
    def ok(self) -> bool:
        return self.status < 300

    def checked(self) -> Json:
        if not self.ok:
            raise ApiError(self)
        body: Json = self.body
        return body


class ApiError(AssertionError):
    def __init__(self, response: Response) -> None:
        super().__init__(f"the API server answered {response.status}: {response.body}")
        self.response = response


def collection_path(obj: Json) -> str:
    version = obj["apiVersion"]
    prefix = f"/apis/{version}" if "/" in version else f"/api/{version}"
    if namespace := obj["metadata"].get("namespace"):
        prefix += f"/namespaces/{namespace}"
    kind = obj["kind"].lower()
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}{'e' * kind.endswith('s')}s"
    return f"{prefix}/{plural}"


def object_path(obj: Json) -> str:
    return f"{collection_path(obj)}/{obj['metadata']['name']}"


class Api:
    """Keeps one connection per thread. A namespaced object must state its namespace."""

    def __init__(self, port: int, context: ssl.SSLContext, token: str) -> None:
        self._port = port
        self._context = context
        self._token = token
        self._local = threading.local()
        self._identity: dict[str, str] = {}

    def impersonating(self, user: str, group: str = "system:masters") -> "Api":
        other = Api(self._port, self._context, self._token)
        other._local = self._local
        other._identity = {"Impersonate-User": user, "Impersonate-Group": group}
        return other

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        content_type: str = "application/json",
        accept: str = "*/*",
    ) -> Response:
        """Any answer is returned. `body` is sent as JSON, unless it is bytes already."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        connection = self._connection()
        try:
            connection.request(method, path, data, headers | {"Accept": accept} | self._identity)
            reply = connection.getresponse()
            text = reply.read().decode()
        except BaseException:
            connection.close()
            raise
        is_json = "json" in reply.headers.get("Content-Type", "")
        warnings = [w.removeprefix("299 - ") for w in reply.headers.get_all("Warning", [])]
        return Response(reply.status, json.loads(text) if is_json else text, warnings)

    def post(self, obj: Json, dry_run: bool = False) -> Response:
        """Try to create `obj`."""
        return self.request("POST", collection_path(obj) + ("?dryRun=All" if dry_run else ""), obj)

    def create(self, obj: Json) -> Json:
        """Create `obj`, with its `status` too, since no kubelet or operator will write one."""
        stored = self.post(obj).checked()
        if obj.get("status"):
            return self.patch(f"{object_path(stored)}/status", {"status": obj["status"]})
        return stored

    def get(self, what: str | Json) -> Json:
        return self.request("GET", _path(what)).checked()

    def exists(self, what: str | Json) -> bool:
        response = self.request("GET", _path(what))
        return response.status != 404 and bool(response.checked())

    def patch(self, what: str | Json, patch: Json) -> Json:
        return self.request("PATCH", _path(what), patch, "application/merge-patch+json").checked()

    def delete(self, what: str | Json) -> None:
        """Delete an object or a collection, if it is there, with no grace period."""
        response = self.request("DELETE", _path(what), {"gracePeriodSeconds": 0})
        if response.status != 404:
            response.checked()

    def _connection(self) -> http.client.HTTPSConnection:
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPSConnection(
                LOOPBACK, self._port, context=self._context, timeout=PATIENCE
            )
        connection: http.client.HTTPSConnection = self._local.connection
        # An idle connection is readable only once the server has closed it.
        if connection.sock is not None and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection


def _path(what: str | Json) -> str:
    return what if isinstance(what, str) else object_path(what)
