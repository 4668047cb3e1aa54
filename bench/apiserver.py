"""What a `create` takes through the real API server, with each way of enforcing the same rule."""

import base64
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import PATHS, Cluster, Function, Gateway, Json, Process, free_port, objects, wait_for
from harness.process import LOOPBACK, accepts_connections

from .programs import BUILT_IN_RULES, PEERS, opa_command, opa_path
from .samples import figure, percentile, spread, table

FUNCTION = "deployment-validate"
# Each has a namespace of its own, so that they can take turns in one cluster.
CONTENDERS = {
    "none": "No check",
    "policy": "ValidatingAdmissionPolicy",
    "serve": "Ours, as `admitctl serve`",
    "opa": "OPA",
    "lambda": "Ours, as the Lambda binary behind AWS's emulator and a gateway written in Python",
}


def registration(namespace: str, url: str, ca: Path) -> Json:
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]}
    webhook = {
        "name": f"{namespace}.bench.test",
        "clientConfig": {"url": url, "caBundle": base64.b64encode(ca.read_bytes()).decode()},
        "rules": [{**rule, "operations": ["CREATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    group, kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    return objects.manifest(group, kind, namespace, webhooks=[webhook])


def start_contenders(binaries: Path, cluster: Cluster, running: ExitStack) -> None:
    folder = cluster.folder
    function = running.enter_context(Function(FUNCTION, folder, program=binaries / FUNCTION))
    gateway = running.enter_context(Gateway(folder, {FUNCTION: function}))
    cert, key = gateway.certificate.cert, gateway.certificate.key
    serve_port, opa_port = free_port(), free_port()
    serve: list[str | Path] = [binaries / "admitctl", "serve", f"--webhook={FUNCTION}"]
    serve += [f"--address={LOOPBACK}", f"--port={serve_port}", f"--cert={cert}", f"--key={key}"]
    opa = opa_command(
        opa_port, f"--tls-cert-file={cert}", f"--tls-private-key-file={key}", BUILT_IN_RULES
    )
    for port, command in ((serve_port, serve), (opa_port, opa)):
        server = running.enter_context(Process(command, folder / f"{port}.log"))
        server.wait_until(partial(accepts_connections, port), f"{server.name} to listen")

    urls = {
        "serve": f"https://{LOOPBACK}:{serve_port}{PATHS[FUNCTION]}",
        "opa": f"https://{LOOPBACK}:{opa_port}{opa_path(FUNCTION)}",
        "lambda": gateway.url + PATHS[FUNCTION],
    }
    cluster.load(*map(objects.namespace, CONTENDERS))
    cluster.load(*(registration(name, url, gateway.ca.cert) for name, url in urls.items()))
    cluster.install(PEERS / "policy.yaml")


def denies_a_violator(cluster: Cluster, namespace: str) -> bool:
    violator = objects.deployment("bad", namespace, run_as_non_root=None)
    return "need to set RunAsNonRoot" in str(cluster.api.post(violator, dry_run=True).body)


def measure(binaries: Path, folder: Path, creates: int) -> str:
    times: dict[str, list[float]] = {namespace: [] for namespace in CONTENDERS}
    with Cluster(folder) as cluster, ExitStack() as running:
        start_contenders(binaries, cluster, running)
        for namespace in CONTENDERS.keys() - {"none"}:
            wait_for(partial(denies_a_violator, cluster, namespace), f"{namespace} to deny")
        assert not denies_a_violator(cluster, "none")
        for serial in range(creates):
            for namespace, samples in times.items():
                started = time.perf_counter()
                cluster.api.create(objects.deployment(f"app-{serial}", namespace))
                samples.append((time.perf_counter() - started) * 1e3)
    rows = [
        [CONTENDERS[namespace], spread(samples), figure(percentile(samples, 0.99))]
        for namespace, samples in times.items()
    ]
    return table(["Check", "Create, ms", "p99, ms"], rows)
