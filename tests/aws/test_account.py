"""What a real account does that an empty one does not, and what `deploy` makes of it."""

from aws.cloudformation import Refused
from aws.registrations import LOOKUPS, ONE, TWO, VALIDATE, is_enforcing, registered, settings_flag
from aws.stack_api import ApiError

READER_ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/lambda-admission-reader"
EKS = ["--webhook", LOOKUPS, "--no-register", "--parameter", "EksClusterName=prod"]


def refuse():
    raise Refused("the change set failed")


def test_settings_can_go_back_to_those_of_an_earlier_version(account):
    for mode in ("deny", "warn", "deny"):
        account.run("deploy", *ONE, "--no-register", *settings_flag(account.folder, {"mode": mode}))


def test_a_stack_left_in_review_is_deployed_over_or_removed(account, bare_cluster):
    account.before_deploy = refuse
    account.run("deploy", *EKS, code=2)
    assert "never run" in account.run("deploy", "--remove", "--dry-run").stdout
    assert account.statuses == ["REVIEW_IN_PROGRESS"] and bare_cluster.api.exists(READER_ROLE)
    account.run("deploy", "--remove")
    assert account.statuses != ["REVIEW_IN_PROGRESS"] and not bare_cluster.api.exists(READER_ROLE)

    account.before_deploy, account.statuses = lambda: None, ["REVIEW_IN_PROGRESS"]
    account.run("deploy", *ONE)
    assert is_enforcing(bare_cluster)


def test_a_cluster_that_takes_no_access_entry_stops_the_deploy_before_it_builds(account):
    account.services.clusters = {"prod": "CONFIG_MAP"}
    assert "prod is in CONFIG_MAP mode" in account.run("deploy", *EKS, code=2).stderr
    own_role = ["--parameter", "EksRoleArn=arn:aws:iam::123456789012:role/mapped"]
    account.run("deploy", *EKS, *own_role, "--dry-run")
    account.services.clusters = {}
    assert 'has no EKS cluster "prod"' in account.run("deploy", *EKS, code=2).stderr
    assert account.commands() == []


def test_a_reservation_beyond_the_account_stops_the_deploy_before_it_builds(account):
    def reserve(concurrency, *flags, **expected):
        parameter = f"--parameter=ReservedConcurrency={concurrency}"
        return account.run("deploy", *TWO, "--no-register", parameter, *flags, **expected).stderr

    account.services.concurrency = 120
    assert "set aside 22 more of the account's concurrency" in reserve(11, code=2)
    assert "cannot be more" in reserve(1, "--parameter=ProvisionedConcurrency=2", code=2)
    assert "set aside 22 more" in reserve(0, "--parameter=ProvisionedConcurrency=11", code=2)
    assert "must be a whole number" in reserve("many", code=2)
    assert account.commands() == []
    reserve(9)
    reserve(10, "--dry-run")
    assert "set aside 4 more" in reserve(11, code=2)


def test_what_the_user_may_not_read_is_said_to_be_unchecked(account):
    account.services.denied = True
    said = account.run("deploy", *EKS, "--parameter=ReservedConcurrency=1", "--dry-run").stderr
    assert "mode was not checked: cannot call eks:DescribeCluster for prod: AccessDenied" in said
    assert "concurrency was not checked: cannot call lambda:GetAccountSettings" in said


def test_a_build_for_another_processor_is_not_uploaded(account):
    for asked, account.builds_for in [("x86_64", "arm64"), ("arm64", "x86_64")]:
        said = account.run("deploy", *ONE, f"--parameter=Architecture={asked}", code=2).stderr
        assert f"it is for {account.builds_for}, and the stack's Architecture is {asked}" in said
    assert account.commands() == ["build DeploymentValidate"] * 2


def test_removing_a_misspelt_stack_fails_and_removes_nothing(account, bare_cluster):
    account.run("deploy", *ONE)
    bare_cluster.install("infra/rbac/reader.yaml")
    said = account.run("deploy", "--remove", "--stack-name", "lambda-admision", code=2).stderr
    assert "lambda-admision in eu-west-1 does not exist, so nothing was removed" in said
    assert f"still has lambda-admission-{VALIDATE}" in said
    assert list(registered(bare_cluster)) == [VALIDATE] and bare_cluster.api.exists(READER_ROLE)


def test_only_one_error_means_that_there_is_no_stack(account):
    for error in [("ValidationError", "try later"), ("AccessDenied", "the role does not exist")]:
        account.statuses = [ApiError(*error)]
        assert ": ".join(error) in account.run("deploy", *ONE, code=2).stderr
    account.env |= {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    assert "no AWS credentials were found" in account.run("deploy", *ONE, code=2).stderr
