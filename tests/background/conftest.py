import pytest

from background.sweeps import LEASES, RECORDS, TOKENS, Sweeper
from harness import Cluster, objects


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), tokens=TOKENS) as cluster:
        cluster.load(*map(objects.namespace, ["in", "out", "sources"]))
        yield cluster


@pytest.fixture(scope="module")
def api(cluster):
    return cluster.api


@pytest.fixture
def sweeper(cluster, tmp_path):
    """With no record of an earlier test, and no Lease of a server that it killed."""
    cluster.api.delete(LEASES)
    cluster.api.delete(RECORDS)
    return Sweeper(cluster, tmp_path)
