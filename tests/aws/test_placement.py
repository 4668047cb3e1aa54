"""One life cycle for the policies in the API server and for those in the function."""

import pytest

from aws.cloudformation import Refused
from aws.registrations import always, registered, settings_flag
from harness import MUTATIONS, POLICIES, admitctl, objects, wait_for
from mutations.writing import annotate, map_
from policies.writing import config, rule, vap, write

ONLY = ("--webhook", POLICIES)
ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/lambda-admission-policies"
LABEL = "app.kubernetes.io/name=lambda-admission"
LOOKS_UP = "resource.Get('v1', '{}', 'default', 'absent') != null"
SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
CRD = objects.manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "limits.example.com",
    spec={
        "group": "example.com",
        "scope": "Cluster",
        "names": {"kind": "Limit", "plural": "limits"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
    },
)
LIMIT = objects.manifest("example.com/v1", "Limit", "most", keys=1)
WITH_LIMIT = vap(
    "limited",
    "size(object.?data.orValue({})) <= params.keys",
    paramKind={"apiVersion": "example.com/v1", "kind": "Limit"},
    bind={"paramRef": {"name": "most", "parameterNotFoundAction": "Deny"}},
)


@pytest.fixture
def cluster(bare_cluster):
    yield bare_cluster
    bare_cluster.delete_policies()
    bare_cluster.api.delete("/api/v1/namespaces/lambda-admission/configmaps")


@pytest.fixture
def files(tmp_path):
    return lambda *documents: (*ONLY, "--policies", write(tmp_path / "policies.yaml", documents))


@pytest.fixture
def ctl(cluster):
    """With no region, no stack and no `sam`."""

    def ctl(command, *args, code=0):
        result = admitctl(command, "--kubeconfig", cluster.admin_kubeconfig, *args, check=False)
        assert result.code == code, result.stdout + result.stderr
        return result.stdout + result.stderr

    return ctl


def natives(cluster):
    return [
        it["metadata"]["name"] for it in cluster.kubectl.get("validatingadmissionpolicies")["items"]
    ]


def is_allowed(cluster, obj):
    return cluster.api.post(obj, dry_run=True).ok


def test_native_policies_need_no_aws_and_keep_what_a_run_does_not_name(
    cluster, ctl, files, tmp_path
):
    cluster.load(objects.namespace("legacy"))
    exempting = settings_flag(tmp_path, {"exemptions": [{"reason": "r", "namespaces": ["legacy"]}]})
    assert "run a in the API server" in ctl("deploy", *files(*vap("a", "false")), "--dry-run")
    assert natives(cluster) == []
    ctl("deploy", *files(*vap("a", "false")), *exempting)
    assert not is_allowed(cluster, config("a"))

    ctl("deploy", *files(*vap("b", "false")))
    assert natives(cluster) == ["b"]
    assert [
        is_allowed(cluster, it) for it in (config("a"), config("b"), config("b", "legacy"))
    ] == [True, False, True]
    assert "b runs in the API server" in ctl("doctor", *files(*vap("b", "false")))
    assert "not registered for what" in ctl(
        "doctor", *files(*vap("b", "false"), *vap("c", "false")), code=1
    )

    ctl("deploy", *ONLY, *settings_flag(tmp_path, {"mode": "warn"}))
    assert len(cluster.api.post(config("b"), dry_run=True).warnings) == 1
    ctl("deploy", "--remove")
    assert natives(cluster) == []


def test_the_plan_names_only_the_policies_that_change(ctl, files):
    same = vap("same", "true")
    ctl("deploy", *files(*same, *vap("edited", "1 > 2"), *vap("gone", "true")))
    edited = vap("edited", "1 > 3", bind={"validationActions": ["Warn"]})
    plan = ctl("deploy", *files(*same, *edited), "--dry-run")
    assert "same" not in plan and "stop running gone\n" in plan
    assert "    mode: deny -> warn\n" in plan
    assert 'edited.spec.validations[0].expression: "1 > 2" -> "1 > 3"\n' in plan
    ctl("deploy", *files(*same, *edited))
    assert ctl("deploy", *files(*same, *edited)).startswith("change nothing\n")


