"""Cases in which `check`, the API server and the function could disagree, each with its verdict."""

import json

import pytest

from harness import MUTATIONS, POLICIES, Cluster, Stack, admitctl, objects, wait_for
from harness.api import object_path
from mutations import writing as mutating
from policies.workloads import workloads
from policies.writing import config, kyverno, label_rules, rule, vap, write

CONFIG_MAPS = rule(operations="CREATE UPDATE")
EVERY_OBJECT = {"objectSelector": {}}
CLOCK = "time.now().getFullYear() > 2000"
NEEDS_OWNER = "object.metadata.labels.owner != ''"
DEPLOYMENT_CONTROLLER = "system:serviceaccount:kube-system:deployment-controller"
GARBAGE_COLLECTOR = "system:serviceaccount:kube-system:generic-garbage-collector"
LIVE = objects.namespace("live") | {"metadata": {"name": "live", "labels": {"stage": "live"}}}
IN_LIVE = [{"name": "c", "expression": "namespaceObject.metadata.?labels.?stage.hasValue()"}]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    rules = [{"level": "Metadata", "verbs": ["create"], "users": ["admin"]}]
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
    flags = [f"--audit-policy-file={write(folder / 'audit.yaml', [policy])}", *mutating.FLAGS]
    with Cluster(folder, [*flags, f"--audit-log-path={folder}/audit.log"]) as cluster:
        cluster.load(LIVE, objects.namespace("shop"))
        with Stack(cluster, tmp_path_factory.mktemp("stack")) as stack:
            yield stack


@pytest.fixture(params=["auto", "function"])
def install(request, stack):
    """Gives a function for a write's verdict, which `check` must share."""

    def install(*documents, webhook=POLICIES, **settings):
        stack.placement, stack.settings = request.param, settings
        stack.run_policies([write(stack.folder / "p.yaml", documents)])
        stack.register(f"--webhook={webhook}", "--kube-version=1.34")
        return allows

    def allows(obj, old=None, user="ann"):
        api, flags = stack.cluster.api.impersonating(user), [f"--as={user}", *stack.policies]
        if old:
            answer = api.request("PUT", f"{object_path(obj)}?dryRun=All", obj)
            flags.append(f"--old={write(stack.folder / 'old.yaml', [old])}")
        else:
            answer = api.post(obj, dry_run=True)
        assert answer.ok or "denied" in answer.body["message"] or "expression" in str(answer.body)
        flags += [f"--settings={stack.folder}/settings.json", f"--webhook={POLICIES}"]
        flags.append(f"--kubeconfig={stack.cluster.admin_kubeconfig}")
        checked = admitctl("check", "-", *flags, stdin=json.dumps(obj), check=False)
        assert checked.code == (0 if answer.ok else 1), (checked, answer)
        return answer.ok

    yield install
    stack.unregister()


def conditions(*expressions):
    return [{"name": f"c{number}", "expression": it} for number, it in enumerate(expressions)]


