"""A seeded slice of `make differential`."""

import random

import pytest

from differential.comparison import Tally, compare, furnish
from differential.families import FAMILIES, Batch, Request, samples
from harness import Cluster, Stack
from mutations.writing import FLAGS
from policies.writing import config, rule, vap


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), FLAGS) as cluster:
        furnish(cluster)
        with Stack(cluster, tmp_path_factory.mktemp("stack")) as stack:
            yield stack


@pytest.mark.parametrize("family", FAMILIES)
def test_the_functions_answer_as_the_api_server_does(stack, family):
    chance, tally = random.Random(1), Tally()
    for _ in range(2):
        compare(stack, FAMILIES[family](chance), tally)
    assert tally.differences == []
    assert len(tally.outcomes) > 1 and tally.outcomes["error"] < tally.outcomes.total() / 2


@pytest.mark.parametrize(
    "expression",
    [
        "'%e'.format([0.1]) == '1.000000e-01'",
        "quantity('1.5Gi').isInteger()",
        "quantity('12n').asApproximateFloat() == 1.2e-8",
        "quantity('1').add(1) == quantity('1').add(1)",
    ],
)
def test_a_known_difference_is_true_only_here(stack, expression):
    """Each is in docs/policies.md."""

    def ask(api):
        return {"p": (str(api.post(config("p"), dry_run=True).ok), "")}

    tally = Tally()
    compare(stack, Batch({"p": vap("p", expression)}, [Request(ask, "")]), tally)
    assert (len(tally.differences), tally.outcomes) == (1, {"False": 1})


def test_a_binding_for_one_version_selects_a_write_in_another(stack):
    scaler = next(it for it in samples("new", "default", {}) if it["apiVersion"].endswith("v2"))
    old_version = rule("horizontalpodautoscalers", "autoscaling", apiVersions=["v1"])
    policy = vap(
        "p",
        {"expression": "false", "messageExpression": "string(object.apiVersion)"},
        on=old_version | {"apiVersions": ["*"]},
        match={"objectSelector": {}},
        bind={"matchResources": {"resourceRules": [old_version]}},
    )

    def ask(api):
        return {"p": (api.post(scaler, dry_run=True).body["message"].split()[-1], "")}

    tally = Tally()
    compare(stack, Batch({"p": policy}, [Request(ask, "")]), tally)
    assert (tally.differences, tally.outcomes) == ([], {"autoscaling/v2": 1})


def test_a_difference_is_found(stack):
    stack.settings, tally = {"mode": "audit"}, Tally()
    compare(stack, FAMILIES["matching"](random.Random(1)), tally)
    stack.settings = {}
    assert len(tally.differences) == tally.outcomes["false"] > 0
