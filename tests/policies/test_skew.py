"""The function has newer policies than its webhook configuration, as in the middle of a deploy."""

import pytest

from harness import MUTATIONS, POLICIES, Cluster, Stack, admitctl, objects, wait_for
from policies.writing import rule, write

CLOCK = "time.now().getFullYear() > 2000"
NOT_SANDBOX = {"matchExpressions": [{"key": "sandbox", "operator": "DoesNotExist"}]}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        sandbox = objects.namespace("play")
        sandbox["metadata"]["labels"] = {"sandbox": "yes"}
        cluster.load(sandbox, objects.namespace("shop"))
        with Stack(cluster, tmp_path_factory.mktemp("stack")) as stack:
            yield stack


@pytest.fixture(params=["auto", "function"])
def skew(request, stack):
    """Registers `before`, and then gives the function `after`."""

    def skew(webhook, before, after):
        stack.placement = request.param
        stack.run_policies([write(stack.folder / "p.yaml", before)])
        stack.register(f"--webhook={webhook}", "--kube-version=1.34")
        stack.run_policies([write(stack.folder / "p.yaml", after)])

    yield skew
    stack.unregister()


def policy(kind, name, resource, selector=None, **spec):
    constraints = {"resourceRules": [rule() | {"resources": [resource]}]}
    constraints |= {"namespaceSelector": selector} if selector else {}
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"matchConstraints": constraints, **spec},
    }


def denying(name, resource="configmaps", selector=None, also=CLOCK):
    validation = {"expression": f"object.data.a != 'bad' && {also}", "message": f"{name} says no"}
    return policy("ValidatingPolicy", name, resource, selector, validations=[validation])


def appending(name, resource="configmaps", **spec):
    """Adds its name to `data.a`, so the result shows the order and any second run."""
    merged = f"Object{{data: {{'a': object.data.a + ' {name}'}}}}"
    mutation = {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": merged}}
    return policy("MutatingPolicy", name, resource, mutations=[mutation], **spec)


def post(stack, value, namespace="shop"):
    metadata = {"name": "c", "namespace": namespace}
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": value}}
    return stack.cluster.api.post(config, dry_run=True)


@pytest.mark.parametrize("others", [[], [denying("svc", "services")]], ids=["alone", "shared"])
@pytest.mark.parametrize(
    "changed",
    [denying("cm", selector=NOT_SANDBOX), denying("cm", also="true")],
    ids=["gains a selector", "moves to the API server"],
)
def test_a_validation_that_leaves_its_entry_is_still_enforced(stack, skew, others, changed):
    skew(POLICIES, [denying("cm"), *others], [changed, *others])
    assert "cm says no" in post(stack, "bad").body["message"]
    assert post(stack, "good").ok


def test_a_new_validation_of_a_kind_that_is_sent_is_enforced_at_once(stack, skew):
    lenient = denying("old")
    lenient["spec"]["validations"][0]["expression"] = CLOCK
    skew(POLICIES, [lenient], [lenient, denying("new")])
    assert "new says no" in post(stack, "bad").body["message"]


def test_a_mutation_runs_after_another_has_taken_its_entry(stack, skew):
    first = appending("a", "pods", reinvocationPolicy="IfNeeded")
    skew(MUTATIONS, [appending("b")], [first, appending("b")])
    assert post(stack, "x").body["data"]["a"] == "x b"


def test_each_mutation_runs_once_and_in_order_when_the_entries_change(stack, skew):
    before = [appending("b"), appending("d", failurePolicy="Ignore"), appending("f")]
    after = [appending(name) for name in "abcdefg"]
    skew(MUTATIONS, before, after)
    assert post(stack, "x").body["data"]["a"] == "x a b c d e f g"


def test_a_mutation_with_a_new_selector_blocks_no_write(stack, skew):
    selective = appending("c", selector=NOT_SANDBOX)
    skew(MUTATIONS, [appending("b")], [appending("b"), selective])
    assert post(stack, "x", "play").body["data"]["a"] == "x b"


def test_a_disabled_policy_stays_off_on_another_policys_outdated_entry(stack, skew):
    lenient = denying("other", selector=NOT_SANDBOX)
    lenient["spec"]["validations"][0]["expression"] = CLOCK
    skew(POLICIES, [denying("cm"), lenient], [denying("cm")])
    admitctl(
        "disable", "--policy=cm", "--watch=0", f"--kubeconfig={stack.cluster.admin_kubeconfig}"
    )
    wait_for(lambda: post(stack, "bad").ok, "the disabled policy to stop")
