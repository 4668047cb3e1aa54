"""A seeded slice of the comparison with `kyverno apply`, which needs no cluster."""

import json
import random

from differential.classic import Batch, compare, compare_mutations, compare_validations, policy
from differential.tally import Tally


def test_generated_rules_give_what_kyverno_gives():
    chance, tally = random.Random(1), Tally()
    for _ in range(2):
        compare_validations(chance, tally)
        compare_mutations(chance, tally)
    assert tally.differences == []
    assert not tally.skips_too_many("classic"), tally
    assert set(tally.outcomes) == {"pass", "fail", "skip", "error", "patched"}


def test_a_known_difference_is_seen_as_one():
    """Kyverno evaluates the variables in a request's own text."""
    validate = {"message": "no {{ request.object.data.a }}", "deny": {}}
    rule = policy("p", {"match": {"resources": {"kinds": ["ConfigMap"]}}, "validate": validate})
    metadata, data = {"name": "o", "namespace": "shop"}, {"a": "{{ length('abc') }}"}
    resource = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
    tally = Tally()
    compare(Batch([(rule, resource)]), tally)
    [difference] = map(json.loads, tally.differences)
    assert difference["ours"] == ["fail", "no {{ length('abc') }}"]
    assert difference["kyverno"] == ["fail", "no 3"]
