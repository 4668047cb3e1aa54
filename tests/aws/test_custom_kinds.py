"""`deploy` ships the schema of a custom kind whose CRD is only in the cluster."""

from harness import MUTATIONS
from mutations.cases import WIDGETS
from mutations.running import stored
from mutations.test_schemas import ids, policy, widget
from policies.writing import write


def test_a_deploy_takes_the_schema_from_the_cluster(account, bare_cluster, tmp_path):
    only = ("--webhook", MUTATIONS)
    account.run("deploy", *only, "--policies", write(tmp_path / "p.yaml", policy()))
    bare_cluster.load(WIDGETS)
    assert ".spec.parts: with no schema" in stored(bare_cluster.api, widget("a", "b"))

    account.run("deploy", *only)
    assert ids(stored(bare_cluster.api, widget("a", "b"))) == ["a", "b", "new"]
