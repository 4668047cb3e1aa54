"""On a cluster that has only the reader's RBAC, `admitctl manifests` brings what claims need."""

import pytest

from harness import objects


@pytest.fixture(scope="module")
def cluster(bare_cluster):
    crds = ("infra/crds/neoset.yaml", "infra/crds/nodemaintenance.yaml")
    bare_cluster.install(*crds, "infra/rbac/reader.yaml")
    return bare_cluster


def test_a_create_takes_a_claim_and_its_duplicate_is_still_named(api, kubectl):
    api.create(objects.node("worker"))
    api.create(objects.node_maintenance("first", "worker"))

    (lease,) = kubectl.get("leases", "-n", "lambda-admission")["items"]
    assert lease["spec"]["holderIdentity"] == "first"
    second = api.post(objects.node_maintenance("second", "worker"))
    assert "a NodeMaintenance for node worker already exists" in second.body["message"]
