"""`disable --policy`, for a policy that the chart's Pods run."""

from chart.release import NAMESPACE, Release, install
from harness import admitctl, objects
from policies.writing import config, vap, write


def test_one_policy_stops_through_an_upgrade_and_an_outage(cluster, tmp_path):
    def ctl(*args):
        result = admitctl(*args, "--kubeconfig", cluster.admin_kubeconfig)
        cluster.await_registrations()
        return result

    def refusal(obj):
        answer = cluster.api.post(obj, dry_run=True)
        return "" if answer.ok else answer.body["message"]

    everywhere = vap(
        "p.example", {"expression": "false", "message": "p says no"}, match={"objectSelector": {}}
    )
    documents = [*everywhere, *vap("q", {"expression": "false", "message": "q says no"})]

    def values(**settings):
        file = write(tmp_path / "s.yaml", [settings | {"placement": "function"}])
        return install("--settings", file, "--policies", write(tmp_path / "p.yaml", documents))

    cluster.load(objects.namespace(NAMESPACE))
    release = Release(cluster, tmp_path)
    release.upgrade(values())
    try:
        assert "p says no" in refusal(config("other"))
        ctl("disable", "--policy=p.example", "--watch=0")
        release.upgrade(values(language="en"))
        assert refusal(config("other")) == ""
        assert "q says no" in refusal(config("q")) and "p says no" not in refusal(config("q"))
    finally:
        release.pod.stop()
    assert refusal(config("other")) == ""
    assert "failed calling webhook" in refusal(config("q"))
    ctl("enable", "--policy=p.example", "--force")
    assert "failed calling webhook" in refusal(config("other"))
