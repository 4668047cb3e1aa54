"""`admitctl deploy` with policies, and with settings that outgrow Lambda's environment."""

import json

import pytest

from aws import cloudformation
from aws.cloudformation import Refused
from aws.registrations import ONE, VALIDATE, registered, settings_flag
from harness import MUTATIONS, POLICIES, objects
from images.policies import NO_LOG, classic
from policies.writing import config, in_function, rule, vap, write

ONLY = ("--webhook", POLICIES)
IN_ANY_TIER = {
    "namespaceSelector": {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}
}


def policies(account, *documents):
    file = write(account.folder / "policies.yaml", [it for each in documents for it in each])
    return "--policies", file, *in_function(account.folder)


def is_allowed(cluster, obj):
    cluster.await_registrations()
    response = cluster.api.post(obj, dry_run=True)
    assert response.ok or "denied " in response.body["message"], response.body
    return response.ok


def test_settings_of_any_size_are_shipped_kept_and_shrunk_again(account, bare_cluster):
    exemptions = [
        {"reason": "old", "namespaces": ["default"], "names": [f"app-{n}"]} for n in range(2000)
    ]
    account.run("deploy", *ONE, *settings_flag(account.folder, {"exemptions": exemptions}))
    shipped, versions = account.bundle(VALIDATE), account.stack.versions()
    old, new = (objects.deployment(name, run_as_non_root=None) for name in ("app-1999", "app-2000"))
    assert (is_allowed(bare_cluster, old), is_allowed(bare_cluster, new)) == (True, False)

    account.run("deploy", *ONE)
    assert (account.bundle(VALIDATE), account.stack.versions()) == (shipped, versions)
    account.run("smoke-test")

    account.services.denied = True
    assert "lambda:GetFunction" in account.run("deploy", *ONE, code=2).stderr
    account.run("deploy", *ONE, *settings_flag(account.folder, {"exemptions": exemptions[:1]}))
    assert (account.bundle(VALIDATE), len(account.settings(VALIDATE)["exemptions"])) == ("", 1)
    assert not is_allowed(bare_cluster, old)


def test_plain_sam_cannot_drop_a_bundle():
    with pytest.raises(Refused, match="Use admitctl deploy"):
        cloudformation.create(cloudformation.packaged(), DeploymentValidateSettings="bundled")


def test_policies_are_installed_changed_kept_rotated_and_removed(account, bare_cluster):
    assert "has no policies" in account.run("deploy", *ONLY, code=2).stderr
    account.run("deploy", *ONE)
    secrets = vap("s", "true", on=rule("secrets"))
    plan = account.run("deploy", *ONLY, *policies(account, vap("a", "false"), secrets)).stdout
    assert "send secrets to policy-validate" in plan
    assert not is_allowed(bare_cluster, config("a"))

    before = account.stack.versions()
    account.run(
        "deploy",
        *ONLY,
        *policies(
            account,
            vap("b", "false", match=IN_ANY_TIER),
            vap("w", "true", match=IN_ANY_TIER, bind={"validationActions": ["Warn"]}),
        ),
    )
    assert [name for name, it in account.stack.versions().items() if it != before[name]] == [
        POLICIES
    ]
    assert (is_allowed(bare_cluster, config("a")), is_allowed(bare_cluster, config("b"))) == (
        True,
        False,
    )

    account.run("deploy", "--rotate-secret")
    account.run("smoke-test")
    assert not is_allowed(bare_cluster, config("b"))

    sources = json.loads(account.bundle(POLICIES))["sources"]
    account.run(
        "deploy", *ONLY, *settings_flag(account.folder, {"mode": "warn", "placement": "function"})
    )
    assert json.loads(account.bundle(POLICIES))["sources"] == sources
    assert is_allowed(bare_cluster, config("b"))

    account.run("deploy", "--remove", *ONLY)
    assert list(registered(bare_cluster)) == account.stack.installed() == [VALIDATE]


def test_only_a_policy_that_starts_to_deny_stops_a_deploy(account, bare_cluster):
    bare_cluster.load(config("old"), config("older"))
    old, older = vap("old", "false"), vap("older", "false")
    assert (
        "1 object in the cluster would be denied"
        in account.run("deploy", *ONLY, *policies(account, old), code=1).stderr
    )
    account.run("deploy", *ONLY, *policies(account, old), "--yes")
    account.run("deploy", *ONLY, *policies(account, old, vap("new", "false")))
    account.run("deploy", *ONLY, *policies(account, old, older), code=1)


def test_a_failed_update_brings_the_old_policies_back(account, bare_cluster):
    account.run("deploy", *ONLY, *policies(account, vap("a", "false")))
    account.source[POLICIES] = "broken"
    account.run("deploy", *ONLY, *policies(account, vap("b", "false")), "--wait=1", code=2)
    assert (is_allowed(bare_cluster, config("a")), is_allowed(bare_cluster, config("b"))) == (
        False,
        True,
    )


def test_the_roles_may_read_only_the_repositories_and_keys_that_the_policies_name(account):
    def grants(role):
        statements = [
            statement
            for it in account.stack.of_type("AWS::IAM::Policy").values()
            if it["Roles"] == [f"<{role}Role>"]
            for statement in it["PolicyDocument"]["Statement"]
        ]
        return [(it["Action"], it["Resource"], it.get("Condition")) for it in statements]

    key = "arn:aws:kms:eu-west-1:123456789012:key/1234abcd"
    entries = [{"keys": {"kms": f"awskms:///{it}"} | NO_LOG} for it in (key, "alias/images")]
    pattern = "123456789012.dkr.ecr.eu-west-1.amazonaws.com/shop/*"
    both = ("--webhook", MUTATIONS, *ONLY)
    signed = classic(pattern, attestors=[{"entries": entries}])
    account.run("deploy", *both, *policies(account, [signed]))

    repositories = ["arn:aws:ecr:eu-west-1:123456789012:repository/shop/*"]
    pulling = [
        ("ecr:GetAuthorizationToken", "*", None),
        (["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"], repositories, None),
    ]
    assert grants("PolicyMutate") == pulling
    assert grants("PolicyValidate") == [
        *pulling,
        ("kms:GetPublicKey", [key], None),
        ("kms:GetPublicKey", "*", {"StringEquals": {"kms:RequestAlias": ["alias/images"]}}),
    ]

    account.run("deploy", *ONLY, *policies(account, vap("a", "false")))
    assert (grants("PolicyMutate"), grants("PolicyValidate")) == (pulling, [])


def test_a_bundle_of_version_1_is_read_back(account, bare_cluster):
    bare_cluster.load(objects.namespace("legacy"))
    account.run("deploy", *ONLY, *policies(account, vap("a", "false")))
    account.replace_bundle(
        POLICIES, (cloudformation.ROOT / "tests/policies/bundle-v1.json").read_text()
    )
    account.run("deploy", *ONLY)
    service = objects.manifest(
        "v1", "Service", "s", "default", spec={"type": "LoadBalancer", "ports": [{"port": 80}]}
    )
    assert not is_allowed(bare_cluster, service)
    assert bare_cluster.api.post(
        service | {"metadata": {"name": "s", "namespace": "legacy"}}, dry_run=True
    ).ok
    account.run("deploy", "--remove")
