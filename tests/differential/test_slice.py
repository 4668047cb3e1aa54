"""A seeded slice of `make differential`."""

import random

import pytest

from differential.comparison import compare, compare_next, furnish
from differential.families import FAMILIES, Batch, Request, samples
from differential.lowering import comparison as lowering
from differential.tally import MOST_SKIPPED, Tally
from harness import Cluster, Stack
from mutations.writing import FLAGS
from policies.writing import config, rule, vap

SCALER = next(it for it in samples("new", "default", {}) if it["apiVersion"] == "autoscaling/v2")


def scalers(version, **more):
    return rule("horizontalpodautoscalers", "autoscaling", apiVersions=[version], **more)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), FLAGS) as cluster:
        furnish(cluster)
        with Stack(cluster, tmp_path_factory.mktemp("stack")) as stack:
            yield stack


@pytest.mark.parametrize("family", sorted(MOST_SKIPPED.keys() - {"lowering"}))
def test_the_functions_answer_as_the_api_server_does(stack, family):
    chance, tally = random.Random(1), Tally()
    for _ in range(2):
        compare_next(stack, family, chance, tally)
    assert tally.differences == []
    assert not tally.skips_too_many(family), tally
    assert len(tally.outcomes) > 1 and tally.outcomes["error"] < tally.outcomes.total() / 2


def test_lowered_rules_answer_as_the_interpreter_does(stack):
    tally = Tally()
    lowering.compare_next(stack, random.Random(1), tally, sorted(set(lowering.SUBJECTS)))
    assert tally.differences == []
    assert not tally.skips_too_many("lowering"), tally
    assert min(tally.outcomes[it] for it in ("Allow", "Deny")) > 50, tally


def test_a_lowered_rule_that_answers_otherwise_is_found(stack):
    stack.settings, tally = {"mode": "audit"}, Tally()
    lowering.compare_next(stack, random.Random(1), tally, ["ConfigMap"])
    stack.settings = {}
    assert tally.differences


@pytest.mark.parametrize(
    "expression",
    [
        "'%e'.format([0.1]) == '1.000000e-01'",
        "'%f'.format([1.0 / 0.0]) == 'Infinity'",
        "quantity('1.5Gi').isInteger()",
        "quantity('12n').asApproximateFloat() == 1.2e-8",
        "quantity('1').add(1) == quantity('1').add(1)",
    ],
)
def test_a_known_difference_is_true_only_here(stack, expression):
    """Each is in docs/reference/differences.md."""

    def ask(api):
        return {"p": (str(api.post(config("p"), dry_run=True).ok), "")}

    tally = Tally()
    compare(stack, Batch({"p": vap("p", expression)}, [Request(ask, "")]), tally)
    assert (len(tally.differences), tally.outcomes) == (1, {"False": 1})


def test_a_binding_for_one_version_selects_a_write_in_another(stack):
    policy = vap(
        "p",
        {"expression": "false", "messageExpression": "string(object.apiVersion)"},
        on=scalers("*"),
        match={"objectSelector": {}},
        bind={"matchResources": {"resourceRules": [scalers("v1")]}},
    )

    def ask(api):
        return {"p": (api.post(SCALER, dry_run=True).body["message"].split()[-1], "")}

    tally = Tally()
    compare(stack, Batch({"p": policy}, [Request(ask, "")]), tally)
    assert (tally.differences, tally.outcomes) == ([], {"autoscaling/v2": 1})


def test_a_named_rule_for_one_version_does_not_keep_a_write_from_being_converted(stack):
    rules = [scalers("v1"), scalers("v2", resourceNames=["other"])]
    policy = vap("p", "false", match={"resourceRules": rules, "objectSelector": {}})
    answers = []

    def ask(api):
        answers.append(api.post(SCALER, dry_run=True))
        return {}

    compare(stack, Batch({"p": policy}, [Request(ask, "")]), Tally())
    theirs, ours = answers
    assert (theirs.ok, ours.ok) == (False, False)
    assert "failed expression: false" in ours.body["message"]


def test_a_difference_is_found(stack):
    stack.settings, tally = {"mode": "audit"}, Tally()
    compare(stack, FAMILIES["matching"](random.Random(1)), tally)
    stack.settings = {}
    assert len(tally.differences) == tally.outcomes["false"] > 0


def test_a_policy_that_the_api_server_refuses_counts_as_skipped(stack):
    def ask(api):
        return {"p": (str(api.post(config("p"), dry_run=True).ok), "")}

    tally = Tally()
    compare(
        stack, Batch({"p": vap("p", "1 == 1.0"), "q": vap("q", "true")}, [Request(ask, "")]), tally
    )
    assert (tally.cases, tally.skipped, tally.skips_too_many("expressions")) == (1, 1, True)
