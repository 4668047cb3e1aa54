import pytest

from cluster.eks import Eks, ca_data, role_user
from cluster.reviews import FUNCTION
from harness import events, objects, openshift


@pytest.fixture(scope="module")
def eks_cluster(tmp_path_factory):
    """It looks like OpenShift too. `busy` is in maintenance, and etcd can spare `master`."""
    with Eks(tmp_path_factory.mktemp("eks")) as eks:
        openshift.install(eks.cluster)
        eks.cluster.load(
            objects.node("worker"),
            objects.node("busy"),
            objects.node("master", objects.CONTROL_PLANE),
            objects.node_maintenance("busy", "busy"),
            openshift.budget(1),
            openshift.guard_pod("master"),
        )
        yield eks


@pytest.fixture
def eks(eks_cluster):
    eks_cluster.cluster.api.delete(events.LEASES)
    eks_cluster.aws.calls.clear()
    eks_cluster.api.calls.clear()
    eks_cluster.authenticator.outcomes.clear()
    eks_cluster.describe_as(eks_cluster.api.url, ca_data(eks_cluster.cluster.ca.cert))
    return eks_cluster


@pytest.fixture
def start(eks, start_function):
    """Starts the function with these variables, and checks afterwards that it told no secret."""
    started = []

    def start(settings=None, timeout=30, **env):
        loudest = {"RUST_LOG": "trace", "AWS_LAMBDA_LOG_LEVEL": "TRACE"}
        env = eks.env(**loudest, **env)
        started.append(start_function(FUNCTION, env=env, settings=settings, timeout=timeout))
        return started[-1]

    yield start
    secrets = {"k8s-aws-v1", "X-Amz-", "PRIVATE KEY", eks.cluster.reader_token}
    for key_id, principal in eks.principals().items():
        secrets |= {key_id, principal.secret_key, principal.session_token}
    for function in started:
        output = function.output()
        assert [secret for secret in secrets if secret in output] == []


@pytest.fixture
def function(eks, start):
    """It has the longest way to the cluster: a secret, which holds an assumed-role kubeconfig."""
    return start(KUBECONFIG_SECRET_ARN=eks.secret(eks.kubeconfig(role_user())))