def test_it_audits_first_and_leaves_alone_what_is_not_ours(cluster, ctl, files):
    cluster.load(config("old"), vap("theirs", "true")[0])
    assert "1 object in the cluster would be denied" in ctl(
        "deploy", *files(*vap("old", "false")), code=1
    )
    assert "exists and is not ours" in ctl("deploy", *files(*vap("theirs", "false")), code=2)
    assert "the CRD of its parameter is missing" in ctl("deploy", *files(*WITH_LIMIT), code=2)
    ctl("deploy", *files(*vap("old", "false")), "--yes")
    ctl("deploy", *files(*vap("old", "false")))
    ctl("deploy", "--remove", *ONLY)
    assert natives(cluster) == ["theirs"]


def test_a_lost_parameter_is_named_and_disable_ends_the_lock_out(cluster, ctl, files):
    good, given = config("limited"), files(CRD, *WITH_LIMIT, *vap("other", "false"))
    cluster.load(CRD, LIMIT)
    with always(cluster, good, allowed=True):
        ctl("deploy", *given)
    assert not is_allowed(cluster, config("limited", a="", b=""))

    for lost, cause in (
        (LIMIT, "there is no Limit most"),
        (CRD, "the CRD of its parameter is missing"),
    ):
        cluster.api.delete(lost)
        wait_for(lambda cause=cause: cause in ctl("doctor", code=1), "doctor to name the cause")
    wait_for(lambda: not is_allowed(cluster, good), "the lock-out")
    assert "still checked by native policies" in ctl("disable", "--policy=limited", "--watch=0")
    wait_for(lambda: is_allowed(cluster, good), "the switch")
    assert not is_allowed(cluster, config("other"))
    assert "stays disabled, because the CRD" in ctl("enable", code=1)

    cluster.load(CRD, LIMIT)
    ctl("deploy", *given)
    assert is_allowed(cluster, config("limited", a="", b="")), "a deploy enables nothing"
    ctl("enable")
    wait_for(lambda: not is_allowed(cluster, config("limited", a="", b="")), "the switch")
    with always(cluster, good, allowed=True):
        ctl("deploy", "--remove", *ONLY)
    assert cluster.api.exists(LIMIT), "it is not ours"
    cluster.api.delete(CRD)
    wait_for(lambda: not cluster.api.exists(CRD), "the CRD to go")


@pytest.mark.parametrize("has_others_objects", [False, True])
@pytest.mark.parametrize("command", ["deploy", "remove"])
def test_the_plan_is_what_the_run_does(cluster, ctl, files, command, has_others_objects):
    def stored():
        kinds = "crds,configmaps,validatingadmissionpolicies,validatingadmissionpolicybindings"
        found = cluster.kubectl.get(kinds, "-A")["items"]
        found += [LIMIT] * cluster.api.exists(LIMIT)
        return set(map(described, found))

    def described(obj):
        name = [obj["metadata"].get("namespace"), obj["metadata"]["name"]]
        return f"{obj['kind']} {'/'.join(filter(None, name))}"

    # What version 0.1.0 leaves, once its policies have been deleted by hand.
    labels = {"app.kubernetes.io/name": "lambda-admission", "app.kubernetes.io/component": "policy"}
    ctl("deploy", *files(*vap("gone", "true"), *vap("kept", "true")))
    cluster.load(*(it | {"metadata": it["metadata"] | {"labels": labels}} for it in (CRD, LIMIT)))
    cluster.load(*[objects.manifest("example.com/v1", "Limit", "theirs")] * has_others_objects)
    cluster.delete_policies()

    args = files(*vap("kept", "true")) if command == "deploy" else ("--remove", *ONLY)
    before, plan = stored(), ctl("deploy", *args, "--dry-run").splitlines()
    ctl("deploy", *args)
    if not has_others_objects:
        wait_for(lambda: not cluster.api.exists(CRD), "the CRD to go")
    for verb, done in (("delete ", before - stored()), ("apply ", stored() - before)):
        assert {it.removeprefix(verb) for it in plan if it.startswith(verb)} == done
    assert "delete Limit most" in plan and not any("place:" in it for it in plan)
    cluster.api.delete(CRD)
    wait_for(lambda: not cluster.api.exists(CRD), "the CRD to go")


