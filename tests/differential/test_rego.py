"""A seeded slice of the comparison with `opa eval`, which needs no cluster."""

import random

from differential.rego import agree, compare_next, opas, ours
from differential.tally import Tally


def test_generated_templates_give_opas_messages():
    tally = Tally()
    compare_next(random.Random(1), tally)
    assert tally.differences == []
    assert not tally.skips_too_many("rego"), tally
    assert tally.outcomes["messages"] > tally.cases / 2
    assert all(tally.outcomes[it] for it in ["allowed", "error", "refused"]), tally


def test_a_known_difference_is_seen_as_one():
    """OPA 1.17 strips the zeros before the point too."""
    module = 'package generated\nviolation[{"msg": "equal"}] { 10.0 == 1 }'
    [[our]], [[their]] = ours([module], "v0", [{}]), opas([module], "v0", [{}], set())
    assert (our, their) == ({"messages": []}, {"messages": ["equal"]})
    assert not agree(our, their)
