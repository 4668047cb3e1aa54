"""Stores what a release's binaries do, for the tests to hold later builds to.

    ADMISSION_BINARIES=FOLDER python -m promises.capture

The settings, manifests and events beside the results are its inputs. Run it only on the binaries
of the release that the folder is named after.
"""

import json
import shutil
import tempfile
from pathlib import Path

from admitctl.server import Server
from harness import PATHS, Cluster, Function, Json, Stack, admitctl, objects
from harness.stack import CONFIGURATIONS
from promises import observe
from promises.observe import RELEASE

OFFLINE = [
    "--version",
    "no-such-command",
    "check manifests/good-deployment.yaml manifests/good-neoset.yaml",
    "check manifests/bad-deployment.yaml",
    "check manifests/bad-deployment.yaml --old manifests/bad-deployment.yaml",
    "check manifests/bad-deployment.yaml --webhook neoset-validate",
    "check manifests/absent.yaml",
    "check manifests/good-neoset.yaml --settings manifests/good-neoset.yaml",
    "check -o json manifests",
    "check -o junit manifests",
    "check -o sarif manifests",
    "replay events",
    "replay -o json events/deployment-validate",
    "replay events --settings settings/every-key.json",
    "replay events --settings settings/example.yaml --compare settings/every-key.json",
    "replay absent",
    f"manifests --url {observe.URL} --path-secret-placeholder",
    "manifests --service admission/admitctl:8443 --inject-ca-from admission/admitctl --openshift",
    "manifests --url http://admission.example.com",
    "schema",
    "completions bash",
]
WITH_NO_WEBHOOKS = [
    "audit -o json",
    "audit -o junit",
    "audit -o sarif",
    "audit -o policy-report",
    "audit --namespace kube-public",
    "audit --suggest-exemptions",
    "audit --context absent",
    "doctor",
    "disable",
    "enable",
]


def store(name: str, document: object) -> None:
    (RELEASE / name).write_text(json.dumps(document, indent=1, ensure_ascii=False) + "\n")


def portable(obj: Json) -> Json:
    """Without what belongs to the cluster that it was read from."""
    local = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
    metadata = {key: value for key, value in obj["metadata"].items() if key not in local}
    metadata.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    return obj | {"metadata": metadata}


def registrations(stack: Stack) -> Json:
    items = stack.cluster.kubectl.get(",".join(x.rpartition("/")[2] for x in CONFIGURATIONS))
    found = [portable(item) for item in items["items"]]
    for configuration in found:
        (webhook,) = configuration["webhooks"]
        url = webhook["clientConfig"]["url"].replace(stack.gateway.url, observe.URL)
        webhook["clientConfig"] = {"url": url}
    return {"items": found}


def capture_recording(folder: Path) -> None:
    shutil.rmtree(RELEASE / "recording", ignore_errors=True)
    with Server(folder, "--record", RELEASE / "recording") as server:
        server.review(PATHS["deployment-mutate"], objects.review(objects.deployment("web")))
        review = objects.review(objects.neoset("db", replicas=101))
        server.review(PATHS["neoset-validate"], review)


def capture_claim(cluster: Cluster, folder: Path) -> None:
    cluster.load(objects.node("worker"))
    env = {"KUBECONFIG": cluster.admin_kubeconfig}
    with Function("nodemaintenance-validate", folder, observe.CLAIMS, env) as function:
        function.review(objects.review(objects.node_maintenance("first", "worker")))
    (lease,) = cluster.kubectl.get("leases", "--namespace", "lambda-admission")["items"]
    store("claim.json", portable(lease))


def main(folder: Path) -> None:
    store("options.json", {command: observe.options(command) for command in observe.commands()})
    store("offline.json", {line: observe.outcome(line) for line in OFFLINE})
    store("log.json", {"keys": observe.log_keys(folder)})
    capture_recording(folder)
    with Cluster(folder) as cluster, Stack(cluster, folder) as stack:
        cluster.install_project()
        observe.load_violators(cluster)
        store("online.json", {line: observe.outcome(line, cluster) for line in WITH_NO_WEBHOOKS})
        admin = ("--kubeconfig", cluster.admin_kubeconfig)
        suggested = admitctl("audit", "--suggest-exemptions", *admin, check=False)
        (RELEASE / "settings/suggested.yaml").write_text(suggested.stdout)
        files = [f"settings/{file.name}" for file in sorted(RELEASE.glob("settings/*"))]
        store("verdicts.json", {file: observe.verdicts(file) for file in files})
        capture_claim(cluster, folder)
        stack.register()
        store("stamped.json", portable(cluster.api.create(objects.deployment("stamped"))))
        store("registered.json", registrations(stack))
        admitctl("disable", "--watch=0", *admin)
        store("disabled.json", registrations(stack))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