def changed(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


@pytest.fixture
def store(stack, request):
    def store(obj, **metadata):
        name = f"stored-{abs(hash((request.node.name, str(metadata))))}"
        return stack.cluster.api.create(changed(obj, name=name, **metadata))

    return store


def test_only_the_deployment_controller_may_write_a_violating_replica_set(install):
    allows = install(kyverno("p", "false"))
    (replica_set,) = (it for it in workloads("nginx") if it["kind"] == "ReplicaSet")
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d", "uid": "1"}
    replica_set = changed(replica_set, ownerReferences=[owner | {"controller": True}])
    users = [DEPLOYMENT_CONTROLLER, "system:kube-controller-manager", "ann", GARBAGE_COLLECTOR]
    assert [allows(replica_set, user=it) for it in users] == [True, True, False, False]
    assert not allows(workloads("nginx")[0], user=DEPLOYMENT_CONTROLLER)


def test_a_kubelet_may_delete_a_pod_that_no_one_else_may(install, stack, store):
    (pod,) = (it for it in workloads("nginx") if it["kind"] == "Pod")
    path = f"{object_path(store(pod))}?dryRun=All"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"]}
    constraints = {"resourceRules": [rule | {"resources": ["pods"]}]}
    policy = kyverno("p", "false")
    install(policy | {"spec": policy["spec"] | {"matchConstraints": constraints}})
    as_user = stack.cluster.api.impersonating

    assert "denied" in as_user("ann").request("DELETE", path).body["message"]
    assert as_user("system:node:worker").request("DELETE", path).ok


@pytest.mark.parametrize("check", ["false", NEEDS_OWNER])
def test_a_violator_may_lose_a_finalizer_and_nothing_else(install, store, check):
    owner = {"apiVersion": "v1", "kind": "Secret", "name": "s", "uid": "1"}
    old = store(config("c"), finalizers=["x.io/a", "x.io/b"], ownerReferences=[owner])
    allows = install(kyverno("p", check, on=CONFIG_MAPS))
    released = changed(old, finalizers=["x.io/a"])
    assert allows(released, old)
    assert not allows(released | {"data": {"a": "b"}}, old)
    assert not allows(changed(old, finalizers=["x.io/c"]), old)
    adopted = changed(old, ownerReferences=[owner | {"uid": "2"}])
    assert [allows(adopted, old, it) for it in (GARBAGE_COLLECTOR, "ann")] == [True, False]


def test_a_policy_about_finalizers_still_works(install, store):
    old = store(config("c"), finalizers=["x.io/keep", "x.io/other"])
    without = store(config("c"), finalizers=["x.io/other", "x.io/third"])
    variables = [{"name": "all", "expression": "object.metadata.?finalizers.orValue([])"}]
    checks = ("has(object.data)", "'x.io/keep' in variables.all")
    allows = install(*vap("p", *checks, variables=variables, match=EVERY_OBJECT))
    assert not allows(changed(old, finalizers=["x.io/other"]), old)
    assert allows(changed(old, finalizers=["x.io/keep"]), old)
    assert allows(changed(without, finalizers=["x.io/other"]), without)


def test_a_mutation_does_not_keep_a_finalizer_on_a_pod(install, store, stack):
    pod = store(workloads("nginx")[0], finalizers=["x.io/a"])
    on = rule("pods", operations="CREATE UPDATE", apiVersions=["v1"])
    policy = mutating.kyverno("m", mutating.apply(spec={"hostname": "'h'"}), on=on)
    install(policy, webhook=MUTATIONS)
    assert stack.cluster.api.post(workloads("redis")[0], True).body["spec"]["hostname"] == "h"
    assert (
        "finalizers"
        not in stack.cluster.api.patch(pod, {"metadata": {"finalizers": None}})["metadata"]
    )


def test_a_match_condition_of_kyvernos_sees_the_namespace(install):
    allows = install(kyverno("p", "false", on=CONFIG_MAPS, matchConditions=IN_LIVE))
    assert [allows(config("c", it)) for it in ("live", "shop")] == [False, True]


ERRING_ANNOTATION = [{"key": "k", "valueExpression": "'by ' + object.metadata.labels.owner"}]
MISSING_PARAMETER = {"name": "absent", "namespace": "shop", "parameterNotFoundAction": "Deny"}


@pytest.mark.parametrize("action", ["Warn", "Audit"])
def test_what_only_warns_or_audits_denies_nothing(install, action):
    actions, annotations = {"validationActions": [action]}, {"auditAnnotations": ERRING_ANNOTATION}
    mixed = vap("mixed", "true", match=EVERY_OBJECT, bind=actions, **annotations)
    elsewhere = {"validationActions": ["Deny"], "matchResources": {"resourceRules": [rule("pods")]}}
    mixed.append(changed(mixed[1], name="second") | {"spec": mixed[1]["spec"] | elsewhere})
    allows = install(
        kyverno("kyverno", NEEDS_OWNER, on=CONFIG_MAPS, **actions, **annotations),
        *vap("annotates", "false", match=EVERY_OBJECT, bind=actions, **annotations),
        *vap(
            "needs-a-parameter",
            "false",
            match=EVERY_OBJECT,
            paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
            bind=actions | {"paramRef": MISSING_PARAMETER},
        ),
        *mixed,
    )
    assert allows(config("c"))


def test_in_warn_mode_an_error_is_still_a_warning(install, stack):
    policy = kyverno("p", NEEDS_OWNER, on=CONFIG_MAPS, auditAnnotations=ERRING_ANNOTATION)
    assert install(policy, mode="warn")(config("c"))
    assert "no such key: owner" in str(stack.cluster.api.post(config("c"), True).warnings)


@pytest.mark.parametrize(
    "relief",
    [{}, {"mode": "warn"}, {"expires": "2999-01-01"}, {"rules": ["p"], "kinds": ["ConfigMap"]}],
)
def test_an_exemption_comes_before_a_condition_that_errs(install, relief):
    exemption = {"reason": "r", "namespaces": ["shop"], "names": ["vendor-*"]} | relief
    policy = kyverno("p", f"!({CLOCK})", on=CONFIG_MAPS, matchConditions=conditions(NEEDS_OWNER))
    allows = install(policy, exemptions=[exemption])
    assert [allows(config(it, "shop")) for it in ("vendor-a", "other")] == [True, False]


def test_kyvernos_ignore_covers_its_conditions_and_not_its_validations(install):
    ignore = {"on": CONFIG_MAPS, "failurePolicy": "Ignore"}
    assert not install(kyverno("p", NEEDS_OWNER, **ignore))(config("c"))
    allows = install(
        kyverno("q", "object.data.a == 'b'", matchConditions=conditions(NEEDS_OWNER), **ignore),
        kyverno("p", "true", **ignore),
    )
    assert allows(config("c"))
    assert not allows(changed(config("c"), labels={"owner": "a"}))


@pytest.mark.parametrize(
    "condition",
    [
        "object.?immutable.orValue(true)",
        "{'a': dyn(true)}['a']",
        "1 == 1.0",
        "size([1, 'a']) == 2",
        "request.?nmae.orValue('x') == 'x'",
        "(has(object.data) ? 1 : 'a') != 2",
    ],
)
def test_no_condition_makes_the_api_server_refuse_the_registration(install, condition):
    policy = kyverno("p", f"!({CLOCK})", on=CONFIG_MAPS, matchConditions=conditions(condition))
    assert not install(policy)(config("c"))


def test_no_wildcard_covers_a_secret_or_a_node(install, stack):
    everything = rule("*", "*", "CREATE UPDATE")
    one_secret = rule("secrets", resourceNames=["named"])
    policy = kyverno("p", "false", match={"resourceRules": [everything, one_secret]})
    allows = install(policy)
    secrets = [objects.manifest("v1", "Secret", it, "shop") for it in ("tls", "named")]
    written = [config("c"), objects.node("worker"), *secrets]
    assert [allows(it) for it in written] == [False, True, True, False]


def audited(stack, written):
    """Writes it, and gives the annotations that the audit log has for that."""
    stack.cluster.api.post(written, dry_run=True).checked()

    def annotations():
        lines = (stack.cluster.folder / "audit.log").read_text().split("\n")[:-1]
        ours = (json.loads(it) for it in lines if written["metadata"]["name"] in it)
        return next((str(it["annotations"]) for it in ours if "annotations" in it), None)

    return wait_for(annotations, "the audit log")


def test_the_audit_log_keeps_each_classic_rule_that_a_write_breaks(install, stack):
    labels = ["team", "tier", "cost"]
    install(label_rules(*labels), mode="audit")
    written = objects.manifest("v1", "ConfigMap", f"labelled-{stack.placement}", "shop")
    written["metadata"]["labels"] = {"tier": "gold"}
    logged = audited(stack, written)
    assert [it for it in labels if f"rule {it} failed" in logged] == ["team", "cost"]


def test_the_audit_log_keeps_each_policy_that_a_write_breaks(install, stack):
    names = [f"broken-{number}" for number in range(7)]
    policies = [kyverno(it, {"expression": "false", "message": f"{it} says no"}) for it in names]
    install(*policies, kyverno("passes", "true"), mode="audit")
    logged = audited(stack, objects.deployment(f"audited-{stack.placement}"))
    assert [it for it in names if f"{it} says no" in logged] == names
    assert "passes" not in logged


def test_a_rule_for_some_names_hides_no_write_from_a_rule_for_another_version(install, stack):
    def in_version(version, **more):
        scalers = rule("horizontalpodautoscalers", "autoscaling", "CREATE", **more)
        return scalers | {"apiVersions": [version]}

    def scaler(name, most):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        return {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name, "namespace": "shop"},
            "spec": {"scaleTargetRef": target, "maxReplicas": most},
        }

    policy, binding = vap("small", "object.spec.maxReplicas <= 10", match=EVERY_OBJECT)
    rules = [in_version("v1"), in_version("v2", resourceNames=["special"])]
    policy["spec"]["matchConstraints"]["resourceRules"] = rules
    install(policy, binding)
    for name in ("special", "other"):
        assert stack.cluster.api.post(scaler(name, 10), dry_run=True).ok
        assert "denied" in stack.cluster.api.post(scaler(name, 11), dry_run=True).body["message"]