def test_it_installs_no_policy_whose_parameter_the_api_server_has_stopped_watching(
    cluster, ctl, files
):
    reference = {"name": "limit", "namespace": "default", "parameterNotFoundAction": "Deny"}
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    policy = vap("p", "params.data.ok == 'yes'", paramKind=kind, bind={"paramRef": reference})
    cluster.load(config("limit", ok="yes"))
    ctl("deploy", *files(*policy))
    ctl("disable", "--watch=0")
    ctl("enable")
    ctl("doctor")
    ctl("deploy", *files(*policy))
    assert is_allowed(cluster, config("p"))

    ctl("deploy", "--remove", *ONLY)
    assert "It stops watching them" in ctl("deploy", *files(*policy), code=2)
    assert natives(cluster) == []
    assert "marker" not in cluster.kubectl("get", "configmaps", "-A").stdout

    cluster.kubectl.apply(admitctl("manifests", *files(*policy)).stdout)
    assert "its parameter will go stale" in ctl("doctor", code=1)
    cluster.api.patch(config("limit"), {"data": {"ok": "no"}})
    assert "has an old version of ConfigMap default/limit" in ctl("doctor", code=1)
    cluster.load(config("newer", ok="yes"))
    reference["name"] = "newer"
    cluster.kubectl.apply(admitctl("manifests", *files(*policy)).stdout)
    assert "does not see ConfigMap default/newer" in ctl("doctor", code=1)
    ctl("disable", "--watch=0")
    assert "stays disabled, because its parameter is missing" in ctl("enable", code=1)
    assert natives(cluster) == ["p"]

    from_files = files(*policy, config("newer", ok="yes"))
    cluster.kubectl.apply(admitctl("manifests", *from_files).stdout)
    ctl("enable")
    ctl("doctor")
    cluster.await_policies()
    assert is_allowed(cluster, config("p"))


def test_the_roles_for_secrets_follow_the_setting(account, cluster, files, tmp_path):
    def deploy(*allowed):
        policy = vap("p", "resource.Get('v1', 'secrets', 'default', 'a') != null")
        settings = settings_flag(tmp_path, {"allowSecrets": allowed})
        access = ("--lookup-kubeconfig", cluster.reader_kubeconfig)
        return account.run("deploy", *files(*policy), *settings, *access).stdout

    def namespaces():
        found = cluster.kubectl.get("roles,rolebindings", "-A", "-l", LABEL)["items"]
        return [it["metadata"]["namespace"] for it in found]

    assert "let policy-validate get secrets/a -n default" in deploy("default/a", "kube-public/*")
    assert namespaces() == ["default", "kube-public"] * 2
    assert "no longer let policy-validate get secrets -n kube-public" in deploy("default/a")
    assert namespaces() == ["default"] * 2
    account.run("deploy", *files(*vap("p", "false")))
    assert namespaces() == []


def test_a_policy_that_moves_is_never_unenforced_and_rights_narrow(account, cluster, files):
    def resources():
        return [it["resources"][0] for it in cluster.api.get(ROLE)["rules"]]

    needy = vap("moves", LOOKS_UP.format("configmaps"))
    account.run("deploy", *files(*vap("moves", "false")))
    assert account.stack is None
    with always(cluster, config("moves"), allowed=False):
        assert "must read the cluster" in account.run("deploy", *files(*needy), code=2).stderr
        access = ("--lookup-kubeconfig", cluster.reader_kubeconfig)
        plan = account.run(
            "deploy", *files(*needy, *vap("more", LOOKS_UP.format("services"))), *access
        ).stdout
        assert "let policy-validate get services" in plan
        assert (natives(cluster), resources()) == ([], ["configmaps", "services"])
        assert "    place: the API server -> policy-validate" in plan
        narrowed = account.run("deploy", *files(*needy)).stdout
        assert "no longer let policy-validate get services" in narrowed
        assert resources() == ["configmaps"]
        account.run("smoke-test")
        account.run("deploy", *files(*vap("moves", "false")))
    assert (natives(cluster), registered(cluster), account.stack, cluster.api.exists(ROLE)) == (
        ["moves"],
        {},
        None,
        False,
    )


def test_a_disabled_policy_stays_so_wherever_a_deploy_moves_it(account, cluster, ctl, files):
    never = "time.now().getFullYear() < 2000"
    native, in_function, other = vap("p", "false"), vap("p", never), vap("q", never)
    account.run("deploy", *files(*native))
    ctl("disable", "--policy=p", "--watch=0")
    cluster.await_policies()
    with always(cluster, config("p"), allowed=True):
        account.run("deploy", *files(*in_function, *other))
        assert natives(cluster) == [] and not is_allowed(cluster, config("q"))
        account.run("deploy", *files(*in_function, *other))
        account.run("deploy", "--rotate-secret")
        assert "1 failure," in ctl("doctor", code=1)
        assert "stays disabled" in account.run("deploy", *files(*native, *other)).stdout
        assert natives(cluster) == ["p"] and "1 failure," in ctl("doctor", code=1)
    ctl("enable", "--policy=p")
    wait_for(lambda: not is_allowed(cluster, config("p")), "the switch")
    ctl("doctor")
    account.run("deploy", "--remove")


