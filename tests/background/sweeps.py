"""Runs sweeps as the worker's own group, under the RBAC that admitctl derives from the rules."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import yaml

from harness import Cluster, Json, Response, admitctl, objects, wait_for
from harness.api import object_path
from harness.process import LOOPBACK
from policies.writing import write

GROUP = "lambda-admission:background"
TOKEN = "the-workers-token"
TOKENS = {TOKEN: ("worker", [GROUP])}
RECORDS = "/api/v1/namespaces/lambda-admission/configmaps"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/lambda-admission/leases"
Tamper = Callable[[str, str, Response], Response]


@dataclass(frozen=True)
class Sweep:
    code: int
    results: list[Json]
    stderr: str

    def objects(self, result: str) -> list[str]:
        return [it["object"] for it in self.results if it["result"] == result]

    def messages(self, result: str) -> str:
        return "\n".join(it["message"] for it in self.results if it["result"] == result)


class Sweeper:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster = cluster
        self.kubeconfig = cluster.token_kubeconfig(TOKEN)
        self._files = (folder / "settings.yaml", folder / "policies.yaml")
        self.flags = ("--settings", self._files[0], "--policies", self._files[1])

    def deploy(self, *policies: Json, **settings: Any) -> None:
        """Take these policies from now on, and grant what they need and no more."""
        write(self._files[0], [settings])
        write(self._files[1], policies)
        only = ("--webhook=policy-background", "--url=https://example.com")
        manifests = yaml.safe_load_all(admitctl("manifests", *only, *self.flags).stdout)
        # The authoriser learns of changes in order, so the ClusterRole goes last, with a marker.
        marker = f"deploy-{self._files[1].stat().st_mtime_ns}"
        for obj in manifests:
            if obj["kind"] == "ClusterRole":
                rule = {"apiGroups": ["test"], "resources": [marker], "verbs": ["get"]}
                cluster_role = {**obj, "rules": [*obj["rules"], rule]}
            elif obj["kind"] == "Namespace":
                self.cluster.api.post(obj)
            elif "Role" in obj["kind"]:
                self._put(obj)
        self._put(cluster_role)
        wait_for(lambda: self.may("get", marker, group="test"), "the worker's RBAC")

    def may(self, verb: str, resource: str, **attributes: str) -> bool:
        """Ask the API server's own authoriser."""
        attributes = {"verb": verb, "resource": resource, **attributes}
        spec = {"groups": [GROUP], "resourceAttributes": attributes}
        review = objects.manifest("authorization.k8s.io/v1", "SubjectAccessReview", "", spec=spec)
        return bool(self.cluster.api.create(review)["status"]["allowed"])

    def sweep(self, *flags: str, code: int = 0, kubeconfig: Path | None = None) -> Sweep:
        cluster = ("--kubeconfig", kubeconfig or self.kubeconfig)
        ran = admitctl("reconcile", "-ojson", *self.flags, *cluster, *flags, check=False)
        assert ran.code == code, ran.stdout + ran.stderr
        return Sweep(ran.code, json.loads(ran.stdout)["results"], ran.stderr)

    def writes_of_a_sweep(self, *flags: str, code: int = 0) -> Sequence[str]:
        """Every request but a read, whether or not it changes anything."""
        writes: list[str] = []

        def note(method: str, path: str, response: Response) -> Response:
            writes.extend([f"{method} {path}"] * (method != "GET"))
            return response

        with self.through(note) as kubeconfig:
            self.sweep(*flags, code=code, kubeconfig=kubeconfig)
        return writes

    @contextmanager
    def through(self, tamper: Tamper) -> Iterator[Path]:
        """A kubeconfig for the worker, whose replies from the API server pass through `tamper`."""
        api = self.cluster.api.impersonating("worker", GROUP)

        class Relay(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            wbufsize = -1

            def relay(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
                content_type = self.headers.get("Content-Type", "application/json")
                accept = self.headers.get("Accept", "application/json")
                reply = api.request(self.command, self.path, body, content_type, accept)
                reply = tamper(self.command, self.path, reply)
                text = json.dumps(reply.body).encode()
                self.send_response_only(reply.status)
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        with Server((LOOPBACK, 0), Relay) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                url = f"http://{LOOPBACK}:{server.server_port}"
                yield self.cluster.write_kubeconfig({"token": TOKEN}, url)
            finally:
                server.shutdown()

    def data(self, name: str, namespace: str = "out", kind: str = "ConfigMap") -> Json | None:
        """That of an object, or None if there is no such object."""
        path = object_path(objects.manifest("v1", kind, name, namespace))
        reply = self.cluster.api.request("GET", path)
        return None if reply.status == 404 else dict(reply.checked().get("data", {}))

    def _put(self, obj: Json) -> None:
        self.cluster.api.request("PUT", object_path(obj), obj).checked()
