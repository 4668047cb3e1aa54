"""Each way to reach the cluster gives `kubectl apply` the right verdict."""

import base64
import json
import os
import re
from datetime import datetime, timezone

import pytest

from cluster.authenticator import PREFIX, Principal, Refused, verify
from cluster.eks import NAME, OWN, ROLE, ca_data, exec_user, role_user
from cluster.proxy import Proxy
from cluster.reviews import (
    ALLOWED,
    FUNCTION,
    NODE_STEP,
    duplicate,
    no_node,
    registered,
    verdict,
)
from harness import ROOT, objects, run, tool

AUTHENTICATOR = exec_user(
    "aws-iam-authenticator", f"token -i {NAME} --role={ROLE} -e tenant-7", AWS_REGION="eu-north-1"
)
NO_ROLE = exec_user("aws", f"eks get-token --cluster-name={NAME}", AWS_PROFILE="laptop")
BY_NAME = {"EKS_CLUSTER_NAME": NAME, "EKS_ROLE_ARN": ROLE, "EKS_EXTERNAL_ID": "tenant-7"}
ASSUME, SECRET, DESCRIBE = "AssumeRole", "GetSecretValue", f"GET /clusters/{NAME}"


def in_secret(kubeconfig):
    return lambda eks: {"KUBECONFIG_SECRET_ARN": eks.secret(kubeconfig(eks))}


def given_endpoint(eks):
    return BY_NAME | {"EKS_ENDPOINT": eks.api.url, "EKS_CA_DATA": ca_data(eks.cluster.ca.cert)}


# The environment, the AWS calls that it costs, and whom the token webhook then sees.
SOURCES = {
    "aws stanza": (lambda eks: {"KUBECONFIG": eks.kubeconfig(role_user())}, [ASSUME], ROLE),
    "authenticator": (lambda eks: {"KUBECONFIG": eks.kubeconfig(AUTHENTICATOR)}, [ASSUME], ROLE),
    "no role": (lambda eks: {"KUBECONFIG": eks.kubeconfig(NO_ROLE)}, [], OWN.arn),
    "token": (lambda eks: {"KUBECONFIG": eks.cluster.reader_kubeconfig}, [], None),
    "name": (lambda eks: BY_NAME | {"KUBECONFIG": ""}, [ASSUME, DESCRIBE], ROLE),
    "name and endpoint": (given_endpoint, [ASSUME], ROLE),
    "role in a secret": (
        in_secret(lambda eks: eks.kubeconfig(role_user())),
        [SECRET, ASSUME],
        ROLE,
    ),
    "token in a secret": (in_secret(lambda eks: eks.cluster.reader_kubeconfig), [SECRET], None),
    "certificate in a secret": (
        in_secret(lambda eks: eks.cluster.kubeconfig("reader", ["lambda-admission:readers"])),
        [SECRET],
        None,
    ),
}


@pytest.fixture(scope="module")
def gateway(eks_cluster, tmp_path_factory):
    with registered(eks_cluster.cluster, tmp_path_factory.mktemp("gateway")) as gateway:
        yield gateway


def refusal(eks, node):
    manifest = objects.node_maintenance("refused", node)
    return eks.cluster.kubectl.refused("apply", "-f", "-", stdin=manifest).rstrip()


@pytest.mark.parametrize("source", SOURCES)
def test_kubectl_gets_the_right_verdict(eks, gateway, start, source):
    env, aws_calls, principal = SOURCES[source]
    gateway.routes[FUNCTION] = start(**env(eks))

    assert refusal(eks, "absent").endswith(no_node("absent"))
    assert refusal(eks, "busy").endswith(duplicate("busy"))
    accepted = objects.node_maintenance("accepted", "master")
    assert eks.cluster.kubectl.apply(accepted).stdout.endswith("accepted created\n")
    eks.cluster.api.delete(accepted)

    assert all(call.mentions(name) for call, name in zip(eks.aws.calls, aws_calls, strict=True))
    assert set(eks.authenticator.outcomes.values()) == {principal} - {None}


def test_a_token_for_another_cluster_is_refused(eks, gateway, start):
    gateway.routes[FUNCTION] = start(KUBECONFIG=eks.kubeconfig(role_user(cluster="other")))
    expected = NODE_STEP + "the API server rejected the credentials (401)"
    assert refusal(eks, "worker").endswith(expected)
    assert set(eks.authenticator.outcomes.values()) == {"wrong signature"}


@pytest.mark.parametrize("source", ["name", "authenticator"])
def test_the_external_id_reaches_sts(eks, start, source):
    assert verdict(start(**SOURCES[source][0](eks))) == ALLOWED
    assert eks.aws.calls[0].mentions("ExternalId=tenant-7")