def test_what_the_server_refuses_goes_to_the_function_and_a_failure_undoes_both(
    account, cluster, files
):
    plan = account.run("deploy", *files(*vap("typed", "1 != 1.0"), *vap("a", "false"))).stdout
    assert (
        "run typed in policy-validate: the API server refuses it: " in plan
        and "no matching overload" in plan
    )
    assert "KUBECONFIG_SECRET_ARN" not in account.function(POLICIES).env
    assert not is_allowed(cluster, config("typed"))

    account.source[POLICIES] = "broken"
    account.run("deploy", *files(*vap("typed", "1 != 1.0"), *vap("b", "false")), "--wait=1", code=2)
    assert natives(cluster) == ["a"]


def test_a_validation_that_counts_on_a_new_mutation_denies_nothing_on_the_way(
    account, cluster, files
):
    adds = map_("owned", annotate("owner", "'shop'"), on=rule())
    needs = vap("owned", "has(object.metadata.annotations)")
    both = ("--webhook", MUTATIONS)
    with always(cluster, config("owned"), allowed=True):
        plan = account.run("deploy", *both, *files(*adds, *needs)).stdout
        assert "run owned in policy-mutate: this Kubernetes, 1.34, does not have" in plan
        stored = cluster.api.post(config("owned"), dry_run=True).checked()
        assert stored["metadata"]["annotations"] == {"owner": "shop"}
        assert natives(cluster) == ["owned"]
        account.run("smoke-test")
        account.run("deploy", *both, *files(*vap("other", "true")))
    assert (natives(cluster), registered(cluster), account.stack) == (["other"], {}, None)


def test_a_deploy_with_no_settings_adds_no_built_in_and_drops_no_setting(
    account, cluster, ctl, files, tmp_path
):
    def only_policies(*documents):
        return files(*documents)[len(ONLY) :]

    settings = settings_flag(tmp_path, {"builtins": False, "mode": "warn"})
    ctl("deploy", *only_policies(*vap("a", "false")), *settings)
    ctl("deploy", *only_policies(*vap("b", "false")))
    assert ctl("deploy").startswith("change nothing\n")
    assert (natives(cluster), registered(cluster)) == (["b"], {})

    adds = map_("owned", annotate("owner", "'shop'"), on=rule())
    with_settings = "would not have the settings of policy-validate, such as `mode`"
    with_mutation = only_policies(*vap("b", "false"), *adds)
    assert with_settings in account.run("deploy", *with_mutation, code=2).stderr


def test_a_failed_clean_up_leaves_all_that_is_new_in_force(account, cluster, files):
    adds = map_("owned", annotate("owner", "'shop'"), on=rule())
    needs = vap("owned", "has(object.metadata.annotations)")
    in_function = vap("old", "time.now().getFullYear() > 2000")
    account.run("deploy", *files(*in_function))

    def refuse_the_removal():
        if MUTATIONS in registered(cluster):
            raise Refused("UPDATE_ROLLBACK_COMPLETE")

    account.before_deploy = refuse_the_removal
    with always(cluster, config("owned"), allowed=True):
        failed = account.run("deploy", "--webhook", MUTATIONS, *files(*adds, *needs), code=2)
    assert "nothing was undone" in failed.stderr
    assert (natives(cluster), MUTATIONS in registered(cluster)) == (["owned"], True)
    account.before_deploy = lambda: None
    account.run("deploy", "--webhook", MUTATIONS, *files(*adds, *needs))
    assert account.stack.installed() == [MUTATIONS]


def test_a_move_to_gitops_brings_no_earlier_policy_back(account, cluster, files):
    def policies(name):
        return files(*vap("native", "true"), *vap(name, "time.now().getFullYear() > 2000"))

    account.run("deploy", *policies("first"))
    moved = account.run("deploy", "--no-register", *policies("second"))
    assert "--kube-version 1.34" in moved.stderr
    account.run("deploy", "--no-register", "--parameter", "MemorySize=512")
    bundle = account.bundle(POLICIES)
    assert ("first" in bundle, "second" in bundle) == (False, True)
    assert account.stack.installed() == [POLICIES]
