"""Stores what a release's `deploy` and `disable` leave in a cluster, for `aws/test_upgrade.py`.

    ADMISSION_BINARIES=FOLDER python -m promises.capture_cluster

`policies/` and `settings.yaml` beside the result are its inputs. Run it only on the binaries of
the release that the folder is named after.
"""

import json
import tempfile
from pathlib import Path

from aws.account import Account
from aws.moto_server import moto_server
from harness import MUTATIONS, POLICIES, Cluster, Json, admitctl, objects
from mutations.writing import FLAGS
from promises.capture import portable
from promises.observe import URL

RELEASE = Path(__file__).parent / "release-0.1.0"
FILES = ("--settings", RELEASE / "settings.yaml", "--policies", RELEASE / "policies")
WEBHOOKS = ("--webhook", f"{MUTATIONS},{POLICIES},deployment-validate")
# In an order in which they can be made again.
KINDS = [
    "customresourcedefinitions",
    "quotas.example.com",
    "configmaps",
    "mutatingadmissionpolicies",
    "mutatingadmissionpolicybindings",
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
    "mutatingwebhookconfigurations",
    "validatingwebhookconfigurations",
]


def installed(cluster: Cluster) -> list[Json]:
    """All that has our label."""
    selector = "-lapp.kubernetes.io/name=lambda-admission"
    found = cluster.kubectl.get(",".join(KINDS), "--all-namespaces", selector)["items"]
    return [{key: it for key, it in portable(obj).items() if key != "status"} for obj in found]


def main(folder: Path) -> None:
    with (
        moto_server() as moto_url,
        Cluster(folder, FLAGS) as cluster,
        Account(cluster, moto_url, folder) as account,
    ):
        cluster.load(objects.namespace("legacy"))
        account.run("deploy", *WEBHOOKS, *FILES, "--yes")
        admin = ("--kubeconfig", cluster.admin_kubeconfig)
        admitctl("disable", "--watch=0", "--policy=paused", *admin)
        admitctl("disable", "--watch=0", "--webhook=deployment-validate", *admin)
        found = installed(cluster)
        for entry in (entry for it in found for entry in it.get("webhooks", [])):
            without_secret = entry["clientConfig"]["url"].rpartition("/")[0]
            entry["clientConfig"] = {"url": without_secret.replace(account.gateway.url, URL)}
        (RELEASE / "cluster.json").write_text(json.dumps({"items": found}, indent=1) + "\n")
        for function in (MUTATIONS, POLICIES):
            (RELEASE / f"{function}.bundle.json").write_text(account.bundle(function))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
