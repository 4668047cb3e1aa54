"""The chart in a real API server, and its Pod as a process. There is no kubelet or kube-proxy."""

import base64
import json
import tempfile
from pathlib import Path

import yaml

from harness import (
    ROOT,
    Cluster,
    Json,
    Process,
    Result,
    admitctl,
    binary,
    free_port,
    run,
    tool,
    wait_for,
)
from harness.process import LOOPBACK, accepts_connections

CHART = ROOT / "infra/chart"
NAME, NAMESPACE = "lambda-admission", "admission"
IMAGE = ("--set", "image.repository=example.com/admitctl")


def helm(folder: Path, kubeconfig: Path, *args: str | Path, values: Json | None = None) -> Result:
    (folder / "values.json").write_text(json.dumps(values or {}))
    given = () if values is None else (NAME, CHART, *IMAGE, "--values", folder / "values.json")
    env = {"HOME": str(folder), "KUBECONFIG": str(kubeconfig)}
    return run(tool("helm"), args[0], *given, *args[1:], "-n", NAMESPACE, env=env, check=False)


def install(*flags: str | Path) -> Json:
    """The values that `admitctl chart-values` prints."""
    values: Json = yaml.safe_load(admitctl("chart-values", *flags).stdout)
    return values


def rendered(folder: Path, values: Json, *flags: str) -> list[Json]:
    result = helm(folder, folder / "none", "template", *flags, values=values)
    assert result.code == 0, result.stderr
    return list(filter(None, yaml.safe_load_all(result.stdout)))


class Release:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster, self.folder, self.port = cluster, folder, free_port()
        self.pod: Process | None = None

    def helm(self, *args: str, values: Json | None = None) -> Result:
        given = None if values is None else values | {"port": self.port}
        result = helm(self.folder, self.cluster.admin_kubeconfig, *args, values=given)
        assert result.code == 0, result.stderr
        self.cluster.await_registrations()
        self.cluster.await_policies()
        return result

    def get(self, kind: str, name: str = NAME) -> Json:
        return self.cluster.kubectl.get(kind, name, "-n", NAMESPACE)

    def upgrade(self, values: Json) -> None:
        """Install or upgrade, and wait until the running Pod has taken it up."""
        reloads = self.pod.output().count("Reloaded the settings") if self.pod else 0
        self.helm("upgrade", "--install", values=values)
        # The API server dials this name in place of the Service's address.
        self._route({"type": "ExternalName", "externalName": "localhost"})
        spec = self.get("deployment")["spec"]["template"]["spec"]
        self._mount(spec)
        if pod := self.pod:
            wait_for(lambda: pod.output().count("Reloaded the settings") > reloads, "a reload")
        else:
            self._start(spec)

    def _route(self, spec: Json) -> None:
        self.cluster.api.patch(self.get("service"), {"spec": spec})

    def _mount(self, spec: Json) -> None:
        """As the kubelet does: links to a folder that is swapped whole."""
        volumes = {it["name"]: it for it in spec["volumes"]}
        for mount in spec["containers"][0]["volumeMounts"]:
            volume, folder = volumes[mount["name"]], Path(f"{self.folder}{mount['mountPath']}")
            if "secret" in volume:
                encoded = self.get("secret", volume["secret"]["secretName"])["data"]
                files = {name: base64.b64decode(it).decode() for name, it in encoded.items()}
            else:
                files = self.get("configmap", volume["configMap"]["name"])["data"]
            folder.mkdir(parents=True, exist_ok=True)
            edition = Path(tempfile.mkdtemp(prefix="..", dir=folder))
            for name, text in files.items():
                (edition / name).write_text(text)
            (folder / "..next").symlink_to(edition.name)
            (folder / "..next").rename(folder / "..data")
            for name in files.keys() - {it.name for it in folder.iterdir()}:
                (folder / name).symlink_to(f"..data/{name}")

    def _start(self, spec: Json) -> None:
        account = spec["serviceAccountName"]
        token = self.cluster.kubectl("create", "token", account, "-n", NAMESPACE).stdout.strip()
        args = [it.replace("=/", f"={self.folder}/") for it in spec["containers"][0]["args"]]
        env = {
            "KUBECONFIG": str(self.cluster.token_kubeconfig(token)),
            "KUBERNETES_SERVICE_HOST": LOOPBACK,
        }
        command = [str(binary("admitctl")), *args, f"--address={LOOPBACK}"]
        self.pod = Process(command, self.folder / "pod.log", env)
        self.pod.wait_until(lambda: accepts_connections(self.port), "the Pod to listen")
