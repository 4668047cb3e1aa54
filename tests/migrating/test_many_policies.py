"""The plan of a deploy with 100 policies."""

from harness import POLICIES, admitctl
from policies.writing import vap, write


def test_the_plan_fits_on_one_screen_unless_the_details_are_asked_for(bare_cluster, tmp_path):
    documents = [it for number in range(100) for it in vap(f"policy-{number}", "true")]
    flags = ["--policies", write(tmp_path / "p.yaml", documents), f"--webhook={POLICIES}"]
    flags += ["--kubeconfig", bare_cluster.admin_kubeconfig, "--dry-run"]

    summary = admitctl("deploy", *flags).stdout
    assert len(summary.splitlines()) <= 24
    assert "run 100 new rules in the API server" in summary
    assert "--details" in summary
    assert admitctl("deploy", *flags, "--details").stdout.count("\nrun policy-") >= 99