def test_a_binary_secret_is_read_in_its_own_region(eks, start):
    kubeconfig = eks.cluster.reader_kubeconfig.read_bytes()
    arn = eks.secrets.create_secret(Name="binary", SecretBinary=kubeconfig)["ARN"]
    assert verdict(start(KUBECONFIG_SECRET_ARN=arn, AWS_REGION="eu-west-1")) == ALLOWED


def test_a_role_without_rbac_is_told_the_missing_permission(eks, start):
    function = start(KUBECONFIG=eks.kubeconfig(role_user(role=f"{ROLE}-unbound")))
    assert verdict(function) == NODE_STEP + "missing permission to get nodes (403)"


def test_with_no_source_the_denial_names_them(start):
    assert verdict(start()) == NODE_STEP + (
        "no cluster is configured: set KUBECONFIG, KUBECONFIG_SECRET_ARN, "
        "or EKS_CLUSTER_NAME and EKS_ROLE_ARN"
    )


def test_another_program_is_named_and_not_run(eks, start, tmp_path):
    function = start(KUBECONFIG=eks.kubeconfig(exec_user("touch", str(tmp_path / "ran"))))
    cause = 'the kubeconfig needs the program "touch", which cannot run in Lambda'
    assert verdict(function) == NODE_STEP + cause
    assert not (tmp_path / "ran").exists()


def test_several_contexts_are_refused_until_the_secret_is_mended(eks, start):
    good, several = eks.kubeconfig(role_user()), eks.kubeconfig(role_user())
    config = json.loads(several.read_text())
    config["contexts"].append(config["contexts"][0] | {"name": "staging"})
    several.write_text(json.dumps(config))
    arn = eks.secret(several)
    function = start(KUBECONFIG_SECRET_ARN=arn)
    assert verdict(function).startswith(NODE_STEP + "the kubeconfig has 2 contexts")
    eks.rotate(arn, good)
    assert verdict(function) == ALLOWED


def test_proxy_url_and_tls_server_name_are_honoured(eks, start):
    kubeconfig = eks.kubeconfig(role_user(), "https://cluster.invalid:6443")
    with Proxy(eks.cluster.port) as proxy:
        config = json.loads(kubeconfig.read_text())
        url = proxy.url.replace("//", "//me:pw@")
        config["clusters"][0]["cluster"] |= {"proxy-url": url, "tls-server-name": "localhost"}
        kubeconfig.write_text(json.dumps(config))
        assert verdict(start(KUBECONFIG=kubeconfig)) == ALLOWED
        tunnels = {(call.path, call.headers["proxy-authorization"]) for call in proxy.calls}
        assert tunnels == {("cluster.invalid:6443", "Basic bWU6cHc=")}

        proxy.calls.clear()
        local = start(KUBECONFIG=eks.cluster.reader_kubeconfig, HTTPS_PROXY=proxy.url)
        assert (verdict(local), proxy.calls) == (ALLOWED, [])


def test_the_documented_service_account_recipe_works(eks, start, tmp_path):
    eks.cluster.start_controllers(["serviceaccount-token"])
    section = (
        (ROOT / "docs/deploying/cluster-access.md").read_text().partition("## OpenShift, GKE")[2]
    )
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    (tmp_path / "infra").symlink_to(ROOT / "infra")
    path = f"{tool('kubectl').parent}:{os.environ['PATH']}"
    env = {"KUBECONFIG": str(eks.cluster.admin_kubeconfig), "HOME": str(tmp_path), "PATH": path}
    run("sh", "-ec", script, env=env, cwd=tmp_path)
    kubeconfig = tmp_path / "lookups.yaml"
    assert eks.cluster.admin_token not in kubeconfig.read_text()
    assert verdict(start(KUBECONFIG_SECRET_ARN=eks.secret(kubeconfig)), "master") == ALLOWED


def test_the_token_webhook_agrees_with_botocore():
    principals = {"AKIDEXAMPLE": Principal("arn", "secret", "tok+/=en")}.get
    signed = datetime(2026, 1, 2, 3, 4, 5, tzinfo=timezone.utc)
    urls = (ROOT / "crates/cluster/src/aws/eks-token.txt").read_bytes().split()
    assert len(urls) == 4
    for url in urls:
        token = PREFIX + base64.urlsafe_b64encode(url).decode().rstrip("=")
        assert verify(token, "demo", principals, signed).arn == "arn"
        with pytest.raises(Refused, match="wrong signature"):
            verify(token, "other", principals, signed)
        with pytest.raises(Refused, match="expired"):
            verify(token, "demo", principals, signed.replace(minute=20))
