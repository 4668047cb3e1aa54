"""Each test module gets a cluster of its own, so that none depends on what another left."""

import gc
import subprocess
from contextlib import ExitStack

import pytest

from harness import ROOT, Cluster, Function, Stack, run
from harness.process import TUNING

# By default, Go and Python each spend much of a test's time collecting garbage.
TUNING.update(GOGC="800", GOMEMLIMIT="768MiB")
gc.set_threshold(50_000)


# Each module goes to the next free worker. These start first, so that none runs alone at the end.
SLOWEST = [
    "tests/aws/test_build.py",
    "tests/admitctl/test_install.py",
    "tests/background/test_hints.py",
    "tests/aws/test_deploy.py",
    "tests/aws/test_placement.py",
    "tests/policies/test_one_verdict.py",
    "tests/policies/test_placement.py",
    "tests/policies/test_switch.py",
    "tests/rollout/test_guide.py",
    "tests/aws/test_archive.py",
    "tests/aws/test_upgrade.py",
]


def pytest_collection_modifyitems(items):
    ranks = {ROOT / module: rank for rank, module in enumerate(SLOWEST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


def pytest_collection_finish():
    """What moto and the SAM CLI imported stays to the end, so no collection need look at it."""
    gc.freeze()


@pytest.fixture(scope="module")
def bare_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def cluster(bare_cluster):
    """With the shipped CRDs and reader RBAC, and no webhook."""
    bare_cluster.install_project()
    return bare_cluster


@pytest.fixture(scope="module")
def kubectl(cluster):
    return cluster.kubectl


@pytest.fixture(scope="module")
def stack(cluster, tmp_path_factory):
    """The five functions with their default settings, registered with `cluster`."""
    with Stack(cluster, tmp_path_factory.mktemp("stack")) as stack:
        stack.register()
        yield stack


@pytest.fixture(scope="module")
def moto_url():
    # Only the modules that need moto wait for it to be imported.
    from aws.moto_server import moto_server

    with moto_server() as url:
        yield url


@pytest.fixture
def start_function(tmp_path):
    """Takes `Function`'s arguments but the folder. What it starts ends with the test."""
    with ExitStack() as started:
        yield lambda name, **options: started.enter_context(Function(name, tmp_path, **options))


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The archive of `make dist`, unpacked. It has the programs that the other tests run."""
    folder = tmp_path_factory.mktemp("a release")
    make = ["make", "dist", "PROFILE=dev", "CARGO=true", f"DIST={folder}"]
    subprocess.run(make, cwd=ROOT, check=True)
    (archive,) = folder.glob("admitctl-*.tar.gz")
    run("tar", "-xzf", archive, cwd=folder)
    return folder / archive.name.removesuffix(".tar.gz")
