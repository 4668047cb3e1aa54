"""crane's registry on loopback, behind a front that counts, delays and fails its requests."""

import hashlib
import http.client
import json
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import Json, Process, free_port, tool
from harness.process import LOOPBACK, accepts_connections

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@dataclass(frozen=True)
class Image:
    host: str
    repository: str
    digest: str
    tag: str = "v1"

    @property
    def tagged(self) -> str:
        return f"{self.host}/{self.repository}:{self.tag}"

    @property
    def pinned(self) -> str:
        return f"{self.tagged}@{self.digest}"

    @property
    def by_digest(self) -> str:
        return f"{self.host}/{self.repository}@{self.digest}"

    @property
    def referrers_tag(self) -> str:
        """With `.sig` or `.att`, it is the tag of the old layout."""
        return self.digest.replace(":", "-")


class Registry(ThreadingHTTPServer):
    """Use it as a context manager. `host` is the front, and its own methods go past that.

    With `tls`, the front also plays an HTTPS proxy that leads every host to itself.
    """

    request_queue_size = 128

    def __init__(self, folder: Path) -> None:
        super().__init__((LOOPBACK, 0), _Front)
        self.folder = folder
        self.host = f"{LOOPBACK}:{self.server_port}"
        self.requests: list[str] = []
        self.delay = 0.0
        self.failure: int | None = None
        self.authorization: str | None = None
        self.tls: ssl.SSLContext | None = None
        self._port = free_port()

    def __enter__(self) -> "Registry":
        command = [str(tool("crane")), "registry", "serve", f"--address={LOOPBACK}:{self._port}"]
        self._crane = Process(command, self.folder / "crane.log")
        self._crane.wait_until(lambda: accepts_connections(self._port), "crane's registry")
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        self._crane.stop()

    def handle_error(self, *_: object) -> None:
        """A client that has been killed is no error."""

    @contextmanager
    def behaving(self, **attributes: object) -> Iterator[None]:
        before = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(before)

    def send(
        self, method: str, path: str, body: bytes = b"", headers: Mapping[str, str] | None = None
    ) -> tuple[http.client.HTTPResponse, bytes]:
        with closing(http.client.HTTPConnection(LOOPBACK, self._port)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response, response.read()

    def read(self, repository: str, resource: str) -> Any:
        response, body = self.send("GET", f"/v2/{repository}/{resource}")
        assert response.status == 200, body
        return json.loads(body)

    def put_blob(self, repository: str, media_type: str, content: bytes) -> Json:
        digest = digest_of(content)
        path = f"/v2/{repository}/blobs/uploads/?digest={digest}"
        assert self.send("POST", path, content)[0].status == 201
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    def put_manifest(self, repository: str, tag: str, manifest: Json) -> Json:
        content, media_type = json.dumps(manifest).encode(), manifest["mediaType"]
        path = f"/v2/{repository}/manifests/{tag or digest_of(content)}"
        assert self.send("PUT", path, content, {"Content-Type": media_type})[0].status == 201
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

    def put_layers(self, repository: str, tag: str, layers: list[Json], **config: Any) -> Json:
        content = json.dumps({"rootfs": {"type": "layers", "diff_ids": []}} | config).encode()
        blob = self.put_blob(repository, "application/vnd.oci.image.config.v1+json", content)
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": blob, "layers": layers}
        return self.put_manifest(repository, tag, manifest)

    def put_index(self, repository: str, tag: str, manifests: list[Json]) -> Json:
        index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}
        return self.put_manifest(repository, tag, index)

    def push(self, repository: str, tag: str = "v1", **config: Any) -> Image:
        """An image with no layers, and a digest that no other name gives."""
        pushed = self.put_layers(repository, tag, [], author=f"{repository}:{tag}", config=config)
        return Image(self.host, repository, pushed["digest"], tag)

    def push_index(self, repository: str) -> Image:
        """A multi-platform image, whose configurations have their architecture as the user."""
        manifests = [
            self.put_layers(repository, "", [], author=repository, config={"User": architecture})
            | {"platform": {"os": "linux", "architecture": architecture}}
            for architecture in ("arm64", "amd64")
        ]
        return Image(self.host, repository, self.put_index(repository, "v1", manifests)["digest"])

    def retag(self, image: Image, tag: str) -> None:
        manifest = self.read(image.repository, f"manifests/{image.digest}")
        assert self.put_manifest(image.repository, tag, manifest)["digest"] == image.digest


class _Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Registry

    def forward(self) -> None:
        front = self.server
        front.requests.append(f"{self.command} {self.path}")
        time.sleep(front.delay)
        content = self._body()
        if front.failure:
            self._reply(front.failure, {"Content-Length": "0"})
        elif front.authorization not in (None, self.headers["Authorization"]):
            self._reply(401, {"Content-Length": "0", "WWW-Authenticate": 'Basic realm="test"'})
        else:
            headers = {k: v for k, v in self.headers.items() if k.startswith(("Content-", "Acc"))}
            response, body = front.send(self.command, self.path, content, headers)
            headers = {k: v for k, v in response.getheaders() if k != "Transfer-Encoding"}
            self._reply(response.status, {"Content-Length": str(len(body))} | headers, body)

    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = forward

    def do_CONNECT(self) -> None:
        if self.server.tls is None:
            self._reply(403, {"Content-Length": "0"})
            return
        self._reply(200, {})
        self.request = self.server.tls.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False

    def _body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _reply(self, status: int, headers: Mapping[str, str], body: bytes = b"") -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
