import pytest

from images.cosign import Cosign
from images.registry import Registry


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(scope="module")
def cosign(tmp_path_factory):
    return Cosign(tmp_path_factory.mktemp("cosign"))


@pytest.fixture(scope="module")
def key(cosign):
    return cosign.key()


@pytest.fixture(scope="module")
def pattern(registry):
    return f"{registry.host}/*"
