import pytest

from harness import Cluster, Stack
from mutations.writing import FLAGS


@pytest.fixture(scope="module")
def bare_cluster(tmp_path_factory):
    """It runs MutatingAdmissionPolicies by itself."""
    with Cluster(tmp_path_factory.mktemp("cluster"), FLAGS) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def stack(bare_cluster, tmp_path_factory):
    """With nothing registered."""
    with Stack(bare_cluster, tmp_path_factory.mktemp("stack")) as stack:
        yield stack
