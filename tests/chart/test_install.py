"""One release, from `helm install` to `helm uninstall`. The tests are its steps, in order."""

import ssl
import urllib.request

import pytest

from aws.registrations import is_enforcing, registered
from chart.release import NAME, NAMESPACE, Release, install
from harness import PATHS, ROOT, admitctl, objects, wait_for
from mutations.writing import pod
from policies.writing import config, ingress, vap, write

EXAMPLES = [
    ROOT / f"examples/{it}/policy.yaml"
    for it in ("policies/unique-ingress-host", "policies/no-host-paths", "mutations/team-label")
]
IN_PROD = vap(
    "p", "false", bind={"matchResources": {"namespaceSelector": {"matchLabels": {"team": "a"}}}}
)


@pytest.fixture(scope="module")
def cluster(bare_cluster):
    """With no RBAC or namespace of ours: the chart must bring them."""
    bare_cluster.install("infra/crds/neoset.yaml", "infra/crds/nodemaintenance.yaml")
    return bare_cluster


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    own, team = objects.namespace(NAMESPACE), objects.namespace("team-a")
    own["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    team["metadata"]["labels"] = {"team": "a"}
    cluster.load(own, team, objects.node("worker"))
    release = Release(cluster, tmp_path_factory.mktemp("release"))
    release.upgrade({})
    yield release
    release.pod.stop()


def ctl(cluster, command, *args):
    return admitctl(command, "--kubeconfig", cluster.admin_kubeconfig, *args, check=False)


def test_an_image_is_all_that_it_takes(release, cluster):
    assert sorted(registered(cluster)) == sorted(PATHS) and is_enforcing(cluster)
    assert cluster.api.post(objects.deployment("own", NAMESPACE, None), dry_run=True).ok
    answers = [cluster.api.post(objects.node_maintenance("m", it), True) for it in ("worker", "no")]
    assert answers[0].ok and "no node with name no found" in answers[1].body["message"]
    assert ctl(cluster, "doctor").code == 0


def test_claims_work_with_no_further_step(release, cluster):
    cluster.api.create(objects.node_maintenance("upgrade", "worker"))
    (lease,) = cluster.kubectl.get("leases", "-n", NAME)["items"]
    assert lease["spec"]["holderIdentity"] == "upgrade"


def test_its_pods_are_restricted_probed_and_kept(release, cluster):
    deployment = release.get("deployment")["spec"]
    made = objects.manifest("v1", "Pod", "p", NAMESPACE, spec=deployment["template"]["spec"])
    assert cluster.api.post(made, dry_run=True).ok
    assert "violates PodSecurity" in cluster.api.post(pod("p", NAMESPACE), True).body["message"]
    budget = release.get("pdb")["spec"]
    assert (deployment["replicas"], budget["maxUnavailable"]) == (2, 1)
    assert budget["selector"] == deployment["selector"]
    for probe in ("readinessProbe", "livenessProbe"):
        path = made["spec"]["containers"][0][probe]["httpGet"]["path"]
        url, as_a_kubelet = (
            f"https://127.0.0.1:{release.port}{path}",
            ssl._create_unverified_context(),
        )
        assert urllib.request.urlopen(url, context=as_a_kubelet).status == 200
    account = f"--as=system:serviceaccount:{NAMESPACE}:{NAME}"
    assert cluster.kubectl("auth", "can-i", "get", "secrets", account, check=False).code == 1


def test_an_upgrade_brings_policies_to_the_same_pod_and_certificate(release, cluster, tmp_path):
    def certificate():
        return release.get("secret", f"{NAME}-chart")["data"], release.get("deployment")["spec"]

    before, api = certificate(), cluster.api
    files = [*EXAMPLES, write(tmp_path / "p.yaml", IN_PROD)]
    settings = {"deployment-validate": {"mode": "warn"}, "neoset-mutate": {"enabled": False}}
    given = [f"--policies={it}" for it in files]
    given.append(f"--settings={write(tmp_path / 's.yaml', [settings])}")
    release.upgrade(install(*given))
    assert certificate() == before
    assert not is_enforcing(cluster) and "neoset-mutate" not in registered(cluster)

    api.create(ingress("first", "a.example"))
    assert "has that host already" in api.post(ingress("second", "a.example")).body["message"]
    assert [api.post(config("p", it), dry_run=True).ok for it in ("default", "team-a")] == [
        True,
        False,
    ]
    assert api.post(pod("web", "team-a"), True).checked()["metadata"]["labels"]["team"] == "a"
    assert "team" not in api.post(pod(), True).checked()["metadata"]["labels"]
    deployment = objects.deployment("web")
    deployment["spec"]["template"]["spec"]["volumes"] = [{"name": "v", "hostPath": {"path": "/"}}]
    assert "hostPath" in api.post(deployment, dry_run=True).body["message"]

    assert [ctl(cluster, it, *given).code for it in ("status", "doctor")] == [0, 0]
    assert ctl(cluster, "status", *given[1:]).code == 1

    cluster.kubectl("delete", "clusterrolebinding", f"{NAME}-serve")
    third = ingress("third", "b.example")
    wait_for(lambda: "try again" in str(api.post(third, True).body), "a failed lookup")


def test_what_is_disabled_stays_so_through_an_upgrade(release, cluster):
    assert ctl(cluster, "disable", "--watch=0").code == 0
    release.upgrade({"settings": {"language": "zh"}})
    assert not is_enforcing(cluster)
    ctl(cluster, "enable")
    assert is_enforcing(cluster)


def test_an_uninstall_leaves_no_registration(release, cluster):
    release.pod.stop()
    assert not cluster.api.post(objects.deployment("web"), dry_run=True).ok
    assert cluster.api.post(objects.deployment("own", NAMESPACE), dry_run=True).ok
    release.helm("uninstall", NAME)
    assert registered(cluster) == {} and not is_enforcing(cluster)
    assert cluster.kubectl.get("namespace", NAME)["status"]["phase"] == "Active"
