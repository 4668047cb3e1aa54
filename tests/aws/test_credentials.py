"""admitctl finds AWS credentials where the AWS CLI does, and goes through a proxy."""

import hashlib
import json
import subprocess

import pytest

from admitctl.server import Server
from aws.cloudformation import FUNCTIONS, ROOT
from aws.registrations import ONE
from cluster.proxy import Proxy, answer
from harness import admitctl

KEY = "AKIAFROMTHEPROFILE00"
ROLE = "arn:aws:iam::123456789012:role/deployer"


@pytest.fixture
def watched(account):
    """In front of CloudFormation, with no keys in the environment."""
    with Proxy(account.api.server_port) as proxy:
        account.env |= {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
        account.env["AWS_ENDPOINT_URL_CLOUDFORMATION"] = f"http://127.0.0.1:{proxy.port}"
        yield proxy


def configure(account, profile, more=""):
    (account.folder / "config").write_text(f"[profile team]\n{profile}\n{more}")
    account.env |= {"AWS_CONFIG_FILE": str(account.folder / "config"), "HOME": str(account.folder)}


def signers(account, watched, *flags):
    account.run("deploy", *ONE, "--dry-run", *flags)
    signatures = [it.headers["authorization"] for it in watched.calls]
    return {it.partition("Credential=")[2].partition("/")[0] for it in signatures}


def test_a_credential_process(account, watched):
    keys = {"Version": 1, "AccessKeyId": KEY, "SecretAccessKey": "s"}
    (account.folder / "keys.json").write_text(json.dumps(keys))
    configure(account, f"credential_process = cat {account.folder}/keys.json")
    account.env["AWS_PROFILE"] = "team"
    assert signers(account, watched) == {KEY}


def test_a_named_profile_outweighs_the_environment_and_reaches_sam(account, watched, monkeypatch):
    configure(account, f"aws_access_key_id = {KEY}\naws_secret_access_key = s")
    account.env |= {"AWS_ACCESS_KEY_ID": "other", "AWS_SECRET_ACCESS_KEY": "other"}
    assert signers(account, watched, "--profile=team") == {KEY}
    monkeypatch.setenv("AWS_CONFIG_FILE", account.env["AWS_CONFIG_FILE"])
    account.run("deploy", *ONE, "--profile=team")
    assert {options["profile"] for _, options in account.calls} == {"team"}


def test_a_web_identity(account, watched):
    (account.folder / "token").write_text("a.b.c")
    account.env |= {"AWS_WEB_IDENTITY_TOKEN_FILE": str(account.folder / "token")}
    account.env |= {"AWS_ROLE_ARN": ROLE}
    (signer,) = signers(account, watched)
    assert signer.startswith("ASIA")


def test_sso_and_its_expiry(account, watched):
    profile = "sso_session = work\nsso_account_id = 123456789012\nsso_role_name = deployer"
    session = "[sso-session work]\nsso_region = eu-west-1\nsso_start_url = https://sso.example"
    configure(account, profile, session)
    cache = account.folder / f".aws/sso/cache/{hashlib.sha1(b'work').hexdigest()}.json"
    cache.parent.mkdir(parents=True)
    keys = {"accessKeyId": KEY, "secretAccessKey": "s", "sessionToken": "t", "expiration": 2**42}
    with Proxy(0) as portal, portal.failing(answer(200, json.dumps({"roleCredentials": keys}))):
        account.env |= {"AWS_ENDPOINT_URL_SSO": f"http://127.0.0.1:{portal.port}"}
        account.env["AWS_PROFILE"] = "team"
        cache.write_text(json.dumps({"accessToken": "t", "expiresAt": "2999-01-01T00:00:00Z"}))
        assert signers(account, watched) == {KEY}
        cache.write_text(json.dumps({"accessToken": "t", "expiresAt": "2020-01-01T00:00:00Z"}))
        assert "aws sso login" in account.run("deploy", *ONE, code=2).stderr


def test_no_function_links_what_only_admitctl_needs():
    def crates(package):
        tree = (
            "cargo",
            "tree",
            "--locked",
            "--edges=normal",
            "--prefix=none",
            "--package",
            package,
        )
        return subprocess.run(tree, cwd=ROOT, check=True, capture_output=True, text=True).stdout

    assert "aws-sdk-sso " in crates("admitctl")
    assert [it for it in FUNCTIONS if "aws-sdk-sso " in crates(it)] == []


def test_aws_is_called_through_a_proxy_unless_told_not_to(account):
    with Proxy(account.api.server_port) as proxy:
        account.env["HTTP_PROXY"] = f"http://127.0.0.1:{proxy.port}"
        account.run("deploy", *ONE, "--dry-run")
        assert proxy.count("Action=DescribeStacks")
        proxy.calls.clear()
        account.env["NO_PROXY"] = "127.0.0.1"
        account.run("deploy", *ONE, "--dry-run")
        assert proxy.calls == []


def test_an_endpoint_and_a_cluster_are_called_through_a_proxy(bare_cluster, tmp_path):
    with Server(tmp_path, "--host=admission.test") as server, Proxy(server.port) as proxy:
        flags = ("--url=https://admission.test", "--ca-bundle", server.ca)
        env = {"HTTPS_PROXY": f"http://ann:pw@127.0.0.1:{proxy.port}"}
        admitctl("replay", ROOT / "events/deployment-validate", *flags, env=env)
        assert proxy.count("CONNECT admission.test:443") == proxy.count("Basic YW5uOnB3") > 0

    with Proxy(bare_cluster.port) as proxy:
        config = json.loads(bare_cluster.admin_kubeconfig.read_text())
        config["clusters"][0]["cluster"]["proxy-url"] = f"http://127.0.0.1:{proxy.port}"
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        admitctl("status", "--kubeconfig", tmp_path / "kubeconfig")
        assert proxy.count("CONNECT")
