import pytest

from aws.account import Account
from aws.registrations import COLLECTIONS


@pytest.fixture
def account(bare_cluster, moto_url, tmp_path):
    """An account with no stack, and a cluster with no webhook and no Deployment."""
    for collection in [*COLLECTIONS, "/apis/apps/v1/namespaces/default/deployments"]:
        bare_cluster.api.delete(collection)
    bare_cluster.await_registrations()
    with Account(bare_cluster, moto_url, tmp_path) as account:
        yield account
