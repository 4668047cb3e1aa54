"""etcd, kube-apiserver and, on request, kube-controller-manager. There is no kubelet."""

import base64
import http.client
import itertools
import json
import secrets
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from . import objects
from .api import Api
from .kubectl import Kubectl
from .pki import Authority
from .process import LOOPBACK, Process, accepts_connections, cpu_seconds, free_port, wait_for
from .project import ROOT, Json, tool

READERS = "lambda-admission:readers"
# Not the disruption or node controllers: tests write PDB and pod statuses themselves.
CONTROLLERS = ("deployment", "replicaset", "garbagecollector", "namespace")


class Cluster:
    """A control plane whose data, keys and logs are in `folder`. Use it as a context manager.

    `flags` go to kube-apiserver. `tokens` maps further bearer tokens to a user and its groups.
    """

    def __init__(
        self,
        folder: Path,
        flags: Sequence[str] = (),
        tokens: Mapping[str, tuple[str, Sequence[str]]] | None = None,
        apiserver: str = "kube-apiserver",
    ) -> None:
        self.folder = folder
        self._apiserver = apiserver
        self.flags = list(flags)
        self.ca = Authority(folder / "pki", "cluster-ca")
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.admin_token = secrets.token_hex(16)
        self.reader_token = secrets.token_hex(16)
        self._tokens: dict[str, tuple[str, Sequence[str]]] = {
            self.admin_token: ("admin", ["system:masters"]),
            self.reader_token: ("reader", [READERS]),
            **(tokens or {}),
        }
        self._etcd_port = free_port()
        self._processes: dict[str, Process] = {}
        self._serials = itertools.count(1)
        self._serving = self.ca.server()
        self._service_accounts = self.ca.client("service-accounts")
        self.api = Api(self.port, self.ca.client_context(), self.admin_token)
        self.admin_kubeconfig = self.token_kubeconfig(self.admin_token)
        self.reader_kubeconfig = self.token_kubeconfig(self.reader_token)
        self.kubectl = Kubectl(self.admin_kubeconfig)

    def __enter__(self) -> "Cluster":
        try:
            self._start_etcd()
            self.start_apiserver()
            for name in ("default", "kube-system", "kube-public", "kube-node-lease"):
                self._await_object(f"/api/v1/namespaces/{name}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._processes:
            self._processes.popitem()[1].stop()
        # It takes 128 MB even when it is empty, and the tests start about a hundred clusters.
        shutil.rmtree(self.folder / "etcd", ignore_errors=True)

    def start_apiserver(self) -> None:
        token_file = self.folder / "tokens.csv"
        rows = (f'{t},{user},{user},"{",".join(g)}"\n' for t, (user, g) in self._tokens.items())
        token_file.write_text("".join(rows))
        process = self._spawn(
            "kube-apiserver",
            "--allow-privileged",
            f"--etcd-servers=http://{LOOPBACK}:{self._etcd_port}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--tls-cert-file={self._serving.cert}",
            f"--tls-private-key-file={self._serving.key}",
            f"--client-ca-file={self.ca.cert}",
            f"--token-auth-file={token_file}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self._service_accounts.cert}",
            f"--service-account-signing-key-file={self._service_accounts.key}",
            "--disable-admission-plugins=ServiceAccount",
            *self.flags,
        )
        process.wait_until(self._is_ready, "kube-apiserver to be ready")

    def stop_apiserver(self) -> None:
        """Kill it. etcd keeps the data, and `start_apiserver` takes the same port."""
        self._processes.pop("kube-apiserver").stop()

    def restart_apiserver(self) -> None:
        self.stop_apiserver()
        self.start_apiserver()

    def cpu_seconds(self) -> float:
        """kube-apiserver's."""
        return cpu_seconds(self._processes["kube-apiserver"].pid)

    def start_controllers(
        self, controllers: Sequence[str] = CONTROLLERS, with_service_accounts: bool = False
    ) -> None:
        """Install CRDs first: the garbage collector looks for new kinds only every 30 s.

        Each controller is its own service account, or else all are kube-controller-manager's user.
        """
        kubeconfig = self.kubeconfig("system:kube-controller-manager", ["system:masters"])
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={kubeconfig}",
            f"--use-service-account-credentials={with_service_accounts}",
            f"--controllers={','.join(controllers)}",
            f"--service-account-private-key-file={self._service_accounts.key}",
            "--leader-elect=false",
            f"--bind-address={LOOPBACK}",
            "--secure-port=0",
        )

    def install(self, *files: str | Path) -> None:
        """Create the objects in these YAML files. A relative path starts at the repository."""
        for file in files:
            self.load(*filter(None, yaml.safe_load_all((ROOT / file).read_text())))

    def load(self, *objects: Json) -> None:
        """Create these objects, with their statuses, and wait until any CRD is served."""
        for obj in objects:
            self.api.create(obj)
            if obj["kind"] == "CustomResourceDefinition":
                spec = obj["spec"]
                version = spec["versions"][0]["name"]
                self._await_object(f"/apis/{spec['group']}/{version}/{spec['names']['plural']}")
                self._await_object(f"/apis/{spec['group']}/{version}")

    def install_project(self) -> None:
        """The shipped CRDs, and the RBAC that every cluster needs."""
        self.install("infra/crds/neoset.yaml", "infra/crds/nodemaintenance.yaml")
        self.install("infra/rbac/reader.yaml", "infra/rbac/claims.yaml")
        leases = {"group": "coordination.k8s.io", "resource": "leases"}
        self.await_permission(True, verb="update", namespace="lambda-admission", **leases)
        self.await_permission(
            verb="list", group="nodemaintenance.medik8s.io", resource="nodemaintenances"
        )

    def await_permission(self, allowed: bool = True, **attributes: str) -> None:
        """Wait until RBAC changes have reached the authorizer, for the readers' group."""
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "metadata": {},
            "spec": {"groups": [READERS], "resourceAttributes": attributes},
        }
        wait_for(lambda: self.api.create(review)["status"]["allowed"] == allowed, str(attributes))

    def await_registrations(self) -> None:
        """Wait until the API server acts on every change made to webhook configurations so far.

        It learns of them in order, so once a marker written now takes effect, the rest have.
        The marker's condition cannot be evaluated, which refuses a request with no call made.
        """
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            self._await_marker(kind, f"marker{secrets.token_hex(6)}")

    def await_policies(self) -> None:
        """The same, for ValidatingAdmissionPolicies and their bindings."""
        name = f"marker{secrets.token_hex(6)}"
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["configmaps"],
            "resourceNames": [name],
        }
        policy = {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "false"}],
        }
        specs = {"": policy, "Binding": {"policyName": name, "validationActions": ["Warn"]}}
        markers = [
            objects.manifest(
                "admissionregistration.k8s.io/v1", f"ValidatingAdmissionPolicy{it}", name, spec=spec
            )
            for it, spec in specs.items()
        ]
        for marker in markers:
            self.api.create(marker)
        write = objects.manifest("v1", "ConfigMap", name, "kube-system")
        wait_for(lambda: name in str(self.api.post(write, dry_run=True).warnings), "the policies")
        for marker in markers:
            self.api.delete(marker)

    def delete_policies(self) -> None:
        for plural in ("validatingadmissionpolicybindings", "validatingadmissionpolicies"):
            self.api.delete(f"/apis/admissionregistration.k8s.io/v1/{plural}")
        self.await_policies()

    def kubeconfig(self, user: str, groups: Sequence[str] = ()) -> Path:
        """A kubeconfig with a client certificate."""
        pair = self.ca.client(user, groups)
        credentials = {
            "client-certificate-data": _b64(pair.cert),
            "client-key-data": _b64(pair.key),
        }
        return self.write_kubeconfig(credentials)

    def token_kubeconfig(self, token: str) -> Path:
        return self.write_kubeconfig({"token": token})

    def write_kubeconfig(self, user: Json, server: str | None = None) -> Path:
        """A self-contained kubeconfig with this `user` stanza, as JSON."""
        cluster = {"server": server or self.url, "certificate-authority-data": _b64(self.ca.cert)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        path = self.folder / f"kubeconfig-{next(self._serials)}"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def _start_etcd(self) -> None:
        clients = f"http://{LOOPBACK}:{self._etcd_port}"
        peers = f"http://{LOOPBACK}:{free_port()}"
        process = self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
        )
        process.wait_until(lambda: accepts_connections(self._etcd_port), "etcd to listen")

    def _spawn(self, name: str, *flags: str) -> Process:
        program = tool(self._apiserver if name == "kube-apiserver" else name)
        self._processes[name] = Process([program, *flags], self.folder / f"{name}.log")
        return self._processes[name]

    def _is_ready(self) -> bool:
        try:
            return self.api.request("GET", "/readyz").ok
        except (OSError, http.client.HTTPException):
            return False

    def _await_object(self, path: str) -> None:
        wait_for(lambda: self.api.request("GET", path).ok, path)

    def _await_marker(self, kind: str, name: str) -> None:
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["configmaps"],
        }
        webhook = {
            "name": "marker.harness.test",
            "clientConfig": {"url": self.url},
            "rules": [rule],
            "objectSelector": {"matchLabels": {"marker": name}},
            "matchConditions": [{"name": "marker", "expression": f"object.{name} == 1"}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        marker = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": name},
            "webhooks": [webhook],
        }
        metadata = {"name": "probe", "namespace": "default", "labels": {"marker": name}}
        probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        self.api.create(marker)
        wait_for(lambda: not self.api.post(probe, dry_run=True).ok, f"{kind}s to take effect")
        self.api.delete(marker)


def _b64(file: Path) -> str:
    return base64.b64encode(file.read_bytes()).decode()
