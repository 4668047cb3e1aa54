"""Each test module gets a cluster of its own, so that none depends on what another left."""

import subprocess
from contextlib import ExitStack

import pytest

from harness import ROOT, Cluster, Function, Stack, run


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
